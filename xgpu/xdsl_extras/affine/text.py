"""Affine expressions, maps and sets as MLIR writes them: few parentheses, and `a - b`."""

from collections.abc import Callable

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)

LOWEST_INDEX = -(2**63)
"""MLIR reads a minus as an operator, and so cannot read this as one number."""


def format_expr(
    expr: AffineExpr,
    dim: Callable[[int], str] = "d{}".format,
    symbol: Callable[[int], str] = "s{}".format,
) -> str:
    """The text of `expr`, in which `dim` and `symbol` give the name at each position."""

    def operand(expr: AffineExpr) -> str:
        return f"({text(expr)})" if isinstance(expr, AffineBinaryOpExpr) else text(expr)

    def addend(expr: AffineExpr) -> str:
        match expr:
            case AffineConstantExpr(value) if LOWEST_INDEX < value < 0:
                return f"- {-value}"
            case AffineBinaryOpExpr(AffineBinaryOpKind.Mul, term, AffineConstantExpr(-1)):
                return f"- {operand(term) if _is_sum(term) else text(term)}"
            case AffineBinaryOpExpr(AffineBinaryOpKind.Mul, term, AffineConstantExpr(k)) if (
                LOWEST_INDEX < k < 0
            ):
                return f"- {operand(term)} * {-k}"
            case _:
                return f"+ {text(expr)}"

    def text(expr: AffineExpr) -> str:
        match expr:
            case AffineDimExpr(position):
                return dim(position)
            case AffineSymExpr(position):
                return symbol(position)
            case AffineConstantExpr(value):
                return f"({value + 1} - 1)" if value == LOWEST_INDEX else str(value)
            case AffineBinaryOpExpr(AffineBinaryOpKind.Add, lhs, rhs):
                return f"{text(lhs)} {addend(rhs)}"
            case AffineBinaryOpExpr(AffineBinaryOpKind.Mul, lhs, AffineConstantExpr(-1)):
                return f"-{operand(lhs)}"
            case AffineBinaryOpExpr(kind, lhs, rhs):
                return f"{operand(lhs)} {kind.get_token()} {operand(rhs)}"
            case _:
                raise TypeError(f"not an affine expression: {expr!r}")

    return text(expr)


def format_map(map: AffineMap) -> str:
    results = ", ".join(format_expr(result) for result in map.results)
    return f"{_inputs(map)} -> ({results})"


def format_set(set: AffineSet) -> str:
    constraints: list[str] = []
    for constraint in set.constraints:
        lhs, rhs = constraint.lhs, constraint.rhs
        if constraint.kind is AffineConstraintKind.le:
            lhs, rhs = rhs, lhs
        difference = lhs if rhs == AffineConstantExpr(0) else lhs - rhs
        relation = "==" if constraint.kind is AffineConstraintKind.eq else ">="
        constraints.append(f"{format_expr(difference)} {relation} 0")
    return f"{_inputs(set)} : ({', '.join(constraints)})"


def _is_sum(expr: AffineExpr) -> bool:
    return isinstance(expr, AffineBinaryOpExpr) and expr.kind is AffineBinaryOpKind.Add


def _inputs(of: AffineMap | AffineSet) -> str:
    dims = ", ".join(f"d{i}" for i in range(of.num_dims))
    symbols = ", ".join(f"s{i}" for i in range(of.num_symbols))
    return f"({dims})[{symbols}]" if symbols else f"({dims})"
