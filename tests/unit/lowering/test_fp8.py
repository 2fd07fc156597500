"""Floats of eight bits on every chip, against ml_dtypes."""

import re

import ml_dtypes
import numpy as np
import pytest
from host_jit import HostModule
from kernel_programs import assembled, assembles, lowered, module, pipeline, row_for_each
from on_device import DeviceModule

from xgpu.simulator import run
from xgpu.simulator.rounding import odd_f32
from xgpu.xdsl_extras.diagnostics import LocatedError

TYPES = ["f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ", "f8E4M3"]


def every(type):
    return np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, f"float8_{type[2:].lower()}"))


def around_ties(type, wide):
    """Each value, each tie and its neighbours, and what is out of range."""
    values = np.unique(every(type).astype(wide))
    values = values[np.isfinite(values)]
    beyond = 2 * values[-1] - values[-2]
    values = np.r_[-beyond, values, beyond]
    ties = (values[1:] + values[:-1]) / 2
    neighbours = [np.nextafter(ties, wide(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate(
        [values, ties, *neighbours, wide([-0.0, 1e-40, np.inf, -np.inf, 1e30, np.nan])]
    )
    return np.resize(x, -(-len(x) // 3) * 3)


def assert_same(actual, expected):
    actual, expected = (each.astype(np.float64) for each in (actual, expected))
    np.testing.assert_array_equal(actual, expected)
    assert np.array_equal(*(np.signbit(x) & (x == 0) for x in (actual, expected)))


def conversions(type, length, **options):
    return [
        row_for_each([f"arith.{op} %x : <{x}> to <{y}>"], [x, x, y], length, name, **options)
        for name, op, x, y in [
            ("widen", "extf", type, "f32"),
            ("narrow", "truncf", "f32", type),
            ("narrow64", "truncf", "f64", type),
        ]
    ]


def assert_converts(type, call):
    codes = np.resize(every(type), 258)
    assert_same(call("widen", codes, codes, np.zeros((1, 258), "f"))[0], codes)
    for name, wide in ("narrow", np.float32), ("narrow64", np.float64):
        x = around_ties(type, wide)
        with np.errstate(all="ignore"):
            expected = odd_f32(x).astype(codes.dtype)
        assert_same(call(name, x, x, np.zeros((1, len(x)), codes.dtype))[0], expected)


@pytest.mark.parametrize("type", TYPES)
def test_conversions_in_software(type):
    code = HostModule(module(conversions(type, 3)))
    assert_converts(type, lambda name, *arrays: code.call(name, *arrays) or arrays[2])


@pytest.mark.gpu
@pytest.mark.parametrize("type", TYPES[:2])
def test_conversions_on_a_gpu(type):
    code = DeviceModule(module(conversions(type, 3)))
    assert_converts(type, lambda name, *arrays: code.call(name, *arrays) or arrays[2])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "type"),
    [
        *zip(["sm_89", "sm_89", "gfx942", "gfx942"], TYPES, strict=False),
        ("gfx950", TYPES[0]),
        ("gfx1201", TYPES[1]),
    ],
)
def test_conversions_by_instructions(chip, type):
    code = lowered(module(conversions(type, 3)), pipeline(chip))
    assert sum(map(str(code).count, ["llvm.call_intrinsic", "rocdl.cvt"])) == 4
    assert_converts(type, lambda name, *arrays: run(code, arrays, entry=name).arguments[2])


def arithmetic(type, **options):
    t = f"<{type}>"
    lines = [f"arith.{op} %x, %y : {t}" for op in ("addf", "mulf", "divf", "maximumf")]
    lines += [
        f"math.fma %x, %x, %y : {t} %less = arith.cmpf olt, %x, %y : {t}",
        f"arith.select %less, %x, %y : <i1>, {t} %bits = arith.bitcast %x : {t} to <i8>",
        f"arith.sitofp %bits : <i8> to {t} %normal = math.isnormal %y : {t}",
        f"arith.uitofp %normal : <i1> to {t}",
        f"arith.constant dense<[-1.5, 0.0, 0.015625, 12.0]> : {t}"
        f"%one = arith.constant 1.0 : {type} %sum = vector.mask %less {{"
        f"  vector.reduction <add >, %y, %one : {t} into {type} }} : <i1> -> {type}",
        f"vector.broadcast %sum : {type} to {t}",
    ]
    return row_for_each(lines, [type] * 3, 4, **options), len(lines)


@pytest.mark.parametrize("type", TYPES[:3])
def test_arithmetic_rounds_once(type):
    (text, rows), random = arithmetic(type), np.random.default_rng(0)
    x = every(type)
    inputs = [x, random.permutation(x), np.zeros((rows, len(x)), x.dtype)]
    expected = run(lowered(module([text])), inputs).arguments[2]
    HostModule(module([text])).call("f", *inputs)
    assert_same(inputs[2], expected)


@pytest.mark.slow
@assembles
@pytest.mark.parametrize(
    ("chip", "instructions"),
    [
        ("sm_80", set()),
        ("sm_89", {"cvt.rn.f16x2.e4m3x2", "cvt.rn.satfinite.e4m3x2.f32"}),
        ("gfx942", {"v_cvt_pk_f32_fp8", "v_cvt_pk_fp8_f32"}),
        ("gfx1201", {"v_cvt_pk_f32_fp8", "v_cvt_pk_fp8_f32"}),
    ],
)
def test_a_chip_uses_the_instructions_that_it_has(chip, instructions):
    kernels = [arithmetic(t, name=t, header="gpu.func")[0] for t in ("f8E4M3FN", "f8E4M3FNUZ")]
    code = "".join(assembled(lowered(module(kernels), pipeline(chip)), chip))
    assert set(re.findall(r"cvt\S*e4m3\S*|v_cvt_pk_\w*fp8(?:_f32)?", code)) == instructions


def test_a_constant_buffer_and_a_product():
    source = module(["""
      memref.global constant @w : memref<2xf8E5M2> = dense<[-1.5, 6.0]>
      func.func @f(%out: memref<f32>) {
        %i = arith.constant 0 : index
        %zero = arith.constant 0.0 : f32
        %w = memref.get_global @w : memref<2xf8E5M2>
        %x = vector.load %w[%i] : memref<2xf8E5M2>, vector<2xf8E5M2>
        %sum = vector.contract {iterator_types = ["reduction"], indexing_maps = [
            affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]}
            %x, %x, %zero : vector<2xf8E5M2>, vector<2xf8E5M2> into f32
        memref.store %sum, %out[] : memref<f32>
        return
      }"""])  # fmt: skip
    HostModule(source).call("f", out := np.zeros((), "f"))
    assert out == run(lowered(source, pipeline("sm_80")), [out * 0]).arguments[0] == 38.25


def test_an_atomic_sum_is_refused():
    text = """func.func @f(%m: memref<f8E5M2>, %x: f8E5M2) {
      %old = memref.atomic_rmw addf %x, %m[] : (f8E5M2, memref<f8E5M2>) -> f8E5M2 return }"""
    with pytest.raises(LocatedError, match="no atomic instruction computes on floats of 8 bits"):
        lowered(module([text]), pipeline("sm_80"))
