"""The passes that take a tiled and bufferised program to launches that the lowerings accept.

They share one idea: code that a `Team` of threads runs together must take effect once. `loop_nests`
shares out the work of an op, and `barriers` keeps the team's accesses in order.
"""

from xgpu.transforms.mapping.allocations import PlaceBuffersPass
from xgpu.transforms.mapping.expansion import ExpandLinalgPass
from xgpu.transforms.mapping.forall import MapForallPass
from xgpu.transforms.mapping.repetition import DistributeCopiesPass, OrderStoresPass
from xgpu.transforms.mapping.simplification import SimplifyBuffersPass
from xgpu.transforms.sinking import SinkIntoLaunchesPass

__all__ = [
    "DistributeCopiesPass",
    "ExpandLinalgPass",
    "MapForallPass",
    "OrderStoresPass",
    "PlaceBuffersPass",
    "SimplifyBuffersPass",
    "SinkIntoLaunchesPass",
]
