"""A sort as a bitonic network: the host launches one generic for each step.

The first step of each stage mirrors its run. So every comparison puts the smaller element first,
and a row needs no padding to a power of two.
"""

from collections.abc import Callable, Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Block, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from xgpu.dialects.arith import CmpiOp, IndexCastOp, SelectOp
from xgpu.dialects.scf import ForOp
from xgpu.dialects.tm_tensor import SortOp
from xgpu.transforms.linalg.builder import GenericBuilder, Output
from xgpu.transforms.linalg.decomposition.values import generated
from xgpu.transforms.linalg.sizes import Size, SizedPattern, add, compare, empty, index, tensor_type

_MOST_STAGES = 62

Body = Callable[[Builder, SSAValue, Sequence[SSAValue]], Sequence[SSAValue]]


class Sort(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SortOp, rewriter: PatternRewriter) -> None:
        sizes, dim = self.sizes.all(op.outputs[0]), op.dimension.value.data
        if 0 in sizes:
            return rewriter.replace(op, [], op.outputs)

        def place(b: GenericBuilder) -> SSAValue:
            return b.add(IndexCastOp(b.index(b.point[dim]), i64))

        def stage(host: Builder, number: SSAValue, rows: Sequence[SSAValue]) -> Sequence[SSAValue]:
            half = _power_of_two(host, number)
            mirror = index(host, add(host, add(host, half, half), -1))

            def step(b: Builder, count: SSAValue, rows: Sequence[SSAValue]) -> Sequence[SSAValue]:
                distance = b.insert(arith.ShRUIOp(half, count))
                mask = b.insert(SelectOp(compare(b, count, "eq", 0), mirror, distance)).result
                return _exchanged(GenericBuilder(b, sizes), op, rows, mask)

            return _loop(host, add(host, number, 1), rows, step)

        places = generated(rewriter, tensor_type(i64, sizes), sizes, place)
        rows = _loop(rewriter, _stages(rewriter, sizes[dim]), [*op.outputs, places], stage)
        return rewriter.replace(op, [], rows[:-1])


def _exchanged(
    b: GenericBuilder, op: SortOp, rows: Sequence[SSAValue], mask: SSAValue
) -> Sequence[SSAValue]:
    """The last of the rows has each element's place at the start, which breaks ties."""
    dim, point = op.dimension.value.data, list(b.point)
    own = b.index(point[dim])
    partner = b.add(arith.XOrIOp(own, mask))
    partner = b.add(SelectOp(b.add(CmpiOp(partner, b.index(b.sizes[dim]), "ult")), partner, own))
    point[dim] = b.subscript(partner)
    mine, theirs = ([b.read(row, at) for row in rows] for at in (b.point, point))
    forwards, backwards = _may_precede(b, op, mine, theirs), _may_precede(b, op, theirs, mine)
    is_tie = b.add(CmpiOp(forwards, backwards, "eq"))
    precedes = b.add(SelectOp(is_tie, b.add(CmpiOp(mine[-1], theirs[-1], "slt")), forwards))
    stays = b.add(CmpiOp(precedes, b.add(CmpiOp(own, partner, "ult")), "eq"))
    identity = AffineMap.identity(len(point))
    outputs = [
        Output(b.add(SelectOp(stays, x, y)), empty(b.host, row.type, b.sizes), identity)
        for row, x, y in zip(rows, mine, theirs, strict=True)
    ]
    return b.finish(outputs).results


def _may_precede(
    b: GenericBuilder, op: SortOp, first: Sequence[SSAValue], second: Sequence[SSAValue]
) -> SSAValue:
    arguments = (each for pair in zip(first[:-1], second[:-1], strict=True) for each in pair)
    known = dict[SSAValue, SSAValue](zip(op.body.block.args, arguments, strict=True))
    *ops, end = op.body.block.ops
    b.copy(ops, known)
    return known.get(end.operands[0], end.operands[0])


def _stages(host: Builder, length: Size) -> Size:
    if isinstance(length, int):
        return (length - 1).bit_length()

    def count(b: Builder, number: SSAValue, stages: Sequence[SSAValue]) -> Sequence[SSAValue]:
        is_needed = compare(b, _power_of_two(b, number), "slt", length)
        return b.insert(SelectOp(is_needed, index(b, add(b, number, 1)), stages[0])).results

    return _loop(host, _MOST_STAGES, [index(host, 0)], count)[0]


def _power_of_two(b: Builder, exponent: SSAValue) -> SSAValue:
    return b.insert(arith.ShLIOp(index(b, 1), exponent)).result


def _loop(b: Builder, count: Size, carried: Sequence[SSAValue], body: Body) -> Sequence[SSAValue]:
    block = Block(arg_types=[IndexType(), *(each.type for each in carried)])
    loop = b.insert(ForOp(index(b, 0), index(b, count), index(b, 1), carried, block))
    inside = Builder(InsertPoint.at_end(block))
    inside.insert(scf.YieldOp(*body(inside, block.args[0], block.args[1:])))
    return loop.results
