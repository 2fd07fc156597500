"""What the ids and sizes that a thread reads from the hardware are, in each lane."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import takewhile
from math import prod
from typing import cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.lane_values import UNIFORM, LaneValue, Threads, constant, in_doubt, sampled
from xgpu.analysis.launches import BlockSize, Launches, is_whole_subgroups, upper_bound

_LARGEST_BLOCK = 1024
_LARGEST_GRID = 2**31 - 1
_UNSTATED = "the block's size; state known_block_size"

_ALONG_AN_AXIS = {
    "block_id": ("nvvm.read.ptx.sreg.ctaid", "rocdl.workgroup.id", "hal.interface.workgroup.id"),
    "thread_id": ("nvvm.read.ptx.sreg.tid", "rocdl.workitem.id"),
    "grid_dim": ("nvvm.read.ptx.sreg.nctaid", "rocdl.grid.dim", "hal.interface.workgroup.count"),
    "block_dim": ("nvvm.read.ptx.sreg.ntid", "rocdl.workgroup.dim", "hal.interface.workgroup.size"),
}
"""The gpu dialect's name and the others', in the order of a launch's arguments."""

_REGISTERS = {
    **{
        name + suffix: register
        for register, others in _ALONG_AN_AXIS.items()
        for name in (f"gpu.{register}", *others)
        for suffix in ("", ".x", ".y", ".z")
    },
    **{f"gpu.{name}": name for name in ("global_id", "lane_id", "subgroup_id", "subgroup_size")},
    "nvvm.read.ptx.sreg.laneid": "lane_id",
    "nvvm.read.ptx.sreg.warpsize": "subgroup_size",
    "rocdl.wavefrontsize": "subgroup_size",
}


def reads_ids(op: Operation) -> bool:
    return op.name in _REGISTERS or op.name == gpu.LaunchOp.name


def ids_read_by(
    op: Operation, launches: Launches, lanes: int
) -> Iterator[tuple[SSAValue, LaneValue]]:
    """For an op that `reads_ids`."""
    threads, grids = Threads(launches.block_sizes_at(op), lanes), launches.grid_sizes_at(op)
    if isinstance(op, gpu.LaunchOp):
        places = ((register, axis) for register in _ALONG_AN_AXIS for axis in range(3))
        for argument, place in zip(op.body.blocks[0].args, places, strict=False):
            yield argument, _read(*place, threads, grids)
    elif (axis := _axis_of(op)) in range(3):
        register = _REGISTERS[op.name]
        value, bound = _read(register, axis, threads, grids), upper_bound(op)
        if bound and register != "subgroup_size":
            value = value.within(0, bound - register.endswith("_id"))
        yield op.results[0], value


def _axis_of(op: Operation) -> int:
    dimension = op.get_attr_or_prop("dimension")
    if isinstance(dimension, IntegerAttr):
        return dimension.value.data
    name = str(dimension.data) if isinstance(dimension, gpu.DimensionAttr) else op.name
    return "xyz".index(name[-1]) if name[-1] in "xyz" else 0


@lru_cache(maxsize=64)
def _read(register: str, axis: int, threads: Threads, grids: Sequence[BlockSize]) -> LaneValue:
    lanes = threads.subgroup_size
    match register:
        case "thread_id":
            return _thread_id(threads, axis)
        case "block_dim":
            return reduce(LaneValue.__or__, (_size(each, axis, lanes) for each in threads.blocks))
        case "block_id":
            return UNIFORM.within(0, max(each[axis] or _LARGEST_GRID for each in grids) - 1)
        case "grid_dim":
            sizes = [each[axis] for each in grids]
            return UNIFORM.within(
                min(x or 1 for x in sizes), max(x or _LARGEST_GRID for x in sizes)
            )
        case "global_id":
            block, size, thread = (
                _read(each, axis, threads, grids) for each in ("block_id", "block_dim", "thread_id")
            )
            return block * size + thread
        case "lane_id":
            count = sum(map(_most_threads, threads.blocks)) if _are_usual(threads) else 0
            return sampled([thread % lanes for thread in range(count or lanes)], threads)
        case "subgroup_id":
            return UNIFORM.within(0, _LARGEST_BLOCK - 1)
        case _:
            return constant(lanes)


def _size(block: BlockSize, axis: int, lanes: int) -> LaneValue:
    if (size := block[axis]) is not None:
        return constant(size)
    is_whole_block = block.count(1) == 2
    return (UNIFORM * constant(lanes if is_whole_block else 1)).within(1, _LARGEST_BLOCK)


def _thread_id(threads: Threads, axis: int) -> LaneValue:
    blocks, lanes = threads
    ids = [_ids_along(block, axis) for block in blocks] if _are_usual(threads) else [None]
    if None not in ids:
        return sampled([id for each in ids for id in each or ()], threads)
    rows = (prod(cast(Iterator[int], takewhile(bool, each[:axis]))) for each in blocks)
    is_uniform = all(row % lanes == 0 for row in rows)
    doubt = _UNSTATED if any(None in each for each in blocks) else None
    largest = max(each[axis] or _LARGEST_BLOCK for each in blocks)
    return (UNIFORM if is_uniform else in_doubt(doubt)).within(0, largest - 1)


def _ids_along(block: BlockSize, axis: int) -> Sequence[int] | None:
    """Of each thread that the block may have, if its place in the block is enough to tell."""
    inner, size, outer = block[:axis], block[axis], block[axis + 1 :]
    if size != 1 and (None in inner or (size is None and set(outer) - {1})):
        return None
    row = prod(filter(None, inner))
    return [thread // row % (size or _LARGEST_BLOCK) for thread in range(_most_threads(block))]


def _most_threads(block: BlockSize) -> int:
    return _LARGEST_BLOCK if None in block else prod(cast(Sequence[int], block))


def _are_usual(threads: Threads) -> bool:
    """Whether hardware can run the blocks, in whole subgroups."""
    return all(
        all(size is None or size > 0 for size in block)
        and _most_threads(block) <= _LARGEST_BLOCK
        and is_whole_subgroups(block, threads.subgroup_size)
        for block in threads.blocks
    )
