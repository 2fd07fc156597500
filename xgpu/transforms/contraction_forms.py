"""Moves transposes into reads, and so puts contractions into the form (m, k) x (k, n) -> (m, n)."""

from collections.abc import Sequence

from xdsl.dialects import vector
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

from xgpu.analysis.elementwise import EXTENSIONS
from xgpu.analysis.transfers import READS
from xgpu.dialects.vector import ContractionOp, IteratorType, MaskOp, TransposeOp
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import dims_of, element_type_of, vector_of

_REACH = 32
"""How many ops a read may move past. The limit keeps the patterns linear."""

MATMUL_MAPS = [
    AffineMap.from_callable(lambda m, n, k: (m, k)),
    AffineMap.from_callable(lambda m, n, k: (k, n)),
    AffineMap.from_callable(lambda m, n, k: (m, n)),
]
MATMUL_ITERATORS = [IteratorType.PARALLEL, IteratorType.PARALLEL, IteratorType.REDUCTION]


class FoldTransposeIntoRead(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: TransposeOp, rewriter: PatternRewriter) -> None:
        if ops := _movable_read(op.operands[0], op):
            rewriter.replace(op, [], [_permute(ops, op.permutation.get_values(), rewriter)])
            _erase(ops, rewriter)


class ContractionToMatmulForm(RewritePattern):
    """Applies where the transposes that it needs are free, because reads absorb them."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ContractionOp, rewriter: PatternRewriter) -> None:
        maps = list(op.maps)
        if maps == MATMUL_MAPS or len(op.iterators) != 3 or isinstance(op.parent_op(), MaskOp):
            return
        if any(len(map.results) != 2 for map in maps):
            return
        m, n = maps[2].results
        (a, a_dims), (b, b_dims) = sorted(
            [(op.lhs, maps[0].results), (op.rhs, maps[1].results)], key=lambda each: n in each[1]
        )
        if n in a_dims or m in b_dims:
            return
        a_ops = [] if a_dims[0] == m else _movable_read(a, op)
        b_ops = [] if b_dims[1] == n else _movable_read(b, op)
        if a_ops is None or b_ops is None:
            return
        a = _permute(a_ops, (1, 0), rewriter) if a_ops else a
        b = _permute(b_ops, (1, 0), rewriter) if b_ops else b
        matmul = ContractionOp(a, b, op.acc, MATMUL_MAPS, MATMUL_ITERATORS, op.kind.data)
        matmul.attributes |= op.attributes
        _stand_for(matmul, op)
        rewriter.replace(op, matmul)
        _erase([*a_ops, *b_ops], rewriter)


def _movable_read(value: SSAValue, user: Operation) -> list[Operation] | None:
    """The read, and perhaps extension, that give `value` to `user` alone and may move to it."""
    if not (isinstance(value, OpResult) and value.has_one_use()):
        return None
    op = value.op
    if isinstance(op, EXTENSIONS):
        ops = _movable_read(op.operands[0], user)
        return ops and [*ops, op]
    if not isinstance(op, vector.TransferReadOp) or op.mask is not None:
        return None
    if len(op.in_bounds) != op.result.type.get_num_dims():
        return None
    # A read that reinterprets the buffer's bits does so along its last dimension.
    if element_type_of(op.result.type) != element_type_of(op.operands[0].type):
        return None
    passed = op.next_op
    for _ in range(_REACH):
        if passed is user:
            return [op]
        if passed is None or not _leaves_memory_alone(passed):
            break
        passed = passed.next_op
    return None


def _leaves_memory_alone(op: Operation) -> bool:
    return isinstance(op, READS) or (not op.regions and would_be_trivially_dead(op))


def _permute(ops: Sequence[Operation], order: Sequence[int], rewriter: PatternRewriter) -> SSAValue:
    """Issues a read and its extensions again, with the dimensions in another order."""
    read = ops[0]
    assert isinstance(read, vector.TransferReadOp)
    map = read.permutation_map.data
    changed = {
        "permutation_map": AffineMapAttr(
            AffineMap(map.num_dims, 0, tuple(map.results[dim] for dim in order))
        ),
        "in_bounds": ArrayAttr(read.in_bounds.data[dim] for dim in order),
    }
    operands: Sequence[SSAValue] = read.operands
    for op in ops:
        old = op.results[0].type
        type = vector_of(element_type_of(old), (dims_of(old)[dim] for dim in order))
        new = op.create(
            operands=operands,
            result_types=[type],
            properties=op.properties | (changed if op is read else {}),
            attributes=dict(op.attributes),
        )
        _stand_for(new, op)
        operands = rewriter.insert(new).results
    return operands[0]


def _stand_for(new: Operation, old: Operation) -> None:
    inherit_span(new, old)
    new.results[0].name_hint = old.results[0].name_hint


def _erase(ops: Sequence[Operation], rewriter: PatternRewriter) -> None:
    for op in reversed(ops):
        rewriter.erase(op)
