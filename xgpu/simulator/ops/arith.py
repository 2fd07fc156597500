"""The arith dialect."""

from collections.abc import Callable
from functools import partial

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, constant_value
from xgpu.simulator.dispatches import INTERFACE
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value, merge
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.resources import lacks_data

Binary = Callable[[Array, Array], Array]


def maximumf(a: Array, b: Array) -> Array:
    """Propagates NaN, and takes -0 to be less than +0."""
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def minimumf(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


_FLOAT: dict[str, Binary] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
    "remf": np.fmod,
    "maximumf": maximumf,
    "minimumf": minimumf,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
}

_SIGNED: dict[str, Binary] = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "shli": np.left_shift,
    "shrsi": np.right_shift,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda a, b: a // b + (a % b != 0),
}

_UNSIGNED: dict[str, Binary] = {
    "shrui": np.right_shift,
    "maxui": np.maximum,
    "minui": np.minimum,
    "divui": np.floor_divide,
    "remui": np.remainder,
    "ceildivui": lambda a, b: a // b + (a % b != 0),
}

_DIVISIONS = {"divsi", "remsi", "floordivsi", "ceildivsi", "divui", "remui", "ceildivui"}


def binary(name: str, scalar: Scalar) -> Step:
    """The step of the binary arith op with this name, on operands of this type."""
    function = _FLOAT.get(name) or _SIGNED.get(name) or _UNSIGNED[name]
    if name not in _FLOAT and (name in _UNSIGNED or scalar.padding or scalar.dtype.kind != "i"):
        read = scalar.unsigned if name in _UNSIGNED else scalar.signed
        function = partial(_reinterpreted, function, read, scalar)
    if name not in _DIVISIONS:
        return lambda _, a, b: function(a, b)

    def divide(threads: Threads, a: Array, b: Array) -> Array:
        if not b.all() and (zero := threads.active(b == 0)).any():
            raise threads.fault("divides by zero", zero)
        return function(a, b)

    return divide


def _reinterpreted(
    function: Binary, read: Callable[[Array], Array], scalar: Scalar, a: Array, b: Array
) -> Array:
    return scalar.convert(function(read(a), read(b)))


@model(*(f"arith.{name}" for name in (*_FLOAT, *_SIGNED, *_UNSIGNED)), rounds=True)
def _binary(op: Operation) -> Step:
    return binary(op.name.removeprefix("arith."), scalar_of(op.results[0]))


@model("arith.constant")
def _constant(op: Operation) -> Step:
    if lacks_data(written := attribute(op, "value")):
        # A dispatch is given the weights that IREE left out of its file.
        return lambda threads: (
            given.load_all(threads)
            if (given := threads.state.get(INTERFACE, {}).get(op))
            else constant_value(written)
        )
    value = constant_value(written)
    return lambda _: value


@step("arith.negf")
def _negf(_: Threads, a: Array) -> Array:
    return -a


@step("arith.select")
def _select(threads: Threads, condition: Array, a: Value, b: Value) -> Value:
    if condition.size == 1:
        return a if condition.item() else b
    if not isinstance(a, np.ndarray) and (agreed := threads.agreed(condition)) is not None:
        return a if agreed else b
    return merge(condition, a, b)


@model("arith.addui_extended")
def _add_extended(op: Operation) -> Step:
    scalar = scalar_of(op.operands[0])
    add = binary("addi", scalar)

    def add_extended(threads: Threads, a: Array, b: Array) -> tuple[Array, Array]:
        total = add(threads, a, b)
        return total, scalar.unsigned(total) < scalar.unsigned(a)

    return add_extended


@model("arith.mulsi_extended", "arith.mului_extended")
def _multiply_extended(op: Operation) -> Step:
    scalar = scalar_of(op.results[0])
    read = scalar.signed if op.name == "arith.mulsi_extended" else scalar.unsigned

    def multiply(_: Threads, a: Array, b: Array) -> list[Array]:
        product = read(a).astype(object) * read(b).astype(object)
        halves = (product, product >> scalar.bits)
        return [scalar.convert((half % 2**64).astype(np.uint64)) for half in halves]

    return multiply


_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)


def integer_comparison(predicate: int, scalar: Scalar) -> Step:
    """The predicates are eq, ne, slt, sle, sgt, sge, ult, ule, ugt and uge."""
    compare = (np.equal, np.not_equal, *_ORDERINGS, *_ORDERINGS)[predicate]
    read = scalar.signed if predicate < 6 else scalar.unsigned
    return lambda _, a, b: compare(read(a), read(b))


def float_comparison(predicate: int) -> Step:
    """The predicates are false, seven ordered ones, their unordered twins, and true."""
    ordered: list[Binary] = [
        lambda a, b: (a < b) & False,
        np.equal,
        np.greater,
        np.greater_equal,
        np.less,
        np.less_equal,
        lambda a, b: (a < b) | (a > b),
        lambda a, b: (a == a) & (b == b),
    ]
    if predicate < len(ordered):
        return lambda _, a, b: ordered[predicate](a, b)
    # ueq, ugt, uge, ult, ule, une, uno and true each negate an ordered predicate.
    opposite = ordered[(6, 5, 4, 3, 2, 1, 7, 0)[predicate - len(ordered)]]
    return lambda _, a, b: ~opposite(a, b)


@model("arith.cmpi")
def _cmpi(op: Operation) -> Step:
    return integer_comparison(attribute(op, "predicate").value.data, scalar_of(op.operands[0]))


@model("arith.cmpf")
def _cmpf(op: Operation) -> Step:
    return float_comparison(attribute(op, "predicate").value.data)


_CASTS: dict[str, Callable[[Scalar, Scalar, Array], Array]] = {
    "extf": lambda _, target, x: x.astype(np.float32 if x.itemsize < 4 else x.dtype),
    "truncf": lambda _, target, x: x.astype(np.float32) if x.itemsize < 4 else x,
    "extsi": lambda source, _, x: source.signed(x),
    "extui": lambda source, _, x: source.unsigned(x),
    "trunci": lambda source, _, x: source.signed(x),
    "index_cast": lambda source, _, x: source.signed(x),
    "index_castui": lambda source, _, x: source.unsigned(x),
    "sitofp": lambda source, _, x: source.signed(x),
    "uitofp": lambda source, _, x: source.unsigned(x),
    "fptosi": lambda source, _, x: source.widened(x).astype(np.int64),
    "fptoui": lambda source, _, x: source.widened(x).astype(np.uint64),
    "bitcast": lambda source, target, x: target.from_bits(source.unsigned(x)),
}


def cast(name: str, source: Scalar, target: Scalar) -> Step:
    """The step of the arith cast with this name."""
    read = _CASTS[name]
    return lambda _, x: target.convert(read(source, target, x))


def _cast(op: Operation) -> Step:
    mode = attribute(op, "roundingmode")
    if mode is not None and mode.value.data != 0:
        raise Unsupported("the simulator only rounds to the nearest even value")
    name = op.name.removeprefix("arith.")
    return cast(name, scalar_of(op.operands[0]), scalar_of(op.results[0]))


for _name in _CASTS:
    model(f"arith.{_name}", rounds=_name == "truncf")(_cast)
