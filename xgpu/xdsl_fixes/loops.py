"""xDSL's passes on `scf`, which take every counter for signed and for too wide to overflow."""

from xdsl.context import Context
from xdsl.dialects import arith, cf, scf
from xdsl.dialects.builtin import (
    DenseArrayBase,
    DenseIntElementsAttr,
    IndexType,
    IntegerAttr,
    ModuleOp,
    VectorType,
    i64,
)
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation, SingleBlockRegionDef
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.shapes import element_bits
from xgpu.xdsl_fixes.originals import Apply, Rewrite

_I32_VALUES = range(-(2**31), 2**31)
_UNSIGNED_LESS = IntegerAttr(arith.CMPI_COMPARISON_OPERATIONS.index("ult"), i64)

# Their regions have one block in MLIR, whatever xDSL's definitions allow.
_STRUCTURED_DIALECTS = ("affine", "linalg", "scf", "tensor", "vector")


def _is_unsigned_loop(op: Operation) -> bool:
    return isinstance(op, scf.ForOp) and "unsignedCmp" in op.properties


def refuse_unsigned_loops(original: Apply, self: ModulePass, ctx: Context, op: ModuleOp) -> None:
    if (loop := next(filter(_is_unsigned_loop, op.walk()), None)) is not None:
        raise LocatedError.at(loop, f"{self.name} does not support unsigned loops")
    original(self, ctx, op)


def lower_where_blocks_may_split(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """What is directly in an op that the pass does not lower, such as `scf.while`, must stay."""
    parent = op.parent_op()
    if parent is None or not _has_single_blocks(parent):
        original(self, op, rewriter)


def _has_single_blocks(op: Operation) -> bool:
    if op.name.partition(".")[0] in _STRUCTURED_DIALECTS:
        return not isinstance(op, scf.ExecuteRegionOp)
    regions = op.get_irdl_definition().regions if isinstance(op, IRDLOperation) else []
    return op.name == "memref.alloca_scope" or (
        not isinstance(op, ModuleOp)
        and any(isinstance(region, SingleBlockRegionDef) for _, region in regions)
    )


def lower_for(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """Compares an unsigned counter as such, and stops a counter at its bound before it wraps."""
    if not isinstance(op, scf.ForOp):
        return
    header, upper, step = op.body.block, op.ub, op.step
    may_wrap = _last_step_may_wrap(op)
    lower_where_blocks_may_split(original, self, op, rewriter)
    if op.parent is not None:
        return
    test, branch = header.ops
    assert isinstance(test, arith.CmpiOp)
    assert isinstance(branch, cf.ConditionalBranchOp)
    if _is_unsigned_loop(op):
        test.predicate = _UNSIGNED_LESS
    if may_wrap:
        *_, increment, _ = branch.then_block.ops
        assert isinstance(increment, arith.AddiOp)
        rest = arith.SubiOp(upper, header.args[0])
        shortened = arith.MinUIOp(step, rest)
        rewriter.insert([rest, shortened], InsertPoint.before(increment))
        increment.operands[1] = shortened.result


def _last_step_may_wrap(loop: scf.ForOp) -> bool:
    """As in MLIR, a signed loop whose bound is unknown is taken not to."""
    upper, step = integer_constant(loop.ub), integer_constant(loop.step)
    is_unsigned = _is_unsigned_loop(loop)
    if step == 1:
        return False
    if upper is None or step is None:
        return is_unsigned
    values = 2 ** _width(loop.ub)
    if is_unsigned:
        return upper % values - 1 + step % values >= values
    return upper - 1 + step >= values // 2


def _width(value: SSAValue) -> int:
    return element_bits(value.type)


def lower_switch(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """xDSL compares only the low 32 bits of the index."""
    if not isinstance(op, scf.IndexSwitchOp):
        return
    block, cases, labels = op.parent, op.cases, op.cases.get_values()
    if all(label in _I32_VALUES for label in labels) and _is_taken_to_fit_i32(op.arg):
        return lower_where_blocks_may_split(original, self, op, rewriter)
    op.cases = DenseArrayBase.from_list(i64, range(len(labels)))  # xDSL fails on a wide label.
    lower_where_blocks_may_split(original, self, op, rewriter)
    if op.parent is not None:
        op.cases = cases
        return
    switch = block and block.last_op
    assert isinstance(switch, cf.SwitchOp)
    switch.case_values = DenseIntElementsAttr.from_list(VectorType(i64, [len(labels)]), labels)
    rewriter.replace_value_with_new_type(switch.flag, i64)


def _is_taken_to_fit_i32(index: SSAValue) -> bool:
    """xDSL's own tests demand the narrow comparison of a host function's argument."""
    # They take a while to import, and most programs have no switch.
    from xdsl.dialects import func, gpu

    from xgpu.analysis.intervals import Intervals
    from xgpu.dialects.gpu import is_kernel

    if isinstance(block := index.owner, Block) and block.prev_block is None:
        function = block.parent_op()
        if isinstance(function, func.FuncOp):
            return not is_kernel(function) and not isinstance(function.parent_op(), gpu.ModuleOp)
    least, greatest = Intervals().of(index)
    return _I32_VALUES.start <= least and greatest < _I32_VALUES.stop


def fold_range(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """The body's arithmetic may wrap around, but a loop's bounds may not."""
    if isinstance(op, scf.ForOp) and (isinstance(op.lb.type, IndexType) or _folds_in_range(op)):
        original(self, op, rewriter)


def _folds_in_range(loop: scf.ForOp) -> bool:
    lower, upper, step = map(integer_constant, (loop.lb, loop.ub, loop.step))
    value: SSAValue = loop.body.block.args[0]
    limit = 2 ** (_width(value) - 1)
    while isinstance(user := value.get_user_of_unique_use(), arith.AddiOp | arith.MuliOp):
        other = integer_constant(user.rhs if user.lhs is value else user.lhs)
        if lower is None or upper is None or step is None or other is None:
            return False
        if isinstance(user, arith.AddiOp):
            lower, upper = lower + other, upper + other
        else:
            lower, upper, step = lower * other, upper * other, step * other
        if not all(-limit <= each < limit for each in (lower, upper, step)):
            return False
        value = user.result
    return True


def flatten(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """Leaves a nest whose flat form would lack a value, or would mix types of counters."""
    if not (isinstance(op, scf.ForOp) and isinstance(inner := op.body.block.first_op, scf.ForOp)):
        return
    counter, *carried = op.body.block.args
    multiplies_bound = not counter.uses and not inner.body.block.args[0].uses
    if (
        all(value.has_one_use() for value in carried)
        and op.lb.type == inner.lb.type
        and (isinstance(op.lb.type, IndexType) or not multiplies_bound)
    ):
        original(self, op, rewriter)


def tile_parallel(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """xDSL drops a loop's reductions, and ends a tile after its size, not after as many steps."""
    if not isinstance(op, scf.ParallelOp) or op.initVals:
        return
    if any(size < 0 for size in vars(self)["tile_sizes"]):
        raise LocatedError.at(op, "a tile size cannot be negative")
    block = op.parent
    assert isinstance(block, Block)
    following = op.next_op
    original(self, op, rewriter)
    if op.parent is not None:
        return
    tiles = block.last_op if following is None else following.prev_op
    assert isinstance(tiles, scf.ParallelOp)
    # The body starts with an `affine.min` for each tiled dimension.
    for extent, tile_step in zip(tiles.body.block.ops, tiles.step, strict=False):
        product = tile_step.owner
        assert isinstance(product, arith.MuliOp)
        if integer_constant(product.lhs) != 1:
            extent.operands[0] = tile_step
