"""The xdsl-opt command loses no file, and shows no traceback for the user's mistakes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

VALID = "func.func @f(%x: f32) -> f32 {\n  return %x : f32\n}\n"
INVALID = "func.func @g() -> f32 {\n  return\n}\n"
ENDLESS = """func.func @f(%m: memref<index>) {
  %c0 = arith.constant 0 : index
  scf.for %i = %c0 to %c0 step %c0 { memref.store %i, %m[] : memref<index> }
  return
}"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XGPU_TRACEBACK", raising=False)
    Path("f.mlir").write_text(VALID)
    Path("invalid.mlir").write_text(INVALID)
    Path("parts.mlir").write_text(f"{VALID}// -----\n{INVALID}")
    Path("endless.mlir").write_text(ENDLESS)
    Path("f.mlirbc").write_bytes(b"ML\xefR\x0d")
    Path("out").write_text("precious")


def xdsl_opt(arguments):
    return subprocess.run(["xdsl-opt", *arguments.split()], capture_output=True, text=True)


def test_the_output_may_be_the_input():
    assert xdsl_opt("f.mlir -p convert-vector-to-gpu -o f.mlir").returncode == 0
    assert Path("f.mlir").read_text().startswith("builtin.module {\n  func.func @f(")


def test_the_extension_may_be_in_capitals():
    os.rename("f.mlir", "F.MLIR")
    assert "func.func @f(" in xdsl_opt("F.MLIR").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("f.mlir -t ptx", "error: "),
        ("f.mlir -t ptx{foo=1}", "xdsl-opt: error: target 'ptx': "),
        ("f.mlir -t ptx{", "xdsl-opt: error: "),
        ("f.mlir -p convert-vector-to-gpu{strict=maybe}", "option 'strict' of pass"),
        ("f.mlir -p canonicalise", "did you mean 'canonicalize'?"),
        ("missing.mlir", "cannot read 'missing.mlir': No such file"),
        (".", "cannot read '.': Is a directory"),
        ("f.mlirbc", "not MLIR bytecode"),
        ("parts.mlir --split-input-file", "parts.mlir:6:3: error: 'func.return' op"),
        ("endless.mlir -p scf-for-loop-unroll", "endless.mlir:3:3: error: pass 'scf-for-loop-unr"),
    ],
)
def test_an_error_is_short_and_leaves_the_output(arguments, message):
    done = xdsl_opt(f"{arguments} -o out")
    assert (done.returncode, Path("out").read_text()) == (1, "precious")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) <= 5


@pytest.mark.parametrize(
    ("source", "output"), [("invalid.mlir", "out"), ("parts.mlir", "parts.mlir")]
)
def test_an_expected_error_costs_no_file(source, output):
    before = Path(output).read_text()
    assert xdsl_opt(f"{source} --split-input-file --verify-diagnostics -o {output}").returncode == 0
    assert Path(output).read_text() == before


def test_an_interrupt_is_silent_and_leaves_the_output():
    os.mkfifo("slow.mlir")
    process = subprocess.Popen(
        ["xdsl-opt", "slow.mlir", "-o", "out"],
        stderr=subprocess.PIPE,
        # A shell's background job ignores the signal, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open("slow.mlir", "w"):  # This returns once the command has opened its input.
        process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == b""
    assert (process.returncode, Path("out").read_text()) == (130, "precious")


def test_a_program_with_xdsls_driver_sees_no_change():
    program = """
import sys
from xdsl.xdsl_opt_main import xDSLOptMain
def main():
    driver = xDSLOptMain(args=["missing.mlir"])
    assert type(driver) is xDSLOptMain and sys.excepthook is sys.__excepthook__
    driver.run()
main()"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("FileNotFoundError")
