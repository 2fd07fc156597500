"""The llvm dialect on values: arithmetic, vectors, aggregates and control flow.

Undefined and poison numbers have all bits set, as fresh memory does. Poison is not tracked.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, constant_value, integers, static_shape
from xgpu.simulator.conventions import array_shape, as_llvm
from xgpu.simulator.ops import control as control  # Registers the cf ops.
from xgpu.simulator.ops.arith import binary, cast, integer_comparison
from xgpu.simulator.ops.math import float_function, integer_function
from xgpu.simulator.pointers import NULL, address_of, filled
from xgpu.simulator.registry import Step, alias, model, step
from xgpu.simulator.scalars import bitcast, integer, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    Array,
    Value,
    concatenated,
    positions,
    shape_of,
    spread,
    with_shape,
    writable_copy,
)
from xgpu.xdsl_extras.refusals import Unsupported

alias(
    {
        "llvm.br": "cf.br",
        "llvm.cond_br": "cf.cond_br",
        "llvm.fcmp": "arith.cmpf",
        "llvm.fneg": "arith.negf",
        "llvm.intr.uadd.with.overflow": "arith.addui_extended",
        "llvm.select": "arith.select",
    }
)

_BINARY = {
    "llvm.add": "addi",
    "llvm.and": "andi",
    "llvm.ashr": "shrsi",
    "llvm.fadd": "addf",
    "llvm.fdiv": "divf",
    "llvm.fmul": "mulf",
    "llvm.frem": "remf",
    "llvm.fsub": "subf",
    "llvm.intr.maximum": "maximumf",
    "llvm.intr.maxnum": "maxnumf",
    "llvm.intr.minimum": "minimumf",
    "llvm.intr.minnum": "minnumf",
    "llvm.intr.smax": "maxsi",
    "llvm.intr.smin": "minsi",
    "llvm.intr.umax": "maxui",
    "llvm.intr.umin": "minui",
    "llvm.lshr": "shrui",
    "llvm.mul": "muli",
    "llvm.or": "ori",
    "llvm.sdiv": "divsi",
    "llvm.shl": "shli",
    "llvm.srem": "remsi",
    "llvm.sub": "subi",
    "llvm.udiv": "divui",
    "llvm.urem": "remui",
    "llvm.xor": "xori",
}


@model(*_BINARY, rounds=True)
def _binary(op: Operation) -> Step:
    return binary(_BINARY[op.name], scalar_of(op.results[0]))


_CASTS = {
    "llvm.fpext": "extf",
    "llvm.fptosi": "fptosi",
    "llvm.fptoui": "fptoui",
    "llvm.fptrunc": "truncf",
    "llvm.sext": "extsi",
    "llvm.sitofp": "sitofp",
    "llvm.trunc": "trunci",
    "llvm.uitofp": "uitofp",
    "llvm.zext": "extui",
}


def _cast(op: Operation) -> Step:
    return cast(_CASTS[op.name], scalar_of(op.operands[0]), scalar_of(op.results[0]))


for _name in _CASTS:
    model(_name, rounds=_name == "llvm.fptrunc")(_cast)


_FLOAT_FUNCTIONS = {
    "llvm.intr.fabs": "absf",
    "llvm.intr.pow": "powf",
    "llvm.intr.powi": "fpowi",
    **{
        f"llvm.intr.{name}": name
        for name in (
            *("acos", "asin", "atan", "atan2", "ceil", "copysign", "cos", "cosh", "exp", "exp2"),
            *("floor", "fma", "log", "log10", "log2", "round", "roundeven", "sin", "sinh", "sqrt"),
            *("tan", "tanh", "trunc"),
        )
    },
}


@model(*_FLOAT_FUNCTIONS, rounds=True)
def _float_function(op: Operation) -> Step:
    return float_function(_FLOAT_FUNCTIONS[op.name], scalar_of(op.results[0]))


@model("llvm.intr.abs", "llvm.intr.ctlz", "llvm.intr.ctpop", "llvm.intr.cttz")
def _integer_function(op: Operation) -> Step:
    name = op.name.removeprefix("llvm.intr.")
    return integer_function("absi" if name == "abs" else name, scalar_of(op.results[0]))


@model("llvm.intr.vector.reduce.fadd", "llvm.intr.vector.reduce.fmul", rounds=True)
def _ordered_reduction(op: Operation) -> Step:
    combine = np.add if op.name.endswith("fadd") else np.multiply
    return lambda _, start, vector: reduce(combine, vector, start)


@model("llvm.icmp")
def _icmp(op: Operation) -> Step:
    predicate = attribute(op, "predicate").value.data
    if not isinstance(op.operands[0].type, LLVMPointerType):
        return integer_comparison(predicate, scalar_of(op.operands[0]))
    compare = integer_comparison(predicate, integer(64))
    return lambda threads, *pointers: compare(threads, *(address_of(threads, p) for p in pointers))


@model("llvm.bitcast")
def _bitcast(op: Operation) -> Step:
    given, wanted = op.operands[0].type, op.results[0].type
    if isinstance(given, LLVMPointerType) and isinstance(wanted, LLVMPointerType):
        return lambda _, pointer: pointer
    source, target = scalar_of(given), scalar_of(wanted)
    if source.bits * prod(static_shape(given)) != target.bits * prod(static_shape(wanted)):
        raise Unsupported(f"a bitcast from {given} to {wanted} changes the number of bits")
    before = ... if static_shape(given) else None
    after = ... if static_shape(wanted) else 0
    return lambda _, x: bitcast(x[before], source, target)[after]


@model("llvm.mlir.constant")
def _constant(op: Operation) -> Step:
    attr, type_ = attribute(op, "value"), op.results[0].type
    contents, (shape, innermost) = constant_value(attr), array_shape(type_)
    given, held = scalar_of(attr.type), scalar_of(innermost)
    if given.is_float and not held.is_float:
        contents = bitcast(contents, given, held)
    # A scalar attribute with a vector type is a splat.
    value = as_llvm((with_shape if shape_of(contents) else spread)(contents, shape), type_)
    return lambda _: value


@model("llvm.mlir.poison", "llvm.mlir.undef", "llvm.mlir.zero")
def _filled(op: Operation) -> Step:
    contents = (0, NULL) if op.name == "llvm.mlir.zero" else (-1, None)
    value = filled(op.results[0].type, *contents)
    return lambda _: value


@model("llvm.extractvalue")
def _extract_value(op: Operation) -> Step:
    position = integers(attribute(op, "position"))
    return lambda _, container: reduce(tuple.__getitem__, position, container)


@model("llvm.insertvalue")
def _insert_value(op: Operation) -> Step:
    position = integers(attribute(op, "position"))
    return lambda _, container, value: _replaced(container, position, value)


def _replaced(container: Value, position: Sequence[int], value: Value) -> Value:
    if not position:
        return value
    at = position[0]
    return (*container[:at], _replaced(container[at], position[1:], value), *container[at + 1 :])


@step("llvm.extractelement")
def _extract_element(_: Threads, vector: Array, index: Array) -> Array:
    if index.size == 1:
        return vector[index.item() % len(vector)]
    vector, index = np.broadcast_arrays(vector, index.astype(np.int64) % len(vector))
    return np.take_along_axis(vector, index[:1], axis=0)[0]


@step("llvm.insertelement")
def _insert_element(_: Threads, vector: Array, value: Array, index: Array) -> Array:
    if index.size > 1:
        return np.where(positions(len(vector), 0, 1) == index, value, vector)
    vector = writable_copy(vector, value)
    vector[index.item() % len(vector)] = value
    return vector


@model("llvm.shufflevector")
def _shuffle_vector(op: Operation) -> Step:
    picks = np.array(integers(attribute(op, "mask")))
    if picks.max() < static_shape(op.operands[0])[0]:
        return lambda _, first, __: first[picks]
    return lambda _, first, second: concatenated([first, second])[picks]


@step("llvm.intr.trap", "llvm.unreachable")
def _trap(threads: Threads) -> None:
    assertion = attribute(threads.op, "xgpu.assertion")
    cause = "" if assertion is None else f", since an assertion fails: {assertion.data}"
    raise threads.fault(f"is reached{cause}", np.broadcast_to(threads.mask, threads.shape))
