"""From the graphs of `torch.compile` to `linalg`, through `aot_autograd` and torch-mlir.

`decompositions` says which ops the graphs are traced to. `splitting` keeps for PyTorch what is no
work for a kernel, and `importing` runs torch-mlir on the rest. `views`, `indexing` and `exact`
build the ops that torch-mlir lowers badly.
"""

from collections.abc import Callable, Sequence
from typing import Any

from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch.nn.attention import SDPBackend, sdpa_kernel

from xgpu.frontends.torch.decompositions import decompositions
from xgpu.frontends.torch.importing import Graph
from xgpu.frontends.torch.splitting import Compiler, split

__all__ = ["Graph", "trace"]


def trace(module: fx.GraphModule, inputs: Sequence[Any], compiler: Compiler) -> Callable[..., Any]:
    """Gives the compiler the forward graph, and the backward one when that is first needed."""
    tracer = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(split(graph, compiler)),
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
    )
    # The other kinds of attention are calls of a vendor's library.
    with sdpa_kernel(SDPBackend.MATH):
        return tracer(module, inputs)
