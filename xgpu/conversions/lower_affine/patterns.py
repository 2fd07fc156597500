"""One pattern for each affine op."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

from xdsl.builder import Builder
from xdsl.dialects import affine, arith, memref, scf, vector
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import (
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
)
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import InsertPoint

from xgpu.conversions.lower_affine.index_arithmetic import Emitted, IndexArithmetic
from xgpu.conversions.lower_affine.obstacles import obstacle
from xgpu.conversions.lower_affine.reductions import combine, neutral_element
from xgpu.dialects.affine import (
    DelinearizeIndexOp,
    LinearizeIndexOp,
    MaxOp,
    parallel_bounds,
    parallel_reductions,
)
from xgpu.dialects.affine.memory import AccessOp
from xgpu.dialects.atomic_kind import AtomicRMWKind
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul, sub
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span


def lower_affine(root: Operation, *, sequential: bool = False) -> None:
    """Lowers every affine op inside `root`, or raises `LocatedError` and changes nothing.

    With `sequential`, `affine.parallel` becomes nested `scf.for` loops, not `scf.parallel`.
    """
    ops = [op for op in root.walk() if op.name.startswith("affine.")]
    for op in ops:
        if reason := obstacle(op):
            raise LocatedError.at(op, f"cannot lower '{op.name}': {reason}")
    emitted = Emitted()
    patterns: list[RewritePattern] = [
        LowerApply(emitted),
        LowerAccess(emitted),
        LowerFor(emitted),
        LowerIf(emitted),
        LowerExtremum(emitted),
        LowerParallel(emitted, sequential),
        LowerDelinearize(emitted),
        LowerLinearize(emitted),
    ]
    applier = GreedyRewritePatternApplier(patterns, dce_enabled=False)
    # One sweep in program order is enough, and far cheaper than a walker's worklist.
    for op in ops:
        if op is not root and op.parent is not None:
            applier.match_and_rewrite(op, PatternRewriter(op))


@dataclass
class _Lowering(RewritePattern):
    emitted: Emitted


class LowerApply(_Lowering):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: affine.ApplyOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted)
        rewriter.replace(op, [], indices.results(op.map.data, op.operands))


class LowerExtremum(_Lowering):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: affine.MinOp | MaxOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted)
        extremum = indices.maximum if isinstance(op, MaxOp) else indices.minimum
        rewriter.replace(op, [], [extremum(op.map.data, op.operands)])


class LowerDelinearize(_Lowering):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: DelinearizeIndexOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted)
        rest, parts = op.linear_index, list[SSAValue]()
        for extent in reversed(op.inner_basis):
            divisor, operands = _as_variable(extent, [rest])
            parts.append(indices.value(mod(AffineDimExpr(0), divisor), operands, len(operands)))
            rest = indices.value(floordiv(AffineDimExpr(0), divisor), operands, len(operands))
        rewriter.replace(op, [], [rest, *reversed(parts)])


class LowerLinearize(_Lowering):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LinearizeIndexOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted)
        total, *inner = op.multi_index
        for index, extent in zip(inner, op.inner_basis, strict=True):
            factor, operands = _as_variable(extent, [total, index])
            expr = add(mul(AffineDimExpr(0), factor), AffineDimExpr(1))
            total = indices.value(expr, operands, len(operands))
        rewriter.replace(op, [], [total])


class LowerAccess(_Lowering):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AccessOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted).results(op.map.data, op.indices)
        match op:
            case affine.LoadOp():
                access = memref.LoadOp.get(op.memref, indices)
            case affine.StoreOp():
                access = memref.StoreOp.get(op.value, op.memref, indices)
            case affine.VectorLoadOp():
                access = vector.LoadOp(op.memref, indices, op.result.type)
            case affine.VectorStoreOp():
                access = vector.StoreOp(op.value, op.memref, indices)
        _replace(rewriter, op, access)


class LowerFor(_Lowering):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: affine.ForOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted)
        lower = indices.maximum(op.lowerBoundMap.data, op.lowerBoundOperands)
        upper = indices.minimum(op.upperBoundMap.data, op.upperBoundOperands)
        step = indices.constant(op.step.value.data)
        indices.note_induction_variable(op.body.block.args[0], lower)
        _replace(rewriter, op, scf.ForOp(lower, upper, step, op.inits, _as_scf(rewriter, op.body)))


class LowerIf(_Lowering):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: affine.IfOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted)
        integer_set = op.condition.data
        tests = [
            indices.compare_with_zero(
                _PREDICATES[constraint.kind],
                indices.value(sub(constraint.lhs, constraint.rhs), op.args, integer_set.num_dims),
            )
            for constraint in integer_set.constraints
        ] or [indices.compare_with_zero("eq", indices.constant(0))]
        condition = reduce(partial(indices.binary, arith.AndIOp), tests)
        regions = [_as_scf(rewriter, region) for region in op.regions]
        _replace(rewriter, op, scf.IfOp(condition, op.result_types, regions[0], regions[1]))


_PREDICATES = {
    AffineConstraintKind.eq: "eq",
    AffineConstraintKind.ge: "sge",
    AffineConstraintKind.le: "sle",
}


@dataclass
class LowerParallel(_Lowering):
    sequential: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: affine.ParallelOp, rewriter: PatternRewriter) -> None:
        indices = IndexArithmetic(op, rewriter, self.emitted)
        block, (lower, upper) = op.body.block, parallel_bounds(op)
        starts = [indices.maximum(map, lower.operands) for map in lower.per_loop()]
        stops = [indices.minimum(map, upper.operands) for map in upper.per_loop()]
        steps = [indices.constant(step.value.data) for step in op.steps]
        if not starts:
            # `scf` has no nest of zero loops, whose body runs once.
            starts, stops, steps = ([indices.constant(value)] for value in (0, 1, 1))
            block.insert_arg(starts[0].type, 0)
        kinds = parallel_reductions(op)
        inits = list(map(partial(neutral_element, rewriter), kinds, op.result_types))
        ranges = list(zip(starts, stops, steps, strict=True))
        build = _loop_nest if self.sequential else _parallel_loop
        loop, variables = build(rewriter, op.body, ranges, kinds, inits)
        for variable, start in zip(variables, starts, strict=True):
            indices.note_induction_variable(variable, start)
        _replace(rewriter, op, loop)


_Range = tuple[SSAValue, SSAValue, SSAValue]


def _parallel_loop(
    rewriter: PatternRewriter,
    body: Region,
    ranges: Sequence[_Range],
    kinds: Sequence[AtomicRMWKind],
    inits: Sequence[SSAValue],
) -> tuple[Operation, Sequence[SSAValue]]:
    """An `scf.parallel` that takes over `body`, and its induction variables."""
    reducers = [Block(arg_types=[init.type] * 2) for init in inits]
    for block, kind in zip(reducers, kinds, strict=True):
        builder = Builder(InsertPoint.at_end(block))
        builder.insert(scf.ReduceReturnOp(combine(builder, kind, *block.args)))
    terminator = _terminator(body)
    rewriter.replace(terminator, scf.ReduceOp(terminator.operands, [Region(b) for b in reducers]))
    starts, stops, steps = zip(*ranges, strict=True)
    moved = rewriter.move_region_contents_to_new_regions(body)
    return scf.ParallelOp(starts, stops, steps, moved, inits), moved.block.args


def _loop_nest(
    rewriter: PatternRewriter,
    body: Region,
    ranges: Sequence[_Range],
    kinds: Sequence[AtomicRMWKind],
    inits: Sequence[SSAValue],
) -> tuple[Operation, Sequence[SSAValue]]:
    """The outermost of nested `scf.for` loops that take over `body`, and their variables."""
    loops: list[scf.ForOp] = []
    for start, stop, step in ranges:
        block = Block(arg_types=[value.type for value in (start, *inits)])
        loop = scf.ForOp(start, stop, step, inits, block)
        if loops:
            loops[-1].body.block.add_ops([loop, scf.YieldOp(*loop.results)])
        loops.append(loop)
        inits = block.args[1:]
    variables = [loop.body.block.args[0] for loop in loops]
    for variable, original in zip(variables, body.block.args, strict=True):
        variable.name_hint = original.name_hint
    terminator = _terminator(body)
    rewriter.inline_block(body.block, InsertPoint.at_end(loops[-1].body.block), variables)
    builder = Builder(InsertPoint.before(terminator))
    totals = map(partial(combine, builder), kinds, inits, terminator.operands)
    rewriter.replace(terminator, scf.YieldOp(*totals))
    return loops[0], variables


def _terminator(region: Region) -> Operation:
    terminator = region.block.last_op
    assert terminator is not None
    return terminator


def _as_scf(rewriter: PatternRewriter, region: Region) -> Region:
    """Takes the region from its affine op, and ends it with `scf.yield`."""
    if region.blocks:
        terminator = _terminator(region)
        _replace(rewriter, terminator, scf.YieldOp(*terminator.operands))
    return rewriter.move_region_contents_to_new_regions(region)


def _replace(rewriter: PatternRewriter, old: Operation, new: Operation) -> None:
    new.attributes |= old.attributes
    inherit_span(new, old)
    rewriter.replace(old, new)


def _as_variable(
    value: SSAValue | int, operands: list[SSAValue]
) -> tuple[AffineExpr | int, list[SSAValue]]:
    """What stands for `value` in an expression over `operands`, and the operands it then has."""
    if isinstance(value, int):
        return value, operands
    return AffineDimExpr(len(operands)), [*operands, value]
