"""Reads an `scf.forall` and its GPU mapping. Counts and points start with the fastest dimension."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects import arith, gpu
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from xgpu.analysis.intervals import upper_bound
from xgpu.dialects.gpu.mapping import (
    BlockMappingAttr,
    LaneMappingAttr,
    MappingId,
    ThreadMappingAttr,
    WarpgroupMappingAttr,
    WarpMappingAttr,
)
from xgpu.dialects.scf import ForallOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number, ceil_div
from xgpu.transforms.mapping.sharing import statements
from xgpu.transforms.mapping.teams import builder_before, in_turn
from xgpu.transforms.sinking import is_pure
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError

_Mapping = (
    BlockMappingAttr | WarpgroupMappingAttr | WarpMappingAttr | ThreadMappingAttr | LaneMappingAttr
)
_IDS = list(MappingId)
_AXES = len(gpu.DimensionEnum)
_SUBGROUPS_IN_A_WARPGROUP = 4
_UNBOUNDED_COUNT = 8
"""The workers for a dimension whose trip count has no known limit."""
_LARGEST_GRID_YZ = 65535


def refusal(op: Operation, reason: str) -> LocatedError:
    return LocatedError.at(op, f"'{op.name}' op {reason}")


def mapping_of(loop: ForallOp) -> list[_Mapping]:
    """Empty for a loop that is not mapped to a GPU. A `#gpu.mask` changes no result."""
    return [each for each in loop.mapping or () if isinstance(each, _Mapping)]


def check_mapping(loop: ForallOp) -> None:
    mapping = mapping_of(loop)
    if mapping and loop.results:
        raise refusal(loop, "works on tensors; bufferise it before it is mapped")
    if mapping and {len(mapping), len(set(mapping))} != {len(loop.body.block.args)}:
        raise refusal(loop, "needs a different mapping for each of its dimensions")
    if len({type(each) for each in mapping}) > 1:
        raise refusal(loop, "is mapped to processors of more than one kind")


def is_grid(loop: ForallOp) -> bool:
    return any(isinstance(each, BlockMappingAttr) for each in mapping_of(loop))


def width_of(loop: ForallOp, chip: Chip) -> int | None:
    """The threads that run one iteration, if they are a part of a workgroup."""
    match mapping_of(loop):
        case [WarpgroupMappingAttr(), *_] if _only_hands_on(loop):
            return chip.subgroup_size * _SUBGROUPS_IN_A_WARPGROUP
        case [WarpgroupMappingAttr() | WarpMappingAttr(), *_]:
            return chip.subgroup_size
        case [ThreadMappingAttr() | LaneMappingAttr(), *_]:
            return 1
        case _:
            return None


def _only_hands_on(loop: ForallOp) -> bool:
    """A warpgroup has no barrier of its own, so one subgroup must do any other work."""
    work = [op for op in list(loop.body.block.ops)[:-1] if op.regions or not is_pure(op)]
    match work:
        case [ForallOp() as inner]:
            return isinstance(
                next(iter(mapping_of(inner)), None), WarpMappingAttr | ThreadMappingAttr
            )
        case _:
            return False


def loops_in(block: Block) -> list[ForallOp]:
    """The outermost ones."""
    return [op for op in statements(block, ForallOp) if isinstance(op, ForallOp)]


def _order(loop: ForallOp) -> list[int]:
    dims = range(len(loop.body.block.args))
    ids = [_IDS.index(each.data) for each in mapping_of(loop)]
    return sorted(dims, key=ids.__getitem__) if ids else list(reversed(dims))


def _axes(loop: ForallOp) -> list[int] | None:
    """None if the mapping is linear."""
    axes = sorted(_IDS.index(each.data) for each in mapping_of(loop))
    return axes if len(set(axes)) == len(axes) and axes[-1] < _AXES else None


def _ranges(loop: ForallOp) -> list[tuple[SSAValue | int, ...]]:
    ranges = list(zip(*loop.bounds(), strict=True))
    return [ranges[dim] for dim in _order(loop)]


def _number(b: KernelBuilder, bound: SSAValue | int) -> Number:
    return bound if isinstance(bound, int) else b.number(bound)


def trip_counts(b: KernelBuilder, loop: ForallOp) -> list[Number]:
    counts: list[Number] = []
    for bounds in _ranges(loop):
        start, stop, step = (_number(b, bound) for bound in bounds)
        if isinstance(step, int) and step < 1:
            raise refusal(loop, "needs steps above 0")
        span = stop - start
        span = max(span, 0) if isinstance(span, int) else Index(b, b.pure(arith.MaxSIOp, span, 0))
        counts.append(ceil_div(span, step))
    return counts


def inline_iteration(b: KernelBuilder, loop: ForallOp, point: Sequence[Number]) -> None:
    """Moves the body to where the builder is."""
    body = loop.body.block
    for dim, (start, _, step), index in zip(_order(loop), _ranges(loop), point, strict=True):
        body.args[dim].replace_all_uses_with(b.value(index * _number(b, step) + _number(b, start)))
    for op in list(body.ops)[:-1]:
        op.detach()
        b.add(op)


def run_in_turn(loop: ForallOp) -> None:
    if loop.results:
        raise refusal(loop, "works on tensors; bufferise it before it is mapped")
    b = builder_before(loop)
    in_turn(b, trip_counts(b, loop)[::-1], lambda point: inline_iteration(b, loop, point[::-1]))
    Rewriter.erase_op(loop)


def grid_axes(loop: ForallOp, counts: Sequence[Number]) -> list[int] | None:
    """The axis of each count. None if they all share x, which alone is long enough for any."""
    if (axes := _axes(loop)) is None:
        return None
    static = (n for axis, n in zip(axes, counts, strict=True) if axis and isinstance(n, int))
    return axes if max(static, default=0) <= _LARGEST_GRID_YZ else None


def along(axes: Sequence[int] | None, counts: Sequence[Number]) -> list[Number]:
    """The sizes in x, y and z."""
    sizes = {0: prod(counts)} if axes is None else dict(zip(axes, counts, strict=True))
    return [sizes.get(axis, 1) for axis in range(_AXES)]


def block_for(root: Operation, chip: Chip) -> Sequence[int]:
    """The block of the loop that can use the most threads, in whole teams."""
    shapes, unit = [[chip.subgroup_size, 1, 1]], chip.subgroup_size
    for loop in (op for op in root.walk() if isinstance(op, ForallOp)):
        if width := width_of(loop, chip):
            x, y, z = cast(list[int], along(_axes(loop), [*map(_most_trips, _ranges(loop))]))
            shapes.append([x * width, y, z])
            unit = max(unit, width)
    threads = prod(shape := max(shapes, key=prod))
    if threads % unit == 0 and threads <= chip.max_threads and shape[2] <= chip.max_block_depth:
        return shape
    return min(-(-threads // unit) * unit, chip.max_threads), 1, 1


def _most_trips(bounds: Sequence[SSAValue | int]) -> int:
    start, step = (x if isinstance(x, int) else integer_constant(x) for x in bounds[::2])
    if (stop := upper_bound(bounds[1])) is None or start is None or step is None or step < 1:
        return _UNBOUNDED_COUNT
    return len(range(start, stop, step))
