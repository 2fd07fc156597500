"""The GPU benchmark's attention and norms. They take and give bf16."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from fused_sources import attention_source, norm_source, softmax_source
from gpu_cases import Case, Contender, compiled, random, row_error
from ml_dtypes import bfloat16

_TOLERANCE = 0.02
"""Rounding to bf16 gives about 0.004."""
_PROBES = 61

_ATTENTIONS = [
    *((8, 4, length, length, 128, True) for length in (1024, 4096, 16384)),
    *((32, 1, 4096, 4096, size, False) for size in (64, 128)),
    *((heads, 4, 1, 16384, 128, False) for heads in (8, 128)),
]
"""The arguments of `attention_source`: Llama's prefill, an encoder, and decoding."""
_TRITON_TILINGS = [(128, 128, 0, 8, 2), (128, 64, 0, 8, 3), (64, 64, 0, 4, 3)]
_BACK_ENDS = ("FLASH_ATTENTION", "CUDNN_ATTENTION", "EFFICIENT_ATTENTION")


def attention(quick: bool) -> list[Case]:
    return [_attention(*each) for each in ([(1, 2, 128, 128, 32, True)] if quick else _ATTENTIONS)]


def norms(quick: bool) -> list[Case]:
    shapes = [(8, 256)] if quick else [(65536, 1024), (16384, 4096), (4096, 16384)]
    return [
        _norm(kind, *shape) for kind in ("layer norm", "RMS norm", "softmax") for shape in shapes
    ]


def _attention(heads: int, group: int, queries: int, keys: int, size: int, is_causal: bool) -> Case:
    shapes = (heads, group, queries, size), *[(heads, keys, size)] * 2

    def judge(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> Callable[[np.ndarray], float]:
        """Some queries of every head. Each row counts by its own size, as late ones are small."""
        rows = np.unique(np.linspace(0, queries - 1, _PROBES).astype(int))
        scores = q[:, :, rows].astype(np.float32) @ k.astype(np.float32)[:, None].mT / size**0.5
        if is_causal:
            scores[..., np.arange(keys) > rows[:, None]] = -np.inf
        expected = _softmax(scores) @ v.astype(np.float32)[:, None]
        scale = np.linalg.norm(expected, axis=-1, keepdims=True)
        return lambda o: (
            row_error(o[:, :, rows].astype(np.float32) / scale, expected / scale)
            if np.isfinite(o.astype(np.float32)).all()
            else np.nan
        )

    contenders = [
        compiled(attention_source(heads, group, queries, keys, size, is_causal)),
        *(
            Contender("Triton", partial(_triton_attention, x, is_causal), str(x))
            for x in _TRITON_TILINGS * (queries == keys)
        ),
        *(Contender("PyTorch", partial(_torch_attention, x, is_causal), x) for x in _BACK_ENDS),
    ]
    return Case(
        f"{heads * group} heads of {size}, {queries}x{keys}{', causal' * is_causal}",
        4 * heads * group * queries * keys * size / (1 + is_causal),
        lambda: [random(shape, bfloat16, seed) for seed, shape in enumerate(shapes)],
        (shapes[0], bfloat16),
        judge,
        _TOLERANCE,
        contenders,
    )


def _softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _triton_attention(tiling: tuple[int, ...], is_causal: bool) -> Callable[..., Any]:
    from kernels_attention import Tiling, launch

    return partial(launch, Tiling(*tiling), is_causal)


def _torch_attention(back_end: str, is_causal: bool) -> Callable[..., Any]:
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    def attend(q: Any, k: Any, v: Any, _: Any) -> Any:
        with sdpa_kernel(getattr(SDPBackend, back_end)):
            operands = q.flatten(0, 1)[None], k[None], v[None]
            o = scaled_dot_product_attention(*operands, is_causal=is_causal, enable_gqa=True)
        return o[0].unflatten(0, q.shape[:2])

    return attend


def _norm(kind: str, rows: int, columns: int) -> Case:
    parameters = {"layer norm": 2, "RMS norm": 1, "softmax": 0}[kind]
    shapes = [(rows, columns), *[(columns,)] * parameters]

    def judge(*inputs: np.ndarray) -> Callable[[np.ndarray], float]:
        x, *others = (each.astype(np.float32) for each in inputs)
        if not others:
            return partial(row_error, expected=_softmax(x))
        x -= x.mean(axis=-1, keepdims=True) * (kind == "layer norm")
        normal = x / np.sqrt(np.square(x).mean(axis=-1, keepdims=True) + 1e-5)
        return partial(row_error, expected=normal * others[0] + sum(others[1:]))

    source = (
        norm_source(rows, columns, parameters == 2) if parameters else softmax_source(rows, columns)
    )
    contenders = [
        compiled(source),
        *(
            Contender("Triton", partial(_triton_norm, x), str(x))
            for x in (4, 8) * (parameters == 2)
        ),
        Contender("PyTorch", partial(_torch_norm, kind, columns)),
        Contender("copy", lambda: lambda x, *others: others[-1].copy_(x), is_checked=False),
    ]
    return Case(
        f"{kind}, {rows}x{columns}",
        4 * rows * columns,
        lambda: [random(shape, bfloat16, seed) for seed, shape in enumerate(shapes)],
        (shapes[0], bfloat16),
        judge,
        _TOLERANCE,
        contenders,
        "TB/s",
    )


def _triton_norm(warps: int) -> Callable[..., Any]:
    from kernels_norm import launch

    return partial(launch, warps)


def _torch_norm(kind: str, columns: int) -> Callable[..., Any]:
    from torch.nn import functional

    if kind == "softmax":
        return lambda x, _: x.softmax(-1)
    norm = functional.layer_norm if kind == "layer norm" else functional.rms_norm
    return lambda x, *others: norm(x, [columns], *others[:-1], eps=1e-5)
