"""The peer of `product_sources.quantised_source`: a Triton matmul on packed weights."""

from typing import Any

import triton
import triton.language as tl
from kernels_triton import Tiling, compile_for


@triton.jit
def matmul(
    a, packed, scales, zeros, c,
    sizes: tl.constexpr, tile: tl.constexpr, bits: tl.constexpr, group: tl.constexpr,
):  # fmt: skip
    """The tiles divide the problem, and a K tile lies within a group."""
    down, across = sizes[0] // tile[0], sizes[1] // tile[1]
    row, column = tl.program_id(0) // across, tl.program_id(0) % across
    row, column = tl.swizzle2d(row, column, down, across, 8)
    rows = row * tile[0] + tl.arange(0, tile[0])
    columns = column * tile[1] + tl.arange(0, tile[1])
    length: tl.constexpr = tile[2] * bits // 8
    a += rows[:, None] * sizes[2] + tl.arange(0, tile[2])[None, :]
    packed += columns[:, None] * (sizes[2] * bits // 8) + tl.arange(0, length)[None, :]
    total = tl.zeros((tile[0], tile[1]), tl.float32)
    for k in range(0, sizes[2], tile[2]):
        codes = tl.load(packed)
        if bits == 4:
            codes = tl.interleave(codes & 15, codes >> 4)
        own = columns * (sizes[2] // group) + k // group
        weights = codes.to(tl.float16) - tl.load(zeros + own)[:, None]
        total = tl.dot(tl.load(a), tl.trans(weights * tl.load(scales + own)[:, None]), total)
        a += tile[2]
        packed += length
    tl.store(c + rows[:, None] * sizes[1] + columns[None, :], total.to(tl.float16))


def compile_matmul(chip: str, sizes: tuple[int, int, int], tiling: Tiling) -> Any:
    pointers = {"a": "*fp16", "packed": "*u8", "scales": "*fp16", "zeros": "*fp16", "c": "*fp16"}
    constants = {"sizes": sizes, "tile": tiling[:3], "bits": 4, "group": 128}
    return compile_for(chip, matmul, pointers, constants, tiling.warps, tiling.stages)


def launch(tiling: Tiling, bits: int, group: int, a: Any, packed: Any, *others: Any) -> None:
    import torch

    (m, k), n = a.shape, packed.shape[0]
    matmul[(m // tiling.m * (n // tiling.n),)](
        *(a, packed.view(torch.uint8), *others, (m, n, k), tuple(tiling[:3]), bits, group),
        num_warps=tiling.warps,
        num_stages=tiling.stages,
    )
