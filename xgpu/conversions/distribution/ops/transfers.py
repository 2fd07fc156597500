"""Reads and writes. A read is made anew in every layout that is wanted of it."""

from collections.abc import Iterator, Sequence
from math import gcd
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import vector
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xgpu.analysis.congruence import element_bytes, stride_divisor
from xgpu.analysis.masks import Limit, SizeOf, limits_of
from xgpu.analysis.row_alignment import can_flatten, row_unit, start_divisor
from xgpu.analysis.transfers import WRITES, Transfer, transfer_of
from xgpu.conversions.distribution.access import Access, clamped, load, moves_of, plan_access, store
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import Piece, Step, element_of, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.conversions.distribution.unaligned import UnalignedAccess, assemble_runs, load_runs
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.tile import ToLayoutOp
from xgpu.dialects.tile.hints import Unaligned, any_padding_of, unaligned_of
from xgpu.dialects.vector import MaskOp
from xgpu.hardware.staging import WIDEST_ACCESS, WORD_BYTES
from xgpu.xdsl_extras.refusals import Refusal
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
        if unaligned := plan_unaligned(self.analysis, read, piece):
            return Step(DistributeUnalignedRead, op, (), unaligned)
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


class DistributeUnalignedRead(DistributionPattern[Operation]):
    """A shift waits for its loads, so it is put off until the tile is used."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        distribution, user = self.distribution, op.results[0].get_user_of_unique_use()
        threads = later = distribution.threads(rewriter, op)
        if isinstance(user, (ToLayoutOp, *WRITES)) and user.parent is op.parent:
            later = distribution.threads(Builder(InsertPoint.before(user)), op)
        for piece, step in distribution.take_work(op, type(self)):
            assert piece is not None
            runs = load_runs(threads, step.choice)
            distribution.values[piece] = assemble_runs(later, runs, register_type(piece.fragment))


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
    access, type = Access(place.origin, place.layout, limits), transfer.memref_type
    if not analysis.scope.is_workgroup:
        return (access if masks else _widest(analysis, transfer, access, None)), masks
    dims = any_padding_of(transfer.op) if not is_workgroup_memory(type) else ()
    dims = () if isinstance(transfer.op, WRITES) else dims
    access = clamped(access, [dim for dim in dims if dim != place.layout.rank - 1])
    start = start_divisor(transfer, analysis.congruences, place.origin, row_unit(transfer))
    strides = (stride_divisor(_known_type(transfer), cast(int, x.dim)) for x in access.clamps)
    start = gcd(start, *strides)
    if not masks:
        access = _widest(analysis, transfer, access, start)
    if not is_workgroup_memory(type) and (tried := _tried_wider(analysis, transfer, access, start)):
        return tried, masks
    return clamped(access, dims), masks


def plan_unaligned(analysis: Analysis, read: Transfer, piece: Piece) -> UnalignedAccess | None:
    """Whole runs, for a read that is marked for that and needs no guard."""
    size, kind = element_bytes(read.buffer), unaligned_of(read.op)
    if not (kind and size and analysis.scope.is_workgroup and can_flatten(read.memref_type)):
        return None
    (limits, masks), place = guards_of(read, piece), piece.through(read.view)
    whole = plan_access(read.memref_type, place.origin, place.layout)
    width = gcd(whole.width or 1, max(WIDEST_ACCESS // size, 1))
    access = clamped(whole._replace(limits=limits, width=width), any_padding_of(read.op))
    can_shift = size < WORD_BYTES <= width * size
    is_possible = can_shift if kind is Unaligned.SHIFTED else width > 1
    if not is_possible or access.limits or masks:
        return None
    return UnalignedAccess(read, access, [analysis.congruences.of(x).divisor for x in read.indices])


def _widest(analysis: Analysis, transfer: Transfer, access: Access, start: int | None) -> Access:
    def divisor_of(value: SSAValue | SizeOf) -> int:
        if isinstance(value, SizeOf):
            return row_unit(transfer) if value.dim == access.layout.rank - 1 else 1
        return analysis.congruences.of(value).divisor

    widest = plan_access(_known_type(transfer), *access[:3], start, divisor_of)
    return widest._replace(clamps=access.clamps)


def _known_type(transfer: Transfer) -> MemRefType:
    """One whose strides are known to divide those of the buffer."""
    type, unit = transfer.memref_type, row_unit(transfer)
    return type if unit == 1 else MemRefType(type.element_type, [*type.get_shape()[:-1], unit])


def _tried_wider(analysis: Analysis, transfer: Transfer, sure: Access, start: int) -> Access | None:
    """An access that is wider than can be proved safe, and so is tested for at run time."""
    whole = plan_access(_known_type(transfer), sure.origin, sure.layout, (), start)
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
    return sure._replace(
        width=width, alignment=alignment, is_tried=True, tests_alignment=needs_test
    )


def _may_be_aligned(analysis: Analysis, transfer: Transfer, access: Access, width: int) -> bool:
    """Whether every run starts on a multiple of its width, if the test in `access.py` passes."""
    buffer, type, congruences = transfer.buffer, transfer.memref_type, analysis.congruences
    strides = (strides_and_offset(type) or ((),))[0]
    moves = [*moves_of(access.layout), *enumerate(access.origin)]
    moves += [(cast(int, each.dim), 1) for each in access.clamps]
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
