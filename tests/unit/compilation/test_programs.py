"""Whole programs give, when compiled and called, what the simulator gives for their source."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import MemRefType

import xgpu
from xgpu.conversions.compilation.entry import find_function
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.runtime.typed_arrays import laid_out
from xgpu.simulator import run

FILES = sorted(Path(__file__).with_name("programs").glob("*.mlir"))
PROGRAMS = [
    pytest.param(file, name, id=f"{file.stem}-{name}")
    for file in FILES
    for name in re.findall(r"^func\.func @(\w+)", file.read_text(), re.M)
]

ON_MATRIX_UNITS = {
    *("affine_in_epilogue", "bf16_result", "broadcast_operand", "computed_operand"),
    *("dynamic_strides", "eight_bit_floats", "library_math_epilogue", "reshape_around_matmul"),
    *("shape_assertion", "sliced_operand", "tensors_on_buffers"),
}


@cache
def module_in(file):
    return xgpu.parse(file.read_bytes(), file.name)


def assert_as_source(file, name, chip, device):
    module = module_in(file)
    types = find_function(module, name).function_type.inputs
    inputs = run(module, entry=name).arguments  # They suit the shapes and the asserts.
    wanted = run(module, inputs, entry=name)
    arguments = [
        laid_out(x, type) if isinstance(type, MemRefType) else x.copy()
        for x, type in zip(inputs, types, strict=True)
    ]
    kernel = xgpu.compile(module, chip, entry=name)
    results = kernel(*arguments, device=device)
    results = results if isinstance(results, tuple) else [] if results is None else [results]
    pairs = zip([*arguments, *results], [*wanted.arguments, *wanted.results], strict=True)
    for actual, expected in pairs:
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        # Made-up inputs are small whole numbers, so only divisions and `math` round.
        tolerance = 1e-3 if expected.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(*(x.astype(float) for x in (actual, expected)), tolerance, 1e-5)
    return kernel


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
@pytest.mark.parametrize(("file", "name"), PROGRAMS)
def test_on_the_simulator(file, name, chip):
    kernel = assert_as_source(file, name, chip, "simulator")
    if name in ON_MATRIX_UNITS:
        assert re.search(r"nvvm\.mma\.sync|rocdl\.mfma", xgpu.to_mlir(kernel.module))


@pytest.mark.gpu
@pytest.mark.parametrize(("file", "name"), PROGRAMS)
def test_on_a_gpu(file, name):
    assert_as_source(file, name, installed_chip().name, "cuda")


def test_each_branch_is_right():
    module = module_in(FILES[1])
    branch, blocks = (xgpu.compile(module, "sm_80", entry=x) for x in ("branch_on_data", "blocks"))
    x, y = np.full((6, 10), 2, np.float32), np.full((6, 10), 3, np.float32)
    assert (branch(x, y) == 6).all()
    assert (branch(-x, y) == 3).all()
    assert (blocks(x, True) == -2).all()
    assert (blocks(x, False) == -4).all()


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_a_program_with_nothing_to_compute_has_assembly_without_kernels(chip):
    source = "func.func @f(%x: tensor<0x3xf32>) -> tensor<0x3xf32> { return %x : tensor<0x3xf32> }"
    kernel = xgpu.compile(source, chip)
    assert kernel(np.zeros((0, 3), np.float32)).shape == (0, 3)
    assert chip in kernel.assembly
    assert not kernel.launches()
