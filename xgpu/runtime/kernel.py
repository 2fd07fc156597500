"""What `xgpu.compile` returns."""

from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xgpu.conversions.compilation import CompiledKernel
from xgpu.hardware.chips import Vendor
from xgpu.runtime.arguments import bind, calling_order
from xgpu.runtime.cuda.driver import LEGACY_STREAM
from xgpu.runtime.cuda.interchange import is_gpu_array, stream_handle, stream_of
from xgpu.runtime.cuda.launcher import Launcher
from xgpu.runtime.simulation import simulate
from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.names import assembly_name


class LaunchShape(NamedTuple):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    extents: tuple[int, ...]
    """The kernel's last arguments."""


class Kernel:
    """A compiled contraction. Make one with `xgpu.compile`."""

    def __init__(self, compiled: CompiledKernel):
        self._compiled = compiled
        self._launcher = Launcher(compiled)

    def __repr__(self) -> str:
        return f"<xgpu kernel {self.name} for {self.chip}>"

    @property
    def name(self) -> str:
        """The kernel's symbol in the assembly."""
        return assembly_name(self._compiled.name, self._compiled.chip.vendor)

    @property
    def chip(self) -> str:
        return self._compiled.chip.name

    @property
    def module(self) -> ModuleOp:
        """The lowest level of IR, which is what the simulator runs."""
        return self._compiled.module

    @cached_property
    def assembly(self) -> str:
        """PTX or AMDGCN. It needs the extra `llvm`."""
        is_nvidia = self._compiled.chip.vendor is Vendor.NVIDIA
        return self._launcher.ptx if is_nvidia else to_amdgcn(self.module)

    @property
    def explanation(self) -> str:
        """The schedule and the reasons for it."""
        return self._compiled.explanation

    @property
    def block(self) -> tuple[int, int, int]:
        return self._compiled.block

    @property
    def dynamic_shared_bytes(self) -> int:
        """The shared memory that a launch must ask for."""
        return self._compiled.dynamic_shared_bytes

    @property
    def grid(self) -> tuple[int, int, int]:
        """Of a kernel with static sizes. For any other, use `launch_shape`."""
        return self.launch_shape().grid

    def launch_shape(self, *arguments: Any) -> LaunchShape:
        """For a call with these arguments, of which a kernel with static sizes needs none."""
        compiled = self._compiled
        if arguments:
            launch = bind(compiled, arguments)
        else:
            try:
                launch = compiled.launch([None] * len(compiled.parameters))
            except ValueError as error:
                raise ValueError(f"{error}; pass the arrays to launch_shape") from None
        return LaunchShape(launch.grid, compiled.block, tuple(launch.extents))

    def __call__(
        self,
        *arguments: Any,
        device: Literal["simulator", "cuda"] | None = None,
        stream: Any = None,
    ) -> Any:
        """Runs the kernel on the function's arguments, then on arrays for its results, if given.

        Returns the function's result, a tuple of several, or None. NumPy arrays run on the
        simulator unless `device` is "cuda". Arrays on a GPU are used in place, and the call only
        queues the kernel: on `stream`, or else on the one that their library is using.
        """
        if device not in (None, "simulator", "cuda"):
            raise ValueError(f"the device must be 'simulator' or 'cuda', not {device!r}")
        on_gpu = [a for a in arguments if not isinstance(a, np.ndarray) and is_gpu_array(a)]
        if on_gpu and device == "simulator":
            raise TypeError("the simulator takes NumPy arrays, not arrays on the GPU")
        if stream is not None and not on_gpu:
            raise TypeError("a stream is only for arrays on the GPU")
        theirs = [handle for handle in map(stream_of, on_gpu) if handle is not None]
        ours = next(iter(theirs), LEGACY_STREAM) if stream is None else stream_handle(stream)

        call = bind(self._compiled, arguments, ours, simulated=not on_gpu and device != "cuda")
        if on_gpu:
            self._launcher.run_in_place(call, ours, theirs)
        elif device == "cuda":
            self._launcher.run_on_copies(call)
        else:
            simulate(self._compiled, call)

        arrays = call.host_values | dict(
            zip(calling_order(self._compiled), arguments, strict=False)
        )
        results = tuple(arrays[self._compiled.parameters[n]] for n in self._compiled.results)
        return results[0] if len(results) == 1 else results or None
