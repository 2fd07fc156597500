"""Turns the other ops through which lanes share values into `gpu.shuffle`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import cast

from xdsl.dialects import arith, scf, vector
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerType, VectorType, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.dialects.gpu import (
    LaneIdOp,
    RotateOp,
    ShuffleMode,
    ShuffleOp,
    SubgroupBroadcastOp,
    WarpExecuteOnLane0Op,
)
from xgpu.dialects.gpu.lanes import lanes_along
from xgpu.dialects.vector import ExtractStridedSliceOp, InsertStridedSliceOp, ShapeCastOp
from xgpu.transforms.gpu_rewrite.convergence import Convergence
from xgpu.transforms.gpu_rewrite.emitter import Emitter
from xgpu.transforms.subgroup_barriers import subgroup_barrier
from xgpu.xdsl_extras.diagnostics import LocatedError


@dataclass(frozen=True)
class ExpandRotate(RewritePattern):
    subgroup_size: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: RotateOp, rewriter: PatternRewriter) -> None:
        emit, width = Emitter(), op.width.value.data
        _check_width(op, width, self.subgroup_size)
        ahead = emit(arith.AddiOp(_lane(emit), emit.constant(op.offset.value.data)))
        source = emit(arith.AndIOp(ahead, emit.constant(width - 1)))
        emit.add(shuffle := ShuffleOp(op.value, source, emit.constant(width), ShuffleMode.IDX))
        emit.replace(op, shuffle.results, rewriter)


@dataclass(frozen=True)
class ExpandBroadcast(RewritePattern):
    """Where all lanes are proved to be active. The others are left to the vendor."""

    subgroup_size: int
    convergence: Convergence = field(default_factory=Convergence)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SubgroupBroadcastOp, rewriter: PatternRewriter) -> None:
        if self.convergence.holds_at(op) and _holds_numbers(op.src.type):
            emit = Emitter()
            source = op.lane or emit.constant(0)
            emit.replace(op, [_read(emit, op.src, source, self.subgroup_size)], rewriter)


@dataclass(frozen=True)
class ExpandWarpExecute(RewritePattern):
    """Values go to and from the first lane by shuffles, so it needs no memory."""

    subgroup_size: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: WarpExecuteOnLane0Op, rewriter: PatternRewriter) -> None:
        _check_width(op, op.warp_size.value.data, self.subgroup_size)
        emit, body = Emitter(), op.body.block
        end = cast(Operation, body.last_op)
        for type in (*op.args.types, *op.result_types):
            if not _holds_numbers(type):
                raise LocatedError.at(op, f"'{op.name}' op cannot pass a '{type}' between lanes")
        member = emit(arith.IndexCastOp(op.laneid, i32))
        first = emit(arith.SubiOp(_lane(emit), member))
        wholes = [
            self._gathered(emit, part, type, first)
            for part, type in zip(op.args, body.arg_types, strict=True)
        ]
        types = end.operand_types
        otherwise = Region(Block([scf.YieldOp(*(_zeros(emit, type) for type in types))]))
        Rewriter.replace_op(end, scf.YieldOp(*end.operands))
        Rewriter.inline_block(body, InsertPoint.at_end(then := Block()), wholes)
        is_first = emit(arith.CmpiOp(member, emit.constant(0), "eq"))
        branch = scf.IfOp(is_first, types, Region(then), otherwise)
        for each in (*subgroup_barrier(None), branch, *subgroup_barrier(None)):
            emit.add(each)
        parts = [
            _own_part(emit, _read(emit, whole, first, self.subgroup_size), type, member)
            for whole, type in zip(branch.results, op.result_types, strict=True)
        ]
        emit.replace(op, parts, rewriter)

    def _gathered(
        self, emit: Emitter, part: SSAValue, type: Attribute, first: SSAValue
    ) -> SSAValue:
        if type == part.type:
            return part
        whole = _zeros(emit, type)
        for member, corner in enumerate(_corners(type, part.type)):
            source = emit(arith.AddiOp(first, emit.constant(member)))
            theirs = _read(emit, part, source, self.subgroup_size)
            whole = emit(InsertStridedSliceOp(theirs, whole, corner))
        return whole


def _own_part(emit: Emitter, whole: SSAValue, type: Attribute, member: SSAValue) -> SSAValue:
    if type == whole.type:
        return whole
    shape = cast(VectorType, type).get_shape()
    own, *others = (
        emit(ExtractStridedSliceOp(whole, corner, shape)) for corner in _corners(whole.type, type)
    )
    for number, part in enumerate(others, 1):
        is_own = emit(arith.CmpiOp(member, emit.constant(number), "eq"))
        own = emit(arith.SelectOp(is_own, part, own))
    return own


def _corners(whole: Attribute, part: Attribute) -> list[Sequence[int]]:
    """Where the part of each lane starts."""
    sides = zip(lanes_along(whole, part), cast(VectorType, part).get_shape(), strict=True)
    return list(product(*(range(0, lanes * size, size) for lanes, size in sides)))


def _read(emit: Emitter, value: SSAValue, lane: SSAValue, width: int) -> SSAValue:
    """A shuffle takes vectors of one dimension only."""
    type = value.type
    if isinstance(type, VectorType) and type.get_num_dims() != 1:
        flat = emit(ShapeCastOp(value, VectorType(type.element_type, [type.element_count()])))
        return emit(ShapeCastOp(_read(emit, flat, lane, width), type))
    return emit(ShuffleOp(value, lane, emit.constant(width), ShuffleMode.IDX))


def _zeros(emit: Emitter, type: Attribute) -> SSAValue:
    if isinstance(type, VectorType):
        return emit(vector.BroadcastOp(_zeros(emit, type.element_type), type))
    if isinstance(type, IntegerType | IndexType):
        return emit.constant(0, type)
    return emit(arith.ConstantOp(FloatAttr(0.0, cast(AnyFloat, type))))


def _holds_numbers(type: Attribute) -> bool:
    element = type.element_type if isinstance(type, VectorType) else type
    return isinstance(element, IntegerType | IndexType | AnyFloat)


def _lane(emit: Emitter) -> SSAValue:
    return emit(arith.IndexCastOp(emit(LaneIdOp()), i32))


def _check_width(op: Operation, width: int, lanes: int) -> None:
    if width > lanes:
        message = f"'{op.name}' op spans {width} lanes, but a subgroup has {lanes}"
        raise LocatedError.at(op, message)
