"""Where values that differ between the lanes of a subgroup come from."""

from collections.abc import Iterator, Sequence
from math import prod

from xdsl.dialects import gpu
from xdsl.ir import Operation, SSAValue

from xgpu.dialects.gpu import known_block_size, launch_sizes
from xgpu.xdsl_extras.constants import integer_constant

Samples = Sequence[int]
"""A value in each thread of the workgroup."""

_LARGEST_BLOCK = (1024, 1, 1)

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


def per_lane_values(op: Operation, lanes: int) -> Iterator[tuple[SSAValue, Samples | None]]:
    """What the op makes that may differ whatever its operands are, with any known samples."""
    if not op.name.startswith(_SOURCES):
        return
    block = _enclosing_block_size(op)
    if op.name in _LANE_IDS:
        yield op.results[0], [thread % lanes for thread in range(prod(block))]
    elif isinstance(op, gpu.ThreadIdOp | gpu.GlobalIdOp):
        yield op.result, _thread_ids(block, "xyz".index(op.dimension.data))
    elif op.name.startswith(_THREAD_IDS) and op.name.endswith(("x", "y", "z")):
        yield from ((each, _thread_ids(block, "xyz".index(op.name[-1]))) for each in op.results)
    elif isinstance(op, gpu.LaunchOp):
        for axis, thread_id in enumerate(op.body.blocks[0].args[3:6]):
            yield thread_id, _thread_ids(block, axis)
    elif op.name.startswith(_PER_LANE):
        yield from ((each, None) for each in op.results)


def block_size(op: Operation) -> tuple[int, ...] | None:
    """Of a kernel or launch that states one that a chip could run."""
    if isinstance(op, gpu.LaunchOp):
        sizes = tuple(integer_constant(size) or 0 for size in launch_sizes(op)["threads"])
    else:
        sizes = known_block_size(op) or (0,)
    return sizes if min(sizes) > 0 and prod(sizes) <= prod(_LARGEST_BLOCK) else None


def _enclosing_block_size(op: Operation | None) -> tuple[int, ...]:
    while op is not None:
        if op.regions and (sizes := block_size(op)):
            return sizes
        op = op.parent_op()
    return _LARGEST_BLOCK


def _thread_ids(block: Sequence[int], axis: int) -> Samples:
    return [thread // prod(block[:axis]) % block[axis] for thread in range(prod(block))]
