"""Reductions and contractions of vectors.

MLIR leaves the order of a float reduction open, so they are computed in f64 and rounded once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan, prod

import numpy as np
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr

from xgpu.dialects.atomic_kind import AtomicRMWKind
from xgpu.dialects.vector import ContractionOp
from xgpu.simulator.attributes import attribute, integers, static_shape
from xgpu.simulator.registry import Step, model
from xgpu.simulator.scalars import Scalar, scalar_for, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, permuted, shape_of, uniform, with_shape
from xgpu.xdsl_extras.refusals import Unsupported

_KINDS: dict[str, tuple[np.ufunc, float]] = {
    "add": (np.add, 0),
    "mul": (np.multiply, 1),
    "and": (np.bitwise_and, -1),
    "or": (np.bitwise_or, 0),
    "xor": (np.bitwise_xor, 0),
    "minui": (np.minimum, inf),
    "maxui": (np.maximum, 0),
    "minsi": (np.minimum, inf),
    "maxsi": (np.maximum, -inf),
    "minnumf": (np.fmin, nan),
    "maxnumf": (np.fmax, nan),
    "minimumf": (np.minimum, inf),
    "maximumf": (np.maximum, -inf),
}


def atomic_kind(attr: IntegerAttr) -> str:
    """The combining kind for an atomic op's or an affine.parallel's `addf`, `maxs` and so on."""
    name = AtomicRMWKind(attr.value.data).name
    if name in ("maxs", "maxu", "mins", "minu"):
        return f"{name}i"
    return name if name in (*_KINDS, "assign") else name[:-1]


@dataclass(frozen=True)
class Combiner:
    """One of MLIR's combining kinds, on one type."""

    kind: str
    scalar: Scalar

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise Unsupported(f"the simulator cannot reduce with '{self.kind}'")

    def identity(self) -> Array:
        value, bits = _KINDS[self.kind][1], self.scalar.bits
        if self.scalar.is_float:
            return self.scalar.convert(uniform(float(value)))
        highest = 2**bits - 1 if self.kind == "minui" else 2 ** (bits - 1) - 1
        whole = int(min(max(value, -highest - 1), highest)) if abs(value) == inf else int(value)
        return self.scalar.convert(uniform(whole % 2**64, np.uint64))

    def combine(self, a: Array, b: Array) -> Array:
        return self.scalar.convert(_KINDS[self.kind][0](self._read(a), self._read(b)))

    def reduce(self, x: Array, axes: Sequence[int], where: Array | None = None) -> Array:
        """Reduces the entries that `where` selects, and keeps the axes with length 1."""
        if where is not None:
            x = np.where(where, x, self.identity())
        total = _KINDS[self.kind][0].reduce(self._read(x), axis=tuple(axes), keepdims=True)
        return self.scalar.convert(total)

    def _read(self, x: Array) -> Array:
        return self.scalar.unsigned(x) if self.kind.endswith("ui") else self.scalar.widened(x)


def _combiner(op: Operation) -> Combiner:
    kind = attribute(op, "kind")
    return Combiner("add" if kind is None else kind.data.value, scalar_of(op.results[0]))


def multiply_add(a: Array, b: Array, c: Array, result: Scalar) -> Array:
    """a @ b + c over the last two vector axes, for values that `Scalar.widened` gave."""
    product = np.matmul(a, b, axes=[(-5, -4)] * 3)
    return result.convert(product + c)


# The steps below take `where` from an enclosing vector.mask.


@model("vector.reduction", "vector.multi_reduction", rounds=True)
def _reduction(op: Operation) -> Step:
    combiner, shape = _combiner(op), static_shape(op.results[0])
    dims = attribute(op, "reduction_dims")
    rank = len(static_shape(op.operands[0]))
    axes = [axis for axis in range(rank) if dims is None or axis in integers(dims)]
    wide = Combiner(combiner.kind, scalar_for("f64")) if combiner.scalar.is_float else combiner

    def reduce(_: Threads, x: Array, acc: Array | None = None, where: Array | None = None) -> Array:
        total = with_shape(wide.reduce(x.astype(wide.scalar.dtype), axes, where), shape)
        return combiner.scalar.convert(total) if acc is None else combiner.combine(acc, total)

    return reduce


@model("vector.outerproduct", rounds=True)
def _outer_product(op: Operation) -> Step:
    combiner, is_outer = _combiner(op), bool(static_shape(op.operands[1]))
    scalar = combiner.scalar

    def outer_product(
        _: Threads, a: Array, b: Array, acc: Array | None = None, where: Array | None = None
    ) -> Array:
        product = scalar.widened(a[:, None] if is_outer else a) * scalar.widened(b)
        if acc is None:
            return scalar.convert(product)
        if combiner.kind == "add":
            result = scalar.convert(product + scalar.widened(acc))
        else:
            result = combiner.combine(acc, scalar.convert(product))
        return result if where is None else np.where(where, result, acc)

    return outer_product


def _arranged(x: Array, dims: Sequence[int], groups: Sequence[Sequence[int]]) -> Array:
    """Gives an operand one axis for each group of loops. It has length 1 where it uses none."""
    order = [dims.index(dim) for group in groups for dim in group if dim in dims]
    shape = [prod(x.shape[dims.index(dim)] for dim in group if dim in dims) for group in groups]
    return with_shape(permuted(x, order), shape)


@model("vector.contract", rounds=True)
def _contract(op: ContractionOp) -> Step:
    combiner, loops = _combiner(op), range(len(op.iterators))
    lhs, rhs, out = (
        [expr.position for expr in m.results if isinstance(expr, AffineDimExpr)] for m in op.maps
    )
    lhs_type, rhs_type, result = *map(scalar_of, op.operands[:2]), combiner.scalar
    batch = [dim for dim in out if dim in lhs and dim in rhs]
    rows = [dim for dim in out if dim in lhs and dim not in rhs]
    columns = [dim for dim in out if dim not in lhs]
    summed = [dim for dim in loops if dim not in out]
    is_matmul = combiner.kind == "add" and all(
        sorted(dims) == sorted(batch + free + summed)
        for dims, free in ((lhs, rows), (rhs, columns))
    )
    kept = batch + rows + columns
    restore = [kept.index(dim) for dim in out]

    def by_matmul(a: Array, b: Array, c: Array) -> Array:
        total = multiply_add(
            _arranged(a, lhs, (batch, rows, summed)),
            _arranged(b, rhs, (batch, summed, columns)),
            _arranged(result.widened(c), out, (batch, rows, columns)),
            result,
        )
        return permuted(with_shape(total, [c.shape[out.index(dim)] for dim in kept]), restore)

    def by_products(a: Array, b: Array, c: Array, where: Array | None) -> Array:
        axes = [[dim] for dim in out + summed]
        products = result.convert(_arranged(a, lhs, axes) * _arranged(b, rhs, axes))
        where = None if where is None else _arranged(where, list(loops), axes)
        total = combiner.reduce(products, range(len(out), len(loops)), where)
        return combiner.combine(c, with_shape(total, shape_of(total)[: len(out)]))

    def contract(_: Threads, a: Array, b: Array, c: Array, where: Array | None = None) -> Array:
        a, b = lhs_type.widened(a), rhs_type.widened(b)
        return by_matmul(a, b, c) if is_matmul and where is None else by_products(a, b, c, where)

    return contract
