"""Each op of `math` and `arith` in a generic, on each kind of number, against the simulator."""

import re
from itertools import cycle

import ml_dtypes
import numpy as np
import pytest

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator import run

TYPES = {
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "i8": np.int8,
    "i64": np.int64,
}
SHAPE = 3, 13

UNARY = """absf acos asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log
log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"""
ON_FLOATS = [
    *(f"%r = math.{name} %x : $" for name in UNARY.split()),
    *(f"%r = math.{name} %x, %y : $" for name in ("atan2", "copysign", "powf")),
    *(f"%r = arith.{name}f %x, %y : $" for name in ("div", "rem", "maxnum", "minimum")),
    *(
        f"%is = math.is{kind} %x : $ %r = arith.select %is, %x, %y : $"
        for kind in ("nan", "inf", "finite", "normal")
    ),
    "%r = math.acosh %y : $",
    "%r = math.fma %x, %y, %x : $",
    "%r = math.clampf %y to [%x, %y] : $",
    "%s, %c = math.sincos %x : $ %r = arith.maximumf %s, %c : $",
    "%n = arith.fptoui %y : $ to i8 %r = math.fpowi %x, %n : $, i8",
]
BINARY = "divui divsi ceildivui ceildivsi floordivsi remui remsi shli shrui shrsi maxui minui xori"
ON_INTEGERS = [
    *(f"%r = math.{name} %x : $" for name in ("absi", "ctlz", "cttz", "ctpop")),
    *(f"%r = arith.{name} %x, %y : $" for name in BINARY.split()),
    *(f"%low, %r = arith.mul{sign}i_extended %x, %x : $" for sign in "su"),
    "%r = math.ipowi %x, %y : $",
    "%sum, %carry = arith.addui_extended %x, %y : $, i1 %r = arith.select %carry, %sum, %x : $",
    "%below = arith.cmpi ult, %x, %y : $ %r = arith.extui %below : i1 to $",
]


def source(element, bodies):
    """One generic with a result for each body."""
    type = f"tensor<{SHAPE[0]}x{SHAPE[1]}x{element}>"
    names = [f"%r{n}" for n in range(len(bodies))]
    lines = [re.sub(r"%([a-w]\w*)", rf"%\g<1>{n}", body) for n, body in enumerate(bodies)]

    def each(text, more=0):
        return ", ".join([text] * (len(bodies) + more))

    return f"""
    #id = affine_map<(i, j) -> (i, j)>
    func.func @main(%a: {type}, %b: {type}) -> ({each(type)}) {{
      %all:{len(bodies)} = linalg.generic
          {{indexing_maps = [{each("#id", 2)}], iterator_types = ["parallel", "parallel"]}}
          ins(%a, %b : {type}, {type}) outs({each("%a")} : {each(type)}) {{
      ^bb0(%x: $, %y: $, {", ".join(f"%old{n}: $" for n in range(len(bodies)))}):
        {chr(10).join(lines)}
        linalg.yield {", ".join(names)} : {each("$")}
      }} -> ({each(type)})
      return {", ".join(f"%all#{n}" for n in range(len(bodies)))} : {each(type)}
    }}""".replace("$", element)


def assert_as_source(element, chip, device):
    dtype, random, is_float = TYPES[element], np.random.default_rng(0), element[0] != "i"
    x = random.uniform(-0.9, 0.9, SHAPE) if is_float else random.integers(-127, 128, SHAPE)
    inputs = [x.astype(dtype), random.uniform(1, 7, SHAPE).astype(dtype)]
    bodies = ON_FLOATS if is_float else ON_INTEGERS
    module = xgpu.parse(source(element, bodies))
    wanted, results = (
        run(module, inputs).results,
        xgpu.compile(module, chip)(*inputs, device=device),
    )
    for body, actual, expected in zip(bodies, results, wanted, strict=True):
        if not is_float:
            np.testing.assert_array_equal(actual, expected, body)
            continue
        units = 5 if element == "f64" else 1
        tolerance, pair = units * float(ml_dtypes.finfo(dtype).eps), (actual, expected)
        np.testing.assert_allclose(*(np.asarray(x, float) for x in pair), tolerance, err_msg=body)


@pytest.mark.slow
@pytest.mark.parametrize(("element", "chip"), [*zip(TYPES, cycle(["sm_80", "gfx942"]))])
def test_on_the_simulator(element, chip):
    assert_as_source(element, chip, "simulator")


@pytest.mark.gpu
@pytest.mark.parametrize("element", TYPES)
def test_on_a_gpu(element):
    assert_as_source(element, installed_chip().name, "cuda")


def test_all_of_math_is_tried():
    (context := xgpu.context()).get_op("math.exp")
    tried = re.findall(r"math\.\w+", " ".join(ON_FLOATS + ON_INTEGERS))
    assert {*tried} == {op.name for op in context.get_dialect("math").operations}
