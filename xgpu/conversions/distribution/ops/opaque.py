"""The ops that `gpu.subgroup_mma_*` can do on a `!gpu.mma_matrix`."""

from collections.abc import Sequence

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import f64
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.transfers import Transfer
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.ops import constants, elementwise
from xgpu.conversions.distribution.ops.strided_access import (
    StridedAccess,
    plan_strided_access,
    start_of,
    strided_address,
)
from xgpu.conversions.distribution.ops.transfers import checked_transfer, guards_of
from xgpu.conversions.distribution.pieces import Piece, Step
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.gpu import (
    MMAElementwiseOp,
    MMAMatrixType,
    SubgroupMmaConstantMatrixOp,
    SubgroupMmaElementwiseOp,
    SubgroupMmaLoadMatrixOp,
    SubgroupMmaStoreMatrixOp,
)
from xgpu.dialects.gpu.mma_matrix import si8, ui8
from xgpu.hardware.chips import Vendor
from xgpu.hardware.instructions import Role
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.splats import splat_value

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


class Read(Rule[Operation]):
    def step(self, op: Operation, piece: Piece) -> Step:
        analysis, read = self.analysis, checked_transfer(self.analysis, op)
        type, place = analysis.backend.type_of(op, piece.fragment), _whole_tile(read, piece)
        if all(digit.dim is None for digit in place.layout.registers):
            return Step(LoadSplat, op, (), (read, place, _splat_type(analysis, op, piece)))
        access = plan_strided_access(analysis, read, place)
        # wmma.mma must be told how its inputs were loaded.
        is_ordered = is_wmma(analysis) and piece.fragment.role is not Role.C
        order = ("columns" if access.transposed else "rows") if is_ordered else None
        return Step(LoadMatrix, op, (), (access, type), order)


class LoadMatrix(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: tuple[StridedAccess, MMAMatrixType],
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        access, type = choice
        buffer, indices = strided_address(threads, access)
        return threads.emit(
            SubgroupMmaLoadMatrixOp(type, buffer, indices, access.lead, access.transposed)
        )


class LoadSplat(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: tuple[Transfer, Piece, MMAMatrixType],
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        read, place, type = choice
        scalar = threads.emit(memref.LoadOp.get(read.buffer, start_of(threads, read, place.origin)))
        return threads.emit(SubgroupMmaConstantMatrixOp(type, scalar))


def store_matrix(analysis: Analysis, write: Transfer, piece: Piece) -> Step:
    analysis.backend.type_of(write.op, piece.fragment)
    access = plan_strided_access(analysis, write, _whole_tile(write, piece))
    return Step(StoreMatrix, write.op, [piece], access)


class StoreMatrix(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: StridedAccess,
        inputs: Sequence[SSAValue],
    ) -> None:
        buffer, indices = strided_address(threads, choice)
        store = SubgroupMmaStoreMatrixOp(inputs[0], buffer, indices, choice.lead, choice.transposed)
        threads.builder.insert(store)


class Splat(constants.Splat):
    def step(self, op: Operation, piece: Piece) -> Step:
        self.analysis.require_uniform(op, op.operands)
        if not (op.operands or isinstance(op, arith.ConstantOp)):
            raise Refusal(op, "gives a vector that cannot be made as a fragment")
        return Step(ConstantMatrix, op, (), _splat_type(self.analysis, op, piece))


class ConstantMatrix(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: Attribute,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        is_constant = isinstance(op, arith.ConstantOp)
        scalar = (
            threads.once(arith.ConstantOp, splat_value(op.value)) if is_constant else op.operands[0]
        )
        return threads.once(SubgroupMmaConstantMatrixOp, choice, scalar)


class Elementwise(elementwise.Elementwise):
    def _on(self, op: Operation, piece: Piece, inputs: Sequence[Piece]) -> Step:
        if op.name not in _ELEMENTWISE:
            raise Refusal(op, "has no counterpart in gpu.subgroup_mma_elementwise")
        if piece.fragment.element in (si8, ui8):
            raise Refusal(op, "works on i8, and such a fragment can only be loaded")
        type, *_ = (self.analysis.backend.type_of(op, each.fragment) for each in (piece, *inputs))
        if isinstance(op, arith.ExtFOp) and is_wmma(self.analysis):
            raise Refusal(op, "widens a fragment, and wmma lays each type out in its own way")
        return Step(ElementwiseMatrix, op, inputs, type)


class ElementwiseMatrix(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: MMAMatrixType,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        return threads.emit(SubgroupMmaElementwiseOp(choice, inputs, _ELEMENTWISE[op.name]))


class Other(Rule[Operation]):
    def step(self, op: Operation, piece: Piece) -> Step:
        if isinstance(op, arith.ConstantOp):
            raise Refusal(op, "is not a splat")
        return super().step(op, piece)


def is_wmma(analysis: Analysis) -> bool:
    return (chip := analysis.scope.chip) is not None and chip.vendor is Vendor.NVIDIA


def _whole_tile(transfer: Transfer, piece: Piece) -> Piece:
    """The piece in its buffer."""
    if transfer.mask is not None or not all(transfer.claimed_in_bounds) or piece.overhang():
        limits, masks = guards_of(transfer, piece)
        if limits or masks:
            cause = "may go out of bounds" if any(x.is_bound for x in limits) else "is masked"
            raise Refusal(transfer.op, f"{cause}, and a matrix op moves whole tiles")
    return piece.through(transfer.view)


def _splat_type(analysis: Analysis, op: Operation, piece: Piece) -> Attribute:
    if (element := piece.fragment.element) in (si8, ui8, f64):
        raise Refusal(op, f"is a splat, and a constant matrix cannot be {element}")
    return analysis.backend.type_of(op, piece.fragment)
