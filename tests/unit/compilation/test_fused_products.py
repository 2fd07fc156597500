"""Convolutions, quantised weights and split K: their results, their launches and their code."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from linalg_sources import function, generic
from xdsl.dialects.builtin import ShapedType

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.runtime.typed_arrays import dtype_of
from xgpu.simulator import run

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))
from product_sources import Convolution, quantised_source

PRODUCTS = Path(__file__).with_name("fused_products.mlir").read_text()
MATRIX_UNITS = r"mma\.sync|wgmma|v_mfma|v_wmma"


def reduction(loops, operands, reduced, body, *shapes):
    arguments = ", ".join(f"%a{n}: {x.rpartition('x')[2]}" for n, x in enumerate(shapes))
    tail = f"{{ ^bb0({arguments}): {body} linalg.yield %next : {shapes[-1].rpartition('x')[2]} }}"
    return function(generic(loops, operands, reduced), *shapes, tail=tail)


# Each is a source, its entry, and the sizes of its dynamic dimensions in turn.
ONE_LAUNCH = {
    "nhwc": (Convolution(2, 6, 16, 24).source(), None, ()),
    "nhwc, whole K tiles": (Convolution(3, 5, 32, 40, dilation=2).source(), None, ()),
    "nhwc, three channels": (Convolution(1, 9, 3, 20, window=5, stride=2).source(), None, ()),
    "nchw, dilated": (Convolution(2, 5, 6, 20, dilation=2, layout="nchw").source(), None, ()),
    "nchw, sampled": (Convolution(2, 9, 20, 18, 1, stride=2, layout="nchw").source(), None, ()),
    "i4, two groups in a K tile": (quantised_source(9, 24, 256, group=32), None, ()),
    "i8, a group of several": (quantised_source(17, 20, 512, bits=8, group=256), None, ()),
    "in place": (PRODUCTS, "convolution_in_place", (2, 2)),
    "transposed": (PRODUCTS, "transposed_convolution", ()),
    "quantised convolution": (PRODUCTS, "quantised_convolution", ()),
    "words": (PRODUCTS, "weights_in_words", ()),
    "zero points": (PRODUCTS, "zero_points", (19, 75, 75)),
    "bytes": (PRODUCTS, "bytes_into_bytes", ()),
}
SPLIT = {
    "even": function("linalg.matmul", "9x4096xf16", "4096x12xf16", "9x12xf32"),
    "prime": function("linalg.matmul", "9x4099xf16", "4099x12xf16", "9x12xf32"),
    "matvec": function("linalg.matvec", "2x65537xf32", "65537xf32", "2xf32"),
    "maximum": reduction(
        "ij", ["i, j", "j"], "i", "%next = arith.maxsi %a0, %a1 : i32", "30011x3xi32", "3xi32"
    ),
}


def inputs_for(module, entry, dynamic):
    """Integers take all their values. Floats are small whole numbers, so that sums are exact."""
    random, sizes = np.random.default_rng(0), iter(dynamic)
    kernel = next(x for x in module.ops if entry in (None, x.sym_name.data))
    for type in kernel.function_type.inputs:
        shape = type.get_shape() if isinstance(type, ShapedType) else ()
        dtype = dtype_of(getattr(type, "element_type", type))
        limit = 2 ** (8 * dtype.itemsize - 1) if dtype.kind == "i" else 2
        numbers = random.integers(-limit, limit, [next(sizes) if x < 0 else x for x in shape])
        yield np.asarray(numbers).astype(dtype)[()]


def compiled_and_right(source, entry, dynamic, chip, device="simulator"):
    module = xgpu.parse(source)
    inputs = list(inputs_for(module, entry, dynamic))
    wanted, kernel = run(module, inputs, entry=entry), xgpu.compile(module, chip, entry=entry)
    result = kernel(*inputs, device=device)
    expected = wanted.results[0] if wanted.results else wanted.arguments[-1]
    np.testing.assert_array_equal(inputs[-1] if result is None else result, expected)
    return kernel, kernel.launches(*inputs)


def on_both_vendors(cases):
    """Every third is quick, and those take turns between the vendors."""
    return [
        pytest.param(name, chip, marks=[] if place % 6 == turn else pytest.mark.slow)
        for place, name in enumerate(cases)
        for chip, turn in [("sm_80", 0), ("gfx942", 3)]
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "chip"), on_both_vendors(ONE_LAUNCH))
def test_it_is_one_launch_on_the_matrix_units(name, chip):
    kernel, launches = compiled_and_right(*ONE_LAUNCH[name], chip)
    assert len(launches) == 1
    assert re.search(MATRIX_UNITS, kernel.assembly)


@pytest.mark.slow
def test_turing_multiplies_bytes():
    kernel, _ = compiled_and_right(*ONE_LAUNCH["zero points"], "sm_75")
    assert "mma.sync.aligned.m8n8k16" in kernel.assembly


def test_hopper_loads_the_taps_of_a_convolution_by_tma():
    kernel, _ = compiled_and_right(*ONE_LAUNCH["nhwc, whole K tiles"], "sm_90")
    assert "cp.async.bulk.tensor" in kernel.assembly


@pytest.mark.slow
def test_windows_and_packed_weights_are_copied_asynchronously():
    for source in Convolution(2, 8, 64, 32).source(), quantised_source(16, 8192, 2048):
        assembly = xgpu.compile(source, "sm_80").assembly
        assert "cp.async" in assembly
        assert "ld.global" not in assembly


@pytest.mark.slow
@pytest.mark.parametrize(("name", "chip"), on_both_vendors(SPLIT))
def test_a_long_reduction_is_split(name, chip):
    kernel, (parts, _) = compiled_and_right(SPLIT[name], None, (), chip)
    assert parts.grid[0] >= 4
    assert not re.search(r"\batom\.|\bred\.|_atomic_", kernel.assembly)


@pytest.mark.gpu
@pytest.mark.parametrize("name", [*ONE_LAUNCH, *SPLIT])
def test_on_a_gpu(name):
    case = ONE_LAUNCH.get(name) or (SPLIT[name], None, ())
    compiled_and_right(*case, installed_chip().name, "cuda")
