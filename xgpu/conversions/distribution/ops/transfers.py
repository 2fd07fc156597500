"""Reads and writes. A read is made anew in every layout that is wanted of it."""

from collections.abc import Iterator, Sequence
from math import gcd

from xdsl.dialects import vector
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import element_bytes
from xgpu.analysis.masks import Limit, SizeOf, limits_of
from xgpu.analysis.transfers import WRITES, Transfer, transfer_of
from xgpu.conversions.distribution.access import Access, load, moves_of, plan_access, store
from xgpu.conversions.distribution.pieces import (
    Piece,
    Refusal,
    Step,
    element_of,
    register_type,
)
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Analysis, Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.vector import MaskOp
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.xdsl_extras.strides import strides_and_offset

MAX_SPLIT = 4096
"""The most matrix ops that one contraction, or stores that one write, is split into."""

_FEWEST_TRIED = 4
"""Elements in an access that needs a second path."""


class Read(Rule[Operation]):
    def accepts(self, op: Operation) -> bool:
        return not (self.analysis.scope.is_workgroup and _oddity(transfer_of(op)))

    def step(self, op: Operation, piece: Piece) -> Step:
        read = checked_transfer(self.analysis, op)
        access, masks = plan_transfer(self.analysis, read, piece)
        is_whole = not (access.limits or masks)
        return self.analysis.backend.load(self.analysis, read, piece, is_whole) or Step(
            DistributeRead, op, masks, (read, access, self.analysis.backend.shares_indices)
        )


class DistributeRead(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: tuple[Transfer, Access, bool],
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        (read, access, shared), type = choice, register_type(piece.fragment)
        padding = op.padding if isinstance(op, vector.TransferReadOp) else None
        mask = inputs[0] if inputs else None
        return load(threads, read.buffer, read.indices, access, type, padding, mask, shared)


class Write(Read):
    def roots(self, op: Operation) -> Iterator[Step]:
        analysis, write = self.analysis, checked_transfer(self.analysis, op)
        tiling = analysis.tilings.for_memory(write.vector, write.contiguous_dim())
        if tiling.role is not None:
            tiling = analysis.backend.tiling_to_store(write, tiling)
        if len(pieces := tiling.pieces(write.vector)) > MAX_SPLIT:
            raise Refusal(op, f"would take more than {MAX_SPLIT} stores")
        for piece in pieces:
            own = analysis.backend.store(analysis, write, piece)
            yield own if isinstance(own, Step) else self._by_lanes(write, own)

    def _by_lanes(self, write: Transfer, piece: Piece) -> Step:
        access, masks = plan_transfer(self.analysis, write, piece)
        choice = write, access, self.analysis.backend.shares_indices
        return Step(DistributeWrite, write.op, [piece, *masks], choice)


class DistributeWrite(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: tuple[Transfer, Access, bool],
        inputs: Sequence[SSAValue],
    ) -> None:
        (write, access, shared), mask = choice, inputs[1] if inputs[1:] else None
        store(threads, inputs[0], write.buffer, write.indices, access, mask, shared)


def checked_transfer(analysis: Analysis, op: Operation) -> Transfer:
    transfer = transfer_of(op)
    if oddity := _oddity(transfer):
        raise Refusal(op, oddity)
    if not analysis.scope.is_workgroup:
        if analysis.buffers.is_private(transfer.buffer):
            raise Refusal(op, "works on memory of which each lane has its own copy")
        analysis.require_uniform(op, op.operands[1:] if isinstance(op, WRITES) else op.operands)
    return transfer


def guards_of(transfer: Transfer, piece: Piece) -> tuple[list[Limit], list[Piece]]:
    """What decides which elements it touches: limits, and a mask if that is no box."""
    limits, masks = list(piece.overhang()), list[Piece]()
    if dims := transfer.dims_out_of_bounds():
        place, sizes = piece.through(transfer.view), transfer.memref_type.get_shape()
        for dim in dims:
            size = sizes[dim] if sizes[dim] >= 0 else SizeOf(transfer.buffer, dim)
            limits.append(
                Limit(place.layout, dim, place.origin[dim], size, transfer.indices[dim], True)
            )
    if (view := transfer.mask_view) is not None:
        mask = piece.through(view)
        if (box := limits_of(mask.value, mask.origin, mask.layout)) is not None:
            limits += box
        else:
            masks.append(
                mask._replace(fragment=mask.fragment._replace(element=element_of(mask.value)))
            )
    return limits, masks


def plan_transfer(
    analysis: Analysis, transfer: Transfer, piece: Piece
) -> tuple[Access, list[Piece]]:
    (limits, masks), place = guards_of(transfer, piece), piece.through(transfer.view)
    type = transfer.memref_type

    def divisor_of(value: SSAValue | SizeOf) -> int:
        return 1 if isinstance(value, SizeOf) else analysis.congruences.of(value).divisor

    start = None
    if analysis.scope.is_workgroup:
        first = analysis.congruences.of_element(transfer.buffer, transfer.indices, place.origin)
        start = first.divisor
    access = Access(place.origin, place.layout, limits)
    if not masks:
        access = plan_access(type, place.origin, place.layout, limits, start, divisor_of)
    if start is not None and not is_workgroup_memory(type):
        access = _tried_wider(analysis, transfer, access, start) or access
    return access, masks


def _tried_wider(analysis: Analysis, transfer: Transfer, sure: Access, start: int) -> Access | None:
    """An access that is wider than can be proved safe, and so is tested for at run time."""
    whole = plan_access(transfer.memref_type, sure.origin, sure.layout, (), start)
    if not (whole.width and (size := element_bytes(transfer.buffer))):
        return None
    width, alignment = gcd(whole.width, max(WIDEST_ACCESS // size, 1)), whole.alignment or size
    chip = analysis.scope.chip
    allowed = width if chip and chip.has_unaligned_loads else alignment // size
    while width > allowed and not _may_be_aligned(analysis, transfer, sure, width):
        width //= 2
    needs_test = width > allowed
    is_worth_a_branch = width >= _FEWEST_TRIED or (width > 1 and width * size == WIDEST_ACCESS)
    if not is_worth_a_branch or (not needs_test and (sure.width or 1) % width == 0):
        return None
    alignment = width * size if needs_test else gcd(alignment, width * size)
    return Access(sure.origin, sure.layout, sure.limits, width, alignment, True, needs_test)


def _may_be_aligned(analysis: Analysis, transfer: Transfer, access: Access, width: int) -> bool:
    """Whether every run starts on a multiple of its width, if the test in `access.py` passes."""
    buffer, type, congruences = transfer.buffer, transfer.memref_type, analysis.congruences
    strides = (strides_and_offset(type) or ((),))[0]
    moves = [*moves_of(access.layout), *enumerate(access.origin)]
    return (
        isinstance(type.layout, NoneAttr | StridedLayoutAttr)
        and congruences.of_base(buffer).is_multiple_of(width * (element_bytes(buffer) or 1))
        and congruences.of_element(buffer, transfer.indices).may_be_multiple_of(width)
        and all(distance * (strides[dim] or 0) % width == 0 for dim, distance in moves)
    )


def _oddity(transfer: Transfer) -> str | None:
    """Why threads cannot share it out."""
    type = transfer.buffer.type
    if isinstance(transfer.op.parent_op(), MaskOp):
        return "has two masks"
    if not isinstance(type, MemRefType):
        return "works on a tensor, and matrix ops need a memref; bufferize first"
    if type.element_type != element_of(transfer.vector):
        return "works on a memref whose elements are not the vector's"
    if min(filter(None, transfer.view.dims), default=0) < 0:
        return "works on a memref of lower rank than the vector"
    if isinstance(transfer.op, WRITES) and transfer.overlaps_itself():
        return "writes rows that overlap"
    return None
