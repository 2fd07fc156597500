"""Compares xgpu's fused kernels with Triton's: registers, spills, the main loop and global bytes.

The bytes are counted by the PTX emulator that `--emulator` names, which runs both kernels.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import kernels_attention
import kernels_norm
import kernels_quantised
import numpy as np
from cuda.bindings.driver import CUfunction_attribute
from fused_sources import attention_source, norm_source
from kernels_assembly import profile
from kernels_triton import Tiling
from measuring import print_heading, print_row
from ml_dtypes import bfloat16
from product_sources import quantised_source

import xgpu
from xgpu.runtime import driver

CHIPS = ("sm_80", "sm_90", "gfx942")
_EMULATOR = Path(__file__).parents[2] / "shared/ptxemu/run"


class Problem(NamedTuple):
    name: str
    source: str
    arrays: list[tuple[tuple[int, ...], Any]]
    """The shape and dtype of each input, and of the result."""
    peer_name: str
    peer: Callable[[], Any]
    peer_grid: int


def problems(chip: str, quick: bool) -> Iterator[Problem]:
    """Each is just large enough to fill the chip, since the emulator is slow."""
    heads, length, size = (1, 256, 64) if quick else (36, 512, 128)
    tiling = Tiling(128, 128 if chip == "sm_90" else 64, size, 8, 2)
    yield Problem(
        f"Causal attention, {heads} heads of {length}x{size}",
        attention_source(heads, 1, length, length, size, True),
        [
            ((heads, 1, length, size), bfloat16),
            *[((heads, length, size), bfloat16)] * 2,
            ((heads, 1, length, size), bfloat16),
        ],
        "{} queries x {} keys".format(*tiling),
        lambda: kernels_attention.compile_attention(chip, length, size, tiling),
        heads * length // tiling.m,
    )
    rows, columns = (8, 256) if quick else (1024, 4096)
    yield Problem(
        f"Layer norm, {rows}x{columns}",
        norm_source(rows, columns, True),
        [(shape, bfloat16) for shape in ((rows, columns), (columns,), (columns,), (rows, columns))],
        "a row on 4 warps",
        lambda: kernels_norm.compile_norm(chip, columns, 4),
        rows,
    )
    (m, n, k), tiles = (16, 64, 256) if quick else (16, 4096, 4096), Tiling(16, 32, 128, 2, 4)
    halves = [(shape, np.float16) for shape in ((m, k), (n, k // 128), (n, k // 128), (m, n))]
    yield Problem(
        f"i4 weights, {m}x{n}x{k}",
        quantised_source(m, n, k),
        [halves[0], ((n, k // 2), np.int8), *halves[1:]],
        "{}x{}x{}".format(*tiles),
        lambda: kernels_quantised.compile_matmul(chip, (m, n, k), tiles),
        m // tiles.m * (n // tiles.n),
    )


def launch_all(chip: str, quick: bool) -> None:
    """Each of xgpu's kernels and then its peer, whose results must agree."""
    random = np.random.default_rng(0)
    for problem in problems(chip, quick):
        *inputs, result = (random.integers(-2, 3, x).astype(dtype) for x, dtype in problem.arrays)
        ours = xgpu.compile(problem.source, chip)(*inputs, device="cuda").astype(float)
        theirs = _launch_peer(problem.peer(), problem.peer_grid, [*inputs, result]).astype(float)
        np.testing.assert_allclose(ours, theirs, atol=0.02 * abs(theirs).max())


def _launch_peer(peer: Any, grid: int, arrays: list[np.ndarray]) -> np.ndarray:
    with driver.context():
        memories = [driver.Memory(each.nbytes) for each in arrays]
        for memory, array in zip(memories, arrays, strict=True):
            driver.call("cuMemcpyHtoD", memory.address, array.ctypes.data, array.nbytes)
        module, name = driver.load_module(peer.asm["ptx"]), peer.metadata.name.encode()
        function, shared = driver.call("cuModuleGetFunction", module, name), peer.metadata.shared
        driver.call(
            "cuFuncSetAttribute",
            function,
            CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            shared,
        )
        # Triton adds two pointers to scratch memory.
        values = *(each.address for each in memories), 0, 0
        sizes, parameters = (
            (grid, 1, 1, 32 * peer.metadata.num_warps, 1, 1),
            (values, (ctypes.c_void_p,) * len(values)),
        )
        driver.call("cuLaunchKernel", function, *sizes, shared, 0, parameters, 0)
        driver.call("cuMemcpyDtoH", arrays[-1].ctypes.data, memories[-1].address, arrays[-1].nbytes)
    return arrays[-1]


def global_bytes(emulator: Path, chip: str, quick: bool) -> Iterator[str]:
    """For each launch of `launch_all`. Without a count, each is empty."""
    if emulator.exists() and chip.startswith("sm_"):
        with tempfile.NamedTemporaryFile("r") as stats:
            command = [emulator, "--chip", chip, "--stats", stats.name, sys.executable, __file__]
            environment = os.environ | {"PTXEMU_RACES": "0"}
            subprocess.run(
                [*command, "--launch", chip, *["--quick"] * quick], check=True, env=environment
            )
            for launch in map(json.loads, stats):
                moved = launch["global_bytes_read"] + launch["global_bytes_written"]
                yield f"{moved / 2**20:.2f}"
    while True:
        yield ""


def compare(chip: str, emulator: Path, quick: bool) -> None:
    moved = global_bytes(emulator, chip, quick)
    for problem in problems(chip, quick):
        kernel, peer = xgpu.compile(problem.source, chip), problem.peer().asm
        if len(kernel.launches()) != 1:
            sys.exit(f"{problem.name} takes several launches")
        for name, assembly in (
            ("xgpu", kernel.assembly),
            (f"Triton, {problem.peer_name}", peer.get("ptx") or peer["amdgcn"]),
        ):
            code = profile(assembly, chip)
            loop = (len(code.loop), code.mix["matrix"]) if code.loop else (code.length, 0)
            print_row(
                chip, problem.name, name, code.registers, code.spilled_bytes, *loop, next(moved)
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small problems, on one chip")
    parser.add_argument("--emulator", type=Path, default=_EMULATOR, help="its script `run`")
    parser.add_argument("--launch", metavar="CHIP", help="only run the kernels through CUDA")
    args = parser.parse_args()
    if args.launch:
        return launch_all(args.launch, args.quick)
    print_heading(
        "Fused kernels. The instructions are the main loop's, or all of a kernel with no products:",
        *("Chip", "Problem", "Kernel", "Registers", "Spilled bytes", "Instructions", "Matrix"),
        "Global MiB",
    )
    for chip in CHIPS[: 1 if args.quick else None]:
        compare(chip, args.emulator, args.quick)


if __name__ == "__main__":
    main()
