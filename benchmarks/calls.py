"""Times the host's side of a repeated call, beside bare launches through cuda-bindings.

Without a GPU it uses a driver that does nothing, so the times leave out the real driver's own.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from cuda.bindings.driver import cuLaunchKernel
from measuring import print_heading, print_row
from programs_source import layers

import xgpu
from xgpu.runtime import driver
from xgpu.runtime.cuda.launcher import installed_chip

_EMPTY_KERNEL = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }"
_WIDTH, _ROWS = 128, 64


class OnGpu:
    """Unwritten memory. It names its stream, as the arrays of PyTorch and CuPy do."""

    def __init__(self, *shape: int):
        self._memory = driver.Memory(2 * int(np.prod(shape)))
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": "<f2",
            "data": (self._memory.address, False),
            "stream": driver.LEGACY_STREAM,
        }


def has_gpu() -> bool:
    """In another process, since the bindings look for a driver only once."""
    check = "from xgpu.runtime.cuda import driver; driver.initialise()"
    return subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0


def load_idle_driver() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("idle_driver.c"), Path(folder, "libcuda.so.1")
        flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        ctypes.CDLL(str(library))


def microseconds(call: Callable[[], object], launches: int, batches: int) -> float:
    """The best batch. A batch is short, so that a real GPU's queue never fills."""
    calls, best = max(500 // launches, 1), float("inf")
    for _ in range(batches):
        driver.call("cuStreamSynchronize", driver.LEGACY_STREAM)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        best = min(best, time.perf_counter() - start)
    return 1e6 * best / calls


def measure(count: int, bare: Callable[[], object], batches: int) -> None:
    kernel = xgpu.compile(layers([_WIDTH] * count), installed_chip().name)
    weights = [each for _ in range(count) for each in (OnGpu(_WIDTH, _WIDTH), OnGpu(_WIDTH))]
    arrays = OnGpu(_ROWS, _WIDTH), *weights, OnGpu(_ROWS, _WIDTH)
    launches = len(kernel.launches(*arrays))
    kernel(*arrays)
    whole = microseconds(lambda: kernel(*arrays), launches, batches)
    each, peer = whole / launches, microseconds(bare, 1, batches)
    times = (f"{x:.1f} µs" for x in (whole, each, peer))
    print_row(count, len(arrays), launches, *times, f"{each / peer:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small program")
    args = parser.parse_args()
    if not (is_real := has_gpu()):
        load_idle_driver()
    title = "The host's time for a call" + ", with a driver that does nothing" * (not is_real)
    columns = "Layers", "Arrays", "Launches", "A call", "Each launch", "A bare launch", "Ratio"
    print_heading(f"{title}:", *columns)
    with driver.context():
        empty = driver.call("cuModuleGetFunction", driver.load_module(_EMPTY_KERNEL), b"empty")

        def bare() -> object:
            return cuLaunchKernel(empty, 1, 1, 1, 1, 1, 1, 0, driver.LEGACY_STREAM, 0, 0)

        for count in (2,) if args.quick else (1, 12, 48):
            measure(count, bare, 3 if args.quick else 50)


if __name__ == "__main__":
    main()
