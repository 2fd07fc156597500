"""Makes plain programs of what IREE writes.

`configs` turns its configurations into schedules. `dispatches` gives a dispatch arguments, with
`buffers` for the views of those, and `util` replaces the ops of that dialect.
"""

from xgpu.transforms.linalg.iree.configs import ConvertIREEConfigsPass
from xgpu.transforms.linalg.iree.dispatches import ImportIREEDispatchesPass

__all__ = ["ConvertIREEConfigsPass", "ImportIREEDispatchesPass"]
