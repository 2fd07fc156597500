"""Compiled functions as Python callables, on the simulator or on a CUDA GPU."""

from xgpu.runtime.driver import CudaError
from xgpu.runtime.kernel import Kernel, KernelLaunch, LaunchShape

__all__ = ["CudaError", "Kernel", "KernelLaunch", "LaunchShape"]
