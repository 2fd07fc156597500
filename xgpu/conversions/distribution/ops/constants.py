"""Vectors that need no other: splats, `vector.step`, and masks that are boxes."""

from collections.abc import Sequence

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.masks import Limit, limits_of
from xgpu.conversions.distribution.pieces import Piece, Step, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.vector import StepOp
from xgpu.hardware.layouts import count
from xgpu.xdsl_extras.splats import dense_attr, splat_bytes


class Splat(Rule[Operation]):
    def accepts(self, op: Operation) -> bool:
        if isinstance(op, arith.ConstantOp):
            return splat_bytes(op.value) is not None
        return not any(isinstance(each.type, VectorType) for each in op.operands)

    def step(self, op: Operation, piece: Piece) -> Step:
        self.analysis.require_uniform(op, op.operands)
        return Step(DistributeSplat, op)


class DistributeSplat(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        type = register_type(piece.fragment)
        if isinstance(op, vector.BroadcastOp):
            return threads.once(vector.BroadcastOp, op.source, type)
        if isinstance(op, arith.ConstantOp) and (element := splat_bytes(op.value)):
            return threads.once(arith.ConstantOp, dense_attr(type, element))
        return threads.zeros(type)  # Poison may be anything.


class Iota(Rule[StepOp]):
    def step(self, op: StepOp, piece: Piece) -> Step:
        return Step(DistributeIota, op)


class DistributeIota(DistributionPattern[StepOp]):
    def build(
        self, threads: Threads, op: StepOp, piece: Piece, choice: None, inputs: Sequence[SSAValue]
    ) -> SSAValue:
        elements = [
            threads.evaluate(threads.coordinate(piece.layout, register, 0, piece.origin[0]))
            for register in range(count(piece.layout.registers))
        ]
        return threads.assemble(elements, register_type(piece.fragment))


class Box(Rule[Operation]):
    def step(self, op: Operation, piece: Piece) -> Step:
        self.analysis.require_uniform(op, op.operands)
        return Step(DistributeBox, op, (), limits_of(piece.value, piece.origin, piece.layout))


class DistributeBox(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: Sequence[Limit],
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        return threads.mask_of(choice, register_type(piece.fragment))
