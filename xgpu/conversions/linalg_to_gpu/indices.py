"""The `index` arithmetic of a body.

It stays a `Subscript` where it can, so that an extract may still be a transfer. The rest is done in
i64, which gives the same results whether the kernel's indices have 32 bits or 64.
"""

from collections.abc import Callable, Sequence
from math import inf

from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from xgpu.analysis.linalg import subscripts
from xgpu.analysis.linalg.subscripts import Subscript, Variable
from xgpu.conversions.linalg_to_gpu.tiles import INDEX, Tile, TileNumber, Tiles
from xgpu.dialects.arith import IndexCastOp
from xgpu.host.schedule import NARROW_ELEMENTS

Value = Tile | Subscript


def symbol(value: SSAValue, *, is_size: bool = False) -> Subscript:
    """For an index that is the same throughout the tile."""
    return Subscript({Variable(value, 0 if is_size else -inf, inf): 1})


def folded(name: str, operands: Sequence[Value]) -> Subscript | None:
    if len(operands) != 2:
        return None
    x, y = operands
    if not (isinstance(x, Subscript) and isinstance(y, Subscript)):
        return None
    may_wrap = name in ("arith.addi", "arith.subi", "arith.muli")
    is_exact = may_wrap or (fits_32_bits(x) and y.constant < NARROW_ELEMENTS)
    return subscripts.folded(name, x, y) if is_exact else None


def fits_32_bits(subscript: Subscript) -> bool:
    """In a kernel whose indices have 32 bits, where each launch has checked its sizes."""

    def bounded(variable: Variable) -> Subscript:
        key, least, greatest = variable
        if least == -inf:
            return Subscript({Variable(key, -(2**31), 2**31 - 1): 1})
        limit = NARROW_ELEMENTS // (key.size if isinstance(key, TileNumber) else 1)
        return Subscript({Variable(key, least, min(greatest, limit)): 1})

    clipped = subscript.substituted(bounded)
    return clipped.least >= -(2**31) and clipped.greatest < 2**31


def as_data(t: Tiles, value: Value) -> Tile:
    if isinstance(value, Tile):
        return value
    is_short = value.terms and fits_32_bits(value)
    return t.cast(IndexCastOp, t.computed(value), i64) if is_short else t.computed(value, i64)


def as_address(t: Tiles, value: Value) -> Value:
    """An index that is in bounds fits the kernel's width."""
    if isinstance(value, Subscript):
        return value
    index = t.cast(IndexCastOp, value, INDEX)
    return index if index.loops else symbol(index.value)


def evaluated(
    expr: AffineExpr,
    operands: Sequence[Value],
    dims: int,
    apply: Callable[[type[Operation], Value, Value], Value],
) -> Value:
    match expr:
        case AffineConstantExpr():
            return Subscript({}, expr.value)
        case AffineDimExpr():
            return operands[expr.position]
        case AffineSymExpr():
            return operands[dims + expr.position]
        case _:
            assert isinstance(expr, AffineBinaryOpExpr)
    x, y = (evaluated(side, operands, dims, apply) for side in (expr.lhs, expr.rhs))
    if expr.kind is Kind.Mod:
        return apply(arith.SubiOp, x, apply(arith.MuliOp, apply(arith.FloorDivSIOp, x, y), y))
    return apply(_AFFINE[expr.kind], x, y)


_AFFINE: dict[Kind, type[Operation]] = {
    Kind.Add: arith.AddiOp,
    Kind.Mul: arith.MuliOp,
    Kind.FloorDiv: arith.FloorDivSIOp,
    Kind.CeilDiv: arith.CeilDivSIOp,
}
