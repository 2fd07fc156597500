"""How a matrix lies in workgroup memory for TMA and wgmma: in swizzled panels of columns."""

from typing import NamedTuple, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, SSAValue
from xdsl.ir.affine import AffineExpr
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import Congruences, element_bytes
from xgpu.dialects.affine import composed_apply
from xgpu.dialects.hopper import MatrixLayoutAttr
from xgpu.hardware.tensor_maps import SWIZZLE_ROWS
from xgpu.hardware.wgmma import panel_bytes, panel_swizzle
from xgpu.transforms.workgroup_memory.accesses import ThreadAccess, thread_access
from xgpu.transforms.workgroup_memory.swizzling import Swizzler
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul
from xgpu.xdsl_extras.diagnostics import LocatedError

_ROW, _COLUMN = AffineExpr.dimension(0), AffineExpr.dimension(1)
_UNUSED_OFFSET = 16


class Panels(NamedTuple):
    """Once the kernel is spread, the panels of a stage are stacked as one long matrix."""

    rows: int
    number: int
    columns: int
    """Of one panel."""
    element_bytes: int

    @staticmethod
    def of(buffer: SSAValue) -> "Panels":
        (rows, columns), size = (
            cast(MemRefType, buffer.type).get_shape()[-2:],
            element_bytes(buffer),
        )
        panel = size and panel_bytes(columns * size)
        if not (size and panel and isinstance(buffer.owner, memref.AllocOp)) or rows % SWIZZLE_ROWS:
            message = f"needs an allocation with a multiple of {SWIZZLE_ROWS} rows of 32 bytes"
            raise LocatedError.at(next(iter(buffer.uses)).operation, message)
        return Panels(rows, columns * size // panel, panel // size, size)

    @property
    def row_bytes(self) -> int:
        return self.columns * self.element_bytes

    def start(self, first: int, k: int, is_k_major: bool) -> tuple[int, int]:
        """The place of an operand's element. Unless rows run along K, it starts a panel's row."""
        if is_k_major:
            return first + k // self.columns * self.rows, k % self.columns
        return k + first // self.columns * self.rows, 0

    def layout(self, is_k_major: bool) -> MatrixLayoutAttr:
        leading = _UNUSED_OFFSET if is_k_major else self.rows * self.row_bytes
        return MatrixLayoutAttr(
            leading, SWIZZLE_ROWS * self.row_bytes, self.row_bytes, not is_k_major
        )

    def place(self, row: AffineExpr, column: AffineExpr) -> tuple[AffineExpr, AffineExpr]:
        """An element's row and column in the stacked panels, before the swizzle."""
        if self.number == 1:
            return row, column
        return add(row, mul(floordiv(column, self.columns), self.rows)), mod(column, self.columns)


def stack_panels(body: Block, buffer: SSAValue, congruences: Congruences) -> None:
    """Changes the buffer's shape, and leads each thread's own accesses to their elements."""
    panels, type = Panels.of(buffer), cast(MemRefType, buffer.type)
    order = {op: number for number, op in enumerate(body.walk())}
    accesses = sorted(filter(None, map(thread_access, buffer.uses)), key=lambda x: order[x.op])
    divisors = [congruences.of(each.indices[-1]).divisor for each in accesses]
    shape = [type.get_shape()[0], panels.number * panels.rows, panels.columns]
    Rewriter.replace_value_with_new_type(
        buffer, MemRefType(type.element_type, shape, memory_space=type.memory_space)
    )
    swizzler = Swizzler(body, panel_swizzle(panels.row_bytes), panels.element_bytes)
    for access, divisor in zip(accesses, divisors, strict=True):
        if panels.number > 1:
            _move_to_panel(access, panels)
        swizzler.rewrite(access, divisor)


def _move_to_panel(access: ThreadAccess, panels: Panels) -> None:
    moved = [composed_apply(each, access.indices[1:]) for each in panels.place(_ROW, _COLUMN)]
    Rewriter.insert_op(moved, InsertPoint.before(access.op))
    for place, index in enumerate(moved, access.place + 2):
        access.op.operands[place] = index.result
