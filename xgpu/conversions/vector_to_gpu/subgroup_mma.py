"""The back end for `gpu.subgroup_mma_*`, whose fragments are opaque."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.builder import Builder
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IntegerType, UnitAttr, f16, f32, f64, i8, i32
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.masks import guard_of
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.backend import Backend, Multiply, Problem, Splat
from xgpu.conversions.vector_to_gpu.pieces import (
    Build,
    Clearing,
    Fragment,
    NoInstruction,
    Refusal,
    Step,
    element_of,
    name_of,
)
from xgpu.conversions.vector_to_gpu.selection import select
from xgpu.conversions.vector_to_gpu.strided_access import StridedAccesses
from xgpu.dialects.gpu import (
    ALLOW_TF32,
    MMAElementwiseOp,
    MMAMatrixType,
    SubgroupMmaComputeOp,
    SubgroupMmaConstantMatrixOp,
    SubgroupMmaElementwiseOp,
    SubgroupMmaLoadMatrixOp,
    SubgroupMmaStoreMatrixOp,
)
from xgpu.dialects.gpu.mma_matrix import MMAOperand, si8, ui8
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.instructions import Family, Role
from xgpu.xdsl_extras.splats import splat_value

_OPERANDS: dict[Role, MMAOperand] = {Role.A: "AOp", Role.B: "BOp", Role.C: "COp"}
_FLOATS = (f16, f32, f64)
_BYTES = (si8, ui8)

_ELEMENTWISE = {
    "arith.addf": MMAElementwiseOp.ADDF,
    "arith.subf": MMAElementwiseOp.SUBF,
    "arith.mulf": MMAElementwiseOp.MULF,
    "arith.divf": MMAElementwiseOp.DIVF,
    "arith.maximumf": MMAElementwiseOp.MAXF,
    "arith.minimumf": MMAElementwiseOp.MINF,
    "arith.negf": MMAElementwiseOp.NEGATEF,
    "arith.extf": MMAElementwiseOp.EXTF,
    "arith.addi": MMAElementwiseOp.ADDI,
    "arith.subi": MMAElementwiseOp.SUBI,
    "arith.muli": MMAElementwiseOp.MULI,
    "arith.divsi": MMAElementwiseOp.DIVS,
    "arith.divui": MMAElementwiseOp.DIVU,
}


class SubgroupMmaBackend(Backend):
    def __init__(self, chip: Chip | None, flow: ValueFlow, allow_tf32: bool):
        self.splits_tiles = chip is not None
        self._chip = chip
        self._is_wmma = chip is not None and chip.vendor is Vendor.NVIDIA
        self._allow_tf32 = allow_tf32
        self._instructions = [
            replace(each, layouts=None)
            for each in (chip.instructions if chip else ())
            if each.family != Family.MMA_SYNC and "bf16" not in each.inputs
        ]
        self._accesses = StridedAccesses(chip, flow)
        self._types: dict[Fragment, MMAMatrixType] = {}

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        if self._chip is None:
            multiply = _of_any_shape(op, problem)
            return [multiply._replace(tf32=self._allow_tf32 and multiply.a.element == f32)]
        offered_by = f"gpu.subgroup_mma_compute on {self._chip.name}"
        return select(op, problem, self._instructions, offered_by)

    def type_of(self, op: Operation, fragment: Fragment) -> MMAMatrixType:
        if (type := self._types.get(fragment)) is not None:
            return type
        role, shape, element, _ = fragment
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

    def load(self, read: Transfer, window: Window, fragment: Fragment) -> Step:
        type = self.type_of(read.op, fragment)
        _require_whole(read, window, fragment)
        window = read.view.pull(window)
        if window.axes == (None, None):
            return Step(read.op, (), self._load_splat(read, window, fragment))
        access = self._accesses.plan(read, window, fragment)

        def build(builder: Builder, _: Sequence[SSAValue]) -> SSAValue:
            buffer, indices = self._accesses.address(builder, read, window, access)
            load = SubgroupMmaLoadMatrixOp(type, buffer, indices, access.lead, access.transposed)
            return builder.insert(load).res

        # wmma.mma must be told how its inputs were loaded.
        if self._is_wmma and fragment.role is not Role.C:
            return Step(read.op, (), build, load_order="columns" if access.transposed else "rows")
        return Step(read.op, (), build)

    def store(self, write: Transfer, window: Window, fragment: Fragment) -> Build:
        self.type_of(write.op, fragment)
        _require_whole(write, window, fragment)
        window = write.view.pull(window)
        access = self._accesses.plan(write, window, fragment)

        def build(builder: Builder, inputs: Sequence[SSAValue]) -> None:
            buffer, indices = self._accesses.address(builder, write, window, access)
            builder.insert(
                SubgroupMmaStoreMatrixOp(inputs[0], buffer, indices, access.lead, access.transposed)
            )

        return build

    def splat(self, op: Splat, fragment: Fragment) -> Build:
        type = self._splat_type(op, fragment)

        def build(builder: Builder, _: Sequence[SSAValue]) -> SSAValue:
            if isinstance(op, arith.ConstantOp):
                number = splat_value(op.value)
                assert number is not None
                scalar = builder.insert(arith.ConstantOp(number)).result
            else:
                scalar = op.source
            return builder.insert(SubgroupMmaConstantMatrixOp(type, scalar)).res

        return build

    def elementwise(self, op: Operation, fragment: Fragment) -> Build:
        if (kind := _ELEMENTWISE.get(op.name)) is None:
            raise Refusal(op, "has no counterpart in gpu.subgroup_mma_elementwise")
        if fragment.element in _BYTES:
            raise Refusal(op, "works on i8, and such a fragment can only be loaded")
        type = self.type_of(op, fragment)
        if kind is MMAElementwiseOp.EXTF:
            self.type_of(op, fragment._replace(element=element_of(op.operands[0])))
            if self._is_wmma:
                raise Refusal(op, "widens a fragment, and wmma lays each type out in its own way")
        return lambda builder, inputs: (
            builder.insert(SubgroupMmaElementwiseOp(type, inputs, kind)).res
        )

    def clear(self, clearing: Clearing, fragment: Fragment) -> Build:
        raise Refusal(clearing.op, "is masked, and a matrix op has no mask")

    def multiply(self, multiply: Multiply) -> Build:
        def build(builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue:
            a, b, c = inputs
            compute = SubgroupMmaComputeOp(a, b, c)
            if multiply.tf32:
                compute.attributes[ALLOW_TF32] = UnitAttr()
            return builder.insert(compute).res

        return build

    def _load_splat(self, read: Transfer, window: Window, fragment: Fragment) -> Build:
        type = self._splat_type(read.op, fragment)

        def build(builder: Builder, _: Sequence[SSAValue]) -> SSAValue:
            indices = self._accesses.indices(builder, read, window)
            scalar = builder.insert(memref.LoadOp.get(read.buffer, indices))
            return builder.insert(SubgroupMmaConstantMatrixOp(type, scalar)).res

        return build

    def _splat_type(self, op: Operation, fragment: Fragment) -> MMAMatrixType:
        if fragment.element in (*_BYTES, f64):
            raise Refusal(op, f"is a splat, and a constant matrix cannot be {fragment.element}")
        return self.type_of(op, fragment)


def _require_whole(transfer: Transfer, window: Window, fragment: Fragment) -> None:
    if guard := guard_of(transfer, window, fragment.shape):
        cause = "may go out of bounds" if guard.bounded else "is masked"
        raise Refusal(transfer.op, f"{cause}, and a matrix op moves whole tiles")


def _of_any_shape(op: Operation, problem: Problem) -> Multiply:
    m, n, k, inputs, narrow_inputs, accumulator, _ = problem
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
    return Multiply(
        Fragment(Role.A, (m, k), a),
        Fragment(Role.B, (k, n), b),
        Fragment(Role.C, (m, n), accumulator),
    )
