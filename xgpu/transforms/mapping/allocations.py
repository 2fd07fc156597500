"""Gives the buffers that a kernel allocates a place: workgroup memory, or a thread's stack."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FixedBitwidthType,
    IndexType,
    MemRefType,
    ModuleOp,
    NoneAttr,
    i8,
)
from xdsl.ir import Attribute, Operation, SSAValue, Use
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import BUFFER_ALIGNMENT
from xgpu.analysis.intervals import upper_bound
from xgpu.analysis.memory_effects import LOADS, STORES
from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr, is_workgroup_memory
from xgpu.dialects.linalg import STRUCTURED_OPS
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.mapping.teams import Kernel, Team, kernels_in
from xgpu.transforms.sinking import VIEWS
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span

Allocation = memref.AllocOp | memref.AllocaOp

_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)
_TAKE_ANY_SPACE = (*LOADS, *STORES, "memref.copy", "memref.dim", "memref.atomic_rmw")
_PRODUCTS = ("vector.contract", "vector.multi_reduction")


@dataclass(frozen=True, kw_only=True)
class PlaceBuffersPass(ModulePass):
    """Takes a kernel's temporary buffers off the heap, which kernels lack.

    A tile that all lanes of a subgroup use alike, such as a padded operand, goes to workgroup
    memory, where matrix units can reach it. Any other `memref.alloc` becomes a `memref.alloca`.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-place-buffers"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        subgroups = [Team(kernel, chip, chip.subgroup_size) for kernel in kernels_in(op)]
        tiles = {tile: team for team in subgroups for tile in _candidate_tiles(team)}
        for tile in _used_alike(op, list(tiles), chip.subgroup_size):
            share_buffer(tile, tiles[tile])
        for team in subgroups:
            for allocation in _allocations(team.kernel):
                if not is_workgroup_memory(_type_of(allocation)):
                    _move_to_stack(allocation, team)
                elif allocation.dynamic_sizes and _most_bytes(allocation) is not None:
                    share_buffer(allocation, team.of(None))


def share_buffer(op: Allocation, team: Team) -> None:
    """Gives each team one such buffer in workgroup memory."""
    type = _in_space(_type_of(op), _WORKGROUP)
    teams = (team.workgroup_size or team.chip.max_threads) // team.width if team.width else 1
    if teams == 1 and type.has_static_shape():
        if type == op.memref.type:
            return
        new = memref.AllocOp([], [], type, op.properties.get("alignment"))
    elif (size := _most_bytes(op)) is None:
        message = "needs workgroup memory, which takes a plain layout and a size with a known limit"
        raise LocatedError.at(op, f"'{op.name}' op {message}")
    else:
        b, alignment = team.builder(op), _alignment(op)
        pool = b.add(memref.AllocOp.get(i8, alignment, [teams * size], memory_space=_WORKGROUP))
        if team.width not in (None, 1):
            team.rely_on_subgroup_size()
        start = team.thread(b) // team.width * size if team.width else 0
        new = memref.ViewOp(pool.memref, b.value(start), op.dynamic_sizes, type)
    _replace(op, new)


def _move_to_stack(op: Allocation, team: Team) -> None:
    type = _type_of(op)
    if op.dynamic_sizes and (size := _most_bytes(op)) is not None:
        b = team.builder(op)
        stack = memref.AllocaOp.get(i8, _alignment(op), [size], memory_space=type.memory_space)
        _replace(op, memref.ViewOp(b.add(stack).memref, b.value(0), op.dynamic_sizes, type))
    elif isinstance(op, memref.AllocOp):
        same = {"operands": op.operands, "properties": dict(op.properties)}
        _replace(op, memref.AllocaOp.create(result_types=[type], **same))


def _replace(op: Allocation, new: Operation) -> None:
    """The views of the buffer follow it to its new memory space."""
    old_space, space = _type_of(op).memory_space, _type_of(new).memory_space
    uses = list(_uses_through_views(op.memref))
    escapes = [use for use in uses if not _follows_buffer(use)]
    # All iterations of a loop get the same memory, and a private pointer cannot reach it.
    may_escape = _is_outermost(op) and old_space in (space, NoneAttr())
    if escapes and space == _WORKGROUP and not may_escape:
        user = escapes[0].operation
        message = "hands on a buffer that the kernel allocates in a loop or in private memory"
        raise LocatedError.at(user, f"'{user.name}' op {message}")
    inherit_span(new, op)
    Rewriter.replace_op(op, new)
    for user in (use.operation for use in uses):
        if isinstance(user, memref.DeallocOp):
            Rewriter.erase_op(user)
        elif user.name in VIEWS and user.results and old_space != space:
            Rewriter.replace_value_with_new_type(user.results[0], _in_space(_type_of(user), space))
    for use in escapes if old_space != space else ():
        value = use.operation.operands[use.index]
        generic = memref.MemorySpaceCastOp(
            value, _in_space(cast(MemRefType, value.type), old_space)
        )
        Rewriter.insert_op(generic, InsertPoint.before(use.operation))
        use.operation.operands[use.index] = generic.dest


def _uses_through_views(buffer: SSAValue) -> Iterator[Use]:
    views = [buffer]
    for view in views:
        for use in view.uses:
            yield use
            if use.operation.name in VIEWS and _follows_buffer(use):
                views += use.operation.results


def _follows_buffer(use: Use) -> bool:
    """Whether the op works in any memory space, and keeps nothing of the buffer for later."""
    op = use.operation
    if op.name in VIEWS:
        return all(isinstance(type, MemRefType) for type in op.result_types)
    is_stored = isinstance(op, memref.StoreOp) and use.index == 0
    is_access = op.name in _TAKE_ANY_SPACE or isinstance(op, (memref.DeallocOp, *STRUCTURED_OPS))
    return is_access and not is_stored


def _is_outermost(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is None or isinstance(parent, Kernel) or parent.name == "scf.forall"


def _allocations(kernel: Kernel) -> list[Allocation]:
    return [op for op in kernel.walk() if isinstance(op, Allocation)]


def _candidate_tiles(team: Team) -> Iterator[Allocation]:
    """The private buffers that vectors are read from, while the chip's memory holds them."""
    allocations = _allocations(team.kernel)
    if not allocations or not any(op.name in _PRODUCTS for op in team.kernel.walk()):
        return
    shared = [op for op in allocations if is_workgroup_memory(_type_of(op))]
    room = team.chip.static_shared_bytes - sum(_most_bytes(op) or 0 for op in shared)
    for op in allocations:
        uses, size = list(_uses_through_views(op.memref)), _most_bytes(op)
        is_read = any(use.operation.name == "vector.transfer_read" for use in uses)
        is_private = not is_workgroup_memory(_type_of(op))
        if is_private and is_read and size and team.workgroup_size and all(map(_is_plain, uses)):
            size *= team.workgroup_size // team.chip.subgroup_size
            if 0 < size <= room:
                room -= size
                yield op


def _is_plain(use: Use) -> bool:
    return _follows_buffer(use) and use.operation.name != "memref.atomic_rmw"


def _used_alike(root: Operation, tiles: list[Allocation], lanes: int) -> Sequence[Allocation]:
    """By induction: the lanes' copies stay equal if equal copies make the lanes act alike."""
    while tiles:
        with _as_if_shared(tiles):
            uniformity = Uniformity(ValueFlow(root), lanes)
            kept = [
                tile
                for tile in tiles
                if all(
                    uniformity.divergent_parent(op) is None
                    and not any(uniformity.varies(x) for inner in op.walk() for x in inner.operands)
                    for op in (tile, *(use.operation for use in _uses_through_views(tile.memref)))
                )
            ]
        if len(kept) == len(tiles):
            break
        tiles = kept
    return tiles


@contextmanager
def _as_if_shared(tiles: Sequence[Allocation]) -> Generator[None]:
    types = [_type_of(tile) for tile in tiles]
    for tile, type in zip(tiles, types, strict=True):
        Rewriter.replace_value_with_new_type(tile.memref, _in_space(type, _WORKGROUP))
    yield
    for tile, type in zip(tiles, types, strict=True):
        Rewriter.replace_value_with_new_type(tile.memref, type)


def _most_bytes(op: Allocation) -> int | None:
    """Rounded up to the alignment. None if there is no limit, or a view cannot stand for it."""
    type, dynamic = _type_of(op), iter(op.dynamic_sizes)
    sizes = [upper_bound(next(dynamic) if n == DYNAMIC_INDEX else n) for n in type.get_shape()]
    element = type.element_type
    is_scalar = isinstance(element, FixedBitwidthType | IndexType)
    if None in sizes or not is_scalar or not isinstance(type.layout, NoneAttr):
        return None
    each = 1 << (element.compile_time_size - 1).bit_length()
    size = prod(max(cast(int, size), 1) for size in sizes) * each
    return -(-size // _alignment(op)) * _alignment(op)


def _alignment(op: Allocation) -> int:
    return max(alignment_of(op) or 1, BUFFER_ALIGNMENT)


def _type_of(op: Operation) -> MemRefType:
    return cast(MemRefType, op.results[0].type)


def _in_space(type: MemRefType, space: Attribute) -> MemRefType:
    return MemRefType(type.element_type, type.shape, type.layout, space)
