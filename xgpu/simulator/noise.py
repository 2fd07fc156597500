"""Makes each float op as wrong as a correct compiler might, to show how far a result may move.

A compiler may reorder a sum, fuse a product into what follows, and approximate a function. It may
not change an op that IEEE 754 defines and that stands alone, such as a product that is stored.
"""

import re
from collections.abc import Iterable, Sequence
from math import sqrt

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from xgpu.dialects.atomic_kind import AtomicRMWKind
from xgpu.dialects.gpu import ALLOW_TF32
from xgpu.dialects.llvm.instructions import AtomicRMWOp
from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.pointers import member_types
from xgpu.simulator.probabilities import Probabilities
from xgpu.simulator.registry import Step, find_model
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import UNIFORM, Array, Value, shape_of
from xgpu.xdsl_extras.refusals import Unsupported

_LANES = 32

_WORST_SUM = 1 / 16
"""Of the terms' sizes together. An order that loses much more has lost the sum."""

_GAINS = {32: 8, 64: 256}
"""In last places. Library functions and tf32's three products lose a few, and wide types can spare
them. The simulator's own f64 sums round at every term."""

# Each is matched with the last word of an op's name, or with its kind.
_EXACT = re.compile(
    r"f?(abs|max|min|rem|neg|clamp|copysign|ceil|floor|round|assign|xchg).*|trunc|extf"
)
_DEFINED = re.compile(r"mulf|divf|fmul|fdiv")
_NARROWING = re.compile(r"truncf|fptrunc")
_ADDITION = re.compile(r"addf?|subf|fadd|fsub|fma|outerproduct")

_MATRIX_PRODUCT = re.compile(r"contract|compute|\.(mma|mfma|wmma)\b")
_REDUCTION = re.compile(r"reduc")
_MULTIPLICATION = re.compile(r"(mulf|fmul|fma|outerproduct)$")


def asks_for_tf32(ops: Iterable[Operation]) -> bool:
    return any(
        attribute(op, mark) is not None for op in ops for mark in ("tf32Enabled", ALLOW_TF32)
    )


class Noise:
    """Random errors. All threads get the same, so that those which agreed still do."""

    def __init__(self, tf32: bool, probabilities: Probabilities):
        self._rng = np.random.default_rng(0)
        self._tf32, self._probabilities = tf32, probabilities
        self._keeps_whole = True
        """No longer once a fraction is added to whole numbers, since it might come first."""
        self.is_silent = True
        """Whether every op so far was exact in any order, so that no other run will differ."""

    def around(self, op: Operation, step: Step) -> Step:
        """The op's step with errors, or the step itself if it has one right result."""
        if (scalar := _rounded_type(op)) is None or _EXACT.fullmatch(kind := _kind(op)):
            return step
        if _NARROWING.fullmatch(kind) and not _has_fastmath(op):
            return step
        if _DEFINED.fullmatch(kind) and not (_has_fastmath(op) or _feeds_arithmetic(op)):
            return step
        is_product = bool(_MATRIX_PRODUCT.search(op.name))
        if "atomic" in op.name:
            adds = _ADDITION.fullmatch(kind)
            return self._atomic(step, scalar, isinstance(op, AtomicRMWOp)) if adds else step
        if is_product or _REDUCTION.search(op.name):
            terms = max(static_shape(op.operands[-1 if "llvm" in op.name else 0]), default=0)
            noisy = self._sum(step, scalar, terms if op.name.startswith("vector") else _LANES)
        elif _ADDITION.fullmatch(kind):
            noisy = self._addition(step, scalar, kind in ("subf", "fsub"))
        else:
            noisy = self._relative(step, scalar, "mul" in kind)
        if op in self._probabilities.factors:
            noisy = self._weighted(noisy, scalar, self._probabilities.factors[op])
        if self._tf32 and scalar.bits == 32 and (is_product or _MULTIPLICATION.search(op.name)):
            return lambda threads, a, b, *rest: noisy(threads, *map(self._cut, (a, b)), *rest)
        return noisy

    def added(self, total: Array, terms: Sequence[Array], scalar: Scalar) -> Array:
        """The total of a few terms, as another order might leave it."""
        reach = sum(np.abs(scalar.widened(term)) for term in terms)
        return self._moved(total, np.asarray(reach), scalar, terms)

    def _addition(self, step: Step, scalar: Scalar, subtracts: bool) -> Step:
        def add(threads: Threads, *operands: Array) -> Array:
            sizes = [_magnitude(x) for x in operands]
            if subtracts:
                sizes[1] = -sizes[1]
            reach = scalar.widened(step(threads, *sizes))
            self._keeps_whole &= _is_whole(operands[0]) == _is_whole(operands[-1])
            return self._moved(step(threads, *operands), reach, scalar, operands)

        return add

    def _sum(self, step: Step, scalar: Scalar, terms: int) -> Step:
        most = max(_WORST_SUM / scalar.epsilon, 1)

        def add(threads: Threads, *operands: Array) -> Value:
            totals = step(threads, *operands)
            sizes = step(threads, *map(_magnitude, operands))

            def moved(total: Array, size: Array) -> Array:
                # Partial sums wander as far as the terms carry them, and end near the total.
                total_size, size = np.abs(scalar.widened(total)), scalar.widened(size)
                reach = np.fmin(size + total_size * sqrt(terms), size * most)
                return self._moved(total, reach, scalar, operands, (size + total_size) / 8)

            is_struct = isinstance(totals, tuple)
            return tuple(map(moved, totals, sizes)) if is_struct else moved(totals, sizes)

        return add

    def _relative(self, step: Step, scalar: Scalar, keeps_whole: bool) -> Step:
        def apply(threads: Threads, *operands: Array) -> Value:
            def moved(x: Array) -> Array:
                reach = np.abs(scalar.widened(x))
                return self._moved(x, reach, scalar, operands if keeps_whole else None)

            results = step(threads, *operands)
            return moved(results) if isinstance(results, np.ndarray) else tuple(map(moved, results))

        return apply

    def _weighted(self, step: Step, scalar: Scalar, place: int) -> Step:
        """The probability may be rounded, and a hidden key may be left out with its NaNs."""
        rounding = self._probabilities.rounding

        def multiply(threads: Threads, *factors: Array) -> Array:
            x = scalar.widened(factors[place])
            if rounding:
                tiny = float(ml_dtypes.finfo(rounding.dtype).smallest_normal)
                noise = self._rng.uniform(
                    -rounding.epsilon, rounding.epsilon, shape_of(x) + UNIFORM
                )
                x, self.is_silent = x + np.fmax(np.abs(x), tiny) * noise, False
            product = step(threads, scalar.convert(x), factors[1 - place])
            return np.where(np.isnan(product), np.zeros_like(product), product)

        return multiply

    def _atomic(self, step: Step, scalar: Scalar, position: int) -> Step:
        """The total stays in memory, so a second update adds the error."""

        def update(threads: Threads, *operands: Value) -> Array:
            found, term = step(threads, *operands), operands[position]
            error = self.added(np.zeros_like(found), (found, term), scalar)
            step(threads, *operands[:position], error, *operands[position + 1 :])
            return found

        return update

    def _moved(
        self,
        x: Array,
        reach: Array,
        scalar: Scalar,
        terms: Sequence[Array] | None,
        peak: Array | None = None,
    ) -> Array:
        """x, give or take the last places of `reach`, unless small whole `terms` made it."""
        epsilon = scalar.epsilon * _GAINS.get(scalar.bits, 1)
        if self._keeps_whole and terms is not None and all(map(_is_whole, terms)):
            highest = np.fmax.reduce(reach if peak is None else peak, axis=None, initial=0)
            if highest * epsilon <= 0.5:
                return x
        self.is_silent = False
        tiny = float(ml_dtypes.finfo(scalar.dtype).smallest_normal)
        reach = np.where(np.isfinite(reach), reach, np.abs(scalar.widened(x)))
        reach = np.where(np.isfinite(reach) & (reach > 0), np.fmax(reach, tiny), 0)
        noise = self._rng.uniform(-epsilon, epsilon, shape_of(reach) + UNIFORM)
        return scalar.convert(scalar.widened(x) + reach * noise)

    def _cut(self, x: Array) -> Array:
        """A factor, moved by up to a few times what tf32 drops, and mostly the same way."""
        if x.dtype != np.float32:
            return x
        dropped = np.nan_to_num(x - (x.view(np.uint32) & 0xFFFFE000).view(np.float32))
        self.is_silent &= not dropped.any()
        return (x - dropped * self._rng.uniform(-2, 6, shape_of(x) + UNIFORM)).astype(x.dtype)


def _rounded_type(op: Operation) -> Scalar | None:
    """The type of the op's result, if that is a float which the op itself may round."""
    model = find_model(op)
    if model is None or not model.rounds or not op.results or any(r.blocks for r in op.regions):
        return None
    try:
        scalar = scalar_of((member_types(type_ := op.results[0].type) or [type_])[0])
    except Unsupported:
        return None
    callee = attribute(op, "callee")
    is_own = callee is not None and not callee.string_value().startswith("__")
    return scalar if scalar.is_float and not is_own else None


def _kind(op: Operation) -> str:
    if op.name == "memref.atomic_rmw":
        return AtomicRMWKind(attribute(op, "kind").value.data).name
    if isinstance(op, AtomicRMWOp):
        return op.operation
    kinds = filter(None, (attribute(op, name) for name in ("kind", "op", "opType")))
    return next((str(kind.data) for kind in kinds), op.name.rpartition(".")[2])


def _has_fastmath(op: Operation) -> bool:
    flags = (attribute(op, name) for name in ("fastmath", "fastmathFlags"))
    return any(each is not None and each.data for each in flags)


def _feeds_arithmetic(op: Operation) -> bool:
    """Whether anything but a store, a return or a narrowing may get the op's result."""
    for use in op.results[0].uses:
        user = use.operation
        if user.name == "linalg.yield" and (parent := user.parent_op()) and parent.results:
            users = [each.operation for result in parent.results for each in result.uses]
        else:
            users = [user]
        if not all(re.search(r"store|write|return|linalg\.yield|trunc", u.name) for u in users):
            return True
    return False


def _magnitude(x: Array) -> Array:
    """An integer among a matrix op's floats is a register of them, or else a mask."""
    if x.dtype.kind != "i":
        return np.abs(x)
    return x & (0x7FFF_7FFF_7FFF_7FFF >> 64 - 8 * x.itemsize)


def _is_whole(x: Value) -> bool:
    x = x.astype(np.float64, copy=False)
    return bool(((x == np.rint(x)) | np.isnan(x)).all())
