"""The pass `xgpu-promote-operands`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from xdsl.context import Context
from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    BoolAttr,
    IntegerType,
    MemRefType,
    ModuleOp,
    UnitAttr,
    VectorType,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.products import find_sums_of_products
from xgpu.analysis.transfers import READS, Buffers, Transfer, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr, is_workgroup_memory
from xgpu.dialects.tile import ANY_PADDING, CopyOp, LayoutAttr
from xgpu.dialects.tile.hints import ALIGNED_ROWS
from xgpu.dialects.vector import MaskOp
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.copy_layouts import copy_layout
from xgpu.hardware.staging import WIDEST_ACCESS, WORD_BYTES
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.tile.block_size import choose_subgroups
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import builder_before
from xgpu.transforms.tile.room import Room, bytes_in
from xgpu.xdsl_extras.positions import inherit_span

_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)
_MAX_OPS = 32
"""How many ops an operand is followed through. The limit keeps the time linear."""


@dataclass(frozen=True, kw_only=True)
class PromoteOperandsPass(ModulePass):
    """Takes the operands of a tile kernel's matrix products through workgroup memory.

    A read from global memory that reaches a product, through elementwise ops and views, becomes a
    `tile.copy` and a read of the copy. K is made contiguous there if the chip cannot load it
    otherwise. Reads in loops come first, and one for which there is no room stays as it is.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-promote-operands"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        for kernel in tile_kernels(ValueFlow(op)):
            if len(kernel.regions[0].blocks) == 1 and (promotions := _plan(kernel, chip)):
                pattern = PromoteRead(promotions, chip, choose_subgroups(kernel, chip))
                for read in promotions:
                    pattern.match_and_rewrite(read, PatternRewriter(read))


class _Promotion(NamedTuple):
    order: Sequence[int]
    """The vector's dimension for each of the buffer's."""
    allocation: memref.AllocOp


@dataclass
class PromoteRead(RewritePattern):
    promotions: dict[Operation, _Promotion]
    chip: Chip
    subgroups: int

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        read, (order, allocation) = transfer_of(op), self.promotions[op]
        buffer, type = allocation.memref, cast(VectorType, read.vector.type)
        b = builder_before(op)
        is_transfer = isinstance(op, vector.TransferReadOp)
        padding = op.padding if is_transfer else b.zero(type.element_type)
        origin = b.values([0] * len(order))
        copy = CopyOp(
            *(read.buffer, read.indices, padding, read.mask, buffer, origin),
            _tile_type(read, order),
            [cast(int, read.view.dims[dim]) for dim in order],
            [read.claimed_in_bounds[dim] for dim in order],
        )
        copy.layout = self._layout(read, order)
        if ALIGNED_ROWS in op.attributes:
            copy.aligned_rows = UnitAttr()
        if ANY_PADDING in op.attributes:
            copy.attributes[ANY_PADDING] = op.attributes[ANY_PADDING]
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

    def _layout(self, read: Transfer, order: Sequence[int]) -> LayoutAttr | None:
        """For a copy that turns the tile, or cannot be asynchronous. Others are just coalesced."""
        contiguous, last = read.contiguous_dim(), order[-1]
        if contiguous is None or (contiguous == last and self.chip.has_async_copy):
            return None
        rows, shape = order[-2] if contiguous == last else contiguous, shape_of(read.vector)
        sides, size = (shape[rows], shape[last]), _element_bytes(read)
        layout = copy_layout(sides, int(contiguous == last), size, self.chip, self.subgroups)
        return layout and LayoutAttr(layout.remap((order.index(rows), len(order) - 1), len(order)))


def _plan(kernel: Operation, chip: Chip) -> dict[Operation, _Promotion]:
    """Also allocates the buffers, in the kernel's body, around the ops that will use them."""
    buffers, operands = Buffers(), dict[Operation, tuple[int | None, Operation]]()
    for sums in find_sums_of_products(kernel):
        for value, loops in sums.operands if sums.is_matrix_product() else ():
            k = max(reversed(sums.reductions), key=lambda loop: sums.loops[loop].size)
            for read, dim in _reads_behind(value, loops.index(k)):
                if kernel.is_ancestor(read) and _can_promote(transfer_of(read), buffers):
                    operands[read] = dim, sums.op if sums.op.parent is read.parent else read
    if not operands:
        return {}
    room, chosen = Room(kernel, chip), list[tuple[Operation, Sequence[int], Operation, Operation]]()
    for op in sorted(operands, key=lambda op: room.outermost(op) is op):
        (k, last), read = operands[op], transfer_of(op)
        order, span = _order(read, k, chip), room.span(op, last)
        if (size := bytes_in(_tile_type(read, order))) <= room.free(span):
            room.take(span, size)
            chosen.append((op, order, room.outermost(op), room.outermost(last)))
    promotions: dict[Operation, _Promotion] = {}
    for op, order, first, last in chosen:
        type, body = _tile_type(transfer_of(op), order), kernel.regions[0].block
        allocation = memref.AllocOp.get(
            type.element_type, WIDEST_ACCESS, type.get_shape(), memory_space=_WORKGROUP
        )
        inherit_span(allocation, op)
        body.insert_op_before(allocation, first)
        body.insert_op_after(memref.DeallocOp.get(allocation), last)
        promotions[op] = _Promotion(order, allocation)
    return promotions


def _reads_behind(operand: SSAValue, k: int) -> Iterator[tuple[Operation, int | None]]:
    """Each with its dimension that is K."""
    sources: list[tuple[SSAValue, int | None]] = [(operand, k)]
    for value, dim in sources:  # The list grows as it is read.
        if not isinstance(op := value.owner, Operation) or len(sources) > _MAX_OPS:
            continue
        if isinstance(op, READS):
            yield op, dim
        elif view := view_of(op):
            sources.append((view.source, None if dim is None else view.dims[dim]))
        elif is_elementwise(op):
            sources += [(each, dim) for each in op.operands if isinstance(each.type, VectorType)]


def _can_promote(read: Transfer, buffers: Buffers) -> bool:
    type, element = read.buffer.type, cast(VectorType, read.vector.type).element_type
    return (
        isinstance(type, MemRefType)
        and not (is_workgroup_memory(type) or buffers.is_private(read.buffer))
        and not isinstance(read.op.parent_op(), MaskOp)
        and isinstance(element, AnyFloat | IntegerType)
        and element == type.element_type
        and element.bitwidth in (8, 16, 32, 64)
        and not cast(VectorType, read.vector.type).get_num_scalable_dims()
        and all(dim is None or dim >= 0 for dim in read.view.dims)
        and sum(shape_of(read.vector)[dim] > 1 for dim in _moved_dims(read)) >= 2
    )


def _order(read: Transfer, k: int | None, chip: Chip) -> list[int]:
    """That of the source, unless a register holds neighbours along K that no load can gather."""
    size, contiguous = _element_bytes(read), read.contiguous_dim()
    loads_either_way = size >= WORD_BYTES or (chip.vendor is Vendor.NVIDIA and size == 2)
    last = contiguous if loads_either_way else k
    return sorted(
        _moved_dims(read), key=lambda dim: (dim == last, dim == contiguous, read.view.dims[dim])
    )


def _moved_dims(read: Transfer) -> list[int]:
    return [own for own, dim in enumerate(read.view.dims) if dim is not None]


def _element_bytes(read: Transfer) -> int:
    return cast(IntegerType, read.memref_type.element_type).size


def _tile_type(read: Transfer, order: Sequence[int]) -> VectorType:
    shape = shape_of(read.vector)
    return VectorType(read.memref_type.element_type, [shape[dim] for dim in order])
