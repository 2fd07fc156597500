"""Checks and times xgpu, Triton and cuBLAS on the same GPU buffers, with the same timer."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from math import ceil
from typing import NamedTuple

import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib
from kernels_source import matmul_source
from kernels_triton import compile_matmul, tilings

import xgpu
from xgpu.runtime.cuda import driver
from xgpu.runtime.cuda.timing import seconds_per_launch

Sizes = tuple[int, int, int]
Launch = Callable[[int], None]
"""Queues a matmul on a stream."""

SQUARE = [(size, size, size) for size in (1024, 2048, 4096, 4097, 8192)]
# The attention and MLP projections of a model that is 4096 wide, on long and short inputs.
TRANSFORMER = [
    (tokens, n, k)
    for tokens in (2048, 128)
    for n, k in [(12288, 4096), (11008, 4096), (4096, 11008)]
]
CHECKED_ROWS = 64


class Seconds(NamedTuple):
    xgpu: float
    triton: float
    cublas: float


def compare_on_device(chip: str, quick: bool) -> Iterator[tuple[Sizes, Seconds]]:
    with driver.context():
        for sizes in SQUARE[:1] if quick else SQUARE + TRANSFORMER:
            yield sizes, _compare(chip, sizes)


def _compare(chip: str, sizes: Sizes) -> Seconds:
    m, n, k = sizes
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(s, np.float32).astype(np.float16) for s in [(m, k), (k, n)])
    c = np.empty((m, n), np.float32)
    rows = np.linspace(0, m - 1, CHECKED_ROWS, dtype=int)
    expected = a[rows].astype(np.float32) @ b.astype(np.float32)

    with ExitStack() as stack:
        pointers = [stack.enter_context(driver.allocation(each.nbytes)) for each in (a, b, c)]

        def check_and_time(name: str, launch: Launch) -> float:
            c.fill(np.nan)
            for pointer, array in zip(pointers, (a, b, c), strict=True):
                driver.call("cuMemcpyHtoD", pointer, array.ctypes.data, array.nbytes)
            launch(driver.LEGACY_STREAM)
            driver.call("cuMemcpyDtoH", c.ctypes.data, pointers[2], c.nbytes)
            if np.isnan(c).any() or not np.allclose(c[rows], expected, rtol=1e-3, atol=0.05):
                sys.exit(f"{name} gives a wrong result for {m}x{n}x{k}")
            return seconds_per_launch(launch)

        return Seconds(
            check_and_time("xgpu", _xgpu(chip, sizes, pointers)),
            min(check_and_time("Triton", each) for each in _triton(chip, sizes, pointers)),
            check_and_time("cuBLAS", _cublas(sizes, pointers)),
        )


def _xgpu(chip: str, sizes: Sizes, pointers: list[int]) -> Launch:
    kernel = xgpu.compile(matmul_source(*sizes), chip)
    ((name, *sizes_of_launch),) = kernel.launches()
    function = driver.Function(driver.load_module(kernel.assembly), name)
    return partial(function.launch, *sizes_of_launch, pointers)


def _triton(chip: str, sizes: Sizes, pointers: list[int]) -> Iterator[Launch]:
    """Launched as xgpu's kernel is, so that neither PyTorch nor a C compiler is needed."""
    # Triton appends two pointers to scratch memory, which this kernel does not use.
    arguments = [*pointers, 0, 0]
    for tiling in tilings(chip):
        peer = compile_matmul(chip, sizes, tiling)
        if peer.metadata.shared > driver.current_gpu().shared_memory_bytes:
            continue
        function = driver.Function(driver.load_module(peer.asm["cubin"]), peer.name)
        grid = (ceil(sizes[0] / tiling.m) * ceil(sizes[1] / tiling.n), 1, 1)
        yield partial(
            function.launch, grid, (32 * tiling.warps, 1, 1), peer.metadata.shared, arguments
        )


@cache
def _cublas_handle() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    try:
        library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
    except RuntimeError:
        sys.exit("timing needs cuBLAS, from the CUDA toolkit or from: pip install nvidia-cublas")
    handle = ctypes.c_void_p()
    if status := library.cublasCreate_v2(ctypes.byref(handle)):
        sys.exit(f"cublasCreate failed with status {status}")
    return library, handle


def _cublas(sizes: Sizes, pointers: list[int]) -> Launch:
    library, handle = _cublas_handle()
    (m, n, k), (a, b, c) = sizes, map(ctypes.c_void_p, pointers)
    one, zero = (ctypes.byref(ctypes.c_float(each)) for each in (1, 0))
    as_it_is, f32, f16, compute_f32, any_algorithm = 0, 0, 2, 68, -1
    # cuBLAS is column-major, and sees this as the product of B and A.
    operands = (one, b, f16, n, a, f16, k, zero, c, f32, n)
    arguments = (handle, as_it_is, as_it_is, n, m, k, *operands, compute_f32, any_algorithm)

    def launch(stream: int) -> None:
        if status := library.cublasSetStream_v2(handle, ctypes.c_void_p(stream)):
            sys.exit(f"cublasSetStream failed with status {status}")
        if status := library.cublasGemmEx(*arguments):
            sys.exit(f"cublasGemmEx failed with status {status}")

    return launch
