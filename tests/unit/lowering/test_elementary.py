"""The math functions of the pipelines against NumPy in higher precision."""

import math
import re

import numpy as np
import pytest
from host_jit import HostModule
from kernel_programs import assembled, assembles, lowered, module, pipeline, row_for_each
from ml_dtypes import bfloat16, finfo
from on_device import ON_CPU_AND_GPU

from xgpu.simulator import run

NAMED_ALIKE = "cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh sqrt tan tanh"
UNARY = {
    **{f"math.{name}": getattr(np, name) for name in NAMED_ALIKE.split()},
    **{
        f"math.a{f}{h}": getattr(np, f"arc{f}{h}") for f in ("cos", "sin", "tan") for h in ("", "h")
    },
    "math.erf": np.vectorize(math.erf),
    "math.erfc": np.vectorize(math.erfc),
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
}
BINARY = {"arith.remf": np.fmod, "math.atan2": np.arctan2, "math.powf": np.power}
TYPES = {"f16": np.float16, "bf16": bfloat16, "f32": np.float32, "f64": np.float64}


def all_functions(type, length=0, **options):
    lines = [f"{op} {'%x' if op in UNARY else '%x, %y'} : <{type}>" for op in UNARY | BINARY]
    return row_for_each(lines, [type] * 3, length, **options)


def samples(dtype, count):
    """Special values, every magnitude, and a dense cover of where the functions bend."""
    info, random = finfo(dtype), np.random.default_rng(0)
    special = [0, 1, 2, 3, 0.5, np.inf, np.nan, 1 - info.epsneg]
    special = np.array([*special, info.max, info.tiny, info.smallest_subnormal], float)
    special, edge = np.r_[special, -special], 1.2 * math.log(info.max)
    bits = np.frombuffer(random.bytes(2 * count * info.bits // 8), dtype).astype(float)
    dense = [random.uniform(-limit, limit, count) for limit in (1.5, 7, 28, edge)]
    near_zeros = [*(random.integers(1, 60000, count // 4) * np.pi / 2), 6381956970095103 * 2.0**797]
    x = np.concatenate([np.where(np.isnan(bits), 1, bits), *dense, near_zeros])
    bases = random.uniform(0.5, 2, count)
    x, y = (
        np.r_[np.repeat(special, len(special)), x, bases],
        np.r_[np.tile(special, len(special)), random.permutation(x), dense[-1] / np.log(bases)],
    )
    return [each[: len(each) // 2 * 2].astype(dtype) for each in (x, y)]


def assert_within(units, actual, exact, label):
    if actual.dtype == bfloat16:  # Some CPUs round to bf16 by an instruction that flushes.
        is_kept = ~(abs(exact) < float(finfo(bfloat16).tiny)) | (exact == 0)
        actual, exact = actual[is_kept], exact[is_kept]
    expected = exact.astype(actual.dtype).astype(float)
    info, actual = finfo(actual.dtype), actual.astype(float)
    is_number = ~np.isnan(expected)
    assert np.array_equal(~np.isnan(actual), is_number), label
    assert np.array_equal(np.signbit(actual[is_number]), np.signbit(expected[is_number])), label
    assert np.array_equal(np.isinf(actual), np.isinf(expected)), label
    unit = 2.0 ** (np.frexp(np.fmax(abs(expected), float(info.tiny)))[1] - 1) * float(info.eps)
    assert np.nanmax(abs(actual - exact) / unit, where=np.isfinite(expected), initial=0) <= units, (
        label
    )


def assert_all_accurate(type, call, count):
    with np.errstate(all="ignore"):
        x, y = samples(TYPES[type], count)
        results = call(x, y, np.zeros((len(UNARY | BINARY), len(x)), x.dtype))
        wide = [each.astype(np.longdouble if type == "f64" else float) for each in (x, y)]
        for (op, reference), actual in zip((UNARY | BINARY).items(), results, strict=True):
            units = 0 if op == "arith.remf" else 1 if x.itemsize == 2 else 4
            assert_within(units, actual, reference(*wide[: 1 + (op in BINARY)]), op)


@pytest.mark.slow
@pytest.mark.parametrize(("type", "length"), [("f16", 2), ("bf16", 0), ("f32", 2), ("f64", 0)])
@pytest.mark.parametrize("compiled", ON_CPU_AND_GPU)
def test_error_in_units_of_the_last_place(compiled, type, length):
    code = compiled(module([all_functions(type, length)]))
    count = 4000 if compiled is HostModule else 400
    assert_all_accurate(type, lambda *arrays: code.call("f", *arrays) or arrays[2], count)


def test_the_simulator_runs_the_lowered_functions():
    ops = ["math.tan %x", "math.erfc %x", "math.powf %y, %x"]
    source = module([row_for_each([f"{op} : <f32>" for op in ops], ["f32"] * 3, 4)])
    inputs = [np.float32([-1, 0.25, 3e5, -2e30]), np.float32([3, 2, 1, 7]), np.zeros((3, 4), "f")]
    expected, actual = (
        run(lowered(source, p), inputs).arguments[2] for p in ("", pipeline("sm_80"))
    )
    np.testing.assert_array_max_ulp(actual, expected, 4)


@pytest.mark.slow
@assembles
@pytest.mark.parametrize("chip", ["sm_75", "gfx942"])
def test_every_function_compiles_without_a_library(chip):
    kernels = [all_functions(t, name=t, header="gpu.func") for t in ("f32", "f64")]
    code = "".join(assembled(lowered(module(kernels), pipeline(chip)), chip))
    assert re.search(r"ex2\.approx\.f32|v_exp_f32", code)
    assert set(re.findall(r"xgpu_([a-z]+)", code)) == {"large"}, "the others are inlined"


def test_a_function_is_built_once_however_often_it_is_used():
    def ops(count):
        text = module([row_for_each(["math.erf %x : <f32>"] * count, ["f32"] * 3, 4)])
        return [op.name for op in lowered(text, pipeline("sm_80")).walk()]

    assert ops(8).count("llvm.intr.fma") == ops(1).count("llvm.intr.fma") > 0


def test_a_function_of_the_program_keeps_its_name():
    own = row_for_each(["math.tanh %x : <f32>"], ["f32"] * 3, name="xgpu_tanh_f32")
    x, out = np.float32([0.5]), np.zeros((1, 1), "f")
    HostModule(module([own])).call("xgpu_tanh_f32", x, x, out)
    np.testing.assert_array_max_ulp(out[0], np.tanh(x), 4)


@pytest.mark.parametrize("compiled", ON_CPU_AND_GPU)
def test_whole_powers_of_floats(compiled):
    exponents = [-7, -2, -1, 0, 1, 2, 3, 5, 6, 2**24 + 1]
    constants = "".join(
        f"%k{n} = arith.constant dense<{k}> : <i32>" for n, k in enumerate(exponents)
    )
    lines = [f"math.fpowi %x, %y : <f32>, <i32> {constants}"]
    lines += [f"math.fpowi %x, %k{n} : <f32>, <i32>" for n in range(len(exponents))]
    bases = np.float32([-1.5, 0.3, -1 - 2**-23, -1, 1e20, -0.0, np.inf, np.nan])
    x, y = np.repeat(bases, len(exponents)), np.tile(np.int32(exponents), len(bases))
    out = np.zeros((len(lines), len(x)), "f")
    compiled(module([row_for_each(lines, ["f32", "i32", "f32"], 2)])).call("f", x, y, out)
    with np.errstate(all="ignore"):
        for exponent, actual in zip([y, *exponents], out, strict=True):
            assert_within(4, actual, x.astype(float) ** np.float64(exponent), exponent)


@pytest.mark.parametrize("bits", [8, 64])
def test_powers_of_integers(bits):
    x, y = (each.ravel().astype(f"int{bits}") for each in np.mgrid[-3:4, -3:69])
    text, out = (
        row_for_each([f"math.ipowi %x, %y : <i{bits}>"], [f"i{bits}"] * 3, 2),
        x[None].copy(),
    )
    HostModule(module([text])).call("f", x, y, out)
    assert np.array_equal(out[0], np.where(y < 0, (abs(x) == 1) * x ** (y & 1), x ** abs(y)))


@pytest.mark.parametrize("type", TYPES)
def test_classification(type):
    with np.errstate(all="ignore"):
        x, _ = samples(TYPES[type], 100)
    lines = [f"math.is{kind} %x : <{type}>" for kind in ("nan", "inf", "finite", "normal")]
    out, size = np.zeros((4, len(x)), bool), abs(x.astype(float))
    HostModule(module([row_for_each(lines, [type, type, "i1"])])).call("f", x, x, out)
    is_normal = np.isfinite(size) & (size >= float(finfo(x.dtype).tiny))
    assert np.array_equal(out, [np.isnan(size), np.isinf(size), np.isfinite(size), is_normal])
