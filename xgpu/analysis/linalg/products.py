"""Recognises a matrix product in a generic, whatever computes its operands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IntegerType, bf16, f16, f32, f64, i8, i16, i32
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.linalg.generics import Generic, uniform_value
from xgpu.analysis.linalg.numbers import number_of
from xgpu.analysis.linalg.reads import window_loops
from xgpu.analysis.linalg.reductions import combiners_of
from xgpu.hardware.chips import Chip

_FEW_FILTERS = 4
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
    """Of floats, from zero. Unlike a `Product`, it may have one row."""
    if not ((factors := factors_of(generic)) and isinstance(factors[0].type, AnyFloat)):
        return False
    return start_of(generic) == 0


class ProductOperand(NamedTuple):
    value: SSAValue
    """In its narrowest type: exact casts lead from it to the multiplication."""
    is_unsigned: bool
    loops: frozenset[int]
    shift: tuple[SSAValue, int] | None = None
    """A zero point that is added to it on the way, with its sign. It is the same along K."""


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
        if _is_depthwise(generic, lhs.loops & rhs.loops, classes[:2]):
            return None
        # The last loop is the contiguous one, but a short one would waste most of each instruction.
        m, n, k = (max(x[::-1], key=lambda loop: min(generic.points([loop]), 16)) for x in classes)
        return cls(generic, lhs, rhs, m, n, k)

    @property
    def accumulator(self) -> Attribute:
        """Narrower sums of bytes are the low bits of an i32's."""
        type = self.generic.outputs[0].argument.type
        return i32 if type in (i8, i16) and self._has_bytes else type

    @property
    def _has_bytes(self) -> bool:
        types = self.lhs.value.type, self.rhs.value.type
        return all(isinstance(each, IntegerType) and each.bitwidth <= 8 for each in types)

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
            is_signed = not (self.lhs.is_unsigned or self.rhs.is_unsigned)
            if is_signed and types[0] == types[1] and self.type_name(types[0]) in native:
                return types[0]
            return i8 if self._has_bytes and self.type_name(i8) in native else self.accumulator
        exact = (x for x in (types[0], f16, bf16) if all(_holds(x, each) for each in types))
        return next(
            (x for x in exact if isinstance(x, AnyFloat) and str(x) in native), self.accumulator
        )

    @staticmethod
    def type_name(element: Attribute) -> str:
        """As `MatrixInstruction` spells it."""
        return f"s{element}" if isinstance(element, IntegerType) else str(element)


def _is_depthwise(generic: Generic, shared: frozenset[int], sides: Sequence[list[int]]) -> bool:
    """Whether each channel has a few filters to itself, which would leave the matrix units idle."""
    has_channels = not shared.isdisjoint(generic.parallel)
    has_few_filters = min(map(generic.points, sides)) <= _FEW_FILTERS
    return has_channels and has_few_filters and window_loops(generic) == {*generic.reductions}


def operand_of(generic: Generic, value: SSAValue) -> ProductOperand:
    if isinstance(op := generic.op_of(value), arith.AddiOp | arith.SubiOp):
        bytes_, sign = _narrowest(generic, op.lhs), 1 if isinstance(op, arith.AddiOp) else -1
        is_level = generic.loops_of(op.rhs).isdisjoint(generic.reductions)
        if is_level and bytes_.value.type == i8 != value.type:
            return bytes_._replace(shift=(op.rhs, sign))
    return _narrowest(generic, value)


def _narrowest(generic: Generic, value: SSAValue) -> ProductOperand:
    is_unsigned = False
    while is_exact_cast(op := generic.op_of(value)):
        assert op is not None
        if is_unsigned and isinstance(op, arith.ExtSIOp):
            break
        value, is_unsigned = op.operands[0], isinstance(op, _UNSIGNED)
    return ProductOperand(value, is_unsigned, generic.loops_of(value))
