import io
import os
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from xdsl.passes import ModulePass

from xgpu.tools import passes
from xgpu.tools.opt import main
from xgpu.universe import XGPU_UNIVERSE
from xgpu.xdsl_extras.diagnostics import Diagnostic, report

DEAD_CONSTANT = "func.func @f() {\n  %0 = arith.constant 1 : i32\n  return\n}\n"
EMPTY_FUNCTION = "module {\n  func.func @f() {\n    return\n  }\n}\n\n"
INVALID = "func.func @f() -> i32 {\n  return\n}\n"


@dataclass(frozen=True)
class Remark(ModulePass):
    """Remarks on each `func.return`, with a note on its function."""

    name = "remark"

    def apply(self, ctx, op):
        for inner in op.walk():
            if inner.name == "func.return":
                note = Diagnostic.at(inner.parent_op(), "note", "in here")
                report(Diagnostic.at(inner, "remark", "returns 0 values (none)", [note]))


@dataclass(frozen=True)
class Crash(ModulePass):
    name = "crash"

    def apply(self, ctx, op):
        raise KeyError("lost")


@dataclass(frozen=True)
class DropReturns(ModulePass):
    name = "drop-returns"

    def apply(self, ctx, op):
        for inner in list(op.walk()):
            if inner.name == "func.return":
                inner.detach()


@pytest.fixture
def opt(tmp_path, monkeypatch, capsys):
    """Runs xgpu-opt on `text`, saved as in.mlir, and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XGPU_TRACEBACK", raising=False)
    for pass_class in (Remark, Crash, DropReturns):
        monkeypatch.setitem(passes.known_passes(), pass_class.name, lambda c=pass_class: c)

    def run(text, *flags):
        Path("in.mlir").write_bytes(text if isinstance(text, bytes) else text.encode())
        return main(["in.mlir", *flags]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "flags",
    [
        ["--canonicalize"],
        ["-canonicalize"],
        ["--canonicalize="],
        ["--canonicalize{}"],
        ["-p", "canonicalize"],
        ["-pass-pipeline=builtin.module(canonicalize)"],
        ["--pass-pipeline", " builtin.module( func.func( cse , canonicalize{ } ) ) "],
        ["--pass-pipeline=any(any(canonicalize))"],
        ["--cse", "-mlir-disable-threading", "--mlir-print-op-generic=false", "-o", "-"],
        ["--cse", "--verify-each", "-verify-each=0"],
    ],
)
def test_spellings(opt, flags):
    assert opt(DEAD_CONSTANT, *flags) == (0, EMPTY_FUNCTION, "")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--canonicalise"], "'--canonicalise'; did you mean '--canonicalize'?"),
        (["-p", "cse,nothing"], "unknown pass 'nothing'"),
        (["--cse=fast=1"], "pass 'cse' has no option 'fast'"),
        (["--cse", "-p", "cse"], "'--pass-pipeline' cannot be combined with '--cse'"),
        (["-p", "builtin.module(cse"], "expected ',' or ')' at its end"),
        (["-p", "builtin.module(func.fn(cse))"], "cannot nest passes under 'func.fn'"),
        (["--iree-codegen-llvmgpu-use-magic"], "has no option 'use-magic'"),
        (["-o"], "expected one argument"),
        (["second.mlir"], "unrecognized arguments: second.mlir"),
        (["-o", "missing/out.mlir"], "cannot write 'missing/out.mlir': No such file"),
        (["-o", "."], "cannot write '.': Is a directory"),
    ],
)
def test_bad_command_line(opt, flags, cause):
    status, out, err = opt(DEAD_CONSTANT, *flags)
    assert (status, out) == (1, "")
    assert err.startswith("xgpu-opt: error: ")
    assert cause in err
    assert err.count("\n") == 1


def test_debuginfo_names_the_input(opt):
    assert 'return loc("in.mlir":3:3)\n' in opt(DEAD_CONSTANT, "--mlir-print-debuginfo")[1]


def test_missing_input(capsys):
    assert main(["absent.mlir"]) == 1
    assert "cannot read 'absent.mlir': No such file" in capsys.readouterr().err


def test_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(INVALID.encode())))
    assert main([]) == 1
    assert capsys.readouterr().err.startswith("<stdin>:2:3: error: ")


def test_error_shows_the_source_line(opt):
    status, out, err = opt(INVALID)
    assert (status, out) == (1, "")
    assert err.startswith("in.mlir:2:3: error: 'func.return' op ")
    assert "\n  return\n  ^\n" in err


def test_a_crash_in_a_pass_is_an_error(opt, monkeypatch):
    status, _, err = opt(EMPTY_FUNCTION, "--crash")
    assert status == 1
    assert "error: pass 'crash' failed: internal fault (KeyError: 'lost')" in err
    monkeypatch.setenv("XGPU_TRACEBACK", "1")
    with pytest.raises(KeyError):
        opt(EMPTY_FUNCTION, "--crash")


def test_what_a_pass_leaves_is_verified(opt):
    assert opt(DEAD_CONSTANT, "--drop-returns")[:2] == (1, "")


def test_unregistered_ops_need_the_flag(opt):
    text = '"my.op"() : () -> ()'
    assert opt(text)[0] == 1
    assert opt(text, "-allow-unregistered-dialect") == (0, f"module {{\n  {text}\n}}\n\n", "")


def test_help_describes_flags_passes_and_their_options(monkeypatch, capsys):
    name = "convert-vector-to-gpu"
    monkeypatch.setattr(XGPU_UNIVERSE, "all_passes", {name: passes.known_passes()[name]})
    with pytest.raises(SystemExit, match="0"):
        main(["-help"])
    text = capsys.readouterr().out
    for word in [
        "--split-input-file",
        "--convert-vector-to-gpu",
        "use-nvgpu=false",
        "--lower-affine",
        "--iree-codegen-llvmgpu-use-vector-distribution",
    ]:
        assert word in text


def test_output_file_is_replaced_whole_or_not_at_all(opt):
    out = Path("out.mlir")
    out.write_text("old")
    out.chmod(0o640)
    Path("link.mlir").symlink_to(out)
    assert opt(f"{DEAD_CONSTANT}// -----\n{INVALID}", "-split-input-file", "-o=link.mlir")[0] == 1
    assert out.read_text() == "old"
    assert opt(DEAD_CONSTANT, "-cse", "-o", "link.mlir") == (0, "", "")
    assert out.read_text() == EMPTY_FUNCTION
    assert stat.S_IMODE(out.stat().st_mode) == 0o640
    assert sorted(os.listdir()) == ["in.mlir", "link.mlir", "out.mlir"]


def test_output_may_be_the_input(opt):
    assert opt(DEAD_CONSTANT, "-cse", "-o", "in.mlir")[0] == 0
    assert Path("in.mlir").read_text() == EMPTY_FUNCTION


def test_output_to_a_named_pipe(opt):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert opt(EMPTY_FUNCTION, "-o", "pipe")[0] == 0
    assert os.read(reader, 1000).decode() == EMPTY_FUNCTION
    os.close(reader)


def test_a_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(["xgpu-opt"], input=b"", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("xgpu-opt <&-", 1, "xgpu-opt: error: cannot read '<stdin>': Bad file descriptor\n"),
        ("xgpu-opt >&-", 1, "xgpu-opt: error: cannot write '<stdout>': Bad file descriptor\n"),
        ("xgpu-opt --version >/dev/full", 1, "xgpu-opt: error: cannot write '<stdout>': No space"),
        ("xgpu-opt missing.mlir 2>&-", 1, ""),
        ("xgpu-opt /dev/null -o /dev/null <&- >&- 2>&-", 0, ""),
    ],
)
def test_closed_and_full_streams(command, status, message):
    done = subprocess.run(command, shell=True, input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.startswith(message)
    assert done.stderr.count("\n") == bool(message)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_split_parts_fail_alone_and_keep_their_line_numbers(opt, newline):
    text = "// -----\n".join([DEAD_CONSTANT, INVALID, DEAD_CONSTANT]).replace("\n", newline)
    status, out, err = opt(text, "--split-input-file", "--cse")
    assert (status, out) == (1, f"{EMPTY_FUNCTION}// -----\n// -----\n{EMPTY_FUNCTION}")
    assert err.startswith("in.mlir:7:3: error: ")


def test_remarks_do_not_fail_the_run(opt):
    remark = "in.mlir:3:5: remark: returns 0 values (none)\nin.mlir:2:3: note: in here\n"
    assert opt(EMPTY_FUNCTION, "--remark") == (0, EMPTY_FUNCTION, remark)


def annotated(above="", same="", below="", note="// expected-note {{in here}}"):
    return f"// -----\nfunc.func @f() {{ {note}\n{above}\nreturn {same}\n{below}\n}}\n"


@pytest.mark.parametrize(
    "text",
    [
        annotated(same="// expected-remark {{values (none)}}"),
        annotated(same="// expected-remark{{}}\r", note=""),
        annotated(above="// expected-remark @+1 {{returns}}"),
        annotated(below="// expected-remark@-1 {{returns}}"),
        annotated(above="// expected-remark @below {{returns}}"),
        annotated(below="// expected-note @-3 {{here}}\n// expected-remark @above {{0}}", note=""),
        annotated(above="// expected-remark @below {{0}}\n// expected-note @-2 {{here}}", note=""),
        annotated(same="// expected-remark-re {{returns {{[0-9]+|no}} values (none)}}"),
        INVALID.replace("return", "return // expected-error {{'func.return' op}}"),
    ],
)
def test_expected_diagnostics(opt, text):
    status, _, err = opt(text, "--remark", "--verify-diagnostics", "--split-input-file")
    assert (status, err) == (0, "")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (annotated(), "in.mlir:4:1: error: unexpected remark: returns 0"),
        (
            annotated(note="// expected-note {{not here}}"),
            "in.mlir:2:1: error: unexpected note: in here",
        ),
        (annotated(same="// expected-remark {{other}}"), 'remark "other" was not produced'),
        (annotated(same="// expected-remark {{r.turns}}"), "was not produced"),
        (annotated(above="// expected-remark {{returns}}"), "in.mlir:3:4: error: expected remark"),
        (annotated(same="// expected-warning {{returns}}"), "when expecting a 'warning'"),
        (annotated(same="// expected-remark-re {{a {{(}} b}}"), "in.mlir:4:11: error: invalid re"),
        ("// expected-error @below {{anything}}", "was not produced"),
        (INVALID, "in.mlir:2:3: error: unexpected error: 'func.return' op"),
    ],
)
def test_unmet_expectations(opt, text, error):
    status, _, err = opt(text, "--remark", "--verify-diagnostics", "--split-input-file")
    assert status == 1
    assert error in err
