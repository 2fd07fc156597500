"""Finds the epilogues that are computed part by part, each part just before it is stored.

Done op by op, one that reads a whole tile, such as a residual, would hold that tile beside the
accumulator. Two large tiles do not fit in the registers.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects import gpu, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation

from xgpu.analysis.aliasing import Aliasing
from xgpu.analysis.contraction import is_pure
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.places import Tiling
from xgpu.analysis.transfers import Transfer, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.pieces import Cast, Piece, Step
from xgpu.conversions.distribution.rewriting import goes_piece_by_piece
from xgpu.conversions.distribution.scope import Scope
from xgpu.hardware.coalescing import copies_in

Pair = tuple[int, int]

_LARGE_TILE = 128 * 128
_REACH = 256
"""How many ops a read moves past. It keeps the time linear."""


class Epilogue(NamedTuple):
    write: Operation
    ops: list[Operation]
    """Those that wait for the write, from the last to the first."""
    in_place: dict[Operation, Tiling]
    """The write, and the reads of what it overwrites, if each element stays with one thread."""

    def has_barrier(self) -> bool:
        """Its reads cannot move past one."""
        op = self.write
        while op is not self.ops[-1]:
            if isinstance(op := cast(Operation, op.prev_op), gpu.BarrierOp):
                return True
        return False


def find_epilogues(
    flow: ValueFlow, scope: Scope, roots: Sequence[Step], pieces: Mapping[Piece, Step | Cast]
) -> Iterator[Epilogue]:
    layouts = {
        root.op: root.inputs[0].layout
        for root in roots
        if isinstance(root.op, vector.TransferWriteOp)
        and prod(shape_of(root.op.vector)) >= _LARGE_TILE
    }
    is_plain = defaultdict[object, bool](lambda: True)
    for piece, step in pieces.items() if layouts else ():
        maker = piece.value.owner
        is_plain[maker] &= isinstance(step, Step) and step.op is maker and goes_piece_by_piece(step)
    for op, layout in layouts.items():
        write, ops = transfer_of(op), _ops_only_for(op, is_plain)
        reads = [transfer_of(each) for each in ops if isinstance(each, vector.TransferReadOp)]
        overlapping = [each for each in reads if _may_overlap(flow, each, write)]
        # The pieces of an elementwise op are those of its result, unless the write converts them.
        is_own = copies_in(scope.filled(layout)) == 1 and write.vector.owner in ops
        if reads and not overlapping:
            yield Epilogue(op, ops, {})
        elif reads and is_own and all(_is_same_matrix(each, write) for each in overlapping):
            tiling = Tiling(op, cast(Pair, shape_of(write.vector)), cast(Pair, (*write.view.dims,)))
            yield Epilogue(op, ops, {each.op: tiling for each in (*overlapping, write)})


def _ops_only_for(write: Operation, is_plain: Mapping[object, bool]) -> list[Operation]:
    """The reads and elementwise ops that nothing else uses, since the last op with an effect."""
    found, op = {write: None}, write
    for _ in range(_REACH):
        if (op := op.prev_op) is None or op.regions:
            break
        is_read = isinstance(op, vector.TransferReadOp)
        if not (is_read or is_pure(op)):
            break
        if (is_read or is_elementwise(op)) and is_plain.get(op) and len(op.results) == 1:
            result = op.results[0]
            is_whole = isinstance(result.type, VectorType) and shape_of(result) == shape_of(
                write.operands[0]
            )
            if is_whole and all(use.operation in found for use in result.uses):
                found[op] = None
    return list(found)[1:]


def _is_same_matrix(read: Transfer, write: Transfer) -> bool:
    is_same = read.view == write.view and list(read.indices) == list(write.indices)
    return (
        is_same
        and len({*read.view.dims} - {None}) == len(read.view.dims) == 2
        and not write.overlaps_itself()
    )


def _may_overlap(flow: ValueFlow, read: Transfer, write: Transfer) -> bool:
    aliasing = Aliasing(flow, [read.buffer, write.buffer])
    return aliasing.memory_of(read.buffer).may_overlap(aliasing.memory_of(write.buffer))
