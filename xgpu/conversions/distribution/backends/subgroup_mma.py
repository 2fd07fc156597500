"""The back end for `gpu.subgroup_mma_*`, whose fragments are opaque."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import IntegerType, UnitAttr, f16, f32, f64, i8, i32
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.transfers import Transfer
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.analysis import Analysis, Backend, Multiply, Problem
from xgpu.conversions.distribution.ops.opaque import store_matrix
from xgpu.conversions.distribution.pieces import (
    Fragment,
    NoInstruction,
    Piece,
    Step,
    Tiling,
    name_of,
)
from xgpu.conversions.distribution.selection import select
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.gpu import ALLOW_TF32, MMAMatrixType, SubgroupMmaComputeOp
from xgpu.dialects.gpu.mma_matrix import MMAOperand, si8, ui8
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Family, Role
from xgpu.hardware.layouts import Layout, row_major
from xgpu.xdsl_extras.refusals import Refusal

_OPERANDS: dict[Role, MMAOperand] = {Role.A: "AOp", Role.B: "BOp", Role.C: "COp"}
_FLOATS = (f16, f32, f64)
_BYTES = (si8, ui8)
_HELD = {str(each) for each in (*_FLOATS, *_BYTES)}


class SubgroupMmaBackend(Backend):
    def __init__(self, chip: Chip | None, allow_tf32: bool):
        self._chip, self._allow_tf32 = chip, allow_tf32
        self._instructions = [
            replace(each, layouts=None)
            for each in (chip.instructions if chip else ())
            if each.family != Family.MMA_SYNC and each.inputs[0] in _HELD
        ]
        self._types: dict[Fragment, Attribute] = {}

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        if self._chip is None:
            return [of_any_shape(op, problem, self._allow_tf32)]
        offered_by = f"gpu.subgroup_mma_compute on {self._chip.name}"
        instructions, elements = select(op, problem, self._instructions, offered_by)
        return [_multiply(each.m, each.n, each.k, elements) for each in instructions]

    def type_of(self, op: Operation, fragment: Fragment) -> Attribute:
        if (type := self._types.get(fragment)) is not None:
            return type
        (_, element, role), shape = fragment, matrix_shape(fragment.layout)
        if role is None:
            return super().type_of(op, fragment)
        if element not in (*_FLOATS, i32, *(() if role is Role.C else _BYTES)):
            raise Refusal(op, f"works on {element}, which !gpu.mma_matrix cannot hold")
        if self._chip and not any(
            each.shape(role) == shape and each.holds(role, name_of(element))
            for each in self._instructions
        ):
            kind = f"{shape[0]}x{shape[1]}x{element} {role} fragment"
            raise Refusal(op, f"needs a {kind}, which {self._chip.name} does not have")
        type = self._types[fragment] = MMAMatrixType(shape, element, _OPERANDS[role])
        return type

    def store(self, analysis: Analysis, write: Transfer, piece: Piece) -> Step | Piece:
        if piece.fragment.role is None:
            raise Refusal(write.op, "writes a vector that is no tile of a product")
        return store_matrix(analysis, write, piece)

    def tiling_to_store(self, write: Transfer, tiling: Tiling) -> Tiling:
        shape, digits = shape_of(write.vector), tiling.piece.registers
        whole = tuple(digit._replace(size=shape[digit.dim or 0]) for digit in digits)
        if all(x.size % digit.size == 0 for x, digit in zip(whole, digits, strict=True)):
            return tiling
        if self._chip:
            sizes = ("{1.size}x{0.size}".format(*each) for each in (whole, digits))
            raise Refusal(write.op, "writes {} elements, not a multiple of {}".format(*sizes))
        return Tiling.of(Layout(len(shape), whole), tiling.role)


def matrix_shape(layout: Layout) -> tuple[int, ...]:
    """Of an opaque fragment: its rows and columns, wherever they lie in the vector."""
    return tuple(digit.size for digit in reversed(layout.registers))


def of_any_shape(op: Operation, problem: Problem, allow_tf32: bool) -> Multiply:
    m, n, k, inputs, narrow_inputs, accumulator, *_ = problem
    if i8 in narrow_inputs:
        cause = "has i8 inputs with no extsi or extui, which MLIR leaves; it converts with chip="
        raise NoInstruction(op, cause)
    allowed: Sequence[Attribute] = _FLOATS
    if isinstance(accumulator, IntegerType):
        inputs, allowed = narrow_inputs, _BYTES
    a, b = inputs
    if a not in allowed or b not in allowed or accumulator not in (*_FLOATS, i32):
        cause = f"computes {a} x {b} into {accumulator}, which !gpu.mma_matrix cannot hold"
        raise NoInstruction(op, cause)
    return _multiply(m, n, k, (a, b, accumulator), allow_tf32 and a == f32)


def _multiply(
    m: int, n: int, k: int, elements: Sequence[Attribute], tf32: bool = False
) -> Multiply:
    a, b, c = (
        Fragment(Layout(2, row_major(shape)), element, role)
        for shape, element, role in zip([(m, k), (k, n), (m, n)], elements, Role, strict=True)
    )
    return Multiply(a, b, c, partial(_compute, tf32))


def _compute(tf32: bool, threads: Threads, a: SSAValue, b: SSAValue, c: SSAValue) -> SSAValue:
    op = SubgroupMmaComputeOp(a, b, c)
    if tf32:
        op.attributes[ALLOW_TF32] = UnitAttr()
    return threads.emit(op)
