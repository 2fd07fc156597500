import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from xgpu.tools.cli import main

SCALE = """
func.func @scale(%data: memref<?xbf16>, %by: bf16, %at: index) -> bf16 {
  %x = memref.load %data[%at] : memref<?xbf16>
  %y = arith.mulf %x, %by : bf16
  memref.store %y, %data[%at] : memref<?xbf16>
  return %x : bf16
}
"""


@pytest.fixture
def xgpu(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("scale.mlir").write_text(SCALE)
    np.save("data.npy", np.array([1, 2, 3], ml_dtypes.bfloat16))

    def invoke(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return invoke


def test_run_writes_buffers_and_results(xgpu):
    assert xgpu("run scale.mlir --input data.npy --input -1.5 --input 2 --output a/b") == (0, "")
    assert sorted(os.listdir("a/b")) == ["arg0.npy", "result0.npy"]
    assert np.load("a/b/arg0.npy").view(ml_dtypes.bfloat16).tolist() == [1, 2, -4.5]
    assert np.load("a/b/result0.npy").view(ml_dtypes.bfloat16) == 3


def test_run_prints_a_summary(xgpu):
    assert xgpu("run scale.mlir --input data.npy --input 2 --input 0") == (
        0,
        "arg0: bfloat16[3] = [2, 2, 3]\nresult0: bfloat16 = 1\n",
    )
    assert xgpu("run scale.mlir") == xgpu("run scale.mlir") != xgpu("run scale.mlir --seed 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--input data.npy", "takes 3 arguments, but got 1: argument 1 (%by) of type bf16"),
        ("--input wide.npy --input 1 --input 0", "argument 0 (%data) of @scale has the type"),
        ("--input wide.npy --input 1 --input 0", "the dtype float32, not bfloat16"),
        ("--input square.npy --input 1 --input 0", "the shape (2, 2)"),
        ("--input 1 --input 1 --input 0", "the input is the scalar 1"),
        ("--input data.npy --input 1 --input 0.5", "(%at) of @scale has the type index, but"),
        (f"--input data.npy --input 1 --input {2**64}", "does not fit in 64 bits"),
        ("--input none.npy", "argument 0: cannot read 'none.npy': No such file"),
        ("--input scale.mlir", "argument 0: cannot read 'scale.mlir': not a .npy file"),
        ("--input objects.npy", "not a .npy file of numbers"),
        ("--input data.npy --input 1 --input 3", "scale.mlir:3:8: error: 'memref.load' op"),
        ("--entry other", "there is no function 'other'; the choice is @scale"),
        ("--grid 1,0", "expected one to three positive sizes"),
        ("--block 2048", "at most 1024 threads"),
        ("--max-steps 2", "limit of 2 steps"),
    ],
)
def test_run_refuses_bad_input(xgpu, options, message):
    np.save("wide.npy", np.zeros(3, np.float32))
    np.save("square.npy", np.zeros((2, 2), ml_dtypes.bfloat16))
    np.save("objects.npy", np.array([{}]))
    status, output = xgpu(f"run scale.mlir --output out {options}")
    assert (status, message in output) == (1, True), output
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("scale.mlir -p cse", 0, "equal: 1 function checked"),
        ("scale.mlir scale.mlir", 0, "equal"),
        ("scale.mlir add.mlir", 1, "@scale: argument 0 (%data) differs at ["),
        ("scale.mlir faulty.mlir", 1, "only the second program faults:\nfaulty.mlir:6:"),
        ("faulty.mlir scale.mlir", 2, "faulty.mlir:6:"),
        ("scale.mlir none.mlir", 2, "cannot read 'none.mlir'"),
        ("scale.mlir data.npy", 2, "data.npy:1:"),
        ("scale.mlir -p no-such-pass", 2, "no-such-pass"),
        ("scale.mlir", 2, "either a second file or -p"),
        ("- -", 2, "only one of the two files can be standard input"),
        ("scale.mlir --no-such-flag", 2, "--no-such-flag"),
    ],
)
def test_check_exit_status(xgpu, line, status, message):
    Path("add.mlir").write_text(SCALE.replace("mulf", "addf"))
    fault = '%no = arith.constant false cf.assert %no, "always" return'
    Path("faulty.mlir").write_text(SCALE.replace("return", fault))
    actual, output = xgpu(f"check {line}")
    assert (actual, message in output) == (status, True), output


def shown_on_standard_error(words, open_stream, delay=0):
    script = (
        f"from xgpu.tools import cli, progress; progress._SECONDS_BEFORE_PROGRESS = {delay}; "
        f"assert cli.main({words!r}) == 0"
    )
    reader, writer = open_stream()
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen([sys.executable, "-c", script], stderr=writer, env=environment)
    os.close(writer)
    shown = b""
    with suppress(OSError):  # That is how a terminal ends.
        while more := os.read(reader, 2**16):
            shown += more
    os.close(reader)
    assert process.wait() == 0
    return shown


def test_a_long_run_shows_progress_on_a_terminal(tmp_path):
    path = tmp_path / "long.mlir"
    path.write_text("func.func @f() { affine.for %i = 0 to 10000 {} return }")
    assert b"simulating" in shown_on_standard_error(["run", str(path)], pty.openpty)


@pytest.mark.slow
def test_only_a_long_compile_on_a_terminal_shows_progress(tmp_path):
    example = Path(__file__).parents[3] / "examples/tile_scores.mlir"
    words = ["compile", str(example), "--chip=sm_80", "--emit=llvm", "-o", str(tmp_path / "out")]
    assert b"compiling, past gpu-lower" in shown_on_standard_error(words, pty.openpty)
    assert shown_on_standard_error(words, os.pipe) == b""
    assert shown_on_standard_error(words, pty.openpty, delay=1000) == b""
