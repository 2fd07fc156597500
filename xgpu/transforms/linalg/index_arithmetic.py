"""Spells a subscript out as `arith` ops, on scalars or on vectors."""

from collections.abc import Callable
from functools import reduce
from typing import TypeVar

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.linalg.subscripts import Subscript, Term, Variable
from xgpu.dialects.arith import DivUIOp

_T = TypeVar("_T")
BinaryOp = Callable[[SSAValue, SSAValue], Operation]


def computed(
    subscript: Subscript,
    variable: Callable[[Variable], _T],
    number: Callable[[int], _T],
    binary: Callable[[BinaryOp, _T, _T], _T],
) -> _T:
    def value_of(term: Term) -> _T:
        if isinstance(term, Variable):
            return variable(term)
        dividend, divisor = computed(term.dividend, variable, number, binary), number(term.divisor)
        if term.dividend.least >= 0:
            return binary(arith.RemUIOp if term.is_remainder else DivUIOp, dividend, divisor)
        quotient = binary(arith.FloorDivSIOp, dividend, divisor)
        if not term.is_remainder:
            return quotient
        return binary(arith.SubiOp, dividend, binary(arith.MuliOp, quotient, divisor))

    parts = [
        value_of(term) if factor == 1 else binary(arith.MuliOp, value_of(term), number(factor))
        for term, factor in subscript.terms.items()
    ]
    parts += [number(subscript.constant)] if subscript.constant or not parts else []
    return reduce(lambda x, y: binary(arith.AddiOp, x, y), parts)
