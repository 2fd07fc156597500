"""Builds `affine.apply` ops in their simplest form."""

from collections.abc import Callable, Sequence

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

    expr = simplify(substitute(expr, [_inlined(value, variable) for value in operands]))
    used = set(expr.dfs())
    kept_dims, new_dims = _without_unused(dims, AffineDimExpr, used)
    kept_symbols, new_symbols = _without_unused(symbols, AffineSymExpr, used)
    map = AffineMap(len(kept_dims), len(kept_symbols), (substitute(expr, new_dims, new_symbols),))
    return affine.ApplyOp([*kept_dims, *kept_symbols], AffineMapAttr(map))


def _inlined(value: SSAValue, variable: Callable[[SSAValue], ExprLike]) -> ExprLike:
    """Looks through one `affine.apply` only: whole chains can grow exponentially."""
    if isinstance(op := value.owner, affine.ApplyOp) and op.map.data.results[0].is_pure_affine():
        map, inputs = op.map.data, [variable(operand) for operand in op.operands]
        return substitute(map.results[0], inputs[: map.num_dims], inputs[map.num_dims :])
    return variable(value)


def _without_unused(
    positions: dict[SSAValue, int], kind: Callable[[int], AffineExpr], used: set[AffineExpr]
) -> tuple[list[SSAValue], list[AffineExpr]]:
    """The values whose variables are used, and what each old variable becomes."""
    kept: list[SSAValue] = []
    renamed: list[AffineExpr] = []
    for value, position in positions.items():
        renamed.append(kind(len(kept)))
        if kind(position) in used:
            kept.append(value)
    return kept, renamed
