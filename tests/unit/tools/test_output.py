"""How every command writes a file, and that `xgpu run` reads what it wrote."""

import os
import resource
import signal
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from xgpu.tools import cli, opt
from xgpu.tools.errors import CommandError
from xgpu.tools.files import write_output

OUT = Path("out")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OUT.write_text("precious")


def test_hard_links_stay_one_file():
    os.link("out", "other")
    write_output("out", "new")
    assert Path("other").read_text() == "new"


def test_a_link_to_a_missing_file_stays_a_link():
    os.symlink("target", "link")
    write_output("link", "new")
    assert (os.readlink("link"), Path("target").read_text()) == ("target", "new")


def test_a_descriptor_is_written_to_and_not_replaced():
    with OUT.open("a") as stream:
        write_output(f"/dev/fd/{stream.fileno()}", " new")
        stream.write(" more")
    assert OUT.read_text() == "precious new more"


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_write_that_fails_half_way_leaves_the_file(is_linked):
    if is_linked:
        os.link("out", "other")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(CommandError, match="cannot write 'out': File too large"):
            write_output("out", "x" * 200)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert OUT.read_text() == "precious"
    assert set(os.listdir()) <= {"out", "other"}


@pytest.mark.parametrize("path", ["missing/out", "missing/", ".", "", "loop", "out/inside"])
def test_a_path_that_can_be_no_file_is_refused(path):
    os.symlink("loop", "loop")
    with pytest.raises(CommandError, match="cannot write"):
        write_output(path, "new")
    assert sorted(os.listdir()) == ["loop", "out"]


def test_an_expected_error_does_not_empty_the_input():
    OUT.write_text(text := "// -----\nfunc.func @f() -> i1 { return } // expected-error {{op}}\n")
    assert opt.main(["out", "--split-input-file", "--verify-diagnostics", "-o", "out"]) == 0
    assert OUT.read_text() == text


@pytest.mark.parametrize(
    ("text", "value"), [("-1e-3", "-0.001"), ("-inf", "-inf"), ("-.5", "-0.5"), ("-0x10", "-16.0")]
)
def test_an_input_may_be_negative(text, value, capsys):
    OUT.write_text("func.func @f(%x: f32) -> f32 { return %x : f32 }")
    assert cli.main(["run", "out", "--input", text]) == 0
    assert capsys.readouterr().out == f"result0: float32 = {value}\n"


def test_run_reads_what_it_wrote():
    elements = "f8E5M2 f8E4M3 f8E4M3FN f8E5M2FNUZ f8E4M3FNUZ bf16 f16 i1 i4 ui8 index"
    types = [f"memref<{shape}{each}>" for each in elements.split() for shape in ("", "0x", "2x3x")]
    parameters = ", ".join(f"%a{n}: {type}" for n, type in enumerate(types))
    OUT.write_text(f"func.func @f({parameters}) {{ return }}")
    assert cli.main(["run", "out", "--output", "first"]) == 0
    names = [f"arg{n}.npy" for n in range(len(types))]
    inputs = [f"--input=first/{name}" for name in names]
    assert cli.main(["run", "out", "--seed=1", "--output", "second", *inputs]) == 0
    for name in names:
        assert np.load(f"second/{name}").tobytes() == np.load(f"first/{name}").tobytes()


def test_run_reads_the_f8_that_numpy_saves_but_cannot_load(capsys):
    OUT.write_text("func.func @f(%a: memref<2xf8E5M2>) { return }")
    np.save("a.npy", np.array([1.5, -2], ml_dtypes.float8_e5m2))
    assert cli.main(["run", "out", "--input", "a.npy"]) == 0
    assert capsys.readouterr().out == "arg0: float8_e5m2[2] = [1.5, -2]\n"
