"""Computes on `uint8` in `int16`, since torch-mlir crashes on some ops of an unsigned type."""

from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_map

from xgpu.frontends.torch.nodes import call, value_of

_CAST = torch.ops.prims.convert_element_type.default


def widen_bytes(graph: fx.Graph) -> None:
    """The graph then takes and returns the same bits as `int8`."""
    *nodes, end = graph.nodes
    narrowed = [_is_bytes(value_of(each)) for each in end.args[0]]
    start = next(node for node in graph.nodes if node.op != "placeholder")
    for node in nodes:
        is_bytes, is_given = _is_bytes(value_of(node)), node.op == "placeholder"
        dtype = torch.int8 if is_given else torch.int16
        node.meta["val"] = tree_map(lambda x, to=dtype: _retyped(x, to), value_of(node))
        if is_bytes:
            node.args, node.kwargs = fx.node.map_aggregate((node.args, node.kwargs), _retyped)
            users = list(node.users)
            with graph.inserting_before(start if is_given else node.next):
                wide = call(graph, _CAST, node, torch.int16)
                wrapped = call(graph, torch.ops.aten.bitwise_and.Scalar, wide, 0xFF)
            for user in users:
                user.replace_input_with(node, wrapped)
    with graph.inserting_before(end):
        pairs = zip(end.args[0], narrowed, strict=True)
        end.args = (tuple(call(graph, _CAST, x, torch.int8) if n else x for x, n in pairs),)


def _is_bytes(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype is torch.uint8


def _retyped(value: Any, dtype: torch.dtype = torch.int16) -> Any:
    return value.to(dtype) if _is_bytes(value) else dtype if value is torch.uint8 else value
