"""The inline math functions against NumPy in higher precision."""

import math

import numpy as np
import pytest
from host_jit import HostModule
from on_device import ON_CPU_AND_GPU

REFERENCES = {
    "math.cos": np.cos,
    "math.erf": np.vectorize(math.erf),
    "math.exp": np.exp,
    "math.exp2": np.exp2,
    "math.expm1": np.expm1,
    "math.log": np.log,
    "math.log10": np.log10,
    "math.log1p": np.log1p,
    "math.log2": np.log2,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.sin": np.sin,
    "math.sqrt": np.sqrt,
    "math.tanh": np.tanh,
}
BINARY_REFERENCES = {"arith.remf": np.fmod, "math.powf": np.power}
TYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
NOT_FOR_F64 = ("math.cos", "math.sin", "math.powf")


def samples(dtype):
    """Special values, every magnitude, and a dense cover of where the functions bend."""
    info, random = np.finfo(dtype), np.random.default_rng(0)
    special = np.array(
        [0, 1, 2, 3, 0.5, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
    )
    bits = np.frombuffer(random.bytes(8000 * info.bits // 8), dtype)
    edge = 1.2 * math.log(info.max)
    dense = [random.uniform(-limit, limit, 4000) for limit in (1.5, 7, edge)]
    special = np.concatenate([special, -special]).astype(dtype)
    x = np.concatenate([bits[~np.isnan(bits)], *dense]).astype(dtype)
    y = random.permutation(x)
    return np.r_[np.repeat(special, len(special)), x], np.r_[np.tile(special, len(special)), y]


@pytest.mark.parametrize(
    ("op", "type"),
    [
        (op, type)
        for op in REFERENCES | BINARY_REFERENCES
        for type in TYPES
        if type != "f64" or op not in NOT_FOR_F64
    ],
)
@pytest.mark.parametrize("compiled", ON_CPU_AND_GPU)
def test_is_within_five_units_in_the_last_place(compiled, op, type):
    buffer = f"memref<?x{type}>"
    module = compiled(f"""
      gpu.module @m {{
        func.func @f(%xs: {buffer}, %ys: {buffer}, %out: {buffer}) {{
          %c0 = arith.constant 0 : index
          %n = memref.dim %xs, %c0 : {buffer}
          affine.for %i = 0 to %n {{
            %x = memref.load %xs[%i] : {buffer}
            %y = memref.load %ys[%i] : {buffer}
            %r = {op} {"%x" if op in REFERENCES else "%x, %y"} : {type}
            memref.store %r, %out[%i] : {buffer}
          }}
          return
        }}
      }}""")
    x, y = samples(TYPES[type])
    actual = np.empty_like(x)
    module.call("f", x, y, actual)
    with np.errstate(all="ignore"):
        wide = [each.astype(np.float64) for each in (x, y)]
        exact = REFERENCES[op](wide[0]) if op in REFERENCES else BINARY_REFERENCES[op](*wide)
        expected = exact.astype(x.dtype)
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    actual, expected = actual[~np.isnan(expected)], expected[~np.isnan(expected)]
    np.testing.assert_array_equal(np.signbit(actual), np.signbit(expected))
    np.testing.assert_array_max_ulp(actual, expected, 0 if op == "arith.remf" else 5)


@pytest.mark.parametrize("exponent", [0, 3, 6, -2])
def test_a_constant_integer_power(exponent):
    module = HostModule(f"""
      gpu.module @m {{
        func.func @f(%xs: memref<4xf32>) {{
          %c0 = arith.constant 0 : index
          %n = arith.constant dense<{exponent}> : vector<4xi64>
          %x = vector.load %xs[%c0] : memref<4xf32>, vector<4xf32>
          %r = math.fpowi %x, %n : vector<4xf32>, vector<4xi64>
          vector.store %r, %xs[%c0] : memref<4xf32>, vector<4xf32>
          return
        }}
      }}""")
    x = np.array([-1.5, 0.25, 3, np.nan], np.float32)
    module.call("f", actual := x.copy())
    np.testing.assert_allclose(actual, x**exponent, rtol=1e-6)
