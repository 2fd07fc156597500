"""The rocdl dialect.

The lane maps are written from the instruction set guides of CDNA3 and CDNA4 ("Input Layout" and
"Output Layout"), RDNA3 ("Wave Matrix Multiply Accumulate") and RDNA4 ("Matrix Element Storage in
VGPRs"), and not taken from `xgpu.hardware`.
What gfx90a does with subnormals is from MIOpen's "MI200 MFMA behavior specifics".
"""

import re
from itertools import product
from math import prod

import numpy as np
from ml_dtypes import finfo
from xdsl.ir import Operation

from xgpu.dialects.llvm import ChipTargetAttr
from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.errors import Unsupported
from xgpu.simulator.ops.barriers import workgroup_barrier
from xgpu.simulator.ops.collectives import from_lanes
from xgpu.simulator.ops.fragments import gather_matrix, require_lanes, scatter_matrix, unpack
from xgpu.simulator.ops.gpu import register_reader
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model, step
from xgpu.simulator.scalars import Scalar, integer, scalar_for, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.constants import integer_constant

_REGISTERS = {
    "grid.dim": "gpu.grid_dim",
    "workgroup.dim": "gpu.block_dim",
    "workgroup.id": "gpu.block_id",
    "workitem.id": "gpu.thread_id",
}

for _register, _id in _REGISTERS.items():
    for _dimension, _axis in enumerate("xyz"):
        model(f"rocdl.{_register}.{_axis}", lanes=ANY_SUBGROUP)(register_reader(_id, _dimension))
model("rocdl.wavefrontsize", lanes=ANY_SUBGROUP)(register_reader("gpu.subgroup_size"))

step("rocdl.barrier", lanes=ANY_SUBGROUP)(workgroup_barrier)


@model("rocdl.mbcnt.lo", "rocdl.mbcnt.hi", lanes=ANY_SUBGROUP)
def _count_lanes_below(op: Operation) -> Step:
    first = 32 if op.name.endswith("hi") else 0

    def count(threads: Threads, mask: Array, addend: Array) -> Array:
        below = (1 << (threads.lane - first).clip(0, 32)) - 1
        return addend + np.bitwise_count(mask & below)

    return count


@step("rocdl.ds_bpermute", lanes=ANY_SUBGROUP)
def _permute(threads: Threads, byte: Array, x: Array) -> Array:
    """The source lane wraps around, and gives 0 if it is not active."""
    threads.converge(threads.mask)
    source = (byte >> 2) % threads.lane.size + 0 * threads.lane
    return np.where(from_lanes(threads.mask, source), from_lanes(x, source), np.int32(0))


def mfma_places(operand: str, size: int, k: int) -> Array:
    """For each element of a lane and each lane, its position in the row-major matrix.

    A is size x k, B is k x size, and D is size x size. A lane stays in one row of A, or one
    column of B or D. It has neighbours along k, or blocks of four rows of D.
    """
    group, line = np.divmod(np.arange(64), size)
    groups = 64 // size
    if operand == "D":
        block, in_block = np.divmod(np.arange(size // groups)[:, None], 4)
        return ((block * groups + group) * 4 + in_block) * size + line
    depth = group * (k // groups) + np.arange(k // groups)[:, None]
    return line * k + depth if operand == "A" else depth * size + line


def _chip(op: Operation | None) -> str | None:
    """The chip that the `gpu.module` around an op records."""
    while op is not None and not ChipTargetAttr.all_on(op):
        op = op.parent_op()
    return op and ChipTargetAttr.all_on(op)[0].chip


def fp8_format(op: Operation, name: str) -> str:
    """The type that `fp8` or `bf8` stands for. Only CDNA3 has the FNUZ ones."""
    if stated := attribute(op, "xgpu.fp8"):
        is_fnuz = stated.data == "fnuz"
    else:
        is_fnuz = "wmma" not in op.name and _chip(op) in (None, "gfx942")
    return {"fp8": ("f8E4M3FN", "f8E4M3FNUZ"), "bf8": ("f8E5M2", "f8E5M2FNUZ")}[name][is_fnuz]


def _elements(op: Operation) -> tuple[Scalar, Scalar]:
    """Of A and B, from the end of the op's name. Only WMMA has unsigned bytes."""
    names = re.findall(r"(?:b?f|fp|iu?)\d+", op.name.rpartition("x")[2])

    def element(name: str, sign: str) -> Scalar:
        if name.startswith("i"):
            return integer(8, name == "iu8" and not _is_set(op, sign))
        return scalar_for(fp8_format(op, name) if name.endswith("8") else name)

    return element(names[0], "signA"), element(names[-1], "signB")


_FP8_PAIRS = list(product(("fp8", "bf8"), repeat=2))
_SINCE_CDNA3 = ("16x16x32", "32x32x16")


@model(
    *(f"rocdl.mfma.f32.{shape}f16" for shape in ("16x16x16", "32x32x8")),
    *(f"rocdl.mfma.f32.{shape}bf16.1k" for shape in ("16x16x16", "32x32x8")),
    *(f"rocdl.mfma.f32.{shape}f32" for shape in ("16x16x4", "32x32x2")),
    *(f"rocdl.mfma.i32.{shape}i8" for shape in ("16x16x16", "32x32x8", "16x16x32.", "32x32x16.")),
    *(f"rocdl.mfma.f32.{shape}.{a}.{b}" for shape in _SINCE_CDNA3 for a, b in _FP8_PAIRS),
    *(f"rocdl.mfma.f32.{shape}.{kind}" for shape in _SINCE_CDNA3 for kind in ("f16", "bf16")),
    *(f"rocdl.mfma.i32.{shape}.i8" for shape in ("16x16x64", "32x32x32")),
    lanes=64,
    rounds=True,
)
def _mfma(op: Operation) -> Step:
    size, k = map(int, re.findall(r"x(\d+)", op.name))
    (lhs, rhs), result = _elements(op), scalar_of(op.results[0])
    if any(integer_constant(modifier) != 0 for modifier in op.operands[3:]):
        raise Unsupported("the simulator models MFMA only with cbsz, abid and blgp of 0")
    a_places, b_places, d_places = (mfma_places(operand, size, k) for operand in "ABD")
    flushes = lhs.is_float and lhs.bits == 16 and _chip(op) == "gfx90a"

    def as_read(x: Array, scalar: Scalar) -> Array:
        """On an MI200, the MFMAs for f16 and bf16 take subnormal inputs and outputs for zero."""
        x = scalar.widened(x)
        return x * (np.abs(x) >= float(finfo(scalar.dtype).smallest_normal)) if flushes else x

    def multiply(threads: Threads, a: Array, b: Array, c: Array, *_: Array) -> Array:
        require_lanes(threads, 64)
        threads.count_matrix_instruction()
        a, b = as_read(unpack([a], lhs), lhs), as_read(unpack([b], rhs), rhs)
        matrix = gather_matrix(a, a_places, size) @ gather_matrix(b, b_places, k)
        total = scatter_matrix(matrix, d_places) + as_read(c, result)
        return result.convert(as_read(total, result) if flushes else total)

    return multiply


def _is_set(op: Operation, flag: str) -> bool:
    attr = attribute(op, flag)
    return attr is not None and bool(attr.value.data)


def _one_half(threads: Threads, x: Array, element: Scalar, name: str) -> Array:
    """To (workgroup, subgroup, lane, element), for the 16 lanes that the other 16 must mirror."""
    bits = np.broadcast_to(x, (*x.shape[:-1], 32)).view(f"u{x.itemsize}")
    if (differing := threads.active(bits != np.roll(bits, 16, axis=-1))).any():
        raise threads.fault(f"needs the same {name} in lanes 0 to 15 and 16 to 31", differing)
    return np.moveaxis(element.widened(unpack([bits[..., :16]], element)), 0, -1)


def rdna4_places(bits: int) -> Array:
    """For each element of a lane and each lane, its position in the row-major A."""
    half, row = np.divmod(np.arange(32), 16)
    element = np.arange(8)[:, None]
    column = (element & 4) << 1 | half << 2 | element & 3 if bits == 16 else half << 3 | element
    return row * 16 + column


@model(
    "rocdl.wmma.f32.16x16x16.bf16",
    "rocdl.wmma.f32.16x16x16.f16",
    "rocdl.wmma.i32.16x16x16.iu8",
    *(f"rocdl.wmma.f32.16x16x16.{a}_{b}" for a, b in _FP8_PAIRS),
    lanes=32,
    rounds=True,
)
def _wmma(op: Operation) -> Step:
    """A lane has a row of A and a column of B on RDNA3, and half of each on RDNA4."""
    (lhs, rhs), result, clamps = _elements(op), scalar_of(op.results[0]), _is_set(op, "clamp")
    is_rdna4 = prod(static_shape(op.operands[0])) * scalar_of(op.operands[0]).bits == 8 * lhs.bits
    half, column = np.divmod(np.arange(32), 16)
    register = np.arange(8)[:, None]
    d_places = (half * 8 + register if is_rdna4 else register * 2 + half) * 16 + column

    def rows(threads: Threads, x: Array, element: Scalar, name: str) -> Array:
        if not is_rdna4:
            return _one_half(threads, x, element, name)
        return gather_matrix(element.widened(unpack([x], element)), rdna4_places(element.bits), 16)

    def multiply(threads: Threads, a: Array, b: Array, c: Array) -> Array:
        require_lanes(threads, 32)
        threads.count_matrix_instruction()
        matrix = rows(threads, a, lhs, "A") @ rows(threads, b, rhs, "B").mT
        total = scatter_matrix(matrix, d_places) + result.widened(c)
        return result.convert(total.clip(-(2**31), 2**31 - 1) if clamps else total)

    return multiply
