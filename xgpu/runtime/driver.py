"""The CUDA driver, with every status checked. The only user of `cuda-bindings`."""

import ctypes
from array import array
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any
from weakref import finalize

from xdsl.utils.exceptions import DiagnosticException

from xgpu.hardware.tensor_maps import TENSOR_MAP_ALIGNMENT, TENSOR_MAP_BYTES

LEGACY_STREAM = 1
"""The default stream, as the driver, DLPack and the CUDA array interface all spell it."""
PER_THREAD_STREAM = 2
"""It stands for another stream in each thread."""

_OLDEST_DRIVER = 12000
"""CUDA 12.0, the first to load the PTX 8.0 that xgpu emits."""
_LOG_BYTES = 4096


class CudaError(DiagnosticException):
    """There is no usable driver or GPU, or a call to the driver failed."""

    def __init__(self, message: str, status: str | None = None):
        super().__init__(message)
        self.status = status
        """The name of the driver's error, if it gave one."""


class _Missing(CudaError):
    pass


@cache
def _bindings() -> ModuleType:
    try:
        return import_module("cuda.bindings.driver")
    except ImportError as error:
        raise CudaError(
            "running on a GPU needs cuda-bindings, from the extra 'cuda':"
            " pip install 'xdsl-xgpu[cuda]'"
        ) from error


def call(function: str, *arguments: object) -> Any:
    """The result of a driver function, if it has one."""
    bindings = _bindings()
    try:
        status, *results = getattr(bindings, function)(*arguments)
    except RuntimeError as error:  # The bindings found no driver, or no such function in it.
        raise _Missing(f"the CUDA driver is too old for this cuda-bindings: {error}") from error
    if status:
        raise _failure(function, status)
    return results[0] if results else None


def _failure(function: str, status: Any) -> CudaError:
    _, meaning = _bindings().cuGetErrorString(status)
    detail = f" ({meaning.decode()})" if meaning else ""
    return CudaError(f"{function} failed with {status.name}{detail}", status.name)


@contextmanager
def _afterwards(function: str, *arguments: object) -> Generator[None]:
    """Cleans up. A kernel's fault fails every later call too, and the first error says most."""
    try:
        yield
    except BaseException:
        with suppress(CudaError):
            call(function, *arguments)
        raise
    call(function, *arguments)


def initialise() -> None:
    _bindings()
    try:
        call("cuInit", 0)
    except _Missing as error:
        message = "no CUDA driver is installed, so there is no GPU to run on"
        raise CudaError(message) from error.__cause__
    except CudaError as error:
        raise CudaError(f"no CUDA GPU is available: {error}") from error
    if (version := call("cuDriverGetVersion")) < _OLDEST_DRIVER:
        found = f"{version // 1000}.{version % 1000 // 10}"
        raise CudaError(f"the driver is for CUDA {found}, and xgpu's PTX needs 12.0 or later")


def device_of(address: int) -> int:
    ordinal = _bindings().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", ordinal, address))


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int
    """80 for sm_80."""
    shared_memory_bytes: int
    """The most that a workgroup can ask for."""
    multiprocessors: int


@cache
def _primary_context(ordinal: int) -> object:
    # It is never released, so that loaded kernels outlive the call that loaded them.
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", ordinal))


@contextmanager
def context(ordinal: int | None = None) -> Generator[None]:
    """Keeps the caller's context if it is on that GPU; else borrows the GPU's primary context."""
    initialise()
    if int(call("cuCtxGetCurrent")) and ordinal in (None, int(call("cuCtxGetDevice"))):
        yield
        return
    call("cuCtxPushCurrent", _primary_context(ordinal or 0))
    with _afterwards("cuCtxPopCurrent"):
        yield


def context_id() -> int:
    """Unlike a context's address, it is never used again."""
    return int(call("cuCtxGetId", call("cuCtxGetCurrent")))


def current_gpu() -> Gpu:
    device = call("cuCtxGetDevice")

    def attribute(name: str) -> int:
        key = getattr(_bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return call("cuDeviceGetAttribute", key, device)

    return Gpu(
        call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode(),
        10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
        attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        attribute("MULTIPROCESSOR_COUNT"),
    )


@contextmanager
def allocation(size: int) -> Generator[int]:
    """The address of GPU memory, aligned to 256 bytes."""
    address = int(call("cuMemAlloc", max(size, 1)))
    with _afterwards("cuMemFree", address):
        yield address


class Memory:
    """An allocation in the current context, which lasts as long as this object."""

    def __init__(self, size: int):
        self.gpu, owner = int(call("cuCtxGetDevice")), context_id()
        self.address = int(call("cuMemAlloc", max(size, 1)))
        finalize(self, _free, self.address, self.gpu, owner).atexit = False


def _free(address: int, gpu: int, owner: int) -> None:
    """It waits for the GPU. A context that is not at hand may be gone, and its addresses reused."""
    with suppress(CudaError), context(gpu):
        if context_id() == owner:
            call("cuMemFree", address)


@contextmanager
def event(*, timed: bool = False) -> Generator[object]:
    untimed = _bindings().CUevent_flags.CU_EVENT_DISABLE_TIMING
    handle = call("cuEventCreate", 0 if timed else int(untimed))
    with _afterwards("cuEventDestroy", handle):
        yield handle


@contextmanager
def new_stream() -> Generator[int]:
    """It stays in order with the default stream."""
    handle = int(call("cuStreamCreate", 0))
    with _afterwards("cuStreamDestroy", handle):
        yield handle


@contextmanager
def graph(stream: int, queue_work: Callable[[], object]) -> Generator[object]:
    """What `queue_work` puts on the stream, recorded for `cuGraphLaunch` and not yet run."""
    relaxed = _bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    call("cuStreamBeginCapture", stream, relaxed)
    queue_work()
    recorded = call("cuStreamEndCapture", stream)
    with _afterwards("cuGraphDestroy", recorded):
        ready = call("cuGraphInstantiate", recorded, 0)
    with _afterwards("cuGraphExecDestroy", ready):
        yield ready


def is_capturing(stream: int) -> bool:
    """Whether work on the stream is being recorded in a graph, and not run."""
    return int(call("cuStreamIsCapturing", stream)) != 0


def record_event(stream: int) -> object:
    """An event that happens when the work now on the stream has ended. `has_happened` ends it."""
    handle = call("cuEventCreate", int(_bindings().CUevent_flags.CU_EVENT_DISABLE_TIMING))
    call("cuEventRecord", handle, stream)
    return handle


def has_happened(event: object) -> bool:
    """Destroys the event if so. One that has failed, as its context is gone, has happened."""
    bindings = _bindings()
    if bindings.cuEventQuery(event)[0] == bindings.CUresult.CUDA_ERROR_NOT_READY:
        return False
    with suppress(CudaError):
        call("cuEventDestroy", event)
    return True


def order_streams(first: int, then: int) -> None:
    """Later work on `then` waits for the work that is now on `first`. The host does not wait."""
    with event() as done:
        call("cuEventRecord", done, first)
        call("cuStreamWaitEvent", then, done, 0)


def load_module(code: str | bytes) -> object:
    """`code` is PTX or a cubin. It stays loaded for as long as the context lives."""
    image = code.encode() + b"\0" if isinstance(code, str) else code
    option, log = _bindings().CUjit_option, bytearray(_LOG_BYTES)
    keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    try:
        return call("cuModuleLoadDataEx", image, 2, keys, [log, len(log)])
    except CudaError as error:
        said = log.partition(b"\0")[0].decode(errors="replace")
        raise CudaError(f"{error}\n{said}".strip()) from None


class EncodedTensorMap:
    """A `CUtensorMap`. The bindings' own is aligned to 16 bytes, and the driver asks for 64."""

    def __init__(
        self,
        tensor: int,
        sizes: Sequence[int],
        strides: Sequence[int],
        box: Sequence[int],
        options: Sequence[int],
    ):
        """The options are the data type, the swizzle, the L2 promotion and the fill."""
        self._memory = array("B", bytes(TENSOR_MAP_BYTES + TENSOR_MAP_ALIGNMENT))
        start = self._memory.buffer_info()[0]
        self.address = start + -start % TENSOR_MAP_ALIGNMENT
        # The driver starts with the innermost dimension, and leaves out its stride.
        lists = [array("Q", sizes[::-1]), array("Q", [*strides[-2::-1], 0])]
        lists += array("I", box[::-1]), array("I", [1] * len(box))
        data_type, *others = options
        pointers = (each.buffer_info()[0] for each in lists)
        if status := _encoder()(self.address, data_type, len(box), tensor, *pointers, 0, *others):
            raise _failure("cuTensorMapEncodeTiled", _bindings().CUresult(status))


@cache
def _encoder() -> Callable[..., int]:
    number, pointer = ctypes.c_int, ctypes.c_void_p
    signature = ctypes.CFUNCTYPE(number, pointer, number, number, *[pointer] * 5, *[number] * 4)
    return signature(int(call("cuGetProcAddress", b"cuTensorMapEncodeTiled", _OLDEST_DRIVER, 0)))


@lru_cache(256)
def _cluster_launch(sizes: tuple[int, ...], cluster: tuple[int, ...], stream: int) -> object:
    bindings = _bindings()
    config, attribute = bindings.CUlaunchConfig(), bindings.CUlaunchAttribute()
    attribute.id = bindings.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    dims = attribute.value.clusterDim
    dims.x, dims.y, dims.z = cluster
    config.gridDimX, config.gridDimY, config.gridDimZ = sizes[:3]
    config.blockDimX, config.blockDimY, config.blockDimZ, config.sharedMemBytes = sizes[3:]
    config.hStream, config.attrs, config.numAttrs = stream, [attribute], 1
    return config


class Function:
    """A kernel of a loaded module."""

    def __init__(self, module: object, name: str):
        self._handle = call("cuModuleGetFunction", module, name.encode())
        self._allowed_shared_bytes = 0

    def launch(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        shared_bytes: int,
        arguments: Sequence[int],
        stream: int = LEGACY_STREAM,
        cluster: tuple[int, ...] | None = None,
        tensor_maps: Sequence[tuple[int, EncodedTensorMap]] = (),
    ) -> None:
        """Each argument is an address or the bits of a number, unless a map takes its place."""
        # The driver reads as many of a slot's low bytes as the parameter has.
        slots = array("Q", arguments)
        start = slots.buffer_info()[0]
        pointers = array("Q", range(start, start + 8 * len(slots), 8))
        for place, tensor_map in tensor_maps:
            pointers[place] = tensor_map.address
        self.prepared(grid, block, shared_bytes, pointers.buffer_info()[0], cluster)(stream)

    def prepared(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        shared_bytes: int,
        parameters: int,
        cluster: tuple[int, ...] | None,
    ) -> Callable[[int], None]:
        """What launches it on a stream. `parameters` is the address of the pointers to them."""
        if shared_bytes > self._allowed_shared_bytes:
            # By default, static and dynamic memory together may take only 48 KiB.
            key = _bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call("cuFuncSetAttribute", self._handle, key, shared_bytes)
            self._allowed_shared_bytes = shared_bytes
        handle, shape = self._handle, (*grid, *block, shared_bytes)
        if cluster is not None:
            return lambda stream: call(
                "cuLaunchKernelEx", _cluster_launch(shape, cluster, stream), handle, parameters, 0
            )
        queue = partial(_bindings().cuLaunchKernel, handle, *shape)

        def launch(stream: int) -> None:
            if status := queue(stream, parameters, 0)[0]:
                raise _failure("cuLaunchKernel", status)

        return launch
