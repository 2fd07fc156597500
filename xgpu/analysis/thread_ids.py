"""Where values that depend on a thread's place in its workgroup come from."""

from collections.abc import Callable, Iterator
from math import gcd, prod
from typing import cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.lane_values import UNIFORM, VARYING, LaneValue, Threads, constant
from xgpu.analysis.launches import BlockSize, Launches

_LARGEST_BLOCK = 1024
_MAX_SAMPLES = 16 * 1024

_LANE_IDS = ("gpu.lane_id", "nvvm.read.ptx.sreg.laneid")
_THREAD_IDS = ("nvvm.read.ptx.sreg.tid.", "rocdl.workitem.id.")
_PER_LANE = (
    *("memref.atomic_rmw", "memref.generic_atomic_rmw", "llvm.atomicrmw", "llvm.cmpxchg"),
    *("llvm.inline_asm", "llvm.call_intrinsic", "func.call_indirect", "nvgpu.", "nvvm.", "rocdl."),
)
_BLOCK_SIZES = ("nvvm.read.ptx.sreg.ntid.", "rocdl.workgroup.dim.")
_DISPATCH_BLOCK_SIZE = "hal.interface.workgroup.size"
_SUBGROUP_SIZES = ("gpu.subgroup_size", "nvvm.read.ptx.sreg.warpsize", "rocdl.wavefrontsize")
_OF_THE_GRID = (
    *("nvvm.read.ptx.sreg.ctaid.", "nvvm.read.ptx.sreg.nctaid."),
    *("rocdl.workgroup.id.", "rocdl.grid.dim."),
)


def per_lane_values(
    op: Operation, launches: Launches, lanes: int
) -> Iterator[tuple[SSAValue, LaneValue]]:
    """The values of the op that come from the hardware, whatever its operands are."""
    is_source = op.name.startswith(("gpu.", _DISPATCH_BLOCK_SIZE, *_PER_LANE))
    if not is_source or op.name.startswith(_OF_THE_GRID):
        return
    threads = Threads(launches.block_sizes_at(op), lanes)
    if op.name in _LANE_IDS:
        yield op.results[0], _sampled(threads, lambda thread, _: thread % lanes)
    elif isinstance(op, gpu.ThreadIdOp | gpu.BlockDimOp | gpu.GlobalIdOp):
        axis = "xyz".index(op.dimension.data)
        value = (_size if isinstance(op, gpu.BlockDimOp) else _id)(threads, axis)
        is_global = isinstance(op, gpu.GlobalIdOp)
        yield op.result, value + UNIFORM * _size(threads, axis) if is_global else value
    elif op.name.startswith((*_THREAD_IDS, *_BLOCK_SIZES)) and op.name.endswith(("x", "y", "z")):
        along = _id if op.name.startswith(_THREAD_IDS) else _size
        yield op.results[0], along(threads, "xyz".index(op.name[-1]))
    elif op.name == _DISPATCH_BLOCK_SIZE:
        axis = cast(IntegerAttr, op.get_attr_or_prop("dimension")).value.data
        yield op.results[0], _size(threads, axis) if axis in range(3) else UNIFORM
    elif isinstance(op, gpu.LaunchOp):
        arguments = op.body.blocks[0].args
        yield from ((arguments[3 + axis], _id(threads, axis)) for axis in range(3))
        yield from ((arguments[9 + axis], _size(threads, axis)) for axis in range(3))
    elif op.name in _SUBGROUP_SIZES:
        yield op.results[0], constant(lanes)
    elif op.name in ("gpu.shuffle", "gpu.rotate"):
        yield op.results[1], VARYING  # Whether the lane had a partner.
    elif op.name.startswith(_PER_LANE):
        yield from ((each, VARYING) for each in op.results)


def is_whole_subgroups(block: BlockSize, lanes: int) -> bool:
    """An unknown size along x is taken to be a multiple of the subgroup's."""
    return block[0] is None or prod(filter(None, block)) % lanes == 0


def _id(threads: Threads, axis: int) -> LaneValue:
    if all(None not in block for block in threads.blocks) or axis == 0:
        return _sampled(threads, lambda thread, shape: thread // prod(shape[:axis]) % shape[axis])
    has_whole_rows = all((x or 0) % threads.subgroup_size == 0 for x, *_ in threads.blocks)
    return UNIFORM if has_whole_rows else VARYING


def _size(threads: Threads, axis: int) -> LaneValue:
    sizes = {block[axis] for block in threads.blocks}
    if len(sizes) == 1 and None not in sizes:
        return constant(cast(int, *sizes))
    unknown = 1 if axis else threads.subgroup_size
    return LaneValue((0,), gcd(*(size or unknown for size in sizes)))


def _sampled(threads: Threads, value_in: Callable[[int, tuple[int, ...]], int]) -> LaneValue:
    """`value_in` takes the number of a thread and the shape of its block."""
    shapes = [(x or _LARGEST_BLOCK, y or 1, z or 1) for x, y, z in threads.blocks]
    is_whole = all(is_whole_subgroups(each, threads.subgroup_size) for each in shapes)
    if not is_whole or min(map(min, shapes)) < 0 or sum(map(prod, shapes)) > _MAX_SAMPLES:
        return VARYING
    samples = (value_in(thread, shape) for shape in shapes for thread in range(prod(shape)))
    return LaneValue(tuple(samples), 0, threads)
