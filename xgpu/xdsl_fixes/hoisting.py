"""xDSL's passes that move ops out of loops and branches, to where they may not be safe to run."""

from collections.abc import Callable

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import AffineMapAttr, IndexType, MemRefType, UnrankedMemRefType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr
from xdsl.ir.affine import AffineBinaryOpKind as Kind
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.traits import get_effects, is_side_effect_free
from xdsl.transforms.loop_hoist_memref import find_same_target_store, is_loop_dependent

from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_fixes.originals import Rewrite

_DIVISIONS = {"arith.ceildivsi", "arith.divsi", "arith.floordivsi", "arith.remsi"}
_TENSOR_ACCESSES = {
    "tensor.extract",
    "tensor.extract_slice",
    "tensor.insert",
    "tensor.insert_slice",
}


def is_speculatable(original: Callable[[Operation], bool], op: Operation) -> bool:
    """xDSL would divide by zero, or index a tensor, ahead of the test that guards against it."""
    if not original(op):
        return False
    is_sure_to_run = not op.regions and isinstance(op.parent_op(), scf.ForOp) and _iterates(op)
    return is_sure_to_run or not any(map(_may_fault, op.walk()))


def _iterates(op: Operation) -> bool:
    """Whether the loop that the op is in runs at least once."""
    loop = op.parent_op()
    assert isinstance(loop, scf.ForOp)
    lower, upper = integer_constant(loop.lb), integer_constant(loop.ub)
    if lower is None or upper is None:
        return False
    return lower < upper and (lower >= 0 or "unsignedCmp" not in loop.properties)


def _may_fault(op: Operation) -> bool:
    if op.name in _DIVISIONS:
        return integer_constant(op.operands[1]) in (None, 0, -1)
    if op.name in _TENSOR_ACCESSES:
        return any(isinstance(type, IndexType) for type in op.operand_types)
    if op.name == "affine.apply":
        return _divides_by_symbol(op)
    return False


def _divides_by_symbol(op: Operation) -> bool:
    map = op.properties["map"]
    assert isinstance(map, AffineMapAttr)
    return any(
        isinstance(expr, AffineBinaryOpExpr)
        and expr.kind not in (Kind.Add, Kind.Mul)
        and not isinstance(expr.rhs, AffineConstantExpr)
        for expr in map.data.results[0].dfs()
    )


def hoist_accesses(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """Leaves a loop unless each element that xDSL would keep in a register can stay there."""
    if not isinstance(op, scf.ForOp) or op.iter_args:
        return
    for load in op.body.block.ops:
        if not isinstance(load, memref.LoadOp) or (store := find_same_target_store(load)) is None:
            continue
        if any(is_loop_dependent(index, op) for index in load.indices):
            continue
        if (
            any(op.is_ancestor(operand.owner) for operand in load.operands)
            or (load.indices and not _iterates(load))
            or any(_may_touch(each, load.memref) for each in _leaves(op) - {load, store})
        ):
            return
    original(self, op, rewriter)


def _leaves(loop: scf.ForOp) -> set[Operation]:
    """The ops in the loop, less those of `scf` whose effects are only those of their regions."""
    return {op for op in loop.walk() if not (op.regions and op.name.startswith("scf."))}


def _may_touch(op: Operation, buffer: SSAValue) -> bool:
    """An op of unknown effects, such as a barrier or a call, may touch anything."""
    if (effects := get_effects(op)) is None:
        return True
    origin = _origin(buffer)
    return bool(effects) and any(
        origin is None or _origin(operand) in (None, origin) for operand in _buffers(op)
    )


def _buffers(op: Operation) -> list[SSAValue]:
    return [each for each in op.operands if isinstance(each.type, MemRefType | UnrankedMemRefType)]


def _origin(buffer: SSAValue) -> object | None:
    """The allocation, global or argument that it views. The pass takes arguments for distinct."""
    while isinstance(op := buffer.owner, Operation):
        if isinstance(op, memref.GetGlobalOp):
            return op.name_
        if op.name in ("gpu.alloc", "memref.alloc", "memref.alloca"):
            return buffer
        if op.regions or not is_side_effect_free(op) or len(sources := _buffers(op)) != 1:
            return None
        buffer = sources[0]
    assert isinstance(op, Block)
    function = op.parent_op()
    is_argument = function and function.name in ("func.func", "gpu.func") and not op.prev_block
    return buffer if is_argument else None
