"""The part of the gpu dialect that is the same for every vendor."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import cast

from xdsl.dialects import gpu, llvm
from xdsl.dialects.builtin import MemRefType, i8, i32
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.launches import upper_bound
from xgpu.conversions.to_llvm.buffers import over_pointer
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.patterns.memref import address_of
from xgpu.conversions.to_llvm.types import WORKGROUP_SPACE
from xgpu.dialects.gpu import (
    ClusterBlockIdOp,
    ClusterDimBlocksOp,
    ClusterDimOp,
    ClusterIdOp,
    DynamicSharedMemoryOp,
    ShuffleMode,
    ShuffleOp,
    known_block_size,
    known_cluster_size,
    known_grid_size,
)
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported

PATTERNS = Patterns()

_INT32_MAX = 2**31 - 1
_DYNAMIC_SHARED_ALIGNMENT = 128

_REGISTERS: Mapping[str, tuple[Callable[[Operation], Sequence[int] | None], bool]] = {
    gpu.ThreadIdOp.name: (known_block_size, False),
    gpu.BlockDimOp.name: (known_block_size, True),
    gpu.BlockIdOp.name: (known_grid_size, False),
    gpu.GridDimOp.name: (known_grid_size, True),
    ClusterBlockIdOp.name: (known_cluster_size, False),
    ClusterDimBlocksOp.name: (known_cluster_size, True),
    ClusterIdOp.name: (lambda _: None, False),
    ClusterDimOp.name: (lambda _: None, True),
}
"""What a function may declare of each, and whether it is that size or an id below it."""


def _register(b: Lowering, name: str, axis: int, bound: int | None = None) -> SSAValue:
    """What the gpu op of this name gives, as an i32."""
    if name not in b.backend.registers:
        raise Unsupported("this vendor's chips have no clusters")
    known_size, is_size = _REGISTERS[name]
    if (known := known_size(b.function)) is not None:
        if is_size and b.simplify:
            return b.constant(known[axis], i32)
        bound = bound or known[axis]
    bounds = (int(is_size), min(bound + is_size, _INT32_MAX)) if bound and bound > 0 else None
    return b.emit(b.backend.registers[name][axis](bounds)).res


@PATTERNS.lowers(gpu.ThreadIdOp, gpu.BlockIdOp, gpu.BlockDimOp, gpu.GridDimOp)
@PATTERNS.lowers(ClusterIdOp, ClusterDimOp, ClusterBlockIdOp, ClusterDimBlocksOp)
def _id(b: Lowering, op: gpu.ThreadIdOp) -> SSAValue:
    axis = "xyz".index(op.dimension.data)
    return b.resize(_register(b, op.name, axis, upper_bound(op)), b.index_type)


@PATTERNS.lowers(gpu.LaneIdOp)
def _lane_id(b: Lowering, op: gpu.LaneIdOp) -> SSAValue:
    return b.resize(b.backend.lane_id(b), b.index_type)


def _in_subgroups(b: Lowering, threads: SSAValue) -> SSAValue:
    shift = b.constant(math.log2(b.backend.subgroup_size), i32)
    return b.resize(b.pure(llvm.LShrOp, threads, shift), b.index_type)


def linear_thread_id(b: Lowering) -> SSAValue:
    """The number of the thread in its block, as an i32."""
    thread = _register(b, gpu.ThreadIdOp.name, 2)
    for axis in (1, 0):
        before = b.pure(llvm.MulOp, thread, _register(b, gpu.BlockDimOp.name, axis))
        thread = b.add(before, _register(b, gpu.ThreadIdOp.name, axis))
    return thread


@PATTERNS.lowers(gpu.SubgroupIdOp)
def _subgroup_id(b: Lowering, op: gpu.SubgroupIdOp) -> SSAValue:
    return _in_subgroups(b, linear_thread_id(b))


@PATTERNS.lowers(gpu.NumSubgroupsOp)
def _num_subgroups(b: Lowering, op: gpu.NumSubgroupsOp) -> SSAValue:
    x, y, z = (_register(b, gpu.BlockDimOp.name, axis) for axis in range(3))
    threads = b.pure(llvm.MulOp, b.pure(llvm.MulOp, x, y), z)
    return _in_subgroups(b, b.add(threads, b.constant(b.backend.subgroup_size - 1, i32)))


@PATTERNS.lowers(DynamicSharedMemoryOp)
def _dynamic_shared_memory(b: Lowering, op: DynamicSharedMemoryOp) -> SSAValue:
    """An external array of no elements is LLVM's name for what the launch allots."""
    if b.symbols.dynamic_shared_memory is None:
        b.symbols.dynamic_shared_memory = b.symbols.add_global(
            "__dynamic_shmem_",
            llvm.LLVMArrayType(0, i8),
            op,
            address_space=WORKGROUP_SPACE,
            alignment=_DYNAMIC_SHARED_ALIGNMENT,
            linkage="external",
        )
    pointer = address_of(b, b.symbols.dynamic_shared_memory, WORKGROUP_SPACE)
    return over_pointer(b, cast(MemRefType, op.result_memref.type), pointer, [b.index(0)])


def shuffle_source(b: Lowering, op: ShuffleOp, lane: SSAValue) -> Sequence[SSAValue]:
    """The lane that a shuffle reads (the lane itself where it is not valid), and `valid`."""
    offset, width = b.value(op.offset), b.value(op.width)
    steps = {ShuffleMode.XOR: llvm.XOrOp, ShuffleMode.UP: llvm.SubOp, ShuffleMode.DOWN: llvm.AddOp}
    source = b.pure(steps[op.mode.data], lane, offset) if op.mode.data in steps else offset
    conditions = [b.icmp("slt", source, width)]
    conditions.append(b.icmp("ult", source, b.constant(b.backend.subgroup_size, i32)))
    if (integer_constant(width) or 0) < b.backend.subgroup_size:
        conditions.append(b.icmp("slt", lane, width))
    valid = cast(SSAValue, b.all_of(conditions))
    return b.select(valid, source, lane), valid
