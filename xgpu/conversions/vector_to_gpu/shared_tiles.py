"""Which transfers the lanes will share under a plan, so that barriers can be put between them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from xdsl.ir import Operation, SSAValue

from xgpu.analysis import places
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.insertions import insertion_of
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import view_of
from xgpu.conversions.distribution.pieces import Fragment, Piece, Step
from xgpu.conversions.distribution.planner import Plan
from xgpu.conversions.vector_to_gpu.groups import Group
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import Point


def shared_tiles(
    flow: ValueFlow, plan: Plan, groups: Sequence[Group]
) -> dict[Operation, places.Tiling | None]:
    """Each with its tiling, if that gives every element to one lane."""
    loads = (
        (x.op, piece)
        for piece, x in plan.pieces.items()
        if isinstance(x, Step) and isinstance(x.op, READS)
    )
    stores = ((root.op, root.inputs[0]) for root in plan.roots if isinstance(root.op, WRITES))
    tiles: dict[Operation, places.Tiling | None] = {}
    for op, piece in chain(loads, stores):
        tiling = _tiling(op, piece)
        tiles[op] = tiling if tiles.get(op, tiling) == tiling else None
    # Beside its fragments, every lane still reads all of a vector that has other users.
    ends = {matmul.op for group in groups for matmul in group.matmuls}
    ends |= {inner for op in ends if op.regions for inner in op.walk()}
    ends |= {root.op for root in plan.roots}
    reads = [op for op, tiling in tiles.items() if tiling and op.results]
    return tiles | dict.fromkeys(_staying(flow, reads, ends))


def _tiling(transfer: Operation, piece: Piece) -> places.Tiling | None:
    if piece.fragment.role not in (None, Role.C):
        return None
    view = transfer_of(transfer).view
    return _tiling_in_buffer(piece.fragment, tuple(view.dims), view.pull(piece.origin))


@lru_cache(maxsize=256)
def _tiling_in_buffer(
    fragment: Fragment, dims: tuple[int | None, ...], origin: Point
) -> places.Tiling | None:
    layout = fragment.layout.remap(dims, len(origin))
    axes = tuple(dim for dim, size in enumerate(layout.shape) if size > 1)
    has_copies = any(digit.dim is None for digit in layout.registers + layout.lanes)
    if has_copies or len(axes) != 2 or any(origin[dim] % layout.shape[dim] for dim in axes):
        return None
    # A subview may number the buffer's dimensions in another way.
    kind = fragment._replace(layout=layout.drop(set(range(layout.rank)).difference(axes)))
    return places.Tiling(kind, (layout.shape[axes[0]], layout.shape[axes[1]]), axes)


def _staying(
    flow: ValueFlow, reads: Sequence[Operation], ends: set[Operation]
) -> Iterator[Operation]:
    """Those whose vectors may reach an op that is not converted."""
    stays: dict[SSAValue, bool] = {}
    for read in reads:
        reached, escapes = list[SSAValue](read.results), False
        seen = set(reached)
        for use in (use for value in reached for use in value.uses):  # The list grows.
            user, onward = use.operation, ()
            if slot := flow.carried.slot_fed_by(use):
                onward = slot.received
            elif user not in ends:
                onward = user.results
                escapes |= not (is_elementwise(user) or view_of(user) or insertion_of(user))
            escapes |= any(map(stays.get, onward))
            reached += (each for each in onward if each not in seen and each not in stays)
            seen.update(onward)
        stays |= dict.fromkeys(reached, escapes)
        if escapes:
            yield read
