"""Control flow: scf, cf and calls."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import IndexType, IntegerType, MemRefType
from xdsl.ir import Operation, Region

from xgpu.simulator.attributes import (
    attribute,
    fill_dynamic,
    integers,
    operand_groups,
    static_shape,
)
from xgpu.simulator.branches import Edge
from xgpu.simulator.forecast import trip_counts
from xgpu.simulator.functions import Function, has_body
from xgpu.simulator.machine import machine_of
from xgpu.simulator.ops.printing import RUNTIME_FUNCTIONS
from xgpu.simulator.registry import Bounds, Step, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.symbols import lookup
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value, from_index, merge
from xgpu.simulator.waits import Suspension
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of

LoopBody = Callable[[Array, tuple[Value, ...]], Sequence[Value]]
"""From the induction variable and the carried values to the next carried values."""


def as_results(op: Operation, values: Sequence[Value]) -> Value:
    """The values in the form that a step returns."""
    return values[0] if len(op.results) == 1 else values


def choose(threads: Threads, cases: Sequence[tuple[Array, Region]]) -> Value:
    """Runs each region for the threads in which its condition holds."""
    first, results = threads.frames.pop() if threads.frames else (0, None)
    for position, (condition, region) in enumerate(cases[first:], first):
        if (mask := threads.rejoin(condition)) is not None:
            try:
                results = merge(mask, tuple(threads.run(region, (), mask)), results)
            except Suspension as stop:
                stop.frames.append((position, results))
                raise
    return as_results(threads.op, results or ())


def counted_loop(
    threads: Threads, bounds: Sequence[Array], body: LoopBody, initial: Sequence[Value]
) -> tuple[Value, ...]:
    """Loops from a lower to an upper bound by a step, which may all differ between threads."""
    lower, upper, stride = bounds
    outer, is_uniform = threads.mask, lower.size == upper.size == stride.size == 1
    if threads.frames:
        loop, index, going, carried = threads.frames.pop()
        machine_of(threads).loops.append(loop := replace(loop))
    else:
        index, going, carried = lower, lower < upper, tuple(initial)
        if (stuck := threads.active((stride <= 0) & going)).any():
            raise threads.fault("has a step that is not positive", stuck)
        if is_uniform:
            trips = -((lower.item() - upper.item()) // max(stride.item(), 1))
        else:
            trips = int((trip_counts(*bounds) * outer).max())
        loop = machine_of(threads).begin_loop(threads, trips)
    try:
        if is_uniform:
            indices = range(lower.item(), upper.item(), max(stride.item(), 1))
            trips_left = enumerate(indices[loop.done :], loop.done)
            for loop.done, number in trips_left:
                carried = tuple(body(np.array(number, lower.dtype, ndmin=3), carried))
        else:
            while (mask := threads.rejoin(going)) is not None:
                threads.mask = mask
                yielded = tuple(body(index, carried))
                carried = yielded if mask is outer else merge(mask, yielded, carried)
                following = index + stride
                index, going = following, (index < following) & (following < upper)
                loop.done += 1
    except Suspension as stop:
        stop.frames.append((loop, index, threads.mask, carried))
        raise
    machine_of(threads).loops.pop()
    threads.mask = outer
    return carried


def loop_nest(
    threads: Threads,
    bounds: Sequence[Sequence[Array]],
    body: Callable[[tuple[Array, ...], tuple[Value, ...]], Sequence[Value]],
    carried: Sequence[Value],
    indices: tuple[Array, ...] = (),
) -> Sequence[Value]:
    if not bounds:
        return body(indices, tuple(carried))
    return counted_loop(
        threads,
        bounds[0],
        lambda index, values: loop_nest(threads, bounds[1:], body, values, (*indices, index)),
        carried,
    )


def _for_bounds(op: Operation) -> Bounds:
    scalar = scalar_of(op.operands[0])
    read = scalar.signed if attribute(op, "unsignedCmp") is None else scalar.unsigned
    return lambda _, operands: [[read(bound) for bound in operands[:3]]]


@model("scf.for", bounds=_for_bounds)
def _for(op: Operation) -> Step:
    scalar, region, bounds_of = scalar_of(op.operands[0]), op.regions[0], _for_bounds(op)

    def loop(threads: Threads, *operands: Value) -> Value:
        def body(index: Array, carried: tuple[Value, ...]) -> Sequence[Value]:
            return threads.run(region, (scalar.convert(index), *carried))

        (bounds,) = bounds_of(threads, operands)
        return as_results(op, counted_loop(threads, bounds, body, operands[3:]))

    return loop


def _parallel_bounds(op: Operation) -> Bounds:
    limits = operand_groups(op)[:3]
    return lambda _, operands: list(zip(*(operands[group] for group in limits), strict=True))


@model("scf.parallel", bounds=_parallel_bounds)
def _parallel(op: Operation) -> Step:
    bounds_of, initial = _parallel_bounds(op), operand_groups(op)[-1]
    terminator = op.regions[0].block.last_op
    reductions = () if terminator is None else terminator.regions

    def loop(threads: Threads, *operands: Value) -> Value:
        def body(indices: tuple[Array, ...], totals: tuple[Value, ...]) -> Sequence[Value]:
            parts = zip(reductions, totals, threads.run(op.regions[0], indices), strict=True)
            return [threads.run(region, (total, part))[0] for region, total, part in parts]

        bounds = bounds_of(threads, operands)
        return as_results(op, loop_nest(threads, bounds, body, operands[initial]))

    return loop


def _forall_bounds(op: Operation) -> Bounds:
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    limits = [
        (integers(attribute(op, n)), g) for n, g in zip(names, operand_groups(op), strict=False)
    ]

    def bounds(_: Threads, operands: Sequence[Array]) -> list[tuple[Array, ...]]:
        sides = (map(from_index, fill_dynamic(static, operands[group])) for static, group in limits)
        return list(zip(*sides, strict=True))

    return bounds


@model("scf.forall", bounds=_forall_bounds)
def _forall(op: Operation) -> Step:
    bounds_of, outputs, region = _forall_bounds(op), operand_groups(op)[-1], op.regions[0]

    def loop(threads: Threads, *operands: Array) -> Value:
        bounds, shared = bounds_of(threads, operands), [x.copy() for x in operands[outputs]]
        loop_nest(threads, bounds, lambda indices, _: threads.run(region, (*indices, *shared)), ())
        return as_results(op, shared)

    return loop


@step("scf.forall.in_parallel")
def _in_parallel(threads: Threads) -> None:
    if (region := threads.op.regions[0]).block.first_op is not None:
        threads.run(region)


@step("scf.if")
def _if(threads: Threads, condition: Array) -> Value:
    then, otherwise = threads.op.regions
    return choose(threads, [(condition, then), (~condition, otherwise)])


@model("scf.index_switch")
def _index_switch(op: Operation) -> Step:
    labels = integers(attribute(op, "cases"))
    return lambda threads, key: choose(
        threads, list(zip(_case_conditions(key, labels), op.regions, strict=True))
    )


def _case_conditions(key: Array, labels: Sequence[int]) -> list[Array]:
    """The condition of the default, then those of the labels."""
    return [~np.isin(key, labels), *(key == label for label in labels)]


@step("scf.while")
def _while(threads: Threads, *carried: Value) -> Value:
    before, after = threads.op.regions
    outer, staying, region, results = threads.mask, threads.mask, before, None
    if threads.frames:
        waited, region, results = threads.frames.pop()
        staying = threads.rejoin(waited)
    while staying is not None:
        threads.mask = staying
        try:
            carried = tuple(threads.run(region, carried))
        except Suspension as stop:
            stop.frames.append((staying, region, results))
            raise
        if region is before:
            condition, carried = carried[0], carried[1:]
            if (leaving := threads.branch(~condition)) is not None:
                results = merge(leaving, carried, results)
            staying = threads.branch(condition)
        region = after if region is before else before
    threads.mask = outer
    return as_results(threads.op, results or ())


@step("scf.execute_region", "memref.alloca_scope")
def _execute_region(threads: Threads) -> Value:
    return as_results(threads.op, threads.run(threads.op.regions[0]))


@step("cf.br")
def _branch(threads: Threads, *arguments: Value) -> list[Edge]:
    return [Edge(threads.op.successors[0], threads.mask, arguments)]


@model("cf.cond_br")
def _conditional_branch(op: Operation) -> Step:
    _, if_true, if_false = operand_groups(op)[:3]
    then, otherwise = op.successors
    return lambda threads, *operands: [
        Edge(then, threads.branch(operands[0]), operands[if_true]),
        Edge(otherwise, threads.branch(~operands[0]), operands[if_false]),
    ]


@model("cf.switch")
def _switch(op: Operation) -> Step:
    values = attribute(op, "case_values")
    labels = () if values is None else integers(values)

    def switch(threads: Threads, key: Array, *operands: Value) -> list[Edge]:
        edges: list[Edge] = []
        for target, condition in zip(op.successors, _case_conditions(key, labels), strict=True):
            arguments, operands = operands[: len(target.args)], operands[len(target.args) :]
            edges.append(Edge(target, threads.branch(condition), arguments))
        return edges

    return switch


@step("cf.assert")
def _assert(threads: Threads, condition: Array) -> None:
    if (failing := threads.active(~condition)).any():
        raise threads.fault(f"fails: {attribute(threads.op, 'msg').data}", failing)


@model("func.call")
def _call(op: Operation) -> Step:
    name = attribute(op, "callee")
    if (callee := lookup(op, name)) is not None and has_body(callee):
        function = Function(callee)
        return lambda threads, *arguments: as_results(op, function.call(threads, arguments))
    if (built_in := RUNTIME_FUNCTIONS.get(name.string_value())) is None:
        raise Unsupported(f"the simulator cannot call {name}, which has no body")
    return built_in(op)


@model("builtin.unrealized_conversion_cast")
def _unrealized_cast(op: Operation) -> Step:
    """Only between types that are held alike, such as index and i64, or i32 and ui32."""
    if len(op.operands) == len(op.results) == 1:
        source, target = op.operands[0], op.results[0]
        if source.type == target.type:
            return lambda _, value: value
        if all(
            isinstance(element_type_of(v.type), IntegerType | IndexType) for v in (source, target)
        ):
            before, after = scalar_of(source), scalar_of(target)
            is_alike = before.bits == after.bits and static_shape(source) == static_shape(target)
            if is_alike and not isinstance(source.type, MemRefType):
                return lambda _, value: after.from_bits(before.unsigned(value))
    raise Unsupported("the simulator does not model this 'builtin.unrealized_conversion_cast'")
