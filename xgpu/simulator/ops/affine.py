"""The affine dialect."""

import operator
from collections.abc import Callable, Sequence
from ctypes import c_int64
from functools import reduce
from typing import Any

import numpy as np
from xdsl.dialects import affine
from xdsl.ir import Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from xgpu.dialects.affine import ParallelBounds, parallel_bounds
from xgpu.simulator.attributes import (
    attribute,
    fill_dynamic,
    integers,
    operand_groups,
    static_shape,
)
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.control import as_results, choose, counted_loop, loop_nest
from xgpu.simulator.ops.memref import load_block, store_block
from xgpu.simulator.ops.reductions import Combiner, atomic_kind
from xgpu.simulator.registry import Bounds, Step, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import EVERYONE, Array, Index, Value, as_index, from_index

Evaluate = Callable[[Threads, Sequence[Index]], Index]

_OPERATORS: dict[AffineBinaryOpKind, Callable[..., Any]] = {
    AffineBinaryOpKind.Add: lambda a, b: _wrapped(a + b),
    AffineBinaryOpKind.Mul: lambda a, b: _wrapped(a * b),
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: lambda a, b: a // b + (a % b != 0),
}


def _wrapped(index: Index) -> Index:
    """An index that all threads share is Python's integer, which does not wrap by itself."""
    return c_int64(index).value if isinstance(index, int) else index


def evaluator(expr: AffineExpr, dims: int) -> Evaluate:
    """A function of the dimensions followed by the symbols."""
    if isinstance(expr, AffineConstantExpr):
        return lambda _, __: expr.value
    if isinstance(expr, AffineDimExpr | AffineSymExpr):
        position = expr.position + (dims if isinstance(expr, AffineSymExpr) else 0)
        return lambda _, operands: operands[position]
    assert isinstance(expr, AffineBinaryOpExpr)
    apply, lhs, rhs = _OPERATORS[expr.kind], evaluator(expr.lhs, dims), evaluator(expr.rhs, dims)
    if expr.kind in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul) or (
        isinstance(expr.rhs, AffineConstantExpr) and expr.rhs.value > 0
    ):
        return lambda threads, operands: apply(lhs(threads, operands), rhs(threads, operands))

    def divide(threads: Threads, operands: Sequence[Index]) -> Index:
        divisor = from_index(rhs(threads, operands))
        if (zero := threads.active(divisor == 0)).any():
            raise threads.fault("divides by zero", zero)
        return apply(lhs(threads, operands), divisor)

    return divide


def _map_evaluator(affine_map: AffineMap) -> Callable[[Threads, Sequence[Array]], list[Array]]:
    """It remembers its last answer, as many maps in a loop depend only on the lane."""
    results = [evaluator(expr, affine_map.num_dims) for expr in affine_map.results]
    question: Sequence[Array | None] = (None,)
    answer: list[Array] = []

    def evaluate(threads: Threads, operands: Sequence[Array]) -> list[Array]:
        nonlocal question, answer
        asked = (threads.mask, *operands)
        if not all(map(operator.is_, asked, question)):
            indices = [as_index(operand) for operand in operands]
            question, answer = asked, [from_index(result(threads, indices)) for result in results]
        return answer

    return evaluate


@model("affine.apply", "affine.min", "affine.max")
def _apply(op: Operation) -> Step:
    evaluate = _map_evaluator(attribute(op, "map").data)
    pick = np.maximum if op.name == "affine.max" else np.minimum
    return lambda threads, *operands: reduce(pick, evaluate(threads, operands))


def _inner_basis(threads: Threads, dynamic: Sequence[Array], rank: int) -> Sequence[Index]:
    """The extent of every index but the first."""
    basis = fill_dynamic(integers(attribute(threads.op, "static_basis")), dynamic)
    for extent in basis:
        if (empty := threads.active(from_index(extent) <= 0)).any():
            raise threads.fault("has a basis that is not positive", empty)
    return basis[len(basis) - rank + 1 :]


@step("affine.delinearize_index")
def _delinearize(threads: Threads, linear: Array, *dynamic: Array) -> Value:
    indices: list[Array] = []
    for extent in reversed(_inner_basis(threads, dynamic, len(threads.op.results))):
        linear, index = np.divmod(linear, extent)
        indices.append(index)
    return as_results(threads.op, [linear, *reversed(indices)])


@model("affine.linearize_index")
def _linearize(op: Operation) -> Step:
    indices, dynamic = operand_groups(op)

    def linearize(threads: Threads, *operands: Array) -> Array:
        linear, *inner = operands[indices]
        basis = _inner_basis(threads, operands[dynamic], len(inner) + 1)
        for index, extent in zip(inner, basis, strict=True):
            linear = linear * extent + index
        return linear

    return linearize


def _subscripts(op: Operation) -> Callable[[Threads, Sequence[Array]], Sequence[Array]]:
    attr = attribute(op, "map")
    return (lambda _, operands: operands) if attr is None else _map_evaluator(attr.data)


@model("affine.load", "affine.vector_load")
def _load(op: Operation) -> Step:
    subscripts, shape = _subscripts(op), static_shape(op.results[0])
    return lambda threads, memref, *operands: load_block(
        threads, memref, subscripts(threads, operands), shape
    )


@model("affine.store", "affine.vector_store")
def _store(op: Operation) -> Step:
    subscripts = _subscripts(op)

    def store(threads: Threads, value: Array, memref: MemRef, *operands: Array) -> None:
        store_block(threads, value, memref, *subscripts(threads, operands))

    return store


def _for_bounds(op: Operation) -> Bounds:
    lower_operands, upper_operands, _ = operand_groups(op)
    lower = _map_evaluator(attribute(op, "lowerBoundMap").data)
    upper = _map_evaluator(attribute(op, "upperBoundMap").data)
    stride = from_index(attribute(op, "step").value.data)

    def bounds(threads: Threads, operands: Sequence[Array]) -> list[tuple[Array, ...]]:
        start = reduce(np.maximum, lower(threads, operands[lower_operands]))
        stop = reduce(np.minimum, upper(threads, operands[upper_operands]))
        return [(start, stop, stride)]

    return bounds


@model("affine.for", bounds=_for_bounds)
def _for(op: Operation) -> Step:
    bounds_of, initial, region = _for_bounds(op), operand_groups(op)[-1], op.regions[0]

    def loop(threads: Threads, *operands: Value) -> Value:
        results = counted_loop(
            threads,
            bounds_of(threads, operands)[0],
            lambda index, carried: threads.run(region, (index, *carried)),
            operands[initial],
        )
        return as_results(op, results)

    return loop


def _bounds_evaluator(
    bounds: ParallelBounds, pick: np.ufunc
) -> Callable[[Threads, Sequence[Array]], list[Array]]:
    loops = [_map_evaluator(affine_map) for affine_map in bounds.per_loop()]
    return lambda threads, operands: [reduce(pick, loop(threads, operands)) for loop in loops]


def _parallel_bounds(op: affine.ParallelOp) -> Bounds:
    lowest, highest = parallel_bounds(op)
    lower, upper = _bounds_evaluator(lowest, np.maximum), _bounds_evaluator(highest, np.minimum)
    split = len(lowest.operands)
    strides = [from_index(stride) for stride in integers(attribute(op, "steps"))]

    def bounds(threads: Threads, operands: Sequence[Array]) -> list[tuple[Array, ...]]:
        starts, stops = lower(threads, operands[:split]), upper(threads, operands[split:])
        return list(zip(starts, stops, strides, strict=True))

    return bounds


def _combined(threads: Threads, combiner: Combiner, total: Array, part: Array) -> Array:
    result, noise = combiner.combine(total, part), machine_of(threads).noise
    if noise is None or not combiner.scalar.is_float or combiner.kind not in ("add", "mul"):
        return result
    return noise.added(
        result, (total, part) if combiner.kind == "add" else (result,), combiner.scalar
    )


@model("affine.parallel", bounds=_parallel_bounds)
def _parallel(op: affine.ParallelOp) -> Step:
    bounds_of = _parallel_bounds(op)
    combiners = [
        Combiner(atomic_kind(kind), scalar_of(result))
        for kind, result in zip(attribute(op, "reductions"), op.results, strict=True)
    ]

    def loop(threads: Threads, *operands: Array) -> Value:
        def body(indices: tuple[Array, ...], totals: tuple[Array, ...]) -> list[Array]:
            parts = zip(combiners, totals, threads.run(op.regions[0], indices), strict=True)
            return [_combined(threads, *each) for each in parts]

        bounds = bounds_of(threads, operands)
        identities = [combiner.identity() for combiner in combiners]
        return as_results(op, loop_nest(threads, bounds, body, identities))

    return loop


_RELATIONS = {
    AffineConstraintKind.ge: np.greater_equal,
    AffineConstraintKind.le: np.less_equal,
    AffineConstraintKind.eq: np.equal,
}


@model("affine.if")
def _if(op: Operation) -> Step:
    domain = attribute(op, "condition").data
    constraints = [
        (_RELATIONS[c.kind], evaluator(c.lhs, domain.num_dims), evaluator(c.rhs, domain.num_dims))
        for c in domain.constraints
    ]
    then, otherwise = op.regions

    def branch(threads: Threads, *operands: Array) -> Value:
        inside = EVERYONE
        for relation, lhs, rhs in constraints:
            inside = inside & relation(lhs(threads, operands), rhs(threads, operands))
        return choose(threads, [(inside, then), (~inside, otherwise)])

    return branch
