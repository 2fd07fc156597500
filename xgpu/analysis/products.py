"""The ops that sum products of vectors, seen alike.

One spelling is `vector.contract`. The other multiplies two vectors and adds with
`vector.multi_reduction`. Either may be inside a `vector.mask`. MLIR's vectoriser broadcasts both
operands to all the loops, which hides a matrix product until the broadcasts are seen through.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import VectorType
from xdsl.dialects.vector import CombiningKindFlag
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.transfers import READS, transfer_of
from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.vector import ContractionOp, IteratorType, MaskOp, MultiDimReductionOp
from xgpu.xdsl_extras.shapes import Dim, dims_of
from xgpu.xdsl_extras.splats import splat_bytes

_MAX_OPS = 32
"""How many ops a broadcast is looked for behind. The limit keeps the time linear."""


class SumOfProducts(NamedTuple):
    op: Operation
    """The op that gives the result: `inner`, or the `vector.mask` around it."""
    inner: ContractionOp | MultiDimReductionOp
    operands: Sequence[tuple[SSAValue, Sequence[int | None]]]
    """Both, with the loop of each dimension. None stands where an operand only repeats."""
    result_loops: Sequence[int]
    reductions: Sequence[int]
    loops: Sequence[Dim]

    @property
    def mask(self) -> SSAValue | None:
        """It has a dimension for each loop."""
        return None if self.op is self.inner else self.op.operands[0]

    @property
    def acc(self) -> SSAValue:
        return self.inner.operands[-1]

    @property
    def kind(self) -> CombiningKindFlag:
        return self.inner.kind.data

    def free_loops(self) -> tuple[list[int], list[int]]:
        """The result's loops that only the first operand has, and those of the second."""
        (_, lhs), (_, rhs) = self.operands
        return (
            [loop for loop in self.result_loops if loop not in rhs],
            [loop for loop in self.result_loops if loop not in lhs],
        )

    def is_matrix_product(self) -> bool:
        """Whether it has an M, an N and a K dimension."""
        is_shared = all(loop in loops for loop in self.reductions for _, loops in self.operands)
        return all(self.free_loops()) and bool(self.reductions) and is_shared


def find_contractions(root: Operation) -> Iterator[SumOfProducts]:
    """Every contraction, and the reductions that are matrix products."""
    for op in root.walk():
        if type(op) is ContractionOp:
            yield _of_contraction(op)
        elif type(op) is MultiDimReductionOp and (found := _of_reduction(op)):
            yield found


def _outer(op: Operation) -> Operation:
    parent = op.parent_op()
    return parent if type(parent) is MaskOp else op


def _of_contraction(op: ContractionOp) -> SumOfProducts:
    lhs, rhs, result = map(_loops, op.maps)
    reductions = [loop for loop, kind in enumerate(op.iterators) if kind is IteratorType.REDUCTION]
    found = SumOfProducts(
        _outer(op), op, ((op.lhs, lhs), (op.rhs, rhs)), result, reductions, op.loop_dims()
    )
    return found if found.is_matrix_product() else _without_broadcasts(found)


def _of_reduction(op: MultiDimReductionOp) -> SumOfProducts | None:
    product = op.source.owner
    if op.kind.data != CombiningKindFlag.ADD or not isinstance(
        product, arith.MulfOp | arith.MuliOp
    ):
        return None
    loops, reductions = dims_of(op.source.type), sorted(set(op.reduction_dims.get_values()))
    kept = [loop for loop in range(len(loops)) if loop not in reductions]
    operands = [(each, range(len(loops))) for each in product.operands]
    found = _without_broadcasts(SumOfProducts(_outer(op), op, operands, kept, reductions, loops))
    return found if found.is_matrix_product() else None


def _without_broadcasts(contraction: SumOfProducts) -> SumOfProducts:
    """Takes from each operand the result's loops along which only the other one changes."""
    lhs, rhs = (
        {loops[dim] for dim in _changing_dims(value)} for value, loops in contraction.operands
    )
    kept = [loop for loop in contraction.result_loops if contraction.loops[loop].size > 1]
    rows, cols = ([loop for loop in kept if loop in only] for only in (lhs - rhs, rhs - lhs))
    # A loop along which neither changes can stand in for a missing M or N.
    spare = [
        x
        for x in kept
        if x not in lhs | rhs and all(x in loops for _, loops in contraction.operands)
    ]
    for free in rows, cols:
        if not free and spare:
            free.append(spare.pop(0))
    operands = [
        (value, [None if loop in dropped else loop for loop in loops])
        for (value, loops), dropped in zip(contraction.operands, (cols, rows), strict=True)
    ]
    return contraction._replace(operands=operands)


def _changing_dims(value: SSAValue) -> set[int]:
    """The dimensions of a vector, but for those along which it is known to repeat."""
    changing, rank = set[int](), len(shape_of(value))
    # Each vector that it is computed from, and what its dimensions are in `value`.
    pending: list[tuple[SSAValue, Mapping[int, int]]] = [(value, {x: x for x in range(rank)})]
    for source, dims in pending:  # The list grows as it is read.
        op = source.owner
        if isinstance(op, Block) or len(pending) > _MAX_OPS:
            changing.update(dims.values())
        elif isinstance(op, READS):
            moved = transfer_of(op).view.dims
            changing.update(outer for dim, outer in dims.items() if moved[dim] is not None)
        elif view := view_of(op):
            inner = ((view.dims[dim], outer) for dim, outer in dims.items())
            pending.append((view.source, {dim: outer for dim, outer in inner if dim is not None}))
        elif is_elementwise(op):
            pending += [(each, dims) for each in op.operands if isinstance(each.type, VectorType)]
        elif not _is_splat(op):
            changing.update(dims.values())
    return changing


def _is_splat(op: Operation) -> bool:
    """Of an op that is no view."""
    is_constant = isinstance(op, arith.ConstantOp) and splat_bytes(op.value) is not None
    return is_constant or isinstance(op, vector.BroadcastOp)


def _loops(map: AffineMap) -> list[int]:
    return [expr.position for expr in map.results if isinstance(expr, AffineDimExpr)]
