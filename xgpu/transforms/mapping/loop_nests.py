"""Copies, fills and linalg ops on buffers, as independent points that any thread can take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    FixedBitwidthType,
    MemRefType,
    VectorType,
)
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.rewriter import Rewriter

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.transfers import Transfer, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.affine import ApplyOp
from xgpu.dialects.linalg import StructuredView
from xgpu.dialects.vector import MaskOp
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number, vector_type
from xgpu.transforms.mapping.teams import Team, in_turn
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.splats import splat_value
from xgpu.xdsl_extras.strides import strides_and_offset


@dataclass(frozen=True)
class LoopNest(ABC):
    op: Operation

    @abstractmethod
    def counts(self, b: KernelBuilder) -> list[Number]:
        """Of the loops whose points are independent, outermost first."""

    @abstractmethod
    def run(self, b: KernelBuilder, point: Sequence[Number]) -> None: ...

    def spread(self, team: Team) -> None:
        """Replaces the op. Neighbouring threads take neighbouring elements."""
        if team.width:
            team.rely_on_subgroup_size()
        b = team.builder(self.op)
        team.share(b, self.counts(b)[::-1], lambda point: self.run(b, point[::-1]))
        Rewriter.erase_op(self.op)

    def _add(self, b: KernelBuilder, op: Operation) -> Sequence[SSAValue]:
        inherit_span(op, self.op)
        return b.add(op).results


def loop_nest_of(op: Operation, width: int = 1) -> LoopNest | None:
    """A copy moves `width` elements at once."""
    if buffers := copied_buffers(op):
        return _Copy(op, *buffers, width)
    if isinstance(op, vector.TransferWriteOp):
        return _Fill(op, transfer) if _is_fill(transfer := transfer_of(op)) else None
    view = StructuredView.of(op)
    is_on_buffers = view and all(isinstance(each.type, MemRefType) for each in view.outputs)
    return _Structured(op, view) if view and is_on_buffers else None


def copy_widths(flow: ValueFlow) -> dict[Operation, int]:
    """How many elements each copy can move in one aligned access."""
    alignment = Congruences(flow)
    return {
        op: min(_widest_access(buffer, alignment) for buffer in buffers)
        for op in flow.root.walk()
        if (buffers := copied_buffers(op))
    }


def copied_buffers(op: Operation) -> tuple[SSAValue, SSAValue] | None:
    """The source and the target of a copy that converts nothing."""
    if op.name not in ("memref.copy", "linalg.copy") or len(op.operands) != 2:
        return None
    source, target = op.operands
    if isinstance(source.type, MemRefType) and isinstance(target.type, MemRefType):
        return (source, target) if source.type.element_type == target.type.element_type else None
    return None


def _type_of(buffer: SSAValue) -> MemRefType:
    return cast(MemRefType, buffer.type)


def _extent(b: KernelBuilder, places: Sequence[tuple[SSAValue, int]]) -> Number:
    """Of dimensions that must agree, each given as a buffer and a position."""
    sizes = (_type_of(buffer).get_shape()[dim] for buffer, dim in places)
    if (size := next((size for size in sizes if size != DYNAMIC_INDEX), None)) is not None:
        return size
    return Index(b, b.pure(memref.DimOp, *places[0]))


@dataclass(frozen=True)
class _Copy(LoopNest):
    source: SSAValue
    target: SSAValue
    width: int

    def counts(self, b: KernelBuilder) -> list[Number]:
        dims = range(_type_of(self.source).get_num_dims())
        sizes = [_extent(b, [(self.source, dim), (self.target, dim)]) for dim in dims]
        return [*sizes[:-1], *(size // self.width for size in sizes[-1:])]

    def run(self, b: KernelBuilder, point: Sequence[Number]) -> None:
        if self.width == 1:
            (value,) = self._add(b, memref.LoadOp.get(self.source, b.values(point)))
            self._add(b, memref.StoreOp.get(value, self.target, b.values(point)))
            return
        element = cast(FixedBitwidthType, _type_of(self.source).element_type)
        start, size = [*point[:-1], point[-1] * self.width], self.width * element.size
        value = b.load(self.source, start, vector_type(element, self.width), size)
        b.store(value, self.target, start, size)


def _widest_access(buffer: SSAValue, alignment: Congruences) -> int:
    """In elements, such that each row is a whole number of aligned accesses."""
    type = _type_of(buffer)
    element, shape, layout = type.element_type, type.get_shape(), strides_and_offset(type)
    is_bytes = isinstance(element, FixedBitwidthType) and element.bitwidth in (8, 16, 32, 64)
    if not (is_bytes and layout and layout[0][-1:] == (1,) and shape[-1] != DYNAMIC_INDEX):
        return 1
    start = alignment.of_element(buffer, [0] * len(shape)).divisor
    multiples = [start, shape[-1], *(stride or 1 for stride in layout[0][:-1])]
    width = WIDEST_ACCESS // cast(FixedBitwidthType, element).size
    while any(number % width for number in multiples):
        width //= 2
    return width


def _is_fill(write: Transfer) -> bool:
    source = write.vector.owner
    is_splat = (isinstance(source, arith.ConstantOp) and splat_value(source.value) is not None) or (
        isinstance(source, vector.BroadcastOp) and not isinstance(source.source.type, VectorType)
    )
    return (
        is_splat
        and isinstance(write.buffer.type, MemRefType)
        and not isinstance(write.memref_type.element_type, VectorType)
        and not cast(VectorType, write.vector.type).get_num_scalable_dims()
        and write.mask is None
        and not isinstance(write.op.parent_op(), MaskOp)
        and not write.dims_out_of_bounds()
    )


@dataclass(frozen=True)
class _Fill(LoopNest):
    """What vectorisation makes of `linalg.fill`: a write of a vector with one value."""

    write: Transfer

    def counts(self, b: KernelBuilder) -> list[Number]:
        return list(cast(VectorType, self.write.vector.type).get_shape())

    def run(self, b: KernelBuilder, point: Sequence[Number]) -> None:
        source, indices = self.op.operands[0].owner, [*map(b.number, self.write.indices)]
        for dim, index in zip(self.write.view.dims, point, strict=True):
            indices[cast(int, dim)] += index
        if isinstance(source, arith.ConstantOp):
            value = b.constant(cast(Attribute, splat_value(source.value)))
        else:
            value = cast(Operation, source).operands[0]
        self._add(b, memref.StoreOp.get(value, self.write.buffer, b.values(indices)))


@dataclass(frozen=True)
class _Structured(LoopNest):
    view: StructuredView

    @property
    def _independent(self) -> list[int]:
        written = self.view.maps[len(self.view.inputs) :]
        loops = self.view.parallel_loops
        return [loop for loop in loops if all(AffineDimExpr(loop) in m.results for m in written)]

    def counts(self, b: KernelBuilder) -> list[Number]:
        return [self._count(b, loop) for loop in self._independent]

    def run(self, b: KernelBuilder, point: Sequence[Number]) -> None:
        loops = range(len(self.view.iterators))
        outer = dict(zip(self._independent, point, strict=True))
        inner = [loop for loop in loops if loop not in outer]

        def compute(rest: Sequence[Number]) -> None:
            indices = outer | dict(zip(inner, rest, strict=True))
            self._compute(b, b.values([indices[loop] for loop in loops]))

        in_turn(b, [self._count(b, loop) for loop in inner], compute)

    def _count(self, b: KernelBuilder, loop: int) -> Number:
        places = [
            (operand, dim)
            for operand, map in zip(self.op.operands, self.view.maps, strict=True)
            for dim, expr in enumerate(map.results)
            if expr == AffineDimExpr(loop)
        ]
        return _extent(b, places)

    def _compute(self, b: KernelBuilder, point: Sequence[SSAValue]) -> None:
        def subscript(expr: AffineExpr) -> SSAValue:
            if isinstance(expr, AffineDimExpr):
                return point[expr.position]
            return self._add(b, ApplyOp(point, AffineMapAttr(AffineMap(len(point), 0, (expr,)))))[0]

        operands, body, first_output = self.op.operands, self.view.body, len(self.view.inputs)
        places = [[*map(subscript, each.results)] for each in self.view.maps]
        values: dict[SSAValue, SSAValue] = {}
        for argument, operand, indices in zip(body.args, operands, places, strict=True):
            if not isinstance(operand.type, MemRefType):
                values[argument] = operand
            elif argument.uses:
                (values[argument],) = self._add(b, memref.LoadOp.get(operand, indices))
        *steps, end = body.ops
        for step in steps:
            for op in list(b.add(step.clone(values)).walk()):
                if isinstance(op, IndexOp):
                    Rewriter.replace_op(op, [], [point[op.dim.value.data]])
            if isinstance(step, IndexOp):
                values[step.result] = point[step.dim.value.data]
        outputs = zip(end.operands, operands[first_output:], places[first_output:], strict=True)
        for result, buffer, indices in outputs:
            self._add(b, memref.StoreOp.get(values.get(result, result), buffer, indices))
