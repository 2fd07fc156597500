"""The ops that torch-mlir lowers with another result than PyTorch's, for NaNs or large numbers.

`DECOMPOSITIONS` spells them with PyTorch's primitives, and `PRIMITIVES` has the op of each.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx
from torch_mlir import ir
from torch_mlir.dialects import arith

from xgpu.frontends.torch.nodes import built, value_of
from xgpu.frontends.torch.views import elementwise

aten, prims = torch.ops.aten, torch.ops.prims

_IS_POOLING = ContextVar("is_pooling", default=False)

PRIMITIVES: dict[Any, tuple[str, str]] = {
    prims.maximum.default: ("arith.maximumf", "arith.maxsi"),
    prims.minimum.default: ("arith.minimumf", "arith.minsi"),
    prims.fmod.default: ("arith.remf", "arith.remsi"),
    prims.div.default: ("arith.divf", "arith.divsi"),
    prims.pow.default: ("math.powf", "math.ipowi"),
    prims.fmax.default: ("arith.maxnumf", "arith.maxsi"),
    prims.fmin.default: ("arith.minnumf", "arith.minsi"),
}
"""For floats, and for integers. The operands have the result's type and shape."""


def primitive(graph: fx.Graph, node: fx.Node, x: fx.Node, y: fx.Node) -> fx.Node:
    result = value_of(node)
    name = PRIMITIVES[node.target][not result.is_floating_point()]
    return built(graph, _elementwise, result, name, x, y)


def _elementwise(name: str, x: Any, y: Any) -> Any:
    element = x.type.element_type
    return elementwise(lambda *xs: ir.Operation.create(name, [element], xs).result, element, x, y)


def sort_nans_last(module: Any) -> None:
    """In PyTorch a NaN is the largest number. torch-mlir's comparison gives it no order."""

    def mend(op: Any) -> Any:
        if op.name == "tm_tensor.sort":
            test, *_, end = op.regions[0].blocks[0].operations
            if isinstance(test, arith.CmpFOp):
                rises = test.predicate.value == arith.CmpFPredicate.OLE
                larger = test.rhs if rises else test.lhs
                with ir.InsertionPoint(end), op.location:
                    is_nan = arith.cmpf(arith.CmpFPredicate.UNO, larger, larger)
                    end.operands[0] = arith.ori(test.result, is_nan)
        return ir.WalkResult.ADVANCE

    module.operation.walk(mend)


def _promoted(function: Callable[..., Tensor], x: Any, y: Any) -> Tensor:
    """Calls it on tensors of one shape and type. Half precision counts as f32, and bool as int8."""
    dtype = torch.result_type(*(0.0 if isinstance(z, torch.SymFloat) else z for z in (x, y)))
    wide = torch.promote_types(dtype, torch.float32 if dtype.is_floating_point else torch.int8)
    tensors = [each for each in (x, y) if isinstance(each, Tensor)]
    shape = torch.broadcast_shapes(*(each.shape for each in tensors))
    device = max(tensors, key=Tensor.dim).device
    operands = (
        each.to(wide)
        if isinstance(each, Tensor)
        else torch.full([], each, dtype=wide, device=device)
        for each in (x, y)
    )
    return function(*(each.expand(shape) for each in operands)).to(dtype)


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    x = x if min is None else _promoted(prims.maximum, x, min)
    return x if max is None else _promoted(prims.minimum, x, max)


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    """As in Python, it agrees with the remainder, where a rounded quotient may not."""
    rest = prims.fmod(x, y)
    is_past = ((rest != 0) & ((rest < 0) != (y < 0))).to(x.dtype)
    if not x.is_floating_point():
        return prims.div(x, y) - is_past
    return torch.where(y == 0, x / y, ((x - rest) / y - is_past).round())


def _divide(x: Any, y: Any, *, rounding_mode: str | None) -> Any:
    if rounding_mode == "floor":
        return _promoted(_floor_divide, x, y)
    is_trunc = rounding_mode == "trunc" and not torch.result_type(x, y).is_floating_point
    return _promoted(prims.div, x, y) if is_trunc else NotImplemented


def _power(x: Any, y: Any) -> Any:
    if not torch.result_type(x, y).is_floating_point:
        return _promoted(prims.pow, x, y)
    return x.sqrt() if isinstance(y, float) and y == 0.5 else NotImplemented


def _extreme(find: Callable[..., Tensor], x: Tensor, dim: int, keepdim: bool = False) -> Any:
    """The value, and its first index. A NaN wins."""
    if not (x.is_floating_point() and x.ndim):
        return NotImplemented
    best, size = find(x, dim, True), x.shape[dim]
    indices = torch.arange(size, device=x.device).view(-1, *[1] * (x.ndim - 1 - dim % x.ndim))
    first = torch.where((x == best) | (x != x), indices, size).amin(dim, keepdim)
    return best if keepdim else best.squeeze(dim), first


def _index_of(
    find: Callable[..., Tensor], x: Tensor, dim: Any = None, keepdim: bool = False
) -> Any:
    found = _extreme(find, x.reshape(-1), 0) if dim is None else _extreme(find, x, dim, keepdim)
    if found is NotImplemented:
        return found
    return found[1].view([1] * x.ndim) if dim is None and keepdim else found[1]


def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    def on_floats(x: Tensor, y: Tensor) -> Tensor:
        return prims.maximum(x, y) + torch.where(x == y, 0, -(x - y).abs()).exp().log1p()

    return _promoted(on_floats, x, y)


def _sort(x: Tensor, *arguments: Any, **keywords: Any) -> Any:
    if x.dtype is not torch.bool:
        return NotImplemented
    values, indices = aten.sort(x.to(torch.int8), *arguments, **keywords)
    return values.bool(), indices


def _max_pool(
    x: Tensor,
    size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Any:
    """The values are torch-mlir's. Its index is -1 for a window of NaNs or of -inf."""
    if _IS_POOLING.get():
        return NotImplemented
    pairs = [[each[0], each[-1]] for each in (size, stride or size, padding, dilation)]
    token, is_single = _IS_POOLING.set(True), x.ndim == 3
    try:
        values, _ = aten.max_pool2d_with_indices(x[None] if is_single else x, *pairs, ceil_mode)
    finally:
        _IS_POOLING.reset(token)
    values, (height, width) = values[0] if is_single else values, x.shape[-2:]
    arange = partial(torch.arange, device=x.device)
    rows, columns = (
        arange(count)[:, None] * step - before + arange(taps) * gap
        for count, taps, step, before, gap in zip(values.shape[-2:], *pairs, strict=True)
    )
    rows, columns = rows[:, None, :, None], columns[None, :, None, :]
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    places = torch.where(is_inside, rows * width + columns, 0)
    windows = x.flatten(-2)[..., places]
    is_best = is_inside & (windows == values[..., None, None])
    first = torch.where(is_best, places, height * width).amin((-2, -1))
    last_nan = torch.where(is_inside & (windows != windows), places, -1).amax((-2, -1))
    return values, torch.where(last_nan < 0, first, last_nan)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.maximum.default: partial(_promoted, prims.maximum),
    aten.minimum.default: partial(_promoted, prims.minimum),
    aten.fmax.default: partial(_promoted, prims.fmax),
    aten.fmin.default: partial(_promoted, prims.fmin),
    **dict.fromkeys([aten.clamp.default, aten.clamp.Tensor], _clamp),
    **dict.fromkeys([aten.clamp_min.default, aten.clamp_min.Tensor], _clamp),
    **dict.fromkeys([aten.clamp_max.default, aten.clamp_max.Tensor], lambda x, y: _clamp(x, max=y)),
    **dict.fromkeys([aten.fmod.Tensor, aten.fmod.Scalar], partial(_promoted, prims.fmod)),
    **dict.fromkeys([aten.div.Tensor_mode, aten.div.Scalar_mode], _divide),
    **dict.fromkeys([aten.pow.Tensor_Tensor, aten.pow.Tensor_Scalar, aten.pow.Scalar], _power),
    aten.floor_divide.default: partial(_promoted, _floor_divide),
    aten.reciprocal.default: lambda x: torch.div(x.new_ones([]), x),
    aten.max.dim: partial(_extreme, torch.amax),
    aten.min.dim: partial(_extreme, torch.amin),
    aten.argmax.default: partial(_index_of, torch.amax),
    aten.argmin.default: partial(_index_of, torch.amin),
    # torch-mlir would take `x == x` for true.
    aten.eq.Tensor: lambda x, y: ~(x != y) if x.is_floating_point() else NotImplemented,
    aten.logaddexp.default: _logaddexp,
    aten.max_pool2d_with_indices.default: _max_pool,
    aten.sort.default: _sort,
    aten.sort.stable: lambda x, stable, dim=-1, descending=False: aten.sort(x, dim, descending),
}
