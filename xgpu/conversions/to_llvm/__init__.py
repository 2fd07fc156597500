"""The lowering to the llvm dialect that both vendors share.

A vendor subclasses `Backend`, registers the `Patterns` of its own ops, and calls
`lower_gpu_modules`. A pattern reads one old op and builds new ones through a `Lowering`.
"""

from xgpu.conversions.to_llvm.buffers import Buffer
from xgpu.conversions.to_llvm.driver import lower_gpu_modules
from xgpu.conversions.to_llvm.lowering import Backend, Lowering, Options, Patterns
from xgpu.conversions.to_llvm.pipeline import LoweringPipeline
from xgpu.xdsl_extras.refusals import Unsupported

__all__ = [
    "Backend",
    "Buffer",
    "Lowering",
    "LoweringPipeline",
    "Options",
    "Patterns",
    "Unsupported",
    "lower_gpu_modules",
]
