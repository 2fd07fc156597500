"""`tm_tensor.scatter`, as a generic that updates a buffer."""

from xdsl.dialects import arith, cf, memref
from xdsl.dialects.builtin import AnyFloat, IndexType, MemRefType, i1
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from xgpu.analysis.linalg.reductions import kind_of_body
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.dialects.arith import CmpiOp, IndexCastOp
from xgpu.dialects.linalg import scalar_type
from xgpu.dialects.memref import AtomicRMWOp
from xgpu.dialects.tm_tensor import ScatterOp
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.sizes import SizedPattern, dynamic_sizes
from xgpu.transforms.linalg.views import materialize, to_tensor, type_of
from xgpu.xdsl_extras.diagnostics import LocatedError

_INTEGER_ATOMICS = {
    **{kind: f"{kind}i" for kind in (Kind.ADD, Kind.AND, Kind.OR, Kind.XOR)},
    **{kind: kind[:-1] for kind in (Kind.MAXSI, Kind.MAXUI, Kind.MINSI, Kind.MINUI)},
}


class CombiningScatter(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScatterOp, rewriter: PatternRewriter) -> None:
        if 0 in (counts := self.sizes.all(op.updates)):
            return rewriter.replace(op, [], [op.original])
        sizes = self.sizes.all(op.original)
        type = MemRefType(scalar_type(op.original), type_of(op.original).shape)
        buffer = rewriter.insert(memref.AllocOp(dynamic_sizes(rewriter, type, sizes), [], type))
        materialize(rewriter, op.original, buffer.memref)
        b = GenericBuilder(rewriter, counts)
        place = [*map(b.index, [0] * (len(sizes) + 1 - len(counts)) + b.point[1:])]
        for column, dim in enumerate(op.dimension_map.get_values()):
            offset = b.read(op.indices, [b.point[0], Subscript({}, column)])
            place[dim] = b.add(arith.AddiOp(place[dim], b.add(IndexCastOp(offset, IndexType()))))
        # As an unsigned number, one below zero is too large as well.
        for each, size in zip(place, sizes, strict=True):
            is_inside = b.add(CmpiOp(each, b.index(size), "ult"))
            b.append(cf.AssertOp(is_inside, "an index of a scatter is out of bounds"))
        _update(b, op, b.read(op.updates, b.point), buffer.memref, place)
        b.finish([])
        return rewriter.replace(op, [], [to_tensor(rewriter, buffer.memref)])


def _update(
    b: GenericBuilder, op: ScatterOp, update: SSAValue, buffer: SSAValue, place: list[SSAValue]
) -> None:
    body, (*ops, end) = op.body.block, op.body.block.ops
    known: dict[SSAValue, SSAValue] = {body.args[0]: update}
    is_alone, reads_old = op.unique_indices.value.data, bool(body.args[1].uses)
    if reads_old and not is_alone:
        b.append(AtomicRMWOp(_atomic_kind(op), update, buffer, place))
        return
    if reads_old:
        known[body.args[1]] = b.append(memref.LoadOp.get(buffer, place))[0]
    b.copy(ops, known)
    value = known.get(end.operands[0], end.operands[0])
    if is_alone or value.type == i1:
        b.append(memref.StoreOp.get(value, buffer, place))
    else:
        b.append(AtomicRMWOp("assign", value, buffer, place))


def _atomic_kind(op: ScatterOp) -> str:
    kind, element = kind_of_body(op.body.block), scalar_type(op.original)
    if kind is None or kind is Kind.MUL or element == i1:
        cause = "its indices may repeat, and no atomic instruction does what its body does"
        raise LocatedError.at(op, f"cannot compile '{op.name}': {cause}")
    if isinstance(element, AnyFloat):
        return "addf" if kind is Kind.ADD else kind.value
    return _INTEGER_ATOMICS[kind]
