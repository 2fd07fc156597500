"""Applies the fused elementwise ops to a run of sums, and stores the results."""

from dataclasses import replace

from xdsl.dialects import memref, vector
from xdsl.dialects.arith import AddiOp, ConstantOp
from xdsl.ir import SSAValue

from xgpu.analysis.fusion import Access, Parameter
from xgpu.analysis.fusion.model import Computed, Position, Size, Sum, Term
from xgpu.conversions.linalg_to_gpu.buffers import Buffers, Point
from xgpu.conversions.linalg_to_gpu.products import added
from xgpu.dialects.arith import ExtFOp, TruncFOp
from xgpu.dialects.vector import StepOp
from xgpu.transforms.kernel_builder import vector_type
from xgpu.xdsl_extras.definition.op_extension import widen
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_type_of


def finish(buffers: Buffers, sums: SSAValue, point: Point, loop: int, count: int) -> None:
    """The run lies along the loop, and is in bounds either whole or not at all."""
    with buffers.b.only_if(buffers.contains(point)):
        inside = replace(buffers, ragged=frozenset())
        run = _Run(inside, sums, point, loop, count)
        for term in buffers.fused.terms:
            run.values[term] = run.compute(term)
        for access, term in buffers.fused.stores:
            inside.store(run.values[term], access, point, loop, count)


class _Run:
    def __init__(self, buffers: Buffers, sums: SSAValue, point: Point, loop: int, count: int):
        self._b, self._buffers, self._sums = buffers.b, buffers, sums
        self._point, self._loop, self._count = point, loop, count
        self.values: dict[Term, SSAValue] = {}

    def compute(self, term: Term) -> SSAValue:
        b, buffers = self._b, self._buffers
        match term:
            case Access():
                return buffers.load(term, self._point, self._loop, self._count)
            case Parameter():
                return self._splat(buffers.values[term])
            case Size(buffer, dim):
                return self._splat(b.add(memref.DimOp(buffers.values[buffer], b.value(dim))).result)
            case Position(loop):
                first = self._splat(b.value(0 if loop is None else self._point[loop]))
                if loop != self._loop:
                    return first
                return b.add(AddiOp(first, b.add(StepOp(self._count)))).result
            case Sum():
                return self._total(term)
            case Computed(ConstantOp() as op):
                return self._splat(b.constant(op.value))
            case Computed(op, operands):
                copy = op.create(
                    operands=[self.values[operand] for operand in operands],
                    result_types=[vector_type(element_type_of(op.result_types[0]), self._count)],
                    properties=dict(op.properties),
                )
                widen(copy)  # Some stock ops cannot print vectors.
                inherit_span(copy, op)
                return b.add(copy).results[0]

    def _splat(self, scalar: SSAValue) -> SSAValue:
        return self._b.add(vector.BroadcastOp(scalar, vector_type(scalar.type, self._count))).vector

    def _total(self, term: Sum) -> SSAValue:
        b, total = self._b, self._sums
        is_narrower = term.type != self._buffers.fused.accumulator
        if term.initial is not None:
            initial = self.values[term.initial]
            if is_narrower:
                initial = b.add(ExtFOp(initial, total.type)).result
            total = added(b, initial, total)
        if is_narrower:
            total = b.add(TruncFOp(total, vector_type(term.type, self._count))).result
        return total
