"""Each part of the files in upstream_text/ is written exactly as mlir-opt 22 prints it."""

import subprocess
from pathlib import Path

import pytest

import xgpu
from xgpu.tools.opt import main
from xgpu.xdsl_extras.parser.frontend import parse_module

FILES = sorted(Path(__file__).with_name("upstream_text").glob("*.mlir"))
FLAGS = ["--allow-unregistered-dialect", "--split-input-file"]
SPLIT = "// -----\n"


def mlir_opt(text, *flags):
    done = subprocess.run(
        ["mlir-opt-22", *FLAGS, *flags], input=text, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def xgpu_opt(tmp_path):
    def run(text, *flags):
        file = tmp_path / "file.mlir"
        file.write_text(text)
        assert main([str(file), "-o", str(file), *FLAGS, *flags]) == 0
        return file.read_text()

    return run


@pytest.mark.slow
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_round_trip(file, xgpu_opt):
    text = file.read_text()
    assert xgpu_opt(text) == text
    assert xgpu_opt(xgpu_opt(text, "--mlir-print-op-generic")) == text


def joined(files):
    return SPLIT.join(file.read_text() for file in files)


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize("flags", [[], ["--mlir-print-local-scope"]])
def test_same_as_mlir_opt(flags, xgpu_opt):
    assert xgpu_opt(joined(FILES), *flags) == mlir_opt(joined(FILES), *flags)


@pytest.mark.slow
@pytest.mark.requires("mlir-opt-22")
def test_generic_form(xgpu_opt):
    flag = "--mlir-print-op-generic"
    assert mlir_opt(xgpu_opt(joined(FILES), flag)) == joined(FILES)
    # The generic form shows the body of linalg.matmul, where xDSL swaps the operands of the sum.
    text = joined(file for file in FILES if file.stem != "tensor_linalg")
    assert xgpu_opt(text, flag) == mlir_opt(text, flag)


@pytest.mark.requires("mlir-opt-22")
def test_mlir_opt_reads_what_xdsl_prints():
    def as_xdsl_prints(part):
        return str(parse_module(xgpu.context(allow_unregistered=True), part)) + "\n"

    parts = joined(FILES).split(SPLIT)
    assert mlir_opt(SPLIT.join(map(as_xdsl_prints, parts))) == joined(FILES)


def test_deep_nesting(xgpu_opt):
    nest = "scf.if %c {\n" * 200 + "}\n" * 200
    text = xgpu_opt(f"func.func @f(%c: i1) {{\n{nest}return\n}}")
    assert f"\n{'  ' * 201}scf.if %arg0 {{\n" in text
