"""The peer: a Triton matmul, f16 into f32, compiled for a named chip with no GPU present.

Like xgpu's kernel it knows its sizes and that its pointers are aligned. It has masks only if its
tiles do not divide the problem. Run as `kernels_triton.py CHIP SIZE`, it compiles once, for timing.
"""

import os
import sys
from typing import Any, NamedTuple

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")


class Tiling(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}, {self.warps} warps, {self.stages} stages"


def tilings(chip: str) -> list[Tiling]:
    if chip.startswith("sm_"):
        return [Tiling(128, 128, 32, 4, 4), Tiling(128, 128, 64, 4, 3), Tiling(128, 256, 64, 8, 3)]
    return [Tiling(128, 128, 64, 4, 2), Tiling(256, 128, 64, 8, 2), Tiling(256, 256, 64, 8, 2)]


@triton.jit
def matmul(a, b, c, sizes: tl.constexpr, tile: tl.constexpr):
    # Eight rows of tiles take turns, which keeps their operands in L2.
    down, across = tl.cdiv(sizes[0], tile[0]), tl.cdiv(sizes[1], tile[1])
    row, column = tl.program_id(0) // across, tl.program_id(0) % across
    row, column = tl.swizzle2d(row, column, down, across, 8)
    rows = row * tile[0] + tl.arange(0, tile[0])[:, None]
    columns = column * tile[1] + tl.arange(0, tile[1])[None, :]
    ks = tl.arange(0, tile[2])
    divides: tl.constexpr = sizes[0] % tile[0] + sizes[1] % tile[1] + sizes[2] % tile[2] == 0
    # Wrapping around is cheaper than a mask, and the sums that it spoils are not stored.
    a += (rows if divides else rows % sizes[0]) * sizes[2] + ks[None, :]
    b += ks[:, None] * sizes[1] + (columns if divides else columns % sizes[1])
    total = tl.zeros((tile[0], tile[1]), tl.float32)
    for k in range(0, sizes[2], tile[2]):
        if divides:
            total = tl.dot(tl.load(a), tl.load(b), total)
        else:
            x = tl.load(a, ks[None, :] < sizes[2] - k, 0.0)
            y = tl.load(b, ks[:, None] < sizes[2] - k, 0.0)
            total = tl.dot(x, y, total)
        a += tile[2]
        b += tile[2] * sizes[1]
    inside = None if divides else (rows < sizes[0]) & (columns < sizes[1])
    tl.store(c + rows * sizes[1] + columns, total, inside)


def compile_matmul(chip: str, sizes: tuple[int, int, int], tiling: Tiling) -> CompiledKernel:
    pointers, constants = (
        {"a": "*fp16", "b": "*fp16", "c": "*fp32"},
        {"sizes": sizes, "tile": tiling[:3]},
    )
    return compile_for(chip, matmul, pointers, constants, tiling.warps, tiling.stages)


def compile_for(
    chip: str,
    kernel: Any,
    pointers: dict[str, str],
    constants: dict[str, Any],
    warps: int,
    stages: int,
) -> CompiledKernel:
    """For a kernel that takes these pointers, and then these constants."""
    # What Triton's launcher finds out about arrays like these.
    facts = [["tt.divisibility", 16]]
    if chip.startswith("sm_"):
        target = GPUTarget("cuda", int(chip.removeprefix("sm_")), 32)
    else:
        target = GPUTarget("hip", chip, 64)
        facts.append(["tt.pointer_range", 32])
    signature = pointers | dict.fromkeys(constants, "constexpr")
    source = ASTSource(kernel, signature, constants, {(n,): facts for n in range(len(pointers))})
    return triton.compile(source, target, {"num_warps": warps, "num_stages": stages})


if __name__ == "__main__":
    compile_matmul(sys.argv[1], (int(sys.argv[2]),) * 3, tilings(sys.argv[1])[0])
