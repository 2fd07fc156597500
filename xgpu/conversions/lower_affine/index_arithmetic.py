"""Turns affine expressions into as few and as cheap `arith` ops as their operands allow."""

from collections.abc import Callable, Iterator, Sequence
from ctypes import c_int64
from dataclasses import dataclass, field
from functools import reduce

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind
from xdsl.rewriter import InsertPoint

from xgpu.dialects.affine.scope import GPU_INDEX_OPS
from xgpu.xdsl_extras.affine.expressions import mul, split_coefficient, substitute
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.positions import inherit_span

_NEVER_NEGATIVE = {*GPU_INDEX_OPS, "memref.dim", "tensor.dim"}


@dataclass
class Emitted:
    """What is known of the values made so far. Ops must be lowered in the order of the text."""

    values: dict[tuple[object, ...], SSAValue] = field(default_factory=dict)
    non_negative: set[SSAValue] = field(default_factory=set)
    last_constants: dict[Block, Operation] = field(default_factory=dict)


class IndexArithmetic:
    """Computes indices in front of one op, reusing what the blocks around it already computed."""

    def __init__(self, op: Operation, builder: Builder, emitted: Emitted):
        assert op.parent is not None
        self._op, self._block, self._builder, self._emitted = op, op.parent, builder, emitted
        self._blocks = list(_blocks_around(op.parent))

    def results(self, map: AffineMap, operands: Sequence[SSAValue]) -> list[SSAValue]:
        return [self.value(expr, operands, map.num_dims) for expr in map.results]

    def value(self, expr: AffineExpr, operands: Sequence[SSAValue], num_dims: int) -> SSAValue:
        inputs = [
            AffineDimExpr(position) if (constant := integer_constant(value)) is None else constant
            for position, value in enumerate(operands)
        ]
        operands = [self._first_equal(value) for value in operands]
        return self._lower(substitute(expr, inputs[:num_dims], inputs[num_dims:]), operands)

    def maximum(self, map: AffineMap, operands: Sequence[SSAValue]) -> SSAValue:
        values = self.results(map, operands)
        result = reduce(lambda lhs, rhs: self.binary(arith.MaxSIOp, lhs, rhs), values)
        return self._note(result, any(self.is_non_negative(value) for value in values))

    def minimum(self, map: AffineMap, operands: Sequence[SSAValue]) -> SSAValue:
        values = self.results(map, operands)
        result = reduce(lambda lhs, rhs: self.binary(arith.MinSIOp, lhs, rhs), values)
        return self._note(result, self.is_non_negative(*values))

    def constant(self, value: int) -> SSAValue:
        """A constant that the whole loop nest shares, placed in the block around it."""
        home, emitted = self._blocks[-1], self._emitted
        if (known := emitted.values.get((home, value))) is None:
            # xDSL's parser multiplies coefficients out, however large they get.
            op = arith.ConstantOp(IntegerAttr(c_int64(value).value, IndexType()))
            last = emitted.last_constants.get(home)
            point = InsertPoint.at_start(home) if last is None else InsertPoint.after(last)
            emitted.last_constants[home] = self._builder.insert(op, point)
            known = emitted.values[home, value] = op.result
        return known

    def binary(
        self, op_type: Callable[[SSAValue, SSAValue], Operation], lhs: SSAValue, rhs: SSAValue
    ) -> SSAValue:
        return self._shared(op_type, lhs, rhs)

    def compare_with_zero(self, predicate: str, value: SSAValue) -> SSAValue:
        return self._shared(arith.CmpiOp, value, self.constant(0), predicate)

    def is_non_negative(self, *values: SSAValue) -> bool:
        return all(
            value in self._emitted.non_negative or is_never_negative(value) for value in values
        )

    def note_induction_variable(self, variable: SSAValue, lower_bound: SSAValue) -> None:
        self._note(variable, self.is_non_negative(lower_bound))

    def _note(self, value: SSAValue, is_non_negative: bool) -> SSAValue:
        if is_non_negative:
            self._emitted.non_negative.add(value)
        return value

    def _shared(self, op_type: Callable[..., Operation], *arguments: SSAValue | str) -> SSAValue:
        if (known := self._known((op_type, *arguments))) is None:
            op = self._builder.insert(op_type(*arguments), InsertPoint.before(self._op))
            inherit_span(op, self._op)
            known = self._emitted.values[self._block, (op_type, *arguments)] = op.results[0]
        return known

    def _known(self, key: tuple[object, ...]) -> SSAValue | None:
        for block in self._blocks:
            if (known := self._emitted.values.get((block, key))) is not None:
                return known
        return None

    def _first_equal(self, value: SSAValue) -> SSAValue:
        """A kernel may ask for its thread's id many times, and computes much the same from each."""
        op = value.owner
        if not (
            isinstance(op, Operation) and op.name in GPU_INDEX_OPS and op.parent in self._blocks
        ):
            return value
        key = (op.name, *op.properties.items(), *op.attributes.items())
        return self._known(key) or self._emitted.values.setdefault((op.parent, key), value)

    def _lower(self, expr: AffineExpr, operands: Sequence[SSAValue]) -> SSAValue:
        if isinstance(expr, AffineConstantExpr):
            return self.constant(expr.value)
        if isinstance(expr, AffineDimExpr):
            return operands[expr.position]
        assert isinstance(expr, AffineBinaryOpExpr)
        if expr.kind is Kind.Add:
            for term, other in (expr.rhs, expr.lhs), (expr.lhs, expr.rhs):
                if split_coefficient(term)[1] < 0:
                    minuend, subtrahend = (self._lower(e, operands) for e in (other, mul(term, -1)))
                    return self.binary(arith.SubiOp, minuend, subtrahend)
        lhs = self._lower(expr.lhs, operands)
        if expr.kind in (Kind.Add, Kind.Mul):
            rhs = self._lower(expr.rhs, operands)
            result = self.binary(arith.AddiOp if expr.kind is Kind.Add else arith.MuliOp, lhs, rhs)
            return self._note(result, self.is_non_negative(lhs, rhs))
        match expr.rhs:
            # Up to 2^30, so that the shift is also defined where an index has 32 bits.
            case AffineConstantExpr(divisor) if 0 < divisor < 2**31 and divisor.bit_count() == 1:
                result = self._divide_by_power_of_two(expr.kind, lhs, divisor)
                return self._note(result, expr.kind is Kind.Mod or self.is_non_negative(lhs))
        rhs = self._lower(expr.rhs, operands)
        result = self._divide(expr.kind, lhs, rhs)
        return self._note(result, expr.kind is Kind.Mod or self.is_non_negative(lhs, rhs))

    def _divide_by_power_of_two(self, kind: Kind, dividend: SSAValue, divisor: int) -> SSAValue:
        if kind is Kind.Mod:
            return self.binary(arith.AndIOp, dividend, self.constant(divisor - 1))
        quotient = self.binary(arith.ShRSIOp, dividend, self.constant(divisor.bit_length() - 1))
        if kind is Kind.FloorDiv:
            return quotient
        # Adding `divisor - 1` first would be shorter, but can overflow.
        remainder = self._divide_by_power_of_two(Kind.Mod, dividend, divisor)
        return self._round_up(quotient, remainder)

    def _divide(self, kind: Kind, dividend: SSAValue, divisor: SSAValue) -> SSAValue:
        if kind is Kind.Mod:
            # MLIR defines `mod` for positive divisors only.
            if self.is_non_negative(dividend):
                return self.binary(arith.RemUIOp, dividend, divisor)
            remainder = self.binary(arith.RemSIOp, dividend, divisor)
            return self._add_if(self.compare_with_zero("slt", remainder), remainder, divisor)
        if self.is_non_negative(dividend, divisor):
            quotient = self.binary(arith.DivUIOp, dividend, divisor)
            if kind is Kind.FloorDiv:
                return quotient
            return self._round_up(quotient, self.binary(arith.RemUIOp, dividend, divisor))
        quotient = self.binary(arith.DivSIOp, dividend, divisor)
        # This has the sign of the fraction that the division cut off.
        excess = self.binary(arith.RemSIOp, dividend, divisor)
        if not self.is_non_negative(divisor):
            negated = self.binary(arith.SubiOp, self.constant(0), excess)
            flips = self.compare_with_zero("slt", divisor)
            excess = self._shared(arith.SelectOp, flips, negated, excess)
        predicate, step = ("slt", -1) if kind is Kind.FloorDiv else ("sgt", 1)
        is_inexact = self.compare_with_zero(predicate, excess)
        return self._add_if(is_inexact, quotient, self.constant(step))

    def _round_up(self, quotient: SSAValue, non_negative_remainder: SSAValue) -> SSAValue:
        carry = self.binary(arith.MinUIOp, non_negative_remainder, self.constant(1))
        return self.binary(arith.AddiOp, quotient, carry)

    def _add_if(self, condition: SSAValue, value: SSAValue, amount: SSAValue) -> SSAValue:
        adjusted = self.binary(arith.AddiOp, value, amount)
        return self._shared(arith.SelectOp, condition, adjusted, value)


def is_never_negative(value: SSAValue) -> bool:
    if isinstance(owner := value.owner, Block):
        # The indices that a launch passes to its body are ids and sizes.
        launch = owner.parent_op()
        return launch is not None and launch.name == "gpu.launch" and owner.prev_block is None
    if (constant := integer_constant(value)) is not None:
        return constant >= 0
    return owner.name in _NEVER_NEGATIVE


def _blocks_around(block: Block) -> Iterator[Block]:
    """It, and the others out to that around the whole nest of loops and branches."""
    yield block
    while (op := block.parent_op()) and op.parent and op.dialect_name() in ("affine", "scf"):
        yield (block := op.parent)
