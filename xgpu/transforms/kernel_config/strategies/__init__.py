"""The strategies, in the order in which they are tried. Each gives a configuration or a reason."""

from collections.abc import Callable

from xgpu.dialects.iree.codegen import CompilationInfoAttr
from xgpu.dialects.linalg import StructuredView
from xgpu.hardware.schedule import Declined
from xgpu.transforms.configuration.target import Target
from xgpu.transforms.kernel_config.options import SelectionOptions
from xgpu.transforms.kernel_config.strategies.convolution import vectorized_convolution
from xgpu.transforms.kernel_config.strategies.matmul import simt, tensor_core
from xgpu.transforms.kernel_config.strategies.vector_distribute import vector_distribute
from xgpu.transforms.kernel_config.strategies.warp_reduction import warp_reduction

Strategy = Callable[[StructuredView, Target, SelectionOptions], CompilationInfoAttr | Declined]

STRATEGIES: dict[str, Strategy] = {
    "vector distribute": vector_distribute,
    "tensor core": tensor_core,
    "SIMT": simt,
    "warp reduction": warp_reduction,
    "convolution": vectorized_convolution,
}
"""An op that all of these decline gets `default_configuration`."""
