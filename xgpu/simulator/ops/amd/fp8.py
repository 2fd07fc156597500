"""Conversions of floats of 8 bits, packed four to a word."""

import re
from typing import Any

import numpy as np
from ml_dtypes import finfo
from xdsl.ir import Operation

from xgpu.dialects.llvm import ChipTargetAttr
from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.registry import Step, model
from xgpu.simulator.scalars import Scalar, bitcast, integer, scalar_for, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, concatenated, uniform, with_shape
from xgpu.xdsl_extras.refusals import Unsupported

_WORD, _FORMATS = integer(32), ("fp8", "bf8")


def chip_around(op: Operation | None) -> str | None:
    """The chip that the `gpu.module` around an op records."""
    while op is not None and not ChipTargetAttr.all_on(op):
        op = op.parent_op()
    return op and ChipTargetAttr.all_on(op)[0].chip


def fp8_format(op: Operation, name: str) -> str:
    """The type that `fp8` or `bf8` stands for. Only CDNA3 has the FNUZ ones."""
    if stated := attribute(op, "xgpu.fp8"):
        is_fnuz = stated.data == "fnuz"
    else:
        is_fnuz = "wmma" not in op.name and chip_around(op) in (None, "gfx942")
    return {"fp8": ("f8E4M3FN", "f8E4M3FNUZ"), "bf8": ("f8E5M2", "f8E5M2FNUZ")}[name][is_fnuz]


def _format(op: Operation) -> Scalar:
    return scalar_for(fp8_format(op, re.findall("fp8|bf8", op.name)[0]))


def _part(op: Operation) -> int:
    """The byte or the pair that the op's one property chooses."""
    return abs(attribute(op, next(iter(op.properties))).value.data)


def _widened(op: Operation, elements: Array, part: int) -> Array:
    count = 2 if static_shape(op.results[0]) else 1
    padded = concatenated([elements, uniform([0] * 4, elements.dtype)])
    if count * part >= 4:
        raise Unsupported("a word has only two pairs")
    chosen = padded[count * part : count * (part + 1)].astype(np.float32)
    return chosen if count == 2 else chosen[0]


@model("amdgpu.ext_packed_fp8")
def _widen_vector(op: Operation) -> Step:
    return lambda _, x: _widened(op, with_shape(x, [-1]), _part(op))


@model(*(f"rocdl.cvt.{kind}.{format}" for kind in ("f32", "pk.f32") for format in _FORMATS))
def _widen_word(op: Operation) -> Step:
    fp8 = _format(op)
    return lambda _, word: _widened(op, bitcast(word[None], _WORD, fp8), _part(op))


def _inserted(old: Array, new: list[Array], part: int) -> Array:
    start = part * len(new)
    return concatenated([old[:start], *(each[None] for each in new), old[start + len(new) :]])


def _rounded_at_random(fp8: Scalar, x: Array, noise: Array) -> Array:
    """The high bits of the noise are added below the last place, which is then cut off."""
    limits = finfo(fp8.dtype)
    size = np.abs(x).astype(np.float64)
    exponent = np.frexp(np.maximum(size, float(limits.smallest_normal)))[1] - 1
    unit, dropped = np.ldexp(1.0, exponent - limits.nmant), 23 - limits.nmant
    fraction = np.ldexp((noise.view(np.uint32) >> 32 - dropped).astype(np.float64), -dropped)
    return fp8.convert(np.copysign(np.floor(size / unit + fraction) * unit, x))


@model("amdgpu.packed_trunc_2xfp8", rounds=True)
def _narrow_into_vector(op: Any) -> Step:
    """What is `undef` is 0."""
    fp8 = scalar_of(op.res)

    def narrow(_: Threads, first: Array, *others: Array) -> Array:
        second = uniform(0, np.float32) if op.sourceB is None else others[0]
        old = uniform([0] * 4, fp8.dtype) if op.existing is None else others[-1]
        return _inserted(old, [fp8.convert(first), fp8.convert(second)], op.wordIndex.value.data)

    return narrow


@model("amdgpu.packed_stoch_round_fp8", rounds=True)
def _narrow_into_vector_at_random(op: Operation) -> Step:
    fp8 = scalar_of(op.results[0])
    zeros = uniform([0] * 4, fp8.dtype)
    return lambda _, x, noise, old=zeros: _inserted(
        old, [_rounded_at_random(fp8, x, noise)], _part(op)
    )


@model(
    *(f"rocdl.cvt.{kind}.{format}.f32" for kind in ("pk", "sr") for format in _FORMATS), rounds=True
)
def _narrow_into_word(op: Operation) -> Step:
    fp8 = _format(op)

    def narrow(_: Threads, x: Array, y: Array, old: Array) -> Array:
        new = [_rounded_at_random(fp8, x, y)] if ".sr." in op.name else [*map(fp8.convert, (x, y))]
        return bitcast(_inserted(bitcast(old[None], _WORD, fp8), new, _part(op)), fp8, _WORD)[0]

    return narrow
