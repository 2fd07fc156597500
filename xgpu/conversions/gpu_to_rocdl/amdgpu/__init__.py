"""The patterns for the amdgpu dialect, which is imported only when a kernel has one of its ops."""

from xgpu.conversions.gpu_to_rocdl.amdgpu import buffers, fp8, lanes, matrix

PATTERNS = {**buffers.PATTERNS, **fp8.PATTERNS, **lanes.PATTERNS, **matrix.PATTERNS}
