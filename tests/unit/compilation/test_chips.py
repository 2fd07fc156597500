"""Each chip multiplies with its own instruction, and its assembler takes the result."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from linalg_sources import function

import xgpu
from xgpu.targets.amdgcn import to_amdgcn

DTYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "i8": np.int8,
}
M, N, K = 37, 50, 152

PRODUCTS = [
    ("sm_120", "bf16", "m16n8k16.row.col.f32.bf16"),
    ("sm_120", "f8E4M3FN", "m16n8k32.row.col.f32.e4m3.e4m3"),
    ("sm_120", "f8E5M2", "m16n8k32.row.col.f32.e5m2.e5m2"),
    ("gfx942", "f8E4M3FNUZ", "v_mfma_f32_16x16x32_fp8_fp8"),
    ("gfx942", "f8E5M2FNUZ", "v_mfma_f32_16x16x32_bf8_bf8"),
    ("gfx942", "f8E4M3FN", "v_mfma_f32_16x16x16_f16"),
    ("gfx950", "bf16", "v_mfma_f32_16x16x32_bf16"),
    ("gfx950", "i8", "v_mfma_i32_16x16x64_i8"),
    ("gfx950", "f8E4M3FN", "v_mfma_f32_16x16x32_fp8_fp8"),
    ("gfx1201", "bf16", "v_wmma_f32_16x16x16_bf16"),
    ("gfx1201", "i8", "v_wmma_i32_16x16x16_iu8"),
    ("gfx1201", "f8E5M2", "v_wmma_f32_16x16x16_bf8_bf8"),
]


def matmul(element, m=M, n=N, k=K):
    accumulator = "i32" if element == "i8" else "f32"
    shapes = f"{m}x{k}x{element}", f"{k}x{n}x{element}", f"{m}x{n}x{accumulator}"
    return function("linalg.matmul", *shapes)


def assemble(kernel, folder):
    (file := folder / "kernel.s").write_text(kernel.assembly)
    if kernel.chip.startswith("sm"):
        command = ["ptxas", f"-arch={kernel.chip}"]
    else:
        command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={kernel.chip}"]
    subprocess.run([*command, file, "-o", folder / "kernel.o"], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(("chip", "element", "instruction"), PRODUCTS)
def test_a_ragged_matmul(chip, element, instruction):
    random, wide = np.random.default_rng(0), np.int32 if element == "i8" else np.float32
    a, b, c = (random.integers(-4, 5, shape).astype(wide) for shape in [(M, K), (K, N), (M, N)])
    kernel = xgpu.compile(matmul(element), chip)
    result = kernel(a.astype(DTYPES[element]), b.astype(DTYPES[element]), c)
    np.testing.assert_array_equal(result, a @ b + c)
    assert instruction in kernel.assembly


@pytest.mark.slow
@pytest.mark.requires("ptxas", "llvm-mc-22")
@pytest.mark.parametrize(
    ("chip", "element", "instruction"),
    [
        ("sm_120", "f8E4M3FN", "e4m3"),
        ("gfx942", "f8E4M3FNUZ", "v_mfma_f32_32x32x16_fp8_fp8"),
        ("gfx950", "bf16", "v_mfma_f32_32x32x16_bf16"),
        ("gfx1201", "bf16", "v_wmma_f32_16x16x16_bf16"),
    ],
)
def test_a_large_matmul_assembles(chip, element, instruction, tmp_path):
    kernel = xgpu.compile(matmul(element, 4096, 4096, 4096), chip)
    assert instruction in kernel.assembly
    assert "scratch_store" not in kernel.assembly.rpartition(instruction)[0]
    assemble(kernel, tmp_path)


def test_code_for_one_chips_fp8_is_refused_for_the_others():
    module = xgpu.compile(matmul("f8E4M3FNUZ", 16, 16, 32), "gfx942").module
    with pytest.raises(xgpu.LocatedError, match='"fnuz" floats of 8 bits, which gfx950 does not'):
        to_amdgcn(module, "gfx950")
