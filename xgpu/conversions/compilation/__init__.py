"""From a function with a contraction to a kernel: the pipeline, and what a caller must know."""

from xgpu.conversions.compilation.driver import (
    candidate_configurations,
    compile_kernel,
    find_function,
    set_configuration,
)
from xgpu.conversions.compilation.kernel import CompiledKernel, Launch
from xgpu.conversions.compilation.pipeline import CompilePipeline

__all__ = [
    "CompilePipeline",
    "CompiledKernel",
    "Launch",
    "candidate_configurations",
    "compile_kernel",
    "find_function",
    "set_configuration",
]
