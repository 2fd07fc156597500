"""`tile.copy`. Each thread moves runs of neighbours, with cp.async or through its registers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import vector
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.gathers import gathered_by
from xgpu.analysis.tile_copies import async_run, sides_of
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.access import Access, address, clamped, load, store
from xgpu.conversions.distribution.ops.anchors import Anchor
from xgpu.conversions.distribution.ops.gather import (
    flags_of,
    gather_runs,
    run_width,
    starts_of_runs,
)
from xgpu.conversions.distribution.ops.transfers import (
    MAX_SPLIT,
    guards_of,
    plan_transfer,
    plan_unaligned,
)
from xgpu.conversions.distribution.pieces import Fragment, Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.conversions.distribution.unaligned import UnalignedAccess, assemble_runs, load_runs
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.nvgpu import IS_ALIGNED, DeviceAsyncCopyOp
from xgpu.dialects.tile import CopyOp
from xgpu.dialects.tile.hints import any_padding_of
from xgpu.hardware.coalescing import coalesced_layout, layout_in_lines, widest_run
from xgpu.hardware.copy_layouts import with_run_along
from xgpu.hardware.layouts import Digit, count, number_at
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.shapes import element_bits


class _Side(NamedTuple):
    transfer: Transfer
    access: Access
    fragment: Fragment
    unaligned: UnalignedAccess | None = None


class Copy(Rule[CopyOp]):
    def roots(self, op: CopyOp) -> Iterator[Step]:
        (read, write), scope = sides_of(op), self.analysis.scope
        may_be_async = op.is_async is not None and scope.chip and scope.chip.has_async_copy
        run = async_run(op, self.analysis.congruences) if may_be_async else None
        tiling = self._tiling(op, read, run)
        if len(pieces := tiling.pieces(read.vector)) > MAX_SPLIT:
            raise Refusal(op, f"would take more than {MAX_SPLIT} stores")
        for piece in pieces:
            is_async = bool(run) and piece.layout.registers == (
                Digit(run or 1, piece.layout.rank - 1, 1),
            )
            if op.is_gather:
                yield self._gather(op, write, piece, is_async)
            elif is_async:
                sides = [self._run_of(each, piece) for each in (read, write)]
                yield Step(DistributeAsyncCopy, op, [], sides)
            else:
                (source, masks), (target, _) = (self._side(each, piece) for each in (read, write))
                yield Step(DistributeCopy, op, masks, (source, target))

    def _gather(self, op: CopyOp, write: Transfer, piece: Piece, is_async: bool) -> Step:
        source = gathered_by(op)
        starts = starts_of_runs(piece, run_width(self.analysis, source, piece))
        inputs = [starts.of(each) for each in (source.positions, source.mask) if each is not None]
        target = self._run_of(write, piece) if is_async else self._side(write, piece)[0]
        return Step(DistributeGatheringCopy, op, inputs, (piece, target, is_async))

    def _tiling(self, op: CopyOp, read: Transfer, async_run: int | None) -> Tiling:
        scope, shape = self.analysis.scope, shape_of(read.vector)
        if op.layout is not None:
            # A piece has all the neighbours that a thread holds, in either direction.
            block = Anchor(self.analysis).own_tiling(op).block
            runs = tuple(digit for digit in block.registers if digit.stride == 1)
            rest = tuple(digit for digit in block.registers if digit.stride != 1)
            return Tiling(block._replace(registers=runs), block._replace(registers=runs + rest))
        last, contiguous = len(shape) - 1, read.contiguous_dim()
        size = max(element_bits(op.tile.element_type) // 8, 1)
        run = widest_run(shape, last if contiguous is None else contiguous, size)
        run = run._replace(size=async_run or run.size)
        spread = layout_in_lines if run.size * size == WIDEST_ACCESS else coalesced_layout
        return Tiling.of(spread(shape, run, scope.lanes, scope.subgroups))

    def _side(self, transfer: Transfer, piece: Piece) -> tuple[_Side, list[Piece]]:
        layout = with_run_along(piece.layout, transfer.contiguous_dim())
        piece = piece._replace(fragment=piece.fragment._replace(layout=layout))
        is_source = not is_workgroup_memory(transfer.memref_type)
        if is_source and (unaligned := plan_unaligned(self.analysis, transfer, piece)):
            return _Side(transfer, unaligned.access, piece.fragment, unaligned), []
        access, masks = plan_transfer(self.analysis, transfer, piece)
        return _Side(transfer, access, piece.fragment), masks

    def _run_of(self, transfer: Transfer, piece: Piece) -> _Side:
        place = piece.through(transfer.view)
        limits, width = guards_of(transfer, piece)[0], count(piece.layout.registers)
        access = Access(place.origin, place.layout, limits, width)
        return _Side(transfer, clamped(access, any_padding_of(transfer.op)), piece.fragment)


class DistributeCopy(DistributionPattern[CopyOp]):
    """Some loads start before the first of their stores, so that they overlap."""

    _IN_FLIGHT = 4

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        assert isinstance(op, CopyOp)
        threads = self.distribution.threads(rewriter, op)
        steps = [step for _, step in self.distribution.take_work(op, type(self))]
        for first in range(0, len(steps), self._IN_FLIGHT):
            batch = steps[first : first + self._IN_FLIGHT]
            loaded = [self._load(threads, op, step) for step in batch]
            for step, registers in zip(batch, loaded, strict=True):
                source, (write, access, fragment, _) = step.choice
                registers = _reordered(threads, registers, source.fragment, fragment)
                store(threads, registers, write.buffer, write.indices, access)
        self.distribution.replace(op)

    def _load(self, threads: Threads, op: CopyOp, step: Step) -> SSAValue:
        read, access, fragment, unaligned = step.choice[0]
        mask = next(map(self.distribution.value_of, step.inputs), None)
        type = register_type(fragment)
        if unaligned:
            return assemble_runs(threads, load_runs(threads, unaligned), type)
        return load(threads, read.buffer, read.indices, access, type, op.padding, mask)


class DistributeAsyncCopy(DistributionPattern[CopyOp]):
    """A run that is out of bounds or masked reads no element, and so gets zeros."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        threads = self.distribution.threads(rewriter, op)
        for _, step in self.distribution.take_work(op, type(self)):
            (read, access, *_), target = step.choice
            is_read = threads.is_within(access.limits, 0)
            _start(threads, read.buffer, address(threads, read.indices, access, 0), is_read, target)
        self.distribution.replace(op)


class DistributeGatheringCopy(DistributionPattern[CopyOp]):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        assert isinstance(op, CopyOp)
        threads, loaded = self.distribution.threads(rewriter, op), list[tuple[SSAValue, _Side]]()
        for _, step in self.distribution.take_work(op, type(self)):
            (starts, *masks), (piece, target, is_async) = (
                map(self.distribution.value_of, step.inputs),
                step.choice,
            )
            flags = flags_of(threads, step.inputs[0], next(iter(masks), None))
            if is_async:
                start, is_read = threads.register(starts, 0), threads.register(flags, 0)
                _start(threads, op.source, [start], is_read, target)
            else:
                others = threads.once(vector.BroadcastOp, op.padding, register_type(piece.fragment))
                tile = gather_runs(threads, gathered_by(op), starts, flags, others)
                loaded.append((_reordered(threads, tile, piece.fragment, target.fragment), target))
        for registers, (write, access, *_) in loaded:
            store(threads, registers, write.buffer, write.indices, access)
        self.distribution.replace(op)


def _start(
    threads: Threads,
    source: SSAValue,
    indices: Sequence[SSAValue],
    read: SSAValue | None,
    target: _Side,
) -> None:
    run = count(target.fragment.layout.registers)
    copy = DeviceAsyncCopyOp(
        source,
        indices,
        target.transfer.buffer,
        address(threads, target.transfer.indices, target.access, 0),
        run,
        read and threads.select(read, threads.index(run), threads.index(0)),
        bypass_l1=run * element_bits(target.fragment.element) == 8 * WIDEST_ACCESS,
    )
    copy.attributes[IS_ALIGNED] = UnitAttr()
    is_owner = threads.is_owner(target.access.layout)
    threads.only_if(threads.all_of([is_owner, threads.is_within(target.access.limits, 0)]), [copy])


def _reordered(threads: Threads, registers: SSAValue, old: Fragment, new: Fragment) -> SSAValue:
    if old == new:
        return registers
    points = map(new.layout.element, range(count(new.layout.registers)))
    elements = [threads.register(registers, number_at(old.layout.registers, x)) for x in points]
    return threads.assemble(elements, register_type(new))
