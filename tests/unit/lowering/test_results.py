"""Lowered code, compiled for the CPU or a GPU, gives what the simulator gives before the lowering."""
# ruff: noqa: E501

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from host_jit import HostModule, parse
from on_device import ON_CPU_AND_GPU, DeviceModule
from xdsl.dialects.builtin import DYNAMIC_INDEX

from xgpu.simulator import run

PROGRAMS = {
    path.stem: path.read_text() for path in Path(__file__).with_name("programs").glob("*.mlir")
}
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f32": np.float32,
    "f64": np.float64,
}

INTEGER_OPS = ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]
DIVISIONS = ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]
FLOAT_OPS = ["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf", "maxnumf", "minnumf"]
INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLOAT_PREDICATES = [
    "false",
    "oeq",
    "ogt",
    "oge",
    "olt",
    "ole",
    "one",
    "ord",
    "ueq",
    "ugt",
    "uge",
    "ult",
    "ule",
    "une",
    "uno",
    "true",
]
ROUNDINGS = ["absf", "ceil", "floor", "round", "roundeven", "trunc"]

# The element types of the operands and of %r, and the ops; <T> is a vector of T.
ELEMENTWISE = [
    *(("i32", "i32", f"%r = arith.{op} %x, %y : <i32>") for op in INTEGER_OPS + DIVISIONS),
    *(("f32", "f32", f"%r = arith.{op} %x, %y : <f32>") for op in FLOAT_OPS),
    *(("i8", "i1", f"%r = arith.cmpi {p}, %x, %y : <i8>") for p in INTEGER_PREDICATES),
    *(("f32", "i1", f"%r = arith.cmpf {p}, %x, %y : <f32>") for p in FLOAT_PREDICATES),
    *(("f32", "f32", f"%r = math.{op} %x : <f32>") for op in ROUNDINGS),
    *(("i16", "i16", f"%r = math.{op} %x : <i16>") for op in ("absi", "ctlz", "cttz", "ctpop")),
    *(("f32", "i1", f"%r = math.{op} %x : <f32>") for op in ("isnan", "isinf", "isfinite")),
    *(
        (type, type, f"%l, %r = arith.{op}_extended %x, %y : <{type}>")
        for op in ("mulsi", "mului")
        for type in ("i32", "i64")
    ),
    *(("i8", "i32", f"%r = arith.{op} %x : <i8> to <i32>") for op in ("extsi", "extui")),
    *(("i8", "f32", f"%r = arith.{op} %x : <i8> to <f32>") for op in ("sitofp", "uitofp")),
    *(
        ("i16", "i16", f"%k = arith.constant dense<3> : <i16>\n %r = arith.{op} %x, %k : <i16>")
        for op in ("shli", "shrsi", "shrui")
    ),
    ("i8", "i1", "%s, %r = arith.addui_extended %x, %y : <i8>, <i1>"),
    ("i32", "i8", "%r = arith.trunci %x : <i32> to <i8>"),
    ("f32", "f64", "%r = arith.extf %x : <f32> to <f64>"),
    ("f64", "f32", "%r = arith.truncf %x : <f64> to <f32>"),
    ("i32", "f32", "%r = arith.bitcast %x : <i32> to <f32>"),
    ("f32", "f32", "%r = math.copysign %x, %y : <f32>"),
    ("i8", "i32", "%f = arith.sitofp %x : <i8> to <f32>\n %r = arith.fptosi %f : <f32> to <i32>"),
    (
        "i8",
        "i32",
        "%i = arith.index_castui %x : <i8> to <index>\n %r = arith.index_cast %i : <index> to <i32>",
    ),
    ("i8", "i8", "%c = arith.cmpi ult, %x, %y : <i8>\n %r = arith.select %c, %x, %y : <i1>, <i8>"),
]


def elementwise_function(number, source, result, ops):
    ops = re.sub(r"(?<!\w)<(\w+)>", r"vector<4x8x\1>", ops)
    return f"""
      func.func @op{number}(%a: memref<4x8x{source}>, %b: memref<4x8x{source}>, %out: memref<4x8x{result}>) {{
        %c0 = arith.constant 0 : index
        %x = vector.load %a[%c0, %c0] : memref<4x8x{source}>, vector<4x8x{source}>
        %y = vector.load %b[%c0, %c0] : memref<4x8x{source}>, vector<4x8x{source}>
        {ops}
        vector.store %r, %out[%c0, %c0] : memref<4x8x{result}>, vector<4x8x{result}>
        return
      }}"""


TEXTS = PROGRAMS | {
    "elementwise": "gpu.module @m {"
    + "".join(elementwise_function(number, *case) for number, case in enumerate(ELEMENTWISE))
    + "}"
}
parsed = cache(lambda program: parse(TEXTS[program]))
compiled = cache(lambda target, program, **options: target(TEXTS[program], **options))


def random_array(type, random, *, special):
    shape = [
        3 + dim if size == DYNAMIC_INDEX else size for dim, size in enumerate(type.get_shape())
    ]
    dtype = np.dtype(DTYPES[str(type.element_type)])
    if dtype.kind == "b":
        return np.array(random.random(shape) < 0.5)
    if dtype.kind == "i":
        limit = np.iinfo(dtype).max
        numbers = np.where(
            random.random(shape) < 0.5,
            random.integers(1, limit, shape),
            random.integers(1, 4, shape),
        )
        return np.array(numbers * random.choice([-1, 1], shape), dtype)
    halves = np.array(random.integers(-7, 8, shape) / 2, dtype)
    if special:
        halves.flat[random.permutation(halves.size)[:3]] = [np.nan, np.inf, -np.inf]
    return halves


def assert_same_results(target, program, name, **options):
    module, random = parsed(program), np.random.default_rng(1)
    function = next(op for op in module.ops.first.body.ops if op.sym_name.data == name)
    special = program == "elementwise"
    arrays = [random_array(type, random, special=special) for type in function.function_type.inputs]
    expected = run(module, arrays, entry=name).arguments
    assert any((a != b).any() for a, b in zip(arrays, expected, strict=True))
    compiled(target, program, **options).call(name, *arrays)
    for actual, wanted in zip(arrays, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "options"),
    [
        (HostModule, {"index_bitwidth": 64, "self_contained": False}),
        (HostModule, {"index_bitwidth": 32}),
        pytest.param(DeviceModule, {"index_bitwidth": 64}, marks=pytest.mark.gpu),
        pytest.param(DeviceModule, {"index_bitwidth": 32}, marks=pytest.mark.gpu),
    ],
)
@pytest.mark.parametrize(
    ("program", "name"),
    [
        (program, name)
        for program, text in sorted(PROGRAMS.items())
        for name in re.findall(r"func\.func @(\w+)", text)
    ],
)
def test_program(program, name, target, options):
    assert_same_results(target, program, name, **options)


@pytest.mark.parametrize("number", range(len(ELEMENTWISE)), ids=[ops for *_, ops in ELEMENTWISE])
@pytest.mark.parametrize("target", ON_CPU_AND_GPU)
def test_elementwise(target, number):
    assert_same_results(target, "elementwise", f"op{number}")
