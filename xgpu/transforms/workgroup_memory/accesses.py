"""The loads and stores with which each thread reaches its own part of a workgroup buffer."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import gcd
from typing import NamedTuple, cast

from xdsl.dialects import affine, gpu, memref, scf, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue, Use
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineExpr

from xgpu.analysis.congruence import element_bytes
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.nvgpu import DeviceAsyncCopyOp, LdMatrixOp
from xgpu.hardware.banks import LaneAccess
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.transforms.workgroup_memory.placement import type_of
from xgpu.xdsl_extras.affine.expressions import substitute
from xgpu.xdsl_extras.constants import integer_constant

_ROWS_IN_A_MATRIX = 8
_ITERATIONS = 16
"""What a loop is taken to run."""


class ThreadAccess(NamedTuple):
    op: Operation
    place: int
    """Of the buffer among the op's operands. The indices follow it."""
    width: int
    """In elements."""

    @property
    def indices(self) -> Sequence[SSAValue]:
        rank = type_of(self.op.operands[self.place]).get_num_dims()
        return self.op.operands[self.place + 1 :][:rank]

    @property
    def can_split(self) -> bool:
        return isinstance(self.op, vector.LoadOp | vector.StoreOp)


class Index(NamedTuple):
    """`expr + constant`. The expression's dimensions are the operands; None is the thread's id."""

    expr: AffineExpr
    operands: tuple[SSAValue | None, ...]
    constant: int


def thread_access(use: Use) -> ThreadAccess | None:
    width = _width(use, element_bytes(use.operation.operands[use.index]) or 1)
    return ThreadAccess(use.operation, use.index, width) if width else None


def thread_accesses(buffer: SSAValue) -> list[ThreadAccess] | None:
    """None unless those are all of its uses, and some index is affine in the thread's id."""
    uses = [use for use in buffer.uses if not isinstance(use.operation, memref.DeallocOp)]
    if len(accesses := list(filter(None, map(thread_access, uses)))) < len(uses):
        return None
    indices = (index_of(index) for access in accesses for index in access.indices)
    return accesses if any(None in index.operands for index in indices) else None


def lane_accesses(
    buffer: SSAValue, accesses: Sequence[ThreadAccess], lanes: int
) -> Counter[LaneAccess]:
    """What the first subgroup does, and how often. Accesses a constant apart count as the same."""
    size, shape = element_bytes(buffer) or 1, type_of(buffer).get_shape()
    counts = Counter[LaneAccess]()
    for access in accesses:
        op, width = access.op, access.width * size
        is_matrix = isinstance(op, LdMatrixOp)
        active = _ROWS_IN_A_MATRIX * op.num_tiles.value.data if is_matrix else lanes
        *leading, columns = (_in_lanes(*index_of(x)[:2], active) for x in access.indices)
        rows = [0] * active
        for extent, values in zip(shape, leading, strict=False):
            rows = [row * extent + value for row, value in zip(rows, values, strict=True)]
        part = gcd(width, alignment_of(op) or size, WIDEST_ACCESS) if access.can_split else width
        starts = tuple(zip(rows, (column * size for column in columns), strict=True))
        is_read = is_matrix or isinstance(op, vector.LoadOp | memref.LoadOp)
        counts[LaneAccess(starts, part, is_read, access.can_split)] += width // part * _times(op)
    return counts


def index_of(value: SSAValue) -> Index:
    if (constant := integer_constant(value)) is not None:
        return Index(AffineExpr.constant(0), (), constant)
    expr, operands = AffineExpr.dimension(0), [value]
    if isinstance(op := value.owner, affine.ApplyOp) and op.map.data.results[0].is_pure_affine():
        map, operands = op.map.data, op.operands
        symbols = [AffineExpr.dimension(each) for each in range(map.num_dims, len(operands))]
        expr = substitute(map.results[0], (), symbols)
    operands = tuple(None if _is_thread_id(each) else each for each in operands)
    match expr:
        case AffineBinaryOpExpr(AffineBinaryOpKind.Add, rest, AffineConstantExpr(constant)):
            return Index(rest, operands, constant)
        case _:
            return Index(expr, operands, 0)


def _width(use: Use, size: int) -> int:
    """0 for any other use."""
    match op := use.operation:
        case memref.LoadOp() | memref.StoreOp():
            return int(use.index == isinstance(op, memref.StoreOp))
        case vector.LoadOp() | vector.StoreOp():
            type = cast(VectorType, (*op.results, *op.operands)[0].type)
            return type.element_count() if type.get_num_dims() == 1 else 0
        case LdMatrixOp():
            return WIDEST_ACCESS // size
        case DeviceAsyncCopyOp():
            return op.dst_elements.value.data if use.index == 0 else 0
        case _:
            return 0


def _is_thread_id(value: SSAValue) -> bool:
    return isinstance(op := value.owner, gpu.ThreadIdOp) and op.dimension.data == "x"


def _in_lanes(expr: AffineExpr, operands: Sequence[SSAValue | None], lanes: int) -> Sequence[int]:
    return _evaluated(expr, tuple(each is None for each in operands), lanes)


@lru_cache(maxsize=256)
def _evaluated(expr: AffineExpr, is_thread: tuple[bool, ...], lanes: int) -> Sequence[int]:
    """Any other operand is taken to be 0. That can only cost speed."""
    return [expr.eval([lane * each for each in is_thread], ()) for lane in range(lanes)]


def _times(op: Operation) -> int:
    parent = op.parent_op()
    if parent is None or isinstance(parent, gpu.FuncOp | gpu.LaunchOp):
        return 1
    is_loop = isinstance(parent, scf.ForOp | scf.WhileOp | affine.ForOp)
    return _times(parent) * (_ITERATIONS if is_loop else 1)
