"""What `xgpu.compile` returns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np

from xgpu.host.plan import Dim3, Plan
from xgpu.runtime import driver
from xgpu.runtime.calls import Call, bind
from xgpu.runtime.cuda.launcher import Launcher
from xgpu.runtime.interchange import gpu_of, is_gpu_array, stream_handle, stream_of
from xgpu.runtime.results import handed_over
from xgpu.targets.executable import Executable
from xgpu.targets.names import assembly_name

# A call of a cached program on a GPU needs no IR, so nothing here imports xDSL until it has to.
if TYPE_CHECKING:
    from xdsl.dialects import gpu
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.ir import SSAValue

    from xgpu.host.program import Program
    from xgpu.simulator.machine import Globals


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

    def __init__(self, program: Executable | Program):
        self._executable = program if isinstance(program, Executable) else Executable.of(program)
        self._launcher = Launcher(self._executable)

    def __repr__(self) -> str:
        return f"<xgpu kernel {self.name} for {self.chip}>"

    @property
    def name(self) -> str:
        """The kernel's symbol in the assembly. With several kernels, the function's name."""
        names = (signature := self._executable.signature).kernel_names
        return self._symbol(names[0]) if len(names) == 1 else signature.name

    @property
    def chip(self) -> str:
        return self._executable.chip.name

    @property
    def module(self) -> ModuleOp:
        """The lowest level of IR, which is what the simulator runs."""
        return self._executable.program.module

    @property
    def assembly(self) -> str:
        """PTX or AMDGCN. It needs the extra `llvm`."""
        return self._executable.assembly

    @property
    def explanation(self) -> str:
        """What `--explain` prints."""
        return self._executable.explanation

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
            KernelLaunch(self._symbol(x.kernel), x.grid, x.block, x.dynamic_shared_bytes)
            for x in self._plan(arguments).launches
        ]

    def __call__(
        self,
        *arguments: Any,
        device: Literal["simulator", "cuda"] | None = None,
        stream: Any = None,
    ) -> Any:
        """Runs the function on its arguments, then on arrays for its results, if given.

        Returns the function's result, a tuple of several, or None. Arrays on the CPU run on the
        simulator unless `device` is "cuda". Arrays on a GPU are used in place, and the call only
        queues the kernels: on `stream`, or else on the one that their library is using.
        """
        if device not in (None, "simulator", "cuda"):
            raise ValueError(f"the device must be 'simulator' or 'cuda', not {device!r}")
        on_gpu = (x for x in arguments if not isinstance(x, np.ndarray) and is_gpu_array(x))
        if (first := next(on_gpu, None)) is None:
            if stream is not None:
                raise TypeError("a stream is only for arrays on the GPU")
            results = self._run_on_copies(bind(self._executable, arguments), arguments, device)
        elif device == "simulator":
            raise TypeError("the simulator takes arrays on the CPU, not arrays on the GPU")
        else:
            # A library's current stream, and the default one, are those of the current GPU.
            with driver.context(gpu := gpu_of(first)):
                if stream is None:
                    stream = stream_of(first) or next(filter(None, map(stream_of, on_gpu)), 0)
                call = bind(self._executable, arguments, handle := stream_handle(stream))
                self._launcher.run_in_place(call, handle, gpu)
            results = call.results
        return results[0] if len(results) == 1 else tuple(results) or None

    def time(self, *arguments: Any) -> float:
        """The seconds that a call takes the current GPU, on copies of arrays on the CPU.

        Caches are warm, and the host's time is not counted. The arrays stay as they are.
        """
        call = bind(self._executable, arguments)
        if not all(buffer.is_on_host for buffer in call.buffers.values()):
            raise TypeError("a call is timed on copies, so its arrays must be on the CPU")
        return self._launcher.time_on_copies(call)

    def _run_on_copies(self, call: Call, arguments: Sequence[Any], device: str | None) -> list[Any]:
        if device == "cuda":
            self._launcher.run_on_copies(call)
        else:
            from xgpu.runtime.simulation import simulate

            print(end=simulate(call, globals=self._simulated_globals).outcome().printed)
        model = next((arguments[position] for position in call.buffers), None)
        for at, array in call.arrays.items():
            call.arrays[at] = arguments[at] if at in call.buffers else handed_over(array, model)
        return call.results

    @cached_property
    def _simulated_globals(self) -> Globals:
        from xgpu.simulator.machine import Globals

        return Globals()

    def _symbol(self, name: str) -> str:
        return assembly_name(name, self._executable.chip.vendor)

    def _plan(self, arguments: tuple[Any, ...]) -> Plan:
        plan = bind(self._executable, arguments).plan if arguments else self._static_plan()
        if plan is None:
            raise ValueError("the launches depend on the contents of a buffer")
        return plan

    def _static_plan(self) -> Plan | None:
        from xgpu.host.planner import UnknownArgument

        try:
            return self._executable.planner.static_plan()
        except UnknownArgument as error:
            raise ValueError(f"{error}; pass the arguments to launch_shape or launches") from None

    def _only_launch_op(self) -> gpu.LaunchFuncOp:
        if len(ops := self._executable.program.launch_ops) != 1:
            raise ValueError(f"the function has {len(ops)} launches; ask for them with launches()")
        return ops[0]

    def _only_launch(self) -> KernelLaunch:
        if len(launches := self.launches()) != 1:
            raise ValueError(f"the call has {len(launches)} launches; ask for them with launches()")
        return launches[0]


def _constants(*values: SSAValue) -> tuple[int, ...] | None:
    from xgpu.xdsl_extras.constants import integer_constant

    numbers = tuple(map(integer_constant, values))
    return None if None in numbers else cast(tuple[int, ...], numbers)
