"""Finds the tile kernels of a module."""

from xdsl.dialects import gpu
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation

from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import is_kernel


def all_kernels(flow: ValueFlow) -> list[Operation]:
    """The `gpu.launch` ops and kernels of the module."""
    return [x for x in flow.launches.code if isinstance(x, gpu.LaunchOp) or is_kernel(x)]


def tile_kernels(flow: ValueFlow) -> list[Operation]:
    """The `gpu.launch` ops and kernels in `flow.root` that have one thread, and use vectors."""
    return [
        code
        for code in all_kernels(flow)
        if flow.launches.has_one_thread(code) and flow.root.is_ancestor(code)
        if any(isinstance(type, VectorType) for op in code.walk() for type in op.result_types)
    ]


def uses_tma(kernel: Operation) -> bool:
    return any(op.name == "tile.load" for op in kernel.walk())


def tma_kernels(flow: ValueFlow) -> list[Operation]:
    """The tile kernels that `xgpu-use-tma` has taken."""
    return list(filter(uses_tma, tile_kernels(flow)))
