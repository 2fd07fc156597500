"""Shares the workgroup memory out among the stages of the operands and the slots of the stores."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import code_of
from xgpu.analysis.views import shape_of
from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr
from xgpu.dialects.vector import MultiDimReductionOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.wgmma import (
    ENOUGH_STAGES,
    FEW_STAGES,
    MOST_STAGES,
    PANEL_ALIGNMENT,
    ROWS,
    SLOTS,
    SUBGROUP_ROWS,
    WARPGROUP,
    room_for_buffers,
)
from xgpu.transforms.tile.dependences import stages_of
from xgpu.transforms.tile.hopper.matrices import Matrix, NoWgmma
from xgpu.transforms.tile.hopper.operands import Home, Product
from xgpu.transforms.tile.hopper.selection import Selection, Store
from xgpu.transforms.tile.loops import STAGES
from xgpu.xdsl_extras.positions import inherit_span

_WIDEST_ELEMENT = 8
_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)


class Shares(NamedTuple):
    buffers: Sequence[tuple[Sequence[Matrix], int]]
    """The loads into each, and its stages."""
    slots: int
    """For each subgroup and store. With none, the threads store for themselves."""


class _Choice(NamedTuple):
    workgroups: int
    """On one multiprocessor."""
    stages: int
    outer_stages: int
    """Of what is loaded outside the loops. With two, the next tile's comes early."""
    slots: int
    loads_all: bool
    """Whether TMA also loads the tiles that are no operands."""

    @property
    def merit(self) -> tuple[int, ...]:
        needed = self.slots > 0, min(self.stages, FEW_STAGES), self.loads_all
        wanted = min(self.stages, ENOUGH_STAGES), self.workgroups, self.slots, self.outer_stages
        return *needed, *wanted, self.stages


def share_memory(selection: Selection, chip: Chip) -> Shares:
    """Raises `NoWgmma`."""
    slot = sum(
        prod(staging_shape(selection, x, 1)) * x.matrix.element_bytes for x in selection.stores
    )
    others = _other_bytes(selection)
    # A lone warpgroup leaves room for a second workgroup, which runs while it stores its result.
    workgroups = (1, 2) if selection.arrangement.warpgroups == 1 else (1,)
    options = product(
        workgroups, range(2, MOST_STAGES + 1), (1, 2), range(SLOTS + 1), (False, True)
    )
    for choice in sorted(map(_Choice._make, options), key=lambda x: x.merit, reverse=True):
        loads = *selection.loads, *(selection.other_loads if choice.loads_all else ())
        buffers = [(each, _stages(each, choice)) for each in loads]
        rings = (stages * each[0].bytes for each, stages in buffers)
        size = sum(map(_aligned, (*rings, slot * choice.slots))) + others
        if size <= room_for_buffers(chip, choice.workgroups):
            return Shares(buffers, choice.slots)
    raise NoWgmma(selection.host.kernel, "has no room for its stages in workgroup memory")


def staging_shape(selection: Selection, store: Store, slots: int) -> tuple[int, ...]:
    return selection.arrangement.warpgroups * WARPGROUP, slots, SUBGROUP_ROWS, store.columns


def rewritten_stages(product: Product) -> int:
    return product.kind.rewritten_stages if isinstance(product.op.parent_op(), scf.ForOp) else 1


def allocate(user: Operation, element: Attribute, shape: Sequence[int]) -> SSAValue:
    """For as long as the kernel runs, since producer and consumer are at different places in it."""
    allocation = memref.AllocOp.get(element, PANEL_ALIGNMENT, shape, memory_space=_WORKGROUP)
    inherit_span(allocation, user)
    ops = cast(Operation, code_of(user)).regions[0].block.ops
    Rewriter.insert_op(allocation, InsertPoint.before(next(x for x in ops if not is_preamble(x))))
    return allocation.memref


def is_preamble(op: Operation) -> bool:
    """Whether it may stand at the start of a kernel, for all its tiles and subgroups."""
    return op.name in ("arith.constant", "memref.alloc")


def stages_in(buffer: SSAValue) -> int:
    return cast(MemRefType, buffer.type).get_shape()[0]


def _stages(loads: Sequence[Matrix], choice: _Choice) -> int:
    parents = (each.transfer.op.parent_op() for each in loads)
    loops = (each for each in parents if isinstance(each, scf.ForOp))
    wanted = (stages_of(x) if STAGES in x.attributes else choice.stages for x in loops)
    # Of loads that take turns, the consumer may await one before it has released another.
    return max(max(wanted, default=choice.outer_stages), min(len(loads), 2))


def _other_bytes(selection: Selection) -> int:
    rewritten = (
        _aligned(rewritten_stages(x) * prod(shape_of(operand.value)) * x.kind.input_bytes)
        for x in selection.products
        for operand, home in zip((x.a, x.b), x.homes, strict=True)
        if home is Home.REWRITTEN
    )
    warpgroups = selection.arrangement.warpgroups
    return sum(rewritten) + sum(_reduction_bytes(op, warpgroups) for op in selection.reductions)


def _reduction_bytes(op: MultiDimReductionOp, warpgroups: int) -> int:
    """For a part of the result from each subgroup, and for the result to change its layout."""
    shape, dims = shape_of(op.source), op.reduction_dims.get_values()
    stays_in_subgroups = dims == (1,) and shape[0] % (warpgroups * ROWS) == 0
    parts = 0 if stays_in_subgroups else warpgroups * WARPGROUP
    return (parts + 1) * max(shape) * _WIDEST_ELEMENT


def _aligned(size: int) -> int:
    return size + -size % PANEL_ALIGNMENT
