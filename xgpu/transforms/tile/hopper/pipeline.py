"""The passes that pipeline the loads of `xgpu-use-tma`. `xgpu-async-copies` runs them."""

from xgpu.transforms.tile.hopper.multicast import MulticastPass
from xgpu.transforms.tile.hopper.overlap import OverlapProductsPass
from xgpu.transforms.tile.hopper.persistence import PersistPass
from xgpu.transforms.tile.hopper.specialization import SpecializePass
from xgpu.transforms.tile.hopper.tensor_memory import UseTensorMemoryPass

RING_PASSES = (
    PersistPass(),
    MulticastPass(),
    SpecializePass(),
    UseTensorMemoryPass(),
    OverlapProductsPass(),
)
