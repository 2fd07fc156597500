"""The tm_tensor dialect. Each body runs for a whole slice at once."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, integers
from xgpu.simulator.memrefs import require_value_size
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.registry import step
from xgpu.simulator.scalar_code import is_scalar_code
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import UNIFORM, Array, Value, shape_of, spread, writable_copy
from xgpu.xdsl_extras.refusals import Unsupported


@step("tm_tensor.yield")
def _yield(_: Threads, *values: Array) -> Sequence[Array]:
    return values


@step("tm_tensor.scan")
def _scan(threads: Threads, x: Array, _: Array, total: Array) -> Sequence[Array]:
    dim, is_inclusive = (attribute(threads.op, x).value.data for x in ("dimension", "inclusive"))
    op, terms = threads.op, np.moveaxis(x, dim, 0)
    result = writable_copy(terms, total)
    for place in range(len(terms)):
        if place:
            total = _body(threads, op, total, terms[place if is_inclusive else place - 1])
        elif is_inclusive:
            total = terms[0]
        result[place] = total
    return np.moveaxis(result, 0, dim), total


@step("tm_tensor.scatter")
def _scatter(threads: Threads, updates: Array, indices: Array, original: Array) -> Array:
    op, result = threads.op, writable_copy(original, updates)
    dims, shape = integers(attribute(op, "dimension_map")), shape_of(original)
    sizes = [1] * (len(shape) + 1 - len(shape_of(updates))) + [*shape_of(updates)[1:]]
    if indices.shape[-3:] != UNIFORM:
        raise Unsupported("the simulator needs a scatter's indices to be the same in all threads")
    for update, row in zip(updates, indices[..., 0, 0, 0], strict=True):
        offsets = dict(zip(dims, map(int, row), strict=True))
        box = tuple(slice(x := offsets.get(dim, 0), x + size) for dim, size in enumerate(sizes))
        if any(each.start < 0 or each.stop > size for each, size in zip(box, shape, strict=True)):
            raise threads.fault(f"writes out of bounds, at {row.tolist()}")
        result[box] = _body(threads, op, update, result[box])
    return result


@step("tm_tensor.sort")
def _sort(threads: Threads, *tensors: Array) -> Value:
    """An element's place is the number of those that come before it."""
    op, dim = threads.op, attribute(threads.op, "dimension").value.data
    rows = [np.moveaxis(each, dim, 0) for each in tensors]
    require_value_size(shape := (length := len(rows[0]), *shape_of(rows[0])))
    pairs = [part for each in rows for part in (each[:, None], each[None])]
    may_precede = spread(_body(threads, op, *pairs), shape)
    is_earlier = np.triu(np.ones((length, length), bool), 1)
    is_earlier = is_earlier.reshape(is_earlier.shape + (1,) * (may_precede.ndim - 2))
    precedes = np.where(may_precede == may_precede.swapaxes(0, 1), is_earlier, may_precede)
    order = np.argsort(precedes.sum(axis=0), axis=0, kind="stable")
    return as_results(op, [np.moveaxis(np.take_along_axis(x, order, 0), 0, dim) for x in rows])


def _body(threads: Threads, op: Operation, *arguments: Array) -> Array:
    if not is_scalar_code(op.regions[0]):
        raise Unsupported(f"the simulator needs the body of '{op.name}' to work on scalars")
    return threads.run(op.regions[0], arguments)[0]
