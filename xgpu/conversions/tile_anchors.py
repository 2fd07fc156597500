"""The pass `xgpu-set-layouts`. It asks the layout analysis, and so lives beside the engine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, VectorType, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import element_bytes
from xgpu.analysis.products import find_contractions
from xgpu.analysis.transfers import READS, WRITES, Buffers, Transfer, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of
from xgpu.conversions.vector_to_gpu import backend_in_registers
from xgpu.conversions.vector_to_gpu.workgroups import WorkgroupConversion
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.tile import SUBGROUPS, ToLayoutOp
from xgpu.dialects.vector import MaskOp, MultiDimReductionOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.coalescing import (
    coalesced_layout,
    copies_in,
    is_far_worse,
    layout_in_lines,
    wastes_sectors,
    widest_run,
)
from xgpu.hardware.layouts import Layout, merged
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.tile.block_size import choose_subgroups
from xgpu.transforms.tile.decomposition import decompose
from xgpu.transforms.tile.kernels import tile_kernels, uses_tma
from xgpu.transforms.tile.room import Room
from xgpu.transforms.tile.stages import room_beside_stages
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.refusals import Refusal

_FEWEST_BYTES = 1024
"""A smaller tile is not worth the barriers of a trip through workgroup memory."""


@dataclass(frozen=True, kw_only=True)
class SetLayoutsPass(ModulePass):
    """Writes the layouts that a tile kernel would get into it, as `tile.to_layout` anchors.

    It anchors products, reduced vectors, and what is read from or written to global memory. A
    transfer whose layout would scatter its accesses, or fetch each element for several threads,
    gets a coalesced layout, so that the tile changes layout on the chip. Anchors that are there
    stay, and so do the transfers that follow them.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: as for `convert-vector-to-gpu`.
    - `only-coalescing`: leave out the anchors that only say what would happen anyway.
    """

    name = "xgpu-set-layouts"

    chip: str = "sm_80"
    allow_tf32: bool = False
    only_coalescing: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        for kernel in (kernels := tile_kernels(ValueFlow(op))):
            decompose(kernel)
        flow, anchors = ValueFlow(op), dict[Operation, tuple[int, list[_Anchors]]]()
        for kernel in (each for each in kernels if len(each.regions[0].blocks) == 1):
            if uses_tma(kernel):
                continue  # Its stages have taken the memory through which a layout would change.
            with suppress(Refusal):  # The conversion will say why.
                backend = backend_in_registers(chip, self.allow_tf32)
                chooser = _Chooser(WorkgroupConversion(flow, kernel, chip, backend), chip)
                anchors[kernel] = chooser.subgroups, list(chooser.anchors(self.only_coalescing))
        for kernel, (subgroups, chosen) in anchors.items():
            for each in chosen:
                _insert(each)
            if chosen:
                kernel.attributes.setdefault(SUBGROUPS, IntegerAttr(subgroups, i64))


class _Anchors(NamedTuple):
    op: Operation
    layouts: Sequence[Layout]
    """One after the other."""
    operand: int | None = None
    """With None they are on the op's result."""


class _Chooser:
    def __init__(self, conversion: WorkgroupConversion, chip: Chip):
        self._conversion, self._chip, self._buffers = conversion, chip, Buffers()
        self._kernel, self._tilings = conversion.kernel, conversion.tilings
        self.subgroups = choose_subgroups(self._kernel, chip)
        anchored = (op.result for op in self._kernel.walk() if isinstance(op, ToLayoutOp))
        self._users_layouts = {_plain(self._tilings[each].block) for each in anchored}

    def anchors(self, only_coalescing: bool) -> Iterator[_Anchors]:
        products = {each.op for each in find_contractions(self._kernel)}
        for op in self._kernel.regions[0].walk():
            if isinstance(op.parent_op(), MaskOp):
                continue
            if isinstance(op, (*READS, *WRITES)):
                yield from self._of_transfer(transfer_of(op), only_coalescing)
            elif only_coalescing:
                continue
            elif op in products:
                if (tiling := self._tilings.get(op.results[0])) and _is_open(op.results[0]):
                    yield _Anchors(op, [tiling.block])
            elif isinstance(op, MultiDimReductionOp) and not _is_anchor(op.source):
                yield _Anchors(op, [self._tilings.for_memory(op.source).block], 0)

    def _of_transfer(self, transfer: Transfer, only_coalescing: bool) -> Iterator[_Anchors]:
        op, value, type = transfer.op, transfer.vector, transfer.buffer.type
        is_read, shape = isinstance(op, READS), shape_of(value)
        if not isinstance(type, MemRefType) or is_workgroup_memory(type) or not shape:
            return
        if self._buffers.is_private(transfer.buffer):
            return
        if not _is_open(value) if is_read else _is_anchor(value):
            return
        better = self._coalesced(transfer)
        if only_coalescing and better is None:
            return
        if is_read:
            own = self._wanted.get(value)
        else:
            own = self._tilings.for_memory(value, transfer.contiguous_dim()).block
        if own is None or not own.is_dense():
            return
        is_ours = _plain(own) not in self._users_layouts
        if better and is_ours and _gains(transfer, own, better, self._chip):
            threads = self._chip.subgroup_size, self.subgroups
            if own.run.dim != better.run.dim and own == coalesced_layout(shape, own.run, *threads):
                # More lanes down a column would meet in a bank, however the rows were stored.
                own = layout_in_lines(shape, own.run, *threads)
            # Without the second anchor, all that is computed from a read would take the first.
            yield _Anchors(op, [better, own]) if is_read else _Anchors(op, [better], 0)
        elif not only_coalescing:
            yield _Anchors(op, [own], None if is_read else 0)

    def _coalesced(self, transfer: Transfer) -> Layout | None:
        """For a tile that is large enough, and for which workgroup memory has room."""
        shape, dim = shape_of(transfer.vector), transfer.contiguous_dim()
        size = element_bytes(transfer.buffer)
        if dim is None or size is None or None in transfer.view.dims:
            return None
        at_once = min(prod(shape) * size, self._chip.shared_memory_bytes // 2)
        if not _FEWEST_BYTES <= at_once <= self._room.free(self._room.span(transfer.op)):
            return None
        run = widest_run(shape, dim, size)
        return coalesced_layout(shape, run, self._chip.subgroup_size, self.subgroups)

    @cached_property
    def _room(self) -> Room:
        return room_beside_stages(self._conversion.flow, self._kernel, self._chip)

    @cached_property
    def _wanted(self) -> dict[SSAValue, Layout]:
        """The layout of each read that all of its users want alike."""
        layouts = defaultdict[SSAValue, set[Layout]](set)
        for piece in self._conversion.planned().plan.pieces:
            if isinstance(piece.value.owner, READS):
                layouts[piece.value].add(_simplified(piece.layout))
        return {
            value: layout
            for value, (layout, *others) in layouts.items()
            if not others and layout.rank == len(shape_of(value))
        }


def _gains(transfer: Transfer, own: Layout, coalesced: Layout, chip: Chip) -> bool:
    size = element_bytes(transfer.buffer) or 1
    if isinstance(transfer.op, READS) and copies_in(own) > copies_in(coalesced):
        return True
    if prod(shape_of(transfer.vector)) * size > chip.shared_memory_bytes // 2:
        # It would go through workgroup memory in rounds, which costs more than narrow accesses.
        return wastes_sectors(own, coalesced, size)
    return is_far_worse(own, coalesced, size)


def _simplified(layout: Layout) -> Layout:
    """A broadcast may ask for copies in registers, which an anchor cannot state."""
    return layout._replace(registers=merged(x for x in layout.registers if x.dim is not None))


def _plain(layout: Layout) -> Layout:
    """Without the registers that only repeat it."""
    return Layout(layout.rank, (layout.run,), merged(layout.lanes), merged(layout.subgroups))


def _is_anchor(value: SSAValue) -> bool:
    return isinstance(value.owner, ToLayoutOp)


def _is_open(value: SSAValue) -> bool:
    """Whether it is a tile that the user has not anchored."""
    is_anchored = any(isinstance(use.operation, ToLayoutOp) for use in value.uses)
    return isinstance(value.type, VectorType) and not is_anchored


def _insert(anchors: _Anchors) -> None:
    op, layouts, operand = anchors
    value = op.results[0] if operand is None else op.operands[operand]
    uses = [(x.operation, x.index) for x in value.uses] if operand is None else [(op, operand)]
    new: list[Operation] = []
    for layout in map(_simplified, layouts):
        if not (isinstance(value.owner, ToLayoutOp) and value.owner.layout.data == layout):
            new.append(anchor := ToLayoutOp(value, layout))
            inherit_span(anchor, op)
            value = anchor.result
    Rewriter.insert_op(new, InsertPoint.after(op) if operand is None else InsertPoint.before(op))
    for user, index in uses:
        user.operands[index] = value
