"""`register_op`: gives the simulator the meaning of an op of your own."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue

from xgpu.simulator.attributes import static_shape
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value, shape_of
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import are_compatible_shapes

_MeaningT = TypeVar("_MeaningT", bound=Callable[..., Any])


def register_op(
    op: str | type[Operation], *, subgroup: bool = False
) -> Callable[[_MeaningT], _MeaningT]:
    """A decorator for a function from the op and its operands to its result, or a tuple of them.

    Each value is an array of its own shape followed by three axes, workgroup, subgroup and lane,
    which have length 1 where the threads agree. A memref comes as a copy of its contents, and
    what the function changes in that copy is stored. With `subgroup`, all lanes must reach the op
    together, and the lane axis always has its full length.
    """

    def register(meaning: _MeaningT) -> _MeaningT:
        name = op if isinstance(op, str) else op.name
        model(name, lanes=ANY_SUBGROUP if subgroup else 0, rounds=True)(
            lambda instance: _step(instance, meaning, subgroup)
        )
        return meaning

    return register


def _step(op: Operation, meaning: Callable[..., Any], subgroup: bool) -> Step:
    def run(threads: Threads, *operands: Value) -> Value:
        loaded = [x.load_all(threads) if isinstance(x, MemRef) else x for x in operands]
        if subgroup:
            threads.converge()
            loaded = [np.broadcast_to(x, (*x.shape[:-1], threads.lane.size)) for x in loaded]
        arrays = [x.copy() for x in loaded]
        returned = meaning(op, *arrays)
        for operand, old, new in zip(operands, loaded, arrays, strict=True):
            if isinstance(operand, MemRef) and old.tobytes() != new.tobytes():
                operand.store_all(threads, new)
        results = [returned] if len(op.results) == 1 else list(returned or ())
        if len(results) != len(op.results):
            raise Unsupported(f"the meaning of '{op_name(op)}' gave {len(results)} results")
        return as_results(
            op, [_conformed(op, *pair) for pair in zip(op.results, results, strict=True)]
        )

    return run


def _conformed(op: Operation, result: SSAValue, value: Any) -> Array:
    array, shape = np.asarray(value), static_shape(result)
    if array.ndim == 0 and DYNAMIC_INDEX not in shape:
        array = np.full((*shape, 1, 1, 1), array)
    # In the body of a linalg op, a scalar has the parallel loops as extra axes.
    if array.ndim < 3 or (shape and not are_compatible_shapes(shape, shape_of(array))):
        raise Unsupported(
            f"the meaning of '{op_name(op)}' gave an array of shape {array.shape} for "
            f"{result.type}; it needs that type's shape and three thread axes"
        )
    scalar = scalar_of(result)
    return scalar.convert(array if scalar.is_float else array.astype(np.int64))
