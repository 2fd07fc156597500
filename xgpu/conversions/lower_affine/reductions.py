"""The `arith` op and the neutral element of each reduction of `affine.parallel`."""

from collections.abc import Callable
from math import inf, nan

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    UnrealizedConversionCastOp,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.dialects.atomic_kind import AtomicRMWKind

_Combiner = Callable[[SSAValue, SSAValue], Operation]

# An integer's neutral element is a function of its width.
_REDUCTIONS: dict[AtomicRMWKind, tuple[_Combiner, float | Callable[[int], int]]] = {
    AtomicRMWKind.addf: (arith.AddfOp, 0.0),
    AtomicRMWKind.mulf: (arith.MulfOp, 1.0),
    AtomicRMWKind.maximumf: (arith.MaximumfOp, -inf),
    AtomicRMWKind.minimumf: (arith.MinimumfOp, inf),
    AtomicRMWKind.maxnumf: (arith.MaxnumfOp, nan),
    AtomicRMWKind.minnumf: (arith.MinnumfOp, nan),
    AtomicRMWKind.addi: (arith.AddiOp, lambda width: 0),
    AtomicRMWKind.muli: (arith.MuliOp, lambda width: 1),
    AtomicRMWKind.andi: (arith.AndIOp, lambda width: -1),
    AtomicRMWKind.ori: (arith.OrIOp, lambda width: 0),
    AtomicRMWKind.xori: (arith.XOrIOp, lambda width: 0),
    AtomicRMWKind.maxs: (arith.MaxSIOp, lambda width: -(2 ** (width - 1))),
    AtomicRMWKind.mins: (arith.MinSIOp, lambda width: 2 ** (width - 1) - 1),
    AtomicRMWKind.maxu: (arith.MaxUIOp, lambda width: 0),
    AtomicRMWKind.minu: (arith.MinUIOp, lambda width: -1),
}


def neutral_element(builder: Builder, kind: AtomicRMWKind, type: Attribute) -> SSAValue:
    _, neutral = _REDUCTIONS[kind]
    if callable(neutral):
        assert isinstance(type, IntegerType)
        value = IntegerAttr(neutral(type.bitwidth), type.bitwidth)
    else:
        assert isinstance(type, AnyFloat)
        value = FloatAttr(neutral, type)
    return _as_type(builder, builder.insert(arith.ConstantOp(value)).result, type)


def combine(builder: Builder, kind: AtomicRMWKind, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    combiner, _ = _REDUCTIONS[kind]
    type = lhs.type
    signless = IntegerType(type.bitwidth) if isinstance(type, IntegerType) else type
    op = combiner(_as_type(builder, lhs, signless), _as_type(builder, rhs, signless))
    return _as_type(builder, builder.insert(op).results[0], type)


def _as_type(builder: Builder, value: SSAValue, type: Attribute) -> SSAValue:
    """MLIR wants `si32` for `maxs` and the like, whereas `arith` takes signless integers only."""
    if value.type == type:
        return value
    return builder.insert(UnrealizedConversionCastOp.get([value], [type])).results[0]
