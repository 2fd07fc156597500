"""The peer of `fused_sources.norm_source`: a layer norm in Triton, in bf16."""

from typing import Any

import triton
import triton.language as tl
from kernels_triton import compile_for


@triton.jit
def layer_norm(x, weight, bias, y, columns: tl.constexpr):
    """A workgroup holds a whole row, whose length is a power of two."""
    own = tl.arange(0, columns)
    places = tl.program_id(0) * columns + own
    row = tl.load(x + places).to(tl.float32)
    centred = row - tl.sum(row) / columns
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / columns + 1e-5)
    result = normal * tl.load(weight + own).to(tl.float32) + tl.load(bias + own).to(tl.float32)
    tl.store(y + places, result.to(tl.bfloat16))


def compile_norm(chip: str, columns: int, warps: int) -> Any:
    pointers = dict.fromkeys(("x", "weight", "bias", "y"), "*bf16")
    return compile_for(chip, layer_norm, pointers, {"columns": columns}, warps, 1)


def launch(warps: int, x: Any, *others: Any) -> None:
    layer_norm[(x.shape[0],)](x, *others, x.shape[1], num_warps=warps)
