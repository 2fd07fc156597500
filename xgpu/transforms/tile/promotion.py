"""The pass `xgpu-promote-operands`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from xdsl.context import Context
from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    ModuleOp,
    UnitAttr,
    VectorType,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.operand_reads import OperandRead, operand_reads, padding_of
from xgpu.analysis.transfers import transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr
from xgpu.dialects.tile import ANY_PADDING, CopyOp, LayoutAttr
from xgpu.dialects.tile.hints import ALIGNED_ROWS, PADS_START
from xgpu.dialects.vector import GatherOp, TransposeOp
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.coalescing import coalesced_layout
from xgpu.hardware.copy_layouts import copy_layout, gathering_layout
from xgpu.hardware.layouts import Digit
from xgpu.hardware.staging import WIDEST_ACCESS, WORD_BYTES
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.transforms.tile.block_size import choose_subgroups
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import builder_before
from xgpu.transforms.tile.room import Room, bytes_in
from xgpu.xdsl_extras.positions import inherit_span

_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)


@dataclass(frozen=True, kw_only=True)
class PromoteOperandsPass(ModulePass):
    """Takes the operands of a tile kernel's matrix products through workgroup memory.

    A read or a gather from global memory that reaches a product, through elementwise ops and views,
    becomes a `tile.copy` and a read of the copy. K is made contiguous there if the chip cannot load
    it otherwise. Reads in loops come first, and one for which there is no room stays as it is.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-promote-operands"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, flow = chip_option(op, self.chip), ValueFlow(op)
        for kernel in tile_kernels(flow):
            if len(kernel.regions[0].blocks) == 1 and (promotions := _plan(flow, kernel, chip)):
                pattern = PromoteRead(promotions, chip, choose_subgroups(kernel, chip))
                for read in promotions:
                    pattern.match_and_rewrite(read, PatternRewriter(read))


class _Promotion(NamedTuple):
    read: OperandRead
    order: Sequence[int]
    """The vector's dimension for each of the buffer's."""
    allocation: memref.AllocOp


@dataclass
class PromoteRead(RewritePattern):
    promotions: dict[Operation, _Promotion]
    chip: Chip
    subgroups: int

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        read, order, allocation = self.promotions[op]
        buffer, type = allocation.memref, cast(VectorType, op.results[0].type)
        b = builder_before(op)
        origin, tile = b.values([0] * len(order)), _tile_type(read, order)
        if isinstance(op, GatherOp):
            positions, mask = (_turned(b, each, order) for each in (op.indices, op.mask))
            padding = b.constant(cast(Attribute, padding_of(op)))
            copy = CopyOp(
                op.base, [positions], padding, mask, buffer, origin, tile, None, [True] * len(order)
            )
        else:
            transfer = transfer_of(op)
            padding = (
                op.padding if isinstance(op, vector.TransferReadOp) else b.zero(type.element_type)
            )
            copy = CopyOp(
                *(transfer.buffer, transfer.indices, padding, transfer.mask, buffer, origin),
                tile,
                [read.dims[dim] for dim in order],
                [transfer.claimed_in_bounds[dim] for dim in order],
            )
        copy.layout = self._layout(read, order)
        if ALIGNED_ROWS in op.attributes:
            copy.aligned_rows = UnitAttr()
        copy.attributes |= {
            x: y for x, y in op.attributes.items() if x in (ANY_PADDING, PADS_START)
        }
        dims = (
            AffineExpr.dimension(order.index(dim)) if dim in order else AffineExpr.constant(0)
            for dim in range(type.get_num_dims())
        )
        map = AffineMapAttr(AffineMap(len(order), 0, tuple(dims)))
        in_bounds = ArrayAttr([BoolAttr.from_bool(True)] * type.get_num_dims())
        new = vector.TransferReadOp(buffer, origin, padding, type, in_bounds, map)
        for each in copy, new:
            inherit_span(each, op)
        rewriter.replace(op, [copy, new])

    def _layout(self, read: OperandRead, order: Sequence[int]) -> LayoutAttr | None:
        """For a copy that turns the tile, or cannot be asynchronous. Others are just coalesced."""
        contiguous, last, chip = read.contiguous, order[-1], self.chip
        if contiguous is None:
            shape = _tile_type(read, order).get_shape()
            return LayoutAttr(
                coalesced_layout(shape, Digit(1, 0, 1), chip.subgroup_size, self.subgroups)
            )
        if not order[1:] or (contiguous == last and chip.has_async_copy):
            return None
        rows, shape = order[-2] if contiguous == last else contiguous, read.type.get_shape()
        sides, size = (shape[rows], shape[last]), read.element_bytes
        if read.has_runs or contiguous == last:
            layout = copy_layout(sides, int(contiguous == last), size, chip, self.subgroups)
        else:
            layout = gathering_layout(sides, size, chip, self.subgroups)
        return layout and LayoutAttr(layout.remap((order.index(rows), len(order) - 1), len(order)))


def _plan(flow: ValueFlow, kernel: Operation, chip: Chip) -> dict[Operation, _Promotion]:
    """Also allocates the buffers, in the kernel's body, around the ops that will use them."""
    if not (reads := operand_reads(flow, kernel)):
        return {}
    room, chosen = Room(kernel, chip), list[tuple[OperandRead, Operation, Operation]]()
    for read in sorted(reads, key=lambda each: room.outermost(each.op) is each.op):
        span = room.span(read.op, read.last_user)
        if (size := bytes_in(_tile_type(read, _order(read, chip)))) <= room.free(span):
            room.take(span, size)
            chosen.append((read, room.outermost(read.op), room.outermost(read.last_user)))
    promotions: dict[Operation, _Promotion] = {}
    for read, first, last in chosen:
        type, body = _tile_type(read, order := _order(read, chip)), kernel.regions[0].block
        allocation = memref.AllocOp.get(
            type.element_type, WIDEST_ACCESS, type.get_shape(), memory_space=_WORKGROUP
        )
        inherit_span(allocation, read.op)
        body.insert_op_before(allocation, first)
        body.insert_op_after(memref.DeallocOp.get(allocation), last)
        promotions[read.op] = _Promotion(read, order, allocation)
    return promotions


def _order(read: OperandRead, chip: Chip) -> list[int]:
    """That of the source, unless a register holds neighbours along K that no load can gather.

    Elements that are loaded one by one may as well be stored along K.
    """
    size, contiguous = read.element_bytes, read.contiguous
    loads_either_way = size >= WORD_BYTES or (chip.vendor is Vendor.NVIDIA and size == 2)
    last = contiguous if loads_either_way and read.has_runs else read.k
    return sorted(read.dims, key=lambda dim: (dim == last, dim == contiguous, read.dims[dim]))


def _tile_type(read: OperandRead, order: Sequence[int]) -> VectorType:
    return VectorType(read.type.element_type, [read.type.get_shape()[dim] for dim in order])


def _turned(b: KernelBuilder, tile: SSAValue, order: Sequence[int]) -> SSAValue:
    return tile if sorted(order) == order else b.add(TransposeOp(tile, order)).result
