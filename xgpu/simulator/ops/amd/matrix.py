"""MFMA and WMMA.

The lane maps are written from the instruction set guides of CDNA3 and CDNA4 ("Input Layout" and
"Output Layout"), RDNA3 ("Wave Matrix Multiply Accumulate") and RDNA4 ("Matrix Element Storage in
VGPRs"), and not taken from `xgpu.hardware`.
What gfx90a does with subnormals is from MIOpen's "MI200 MFMA behavior specifics".
"""

import re
from itertools import product
from math import prod
from typing import Any

import numpy as np
from ml_dtypes import finfo
from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import Operation, SSAValue

from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.ops.amd.fp8 import chip_around, fp8_format
from xgpu.simulator.ops.collectives import from_lanes
from xgpu.simulator.ops.fragments import gather_matrix, require_lanes, scatter_matrix, unpack
from xgpu.simulator.registry import Step, model
from xgpu.simulator.scalars import Scalar, bitcast, integer, scalar_for, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, with_shape, writable_copy
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of

_LANES = np.arange(64)
_B_LANES = {
    "none": _LANES,
    "bcast_first_32": _LANES % 32,
    "bcast_second_32": _LANES % 32 + 32,
    "rotate_16_right": (_LANES + 16) % 64,
    **{
        f"bcast_{nth}_16": _LANES % 16 + 16 * n
        for n, nth in enumerate(("first", "second", "third", "fourth"))
    },
}
"""For each `blgp` in order, the lane from which each lane takes its part of B."""
_XF32_BITS = np.uint32(0xFFFFE000)

_FP8_PAIRS = list(product(("fp8", "bf8"), repeat=2))
_SINCE_CDNA3 = ("16x16x32", "32x32x16")
_ON_BLOCKS = ("32x32", "16x16", "4x4")


def mfma_places(operand: str, size: int, k: int, blocks: int = 1, run: int = 4) -> Array:
    """For each element of a lane and each lane, its position in the row-major matrices.

    Each block's A is size x k, its B is k x size, and its D is size x size. A lane stays in one row
    of A, or one column of B or D. It has neighbours along k, or runs of rows of D.
    """
    group, line = np.divmod(_LANES, size)
    groups = 64 // size
    if operand == "D":
        if size == 4 and run == 1:
            return ((group % blocks * size + group // blocks) * size + line)[None]
        step, in_run = np.divmod(np.arange(blocks * size // groups)[:, None], run)
        return ((step * groups + group) * run + in_run) * size + line
    length, (part, block) = k * blocks // groups, np.divmod(group, blocks)
    depth = part * length + np.arange(length)[:, None]
    return block * size * k + (line * k + depth if operand == "A" else depth * size + line)


def _length(value: SSAValue) -> int:
    return prod(static_shape(value))


def _is_set(op: Operation, flag: str) -> bool:
    attr = attribute(op, flag)
    return attr is not None and bool(attr.value.data)


def _named_elements(op: Operation) -> tuple[Scalar, Scalar]:
    """Of A and B, from the end of the name of an op of rocdl. Only WMMA has unsigned integers."""
    names = re.findall(r"(?:b?f|fp|iu?)\d+", re.split(r"x(?=\d)", op.name)[-1])

    def element(name: str, sign: str) -> Scalar:
        if name.startswith("i"):
            return integer(int(name[-1]), name.startswith("iu") and not _is_set(op, sign))
        return scalar_for(fp8_format(op, name) if name.endswith("8") else name)

    return element(names[0], "signA"), element(names[-1], "signB")


@model(
    *(f"rocdl.mfma.f32.{shape}f16" for shape in ("16x16x16", "32x32x8")),
    *(f"rocdl.mfma.f32.{shape}bf16.1k" for shape in ("16x16x16", "32x32x8")),
    *(f"rocdl.mfma.f32.{shape}f32" for shape in ("16x16x4", "32x32x2", "16x16x8.x", "32x32x4.x")),
    *(f"rocdl.mfma.i32.{shape}i8" for shape in ("16x16x16", "32x32x8", "16x16x32.", "32x32x16.")),
    *(f"rocdl.mfma.f32.{shape}.{a}.{b}" for shape in _SINCE_CDNA3 for a, b in _FP8_PAIRS),
    *(f"rocdl.mfma.f32.{shape}.{kind}" for shape in _SINCE_CDNA3 for kind in ("f16", "bf16")),
    *(f"rocdl.mfma.i32.{shape}.i8" for shape in ("16x16x64", "32x32x32")),
    *(f"rocdl.mfma.f32.{x}x{y}" for x in _ON_BLOCKS for y in ("1f32", "4f16", "4bf16.1k", "2bf16")),
    *(f"rocdl.mfma.i32.{shape}x4i8" for shape in _ON_BLOCKS),
    *(f"rocdl.mfma.f32.{shape}bf16" for shape in ("32x32x4", "16x16x8")),
    *(f"rocdl.mfma.f64.{shape}x4f64" for shape in ("16x16", "4x4")),
    lanes=64,
    rounds=True,
)
def _named_mfma(op: Operation) -> Step:
    size, k = map(int, re.findall(r"x(\d+)", op.name))
    cbsz, abid, blgp = map(integer_constant, op.operands[3:])
    if (
        cbsz is None
        or abid is None
        or blgp is None
        or blgp not in range(1 if "f64" in op.name else 8)
    ):
        raise Unsupported("the simulator does not model these cbsz, abid and blgp")
    b_lanes = [*_B_LANES.values()][blgp]
    return _mfma(op, size, k, _named_elements(op), cbsz, abid, b_lanes, "xf32" in op.name)


@model("amdgpu.mfma", lanes=64, rounds=True)
def _typed_mfma(op: Any) -> Step:
    size, n, k = op.shape
    if size != n:
        raise Unsupported("an MFMA has as many rows as columns")
    lhs, rhs = (x if x.is_float else integer(8) for x in map(scalar_of, op.operands[:2]))
    truncates = bool(op.reducePrecision) and lhs.bits == 32 and _length(op.sourceA) == 2
    modifiers = op.cbsz.value.data, op.abid.value.data, _B_LANES[op.blgp.data.value]
    multiply = _mfma(op, size, k, (lhs, rhs), *modifiers, truncates)
    negations = op.negateA, op.negateB, op.negateC
    return lambda threads, *operands: multiply(
        threads, *(-x if negates else x for x, negates in zip(operands, negations, strict=True))
    )


def _mfma(
    op: Operation,
    size: int,
    k: int,
    elements: tuple[Scalar, Scalar],
    cbsz: int,
    abid: int,
    b_lanes: Array,
    truncates: bool,
) -> Step:
    (lhs, rhs), result, shape = elements, scalar_of(op.results[0]), static_shape(op.results[0])
    blocks, run = prod(shape) * 64 // size**2, 1 if result.bits == 64 else 4
    if 2**cbsz > blocks:
        raise Unsupported(f"cbsz spans {2**cbsz} blocks, but the instruction has {blocks}")
    a_places, b_places, d_places = (mfma_places(each, size, k, blocks, run) for each in "ABD")
    a_blocks = (np.arange(blocks) >> cbsz << cbsz) + abid % 2**cbsz
    flushes = lhs.is_float and lhs.bits == 16 and chip_around(op) == "gfx90a"

    def as_read(x: Array, scalar: Scalar) -> Array:
        """On an MI200, the MFMAs for f16 and bf16 take subnormal inputs and outputs for zero."""
        x = scalar.widened(x)
        return x * (np.abs(x) >= float(finfo(scalar.dtype).smallest_normal)) if flushes else x

    def matrices(x: Array, scalar: Scalar, places: Array, rows: int) -> Array:
        x = unpack([x], scalar)
        x = (x.view(np.uint32) & _XF32_BITS).view(np.float32) if truncates else x
        stacked = gather_matrix(as_read(x, scalar), places, blocks * rows)
        return stacked.reshape(*stacked.shape[:2], blocks, rows, -1)

    def multiply(threads: Threads, a: Array, b: Array, c: Array, *_: Array) -> Array:
        require_lanes(threads, 64)
        threads.count_matrix_instruction()
        a, b = matrices(a, lhs, a_places, size), b if b_lanes is _LANES else from_lanes(b, b_lanes)
        matrix = (a[:, :, a_blocks] if cbsz else a) @ matrices(b, rhs, b_places, k)
        total = with_shape(scatter_matrix(matrix, d_places), shape) + as_read(c, result)
        return result.convert(as_read(total, result) if flushes else total)

    return multiply


def _one_half(threads: Threads, x: Array, element: Scalar, name: str) -> Array:
    """To (workgroup, subgroup, lane, element), for the 16 lanes that the other 16 must mirror."""
    bits = np.broadcast_to(x, (*x.shape[:-1], 32)).view(f"u{x.itemsize}")
    if (differing := threads.active(bits != np.roll(bits, 16, axis=-1))).any():
        raise threads.fault(f"needs the same {name} in lanes 0 to 15 and 16 to 31", differing)
    return np.moveaxis(element.widened(bits[..., :16].view(x.dtype)), 0, -1)


def rdna4_places(bits: int, k: int = 16) -> Array:
    """For each element of a lane and each lane, its position in the row-major A."""
    half, row = np.divmod(np.arange(32), 16)
    element = np.arange(k // 2)[:, None]
    column = (element & 4) << 1 | half << 2 | element & 3 if bits == 16 else half * k // 2 + element
    return row * k + column


@model(
    *(
        f"rocdl.wmma.{accumulator}.16x16x16.{x}"
        for x in ("f16", "bf16")
        for accumulator in ("f32", x)
    ),
    *(f"rocdl.wmma.i32.16x16x{rest}" for rest in ("16.iu8", "16.iu4", "32.iu4")),
    *(f"rocdl.wmma.f32.16x16x16.{a}_{b}" for a, b in _FP8_PAIRS),
    lanes=32,
    rounds=True,
)
def _named_wmma(op: Operation) -> Step:
    _, _, accumulator, shape, _ = op.name.split(".")
    result = integer(32) if accumulator == "i32" else scalar_for(accumulator)
    flags = _is_set(op, "opsel"), _is_set(op, "clamp")
    return _wmma(op, int(shape[-2:]), _named_elements(op), result, *flags)


@model("amdgpu.wmma", lanes=32, rounds=True)
def _typed_wmma(op: Any) -> Step:
    def element(value: SSAValue, is_unsigned: object) -> Scalar:
        type = element_type_of(value.type)
        is_signless = isinstance(type, IntegerType) and type.signedness.data is Signedness.SIGNLESS
        return integer(scalar_of(type).bits, bool(is_unsigned)) if is_signless else scalar_of(type)

    elements = element(op.sourceA, op.unsignedA), element(op.sourceB, op.unsignedB)
    flags = op.subwordOffset.value.data == 1, op.clamp is not None
    return _wmma(op, op.shape[2], elements, scalar_of(op.destD), *flags)


def _wmma(
    op: Operation,
    k: int,
    elements: tuple[Scalar, Scalar],
    result: Scalar,
    is_high: bool,
    clamps: bool,
) -> Step:
    """A lane has a row of A and a column of B on RDNA3, and half of each on RDNA4."""
    (lhs, rhs), given, held = elements, scalar_of(op.operands[0]), scalar_of(op.results[0])
    length = _length(op.operands[0]) * given.bits // lhs.bits
    is_rdna4 = 2 * length == k
    stride = 1 if is_rdna4 else 32 // result.bits
    if length not in (k, k // 2) or _length(op.results[0]) != 8 * stride:
        raise Unsupported("the simulator models WMMA only for wavefronts of 32 lanes")
    half, column = np.divmod(np.arange(32), 16)
    register = np.arange(8)[:, None]
    d_places = (half * 8 + register if is_rdna4 else register * 2 + half) * 16 + column
    own = slice(int(is_high and stride == 2), None, stride)

    def rows(threads: Threads, x: Array, element: Scalar, name: str) -> Array:
        x = bitcast(with_shape(x, [-1]), given, element)
        if not is_rdna4:
            return _one_half(threads, x, element, name)
        return gather_matrix(element.widened(x), rdna4_places(element.bits, k), 16)

    def multiply(threads: Threads, a: Array, b: Array, c: Array) -> Array:
        require_lanes(threads, 32)
        threads.count_matrix_instruction()
        matrix, c = rows(threads, a, lhs, "A") @ rows(threads, b, rhs, "B").mT, c.view(result.dtype)
        total = scatter_matrix(matrix, d_places) + result.widened(c[own])
        accumulator = result.convert(total.clip(-(2**31), 2**31 - 1) if clamps else total)
        if stride == 2:  # The other halves are undefined.
            accumulator, halves = writable_copy(c, accumulator), accumulator
            accumulator[own] = halves
        return accumulator.view(held.dtype)

    return multiply
