"""`vector.extract` and `vector.insert` of a scalar, or at a position known only at run time."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, VectorType, i1
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.masks import Limit
from xgpu.analysis.views import View, shape_of
from xgpu.conversions.distribution.access import load, plan_access
from xgpu.conversions.distribution.pieces import (
    Fragment,
    Piece,
    Step,
    Tiling,
    register_type,
)
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.conversions.distribution.through_memory import in_memory
from xgpu.hardware.layouts import Layout, count


class Extract(Rule[vector.ExtractOp]):
    """Every thread gets a scalar. At a dynamic position, the vector is read from memory."""

    def accepts(self, op: vector.ExtractOp) -> bool:
        position, result = _position(op), op.result
        rest = shape_of(result) if isinstance(result.type, VectorType) else ()
        is_plain = rest == shape_of(op.vector)[len(position) :] and -1 not in position
        return is_plain and (self.analysis.scope.is_workgroup or not op.dynamic_position)

    def step(self, op: vector.ExtractOp, piece: Piece) -> Step:
        return Step(DistributeDynamicExtract, op, [in_memory(self.analysis, op, op.vector)])

    def roots(self, op: vector.ExtractOp) -> list[Step]:
        if isinstance(op.result.type, VectorType):
            return []
        self.analysis.require_uniform(op)
        if op.dynamic_position:
            return [Step(DistributeDynamicExtract, op, [in_memory(self.analysis, op, op.vector)])]
        position = op.static_position.get_values()
        fragment = Fragment(self.analysis.scope.whole((1,) * len(position)), op.result.type)
        return [Step(DistributeExtract, op, [Piece(op.vector, position, fragment)])]


class DistributeExtract(DistributionPattern[vector.ExtractOp]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        return threads.register(inputs[0], 0)


class DistributeDynamicExtract(DistributionPattern[vector.ExtractOp]):
    def build(
        self,
        threads: Threads,
        op: vector.ExtractOp,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        is_scalar = not isinstance(op.result.type, VectorType)
        if is_scalar:
            piece = Piece(op.result, (), Fragment(Layout(0), op.result.type))
        position, shape = [threads.index(each) for each in _position(op)], shape_of(op.vector)
        inner = piece.through(View(op.vector, range(len(position), len(shape)), (0,) * len(shape)))
        # A position outside the vector gives poison, and must not fault.
        limits = [
            Limit(inner.layout, None, 0, size, at, True)
            for at, size in zip(position, shape, strict=False)
        ]
        access = plan_access(
            cast(MemRefType, inputs[0].type),
            inner.origin,
            inner.layout,
            [*limits, *inner.overhang()],
        )
        indices = [*position, *[None] * piece.layout.rank]
        registers = load(threads, inputs[0], indices, access, register_type(piece.fragment))
        return threads.register(registers, 0) if is_scalar else registers


class Insert(Rule[vector.InsertOp]):
    """Each thread takes the new elements where its own are at the position."""

    def accepts(self, op: vector.InsertOp) -> bool:
        part = shape_of(op.source) if isinstance(op.source.type, VectorType) else ()
        return part == shape_of(op.dest)[len(_position(op)) :]

    def tiling(self, op: vector.InsertOp, operand: int, tiling: Tiling) -> Tiling | None:
        return tiling if op.operands[operand] is op.dest else None

    def step(self, op: vector.InsertOp, piece: Piece) -> Step:
        inputs, leading = [piece._replace(value=op.dest)], len(_position(op))
        if isinstance(op.source.type, VectorType):
            rank = len(shape_of(op.source))
            inputs.append(
                piece.through(View(op.source, [*[None] * leading, *range(rank)], (0,) * rank))
            )
        scalars = [each for each in op.operands if not isinstance(each.type, VectorType)]
        self.analysis.require_uniform(op, scalars)
        return Step(DistributeInsert, op, inputs)


class DistributeInsert(DistributionPattern[vector.InsertOp]):
    def build(
        self,
        threads: Threads,
        op: vector.InsertOp,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        type = register_type(piece.fragment)
        new = inputs[1] if inputs[1:] else threads.once(vector.BroadcastOp, op.source, type)

        def is_at(register: int, dim: int, place: SSAValue | int) -> SSAValue:
            own = threads.evaluate(
                threads.coordinate(piece.layout, register, dim, piece.origin[dim])
            )
            return threads.once(arith.CmpiOp, own, threads.index(place), "eq")

        if not (position := _position(op)):
            return new
        flags = [
            cast(SSAValue, threads.all_of(is_at(register, *each) for each in enumerate(position)))
            for register in range(count(piece.layout.registers))
        ]
        return threads.select(
            threads.assemble(flags, VectorType(i1, type.get_shape())), new, inputs[0]
        )


def _position(op: vector.ExtractOp | vector.InsertOp) -> list[SSAValue | int]:
    dynamic = iter(op.dynamic_position)
    return [next(dynamic) if x == DYNAMIC_INDEX else x for x in op.static_position.get_values()]
