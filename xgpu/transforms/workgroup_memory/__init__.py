"""Lays out the buffers that a kernel allocates in workgroup memory.

`padding` decides how each buffer stores its rows, from the `accesses` to it, and `swizzling`
rewrites those. `packing` puts all the buffers in one, where `placement` says. On a tile
kernel both wait until it is spread, as `requests`.
"""

from xgpu.transforms.workgroup_memory.packing import FitWorkgroupMemoryPass, PackWorkgroupMemoryPass
from xgpu.transforms.workgroup_memory.padding import PadWorkgroupMemoryPass

__all__ = ["FitWorkgroupMemoryPass", "PackWorkgroupMemoryPass", "PadWorkgroupMemoryPass"]
