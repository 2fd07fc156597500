"""The pass `xgpu-peel-loops`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, cast

from xdsl.context import Context
from xdsl.dialects import arith, scf, vector
from xdsl.dialects.affine import ApplyOp
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ModuleOp,
    StringAttr,
    UnitAttr,
    VectorType,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.intervals import Intervals
from xgpu.analysis.linear_forms import LinearForms
from xgpu.analysis.masks import cuts_of
from xgpu.analysis.row_alignment import unaligned_load
from xgpu.analysis.tile_copies import transfer_or_source
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of
from xgpu.dialects.loop_hints import ROLLED
from xgpu.dialects.tile import CopyOp
from xgpu.dialects.tile.hints import UNALIGNED, Unaligned
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.tile.alignment import last_start_with_margin, rows_are_aligned
from xgpu.transforms.tile.guards import guarded_dims, last_start, mark_in_bounds
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import (
    builder_before,
    clone_at,
    constant_range,
    counted_loops,
    erase_dead_code_around,
    is_inside,
    split_off_remainder,
)
from xgpu.xdsl_extras.constants import integer_constant

_GUARDED = (vector.TransferReadOp, vector.TransferWriteOp, CopyOp)
_MAX_TILE_OPS = 20
"""A longer body hides the cost of its guards, and a copy of it would take long to compile."""
_FEWEST_TRIPS = 4
"""A shorter loop gains too little from unaligned loads to get a remainder loop for them."""


@dataclass(frozen=True, kw_only=True)
class PeelLoopsPass(ModulePass):
    """Frees the transfers of a tile kernel from guards that they do not need.

    A dimension is marked `in_bounds` where the grid and the loops prove it. A short innermost loop
    whose tiles move towards an edge, or whose masks shrink, then stops before that edge. A
    remainder loop with all the guards does the rest.

    Options:
    - `chip`: copy whole runs from rows that are not aligned, in the way that suits this chip, and
      stop short of the buffer's end. If dynamic sizes decide it, NVIDIA gets a loop for each case.
    """

    name = "xgpu-peel-loops"

    chip: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        flow, chip = ValueFlow(op), None if self.chip is None else chip_option(op, self.chip)
        for kernel in (kernels := tile_kernels(flow)):
            intervals = Intervals(flow.launches)
            for each in [each for each in kernel.walk() if isinstance(each, _GUARDED)]:
                ProveInBounds(intervals).match_and_rewrite(each, PatternRewriter(each))
            pattern = PeelRemainder(intervals, Congruences(flow), chip)
            for loop in counted_loops(kernel):
                pattern.match_and_rewrite(loop, PatternRewriter(loop))
        erase_dead_code_around(kernels)


@dataclass
class ProveInBounds(RewritePattern):
    intervals: Intervals

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        transfer = transfer_or_source(op)
        for own, dim, extent in guarded_dims(transfer):
            least, greatest = self.intervals.of(transfer.indices[dim])
            if least >= 0 and greatest + extent <= transfer.memref_type.get_shape()[dim]:
                mark_in_bounds(op, own)


class _Slack(NamedTuple):
    """`limit - sign * value`. A guard holds while it is not negative."""

    limit: Callable[[KernelBuilder], Number]
    value: SSAValue
    sign: int
    loss: int
    """In each iteration."""


class _Guard(NamedTuple):
    slacks: Sequence[_Slack]
    remove: Callable[[], None]


@dataclass
class PeelRemainder(RewritePattern):
    intervals: Intervals
    congruences: Congruences
    chip: Chip | None

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        b = builder_before(op)
        bounds = [self._number(b, each) for each in op.operands[:3]]
        for place, bound in enumerate(bounds):
            if isinstance(bound, int) and integer_constant(op.operands[place]) is None:
                op.operands[place] = b.value(bound)
        ops, step = list(op.body.walk()), integer_constant(op.step) or 0
        tile_ops = sum(any(isinstance(x, VectorType) for x in each.result_types) for each in ops)
        if step <= 0 or tile_ops > _MAX_TILE_OPS or any(isinstance(x, scf.ForOp) for x in ops):
            return
        guards = [guard for each in ops for guard in _guards_of(each, op)]
        unaligned, (start, stop, _) = self._unaligned_copies(op), bounds
        slacks = [slack for guard in guards for slack in guard.slacks]
        margins = [_margin(copy, op) for copy in unaligned]
        if not (slacks or margins):
            return

        def end_of(slacks: Sequence[_Slack]) -> Number:
            trips = [self._safe_trips(b, op, slack) for slack in slacks]
            return start + reduce(b.minimum, trips) * step if trips else stop

        if (safe := end_of([*slacks, *margins])) == start:
            return
        are_aligned = (
            rows_are_aligned(b, list(unaligned)) if self._may_be_aligned(unaligned) else None
        )
        whole = safe if are_aligned is None else end_of(slacks)
        split = safe if are_aligned is None else b.select(are_aligned, whole, safe)
        if not (isinstance(split, int) and isinstance(stop, int) and split >= stop):
            remainder = split_off_remainder(op, b.value(b.minimum(safe, stop)), b.value(split))
            remainder.attributes[ROLLED] = UnitAttr()
        for guard in guards:
            guard.remove()
        for each in ops:
            _fold_full_mask(each)
        for copy, kind in unaligned.items():
            copy.attributes[UNALIGNED] = StringAttr(kind.value)
        if are_aligned is not None:
            _put_aligned_version_first(
                op, b.value(b.select(are_aligned, b.minimum(whole, stop), start))
            )

    def _unaligned_copies(self, loop: scf.ForOp) -> dict[CopyOp, Unaligned]:
        indices = constant_range(loop)
        if self.chip is None or (indices is not None and len(indices) < _FEWEST_TRIPS):
            return {}
        return {
            op: kind
            for op in loop.body.block.ops
            if isinstance(op, CopyOp) and op.is_async is None and _moving_dims(op, loop)
            if (kind := unaligned_load(transfer_or_source(op), self.chip, self.congruences))
        }

    def _may_be_aligned(self, copies: Collection[CopyOp]) -> bool:
        """Whether only dynamic sizes stand between them and the chip's fastest loads."""
        if self.chip is None or self.chip.has_unaligned_loads:
            return False
        reads = map(transfer_or_source, copies)
        return not any(unaligned_load(read, self.chip, self.congruences, True) for read in reads)

    def _safe_trips(self, b: KernelBuilder, loop: scf.ForOp, slack: _Slack) -> Number:
        first = slack.value
        if first is loop.body.block.args[0]:
            first = loop.lb
        elif isinstance(first.owner, Operation):
            first = clone_at(b, loop, b.number(loop.lb), [first.owner])[0].results[0]
        limit, value = slack.limit(b) + slack.loss, self._number(b, first)
        room = limit - value if slack.sign > 0 else limit + value
        room = max(room, 0) if isinstance(room, int) else Index(b, b.pure(arith.MaxSIOp, room, 0))
        if slack.sign > 0 and self.intervals.of(first).least < 0:
            # A guard also keeps out what lies before the buffer.
            return b.select(b.less(value, 0), 0, room // slack.loss)
        return room // slack.loss

    def _number(self, b: KernelBuilder, value: SSAValue) -> Number:
        least, greatest = self.intervals.of(value)
        return int(least) if least == greatest else b.number(value)


def _guards_of(op: Operation, loop: scf.ForOp) -> Iterator[_Guard]:
    """Those that fail only from some iteration on."""
    if isinstance(op, _GUARDED) and not is_inside(
        (transfer := transfer_or_source(op)).buffer, loop
    ):
        for own, dim, extent in guarded_dims(transfer):
            if (gain := _gain(transfer.indices[dim], loop)) > 0:
                limit = partial(last_start, transfer.buffer, dim, extent)
                slack = _Slack(limit, transfer.indices[dim], 1, gain)
                yield _Guard([slack], partial(mark_in_bounds, op, own))
    elif isinstance(op, vector.CreateMaskOp):
        for own, extent in enumerate(shape_of(op.results[0])):
            sizes = [x for x in _least_of(op.operands[own]) if (_constant(x) or 0) < extent]
            slacks = [_Slack(lambda _, n=extent: -n, x, -1, -_gain(x, loop)) for x in sizes]
            if slacks and all(slack.loss > 0 for slack in slacks):
                yield _Guard(slacks, partial(_fill_mask, op, own, extent))


def _gain(value: SSAValue, loop: scf.ForOp) -> int:
    """What it grows by in each iteration, or 0 if that is no constant."""
    gain = 0
    for unknown, factor in LinearForms().of(value).terms.factors:
        if unknown.values == (loop.body.block.args[0],) and isinstance(unknown.function, str):
            gain = factor
        elif any(is_inside(each, loop) for each in unknown.values):
            return 0
    return gain


def _constant(value: SSAValue) -> int | None:
    form = LinearForms().of(value)
    return None if form.terms.factors else form.constant


def _least_of(value: SSAValue) -> Sequence[SSAValue]:
    """The values of which it is the least. Those of an `affine.min` are made for the purpose."""
    if isinstance(op := value.owner, arith.MinSIOp):
        return op.operands
    if isinstance(op, Operation) and op.name == "affine.min":
        map, b = cast(AffineMapAttr, op.properties["map"]).data, builder_before(op)
        parts = (AffineMap(map.num_dims, map.num_symbols, (expr,)) for expr in map.results)
        return [b.add(ApplyOp(op.operands, AffineMapAttr(part))).result for part in parts]
    return [value]


def _fill_mask(op: Operation, own: int, extent: int) -> None:
    op.operands[own] = builder_before(op).value(extent)


def _fold_full_mask(op: Operation) -> None:
    if isinstance(op, vector.CreateMaskOp) and not cuts_of(op):
        for use in list(op.results[0].uses):
            if isinstance(select := use.operation, arith.SelectOp) and use.index == 0:
                select.result.replace_all_uses_with(select.lhs)


def _moving_dims(copy: CopyOp, loop: scf.ForOp) -> list[int]:
    indices = () if is_inside(copy.source, loop) or copy.is_gather else copy.source_indices
    return [dim for dim, index in enumerate(indices) if _gain(index, loop) > 0]


def _margin(copy: CopyOp, loop: scf.ForOp) -> _Slack:
    index = copy.source_indices[dim := _moving_dims(copy, loop)[0]]
    return _Slack(partial(last_start_with_margin, copy, loop, dim), index, 1, _gain(index, loop))


def _put_aligned_version_first(loop: scf.ForOp, stop: SSAValue) -> None:
    """It runs up to `stop`. Where the rows are aligned, that leaves the other nothing to do."""
    general = split_off_remainder(loop, stop, stop)
    general.attributes = dict(loop.attributes)
    for op in loop.body.block.ops:
        if isinstance(op, CopyOp) and op.attributes.pop(UNALIGNED, None):
            op.aligned_rows = UnitAttr()
