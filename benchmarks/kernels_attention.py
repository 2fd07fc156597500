"""The peer of `fused_sources.attention_source`: a flash attention in Triton, in bf16."""

from typing import Any

import triton
import triton.language as tl
from kernels_triton import Tiling, compile_for

_LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _keys(
    state, q, k, v, rows, first, end, size: tl.constexpr, tile: tl.constexpr, masks: tl.constexpr
):
    best, total, output = state
    places = tl.arange(0, tile)[:, None] * size + tl.arange(0, size)[None, :]
    for start in range(first, end, tile):
        scores = tl.dot(q, tl.load(k + start * size + places).T) * (size**-0.5 * _LOG2_E)
        if masks:
            is_seen = start + tl.arange(0, tile)[None, :] <= rows[:, None]
            scores = tl.where(is_seen, scores, -float("inf"))
        new_best = tl.maximum(best, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_best[:, None]), tl.exp2(best - new_best)
        values = tl.load(v + start * size + places)
        output = tl.dot(weights.to(tl.bfloat16), values, output * decay[:, None])
        best, total = new_best, total * decay + tl.sum(weights, 1)
    return best, total, output


@triton.jit
def attention(
    q, k, v, o,
    group: tl.constexpr, length: tl.constexpr, size: tl.constexpr, tile: tl.constexpr,
    is_causal: tl.constexpr,
):  # fmt: skip
    """The tiles divide the length. Only those on the diagonal are masked."""
    head, first = tl.program_id(0) // (length // tile[0]), tl.program_id(0) % (length // tile[0])
    rows = first * tile[0] + tl.arange(0, tile[0])
    places = (head * length + rows[:, None]) * size + tl.arange(0, size)[None, :]
    queries, keys = tl.load(q + places), head // group * length * size
    best = tl.full((tile[0],), -float("inf"), tl.float32)
    state = best, tl.zeros((tile[0],), tl.float32), tl.zeros((tile[0], size), tl.float32)
    end = first * tile[0] if is_causal else length
    state = _keys(state, queries, k + keys, v + keys, rows, 0, end, size, tile[1], False)
    if is_causal:
        state = _keys(
            state, queries, k + keys, v + keys, rows, end, end + tile[0], size, tile[1], True
        )
    tl.store(o + places, (state[2] / state[1][:, None]).to(tl.bfloat16))


def compile_attention(chip: str, length: int, size: int, tiling: Tiling) -> Any:
    """A causal one. The tiling's M and N are the queries and the keys of a tile."""
    constants = {"group": 1, "length": length, "size": size, "tile": tiling[:2], "is_causal": True}
    pointers = dict.fromkeys("qkvo", "*bf16")
    return compile_for(chip, attention, pointers, constants, tiling.warps, tiling.stages)


def launch(tiling: Tiling, is_causal: bool, q: Any, *others: Any) -> None:
    heads, group, length, size = q.shape
    attention[(heads * group * length // tiling.m,)](
        *(q, *others, group, length, size, tuple(tiling[:2]), is_causal),
        num_warps=tiling.warps,
        num_stages=tiling.stages,
    )
