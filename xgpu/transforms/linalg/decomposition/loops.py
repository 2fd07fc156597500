"""The host's parallel loops that have no mapping to a GPU."""

from collections.abc import Sequence
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.programs import has_tensors, is_launch
from xgpu.dialects.scf import ForallOp, ForOp
from xgpu.dialects.tensor import ParallelInsertSliceOp
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.sizes import Size, box_of, index
from xgpu.transforms.linalg.views import insert_slice

Range = tuple[Size, Size, Size]


class ParallelLoop(RewritePattern):
    """One on elements becomes a kernel. Any other runs in order, and its ops become kernels."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForallOp | scf.ParallelOp, rewriter: PatternRewriter) -> None:
        is_forall = isinstance(op, ForallOp)
        if is_launch(op) or (not is_forall and op.results):
            return
        bounds = op.bounds() if is_forall else (op.lowerBound, op.upperBound, op.step)
        ranges, body = list(zip(*bounds, strict=True)), op.body.block
        if any(
            has_tensors(x) or is_launch(x) or x.name.startswith(_WHOLE_BUFFERS) for x in op.walk()
        ):
            results = _in_order(rewriter, body, ranges, [], op.outputs if is_forall else [])
            return rewriter.replace(op, [], results)
        b = GenericBuilder(rewriter, [_trips(rewriter, *each) for each in ranges])
        known: dict[SSAValue, SSAValue] = {}
        for variable, position, (start, _, step) in zip(body.args, b.point, ranges, strict=True):
            distance = b.add(arith.MuliOp(b.index(position), b.index(step)))
            known[variable] = b.add(arith.AddiOp(b.index(start), distance))
        for inner in list(body.ops)[:-1]:
            b.append(inner.clone(known))
        b.finish([])
        return rewriter.erase(op)


_WHOLE_BUFFERS = ("linalg.", "func.call", "memref.copy")


def _trips(b: Builder, start: Size, stop: Size, step: Size) -> SSAValue:
    length = b.insert(arith.SubiOp(index(b, stop), index(b, start)))
    trips = b.insert(arith.CeilDivSIOp(length, index(b, step)))
    return b.insert(arith.MaxSIOp(trips, index(b, 0))).result


def _in_order(
    b: Builder,
    body: Block,
    ranges: Sequence[Range],
    point: list[SSAValue],
    carried: Sequence[SSAValue],
) -> Sequence[SSAValue]:
    if ranges:
        block = Block(arg_types=[IndexType(), *(each.type for each in carried)])
        start, stop, step = (index(b, each) for each in ranges[0])
        loop = b.insert(ForOp(start, stop, step, carried, block))
        inside = Builder(InsertPoint.at_end(block))
        values = _in_order(inside, body, ranges[1:], [*point, block.args[0]], block.args[1:])
        inside.insert(scf.YieldOp(*values))
        return loop.results
    end = cast(Operation, body.last_op)
    results = dict[SSAValue, SSAValue](zip(body.args[len(point) :], carried, strict=True))
    writes = [(x, x.dest) for x in end.walk() if isinstance(x, ParallelInsertSliceOp)]
    Rewriter.inline_block(body, b.insertion_point, [*point, *carried])
    for write, shared in writes:
        results[shared] = insert_slice(b, write.source, results[shared], box_of(write))
    Rewriter.erase_op(end)
    return list(results.values())
