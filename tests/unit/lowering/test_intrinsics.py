"""Every intrinsic that MLIR 22 makes of a math or arith op is read, run and written."""

import subprocess

import numpy as np
import pytest
from simulation import parse

import xgpu
from xgpu.simulator import check, run
from xgpu.targets.llvm_ir import to_llvm_ir

UNARY = "absf acos asin atan ceil cos cosh exp exp2 floor log log10 log2 round roundeven sin sinh"
UNARY += " sqrt tan tanh trunc"
OPS = [
    *((f"%r = math.{name} %x : $F", "$F") for name in UNARY.split()),
    *((f"%r = math.{name} %x, %y : $F", "$F") for name in ("atan2", "copysign", "powf")),
    *((f"%r = math.{name} %x : $F", "$B") for name in ("isfinite", "isnan")),
    *((f"%r = math.{name} %i : $I", "$I") for name in ("absi", "ctlz", "ctpop", "cttz")),
    ("%s, %r = math.sincos %x : $F", "$F"),
    ("%s, %r = arith.addui_extended %i, %i : $I, $B", "$B"),
]
POWER = "%n = arith.constant -3 : i32 %r = math.fpowi %x, %n : f32, i32", "f32"
NARROWING = "%r = arith.truncf %x downward : $F to $H", "$H"


def program(ops, shape="{}"):
    text = "\n".join(
        f"func.func @f{n}(%x: $F, %y: $F, %i: $I) -> {type} {{ {op} return %r : {type} }}"
        for n, (op, type) in enumerate(ops)
    )
    for key, element in {"$F": "f32", "$H": "f16", "$I": "i32", "$B": "i1"}.items():
        text = text.replace(key, shape.format(element))
    return text


def output_of(text, *command):
    return subprocess.check_output(command, input=text, text=True)


def lowered_by_mlir(text, *flags):
    passes = (f"--convert-{dialect}-to-llvm" for dialect in ("math", "arith", "func"))
    return output_of(text, "mlir-opt-22", *passes, *flags)


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize("generic", [False, True])
def test_they_print_as_mlir_prints_them(generic):
    source = program([*OPS, POWER, NARROWING])
    text = lowered_by_mlir(source, *["--mlir-print-op-generic"] * generic)
    assert xgpu.to_mlir(xgpu.parse(text)).strip() == lowered_by_mlir(source).strip()


@pytest.mark.requires("mlir-opt-22", "opt-22")
@pytest.mark.parametrize("source", [program([POWER]), program(OPS, "vector<64x{}>")], ids=len)
def test_they_keep_their_meaning(source):
    lowered = parse(lowered_by_mlir(source))
    assert check(parse(source), lowered).equal
    output_of(to_llvm_ir(lowered), "opt-22", "-passes=verify", "-S")


def test_each_class_of_floats_has_its_bit():
    tiny, nans = 2.0**-20, np.uint16([0x7C01, 0x7E00]).view(np.float16)
    ascending = np.float16([-np.inf, -1, -tiny, -0.0, 0, tiny, 1, np.inf])

    def classes(op):
        type = "vector<10xi1>"
        text = f"func.func @f(%x: vector<10xf16>) -> {type} {{ %r = {op} return %r : {type} }}"
        (result,) = run(parse(text), [np.concatenate([nans, ascending])]).results
        return np.flatnonzero(result).tolist()

    signature = "(vector<10xf16>) -> vector<10xi1>"
    for bit in range(10):
        op = f'"llvm.intr.is.fpclass"(%x) <{{bit = {1 << bit} : i32}}> : {signature}'
        assert classes(op) == [bit]
    assert classes("math.isnormal %x : vector<10xf16>") == [3, 8]
