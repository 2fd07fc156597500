"""Products of f32 matrices on instructions that read only 11 bits of each operand.

An operand is the sum of a high part, which tf32 holds exactly, and a low part. Three of the four
products of the parts give the whole to about 2^-22 of its size.
"""

from collections.abc import Callable, Sequence
from math import inf, nan
from typing import TypeVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import UnitAttr, f32, i32
from xdsl.ir import Operation, SSAValue

from xgpu.conversions.to_llvm import Lowering
from xgpu.dialects.gpu import ALLOW_TF32

_OpT = TypeVar("_OpT", bound=Operation)
Registers = Sequence[SSAValue]
Multiply = Callable[[Registers, Registers, Registers], Registers]
"""One instruction. The operands are i32 registers, and the accumulators are f32."""

_DROPPED_BITS = 13
_LOW_SCALE = 2.0**11
"""Keeps the low part of a small number from underflowing."""


def allowing_tf32(op: _OpT) -> _OpT:
    """Records that the program asked for this truncation, so that `xgpu check` allows for it."""
    op.attributes[ALLOW_TF32] = UnitAttr()
    return op


def multiply_in_f32(
    b: Lowering, multiply: Multiply, lhs: Registers, rhs: Registers, accumulators: Registers
) -> Registers:
    lhs_high, lhs_low = zip(*(_halved_parts(b, each) for each in lhs), strict=True)
    rhs_high, rhs_low = zip(*(_halved_parts(b, each) for each in rhs), strict=True)
    # Tensor cores round their sums towards zero, so the accumulator stays outside them.
    zeros = [b.constant(0, f32)] * len(accumulators)
    corrections = multiply(lhs_high, rhs_low, multiply(lhs_low, rhs_high, zeros))
    products = multiply(lhs_high, rhs_high, zeros)

    def total(product: SSAValue, correction: SSAValue, old: SSAValue) -> SSAValue:
        # The low part of an infinity is a NaN, and the high parts alone give the answer.
        is_finite = b.fcmp("olt", b.pure(llvm.FAbsOp, correction), b.constant(inf, f32))
        correction = b.select(is_finite, correction, zeros[0])
        quarter = b.pure(llvm.FMAOp, correction, b.constant(1 / _LOW_SCALE, f32), product)
        return b.pure(llvm.FMAOp, quarter, b.constant(4, f32), old)

    return list(map(total, products, corrections, accumulators))


def _halved_parts(b: Lowering, register: SSAValue) -> tuple[SSAValue, SSAValue]:
    """Of half the number, so that rounding up overflows neither a part nor a product."""
    half = b.pure(llvm.FMulOp, b.bitcast(register, f32), b.constant(0.5, f32))
    bits = b.add(b.bitcast(half, i32), b.constant(1 << _DROPPED_BITS - 1, i32))
    rounded = b.bitcast(b.pure(llvm.AndOp, bits, b.constant(-1 << _DROPPED_BITS, i32)), f32)
    high = b.select(b.fcmp("uno", half, half), b.constant(nan, f32), rounded)
    low = b.pure(llvm.FMulOp, b.pure(llvm.FSubOp, half, high), b.constant(_LOW_SCALE, f32))
    return b.bitcast(high, i32), b.bitcast(low, i32)
