"""Recognises a matrix product in a generic, whatever computes its operands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IntegerType, bf16, f16, f32, f64
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.linalg.generics import Generic, uniform_value
from xgpu.analysis.linalg.numbers import number_of
from xgpu.analysis.linalg.reductions import combiners_of
from xgpu.hardware.chips import Chip

_UNSIGNED = (arith.ExtUIOp, arith.UIToFPOp)
_SIGNIFICANT_BITS: dict[Attribute, int] = {bf16: 8, f16: 11, f32: 24, f64: 53}


def is_exact_cast(op: Operation | None) -> bool:
    """Whether it gives the same number in a wider type."""
    if isinstance(op, arith.SIToFPOp | arith.UIToFPOp):
        return _holds(op.result.type, op.input.type)
    return isinstance(op, arith.ExtFOp | arith.ExtSIOp | arith.ExtUIOp)


def _holds(wide: Attribute, narrow: Attribute) -> bool:
    """Whether a float type has every value of the other type."""
    if isinstance(narrow, IntegerType):
        return narrow.bitwidth <= _SIGNIFICANT_BITS.get(wide, 0)
    if wide == narrow or not isinstance(narrow, AnyFloat) or wide not in _SIGNIFICANT_BITS:
        return wide == narrow
    # This one type of 8 bits has the exponent of an f32.
    is_in_range = wide != f16 or "E8" not in narrow.name
    return narrow.bitwidth < cast(AnyFloat, wide).bitwidth and is_in_range


def factors_of(generic: Generic) -> Sequence[SSAValue]:
    """The two values of its body whose product it sums, or none."""
    combiners = combiners_of(generic) if generic.reductions else None
    if not combiners or combiners[1:] or combiners[0].kind is not Kind.ADD:
        return ()
    op = generic.op_of(combiners[0].term)
    return op.operands if isinstance(op, arith.MulfOp | arith.MuliOp) else ()


def start_of(reduction: Generic) -> float | None:
    """The constant that its first result starts from."""
    scalar = uniform_value(reduction.outputs[0].value)
    return scalar and number_of(scalar)


def is_sum_of_products(generic: Generic) -> bool:
    """Of floats, from zero, with nothing to assert. Unlike a `Product`, it may have one row."""
    if not ((factors := factors_of(generic)) and isinstance(factors[0].type, AnyFloat)):
        return False
    return start_of(generic) == 0 and not generic.ops_behind([])[0]


class ProductOperand(NamedTuple):
    value: SSAValue
    """In its narrowest type: exact casts lead from it to the multiplication."""
    is_unsigned: bool
    loops: frozenset[int]


@dataclass(frozen=True)
class Product:
    """A sum of products in which each operand has a parallel loop that the other lacks."""

    generic: Generic
    lhs: ProductOperand
    rhs: ProductOperand
    """It has the last dimension of the output, unless both do."""
    m: int
    n: int
    k: int
    """Of several loops of a kind, the one that tiles run along."""

    @classmethod
    def of(cls, generic: Generic) -> Self | None:
        if not (factors := factors_of(generic)):
            return None
        lhs, rhs = (operand_of(generic, value) for value in factors)
        order = [loop for loop in generic.loops_along(generic.outputs[0]) or () if loop is not None]
        if order and order[-1] not in rhs.loops:
            lhs, rhs = rhs, lhs
        classes = (
            [loop for loop in order if loop in lhs.loops - rhs.loops],
            [loop for loop in order if loop in rhs.loops - lhs.loops],
            [loop for loop in generic.reductions if loop in lhs.loops & rhs.loops],
        )
        if not all(classes) or not isinstance(factors[0].type, AnyFloat | IntegerType):
            return None
        # The last loop is the contiguous one, but a short one would waste most of each instruction.
        m, n, k = (max(x[::-1], key=lambda loop: min(generic.points([loop]), 16)) for x in classes)
        return cls(generic, lhs, rhs, m, n, k)

    @property
    def accumulator(self) -> Attribute:
        return self.generic.outputs[0].argument.type

    def element(self, chip: Chip) -> Attribute:
        """The narrowest type that holds both operands exactly, and that the chip multiplies."""
        types = self.lhs.value.type, self.rhs.value.type
        native = {
            name
            for each in chip.instructions
            if each.layouts and each.accumulator == str(self.accumulator)
            for name in each.inputs
        }
        if isinstance(self.accumulator, IntegerType):
            names = {self.type_name(each, each.value.type) for each in (self.lhs, self.rhs)}
            return types[0] if types[0] == types[1] and names <= native else self.accumulator
        exact = (x for x in (types[0], f16, bf16) if all(_holds(x, each) for each in types))
        return next(
            (x for x in exact if isinstance(x, AnyFloat) and str(x) in native), self.accumulator
        )

    @staticmethod
    def type_name(operand: ProductOperand, element: Attribute) -> str:
        """As `MatrixInstruction` spells it."""
        sign = "u" if operand.is_unsigned else "s"
        return f"{sign * isinstance(element, IntegerType)}{element}"


def operand_of(generic: Generic, value: SSAValue) -> ProductOperand:
    is_unsigned = False
    while is_exact_cast(op := generic.op_of(value)):
        assert op is not None
        if is_unsigned and isinstance(op, arith.ExtSIOp):
            break
        value, is_unsigned = op.operands[0], isinstance(op, _UNSIGNED)
    return ProductOperand(value, is_unsigned, generic.loops_of(value))
