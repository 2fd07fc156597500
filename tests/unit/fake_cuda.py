"""A CUDA driver for machines without one.

It stands where libcuda does, under the real cuda-bindings, so it sees the bytes that a driver
would. GPU memory is host memory. A launch is recorded, and then handed to `on_launch`.
"""

import ctypes
import subprocess
from collections import defaultdict
from ctypes import (
    POINTER,
    c_char_p,
    c_float,
    c_int,
    c_size_t,
    c_uint,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
)
from dataclasses import dataclass
from functools import partialmethod
from itertools import count
from re import findall

import numpy as np

INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_CONTEXT, INVALID_PTX = 1, 2, 100, 201, 218
NOT_FOUND, NOT_READY, ILLEGAL_ADDRESS = 500, 600, 700

LIBRARY = """
void *(*lookup)(const char *);
int cuGetProcAddress_v2(const char *name, void **found, int version, long flags, int *status) {
  *found = lookup(name);
  return 0;
}
"""

FIRST_CONTEXT_IDS = count(0, 1000)
"""An id is never used again in a process, so a kernel is loaded afresh for each fake driver."""

INT, HANDLE = POINTER(c_int), POINTER(c_uint64)
# As in cuda.h. A handle is passed as a pointer-sized integer.
ANYWHERE = {
    "cuInit": (c_uint,),
    "cuDriverGetVersion": (INT,),
    "cuGetErrorString": (c_int, POINTER(c_char_p)),
    "cuDeviceGet": (INT, c_int),
    "cuDeviceGetName": (c_void_p, c_int, c_int),
    "cuDeviceGetAttribute": (INT, c_int, c_int),
    "cuDevicePrimaryCtxRetain": (HANDLE, c_int),
    "cuCtxGetCurrent": (HANDLE,),
    "cuCtxPushCurrent": (c_uint64,),
    "cuPointerGetAttribute": (INT, c_int, c_uint64),
}
IN_A_CONTEXT = {
    "cuCtxPopCurrent": (HANDLE,),
    "cuCtxGetDevice": (INT,),
    "cuCtxGetId": (c_uint64, HANDLE),
    "cuMemAlloc": (HANDLE, c_size_t),
    "cuMemFree": (c_uint64,),
    "cuMemAllocAsync": (HANDLE, c_size_t, c_uint64),
    "cuMemFreeAsync": (c_uint64, c_uint64),
    "cuMemcpyDtoDAsync": (c_uint64, c_uint64, c_size_t, c_uint64),
    "cuMemsetD8Async": (c_uint64, c_uint8, c_size_t, c_uint64),
    "cuMemsetD16Async": (c_uint64, c_uint16, c_size_t, c_uint64),
    "cuMemsetD32Async": (c_uint64, c_uint, c_size_t, c_uint64),
    "cuMemcpyHtoD": (c_uint64, c_void_p, c_size_t),
    "cuMemcpyDtoH": (c_void_p, c_uint64, c_size_t),
    "cuModuleLoadDataEx": (HANDLE, c_char_p, c_uint, INT, HANDLE),
    "cuModuleGetFunction": (HANDLE, c_uint64, c_char_p),
    "cuFuncSetAttribute": (c_uint64, c_int, c_int),
    "cuLaunchKernel": (c_uint64, *[c_uint] * 7, c_uint64, HANDLE, c_void_p),
    "cuStreamCreate": (HANDLE, c_uint),
    "cuStreamDestroy": (c_uint64,),
    "cuStreamBeginCapture": (c_uint64, c_int),
    "cuStreamEndCapture": (c_uint64, HANDLE),
    "cuStreamIsCapturing": (c_uint64, INT),
    "cuGraphInstantiateWithFlags": (HANDLE, c_uint64, c_uint64),
    "cuGraphLaunch": (c_uint64, c_uint64),
    "cuGraphDestroy": (c_uint64,),
    "cuGraphExecDestroy": (c_uint64,),
    "cuStreamSynchronize": (c_uint64,),
    "cuStreamWaitEvent": (c_uint64, c_uint64, c_uint),
    "cuEventCreate": (HANDLE, c_uint),
    "cuEventRecord": (c_uint64, c_uint64),
    "cuEventQuery": (c_uint64,),
    "cuEventSynchronize": (c_uint64,),
    "cuEventElapsedTime": (POINTER(c_float), c_uint64, c_uint64),
    "cuEventDestroy": (c_uint64,),
}


@dataclass
class Launch:
    ptx: str
    name: str
    grid: tuple
    block: tuple
    shared_bytes: int
    stream: int
    context: int
    arguments: list
    """The bits of each, read at the width that the PTX declares."""


class Refused(Exception):
    pass


def require(condition, status=INVALID_VALUE):
    if not condition:
        raise Refused(status)


def array_at(address, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


def primary_context(device):
    return 100 + device


class FakeDriver:
    """A context's last digit is its device."""

    def __init__(self):
        self.version, self.capability, self.shared_limit = 12040, 80, 163 * 1024
        self.failures = {}
        """A status to return, by function."""
        self.on_launch = lambda launch: None
        self.milliseconds = 0.0
        self.calls, self.launches, self.timeline, self.contexts, self.modules = [], [], [], [], []
        self.memory, self.events = {}, {}
        self.streams, self.graphs, self.captures = set(), {}, {}
        self.allowed_shared = defaultdict(lambda: 48 * 1024)
        self.handles, self.first_context_id = count(1000), next(FIRST_CONTEXT_IDS)
        self.functions, self.mistakes = {}, []
        self.is_busy = False
        """Whether events are yet to happen."""

    def dispatch(self, name, arguments):
        self.calls.append(name)
        try:
            require(name not in self.failures, self.failures.get(name))
            require(name in ANYWHERE or self.contexts, INVALID_CONTEXT)
            getattr(self, name)(*arguments)
        except Refused as refusal:
            return refusal.args[0]
        except Exception as error:  # ctypes would only print it.
            self.mistakes.append(error)
            return INVALID_VALUE
        return 0

    def allocate(self, size, device):
        storage = np.full(size + 256, 0xFF, np.uint8)
        address = storage.ctypes.data + -storage.ctypes.data % 256
        self.memory[address] = (storage, size, device)
        return address

    def device_of(self, address, size=1):
        for start, (_, length, device) in self.memory.items():
            if start <= address <= start + length - size:
                return device
        raise Refused(INVALID_VALUE)

    def cuInit(self, flags):
        require(flags == 0)

    def cuDriverGetVersion(self, out):
        out[0] = self.version

    def cuGetErrorString(self, status, out):
        out[0] = b"as the test asked"

    def cuDeviceGet(self, out, ordinal):
        out[0] = ordinal

    def cuDeviceGetName(self, out, length, device):
        ctypes.memmove(out, b"Fake GPU\0", 9)

    def cuDeviceGetAttribute(self, out, attribute, device):
        major, minor = divmod(self.capability, 10)
        out[0] = {16: 108, 75: major, 76: minor, 97: self.shared_limit}[attribute]

    def cuDevicePrimaryCtxRetain(self, out, device):
        out[0] = primary_context(device)

    def cuCtxGetCurrent(self, out):
        out[0] = self.contexts[-1] if self.contexts else 0

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)

    def cuCtxPopCurrent(self, out):
        out[0] = self.contexts.pop()

    def cuCtxGetDevice(self, out):
        out[0] = self.contexts[-1] % 10

    def cuCtxGetId(self, context, out):
        out[0] = self.first_context_id + context

    def cuPointerGetAttribute(self, out, attribute, address):
        require(attribute == 9)
        out[0] = self.device_of(address)

    def cuMemAlloc(self, out, size):
        require(size > 0)
        out[0] = self.allocate(size, self.contexts[-1] % 10)

    def cuMemFree(self, address):
        del self.memory[address]

    def cuMemAllocAsync(self, out, size, stream):
        self.cuMemAlloc(out, size)

    def cuMemFreeAsync(self, address, stream):
        self.cuMemFree(address)

    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        self.device_of(target, size)
        self.cuMemcpyDtoH(target, source, size)

    def fill(self, dtype, target, value, count, stream):
        self.device_of(target, count * np.dtype(dtype).itemsize)
        array_at(target, count, dtype).fill(value)

    cuMemsetD8Async, cuMemsetD16Async, cuMemsetD32Async = (
        partialmethod(fill, "u1"),
        partialmethod(fill, "u2"),
        partialmethod(fill, "u4"),
    )

    def cuMemcpyHtoD(self, target, source, size):
        self.device_of(target, size)
        ctypes.memmove(target, source, size)

    def cuMemcpyDtoH(self, target, source, size):
        self.device_of(source, size)
        ctypes.memmove(target, source, size)

    def cuModuleLoadDataEx(self, out, image, options, keys, values):
        if b".entry" not in image:
            log = dict(zip(keys[:options], values[:options], strict=True))
            ctypes.memmove(log[5], b"line 1: no entry\0"[: log[6]], 17)
            raise Refused(INVALID_PTX)
        self.modules.append((image.decode(), self.contexts[-1]))
        out[0] = len(self.modules)

    def cuModuleGetFunction(self, out, module, name):
        require(f".entry {name.decode()}(" in self.modules[module - 1][0], NOT_FOUND)
        out[0] = next(self.handles)
        self.functions[out[0]] = name.decode(), *self.modules[module - 1]

    def cuFuncSetAttribute(self, function, attribute, value):
        require(attribute == 8 and value <= self.shared_limit)
        self.allowed_shared[function] = value

    def cuLaunchKernel(self, function, *rest):
        *sizes, shared, stream, pointers, extra = rest
        name, ptx, context = self.functions[function]
        require(context == self.contexts[-1], INVALID_CONTEXT)
        require(min(sizes) > 0 and shared <= self.allowed_shared[function] and not extra)
        header = ptx.partition(f".entry {name}(")[2].partition(")")[0]
        widths = [int(bits) // 8 for bits in findall(r"\.param [^,]*?\.[ubfs](\d+)", header)]
        raw = [ctypes.string_at(pointers[n], width) for n, width in enumerate(widths)]
        arguments = [int.from_bytes(each, "little") for each in raw]
        launch = Launch(
            ptx, name, tuple(sizes[:3]), tuple(sizes[3:]), shared, stream, context, arguments
        )
        if stream in self.captures:
            self.captures[stream].append(launch)
        else:
            self.run(launch, stream)

    def run(self, launch, stream):
        self.launches.append(launch)
        self.timeline.append(f"launch on {stream}")
        self.on_launch(launch)

    def cuStreamCreate(self, out, flags):
        out[0] = next(self.handles)
        self.streams.add(out[0])

    def cuStreamDestroy(self, stream):
        self.streams.remove(stream)

    def cuStreamBeginCapture(self, stream, mode):
        require(stream in self.streams)
        self.captures[stream] = []

    def cuStreamEndCapture(self, stream, out):
        out[0] = next(self.handles)
        self.graphs[out[0]] = self.captures.pop(stream)

    def cuStreamIsCapturing(self, stream, out):
        out[0] = stream in self.captures

    def cuGraphInstantiateWithFlags(self, out, graph, flags):
        out[0] = next(self.handles)
        self.graphs[out[0]] = self.graphs[graph]

    def cuGraphLaunch(self, graph, stream):
        for launch in self.graphs[graph]:
            self.run(launch, stream)

    def cuGraphDestroy(self, graph):
        del self.graphs[graph]

    cuGraphExecDestroy = cuGraphDestroy

    def cuStreamSynchronize(self, stream):
        self.timeline.append(f"host waits for {stream}")

    def cuStreamWaitEvent(self, stream, event, flags):
        self.timeline.append(f"{stream} waits for {self.events[event][0]}")

    def cuEventCreate(self, out, flags):
        out[0] = next(self.handles)
        self.events[out[0]] = None

    def cuEventRecord(self, event, stream):
        self.events[event] = (stream, self.milliseconds)

    def cuEventQuery(self, event):
        require(not self.captures)
        require(not self.is_busy, NOT_READY)

    def cuEventSynchronize(self, event):
        require(self.events[event])

    def cuEventElapsedTime(self, out, start, stop):
        out[0] = self.events[stop][1] - self.events[start][1]

    def cuEventDestroy(self, event):
        del self.events[event]


class FakeLibrary:
    """Loads as libcuda.so.1, for good. While `driver` is None it has no GPU."""

    def __init__(self, folder):
        self.driver = None
        path = folder / "libcuda.so.1"
        command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", path]
        subprocess.run(command, input=LIBRARY.encode(), check=True)
        self.functions = {
            name.encode(): ctypes.CFUNCTYPE(c_int, *types)(self._entry(name))
            for name, types in (ANYWHERE | IN_A_CONTEXT).items()
        }
        self.lookup = ctypes.CFUNCTYPE(c_void_p, c_char_p)(
            lambda name: ctypes.cast(self.functions.get(name), c_void_p).value
        )
        slot = c_void_p.in_dll(ctypes.CDLL(str(path)), "lookup")
        slot.value = ctypes.cast(self.lookup, c_void_p).value

    def _entry(self, name):
        return lambda *args: self.driver.dispatch(name, args) if self.driver else NO_DEVICE
