"""Where a dispatch puts its results."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, cast

from xdsl.builder import Builder
from xdsl.dialects import bufferization, scf, tensor
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.accesses import memory_of
from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.lifetimes import RESHAPES
from xgpu.analysis.linalg.programs import is_tensor
from xgpu.dialects.linalg import StructuredView, shape_of
from xgpu.transforms.linalg.bufferization.buffers import BufferPattern, allocate, insert_dispatch
from xgpu.transforms.linalg.bufferization.patterns import Query, View
from xgpu.transforms.linalg.capturing import captured_by, replace_in
from xgpu.transforms.linalg.rewriting import rewriter_for
from xgpu.transforms.linalg.sizes import Size, groups_of, with_static
from xgpu.transforms.linalg.views import (
    collapse,
    expand,
    is_row_major,
    materialize,
    to_tensor,
    type_of,
    with_sizes,
)


class _Destination(NamedTuple):
    write: bufferization.MaterializeInDestinationOp
    reshapes: list[Operation]
    """Those that lead from the result to the write."""


class BufferizeDispatch(BufferPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ExecuteRegionOp, rewriter: PatternRewriter) -> None:
        buffers, body = self.buffers, op.region.block
        end = cast(Operation, body.last_op)
        results = zip(op.results, cast(Sequence[OpResult], end.operands), strict=True)
        targets = [self._target(rewriter, op, *pair) for pair in results]
        for inner in list(body.ops):
            if isinstance(inner, tensor.ExtractOp | tensor.ExtractSliceOp):
                pattern = Query if isinstance(inner, tensor.ExtractOp) else View
                pattern(buffers).match_and_rewrite(inner, rewriter_for(inner))
        slices = [x for x in body.ops if isinstance(x, tensor.ExtractSliceOp)]
        tensors: dict[SSAValue, SSAValue] = {
            x.result: to_tensor(Builder(InsertPoint.after(x)), buffers.of(x.result)) for x in slices
        }
        start = Builder(InsertPoint.at_start(body))
        for value in filter(is_tensor, captured_by(body)):
            if not isinstance(value.owner, tensor.EmptyOp):
                tensors[value] = to_tensor(start, buffers.of(value))
        replace_in(body, tensors)
        for value, buffer in zip(end.operands, targets, strict=True):
            materialize(Builder(InsertPoint.before(end)), value, buffer)
        Rewriter.erase_op(end)
        insert_dispatch(rewriter, op.region.detach_block(0))
        buffers.replaced(op)

    def _target(
        self, b: Builder, op: scf.ExecuteRegionOp, result: OpResult, made: OpResult
    ) -> SSAValue:
        buffers = self.buffers
        shape = cast(StructuredView, StructuredView.of(made.op)).outputs[made.index]
        for each in _destinations(result):
            if self._can_write(op, result, made, each):
                buffers.done.add(each.write)
                buffers.readers[memory_of(each.write.dest)].append(result)
                buffers.place(result, buffer := self._viewed(b, each, result))
                return buffer
        buffer = allocate(b, op, result.type, self._sizes(shape))
        buffers.place(result, buffer, is_owned=True)
        return buffer

    def _sizes(self, init: SSAValue) -> list[Size]:
        """As the host knows them."""
        while isinstance(op := init.owner, FillOp):
            init = op.outputs[0]
        if isinstance(op, tensor.EmptyOp):
            return with_static(init, op.operands)
        if isinstance(op, tensor.ExtractSliceOp):
            return with_static(init, op.sizes)
        return self.buffers.sizes.all(self.buffers.of(init))

    def _can_write(
        self, op: scf.ExecuteRegionOp, result: SSAValue, made: OpResult, to: _Destination
    ) -> bool:
        lifetimes, buffer = self.buffers.lifetimes, to.write.dest
        if to.write.parent is not op.parent or (to.reshapes and not is_row_major(buffer)):
            return False
        now, then, memory = lifetimes.time[op], lifetimes.time[to.write], memory_of(buffer)
        is_there = isinstance(buffer.owner, Block) or lifetimes.time.get(buffer.owner, inf) < now
        if not is_there or lifetimes.is_touched(memory, now, then - 1, written=False):
            return False
        if lifetimes.is_touched(memory, then, lifetimes.last_use(result), written=True):
            return False
        readers = self.buffers.readers
        for key in list(readers) if memory is None else (memory, None):
            readers[key] = [each for each in readers[key] if lifetimes.last_use(each) >= now]
            for reader in readers[key]:
                is_same = self.buffers.of(reader) is buffer and not to.reshapes
                is_last = lifetimes.last_use(reader) == now
                if not (is_same and is_last and self._is_in_place(op, reader, made)):
                    return False
        return True

    def _is_in_place(self, op: scf.ExecuteRegionOp, old: SSAValue, new: OpResult) -> bool:
        """Whether only the workgroup that writes an element reads it, and does so first."""
        dispatch, body = cast(Dispatch, Dispatch.in_block(op.region.block)), op.region.block
        source_of = self.buffers.lifetimes.source_of
        uses = sum(source_of(x) is old for inner in body.walk() for x in inner.operands)
        writer = next(each for each in dispatch.ops if each.op is new.owner)
        written = cast(list[int | None], writer.loops_along(writer.outputs[new.index]))
        for reader in dispatch.ops[: dispatch.ops.index(writer) + 1]:
            for operand in (x for x in (*reader.inputs, *reader.outputs) if x.value is old):
                if (read := reader.loops_along(operand)) is None:
                    return False
                for own, other in zip(written, read, strict=True):
                    axis = None if own is None else dispatch.axes[writer][own]
                    is_same = axis == (None if other is None else dispatch.axes[reader][other])
                    if not is_same and (reader is writer or axis in dispatch.grid):
                        return False
                uses -= 1
        return not uses

    def _viewed(self, b: Builder, to: _Destination, result: SSAValue) -> SSAValue:
        """The buffer in the shape of the result."""
        buffer = to.write.dest
        for op in reversed(to.reshapes):
            shape = type_of(op.operands[0]).get_shape()
            buffer = with_sizes(b, buffer, type_of(op.results[0]).get_shape())
            if isinstance(op, tensor.ExpandShapeOp):
                buffer = collapse(b, buffer, groups_of(op))
            elif isinstance(op, tensor.CollapseShapeOp):
                buffer = expand(b, buffer, groups_of(op), shape, shape)
        return with_sizes(b, buffer, type_of(result).get_shape())


def _destinations(result: SSAValue) -> list[_Destination]:
    found, pending = list[_Destination](), [(result, list[Operation]())]
    for value, reshapes in pending:  # The list grows as it is read.
        for user in (use.operation for use in value.uses):
            # To undo a collapse takes the sizes that it has merged.
            loses_sizes = isinstance(user, tensor.CollapseShapeOp) and None in shape_of(value)
            if isinstance(user, bufferization.MaterializeInDestinationOp):
                found.append(_Destination(user, reshapes))
            elif isinstance(user, RESHAPES) and not loses_sizes:
                pending.append((user.results[0], [*reshapes, user]))
    return found
