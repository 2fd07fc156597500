"""Runs a call on a GPU."""

from collections import deque
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from threading import Lock

from xgpu.dialects.llvm import TrapOp
from xgpu.hardware.chips import CHIPS, Chip, Vendor
from xgpu.host.constants import Constant
from xgpu.host.plan import Launch, TensorMap
from xgpu.host.program import DeviceFunction, Program
from xgpu.host.tensor_maps import driver_options
from xgpu.host.views import View
from xgpu.runtime.buffers import Array
from xgpu.runtime.calls import Call
from xgpu.runtime.cuda import driver
from xgpu.runtime.cuda.driver import LEGACY_STREAM, CudaError
from xgpu.runtime.cuda.interchange import gpu_buffer
from xgpu.runtime.cuda.results import handed_over, new_array
from xgpu.runtime.cuda.timing import seconds_per_launch
from xgpu.runtime.execution import copies, run_on_copies, run_steps, write_constant
from xgpu.targets.names import assembly_name
from xgpu.targets.ptx import to_ptx
from xgpu.xdsl_extras.diagnostics import Diagnostic

_TRAPS = ("CUDA_ERROR_LAUNCH_FAILED", "CUDA_ERROR_ILLEGAL_INSTRUCTION")
_CACHED_TENSOR_MAPS = 4096


def installed_chip() -> Chip:
    """The newest chip whose kernels the current GPU can run. Only Hopper itself runs wgmma."""
    with driver.context():
        gpu = driver.current_gpu()
    fitting = [
        chip
        for chip in CHIPS.values()
        if chip.vendor is Vendor.NVIDIA
        and _capability(chip) <= gpu.capability
        and chip.shared_memory_bytes <= gpu.shared_memory_bytes
        and (_capability(chip) == gpu.capability or not chip.has_wgmma)
    ]
    if not fitting:
        raise CudaError(f"the {gpu.name} is sm_{gpu.capability}, older than any chip xgpu knows")
    return max(fitting, key=_capability)


def require_nvidia(chip: Chip) -> None:
    if chip.vendor is not Vendor.NVIDIA:
        raise CudaError(f"a kernel for {chip.name} cannot run on a CUDA GPU")


def _capability(chip: Chip) -> int:
    return int(chip.name.removeprefix("sm_"))


@dataclass(frozen=True, eq=False)
class _Loaded:
    """What a program keeps in one context."""

    gpu: driver.Gpu
    functions: dict[DeviceFunction, driver.Function]
    constants: dict[Constant, driver.Memory] = field(default_factory=dict[Constant, driver.Memory])


class Launcher:
    """Loads a program once into each context that it is called in."""

    def __init__(self, program: Program):
        self._program = program
        self._loaded: dict[int, _Loaded] = {}

    @cached_property
    def ptx(self) -> str:
        return to_ptx(self._program.module)

    @property
    def _is_for_one_chip(self) -> bool:
        return bool(self._program.kernels) and f"\n.target {self._program.chip.name}a" in self.ptx

    def run_in_place(self, call: Call, stream: int) -> None:
        """Queues the steps on `stream`, in order with the streams that the arrays are used on."""
        require_nvidia(self._program.chip)
        driver.initialise()
        buffers, given = call.buffers, len(call.buffers)
        devices = {driver.device_of(x.address) for x in buffers.values() if 0 not in x.shape}
        if len(devices) > 1:
            raise ValueError(f"the arrays must be on one GPU, but are on {sorted(devices)}")
        others = {each.stream or stream for each in buffers.values()} - {stream}
        model = next(iter(call.arrays.values()))

        def start_of(position: int, view: View) -> int:
            if position not in buffers:
                call.arrays[position] = new_array(model, view, stream)
                buffers[position] = gpu_buffer(call.arrays[position], stream)
            return buffers[position].address - view.byte_extent.start

        with driver.context(min(devices, default=None)), self._traps_explained():
            device = _Stream(self._load(call), stream)
            for other in others:
                driver.order_streams(other, stream)
            try:
                run_steps(call, device, start_of)
            finally:
                for other in others:
                    driver.order_streams(stream, other)
                # A library that names its stream frees in order with it, and so after the steps.
                _IN_USE.hold([x.owner for x in buffers.values() if x.stream is None], stream)
            for position in list(buffers)[given:]:
                call.arrays[position] = handed_over(call.arrays[position], model)

    def run_on_copies(self, call: Call) -> None:
        """Copies host arrays to the GPU, runs the steps, and copies back what they wrote."""
        require_nvidia(self._program.chip)
        with driver.context(), self._traps_explained():
            run_on_copies(call, _Stream(self._load(call), LEGACY_STREAM))
            driver.call("cuStreamSynchronize", LEGACY_STREAM)

    def time_on_copies(self, call: Call) -> float:
        """The seconds of one call. The host arrays stay as they are."""
        require_nvidia(self._program.chip)
        if call.plan is None:
            raise ValueError("a function that reads a buffer on the host cannot be timed")
        with driver.context(), self._traps_explained():
            device = _Stream(loaded := self._load(call), LEGACY_STREAM)
            with copies(call, device) as start_of:
                # It uploads all that is needed, which cannot be done while a graph is captured.
                run_steps(call, device, start_of)
                return seconds_per_launch(lambda on: run_steps(call, _Stream(loaded, on), start_of))

    @contextmanager
    def _traps_explained(self) -> Generator[None]:
        """CUDA says that a kernel has stopped, but neither which nor where."""
        try:
            yield
        except CudaError as error:
            ops = self._program.module.walk() if error.status in _TRAPS else ()
            notes = dict.fromkeys(
                str(Diagnostic.at(op, "note", op.assertion))
                for op in ops
                if isinstance(op, TrapOp) and op.assertion
            )
            if not notes:
                raise
            heading = f"{error}\na kernel has trapped, as it does if one of these assertions fails:"
            raise CudaError("\n".join([heading, *notes]), error.status) from None

    def _load(self, call: Call) -> _Loaded:
        program = self._program
        loaded = self._loaded.get(context := driver.context_id())
        gpu, chip = loaded.gpu if loaded else driver.current_gpu(), program.chip
        call.fit_device(gpu.multiprocessors)
        shared_bytes = call.plan.shared_bytes if call.plan else 0
        if (
            gpu.capability < _capability(chip)
            or gpu.shared_memory_bytes < shared_bytes
            or (gpu.capability > _capability(chip) and not loaded and self._is_for_one_chip)
        ):
            raise CudaError(
                f"{program.name} was compiled for {chip.name} and cannot run on the {gpu.name}"
                f" (sm_{gpu.capability}); compile it for {installed_chip().name}"
            )
        if loaded is None:
            module = driver.load_module(self.ptx) if program.kernels else None
            functions = {
                kernel: driver.Function(module, assembly_name(kernel.name, chip.vendor))
                for kernel in program.kernels.values()
            }
            loaded = self._loaded[context] = _Loaded(gpu, functions)
        return loaded


@dataclass(frozen=True)
class _Stream:
    """The `Device` that queues steps on a CUDA stream."""

    loaded: _Loaded
    handle: int

    def allocate(self, size: int) -> int:
        return int(driver.call("cuMemAllocAsync", max(size, 1), self.handle))

    def free(self, address: int) -> None:
        driver.call("cuMemFreeAsync", address, self.handle)

    def occupy(self, address: int, size: int) -> int:
        return address

    def vacate(self, address: int) -> None:
        pass

    def constant(self, constant: Constant) -> int:
        if constant not in self.loaded.constants:
            memory = driver.Memory(constant.size)
            write_constant(_Stream(self.loaded, LEGACY_STREAM), memory.address, constant)
            # The writes may still be under way, and other streams do not wait for them.
            driver.call("cuStreamSynchronize", LEGACY_STREAM)
            self.loaded.constants[constant] = memory
        return self.loaded.constants[constant].address

    def upload(self, target: int, source: Array) -> None:
        if len(source):
            driver.call("cuMemcpyHtoD", target, source.ctypes.data, len(source))

    def download(self, target: Array, source: int) -> None:
        driver.call("cuStreamSynchronize", self.handle)
        if len(target):
            driver.call("cuMemcpyDtoH", target.ctypes.data, source, len(target))

    def copy(self, target: int, source: int, size: int) -> None:
        driver.call("cuMemcpyDtoDAsync", target, source, size, self.handle)

    def fill(self, target: int, element: bytes, elements: int) -> None:
        if len(element) <= 4:
            bits = int.from_bytes(element, "little")
            driver.call(f"cuMemsetD{8 * len(element)}Async", target, bits, elements, self.handle)
            return
        # The driver has no fill of 8 bytes, so the first element is doubled until there are enough.
        self.fill(target, element[:4], 1)
        self.fill(target + 4, element[4:], 1)
        done, size = len(element), len(element) * elements
        while done < size:
            self.copy(target + done, target, min(done, size - done))
            done *= 2

    def launch(self, launch: Launch, arguments: list[int]) -> None:
        sizes = launch.grid, launch.block, launch.dynamic_shared_bytes
        maps = [(at, _encoded(self.loaded.gpu, arguments[at], x)) for at, x in launch.tensor_maps]
        function = self.loaded.functions[launch.kernel]
        function.launch(*sizes, arguments, self.handle, launch.cluster, maps)


@lru_cache(_CACHED_TENSOR_MAPS)
def _encoded(_: driver.Gpu, address: int, map: TensorMap) -> driver.EncodedTensorMap:
    """A map only describes memory, so it is right for whatever lies at its address later."""
    options = driver_options(map.type)
    return driver.EncodedTensorMap(address, map.sizes, map.strides, map.box, options)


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
