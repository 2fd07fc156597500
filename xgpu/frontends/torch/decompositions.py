"""The ops that are traced as simpler ones.

PyTorch's kernels compute half precision in f32 and round once, where torch-mlir would round at
every step, so these make the casts explicit.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_map_only
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from xgpu.frontends.torch import exact
from xgpu.frontends.torch.fused_layers import FUSED_LAYERS

aten = torch.ops.aten

Table = dict[Any, Callable[..., Any]]

_HALF = (torch.float16, torch.bfloat16)

_FROM_PYTORCH = (
    *(aten._softmax, aten.gelu, aten.native_batch_norm, aten._fused_rms_norm, aten.baddbmm),
    *(aten.leaky_relu, aten.elu, aten.hardtanh, aten.linalg_vector_norm),
    *(aten.upsample_nearest1d, aten.upsample_nearest2d, aten.upsample_bicubic2d),
)

_WIDENED = (
    *(aten.add, aten.sub, aten.mul, aten.div, aten.pow, aten.rsqrt, aten.sigmoid, aten.fmod),
    *(aten.remainder, aten.sinh, aten.cosh, aten.tan, aten.expm1, aten.log1p, aten.exp2),
    *(aten.mean, aten.prod, aten.avg_pool2d, aten.avg_pool3d),
)
"""Each takes several steps, or a scalar that half precision would round."""

_OWN: Table = {}


@cache
def decompositions() -> Table:
    table = {
        **get_decomposition_table(),
        **get_decompositions(_FROM_PYTORCH),
        **FUSED_LAYERS,
        **exact.DECOMPOSITIONS,
        **_OWN,
    }
    for op in (getattr(packet, name) for packet in _WIDENED for name in packet.overloads()):
        if not op._schema.is_mutable:
            table[op] = partial(_in_f32, op, table.get(op))
    return table


def _decomposes(*ops: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _OWN.update(dict.fromkeys(ops, function))
        return function

    return register


def _in_f32(op: Any, otherwise: Callable[..., Any] | None, *arguments: Any, **keywords: Any) -> Any:
    tensors = [each for each in arguments if isinstance(each, Tensor)]
    is_binary = torch.Tag.pointwise in op.tags and len(tensors) == 2
    dtype = keywords.get("dtype") or (
        torch.result_type(*tensors) if is_binary else tensors and tensors[0].dtype
    )
    if dtype not in _HALF:
        return otherwise(*arguments, **keywords) if otherwise else NotImplemented
    keywords.pop("dtype", None)
    return op(*tree_map_only(Tensor, Tensor.float, arguments), **keywords).to(dtype)


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in _HALF else x


@_decomposes(aten.var_mean.correction)
def _var_mean(
    x: Tensor, dim: Sequence[int] | None = None, *, correction: Any = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """torch-mlir would compute it in f64."""
    dims, wide = list(dim or range(x.ndim)), _widened(x)
    count = prod(x.shape[each] for each in dims if x.ndim)
    mean = wide.sum(dims, keepdim=True) / count
    deviation = wide - mean
    freedom = torch.sym_max(count - (1 if correction is None else correction), 0)
    variance = (deviation * deviation).sum(dims, keepdim=keepdim) / freedom
    return variance.to(x.dtype), mean.reshape(variance.shape).to(x.dtype)


@_decomposes(aten.var.correction)
def _var(*arguments: Any, **keywords: Any) -> Tensor:
    return _var_mean(*arguments, **keywords)[0]


@_decomposes(aten.native_dropout.default)
def _dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """It draws the mask as PyTorch's CPU kernel does."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    mask = aten.bernoulli.p(torch.empty_like(x, dtype=torch.bool), 1 - p)
    return x * mask * (0 if p == 1 else 1 / (1 - p)), mask


@_decomposes(aten.cat.default)
def _cat(tensors: Sequence[Tensor], dim: int = 0) -> Any:
    """A tensor of the shape (0,) may be among those of any rank."""
    rank = max(each.ndim for each in tensors)
    kept = [x for x in tensors if x.ndim == rank and not statically_known_true(x.shape[dim] == 0)]
    dtype = tensors[0].dtype
    for each in tensors:
        dtype = torch.promote_types(dtype, each.dtype)
    if not kept or (len(kept) == len(tensors) > 1 and all(x.dtype == dtype for x in kept)):
        return NotImplemented
    if len(kept) == 1:
        return kept[0].to(dtype).clone(memory_format=torch.contiguous_format)
    return torch.cat([each.to(dtype) for each in kept], dim)


@_decomposes(aten.split_with_sizes.default)
def _split(x: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    return [aten.slice(x, dim, *ends) for ends in pairwise(accumulate(sizes, initial=0))]


@_decomposes(aten.index_select.default)
def _index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return aten.index(x, [None] * (dim % x.ndim) + [index.reshape(-1)]) if x.ndim else x.clone()


@_decomposes(aten.index_put.default, aten._unsafe_index_put.default)
def _index_put(x: Tensor, indices: Sequence[Any], values: Tensor, accumulate: bool = False) -> Any:
    """torch-mlir takes few forms of it, and a negative index in none."""
    if not any(each is not None and each.dtype is torch.bool for each in indices):
        places = aten.index(_places(x), indices)
        values = values.reshape(values.shape[max(values.ndim - places.ndim, 0) :])
        return aten.put(x, places, values.to(x.dtype).expand(places.shape), accumulate)
    *skipped, mask = indices
    if any(each is not None for each in skipped) or values.numel() != 1:
        return NotImplemented
    mask = mask.reshape(*mask.shape, *[1] * (x.ndim - len(skipped) - mask.ndim))
    value = values.reshape(()).to(x.dtype)
    return torch.where(mask, x + value if accumulate else value, x)


@_decomposes(aten.scatter.src, aten.scatter.value)
def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, accumulate: bool = False) -> Tensor:
    if isinstance(source, Tensor):
        source = source[tuple(slice(size) for size in index.shape)]
    else:
        source = x.new_full(index.shape, source)
    return aten.put(x, _places(x).gather(dim, index), source, accumulate)


_decomposes(aten.scatter_add.default)(partial(_scatter, accumulate=True))


def _places(x: Tensor) -> Tensor:
    return torch.arange(x.numel(), device=x.device).view(x.shape)


@_decomposes(torch.ops.prims.fma.default)
def _fma(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return x * y + z


@_decomposes(aten._weight_int8pack_mm.default)
def _int8_linear(x: Tensor, weights: Tensor, scales: Tensor) -> Tensor:
    return (x.float() @ weights.to(x.dtype).float().T * scales).to(x.dtype)


@_decomposes(aten._scaled_mm.default)
def _scaled_product(
    x: Tensor,
    y: Tensor,
    x_scale: Tensor,
    y_scale: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Any:
    """With a scale for each tensor, or for each row of `x` and column of `y`."""
    if scale_result is not None or x_scale.shape[1:].numel() * y_scale.shape[:-1].numel() != 1:
        return NotImplemented
    product = x.float() @ y.float() * x_scale * y_scale
    return (product if bias is None else product + bias).to(out_dtype or x.dtype)


@_decomposes(aten.lift_fresh_copy.default)
def _constant(x: Tensor) -> Tensor:
    return x.clone()
