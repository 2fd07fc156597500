"""IREE's dialects. A dispatch tensor is held as a memref, and loaded as a slice."""

import numpy as np
from xdsl.ir import Operation

from xgpu.dialects.iree.util import AssumeIntOp, GlobalLoadOp
from xgpu.simulator.attributes import attribute, constant_value
from xgpu.simulator.dispatches import INTERFACE, dynamic_sizes
from xgpu.simulator.memrefs import MemRef, agreed_sizes
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.ops.memref import Window
from xgpu.simulator.ops.tensor import store_slice
from xgpu.simulator.registry import Step, alias, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array, Value, as_index, from_index
from xgpu.xdsl_extras.refusals import Unsupported


@step("hal.interface.constant.load")
def _given(threads: Threads) -> Value:
    if threads.op not in threads.state.get(INTERFACE, ()):
        raise Unsupported("only a dispatch that is run by itself, with no arguments, has bindings")
    return threads.state[INTERFACE][threads.op]


@step("hal.interface.binding.subspan")
def _subspan(threads: Threads, *operands: Array) -> MemRef:
    view: MemRef = _given(threads)
    shape = view.shape(threads)
    actual = tuple(dynamic_sizes(threads.op.results[0], shape))
    wanted = agreed_sizes(threads, [*map(as_index, operands[len(operands) - len(actual) :])])
    if wanted != actual:
        raise threads.fault(f"has the dynamic sizes {wanted}, but its array has the shape {shape}")
    return view


@step("hal.interface.workgroup.id")
def _workgroup_id(threads: Threads) -> Array:
    return threads.block_id(_dimension(threads))


@step("hal.interface.workgroup.count")
def _workgroup_count(threads: Threads) -> Array:
    return from_index(threads.launch.grid[_dimension(threads)])


@step("hal.interface.workgroup.size")
def _workgroup_size(threads: Threads) -> Array:
    return from_index(threads.launch.block[_dimension(threads)])


def _dimension(threads: Threads) -> int:
    return attribute(threads.op, "dimension").value.data


@step("flow.dispatch.workload.ordinal", "iree_tensor_ext.dispatch.workload.ordinal")
def _ordinal(_: Threads, size: Array) -> Array:
    return size


@step("util.optimization_barrier")
def _barrier(threads: Threads, *operands: Value) -> Value:
    return as_results(threads.op, operands)


@model("util.assume.int")
def _assume(op: AssumeIntOp) -> Step:
    """Its bounds are not checked: an offset is taken to be 0 here, whatever they say."""
    scalars = [scalar_of(each) for each in op.inputs]

    def assume(threads: Threads, *operands: Array) -> Value:
        for position, (scalar, value) in enumerate(zip(scalars, operands, strict=True)):
            divisor = op.divisor_of(position)
            rest = scalar.unsigned(value).astype(np.uint64) % np.uint64(divisor)
            if (wrong := threads.active(rest != 0)).any():
                found = first_where(value, wrong)
                raise threads.fault(f"assumes a multiple of {divisor}, but gets {found}", wrong)
        return as_results(op, operands)

    return assume


@model("util.global.load")
def _global(op: GlobalLoadOp) -> Step:
    if (initial := op.definition.initial_value) is None:
        raise Unsupported(f"{op.symbol} has no initial value")
    value = constant_value(initial)
    return lambda _: value


@step("iree_codegen.load_from_buffer")
def _load_from_buffer(threads: Threads, buffer: MemRef) -> Array:
    return buffer.load_all(threads)


@model("flow.dispatch.tensor.store", "iree_tensor_ext.dispatch.tensor.store")
def _store(op: Operation) -> Step:
    window = Window(op)

    def store(threads: Threads, *operands: Value) -> None:
        store_slice(threads, operands[0], operands[1], window.resolve(operands))

    return store


alias(
    {
        "iree_codegen.store_to_buffer": "bufferization.materialize_in_destination",
        "iree_tensor_ext.dispatch.tensor.load": "flow.dispatch.tensor.load",
        "util.call": "func.call",
    }
)
