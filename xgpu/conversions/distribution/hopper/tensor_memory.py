"""`tile.tmem_read` and `tile.tmem_write`. Each subgroup moves its own 16 rows of each block."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IntegerAttr,
    UnrealizedConversionCastOp,
    VectorType,
    i32,
)
from xdsl.dialects.vector import BitcastOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.conversions.distribution.pieces import Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.scope import Scope
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects import vector
from xgpu.dialects.nvvm import tcgen05
from xgpu.dialects.tile.tensor_memory import TmemMmaOp, TmemReadOp, TmemWriteOp, matrix_in
from xgpu.hardware.layouts import Digit, merged
from xgpu.hardware.tensor_memory import (
    COLUMN_BYTES,
    QUARTERS,
    SUBGROUP_ROWS,
    block_layout,
    column_of,
)
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.shapes import element_bytes

_K_BYTES = 32


def pointer_from(address: SSAValue, type: Attribute = tcgen05.TENSOR_POINTER) -> Operation:
    return llvm.IntToPtrOp.build(operands=[address], result_types=[type])


def _is_operand(place: SSAValue) -> bool:
    return any(isinstance(x.operation, TmemMmaOp) and x.index == 0 for x in place.uses)


def _tiling(op: TmemReadOp | TmemWriteOp, scope: Scope) -> Tiling:
    """A piece of an accumulator is a block, and one of an A what one instruction reads of that."""
    (m, n), size = matrix_in(op.place).get_shape(), element_bytes(matrix_in(op.place))
    is_operand, rows = _is_operand(op.place), scope.subgroups * SUBGROUP_ROWS
    fits = n * size % _K_BYTES == 0 and (is_operand or size == COLUMN_BYTES)
    if scope.subgroups not in (QUARTERS, 2 * QUARTERS) or m % rows or not fits:
        raise Refusal(op, f"has a matrix that {scope.subgroups} subgroups cannot share")
    width, run = (_K_BYTES // size, COLUMN_BYTES // size) if is_operand else (n, 2)
    piece = block_layout(scope.subgroups, width, run)
    more = merged([Digit(n // width, 1, width), Digit(m // rows, 0, rows)])
    return Tiling(piece, piece._replace(registers=(*piece.registers, *more)))


class TmemRead(Rule[TmemReadOp]):
    def own_tiling(self, op: TmemReadOp) -> Tiling:
        if _is_operand(op.place):
            raise Refusal(op, "reads the A of a product")
        return _tiling(op, self.analysis.scope)

    def step(self, op: TmemReadOp, piece: Piece) -> Step:
        return Step(DistributeRead, op)


class TmemWrite(Rule[TmemWriteOp]):
    def roots(self, op: TmemWriteOp) -> list[Step]:
        return [Step(DistributeWrite, op, _tiling(op, self.analysis.scope).pieces(op.value))]


class DistributeRead(DistributionPattern[TmemReadOp]):
    def build(
        self,
        threads: Threads,
        op: TmemReadOp,
        piece: Piece,
        choice: Any,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        type, shape = register_type(piece.fragment), tcgen05.AccessShape.SHAPE_16X256B
        words = threads.zeros(VectorType(i32, [type.element_count()]))
        for first, count, address in _parts(threads, op.place, piece):
            part = threads.emit(tcgen05.LoadOp(address, shape, count))
            is_whole = part.type == words.type
            words = part if is_whole else threads.emit(_inserted(part, words, first))
        _finish(threads, tcgen05.WaitKind.LOAD)
        words = threads.reshape(words, type.get_shape())
        return words if words.type == type else threads.emit(arith.BitcastOp(words, type))


class DistributeWrite(DistributionPattern[TmemWriteOp]):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        assert isinstance(op, TmemWriteOp)
        threads, shapes = self.distribution.threads(rewriter, op), tcgen05.AccessShape
        shape = shapes.SHAPE_16X128B if _is_operand(op.place) else shapes.SHAPE_16X256B
        [(_, step)] = self.distribution.take_work(op, type(self))
        for piece in step.inputs:
            words = _as_words(threads, self.distribution.value_of(piece), _words_in(piece))
            for first, count, address in _parts(threads, op.place, piece):
                part = threads.emit(vector.ExtractStridedSliceOp(words, [first], [count]))
                threads.builder.insert(tcgen05.StoreOp(address, shape, part))
        _finish(threads, tcgen05.WaitKind.STORE)
        self.distribution.replace(op)


def _words_in(piece: Piece) -> int:
    type = register_type(piece.fragment)
    return type.element_count() * cast(FixedBitwidthType, type.element_type).size // COLUMN_BYTES


def _as_words(threads: Threads, registers: SSAValue, count: int) -> SSAValue:
    flat = threads.reshape(registers, [cast(VectorType, registers.type).element_count()])
    words = VectorType(i32, [count])
    return flat if flat.type == words else threads.emit(BitcastOp(flat, words))


def _inserted(part: SSAValue, whole: SSAValue, first: int) -> Operation:
    return vector.InsertStridedSliceOp(part, whole, [first])


def _parts(threads: Threads, place: SSAValue, piece: Piece) -> Iterator[tuple[int, int, SSAValue]]:
    """An instruction moves a power of two of registers. Gives the first, how many, and where to.

    The cast of the matrix stands for the address of the subgroup's first lane in it.
    """
    own = threads.remembered((place,), lambda: UnrealizedConversionCastOp.get([place], [i32]))
    width, size = matrix_in(place).get_shape()[1], element_bytes(matrix_in(place))
    start = column_of(piece.origin[0], piece.origin[1], width, size, threads.scope.subgroups)
    first, total = 0, _words_in(piece)
    while first < total:
        count = min(1 << (total - first).bit_length() - 1, tcgen05.MOST_REGISTERS)
        # Sixteen rows take half of the lanes' registers each, so a register stands for two columns.
        column = threads.emit(arith.ConstantOp(IntegerAttr(start + 2 * first, i32)))
        address = threads.emit(arith.AddiOp(own, column))
        yield first, count, threads.emit(pointer_from(address))
        first += count


def _finish(threads: Threads, kind: tcgen05.WaitKind) -> None:
    threads.builder.insert(tcgen05.WaitOp(kind))
    threads.builder.insert(tcgen05.FenceOp(tcgen05.FenceKind.BEFORE))
