"""Pipelines a loop's tile copies through a ring of stages. It is a part of `xgpu-async-copies`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from xdsl.dialects import memref, scf, vector
from xdsl.dialects.builtin import I32, AffineMapAttr, DenseArrayBase, MemRefType, UnitAttr, i32
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import Congruences, element_bytes
from xgpu.analysis.tile_copies import async_run
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import BarrierOp
from xgpu.dialects.nvgpu import DeviceAsyncCreateGroupOp, DeviceAsyncWaitOp
from xgpu.dialects.tile import CopyOp
from xgpu.dialects.tile.hints import unaligned_of
from xgpu.dialects.vector import ContractionOp
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.tile.alignment import rows_are_aligned
from xgpu.transforms.tile.dependences import early_loads, stages_of
from xgpu.transforms.tile.loops import (
    STAGES,
    builder_before,
    carry,
    clone_at,
    constant_range,
    if_it_runs,
    is_inside,
    may_be_long,
    split_off_remainder,
    unroll,
)
from xgpu.transforms.tile.prefetch import prefetch_loads

_FEW_SLICES, _MOST_UNROLLED = 2, 4
_MUCH_SMALLER = 8


def async_ones(copies: Sequence[CopyOp], congruences: Congruences) -> list[CopyOp]:
    """Those of a loop's copies that get a ring, at least where dynamic sizes align their rows.

    The others are prefetched beside them, which takes a second barrier. Unless they are gathers or
    small, as the scales of quantised weights are, the loop is better off prefetching all.
    """

    def is_async(copy: CopyOp) -> bool:
        is_fixed = not is_inside(copy.source, cast(scf.ForOp, copy.parent_op()))
        return async_run(copy, congruences, is_fixed) is not None

    found = list(filter(is_async, copies))
    others = [each for each in copies if each not in found and not each.is_gather]
    room = sum(each.tile.element_count() for each in found) // _MUCH_SMALLER
    is_small = all(each.tile.element_count() <= room and not unaligned_of(each) for each in others)
    return found if is_small else []


@dataclass
class PipelineCopies(RewritePattern):
    """While the loop computes on one stage, the copies into the others are under way.

    An iteration is: copies, the computation up to its last read of a stage, a wait and a barrier,
    the first reads of the next iteration, and the rest of the computation, which covers those.
    """

    flow: ValueFlow

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        if (stages := stages_of(op)) == 1:
            return
        flow = self.flow
        early = [each for each in early_loads(flow, op) if isinstance(each, CopyOp)]
        if not (copies := async_ones(early, congruences := Congruences(flow))):
            return
        del op.attributes[STAGES]
        _require_aligned_rows(op, [each for each in copies if not async_run(each, congruences)])
        if others := [each for each in early if each not in copies]:
            prefetch_loads(op, others)
        for copy in copies:
            _add_stages(copy, stages)
        _Pipeline(op, copies, stages).build()


def _require_aligned_rows(loop: scf.ForOp, copies: Sequence[CopyOp]) -> None:
    """If they are not, a copy of the loop that is not pipelined runs in its place."""
    b = builder_before(loop)
    if (are_aligned := rows_are_aligned(b, copies)) is not None:
        split = b.value(b.select(are_aligned, b.number(loop.ub), b.number(loop.lb)))
        split_off_remainder(loop, split, split)
    for copy in copies:
        copy.aligned_rows = UnitAttr()


def _add_stages(copy: CopyOp, stages: int) -> None:
    """Gives its buffer a leading dimension. Every access starts out on the first stage."""
    old = cast(MemRefType, copy.target.type)
    shape = [stages, *old.get_shape()]
    new = MemRefType(old.element_type, shape, old.layout, old.memory_space)
    buffer = Rewriter.replace_value_with_new_type(copy.target, new)
    for use in list(buffer.uses):
        if not isinstance(user := use.operation, memref.DeallocOp):
            _insert_index(user, use.index, builder_before(user).value(0))


def _insert_index(access: Operation, buffer_place: int, index: SSAValue) -> None:
    operands = list(access.operands)
    operands.insert(buffer_place + 1, index)
    sizes = list(cast(DenseArrayBase[I32], access.properties["operandSegmentSizes"]).get_values())
    sizes[-1 if isinstance(access, CopyOp) else 1] += 1
    access.operands = operands
    access.properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, sizes)
    if isinstance(access, vector.TransferReadOp):
        old = access.permutation_map.data
        later = AffineMap.identity(old.num_dims + 1).results[1:]
        new = old.replace_dims_and_symbols(later, (), old.num_dims + 1, 0)
        access.permutation_map = AffineMapAttr(new)


class _Pipeline:
    def __init__(self, loop: scf.ForOp, copies: Sequence[CopyOp], stages: int):
        self._loop, self._copies, self._ahead = loop, copies, stages - 1
        buffers, self._body = {copy.target for copy in copies}, list(loop.body.block.ops)
        self._reads = [
            op
            for op in loop.body.walk()
            if isinstance(op, vector.TransferReadOp) and op.source in buffers
        ]

    def build(self) -> None:
        loop, ahead, early = self._loop, self._ahead, self._early_reads()
        b, is_short = builder_before(loop), self._is_short()
        start, step = b.number(loop.lb), b.number(loop.step)
        groups = [self._start(b, start + step * stage, stage) for stage in range(ahead)]
        self._wait(b, groups[0])
        firsts = if_it_runs(b, loop, start, partial(_read_again, b, early, 0), early)

        top = builder_before(self._body[0])
        last = loop.body.block.find_ancestor_op_in_block((self._reads or self._copies)[-1])
        after = cast(Operation, last).next_op
        bottom, index = builder_before(cast(Operation, after)), loop.body.block.args[0]
        current = carry(loop, b.value(0))
        free = carry(loop, b.value(ahead))
        group = self._start(
            top, Index(top, index) + top.number(loop.step) * ahead, Index(top, free)
        )
        self._wait(bottom, group)
        stage = Index(bottom, current)
        following = bottom.select(bottom.equal(stage, ahead), 0, stage + 1)
        upcoming, last_filled, stop = following, start + step * ahead, b.number(loop.ub)
        if not (isinstance(last_filled, int) and isinstance(stop, int) and last_filled < stop):
            # The stage after the last may never have been written, so the last is read again.
            goes_on = bottom.less(Index(bottom, index) + step, stop)
            upcoming = bottom.select(goes_on, following, stage)
        nexts = _read_again(bottom, early, upcoming)
        for read in self._reads:
            read.operands[1] = current
        for read, first in zip(early, firsts, strict=True):
            Rewriter.replace_op(read, [], [carry(loop, first)])
        terminator = self._body[-1]
        terminator.operands = [*terminator.operands, bottom.value(following), current, *nexts]
        for copy in self._copies:
            Rewriter.erase_op(copy)
        Rewriter.insert_op(BarrierOp(), InsertPoint.after(loop))
        if is_short:
            self._unroll(current.index, free.index)

    def _unroll(self, current: int, free: int) -> None:
        """Each turn through the ring starts at the same stage, so all stages become constants.

        The iterations that are left over come first. After the loop, they would merge with what
        follows it, and run out of registers.
        """
        loop, stages, b = self._loop, self._ahead + 1, builder_before(self._loop)
        indices = cast(range, constant_range(loop))
        if first := len(indices) % stages:
            loop = split_off_remainder(loop, b.value(indices[first]), b.value(indices[first]))
        unroll(loop, stages)
        for place, stage in (current, first), (free, (first - 1) % stages):
            loop.body.block.args[place].replace_all_uses_with(b.value(stage))

    def _is_short(self) -> bool:
        """Whether counting the stages is a large part of an iteration, of which there are many."""
        products = sum(isinstance(op, ContractionOp) for op in self._body)
        repeats = constant_range(self._loop) is not None and may_be_long(self._loop)
        # A product of wider elements takes many more instructions.
        is_narrow = all(element_bytes(copy.source) in (1, 2) for copy in self._copies)
        return (
            repeats and is_narrow and 0 < products <= _FEW_SLICES and self._ahead < _MOST_UNROLLED
        )

    def _early_reads(self) -> list[vector.TransferReadOp]:
        """Those of the first product, if it is a slice, and if its place is always the same."""
        products = [op for op in self._body if isinstance(op, ContractionOp)]
        before = set(self._body[: self._body.index(products[0])] if products else ())
        later = {read.source for read in self._reads if read not in before}
        return [
            read
            for read in self._reads
            if read in before and read.source in later
            if not any(is_inside(each, self._loop) for each in read.operands)
        ]

    def _start(self, b: KernelBuilder, index: Number, stage: Number) -> SSAValue:
        """Starts an iteration's copies as one group, which is empty past the loop's end."""

        def start_copies() -> list[SSAValue]:
            target = b.value(stage)
            for copy in cast(list[CopyOp], clone_at(b, self._loop, index, self._copies)):
                copy.operands[len(copy.operands) - len(copy.target_indices)] = target
                copy.is_async = UnitAttr()
                copy.target_is_free = None if isinstance(stage, int) else UnitAttr()
            return []

        if_it_runs(b, self._loop, index, start_copies)
        return b.add(DeviceAsyncCreateGroupOp()).async_token

    def _wait(self, b: KernelBuilder, group: SSAValue) -> None:
        """After this the next stage is whole, and no thread still reads the one before it."""
        b.add(DeviceAsyncWaitOp(group, self._ahead - 1))
        b.barrier()


def _read_again(b: KernelBuilder, reads: Sequence[Operation], stage: Number) -> list[SSAValue]:
    index, clones = b.value(stage), [read.clone() for read in reads]
    for clone in clones:
        clone.operands[1] = index
    return [b.add(clone).results[0] for clone in clones]
