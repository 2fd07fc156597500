"""Floats and integers, scalars or rows, on which Python's operators build ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar, cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import AnyFloat, IntegerType
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.types import element_bits, is_float
from xgpu.dialects.llvm import FPToSIOp, RoundEvenOp, UIToFPOp
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type

_NumberT = TypeVar("_NumberT", bound="Number")


@dataclass(frozen=True)
class Number:
    b: LLVMBuilder
    value: SSAValue

    @property
    def width(self) -> int:
        return element_bits(self.value.type)

    def like(self, other: Self | float) -> Self:
        if isinstance(other, int | float):
            return type(self)(self.b, self.b.constant(other, self.value.type))
        return other

    def apply(self, op: type[Operation], *others: Self | float) -> Self:
        operands = (self.like(other).value for other in others)
        return type(self)(self.b, self.b.pure(op, self.value, *operands))

    def test(self, predicate: str, bound: Self | float) -> SSAValue:
        compare = self.b.fcmp if is_float(self.value.type) else self.b.icmp
        return compare(predicate, self.value, self.like(bound).value)

    def where(
        self, predicate: str, bound: Self | float, then: Self | float, otherwise: Self | float
    ) -> Self:
        """`then` where `self predicate bound` holds, and `otherwise` elsewhere."""
        return choose(self.test(predicate, bound), then, self.like(otherwise))

    def shaped(self, element: Attribute) -> Attribute:
        return with_element_type(self.value.type, element)


def choose(condition: SSAValue, then: _NumberT | float, otherwise: _NumberT) -> _NumberT:
    b = otherwise.b
    return type(otherwise)(b, b.select(condition, otherwise.like(then).value, otherwise.value))


class Bits(Number):
    """An integer. `>>` fills with zeros."""

    def __add__(self, other: Self | int) -> Self:
        return self.apply(llvm.AddOp, other)

    def __sub__(self, other: Self | int) -> Self:
        return self.apply(llvm.SubOp, other)

    def __mul__(self, other: Self | int) -> Self:
        return self.apply(llvm.MulOp, other)

    def __and__(self, other: Self | int) -> Self:
        return self.apply(llvm.AndOp, other)

    def __or__(self, other: Self | int) -> Self:
        return self.apply(llvm.OrOp, other)

    def __lshift__(self, other: Self | int) -> Self:
        return self.apply(llvm.ShlOp, other)

    def __rshift__(self, other: Self | int) -> Self:
        return self.apply(llvm.LShrOp, other)

    def resized(self, width: int) -> Bits:
        return Bits(
            self.b, self.b.resize(self.value, self.shaped(IntegerType(width)), signed=False)
        )

    def as_real(self, element: Attribute) -> Real:
        """The float that has these bits."""
        return Real(self.b, self.b.bitcast(self.value, self.shaped(element)))

    def to_real(self, element: Attribute, *, signed: bool = True) -> Real:
        """The nearest float."""
        op = llvm.SIToFPOp if signed else UIToFPOp
        return Real(self.b, self.b.pure(op, self.value, type=self.shaped(element)))


class Real(Number):
    """A float. Its `bias` and `fraction_bits` are those of an f32 or an f64."""

    @property
    def element(self) -> AnyFloat:
        return cast(AnyFloat, element_type_of(self.value.type))

    @property
    def fraction_bits(self) -> int:
        return self.by_width(23, 52)

    @property
    def bias(self) -> int:
        return self.by_width(127, 1023)

    def by_width(self, for_f32: int, for_f64: int) -> int:
        return for_f32 if self.width == 32 else for_f64

    def __add__(self, other: Self | float) -> Self:
        return self.apply(llvm.FAddOp, other)

    def __sub__(self, other: Self | float) -> Self:
        return self.apply(llvm.FSubOp, other)

    def __rsub__(self, other: float) -> Self:
        return self.like(other) - self

    def __mul__(self, other: Self | float) -> Self:
        return self.apply(llvm.FMulOp, other)

    def __truediv__(self, other: Self | float) -> Self:
        return self.apply(llvm.FDivOp, other)

    def __rtruediv__(self, other: float) -> Self:
        return self.like(other) / self

    def __neg__(self) -> Self:
        return self.apply(llvm.FNegOp)

    def __abs__(self) -> Self:
        return self.apply(llvm.FAbsOp)

    def fma(self, factor: Self | float, addend: Self | float) -> Self:
        return self.apply(llvm.FMAOp, factor, addend)

    def sqrt(self) -> Self:
        return self.apply(llvm.FSqrtOp)

    def rounded(self) -> Self:
        return self.apply(RoundEvenOp)

    def with_sign_of(self, other: Self) -> Self:
        return self.apply(llvm.FCopySignOp, other)

    def at_most(self, limit: float) -> Self:
        """NaN stays NaN."""
        return self.where("ogt", limit, limit, self)

    def clamped(self, limit: float) -> Self:
        return self.where("olt", -limit, -limit, self.at_most(limit))

    def polynomial(self, coefficients: Sequence[float]) -> Self:
        result = self.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = result.fma(self, coefficient)
        return result

    def plus_exactly(self, other: Self) -> tuple[Self, Self]:
        """The rounded sum, and what it lacks."""
        total = self + other
        added = total - self
        return total, (self - (total - added)) + (other - added)

    def times_exactly(self, other: Self | float) -> tuple[Self, Self]:
        """The rounded product, and what it lacks."""
        product = self * other
        return product, self.fma(other, -product)

    def resized(self, element: Attribute) -> Real:
        return Real(self.b, self.b.resize(self.value, self.shaped(element)))

    def bits(self) -> Bits:
        return Bits(self.b, self.b.bitcast(self.value, self.shaped(IntegerType(self.width))))

    def to_integer(self) -> Bits:
        """For a whole number that fits, or NaN, which gives 0."""
        number = self.where("ord", 0, self, 0).value
        return Bits(
            self.b, self.b.pure(FPToSIOp, number, type=self.shaped(IntegerType(self.width)))
        )
