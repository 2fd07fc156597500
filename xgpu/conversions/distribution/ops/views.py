"""Ops that only move elements about. Most cost nothing: the layout moves instead."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis import insertions, views
from xgpu.analysis.masks import Limit, overhang
from xgpu.analysis.views import shape_of, view_of
from xgpu.conversions.distribution.pieces import Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.conversions.distribution.through_memory import Slab, in_memory
from xgpu.dialects.vector import ExtractStridedSliceOp, ShapeCastOp
from xgpu.hardware.layouts import Digit, Layout, position, row_major
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.strides import row_major_strides


class View(Rule[Operation]):
    """Transposes, slices, broadcasts, and shape casts of unit dimensions."""

    passes_layouts_on = True

    def accepts(self, op: Operation) -> bool:
        return view_of(op) is not None

    def tiling(self, op: Operation, operand: int, tiling: Tiling) -> Tiling | None:
        view = cast(views.View, view_of(op))
        dims = [view.dims.index(x) if x in view.dims else None for x in range(len(view.origin))]
        if any(
            size > 1 and dim is None for size, dim in zip(tiling.block.shape, dims, strict=True)
        ):
            if tiling.role is not None:
                raise Refusal(op, "takes a row or column out of a product")
            return None
        # Threads that hold copies can share out what a broadcast adds, so that stays free.
        grows = prod(shape_of(op.results[0])) > prod(shape_of(view.source))
        if grows and any(digit.dim is None for digit in tiling.block.threads):
            return None
        return tiling.changed(lambda layout: layout.remap(dims, len(view.dims)))

    def step(self, op: Operation, piece: Piece) -> Step:
        return Step(DistributeView, op, [piece.through(cast(views.View, view_of(op)))])


class DistributeView(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        # As in MLIR's output, a shared ldmatrix is taken apart where the tile was.
        if isinstance(taken := inputs[0].owner, ExtractStridedSliceOp):
            return threads.emit(taken.clone())
        return inputs[0]


class Insertion(Rule[Operation]):
    """A piece comes from the part or from the destination, or else from both through a select."""

    passes_layouts_on = True

    def accepts(self, op: Operation) -> bool:
        return insertions.insertion_of(op) is not None

    def tiling(self, op: Operation, operand: int, tiling: Tiling) -> Tiling:
        rank = len(shape_of(op.results[0]))
        dims = range(rank - tiling.piece.rank, rank)
        return tiling.changed(lambda layout: layout.remap(dims, rank))

    def step(self, op: Operation, piece: Piece) -> Step:
        insertion = cast(insertions.Insertion, insertions.insertion_of(op))
        source = self.analysis.insertions.source_of(insertion, piece.origin, piece.layout.shape)
        if source is not None:
            return Step(DistributeView, op, [piece.through(source)])
        if piece.fragment.role is not None:
            shape = "x".join(str(digit.size) for digit in reversed(piece.layout.registers))
            raise Refusal(op, f"joins a {shape} fragment from several parts")
        start = tuple(
            at - offset for at, offset in zip(piece.origin, insertion.offsets, strict=True)
        )
        inputs = [piece.through(insertion.view), piece._replace(value=insertion.dest)]
        return Step(DistributeInsertion, op, inputs, overhang(piece.layout, start, insertion.sizes))


class DistributeInsertion(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: Sequence[Limit],
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        return threads.select(threads.mask_of(choice, cast(VectorType, inputs[0].type)), *inputs)


class Reshape(Rule[ShapeCastOp]):
    """Any other shape cast. Where no layout of the source fits, it is stored and read back."""

    def accepts(self, op: ShapeCastOp) -> bool:
        return self.analysis.scope.is_workgroup

    def step(self, op: ShapeCastOp, piece: Piece) -> Step:
        source = op.operands[0]
        before = _before_reshape(piece, source) or in_memory(self.analysis, op, source)
        return Step(DistributeReshape, op, [before])


class DistributeReshape(DistributionPattern[ShapeCastOp]):
    def build(
        self,
        threads: Threads,
        op: ShapeCastOp,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        if isinstance(inputs[0].type, VectorType):
            return threads.reshape(inputs[0], register_type(piece.fragment).get_shape())
        buffer = threads.once(_reshaped, inputs[0], shape_of(piece.value))
        return Slab.all_of(piece.value).load(threads, buffer, piece)


def _before_reshape(piece: Piece, source: SSAValue) -> Piece | None:
    """The same elements of the source, unless a digit crosses the ends of its rows unevenly."""
    shape, strides = shape_of(source), row_major_strides(shape_of(piece.value))
    units = list(enumerate(row_major_strides(shape)))
    levels: list[list[Digit]] = [[], [], []]
    for level, digits in zip(levels, piece.layout[1:], strict=True):
        for size, along, stride in digits:
            step = 0 if along is None or size == 1 else stride * strides[along]
            level += [] if step else [Digit(size)]
            while step and size > 1:
                dim, unit = next((x for x in units if x[1] <= step), units[0])
                part = min(size, shape[dim] * unit // step)
                if step % unit or part < 2 or size % part:
                    return None
                level.append(Digit(part, dim, step // unit))
                size, step = size // part, step * part
    start = sum(map(int.__mul__, piece.origin, strides))
    layout = Layout(len(shape), *map(tuple, levels))
    origin = position(row_major(shape), start, len(shape))
    before = Piece(source, origin, piece.fragment._replace(layout=layout))
    return None if piece.overhang() or before.overhang() else before


def _reshaped(buffer: SSAValue, shape: tuple[int, ...]) -> Operation:
    old = cast(MemRefType, buffer.type)
    type = MemRefType(old.element_type, shape, memory_space=old.memory_space)
    return memref.ReinterpretCastOp.from_dynamic(buffer, [0], shape, row_major_strides(shape), type)
