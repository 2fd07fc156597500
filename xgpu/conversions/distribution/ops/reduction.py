"""`vector.multi_reduction`: in each thread, then across lanes, and then across subgroups."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.access import Access, load, store
from xgpu.conversions.distribution.pieces import Piece, Step, Tiling, element_of, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.gpu import ShuffleMode
from xgpu.dialects.vector import MaskOp, MultiDimReductionOp
from xgpu.hardware.layouts import Digit, Digits, Layout, count
from xgpu.transforms.combining import combining_op, neutral_element
from xgpu.xdsl_extras.refusals import Refusal

_MAX_PARTS = 2048
"""How many partial results the subgroups hand each other at once."""


class _Parts(NamedTuple):
    reduction: MultiDimReductionOp
    sources: Sequence[Piece]
    """The step's first inputs. Their masks follow, if there are any, and then the accumulator."""


class Reduction(Rule[Operation]):
    def accepts(self, op: Operation) -> bool:
        return isinstance(_inner(op), MultiDimReductionOp)

    def tiling(self, op: Operation, operand: int, tiling: Tiling) -> Tiling | None:
        reduction = cast(MultiDimReductionOp, _inner(op))
        if tiling.role is not None:
            raise Refusal(reduction, "uses a product, and cannot take it as a fragment")
        is_source = self.analysis.tilings.get(reduction.source) is tiling
        if not (is_source and isinstance(reduction.acc.type, VectorType)):
            return None
        dims = reduction.reduction_dims.get_values()
        return _meeting_once(reduction, tiling).changed(lambda layout: layout.drop(dims))

    def fix_tiling(self, op: Operation) -> None:
        """Of a source that is free, and so of the result. Call it once all others are fixed."""
        source, tilings = _inner(op).operands[0], self.analysis.tilings
        tilings.fix(source, tilings.for_memory(source))

    def step(self, op: Operation, piece: Piece) -> Step:
        if op.results[0] not in self.analysis.tilings:
            raise Refusal(op, "gives a vector that cannot be made as a fragment")
        return self._step(op, piece.origin, [piece.of(_inner(op).operands[1])])

    def roots(self, op: Operation) -> list[Step]:
        return [] if isinstance(op.results[0].type, VectorType) else [self._step(op, (), [])]

    def _step(self, op: Operation, origin: tuple[int, ...], acc: Sequence[Piece]) -> Step:
        reduction = cast(MultiDimReductionOp, _inner(op))
        scalars = [each for each in reduction.operands if not isinstance(each.type, VectorType)]
        self.analysis.require_uniform(op, scalars)
        tiling = _meeting_once(reduction, self.analysis.tilings.for_memory(reduction.source))
        sources = tiling.pieces(reduction.source, origin, reduction.reduction_dims.get_values())
        masks = [each.of(op.mask) for each in sources] if isinstance(op, MaskOp) else []
        return Step(DistributeReduction, op, [*sources, *masks, *acc], _Parts(reduction, sources))


class DistributeReduction(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: _Parts,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        reduction, sources = choice
        layout, dims = sources[0].layout, reduction.reduction_dims.get_values()
        kind, element = reduction.kind.data, element_of(reduction.source)
        type = VectorType(element, [count(layout.drop(dims).registers)])
        is_scalar = not isinstance(reduction.acc.type, VectorType)
        acc = (
            threads.emit(vector.BroadcastOp(reduction.acc, type))
            if is_scalar
            else threads.reshape(inputs[-1], type.get_shape())
        )
        # A minimum may count its accumulator any number of times, so it needs no neutral element.
        neutral = neutral_element(kind, element)
        total = start = acc
        if neutral is not None:
            total = start = threads.emit(
                vector.BroadcastOp(threads.once(arith.ConstantOp, neutral), type)
            )
        for number, source in enumerate(sources):
            mask = inputs[len(sources) + number] if isinstance(op, MaskOp) else None
            total = _in_thread(threads, reduction, source, inputs[number], mask, total)
        for place, digit in enumerate(layout.lanes):
            for bit in range(digit.size.bit_length() - 1) if digit.dim in dims else ():
                other = threads.shuffle(total, count(layout.lanes[:place]) << bit, ShuffleMode.XOR)
                total = threads.emit(combining_op(kind, total, other))
        if _crosses_subgroups(layout, dims):
            parts = _of_all_subgroups(threads, layout, dims, total)
            total = threads.emit(MultiDimReductionOp(parts, start, [1], kind))
        if neutral is not None:
            total = threads.emit(combining_op(kind, acc, total))
        if is_scalar:
            return threads.emit(vector.ExtractOp(total, [0], element))
        return threads.reshape(total, register_type(piece.fragment).get_shape())


def _inner(op: Operation) -> Operation:
    return (op.masked_op or op) if isinstance(op, MaskOp) else op


def _crosses_subgroups(layout: Layout, dims: Sequence[int]) -> bool:
    return count(digit for digit in layout.subgroups if digit.dim in dims) > 1


def _meeting_once(reduction: MultiDimReductionOp, tiling: Tiling) -> Tiling:
    """Subgroups meet at a barrier for each piece of the result, so it had better be one piece."""
    dims, own = reduction.reduction_dims.get_values(), tiling.piece.registers
    if not _crosses_subgroups(tiling.piece, dims):
        return tiling
    others = tiling.block.repeated(shape_of(reduction.source)).registers[len(own) :]
    own += tuple(digit for digit in others if digit.dim not in dims)
    piece = tiling.piece._replace(registers=own)
    if prod(piece.drop(dims).shape) * count(piece.subgroups) > _MAX_PARTS:
        return tiling
    reduced = tuple(digit for digit in others if digit.dim in dims)
    return Tiling(piece, piece._replace(registers=own + reduced))


def _in_thread(
    threads: Threads,
    reduction: MultiDimReductionOp,
    source: Piece,
    registers: SSAValue,
    mask: SSAValue | None,
    total: SSAValue,
) -> SSAValue:
    """The registers get a dimension for each digit, and those of reduced dimensions are reduced."""
    digits = (*source.layout.registers, Digit(1))[::-1]
    shape, dims = [digit.size for digit in digits], reduction.reduction_dims.get_values()
    if limits := source.overhang():
        inside = threads.mask_of(limits, cast(VectorType, registers.type))
        mask = inside if mask is None else threads.emit(arith.AndIOp(mask, inside))
    kept = [digit.size for digit in digits if digit.dim not in dims]
    reduced = [place for place, digit in enumerate(digits) if digit.dim in dims]
    operands = threads.reshape(registers, [*shape, 1]), threads.reshape(total, kept)
    op = MultiDimReductionOp(*operands, [*reduced, len(shape)], reduction.kind.data)
    op = op if mask is None else MaskOp(threads.reshape(mask, [*shape, 1]), op)
    return threads.reshape(threads.emit(op), shape_of(total))


def _of_all_subgroups(
    threads: Threads, layout: Layout, dims: Sequence[int], total: SSAValue
) -> SSAValue:
    """A table has a row for each result and a column for each subgroup. All read a whole row."""
    size = shape_of(total)[0]
    reach = [size, 1]

    def in_table(digits: Digits, columns: bool) -> Digits:
        placed: list[Digit] = []
        for digit in digits:
            dim = int(digit.dim in dims)
            if digit.dim is None or (dim and not columns):
                placed.append(Digit(digit.size))
            else:
                placed.append(Digit(digit.size, dim, reach[dim]))
                reach[dim] *= digit.size
        return tuple(placed)

    own = Layout(
        2, (Digit(size, 0, 1),), in_table(layout.lanes, False), in_table(layout.subgroups, True)
    )
    table = threads.allocate(element_of(total), reach)
    store(threads, threads.reshape(total, [1, size]), table, [None] * 2, Access((0, 0), own))
    threads.barrier()
    rows = own.remap((0, None), 2)._replace(registers=(Digit(reach[1], 1, 1), *own.registers))
    type = VectorType(element_of(total), [size, reach[1]])
    return load(threads, table, [None] * 2, Access((0, 0), rows), type)
