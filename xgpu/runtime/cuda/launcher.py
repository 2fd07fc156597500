"""Runs a call on a GPU."""

from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial

import numpy as np
from xdsl.dialects.builtin import IndexType

from xgpu.analysis.fusion import Parameter
from xgpu.conversions.compilation import CompiledKernel
from xgpu.hardware.chips import CHIPS, Chip, Vendor
from xgpu.runtime.arguments import Call, offset_bytes
from xgpu.runtime.buffers import Buffer
from xgpu.runtime.cuda import driver
from xgpu.runtime.cuda.driver import LEGACY_STREAM, CudaError
from xgpu.runtime.cuda.timing import seconds_per_launch
from xgpu.targets.names import assembly_name
from xgpu.targets.ptx import to_ptx


def installed_chip() -> Chip:
    """The newest chip whose kernels the current GPU can run."""
    with driver.context():
        gpu = driver.current_gpu()
    fitting = [
        chip
        for chip in CHIPS.values()
        if chip.vendor is Vendor.NVIDIA
        and _capability(chip) <= gpu.capability
        and chip.shared_memory_bytes <= gpu.shared_memory_bytes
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
    """Loads a kernel once into each context that it is called in."""

    def __init__(self, kernel: CompiledKernel):
        self._kernel = kernel
        self._functions: dict[int, driver.Function] = {}

    @cached_property
    def ptx(self) -> str:
        return to_ptx(self._kernel.module)

    def run_in_place(self, call: Call, stream: int, others: Iterable[int]) -> None:
        """Queues the kernel on `stream`, in order with the `others` that its arrays are used on."""
        require_nvidia(self._kernel.chip)
        driver.initialise()
        devices = {driver.device_of(each.address) for each in call.buffers.values() if each.span}
        if len(devices) > 1:
            raise ValueError(f"the arrays must be on one GPU, but are on {sorted(devices)}")
        with driver.context(min(devices, default=None)):
            function, others = self._function(), set(others) - {stream}
            for other in others:
                driver.order_streams(other, stream)
            addresses = {parameter: each.address for parameter, each in call.buffers.items()}
            self._launch(function, call, self._arguments(call, addresses), stream)
            for other in others:
                driver.order_streams(stream, other)

    def run_on_copies(self, call: Call) -> None:
        """Copies host arrays to the GPU, runs the kernel, and copies back those that it wrote."""
        with self._uploaded(call) as (function, addresses):
            self._launch(function, call, self._arguments(call, addresses), LEGACY_STREAM)
            driver.call("cuStreamSynchronize", LEGACY_STREAM)
            for parameter, buffer in call.buffers.items():
                if parameter.is_written and buffer.span:
                    _download(buffer, addresses[parameter])

    def time_on_copies(self, call: Call) -> float:
        """The seconds of one launch. The host arrays stay as they are."""
        with self._uploaded(call) as (function, addresses):
            arguments = self._arguments(call, addresses)
            return seconds_per_launch(partial(self._launch, function, call, arguments))

    @contextmanager
    def _uploaded(self, call: Call) -> Generator[tuple[driver.Function, dict[Parameter, int]]]:
        require_nvidia(self._kernel.chip)
        with driver.context(), ExitStack() as allocations:
            function, addresses = self._function(), {}
            for parameter, buffer in call.buffers.items():
                offset = offset_bytes(parameter)
                base = allocations.enter_context(driver.allocation(offset + buffer.span))
                addresses[parameter] = base + offset
                if buffer.span:
                    driver.call("cuMemcpyHtoD", base + offset, buffer.address, buffer.span)
            yield function, addresses

    def _function(self) -> driver.Function:
        if (context := driver.context_id()) not in self._functions:
            name, shared_bytes = self._kernel.name, self._kernel.dynamic_shared_bytes
            gpu, chip = driver.current_gpu(), self._kernel.chip
            if gpu.capability < _capability(chip) or gpu.shared_memory_bytes < shared_bytes:
                raise CudaError(
                    f"{name} was compiled for {chip.name} and cannot run on the {gpu.name}"
                    f" (sm_{gpu.capability}); compile it for {installed_chip().name}"
                )
            symbol = assembly_name(name, chip.vendor)
            self._functions[context] = driver.Function.load(self.ptx, symbol, shared_bytes)
        return self._functions[context]

    def _arguments(self, call: Call, addresses: Mapping[Parameter, int]) -> list[np.generic]:
        index = np.dtype(f"int{self._kernel.index_bitwidth}")
        arguments: list[np.generic] = []
        for parameter, value in call.values.items():
            if isinstance(value, Buffer):
                # An empty array may have the address 0.
                arguments.append(np.uint64(max(addresses[parameter] - offset_bytes(parameter), 0)))
            else:
                is_index = isinstance(parameter.type, IndexType)
                arguments.append(value.astype(index) if is_index else value)
        return arguments + [index.type(extent) for extent in call.extents]

    def _launch(
        self, function: driver.Function, call: Call, arguments: list[np.generic], stream: int
    ) -> None:
        if 0 not in call.grid:
            function.launch(call.grid, self._kernel.block, arguments, stream)


def _download(buffer: Buffer, address: int) -> None:
    # Through a copy, since the gaps in a strided array are not the kernel's to write.
    raw = np.empty(buffer.span, np.uint8)
    driver.call("cuMemcpyDtoH", raw.ctypes.data, address, buffer.span)
    buffer.owner[...] = np.ndarray(buffer.shape, buffer.dtype, raw, 0, buffer.strides)
