"""Builds FX graphs whose nodes know their shapes and types."""

import os
import re
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import fx
from torch._ops import OpOverload

from xgpu.frontends import UnsupportedOp

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_PYTORCH = torch.__path__[0] + os.sep


def value_of(argument: Any) -> Any:
    """With a fake tensor or a symbolic number in the place of each node."""
    return fx.map_arg(argument, lambda node: node.meta.get("val"))


def expression_of(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def call(graph: fx.Graph, target: Callable[..., Any], *arguments: Any, **keywords: Any) -> fx.Node:
    node = graph.call_function(target, arguments, keywords)
    node.meta["val"] = target(*value_of(arguments), **value_of(keywords))
    return node


def built(graph: fx.Graph, builder: Callable[..., Any], value: Any, *arguments: Any) -> fx.Node:
    """A node that the builder imports, from `tensor` and `index` values, without torch-mlir."""
    node = graph.call_function(builder, arguments)
    node.meta |= {"val": value, "is_built": True}
    return node


def memory_order(tensor: torch.Tensor) -> list[int]:
    """Its dimensions, from the longest stride to the shortest."""
    sizes, strides = (
        [x.node.hint if isinstance(x, torch.SymInt) else x for x in each]
        for each in (tensor.shape, tensor.stride())
    )
    order = list(range(tensor.ndim))
    moving = [dim for dim in order if sizes[dim] != 1 and strides[dim]]
    for place, dim in zip(moving, sorted(moving, key=lambda dim: -strides[dim]), strict=True):
        order[place] = dim
    return order


def inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def unsupported(node: fx.Node, cause: str) -> UnsupportedOp:
    """It names the op that the model called too, if this one is a part of that."""
    # An op that has effects, or writes to its operands, is the argument of a wrapper.
    ops = [each for each in (node.target, *node.args) if isinstance(each, OpOverload)]
    name = str(ops[0]) if ops else getattr(node.target, "__name__", str(node.target))
    if (whole := str(node.meta.get("original_aten") or name)) != name:
        name += f", a part of {whole}"
    frames = re.findall(r'File "(.+)", line (\d+)', node.meta.get("stack_trace") or "")
    places = [f"{file}:{line}" for file, line in frames if not file.startswith(_PYTORCH)]
    return UnsupportedOp(name, cause, places[-1] if places else None)
