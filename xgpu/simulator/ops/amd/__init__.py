"""AMD's ops, at the levels of amdgpu and of rocdl, which share each instruction's model."""

from xgpu.simulator.ops.amd import buffers, fp8, lanes, matrix, threads

__all__ = ["buffers", "fp8", "lanes", "matrix", "threads"]
