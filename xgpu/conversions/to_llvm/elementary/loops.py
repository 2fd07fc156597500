"""The functions that take a loop. They work on scalars."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from xdsl.dialects import llvm
from xdsl.ir import Block, SSAValue

from xgpu.conversions.to_llvm.elementary.numbers import Bits, Number, Real, choose

_NumberT = TypeVar("_NumberT", bound=Number)


def _repeat(
    start: Sequence[_NumberT],
    goes_on: Callable[..., SSAValue],
    step: Callable[..., Sequence[_NumberT]],
) -> Sequence[_NumberT]:
    b, body, end = start[0].b, Block(), Block()
    header, values = b.new_block(each.value.type for each in start)
    state = [type(start[0])(b, value) for value in values]
    b.branch(header, [each.value for each in start])
    b.enter(header)
    b.branch_if(goes_on(*state), body, end)
    b.enter(body)
    with b.conditional():
        b.branch(header, [each.value for each in step(*state)])
    b.enter(end)
    return state


def fmod(x: Real, y: Real) -> Real:
    """Long division, of which every step is exact."""
    is_defined = x.b.pure(llvm.AndOp, abs(x).test("olt", math.inf), abs(y).test("ogt", 0))
    start, divisor = (choose(is_defined, abs(each), x.like(math.nan)) for each in (x, y))

    def step(rest: Real, size: Real) -> tuple[Real, Real]:
        """The size doubles while it fits twice, and halves while it does not fit."""
        spare = rest - size
        taken = spare.where("olt", 0, rest, (spare - size).where("oge", 0, rest, spare))
        return taken, spare.where(
            "olt", 0, size * 0.5, (spare - size).where("oge", 0, size * 2, size)
        )

    rest, _ = _repeat([start, divisor], lambda rest, _: rest.test("oge", divisor), step)
    return rest.with_sign_of(x)


def integer_power(base: Bits, exponent: Bits) -> Bits:
    """A negative power is 0, but for those of 1 and -1."""

    def step(power: Bits, square: Bits, left: Bits) -> tuple[Bits, Bits, Bits]:
        return (left & 1).where("ne", 0, power * square, power), square * square, left >> 1

    start = [base.like(1), base, exponent.where("slt", 0, exponent & 1, exponent)]
    power, _, _ = _repeat(start, lambda _, __, left: left.test("ne", 0), step)
    return exponent.where("slt", 0, (base + 1 & ~2).where("eq", 0, power, 0), power)
