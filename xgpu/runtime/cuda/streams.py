"""Queues the steps of a plan on a CUDA stream."""

from dataclasses import dataclass, field
from functools import lru_cache

from xgpu.host.plan import Constant, Launch, TensorMap
from xgpu.runtime import driver
from xgpu.runtime.buffers import Array
from xgpu.runtime.driver import LEGACY_STREAM
from xgpu.runtime.execution import write_constant

_CACHED_TENSOR_MAPS = 4096


@dataclass(frozen=True, eq=False)
class Loaded:
    """What a program keeps in one context."""

    context: int
    gpu: driver.Gpu
    functions: dict[str, driver.Function]
    constants: dict[Constant, driver.Memory] = field(default_factory=dict[Constant, driver.Memory])


@dataclass(frozen=True)
class Stream:
    """The `Device` that queues steps on a CUDA stream."""

    loaded: Loaded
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
            write_constant(Stream(self.loaded, LEGACY_STREAM), memory.address, constant)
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
        maps = [(at, encoded(self.loaded.gpu, arguments[at], x)) for at, x in launch.tensor_maps]
        function = self.loaded.functions[launch.kernel]
        function.launch(*sizes, arguments, self.handle, launch.cluster, maps)


@lru_cache(_CACHED_TENSOR_MAPS)
def encoded(_: driver.Gpu, address: int, map: TensorMap) -> driver.EncodedTensorMap:
    """A map only describes memory, so it is right for whatever lies at its address later."""
    return driver.EncodedTensorMap(address, map.sizes, map.strides, map.box, map.driver_options)
