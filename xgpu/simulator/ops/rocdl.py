"""The rocdl dialect.

The lane maps are written from the instruction set guides of CDNA3 ("Input Layout" and "Output
Layout") and RDNA3 ("Wave Matrix Multiply Accumulate"), and not taken from `xgpu.hardware`. What
gfx90a does with subnormals is from MIOpen's "MI200 MFMA behavior specifics".
"""

import re

import numpy as np
from ml_dtypes import finfo
from xdsl.ir import Operation

from xgpu.dialects.llvm import ChipTargetAttr
from xgpu.simulator.attributes import attribute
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


def _element(name: str, is_signed: bool = True) -> Scalar:
    return integer(8, not is_signed) if name.startswith("i") else scalar_for(name)


@model(
    *(f"rocdl.mfma.f32.{shape}f16" for shape in ("16x16x16", "32x32x8")),
    *(f"rocdl.mfma.f32.{shape}bf16.1k" for shape in ("16x16x16", "32x32x8")),
    *(f"rocdl.mfma.f32.{shape}f32" for shape in ("16x16x4", "32x32x2")),
    *(f"rocdl.mfma.i32.{shape}i8" for shape in ("16x16x16", "32x32x8", "16x16x32.", "32x32x16.")),
    lanes=64,
    rounds=True,
)
def _mfma(op: Operation) -> Step:
    ((size, k, kind),) = re.findall(r"x(\d+)x(\d+)\.?([a-z]+\d+)", op.name)
    size, k, element, result = int(size), int(k), _element(kind), scalar_of(op.results[0])
    if any(integer_constant(modifier) != 0 for modifier in op.operands[3:]):
        raise Unsupported("the simulator models MFMA only with cbsz, abid and blgp of 0")
    a_places, b_places, d_places = (mfma_places(operand, size, k) for operand in "ABD")
    flushes = element.is_float and element.bits == 16 and _chip(op) == "gfx90a"

    def as_read(x: Array, scalar: Scalar) -> Array:
        """On an MI200, the MFMAs for f16 and bf16 take subnormal inputs and outputs for zero."""
        x = scalar.widened(x)
        return x * (np.abs(x) >= float(finfo(scalar.dtype).smallest_normal)) if flushes else x

    def multiply(threads: Threads, a: Array, b: Array, c: Array, *_: Array) -> Array:
        require_lanes(threads, 64)
        threads.count_matrix_instruction()
        a, b = (as_read(unpack([x], element), element) for x in (a, b))
        product = gather_matrix(a, a_places, size) @ gather_matrix(b, b_places, k)
        total = scatter_matrix(product, d_places) + as_read(c, result)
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


@model(
    "rocdl.wmma.f32.16x16x16.bf16",
    "rocdl.wmma.f32.16x16x16.f16",
    "rocdl.wmma.i32.16x16x16.iu8",
    lanes=32,
    rounds=True,
)
def _wmma(op: Operation) -> Step:
    """Lane i has row i of A and column i of B. Each register has two rows of D, side by side."""
    kind, result = op.name.rpartition(".")[2], scalar_of(op.results[0])
    lhs, rhs = (_element(kind, _is_set(op, flag)) for flag in ("signA", "signB"))
    d_places, clamps = np.arange(256).reshape(8, 32), _is_set(op, "clamp")

    def multiply(threads: Threads, a: Array, b: Array, c: Array) -> Array:
        require_lanes(threads, 32)
        threads.count_matrix_instruction()
        product = _one_half(threads, a, lhs, "A") @ _one_half(threads, b, rhs, "B").mT
        total = scatter_matrix(product, d_places) + result.widened(c)
        return result.convert(total.clip(-(2**31), 2**31 - 1) if clamps else total)

    return multiply
