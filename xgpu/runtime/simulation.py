"""Runs a call on the simulator, at the lowest level of IR."""

from math import prod
from typing import Any

import numpy as np

from xgpu.host.plan import Launch, Storage
from xgpu.runtime.calls import Call
from xgpu.runtime.execution import run_on_copies
from xgpu.simulator.device import SimulatedDevice


class _Simulator(SimulatedDevice):
    def constant(self, storage: Storage) -> int:
        address = self.allocate(storage.size)
        self.upload(address, np.frombuffer(storage.constant or b"", np.uint8))
        return address

    def launch(self, launch: Launch, arguments: list[int]) -> None:
        sizes = launch.grid, launch.block, launch.dynamic_shared_bytes
        self.run_kernel(launch.kernel.op, *sizes, arguments)


def simulate(call: Call, **options: Any) -> SimulatedDevice:
    """Updates the call's host arrays. The device, which takes the `options`, has the counts."""
    device = _Simulator(call.program.chip.subgroup_size, **options)
    for position, view in call.plan.arrays.items():
        if position not in call.arrays:
            device.check_result(
                view.base.storage.name, prod(view.layout.sizes), view.base.storage.size
            )
    run_on_copies(call, device)
    return device
