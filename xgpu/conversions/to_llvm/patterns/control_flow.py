"""The cf and scf dialects, as branches."""

from collections.abc import Sequence

from xdsl.dialects import cf, llvm, scf, ub
from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Block, Operation, Region, SSAValue

from xgpu.conversions.to_llvm.loops import counted_loop
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.dialects.loop_hints import ROLLED
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported

PATTERNS = Patterns()

_WIDEST_TILE = 2**16


@PATTERNS.lowers(cf.BranchOp, llvm.BrOp)
def _branch(b: Lowering, op: cf.BranchOp | llvm.BrOp) -> None:
    b.branch(b.blocks[op.successor], b.values(op.arguments))


@PATTERNS.lowers(cf.ConditionalBranchOp, llvm.CondBrOp)
def _conditional_branch(b: Lowering, op: cf.ConditionalBranchOp | llvm.CondBrOp) -> None:
    targets = b.blocks[op.then_block], b.blocks[op.else_block]
    b.branch_if(
        b.value(op.cond), *targets, b.values(op.then_arguments), b.values(op.else_arguments)
    )


@PATTERNS.lowers(cf.SwitchOp)
def _switch(b: Lowering, op: cf.SwitchOp) -> None:
    cases = op.case_values.get_values() if op.case_values else ()
    with b.conditional():
        for case, target, operands in zip(cases, op.case_blocks, op.case_operand, strict=True):
            _branch_if_equal(b, b.value(op.flag), int(case), b.blocks[target], b.values(operands))
        b.branch(b.blocks[op.default_block], b.values(op.default_operands))


def _branch_if_equal(
    b: Lowering, flag: SSAValue, case: int, target: Block, values: Sequence[SSAValue] = ()
) -> None:
    otherwise = Block()
    b.branch_if(b.icmp("eq", flag, b.constant(case, flag.type)), target, otherwise, values)
    b.enter(otherwise)


@PATTERNS.lowers(cf.AssertOp)
def _assert(b: Lowering, op: cf.AssertOp) -> None:
    b.trap_unless(b.value(op.arg), op.msg)


@PATTERNS.lowers(ub.UnreachableOp)
def _unreachable(b: Lowering, op: ub.UnreachableOp) -> None:
    b.emit(llvm.UnreachableOp())


def _alternative(b: Lowering, start: Block, region: Region, end: Block) -> None:
    b.enter(start)
    with b.conditional():
        b.branch(end, b.inline(region.block))


@PATTERNS.lowers(scf.IfOp)
def _if(b: Lowering, op: scf.IfOp) -> Sequence[SSAValue]:
    end, results = b.new_block(map(b.type_of, op.results))
    then, otherwise = Block(), Block() if op.false_region.blocks else end
    b.branch_if(b.value(op.cond), then, otherwise)
    _alternative(b, then, op.true_region, end)
    if otherwise is not end:
        _alternative(b, otherwise, op.false_region, end)
    b.enter(end)
    return results


@PATTERNS.lowers(scf.IndexSwitchOp)
def _index_switch(b: Lowering, op: scf.IndexSwitchOp) -> Sequence[SSAValue]:
    end, results = b.new_block(map(b.type_of, op.results))
    starts, default = [Block() for _ in op.case_regions], Block()
    with b.conditional():
        for case, start in zip(op.cases.get_values(), starts, strict=True):
            b.types.check_fits_index(case, f"case {case}")
            _branch_if_equal(b, b.value(op.arg), case, start)
    b.branch(default)
    for start, region in zip(
        [*starts, default], [*op.case_regions, op.default_region], strict=True
    ):
        _alternative(b, start, region, end)
    b.enter(end)
    return results


@PATTERNS.lowers(scf.ForOp)
def _for(b: Lowering, op: scf.ForOp) -> Sequence[SSAValue]:
    _, upper, step = bounds = b.values([op.lb, op.ub, op.step])
    unsigned = "unsignedCmp" in op.properties
    # Short indices are asked for to keep loops over tiles tight, and so is a tile's step.
    is_short_index = isinstance(op.lb.type, IndexType) and b.index_type != i64
    is_tiled = integer_constant(upper) is None and 0 < (integer_constant(step) or 0) <= _WIDEST_TILE
    return counted_loop(
        b,
        bounds,
        lambda counter, carried: b.inline(op.body.block, [counter, *carried]),
        b.values(op.iter_args),
        unsigned=unsigned,
        may_trap=is_short_index and is_tiled and not unsigned,
        is_rolled=ROLLED in op.attributes,
    )


@PATTERNS.lowers(scf.WhileOp)
def _while(b: Lowering, op: scf.WhileOp) -> Sequence[SSAValue]:
    header, carried = b.new_block(map(b.type_of, op.arguments))
    start, end = Block(), Block()
    b.branch(header, b.values(op.arguments))
    b.enter(header)
    condition, *forwarded = b.inline(op.before_region.block, carried)
    b.branch_if(condition, start, end)
    b.enter(start)
    with b.conditional():
        b.branch(header, b.inline(op.after_region.block, forwarded))
    b.enter(end)
    return forwarded


@PATTERNS.lowers(scf.ParallelOp)
def _parallel(b: Lowering, op: scf.ParallelOp) -> Sequence[SSAValue]:
    """Each thread runs all the iterations, in order."""
    bounds = list(zip(*map(b.values, (op.lowerBound, op.upperBound, op.step)), strict=True))

    def nest(counters: Sequence[SSAValue], carried: Sequence[SSAValue]) -> Sequence[SSAValue]:
        if len(counters) < len(bounds):
            inner = bounds[len(counters)]
            return counted_loop(b, inner, lambda i, rest: nest([*counters, i], rest), carried)
        values = b.inline(op.body.block, counters)
        reductions = op.body.block.last_op.regions if op.body.block.last_op else ()
        steps = zip(reductions, carried, values, strict=True)
        return [b.inline(region.block, pair)[0] for region, *pair in steps]

    return nest([], b.values(op.initVals))


@PATTERNS.lowers(scf.ExecuteRegionOp)
def _execute_region(b: Lowering, op: scf.ExecuteRegionOp) -> Sequence[SSAValue]:
    b.yield_targets[op], results = b.new_block(map(b.type_of, op.results))
    b.lower_region(op.region)
    b.enter(b.yield_targets[op])
    return results


@PATTERNS.lowers(scf.YieldOp)
def _yield(b: Lowering, op: Operation) -> None:
    if (parent := op.parent_op()) is None or parent not in b.yield_targets:
        raise Unsupported("it does not end a region of an scf op")
    b.branch(b.yield_targets[parent], b.values(op.operands))
