"""Builds `affine.apply` ops in their simplest form."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap, AffineSymExpr

from xgpu.dialects.affine.scope import AffineScopes
from xgpu.xdsl_extras.affine.expressions import ExprLike, substitute
from xgpu.xdsl_extras.affine.simplify import simplify
from xgpu.xdsl_extras.constants import integer_constant


def composed_apply(
    expr: AffineExpr, operands: Sequence[SSAValue], scopes: AffineScopes | None = None
) -> affine.ApplyOp:
    """An op that computes `expr`, whose dimensions stand for `operands`.

    As in MLIR's `makeComposedAffineApply`, operands that are themselves an `affine.apply` or a
    constant are folded in, repeated and unused ones are dropped, and valid symbols become
    symbols. Share `scopes` between calls to spare them analysing the same operands again.
    """
    scopes = scopes or AffineScopes()
    dims: dict[SSAValue, int] = {}
    symbols: dict[SSAValue, int] = {}

    def variable(value: SSAValue) -> ExprLike:
        if (constant := integer_constant(value)) is not None:
            return constant
        if scopes.is_valid_symbol(value):
            return AffineSymExpr(symbols.setdefault(value, len(symbols)))
        return AffineDimExpr(dims.setdefault(value, len(dims)))

    inputs = tuple(_inlined(value, variable) for value in operands)
    map, kept = _simplest_map(expr, inputs, len(dims), len(symbols))
    values = [*dims, *symbols]
    return affine.ApplyOp([values[position] for position in kept], map)


@lru_cache(maxsize=1024)
def _simplest_map(
    expr: AffineExpr, inputs: tuple[ExprLike, ...], num_dims: int, num_symbols: int
) -> tuple[AffineMapAttr, tuple[int, ...]]:
    """The map of `expr` over its inputs, and which of their dimensions and symbols it takes."""
    expr = simplify(substitute(expr, inputs))
    used = set(expr.dfs())
    dims, new_dims = _without_unused(num_dims, AffineDimExpr, used)
    symbols, new_symbols = _without_unused(num_symbols, AffineSymExpr, used)
    map = AffineMap(len(dims), len(symbols), (substitute(expr, new_dims, new_symbols),))
    return AffineMapAttr(map), (*dims, *(num_dims + position for position in symbols))


def _inlined(value: SSAValue, variable: Callable[[SSAValue], ExprLike]) -> ExprLike:
    """Looks through one `affine.apply` only: whole chains can grow exponentially."""
    if isinstance(op := value.owner, affine.ApplyOp) and op.map.data.results[0].is_pure_affine():
        map, inputs = op.map.data, [variable(operand) for operand in op.operands]
        return substitute(map.results[0], inputs[: map.num_dims], inputs[map.num_dims :])
    return variable(value)


def _without_unused(
    count: int, kind: Callable[[int], AffineExpr], used: set[AffineExpr]
) -> tuple[list[int], list[AffineExpr]]:
    """The positions of the variables that are used, and what each old variable becomes."""
    kept: list[int] = []
    renamed: list[AffineExpr] = []
    for position in range(count):
        renamed.append(kind(len(kept)))
        if kind(position) in used:
            kept.append(position)
    return kept, renamed
