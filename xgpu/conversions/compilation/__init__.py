"""From a function to a program that `runtime/` can call.

`entry` finds the function, `pipeline` lists the passes, `interface` says what callers must know of
the kernels, and `driver` does it all.
"""

from xgpu.conversions.compilation.driver import compile_kernel
from xgpu.conversions.compilation.entry import find_function
from xgpu.conversions.compilation.pipeline import CompilePipeline

__all__ = ["CompilePipeline", "compile_kernel", "find_function"]
