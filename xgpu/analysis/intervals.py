"""The least and the greatest value that an index, or an element of a vector of them, can take."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple, cast

from xdsl.dialects import arith, gpu, memref, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, IndexType, IntegerAttr, MemRefType
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from xgpu.analysis.launches import Launches, code_of
from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.gpu import launch_sizes
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.splats import splat_value

_MAX_DEPTH = 32
_LARGEST_SIZE = 2**48
_WRAPS_AT = 2**63


class Interval(NamedTuple):
    least: float = -inf
    greatest: float = inf


def upper_bound(value: SSAValue | int) -> int | None:
    """A number that the index never exceeds, such as the 16 in `min(n - i, 16)`."""
    bound = value if isinstance(value, int) else Intervals().of(value).greatest
    return int(bound) if abs(bound) < 2**31 else None


class Intervals:
    """With `launches` it knows the grids of kernels. No dynamic size exceeds `largest_size`."""

    def __init__(self, launches: Launches | None = None, largest_size: int = _LARGEST_SIZE):
        self._launches, self._any_size = launches, Interval(0, largest_size)
        self._known: dict[SSAValue, Interval] = {}

    def of(self, value: SSAValue, depth: int = 0) -> Interval:
        if (constant := integer_constant(value)) is not None:
            return Interval(constant, constant)
        if value not in self._known:
            if depth > _MAX_DEPTH or element_type_of(value.type) != IndexType():
                return Interval()
            derive = self._of_result if isinstance(value, OpResult) else self._of_argument
            interval = derive(value, depth + 1)
            wraps = any(_WRAPS_AT <= abs(end) < inf for end in interval)
            self._known[value] = Interval() if wraps else interval
        return self._known[value]

    def _of_argument(self, value: SSAValue, depth: int) -> Interval:
        argument = cast(BlockArgument, value)
        owner, place = argument.block.parent_op(), argument.index
        if isinstance(owner, gpu.LaunchOp) and place < 12 and argument.block.prev_block is None:
            return self._of_id(
                owner, "blocks" if place % 6 < 3 else "threads", place % 3, place < 6, depth
            )
        if not isinstance(owner, scf.ForOp) or place or "unsignedCmp" in owner.properties:
            return Interval()
        start, stop, step = (self.of(each, depth) for each in owner.operands[:3])
        last = stop.greatest - 1
        if start.least == start.greatest and 0 < step.least == step.greatest and last < inf:
            last -= (last - start.least) % step.least
        return Interval(start.least, max(last, start.least))

    def _of_id(self, op: Operation, what: str, axis: int, is_id: bool, depth: int) -> Interval:
        """Of a block's or a thread's id, or else of their number."""
        most = inf
        if isinstance(code := code_of(op), gpu.LaunchOp):
            most = self.of(launch_sizes(code)[what][axis], depth).greatest
        elif launches := self._launches:
            sizes = (launches.grid_sizes_at if what == "blocks" else launches.block_sizes_at)(op)
            most = max(inf if (size := each[axis]) is None else size for each in sizes)
        return Interval(0, max(most - 1, 0)) if is_id else Interval(1, max(most, 1))

    def _of_result(self, value: SSAValue, depth: int) -> Interval:
        op = cast(OpResult, value).op
        if op.name == "memref.dim":
            return self._of_extent(*op.operands, depth=depth)
        if op.name in _IDS:
            what, is_id = _IDS[op.name]
            return self._of_id(
                op, what, "xyz".index(cast(gpu.BlockIdOp, op).dimension.data), is_id, depth
            )
        if op.name == "vector.step":
            return Interval(0, shape_of(value)[0] - 1)
        if isinstance(op, arith.ConstantOp) and isinstance(x := splat_value(op.value), IntegerAttr):
            return Interval(x.value.data, x.value.data)
        if op.name in ("vector.broadcast", "tile.to_layout") or view_of(op):
            return self.of(op.operands[0], depth)
        if op.name not in _COMBINE:
            return Interval()
        parts = [self.of(operand, depth) for operand in op.operands]
        if isinstance(attr := op.properties.get("map"), AffineMapAttr):
            parts = [_evaluate(expr, parts, attr.data.num_dims) for expr in attr.data.results]
        return _COMBINE[op.name](*parts)

    def _of_extent(self, buffer: SSAValue, index: SSAValue, *, depth: int) -> Interval:
        shape = buffer.type.get_shape() if isinstance(buffer.type, MemRefType) else ()
        if (dim := integer_constant(index)) not in range(len(shape)):
            return self._any_size
        if shape[cast(int, dim)] != DYNAMIC_INDEX:
            return Interval(*[shape[cast(int, dim)]] * 2)
        if not isinstance(view := buffer.owner, memref.SubviewOp):
            return self._any_size
        return self.of(view.sizes[shape[:dim].count(DYNAMIC_INDEX)], depth)


def _add(a: Interval, b: Interval) -> Interval:
    return Interval(a.least + b.least, a.greatest + b.greatest)


def _multiply(a: Interval, b: Interval) -> Interval:
    ends = [x and y and x * y for x in a for y in b]
    return Interval(min(ends), max(ends))


def _divide(a: Interval, b: Interval, rounds_up: bool = False) -> Interval:
    if b.least <= 0:
        return Interval()
    if (number := b.least) != b.greatest:
        return Interval(min(a.least, 0), max(a.greatest, 0))
    shift = number - 1 if rounds_up else 0
    return Interval(*(end if abs(end) == inf else (end + shift) // number for end in a))


def _remainder(a: Interval, b: Interval) -> Interval:
    return Interval(0, b.greatest - 1) if b.least > 0 else Interval()


def _least(*parts: Interval) -> Interval:
    return Interval(*map(min, zip(*parts, strict=True)))


def _greatest(*parts: Interval) -> Interval:
    return Interval(*map(max, zip(*parts, strict=True)))


def _bounded(
    combine: Callable[..., Interval], least: float = -_WRAPS_AT
) -> Callable[..., Interval]:
    """For an op that may wrap around, or that means something else below `least`."""
    return lambda *parts: (
        combine(*parts) if all(least <= x.least and x.greatest < inf for x in parts) else Interval()
    )


_IDS = {
    "gpu.block_id": ("blocks", True),
    "gpu.grid_dim": ("blocks", False),
    "gpu.thread_id": ("threads", True),
    "gpu.block_dim": ("threads", False),
}
_AFFINE: dict[Kind, Callable[[Interval, Interval], Interval]] = {
    Kind.Add: _add,
    Kind.Mul: _multiply,
    Kind.Mod: _remainder,
    Kind.FloorDiv: _divide,
    Kind.CeilDiv: lambda a, b: _divide(a, b, rounds_up=True),
}
_COMBINE: dict[str, Callable[..., Interval]] = {
    **dict.fromkeys(("affine.apply", "affine.min", "arith.minsi"), _least),
    **dict.fromkeys(("affine.max", "arith.maxsi"), _greatest),
    **dict.fromkeys(("arith.divui", "arith.divsi", "arith.floordivsi"), _bounded(_divide, 0)),
    **dict.fromkeys(("arith.ceildivui", "arith.ceildivsi"), _bounded(_AFFINE[Kind.CeilDiv], 0)),
    **dict.fromkeys(("arith.remui", "arith.remsi"), _bounded(_remainder, 0)),
    "arith.minui": _bounded(_least, 0),
    "arith.maxui": _bounded(_greatest, 0),
    "arith.addi": _bounded(_add),
    "arith.subi": _bounded(lambda a, b: _add(a, Interval(-b.greatest, -b.least))),
    "arith.muli": _bounded(_multiply),
    "arith.select": lambda _, a, b: Interval(_least(a, b).least, _greatest(a, b).greatest),
}


def _evaluate(expr: AffineExpr, operands: Sequence[Interval], dims: int) -> Interval:
    match expr:
        case AffineConstantExpr():
            return Interval(expr.value, expr.value)
        case AffineDimExpr():
            return operands[expr.position]
        case AffineSymExpr():
            return operands[dims + expr.position]
        case _:
            assert isinstance(expr, AffineBinaryOpExpr)
    return _AFFINE[expr.kind](*(_evaluate(side, operands, dims) for side in (expr.lhs, expr.rhs)))
