"""What `xgpu.compile` returns."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from xdsl.dialects import gpu
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from xgpu.hardware.chips import Vendor
from xgpu.host.plan import Dim3
from xgpu.host.planner import Plan, UnknownArgument
from xgpu.host.program import Program
from xgpu.runtime.calls import Binder
from xgpu.runtime.cuda import driver
from xgpu.runtime.cuda.interchange import gpu_of, is_gpu_array, stream_handle, stream_of
from xgpu.runtime.cuda.launcher import Launcher
from xgpu.runtime.simulation import simulate
from xgpu.simulator.machine import Globals
from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.names import assembly_name
from xgpu.xdsl_extras.constants import integer_constant


class LaunchShape(NamedTuple):
    grid: Dim3
    block: Dim3
    extents: tuple[int, ...]
    """The kernel's last arguments."""


class KernelLaunch(NamedTuple):
    name: str
    """The kernel's symbol in the assembly."""
    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: int


class Kernel:
    """A compiled function. Make one with `xgpu.compile`."""

    def __init__(self, program: Program):
        self._program = program
        self._binder = Binder(program)
        self._launcher = Launcher(program)
        self._simulated_globals = Globals()

    def __repr__(self) -> str:
        return f"<xgpu kernel {self.name} for {self.chip}>"

    @property
    def name(self) -> str:
        """The kernel's symbol in the assembly. With several kernels, the function's name."""
        names = [kernel.name for kernel in self._program.kernels.values()]
        return self._symbol(names[0]) if len(names) == 1 else self._program.name

    @property
    def chip(self) -> str:
        return self._program.chip.name

    @property
    def module(self) -> ModuleOp:
        """The lowest level of IR, which is what the simulator runs."""
        return self._program.module

    @cached_property
    def assembly(self) -> str:
        """PTX or AMDGCN. It needs the extra `llvm`."""
        is_nvidia = self._program.chip.vendor is Vendor.NVIDIA
        return self._launcher.ptx if is_nvidia else to_amdgcn(self.module)

    @property
    def explanation(self) -> str:
        """What `--explain` prints."""
        return self._program.explanation

    @property
    def block(self) -> Dim3:
        op = self._only_launch_op()
        sizes = _constants(op.blockSizeX, op.blockSizeY, op.blockSizeZ)
        return cast(Dim3, sizes) if sizes else self._only_launch().block

    @property
    def dynamic_shared_bytes(self) -> int:
        """The shared memory that a launch must ask for."""
        if (size := self._only_launch_op().dynamicSharedMemorySize) is None:
            return 0
        return (_constants(size) or [self._only_launch().dynamic_shared_bytes])[0]

    @property
    def grid(self) -> Dim3:
        """Of a kernel with static sizes. For any other, use `launch_shape`."""
        return self.launch_shape().grid

    def launch_shape(self, *arguments: Any) -> LaunchShape:
        """For a call with these arguments, of which a kernel with static sizes needs none."""
        launches = self._plan(arguments).launches
        if len(launches) > 1:
            raise ValueError(f"the call has {len(launches)} launches; ask for them with launches()")
        if not launches:
            return LaunchShape((0, 1, 1), self.block, ())
        return LaunchShape(launches[0].grid, launches[0].block, launches[0].extents)

    def launches(self, *arguments: Any) -> list[KernelLaunch]:
        """All that a call makes, in order. It takes its arguments as `launch_shape` does."""
        return [
            KernelLaunch(self._symbol(x.kernel.name), x.grid, x.block, x.dynamic_shared_bytes)
            for x in self._plan(arguments).launches
        ]

    def __call__(
        self,
        *arguments: Any,
        device: Literal["simulator", "cuda"] | None = None,
        stream: Any = None,
    ) -> Any:
        """Runs the function on its arguments, then on arrays for its results, if given.

        Returns the function's result, a tuple of several, or None. NumPy arrays run on the
        simulator unless `device` is "cuda". Arrays on a GPU are used in place, and the call only
        queues the kernels: on `stream`, or else on the one that their library is using.
        """
        if device not in (None, "simulator", "cuda"):
            raise ValueError(f"the device must be 'simulator' or 'cuda', not {device!r}")
        on_gpu = [a for a in arguments if not isinstance(a, np.ndarray) and is_gpu_array(a)]
        if on_gpu and device == "simulator":
            raise TypeError("the simulator takes NumPy arrays, not arrays on the GPU")
        if stream is not None and not on_gpu:
            raise TypeError("a stream is only for arrays on the GPU")
        if on_gpu:
            # A library's current stream, and the default one, are those of the current GPU.
            with driver.context(gpu_of(on_gpu[0])):
                theirs = next(filter(None, map(stream_of, on_gpu)), driver.LEGACY_STREAM)
                handle = theirs if stream is None else stream_handle(stream)
                self._launcher.run_in_place(call := self._binder.bind(arguments, handle), handle)
        elif device == "cuda":
            self._launcher.run_on_copies(call := self._binder.bind(arguments))
        else:
            call = self._binder.bind(arguments)
            print(end=simulate(call, globals=self._simulated_globals).outcome().printed)
        results = tuple(call.results)
        return results[0] if len(results) == 1 else results or None

    def _symbol(self, name: str) -> str:
        return assembly_name(name, self._program.chip.vendor)

    def _plan(self, arguments: tuple[Any, ...]) -> Plan:
        try:
            binder = self._binder
            plan = binder.bind(arguments).plan if arguments else binder.planner.static_plan()
        except UnknownArgument as error:
            raise ValueError(f"{error}; pass the arguments to launch_shape or launches") from None
        if plan is None:
            raise ValueError("the launches depend on the contents of a buffer")
        return plan

    def _only_launch_op(self) -> gpu.LaunchFuncOp:
        if len(ops := self._program.launch_ops) != 1:
            raise ValueError(f"the function has {len(ops)} launches; ask for them with launches()")
        return ops[0]

    def _only_launch(self) -> KernelLaunch:
        if len(launches := self.launches()) != 1:
            raise ValueError(f"the call has {len(launches)} launches; ask for them with launches()")
        return launches[0]


def _constants(*values: SSAValue) -> tuple[int, ...] | None:
    numbers = tuple(map(integer_constant, values))
    return None if None in numbers else cast(tuple[int, ...], numbers)
