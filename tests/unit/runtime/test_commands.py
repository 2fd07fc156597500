"""`xgpu compile`, and `xgpu run` with a chip or a device."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fake_cuda import array_at
from kernel_sources import SCALED, STRIDED, matmul, operands, product

from xgpu.tools.cli import main

DISPATCH = Path(__file__).parents[3] / "examples/iree_dispatch.mlir"


@pytest.fixture
def xgpu(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(command, source=None, status=0):
        Path("in.mlir").write_text(source or matmul())
        name, *options = command.split()
        assert main([name, "in.mlir", *options]) == status, capfd.readouterr().err
        return capfd.readouterr()

    return run


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--chip sm_80", ".visible .entry matmul("),
        ("--chip gfx1100", ".amdhsa_kernel matmul"),
        ("--chip sm_90 --emit llvm", "define ptx_kernel void @matmul("),
        ("--chip gfx942 --emit mlir", "rocdl.mfma"),
    ],
)
def test_formats(xgpu, options, text):
    out, err = xgpu(f"compile {options}")
    assert text in out
    assert err == ""


@pytest.mark.requires("ld.lld-22")
def test_an_hsaco_is_a_shared_object(xgpu):
    xgpu("compile --chip gfx942 --emit hsaco -o out")
    header = Path("out").read_bytes()
    assert (header[:4], header[16]) == (b"\x7fELF", 3)


def test_explanations_and_steps_stay_out_of_the_output(xgpu):
    command = "compile --chip sm_80 --emit mlir"
    out, err = xgpu(f"{command} --explain --print-after-all")
    assert out == xgpu(command).out
    assert "IR Dump After convert-vector-to-gpu" in err
    assert len(re.findall("^(grid|block|shared memory|why):", err, re.M)) == 4


@pytest.mark.parametrize(
    ("options", "source", "message"),
    [
        ("", None, "required: --chip"),
        ("--chip h100", None, "unknown chip 'h100'; xgpu knows sm_75"),
        ("--chip sm_80 --emit hsaco", None, "no hsaco for sm_80; it can emit mlir, llvm, ptx"),
        ("--chip gfx942 --emit c", None, "there is no c for gfx942"),
        ("--chip gfx942 --emit hsaco", None, "ld.lld is not on the PATH"),
        ("--chip sm_80", "func.func @f() {\n  return\n}", "in.mlir:1:1: error:"),
    ],
)
def test_an_error_leaves_the_output_file(xgpu, monkeypatch, options, source, message):
    monkeypatch.setenv("PATH", "")
    Path("out").write_text("before")
    assert message in xgpu(f"compile {options} -o out", source, status=1).err
    assert Path("out").read_text() == "before"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "chip"),
    [(matmul(), "sm_80"), (SCALED, "gfx942"), (STRIDED, "gfx1100"), (matmul("?", "?"), "sm_90")],
    ids=["memrefs", "tensors", "strided", "dynamic"],
)
def test_run_gives_the_same_files_with_a_chip(xgpu, source, chip):
    xgpu("run --seed 3 --output without", source)
    xgpu(f"run --seed 3 --output with --chip {chip}", source)
    without, with_ = ({f.name: np.load(f) for f in Path(d).iterdir()} for d in ("without", "with"))
    assert without
    np.testing.assert_equal(with_, without)


@pytest.mark.slow
def test_run_takes_arrays_in_any_order_and_scalars(xgpu):
    a, b, _ = operands(5, 16, 7)
    np.save("a.npy", np.asfortranarray(a))
    np.save("b.npy", b)
    np.save("short.npy", b[:6])
    command = "run --chip sm_80 --output out --input a.npy --input 3 --input"
    xgpu(f"{command} b.npy", SCALED)
    np.testing.assert_array_equal(np.load("out/result0.npy"), 3 * product(a, b))
    err = xgpu(f"{command} short.npy", SCALED, status=1).err
    assert "in.mlir:8:11: error: dimension 0 of argument 2 must equal dimension 1 of" in err
    assert "note: argument 2 has the shape (6, 16)" in err


def test_run_counts_the_kernels_matrix_instructions(xgpu):
    (total,) = re.findall(r"^total +(\d+)", xgpu("run --chip sm_80 --stats").out, re.M)
    assert int(total) >= (32 * 16 * 48) // (16 * 8 * 16)


def test_run_gives_a_dispatch_an_argument_for_each_binding(xgpu):
    xgpu("run --chip gfx942 --output out", DISPATCH.read_text())
    a, b, c = (np.load(f"out/arg{n}.npy") for n in range(3))
    np.testing.assert_array_equal(c, product(a, b))


def test_run_on_a_device_compiles_for_it(xgpu, fake):
    fake.capability, fake.shared_limit = 89, 99 * 1024
    fake.on_launch = lambda launch: array_at(launch.arguments[2], (32, 16), "f4").fill(5)
    assert "arg2: float32[32, 16] = [5.0, 5.0," in xgpu("run --device cuda").out
    assert ".target sm_89" in fake.launches[0].ptx


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--chip sm_80 --grid 2", "takes no --grid"),
        ("--device cuda --stats", "only the simulator"),
        ("--allow-tf32", "need --chip"),
        ("--chip gfx942 --device cuda", "cannot run on a CUDA GPU"),
    ],
)
def test_run_refuses_options_that_conflict(xgpu, options, message):
    assert message in xgpu(f"run {options}", status=1).err


@pytest.mark.slow
def test_no_gpu_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = ["xgpu", "run", "-", "--chip", "sm_80", "--device", "cuda"]
    done = subprocess.run(command, input=matmul(), text=True, capture_output=True)
    assert done.returncode == 1
    assert re.fullmatch(r"xgpu: error: (no CUDA|.* needs cuda-bindings).*\n", done.stderr)


def test_a_nested_function_is_not_taken_for_its_namesake(xgpu):
    source = f"func.func @matmul() {{ return }}\nmodule @inner {{\n{matmul(16, 16, 16)}\n}}"
    expected = xgpu("run --entry inner::matmul", source).out
    assert xgpu("run --chip sm_80", source).out == expected
    assert xgpu("run --chip sm_80 --entry inner::matmul", source).out == expected


@pytest.mark.parametrize(("size", "limit"), [(65536, "2 GiB"), (16384, "67108864")])
def test_a_result_past_the_simulators_limits_is_refused_at_once(xgpu, size, limit):
    a, b, c = f"tensor<{size}x1xf16>", f"tensor<1x{size}xf16>", f"tensor<{size}x{size}xf32>"
    source = f"""func.func @outer(%a: {a}, %b: {b}) -> {c} {{
      %zeros = arith.constant dense<0.0> : {c}
      %c = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      return %c : {c}
    }}"""
    assert f"limit of {limit}" in xgpu("run --chip sm_80", source, status=1).err


def test_a_function_with_launches_runs_as_its_source_does_and_is_not_tuned(xgpu):
    source = DISPATCH.with_name("two_kernels.mlir").read_text()
    expected = xgpu("run", source).out
    assert xgpu("run --chip sm_80", source).out == expected
    assert "whose schedule can be tuned" in xgpu("tune --chip sm_80", source, status=1).err
