"""Lanes and scratch buffers are known only once a tile kernel is spread over threads.

So a pass that lays out workgroup memory leaves a request on such a kernel, and
`convert-vector-to-gpu` carries it out.
"""

from collections.abc import Iterable
from typing import cast

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation

from xgpu.analysis.value_flow import ValueFlow
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.workgroup_memory.placement import Kernel, kernels_of

PAD, PACK = "xgpu.pad_workgroup_memory", "xgpu.pack_workgroup_memory"


def request_on_tile_kernels(flow: ValueFlow, request: str) -> list[Kernel]:
    """Returns the other kernels, which need not wait."""
    waiting, kernels = set(tile_kernels(flow)), kernels_of(cast(ModuleOp, flow.root))
    for kernel in waiting.intersection(kernels):
        kernel.attributes[request] = UnitAttr()
    return [kernel for kernel in kernels if kernel not in waiting]


def take_requests(kernels: Iterable[Operation], request: str) -> list[Kernel]:
    """Returns the kernels that had it."""
    asking = [each for each in kernels if each.attributes.pop(request, None) is not None]
    return [each for each in asking if isinstance(each, Kernel) and len(each.body.blocks) == 1]
