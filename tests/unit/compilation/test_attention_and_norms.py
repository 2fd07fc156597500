"""Attention, norms and softmax: their results, their launches and their memory."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.runtime.typed_arrays import dtype_of
from xgpu.simulator import run

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))
from fused_sources import attention_source, norm_source, softmax_source

IN_F32 = re.sub(
    r"arith\.(?:ext|trunc)f", "arith.bitcast", attention_source(1, 1, 20, 33, 8, True, "f32")
)

# Each is a source, and its number of launches.
CASES = {
    "causal": (attention_source(1, 2, 70, 70, 24, True), 1),
    "cross": (attention_source(2, 1, 19, 150, 64, False, "f16"), 1),
    "in f32": (IN_F32, 1),
    "decoding": (attention_source(1, 4, 1, 1100, 32, False), 2),
    "layer norm": (norm_source(5, 300, True), 1),
    "RMS norm of long rows": (norm_source(2, 40000, False), 1),
    "softmax": (softmax_source(9, 77), 1),
}
INSTRUCTIONS = {
    "sm_75": r"mma\.sync",
    "sm_80": r"mma\.sync",
    "sm_90": "wgmma",
    "sm_100": r"tcgen05\.mma",
    "sm_120": r"mma\.sync",
    "gfx942": "v_mfma",
    "gfx950": "v_mfma_f32_(16x16x32|32x32x16)",
    "gfx1201": "v_wmma",
}


def compiled_and_right(source, chip, device="simulator"):
    module, random = xgpu.parse(source), np.random.default_rng(0)
    types = module.ops.first.function_type.inputs
    inputs = [random.normal(size=x.get_shape()).astype(dtype_of(x.element_type)) for x in types]
    kernel, expected = xgpu.compile(module, chip), run(module, inputs).results[0].astype(float)
    tolerance = 1e-5 if inputs[0].dtype == np.float32 else 1e-2
    found = kernel(*inputs, device=device).astype(float)
    np.testing.assert_allclose(found, expected, atol=tolerance * abs(expected).max())
    return kernel


@pytest.mark.parametrize("chip", ["sm_80", pytest.param("gfx942", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CASES)
def test_results_and_launches(name, chip):
    source, launches = CASES[name]
    assert len(compiled_and_right(source, chip).launches()) == launches


@pytest.mark.slow
@pytest.mark.parametrize("chip", INSTRUCTIONS)
def test_each_chip_attends_with_its_own_instruction(chip):
    source = attention_source(1, 1, 72, 72, 32, True, "f16" if chip == "sm_75" else "bf16")
    assert re.search(INSTRUCTIONS[chip], compiled_and_right(source, chip).assembly)


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_on_a_gpu(name):
    compiled_and_right(CASES[name][0], installed_chip().name, "cuda")


def test_a_long_attention_needs_no_temporary():
    kernel = xgpu.compile(attention_source(8, 4, 16384, 16384, 128, True), "sm_90")
    assert "temporary" not in kernel.explanation
    assert "tiles of keys that a mask hides are skipped" in kernel.explanation


def test_a_norm_reads_its_rows_once():
    rows, columns = 4, 1024
    module = xgpu.compile(norm_source(rows, columns, False), "sm_80").module
    sectors = run(module, stats=True).stats.total.global_sectors
    assert 32 * sectors == 3 * rows * columns * 2  # The rows, the weight for each, and the result.
