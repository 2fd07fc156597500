"""Where values that differ between the lanes of a subgroup come from."""

from collections.abc import Iterator, Sequence
from math import prod

from xdsl.dialects import gpu
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.launches import Launches

Samples = Sequence[int]
"""A value in each thread of a workgroup, for each size that the workgroup may have."""

_LARGEST_BLOCK = (1024, 1, 1)
_MAX_SAMPLES = 16 * 1024

_LANE_IDS = ("gpu.lane_id", "nvvm.read.ptx.sreg.laneid")
_THREAD_IDS = ("nvvm.read.ptx.sreg.tid.", "rocdl.workitem.id.")
_PER_LANE = (
    *("memref.atomic_rmw", "memref.generic_atomic_rmw", "llvm.atomicrmw", "llvm.cmpxchg"),
    *("llvm.inline_asm", "llvm.call_intrinsic", "rocdl.mbcnt", "rocdl.mfma", "rocdl.wmma"),
    *("nvgpu.ldmatrix", "nvgpu.mma", "nvvm.ldmatrix", "nvvm.mma", "nvvm.wmma"),
)
_SOURCES = (
    *("gpu.thread_id", "gpu.global_id", gpu.LaunchOp.name),
    *(*_LANE_IDS, *_THREAD_IDS, *_PER_LANE),
)


def per_lane_values(
    op: Operation, launches: Launches, lanes: int
) -> Iterator[tuple[SSAValue, Samples | None]]:
    """What the op makes that may differ whatever its operands are, with any known samples."""
    if not op.name.startswith(_SOURCES):
        return
    stated = launches.block_sizes_at(op)
    blocks = stated or [_LARGEST_BLOCK]
    is_sampled = all(min(each) > 0 for each in blocks) and sum(map(prod, blocks)) <= _MAX_SAMPLES

    def ids(axis: int | None) -> Samples | None:
        """Along an axis of the block, or within the subgroup."""
        if not is_sampled:
            return None
        if axis and not stated:  # Uniform, if rows are whole subgroups, but not known.
            return ()
        return [
            thread % lanes if axis is None else thread // prod(block[:axis]) % block[axis]
            for block in blocks
            for thread in range(prod(block))
        ]

    if op.name in _LANE_IDS:
        yield op.results[0], ids(None)
    elif isinstance(op, gpu.ThreadIdOp | gpu.GlobalIdOp):
        yield op.result, ids("xyz".index(op.dimension.data))
    elif op.name.startswith(_THREAD_IDS) and op.name.endswith(("x", "y", "z")):
        yield from ((each, ids("xyz".index(op.name[-1]))) for each in op.results)
    elif isinstance(op, gpu.LaunchOp):
        yield from ((each, ids(axis)) for axis, each in enumerate(op.body.blocks[0].args[3:6]))
    elif op.name.startswith(_PER_LANE):
        yield from ((each, None) for each in op.results)
