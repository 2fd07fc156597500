"""Finds the tile kernels of a module."""

from xdsl.dialects import gpu
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation

from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import is_kernel


def tile_kernels(flow: ValueFlow) -> list[Operation]:
    """The `gpu.launch` ops and kernels in `flow.root` that have one thread, and use vectors."""
    return [
        code
        for code in flow.launches.code
        if isinstance(code, gpu.LaunchOp) or is_kernel(code)
        if set(flow.launches.block_sizes[code]) == {(1, 1, 1)} and flow.root.is_ancestor(code)
        if any(isinstance(type, VectorType) for op in code.walk() for type in op.result_types)
    ]
