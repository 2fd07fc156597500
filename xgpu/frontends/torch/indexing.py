"""Reads and writes at computed indices, which torch-mlir neither checks nor always wraps around."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch_mlir import ir
from torch_mlir.dialects import arith, cf

from xgpu.frontends.torch.nodes import built, value_of
from xgpu.frontends.torch.views import Size, elementwise, reshaped

aten = torch.ops.aten


def index(
    graph: fx.Graph, size: Callable[[Any], Size], source: fx.Node, indices: Sequence[Any]
) -> tuple[fx.Node, list[Any]]:
    """The operands of `aten.index`."""
    pairs = zip(indices, value_of(source).shape, strict=False)
    return source, [x and _inside(graph, x, size(extent)) for x, extent in pairs]


def put(
    graph: fx.Graph,
    size: Callable[[Any], Size],
    target: fx.Node,
    places: fx.Node,
    values: fx.Node,
    accumulate: bool = False,
) -> fx.Node:
    result = value_of(target)
    target, places, values = (
        reshaped(graph, size, x, result.new_empty([value_of(x).numel()], dtype=value_of(x).dtype))
        for x in (target, places, values)
    )
    places = _inside(graph, places, size(value_of(target).numel()))
    places = reshaped(graph, size, places, value_of(places)[:, None])
    flat = built(graph, _scatter, value_of(target), target, places, values, accumulate)
    return reshaped(graph, size, flat, result)


def _inside(graph: fx.Graph, indices: fx.Node, size: Size) -> fx.Node:
    if (value := value_of(indices)).dtype in (torch.bool, torch.uint8):
        return indices
    return built(graph, _checked, value.to(torch.int64), indices, size)


def _checked(indices: Any, size: Size) -> Any:
    i64 = ir.IntegerType.get_signless(64)
    size = arith.constant(i64, size) if isinstance(size, int) else arith.index_cast(i64, size)

    def place_of(given: Any) -> Any:
        given = given if given.type == i64 else arith.extsi(i64, given)
        is_negative = arith.cmpi(arith.CmpIPredicate.slt, given, arith.constant(i64, 0))
        place = arith.select(is_negative, arith.addi(given, size), given)
        is_inside = arith.cmpi(arith.CmpIPredicate.ult, place, size)
        cf.assert_(is_inside, "an index is out of bounds")  # noqa: PT009
        return place

    return elementwise(place_of, i64, indices)


def _scatter(target: Any, places: Any, values: Any, accumulate: bool) -> Any:
    attributes = {
        "dimension_map": ir.DenseI64ArrayAttr.get([0]),
        "unique_indices": ir.BoolAttr.get(False),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([2, 1]),
    }
    operands, element = [values, places, target], target.type.element_type
    op = ir.Operation.create("tm_tensor.scatter", [target.type], operands, attributes, regions=1)
    with ir.InsertionPoint(body := op.regions[0].blocks.append(element, element)):
        add = arith.addi if isinstance(element, ir.IntegerType) else arith.addf
        value = add(*body.arguments) if accumulate else body.arguments[0]
        ir.Operation.create("tm_tensor.yield", operands=[value])
    return op.result
