"""Rewrites the StableHLO ops that jaxlib does not convert, as `scf` and `tm_tensor` ops.

The body of a `tm_tensor` op works on scalars. So that jaxlib converts it, it goes through the
conversion in a `stablehlo.map`, which is the op's last operand until then.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, scf, stablehlo


def ops_in(module: Any) -> list[Any]:
    """Each after those inside it."""
    ops: list[Any] = []

    def note(op: Any) -> Any:
        ops.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(note)
    return ops


def before_conversion(module: Any) -> None:
    for op in [op for op in ops_in(module) if op.name in _REWRITES]:
        with ir.InsertionPoint(op), op.location:
            _replace(op, _REWRITES[op.name](op.opview))


def after_conversion(module: Any) -> None:
    for op in [op for op in ops_in(module) if op.name.startswith("tm_tensor.")]:
        with ir.InsertionPoint(op), op.location:
            _replace(op, _with_its_body(op))
    for op in ops_in(module):
        with op.location:
            _drop_signs(op)


def _replace(op: Any, results: Sequence[Any] | None) -> None:
    if results is not None:
        for old, new in zip(op.results, results, strict=True):
            old.replace_all_uses_with(new)
        op.erase()


def _dot_general(op: Any) -> None:
    """The algorithm only allows less precision than the types have."""
    if "algorithm" in op.attributes:
        del op.attributes["algorithm"]
    _widen_unsigned(op)


def _widen_unsigned(op: Any) -> None:
    """A product of `linalg` would extend its operands with their sign."""
    for place, operand in enumerate(op.operands):
        element = operand.type.element_type
        if isinstance(element, ir.IntegerType) and (element.is_unsigned or element.width == 1):
            wide = _type(operand.type.shape, op.result.type.element_type)
            op.operands[place] = stablehlo.convert(wide, operand)


def _convert(op: Any) -> Sequence[Any] | None:
    """JAX saturates a float that no integer holds, and takes a NaN to 0."""
    x, type = op.operand, op.result.type
    element = type.element_type
    is_to_integer = isinstance(element, ir.IntegerType) and element.width > 1
    if not (is_to_integer and isinstance(x.type.element_type, ir.FloatType)):
        return None
    if x.type.element_type.width < 32:
        x = stablehlo.convert(_type(type.shape, ir.F32Type.get()), x)
    least = 0 if element.is_unsigned else -(2 ** (element.width - 1))
    end = least + 2**element.width

    def test(direction: str, bound: float) -> Any:
        number = ir.FloatAttr.get(x.type.element_type, bound)
        bounds = stablehlo.constant(ir.DenseElementsAttr.get_splat(x.type, number))
        return stablehlo.compare(x, bounds, stablehlo.ComparisonDirectionAttr.get(direction))

    def integers(number: int) -> Any:
        return stablehlo.convert(type, _constant((number + 2**63) % 2**64 - 2**63, type.shape))

    result = stablehlo.select(test("GT", least), stablehlo.convert(type, x), integers(0))
    result = stablehlo.select(test("LE", least), integers(least), result)
    return [stablehlo.select(test("GE", end), integers(end - 1), result)]


def _identity(op: Any) -> Sequence[Any]:
    return list(op.operands)


def _while(op: Any) -> Sequence[Any]:
    loop = scf.WhileOp(op.results.types, list(op.operands))
    op.cond.blocks[0].append_to(loop.before)
    op.body.blocks[0].append_to(loop.after)
    test = loop.before.blocks[0]
    _end(test, lambda holds: scf.condition(_scalar(holds), list(test.arguments)))
    _end(loop.after.blocks[0], lambda *values: scf.yield_(values))
    return loop.results


def _case(op: Any, first: int = 0) -> Sequence[Any]:
    """An index that is out of range picks the last branch."""
    block = op.branches[first].blocks[0]
    if first == len(op.branches) - 1:
        *ops, end = block.operations
        for each in ops:
            each.detach_from_parent()
            ir.InsertionPoint.current.insert(each)
        return list(end.operands)
    index = _scalar(op.index)
    is_own = arith.cmpi(arith.CmpIPredicate.eq, index, arith.constant(index.type, first))
    branch = ir.Operation.create("scf.if", op.results.types, [is_own], regions=2)
    block.append_to(branch.regions[0])
    _end(branch.regions[0].blocks[0], lambda *values: scf.yield_(values))
    with ir.InsertionPoint(branch.regions[1].blocks.append()):
        scf.yield_(_case(op, first + 1))
    return branch.results


def _cumulative(op: Any) -> Sequence[Any] | None:
    """JAX writes a scan as a window as long as the row, with padding at one end."""
    source, window, body = op.operands[0], list(op.window_dimensions), op.body.blocks[0]
    long = [dim for dim, size in enumerate(window) if size > 1]
    steps = op.window_strides, op.base_dilations, op.window_dilations
    is_plain = all(step == 1 for each in steps for step in each or ())
    if len(op.operands) != 2 or len(long) != 1 or op.padding is None or not is_plain:
        return None
    dim, padding, shape = long[0], np.array(op.padding), source.type.shape
    is_one_op = len(body.operations) == 2 and body.operations[0].name in _ASSOCIATIVE
    if not (is_one_op and window[dim] == shape[dim] and op.results[0].type == source.type):
        return None
    if np.count_nonzero(padding) != 1 or padding[dim].max() != shape[dim] - 1:
        return None
    if not _is_neutral(op.operands[1], body.operations[0].name):
        return None

    def turned(value: Any) -> Any:
        return stablehlo.reverse(value, [dim]) if padding[dim][1] else value

    start = _broadcast(op.operands[1], [*shape[:dim], *shape[dim + 1 :]], [])
    attributes = {"dimension": _integer(dim), "inclusive": ir.BoolAttr.get(True)}
    outputs = [source := turned(source), start]
    return [turned(_tm_tensor("scan", [source], outputs, attributes, body)[0])]


def _is_neutral(value: Any, name: str) -> bool:
    while (maker := getattr(value.owner, "name", None)) == "stablehlo.broadcast_in_dim":
        value = value.owner.operands[0]
    if maker != "stablehlo.constant":
        return False
    bits = value.owner.attributes["value"].get_splat_value()
    if name in ("stablehlo.add", "stablehlo.multiply"):
        return bits.value == (name == "stablehlo.multiply")
    sign = 1 if name == "stablehlo.minimum" else -1
    if isinstance(bits, ir.FloatAttr):
        return bits.value == sign * np.inf
    limits = np.iinfo(f"{'u' * bits.type.is_unsigned}int{max(bits.type.width, 8)}")
    return bits.value == (limits.max if sign == 1 else limits.min)


def _scatter(op: Any) -> Sequence[Any] | None:
    """On the flat array, with one more element, which takes the updates that are out of bounds."""
    if len(op.results) != 1:
        return None
    original, _, updates = op.operands
    size, count = prod(original.type.shape), prod(updates.type.shape)
    place = _constant(0, updates.type.shape)
    is_inside = _compare(place, "EQ", 0)
    for index, extent in zip(_scatter_indices(op), original.type.shape, strict=True):
        for holds in (_compare(index, "GE", 0), _compare(index, "LT", extent)):
            is_inside = stablehlo.and_(is_inside, holds)
        place = stablehlo.add(stablehlo.multiply(place, _constant(extent, place.type.shape)), index)
    place = stablehlo.select(is_inside, place, _constant(size, place.type.shape))
    flat = _reshaped(original, [size])
    flat = stablehlo.concatenate([flat, stablehlo.slice(flat, [0], [min(size, 1)], [1])], 0)
    # The body of `tm_tensor.scatter` takes the update first.
    body = op.update_computation.blocks[0]
    body.arguments[0].replace_all_uses_with(body.add_argument(body.arguments[0].type, op.location))
    body.erase_argument(0)
    attributes = {
        "dimension_map": ir.DenseI64ArrayAttr.get([0]),
        "unique_indices": ir.BoolAttr.get(False),
    }
    inputs = [_reshaped(updates, [count]), _reshaped(place, [count, 1])]
    (flat,) = _tm_tensor("scatter", inputs, [flat], attributes, body)
    return [_reshaped(stablehlo.slice(flat, [0], [size], [1]), original.type.shape)]


def _scatter_indices(op: Any) -> list[Any]:
    """For each dimension of the array, the index along it of each element of the updates."""
    original, indices, updates = op.operands
    numbers = stablehlo.ScatterDimensionNumbers(op.scatter_dimension_numbers)
    shape, vector = updates.type.shape, numbers.index_vector_dim
    picking = [dim for dim in range(len(shape)) if dim not in numbers.update_window_dims]
    indices = stablehlo.convert(_type(indices.type.shape), indices)
    if vector == indices.type.rank:
        indices = _reshaped(indices, [*indices.type.shape, 1])
    absent = [*numbers.inserted_window_dims, *numbers.input_batching_dims]
    windows = [dim for dim in range(original.type.rank) if dim not in absent]
    along = dict(zip(windows, numbers.update_window_dims, strict=True))
    for dim, own in zip(
        numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True
    ):
        along[dim] = picking[own - (own > vector)]
    parts = [
        stablehlo.iota(_type(shape), along[dim]) if dim in along else _constant(0, shape)
        for dim in range(original.type.rank)
    ]
    for column, dim in enumerate(numbers.scattered_dims_to_operand_dims):
        start, end = [0] * indices.type.rank, list(indices.type.shape)
        start[vector], end[vector] = column, column + 1
        offsets = stablehlo.slice(indices, start, end, [1] * len(end))
        offsets = _broadcast(_reshaped(offsets, [shape[each] for each in picking]), shape, picking)
        parts[dim] = stablehlo.add(parts[dim], offsets)
    return parts


def _sort(op: Any) -> Sequence[Any]:
    attributes = {"dimension": _integer(op.dimension.value % op.operands[0].type.rank)}
    return _tm_tensor("sort", [], list(op.operands), attributes, op.comparator.blocks[0])


def _tm_tensor(
    name: str, inputs: Sequence[Any], outputs: Sequence[Any], attributes: Any, body: Any
) -> Sequence[Any]:
    types = (_type([2], each.type.element_type) for each in body.arguments)
    arguments = [ir.Operation.create("tensor.empty", [type]).result for type in types]
    holder = stablehlo.MapOp(_type([2], _last(body).operands[0].type.element_type), arguments, [0])
    body.append_to(holder.computation)
    operands, types = [*inputs, *outputs, holder.result], [each.type for each in outputs]
    return ir.Operation.create(f"tm_tensor.{name}", types, operands, attributes).results


def _with_its_body(op: Any) -> Sequence[Any]:
    *operands, held = op.operands
    while held.owner.name == "builtin.unrealized_conversion_cast":
        held = held.owner.operands[0]
    attributes = {name: op.attributes[name] for name in op.attributes}
    new = ir.Operation.create(op.name, op.results.types, operands, attributes, regions=1)
    generic = held.owner
    generic.regions[0].blocks[0].append_to(new.regions[0])
    body = new.regions[0].blocks[0]
    body.erase_argument(len(body.arguments) - 1)
    _end(body, lambda value: ir.Operation.create("tm_tensor.yield", operands=[value]))
    _replace(generic.operation, [generic.operands[len(generic.operands) - 1]])
    return new.results


def _drop_signs(op: Any) -> None:
    """The conversion casts back to unsigned types for the ops that it does not know."""
    arguments = (x for region in op.regions for block in region.blocks for x in block.arguments)
    for value in (*op.results, *arguments):
        value.set_type(_signless(value.type))
    if op.name == "func.func":
        old = op.attributes["function_type"].value
        new = ir.FunctionType.get([*map(_signless, old.inputs)], [*map(_signless, old.results)])
        op.attributes["function_type"] = ir.TypeAttr.get(new)


def _signless(type: Any) -> Any:
    if isinstance(type, ir.RankedTensorType):
        return _type(type.shape, _signless(type.element_type))
    return ir.IntegerType.get_signless(type.width) if isinstance(type, ir.IntegerType) else type


def _last(block: Any) -> Any:
    return block.operations[len(block.operations) - 1]


def _end(block: Any, terminator: Callable[..., Any]) -> None:
    """Replaces its terminator by what the function makes of that one's operands."""
    with ir.InsertionPoint(old := _last(block)):
        terminator(*old.operands)
    old.erase()


def _scalar(tensor: Any) -> Any:
    return ir.Operation.create("tensor.extract", [tensor.type.element_type], [tensor]).result


def _type(shape: Sequence[int], element: Any = None) -> Any:
    return ir.RankedTensorType.get(shape, element or ir.IntegerType.get_signless(64))


def _integer(number: int) -> Any:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)


def _constant(number: int, shape: Sequence[int]) -> Any:
    return stablehlo.constant(ir.DenseElementsAttr.get_splat(_type(shape), _integer(number)))


def _compare(value: Any, direction: str, number: int) -> Any:
    attribute = stablehlo.ComparisonDirectionAttr.get(direction)
    return stablehlo.compare(value, _constant(number, value.type.shape), attribute)


def _reshaped(value: Any, shape: Sequence[int]) -> Any:
    return stablehlo.reshape(_type(shape, value.type.element_type), value)


def _broadcast(value: Any, shape: Sequence[int], dims: Sequence[int]) -> Any:
    return stablehlo.broadcast_in_dim(_type(shape, value.type.element_type), value, dims)


_ASSOCIATIVE = tuple(f"stablehlo.{name}" for name in ("add", "multiply", "maximum", "minimum"))

_REWRITES: dict[str, Callable[[Any], Sequence[Any] | None]] = {
    "sdy.sharding_constraint": _identity,
    "stablehlo.case": _case,
    "stablehlo.convert": _convert,
    "stablehlo.convolution": _widen_unsigned,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.optimization_barrier": _identity,
    "stablehlo.reduce_window": _cumulative,
    "stablehlo.scatter": _scatter,
    "stablehlo.sort": _sort,
    "stablehlo.while": _while,
}
