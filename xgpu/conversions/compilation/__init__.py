"""From a function to a program that `runtime/` can call.

The function holds a contraction, or launches its own kernels. `entry` finds it, `pipeline` lists
the passes, `interface` says what callers must know of the kernels, and `driver` does it all.
"""

from xgpu.conversions.compilation.driver import (
    candidate_configurations,
    compile_kernel,
    set_configuration,
)
from xgpu.conversions.compilation.entry import find_function
from xgpu.conversions.compilation.pipeline import CompilePipeline

__all__ = [
    "CompilePipeline",
    "candidate_configurations",
    "compile_kernel",
    "find_function",
    "set_configuration",
]
