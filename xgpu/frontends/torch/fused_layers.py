"""The fused ops that `nn.MultiheadAttention` and `nn.TransformerEncoderLayer` call in inference."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

aten = torch.ops.aten

_KEY_PADDING = 1


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    parts = zip((query, key, value), qkv_weight.split(width), qkv_bias.split(width), strict=True)
    q, k, v = (functional.linear(*x).unflatten(2, (heads, -1)).transpose(1, 2) for x in parts)
    wide = torch.promote_types(q.dtype, torch.float32)
    scores = q.to(wide) @ k.to(wide).mT * (width // heads) ** -0.5
    if mask is not None:
        is_by_key = mask_type == _KEY_PADDING and mask.ndim == 2
        scores = scores.masked_fill((mask[:, None, None] if is_by_key else mask).bool(), -torch.inf)
    weights = scores.softmax(-1).to(v.dtype)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), weight, bias)
    if not need_weights:
        return result, result.new_empty(0)
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (use_gelu, norm_first, eps) = rest[:4], rest[4:7]
    first_norm, second_norm, up, down = (rest[at : at + 2] for at in range(7, 15, 2))
    mask, mask_type, *_ = (*rest[15:], None, None)

    def attend(x: Tensor) -> Tensor:
        options = {"mask": mask, "need_weights": False, "mask_type": mask_type}
        return _attention(x, x, x, width, heads, *projections, **options)[0]

    def feed_forward(x: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *up)), *down)

    for block, (scale, shift) in ((attend, first_norm), (feed_forward, second_norm)):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], scale, shift, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], scale, shift, eps)
    return x


FUSED_LAYERS: dict[Any, Callable[..., Any]] = {
    aten._native_multi_head_attention.default: _attention,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
