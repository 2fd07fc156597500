"""Runs a call on the simulator, at the lowest level of IR."""

from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from xgpu.host.plan import Constant, Launch
from xgpu.host.program import Program
from xgpu.runtime.buffers import Array
from xgpu.runtime.calls import Call
from xgpu.runtime.execution import run_on_copies, write_constant
from xgpu.simulator.device import SimulatedDevice
from xgpu.simulator.limits import MULTIPROCESSORS

_UPLOADED = WeakKeyDictionary[Constant, Array]()
"""Each call has a device of its own, and all of them share the memory of a program's constants."""


class _Simulator(SimulatedDevice):
    def __init__(self, program: Program, **options: Any):
        super().__init__(program.chip.subgroup_size, **options)
        self._kernel_ops = {kernel.name: kernel.op for kernel in program.kernels.values()}

    def constant(self, constant: Constant) -> int:
        if constant not in _UPLOADED:
            write_constant(self, address := self.allocate(constant.size), constant)
            _UPLOADED[constant] = self.detach(address)
        return self.attach(_UPLOADED[constant], constant.size)

    def launch(self, launch: Launch, arguments: list[int]) -> None:
        for place, each in launch.tensor_maps:
            dtype, layout = np.dtype(each.dtype), (each.sizes, each.strides, each.box)
            options = each.swizzle, each.fills_with_nan
            arguments[place] = self.tensor_map(arguments[place], dtype, *layout, *options)
        sizes = launch.grid, launch.block, launch.dynamic_shared_bytes
        self.run_kernel(
            self._kernel_ops[launch.kernel], *sizes, arguments, launch.cluster or (1, 1, 1)
        )
        for place, _ in launch.tensor_maps:
            self.free(arguments[place])


def simulate(call: Call, **options: Any) -> SimulatedDevice:
    """Updates the call's host arrays. The device, which takes the `options`, has the counts."""
    device = _Simulator(call.executable.program, **options)
    call.fit_device(MULTIPROCESSORS)
    for position, array in call.plan.arrays.items() if call.plan else ():
        if position not in call.arrays:
            device.check_result(array.storage.name, prod(array.shape), array.storage.size)
    run_on_copies(call, device)
    return device
