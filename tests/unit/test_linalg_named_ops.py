"""Every named op stands for the same generic as in MLIR."""

import re
import subprocess

import pytest
from linalg_sources import function, parsed, views

from xgpu.dialects.linalg import WINDOW_OPS, ElementwiseKind

UNSIGNED = "{cast = #linalg.type_fn<cast_unsigned>}"
UNARY = "exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf".split()  # noqa: SIM905


def window_case(op, narrow, wide):
    rank, steps = op.INDEXING.count("+"), ""
    if "strides" in op.get_irdl_definition().properties:
        strides, dilations = (
            f"dense<{x[:rank]}> : tensor<{rank}xi64>" for x in ([2, 3, 4], [5, 7, 9])
        )
        steps = f"{{strides = {strides}, dilations = {dilations}}}"
    *inputs, output = (len(x.split()) for x in re.split(",|->", op.INDEXING.partition(":")[2]))
    types = " ".join([*(f"{n}:{narrow}" for n in inputs), f"{output}:{wide}"])
    return f"{op.name.removeprefix('linalg.')} {steps}", types


# An op, then the rank and the element type of each operand.
CASES = [
    *((op, "2:f32 2:f32") for op in UNARY),
    *((op, "2:f32 0:f32 2:f32") for op in ["add", "sub", "mul", "div", "max", "min", "powf"]),
    *((op, "1:i8 1:i8 1:i8") for op in ["add", "sub", "mul", "div", "div_unsigned", "max", "min"]),
    *(
        (f"elementwise kind=#linalg.elementwise_kind<{kind}>", "1:i32 1:i32 1:i32")
        for kind in (ElementwiseKind.MAX_UNSIGNED, ElementwiseKind.MIN_UNSIGNED)
    ),
    ("select", "1:i1 1:f16 1:f16 1:f16"),
    *(
        (f"copy {cast}", types)
        for cast in ("", UNSIGNED)
        for types in ["1:f32 1:i8", "1:i8 1:f32", "1:i32 1:i8", "1:f32 1:bf16", "1:index 1:i32"]
    ),
    ("matmul", "2:f16 2:bf16 2:f32"),
    ("matmul", "2:i1 2:i1 2:i1"),
    ("matmul", "2:complex<f32> 2:complex<f32> 2:complex<f32>"),
    (f"matmul {UNSIGNED}", "2:i8 2:i8 2:i32"),
    ("batch_matmul", "3:i8 3:i8 3:i32"),
    ("batch_reduce_matmul", "3:f16 3:f16 2:f32"),
    ("matvec", "2:f16 1:f32 1:f32"),
    ("vecmat", "1:i8 2:f32 1:f32"),
    ("batch_matvec", "3:f32 2:f32 2:f32"),
    ("batch_vecmat", "2:f32 3:f32 2:f32"),
    ("dot", "1:f32 1:f32 0:f64"),
    ("mmt4d", "4:f16 4:f16 4:f32"),
    ("batch_mmt4d", "5:i8 5:i8 5:i32"),
    ("quantized_matmul", "2:i8 2:i8 0:i32 0:i32 2:i32"),
    ("quantized_matmul", "2:i32 2:i4 0:i8 0:i32 2:i32"),
    ("quantized_batch_matmul", "3:i8 3:i8 0:i32 0:i32 3:f32"),
    *(window_case(op, "i8", "i32") for op in WINDOW_OPS.values()),
    *(window_case(op, "f16", "f32") for name, op in WINDOW_OPS.items() if "unsigned" not in name),
]


def expression(value):
    """The computation of a value in a body, with the operands of a sum in a fixed order."""
    if hasattr(value, "block"):
        return f"%{value.index}"
    operands = [expression(operand) for operand in value.op.operands]
    if value.op.name.split(".")[1].startswith(("add", "ori")):
        operands.sort()
    return (
        f"{value.op.name}({', '.join(operands)}{value.op.properties.get('value', '')}):{value.type}"
    )


def meaning(view):
    return list(map(str, view.maps)), view.iterators, expression(view.body.last_op.operands[0])


@pytest.mark.requires("mlir-opt-22")
def test_named_ops_mean_what_they_do_in_mlir():
    source = "".join(
        function(
            f"linalg.{op}",
            *("?x" * int(operand[0]) + operand[2:] for operand in operands.split()),
            name=f"f{number}",
        )
        for number, (op, operands) in enumerate(CASES)
    )
    command = ["mlir-opt-22", "--linalg-generalize-named-ops"]
    generics = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    for case, ours, theirs in zip(
        CASES, views(parsed(source)), views(parsed(generics.stdout)), strict=True
    ):
        assert theirs.op.name == "linalg.generic"
        assert meaning(ours) == meaning(theirs), case
