"""Rewrites the accesses to a buffer so that they find its elements where a swizzle puts them.

The XOR only touches an index's low bits. What is left of a constant offset is added afterwards,
where it becomes an immediate, so a loop's accesses share a few bases that are computed before it.
"""

from collections.abc import Callable, Sequence
from math import gcd
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import affine, arith, gpu, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyDenseElement,
    IntegerAttr,
    VectorType,
    i64,
)
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.gpu import ThreadIdOp
from xgpu.dialects.vector import ExtractStridedSliceOp, InsertStridedSliceOp, LoadOp, StoreOp
from xgpu.hardware.banks import LINE, Swizzle
from xgpu.transforms.workgroup_memory.accesses import Index, ThreadAccess, index_of
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.splats import dense_attr


class Swizzler:
    """For one buffer. Give it the accesses in the order of the text."""

    def __init__(self, body: Block, swizzle: Swizzle, element_bytes: int):
        self._body, self._swizzle, self._size = body, swizzle, element_bytes
        self._unit = swizzle.unit // element_bytes
        self._shared: dict[tuple[object, ...], SSAValue] = {}

    def rewrite(self, access: ThreadAccess, column_divisor: int) -> None:
        """An access that may cross the end of a unit is split."""
        op, (*leading, column) = access.op, access.indices
        part = gcd(access.width, self._unit, column_divisor)
        row = index_of(leading[-1] if self._swizzle.rows else column)
        b, buffer, start = (
            Builder(InsertPoint.before(op)),
            op.operands[access.place],
            index_of(column),
        )
        b.operation_insertion_handler.append(lambda new: inherit_span(new, op))
        offsets = range(0, access.width, part)
        columns = [self._column(b, op, row, start, offset) for offset in offsets]
        alignment = IntegerAttr(gcd(alignment_of(op) or 1, part * self._size), i64)

        def insert(new: Operation) -> Operation:
            if alignment_of(op):
                new.properties["alignment"] = alignment
            return new if new is op else b.insert(new)

        if part == access.width:
            insert(op).operands[access.place + len(access.indices)] = columns[0]
        elif isinstance(op, vector.StoreOp):
            for offset, column in zip(offsets, columns, strict=True):
                piece = b.insert(ExtractStridedSliceOp(op.vector, [offset], [part]))
                insert(StoreOp(piece.results[0], buffer, [*leading, column]))
            Rewriter.erase_op(op)
        else:
            type = cast(VectorType[AnyDenseElement], op.results[0].type)
            whole: Operation = b.insert(arith.ConstantOp(dense_attr(type, bytes(self._size))))
            for offset, column in zip(offsets, columns, strict=True):
                load = LoadOp(buffer, [*leading, column], VectorType(type.element_type, [part]))
                piece = insert(load).results[0]
                whole = b.insert(InsertStridedSliceOp(piece, whole.results[0], [offset]))
            Rewriter.replace_op(op, [], whole.results)

    def _column(self, b: Builder, op: Operation, row: Index, start: Index, offset: int) -> SSAValue:
        _, rows, phases = self._swizzle
        high, low = divmod(start.constant + offset, span := self._unit * phases)
        if not rows:
            row, rows = row._replace(constant=row.constant + offset), LINE // self._size
        phase = mod(floordiv(add(row.expr, row.constant % (rows * phases)), rows), phases)
        # What depends on the thread alone is made once, outside every loop and branch.
        is_shared = not any((*row.operands, *start.operands))
        top = cast(Operation, self._body.find_ancestor_op_in_block(op))
        outer = Builder(InsertPoint.before(top)) if is_shared else b

        def once(make: Callable[..., Operation], *arguments: object) -> SSAValue:
            if not is_shared:
                return b.insert(make(*arguments)).results[0]
            if (key := (make, *arguments)) not in self._shared:
                self._shared[key] = outer.insert(make(*arguments)).results[0]
            return self._shared[key]

        def evaluate(expr: AffineExpr, operands: Sequence[SSAValue | None]) -> SSAValue:
            values = (each or once(ThreadIdOp, gpu.DimensionEnum.X) for each in operands)
            return once(_apply, expr, *values)

        flips = evaluate(mul(phase, self._unit), row.operands)
        base = once(arith.XOrIOp, evaluate(add(start.expr, low), start.operands), flips)
        return (
            b.insert(arith.AddiOp(base, once(index_constant, high * span))).result if high else base
        )


def _apply(expr: AffineExpr, *operands: SSAValue) -> Operation:
    return affine.ApplyOp(operands, AffineMapAttr(AffineMap(len(operands), 0, (expr,))))
