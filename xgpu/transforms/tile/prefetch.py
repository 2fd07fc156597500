"""Loads a loop's next tiles into registers. It is a part of `xgpu-prefetch`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from xgpu.analysis.tile_copies import transfer_or_source
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.tile import CopyOp, ToLayoutOp
from xgpu.dialects.tile.hints import Unaligned, any_padding_of, unaligned_of
from xgpu.hardware.copy_layouts import with_run_along
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.tile.dependences import early_loads, stages_of
from xgpu.transforms.tile.expansion import read_before, write_for
from xgpu.transforms.tile.guards import guarded_dims, last_start, mark_in_bounds
from xgpu.transforms.tile.loops import (
    STAGES,
    builder_before,
    carry,
    clone_at,
    dependences,
    if_it_runs,
    is_inside,
    may_be_long,
    split_off_remainder,
)
from xgpu.xdsl_extras.diagnostics import Diagnostic, report


@dataclass
class PrefetchTiles(RewritePattern):
    """An iteration is: stores of the tiles that it was given, a barrier, loads, the computation.

    A loop with copies prefetches those. Any other prefetches its reads.
    """

    flow: ValueFlow

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        stages = stages_of(op)
        op.attributes.pop(STAGES, None)
        if stages == 1:
            return
        loads = early_loads(self.flow, op, into_ring=False)
        if not loads:
            cause = "none of its loads from global memory can start an iteration early"
            report(Diagnostic.at(op, "remark", f"the loop is not pipelined: {cause}"))
            return
        if (at_edges := _split_off_edges(op, loads)) is not None:
            self.flow.carried.update(at_edges)
            prefetch_loads(at_edges, early_loads(self.flow, at_edges, into_ring=False))
        prefetch_loads(op, loads)


def _split_off_edges(loop: scf.ForOp, loads: Sequence[Operation]) -> scf.ForOp | None:
    """A guarded load is a branch. So only a workgroup whose tiles cross an edge keeps the guards.

    It runs a copy of the loop, which is returned. That is for guards that the loop does not change.
    """
    guards = [
        (transfer, own, dim, extent)
        for transfer in map(transfer_or_source, loads)
        for own, dim, extent in guarded_dims(transfer)
        if not (is_inside(transfer.buffer, loop) or is_inside(transfer.indices[dim], loop))
        if dim not in any_padding_of(transfer.op)
    ]
    if not guards or not may_be_long(loop):
        return None
    b, conditions = builder_before(loop), list[SSAValue]()
    for each, _, dim, extent in guards:
        start, last = b.number(each.indices[dim]), last_start(each.buffer, dim, extent, b)
        conditions += [b.less(-1, start), b.less(start, last + 1)]
    are_inside = b.all_of(conditions)
    split = b.value(b.select(cast(SSAValue, are_inside), b.number(loop.ub), b.number(loop.lb)))
    at_edges = split_off_remainder(loop, split, split)
    del at_edges.attributes[STAGES]
    for transfer, own, _, _ in guards:
        mark_in_bounds(transfer.op, own)
    return at_edges


def prefetch_loads(loop: scf.ForOp, loads: Sequence[Operation]) -> None:
    copies = [each for each in loads if isinstance(each, CopyOp)]
    if any(unaligned_of(each) is Unaligned.SHIFTED for each in copies):
        _copy_an_iteration_ahead(loop, copies)
        return
    needed = dependences(loop, (each for load in loads for each in load.operands))
    reads = [read_before(each) for each in copies]
    reads = reads or [each for each in loads if each not in needed]
    _prefetch(loop, reads, copies)


def _prefetch(loop: scf.ForOp, reads: Sequence[Operation], copies: Sequence[CopyOp]) -> None:
    def fetch(b: KernelBuilder, index: Number) -> list[SSAValue]:
        tiles: list[SSAValue] = [each.results[0] for each in clone_at(b, loop, index, reads)]
        return [*map(partial(_anchored, b), copies, tiles)] or tiles

    b, body = builder_before(loop), loop.body.block
    start = b.number(loop.lb)
    given = [carry(loop, x) for x in if_it_runs(b, loop, start, lambda: fetch(b, start), reads)]
    top = builder_before(cast(Operation, body.first_op))
    for copy, tile in zip(copies, given, strict=False):
        _finish_copy(top, copy, tile)
    if copies:
        top.barrier()
    # The branch also keeps LLVM from sinking the loads into the computation.
    index = Index(top, body.args[0]) + top.number(loop.step)
    goes_on = top.less(index, top.number(loop.ub))
    following = top.branch(goes_on, lambda: fetch(top, index), lambda: given)
    terminator = cast(Operation, body.last_op)
    terminator.operands = [*terminator.operands, *following]
    for read, tile in zip(reads, given, strict=True):
        Rewriter.replace_op(read, [], [tile])


def _copy_an_iteration_ahead(loop: scf.ForOp, copies: Sequence[CopyOp]) -> None:
    """An iteration is: a barrier, loads, the computation, a barrier, and stores of those loads.

    So a tile that must be shifted is not carried, and its shift can wait until it is stored. The
    last iteration loads its own tile again.
    """
    b, body = builder_before(loop), loop.body.block
    start = b.number(loop.lb)
    if_it_runs(
        b, loop, start, lambda: [x for op in clone_at(b, loop, start, copies) for x in op.results]
    )
    reads = [read_before(each) for each in copies]
    top, bottom = (builder_before(cast(Operation, op)) for op in (body.first_op, body.last_op))
    top.barrier()
    index = Index(top, body.args[0])
    following = index + top.number(loop.step)
    following = top.select(top.less(following, top.number(loop.ub)), following, index)
    loads = clone_at(top, loop, following, reads)
    bottom.barrier()
    for copy, load in zip(copies, loads, strict=True):
        _finish_copy(bottom, copy, _anchored(bottom, copy, load.results[0]))


def _anchored(b: KernelBuilder, copy: CopyOp, tile: SSAValue) -> SSAValue:
    return tile if copy.layout is None else b.add(ToLayoutOp(tile, copy.layout.data)).result


def _finish_copy(b: KernelBuilder, copy: CopyOp, tile: SSAValue) -> None:
    if copy.layout is not None:
        by_rows = with_run_along(copy.layout.data, copy.tile.get_num_dims() - 1)
        tile = b.add(ToLayoutOp(tile, by_rows)).result
    b.add(write_for(copy, tile, b.values([0] * len(copy.target_indices))))
    Rewriter.erase_op(copy)
