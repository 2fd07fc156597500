"""Runs a call on a GPU."""

from collections import deque
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from threading import Lock
from weakref import WeakKeyDictionary

from xgpu.hardware.chips import CHIPS, Chip, Vendor
from xgpu.host.plan import CallerArray, Plan
from xgpu.runtime import driver
from xgpu.runtime.calls import Call
from xgpu.runtime.cuda.arenas import Arenas
from xgpu.runtime.cuda.replay import Replay, Source
from xgpu.runtime.cuda.streams import Loaded, Stream
from xgpu.runtime.cuda.timing import seconds_per_launch
from xgpu.runtime.driver import LEGACY_STREAM, CudaError
from xgpu.runtime.execution import ArrayStart, copies, run_on_copies, run_steps
from xgpu.runtime.interchange import Importer
from xgpu.runtime.results import handed_over, new_gpu_array
from xgpu.targets.executable import Executable
from xgpu.targets.names import assembly_name

_TRAPS = ("CUDA_ERROR_LAUNCH_FAILED", "CUDA_ERROR_ILLEGAL_INSTRUCTION")


def installed_chip() -> Chip:
    """The newest chip whose kernels the current GPU can run. Those with TMA run on no later GPU."""
    with driver.context():
        gpu = driver.current_gpu()
    fitting = [
        chip
        for chip in CHIPS.values()
        if chip.vendor is Vendor.NVIDIA
        and _capability(chip) <= gpu.capability
        and chip.shared_memory_bytes <= gpu.shared_memory_bytes
        and (_capability(chip) == gpu.capability or not chip.has_tma)
    ]
    if not fitting:
        raise CudaError(f"the {gpu.name} is sm_{gpu.capability}, older than any chip xgpu knows")
    return max(fitting, key=_capability)


def require_nvidia(chip: Chip) -> None:
    if chip.vendor is not Vendor.NVIDIA:
        raise CudaError(f"a kernel for {chip.name} cannot run on a CUDA GPU")


def _capability(chip: Chip) -> int:
    return int(chip.name.removeprefix("sm_"))


class Launcher:
    """Loads a program once into each context that it is called in."""

    def __init__(self, executable: Executable):
        self._executable = executable
        self._loaded: dict[int, Loaded] = {}
        self._replays = WeakKeyDictionary[Plan, dict[Loaded, Replay]]()
        self._arenas = Arenas()

    def run_in_place(self, call: Call, stream: int, current_gpu: int | None) -> None:
        """Queues the steps on `stream`, in order with the streams that the arrays are used on.

        A context is current, and it is on `current_gpu` if that is known.
        """
        require_nvidia(self._executable.chip)
        buffers, given = call.buffers, len(call.buffers)
        gpus = {
            driver.device_of(each.address) if each.gpu is None else each.gpu
            for each in buffers.values()
            if 0 not in each.shape
        }
        if len(gpus) > 1:
            raise ValueError(f"the arrays must be on one GPU, but are on {sorted(gpus)}")
        others = {each.stream or stream for each in buffers.values()} - {stream}
        first, importer = next(iter(buffers)), Importer(stream)
        model, names_stream = call.arrays[first], buffers[first].stream is not None

        def start_of(position: int, planned: CallerArray) -> int:
            if position not in buffers:
                call.arrays[position] = array = new_gpu_array(model, names_stream, planned, stream)
                buffers[position] = importer.buffer(planned.storage.name, array)
            return buffers[position].address - planned.extent.start

        is_current = gpus <= {current_gpu}
        with nullcontext() if is_current else driver.context(*gpus), self._traps_explained():
            device = Stream(self._load(call), stream)
            for other in others:
                driver.order_streams(other, stream)
            try:
                if call.plan is None:
                    run_steps(call, device, start_of)
                else:
                    self._replay(call, call.plan, device, start_of)
            finally:
                for other in others:
                    driver.order_streams(stream, other)
                # A library that names its stream frees in order with it, and so after the steps.
                _IN_USE.hold([x.owner for x in buffers.values() if x.stream is None], stream)
            for position in () if names_stream else list(buffers)[given:]:
                call.arrays[position] = handed_over(call.arrays[position], model)

    def _replay(self, call: Call, plan: Plan, stream: Stream, start_of: ArrayStart) -> None:
        replays, loaded = self._replays.setdefault(plan, {}), stream.loaded
        if loaded not in replays:
            replays[loaded] = Replay(plan, loaded, stream.constant)
        sources: dict[Source, int] = {at: start_of(at, each) for at, each in plan.arrays.items()}
        for position, bits in call.scalars.items():
            sources[position] = int.from_bytes(bits, "little")
        if not plan.arena_bytes:
            return replays[loaded].run(sources, stream)
        with self._arenas.lent(plan.arena_bytes, loaded.context, stream) as sources[None]:
            replays[loaded].run(sources, stream)

    def run_on_copies(self, call: Call) -> None:
        """Copies host arrays to the GPU, runs the steps, and copies back what they wrote."""
        require_nvidia(self._executable.chip)
        with driver.context(), self._traps_explained():
            run_on_copies(call, Stream(self._load(call), LEGACY_STREAM))
            driver.call("cuStreamSynchronize", LEGACY_STREAM)

    def time_on_copies(self, call: Call) -> float:
        """The seconds of one call. The host arrays stay as they are."""
        require_nvidia(self._executable.chip)
        if call.plan is None:
            raise ValueError("a function that reads a buffer on the host cannot be timed")
        with driver.context(), self._traps_explained():
            device = Stream(loaded := self._load(call), LEGACY_STREAM)
            with copies(call, device) as start_of:
                # It uploads all that is needed, which cannot be done while a graph is captured.
                run_steps(call, device, start_of)
                return seconds_per_launch(lambda on: run_steps(call, Stream(loaded, on), start_of))

    @contextmanager
    def _traps_explained(self) -> Generator[None]:
        """CUDA says that a kernel has stopped, but neither which nor where."""
        try:
            yield
        except CudaError as error:
            if error.status not in _TRAPS:
                raise
            from xgpu.dialects.llvm import TrapOp
            from xgpu.xdsl_extras.diagnostics import Diagnostic

            notes = dict.fromkeys(
                str(Diagnostic.at(op, "note", op.assertion))
                for op in self._executable.program.module.walk()
                if isinstance(op, TrapOp) and op.assertion
            )
            if not notes:
                raise
            heading = f"{error}\na kernel has trapped, as it does if one of these assertions fails:"
            raise CudaError("\n".join([heading, *notes]), error.status) from None

    def _load(self, call: Call) -> Loaded:
        signature, chip = self._executable.signature, self._executable.chip
        loaded = self._loaded.get(context := driver.context_id())
        gpu = loaded.gpu if loaded else driver.current_gpu()
        call.fit_device(gpu.multiprocessors)
        shared_bytes = call.plan.shared_bytes if call.plan else 0
        if gpu.shared_memory_bytes < shared_bytes or not (loaded or self._runs_on(gpu)):
            raise CudaError(
                f"{signature.name} was compiled for {chip.name} and cannot run on the {gpu.name}"
                f" (sm_{gpu.capability}); compile it for {installed_chip().name}"
            )
        if loaded is None:
            names = signature.kernel_names
            module = driver.load_module(self._executable.assembly) if names else None
            functions = {x: driver.Function(module, assembly_name(x, chip.vendor)) for x in names}
            loaded = self._loaded[context] = Loaded(context, gpu, functions)
        return loaded

    def _runs_on(self, gpu: driver.Gpu) -> bool:
        executable, needed = self._executable, _capability(self._executable.chip)
        if gpu.capability <= needed or not executable.signature.kernel_names:
            return gpu.capability >= needed
        return f"\n.target {executable.chip.name}a" not in executable.assembly


class _InUse:
    """Keeps arrays alive until their kernels have ended, as a later call finds."""

    def __init__(self) -> None:
        self._queues: dict[tuple[int, int], deque[tuple[object, list[object]]]] = {}
        self._lock = Lock()

    def hold(self, owners: list[object], stream: int) -> None:
        # While a graph is captured nothing runs, and asking about events would end the capture.
        if not (owners or self._queues) or driver.is_capturing(stream):
            return
        with self._lock:
            if owners:
                queue = self._queues.setdefault((driver.context_id(), stream), deque())
                queue.append((driver.record_event(stream), owners))
            for key, queue in list(self._queues.items()):
                while queue and driver.has_happened(queue[0][0]):
                    queue.popleft()
                if not queue:
                    del self._queues[key]


_IN_USE = _InUse()
