"""The index dialect, on indices of 64 bits."""

from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute
from xgpu.simulator.ops.arith import binary, cast, integer_comparison
from xgpu.simulator.registry import Step, alias, model, step
from xgpu.simulator.scalars import integer, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, from_index

_INDEX = integer(64)
_CASTS = {"index.casts": "index_cast", "index.castu": "index_castui"}
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")

alias(dict.fromkeys(("index.constant", "index.bool.constant"), "arith.constant"))


@model(
    *(f"index.{name}" for name in ("add", "sub", "mul", "and", "or", "xor", "shl", "floordivs")),
    *(f"index.{x}{sign}" for x in ("div", "ceildiv", "rem", "max", "min", "shr") for sign in "su"),
)
def _binary(op: Operation) -> Step:
    return binary(op.name.removeprefix("index.") + "i", _INDEX)


@model("index.cmp")
def _compare(op: Operation) -> Step:
    return integer_comparison(_PREDICATES.index(attribute(op, "pred").data), _INDEX)


@model(*_CASTS)
def _cast(op: Operation) -> Step:
    return cast(_CASTS[op.name], scalar_of(op.operands[0]), scalar_of(op.results[0]))


@step("index.sizeof")
def _size_of(_: Threads) -> Array:
    return from_index(_INDEX.bits)
