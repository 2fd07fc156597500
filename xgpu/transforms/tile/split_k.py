"""Lets subgroups share a product along K. It is a part of `xgpu-slice-contractions`.

Such a product becomes a batched one, with a partial accumulator for each part of K. Those go
through the products and loops that follow, and are only added where something else needs the sum.
"""

from typing import cast

from xdsl.dialects import arith, scf, vector
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, VectorType
from xdsl.dialects.vector import CombiningKindFlag
from xdsl.ir import Operation, SSAValue, Use
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import Rewriter

from xgpu.analysis.carried_values import CarriedValues, Slot
from xgpu.analysis.products import SumOfProducts, find_contractions
from xgpu.analysis.views import shape_of
from xgpu.dialects.tile.hints import SUBGROUP_GRID, SubgroupGrid, subgroup_grid_of
from xgpu.dialects.vector import ContractionOp, IteratorType, MultiDimReductionOp, ShapeCastOp
from xgpu.dialects.vector.attributes import IteratorTypeAttr
from xgpu.transforms.tile.loops import builder_before
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.splats import splat_bytes


def parts_of_k(contraction: SumOfProducts) -> int:
    """How many subgroups share it. Where they cannot, each does all of it."""
    grid = subgroup_grid_of(contraction.op)
    if grid is None or grid.batch > 1 or not isinstance(contraction.op, ContractionOp):
        return 1
    if not (contraction.is_matrix_product() and contraction.kind is CombiningKindFlag.ADD):
        return 1
    return 1 if contraction.loops[contraction.reductions[-1]].size % grid.k else grid.k


def split_along_k(kernel: Operation) -> None:
    products = {x.op: x for x in find_contractions(kernel) if parts_of_k(x) > 1}
    if not products:
        return
    parts: dict[SSAValue, int] = {
        op.results[0]: parts_of_k(contraction) for op, contraction in products.items()
    }
    takers = {(op, 2): parts[op.results[0]] for op in products}
    carried, pending = CarriedValues(kernel), list(parts)
    for value in pending:  # The list grows as it is read.
        for use in value.uses:
            if (slot := _loop_slot(carried, use)) and slot.received[0] not in parts:
                parts |= dict.fromkeys(slot.received, parts[value])
                pending += slot.received
                for sender in slot.channel.senders:
                    place = len(sender.operands) - slot.channel.width + slot.place
                    takers[sender, place] = parts[value]
    # Where partial accumulators meet a user of the whole sum, and the other way round.
    exits = [
        (use.operation, use.index)
        for value, number in parts.items()
        for use in value.uses
        if takers.get((use.operation, use.index)) != number
    ]
    entries = [(x, n) for x, n in takers.items() if parts.get(x[0].operands[x[1]]) != n]
    for op, contraction in products.items():
        _make_batched(cast(ContractionOp, op), contraction.reductions[-1])
    for value, number in parts.items():
        Rewriter.replace_value_with_new_type(value, _in_parts(value, number))
    for user, place in exits:
        user.operands[place] = _total(user, user.operands[place])
    for (user, place), number in entries:
        user.operands[place] = _as_first_part(user, user.operands[place], number)


def _loop_slot(carried: CarriedValues, use: Use) -> Slot | None:
    is_yield = isinstance(use.operation, scf.YieldOp)
    slot = carried.slot_fed_by(use) if is_yield else None
    return slot if slot and isinstance(slot.channel.op, scf.ForOp) else None


def _make_batched(op: ContractionOp, k: int) -> None:
    """The parts are a new last loop. The caller changes the accumulator."""
    b, grid = builder_before(op), cast(SubgroupGrid, subgroup_grid_of(op))
    batch, maps = AffineExpr.dimension(len(op.iterators)), list[AffineMapAttr]()
    for place, map in enumerate(op.maps):
        results, dim = list(map.results), 0
        if place < 2:
            value, dim = op.operands[place], results.index(AffineExpr.dimension(k))
            shape = list(shape_of(value))
            shape[dim : dim + 1] = grid.k, shape[dim] // grid.k
            parted = b.add(ShapeCastOp(value, VectorType(element_type_of(value.type), shape)))
            inherit_span(parted, op)
            op.operands[place] = parted.result
        results.insert(dim, batch)
        maps.append(AffineMapAttr(AffineMap(map.num_dims + 1, 0, tuple(results))))
    op.indexing_maps = ArrayAttr(maps)
    op.iterator_types = ArrayAttr([*op.iterator_types, IteratorTypeAttr(IteratorType.PARALLEL)])
    op.attributes[SUBGROUP_GRID] = grid._replace(batch=grid.k, k=1).as_attribute()


def _in_parts(value: SSAValue, number: int) -> VectorType:
    return VectorType(element_type_of(value.type), [number, *shape_of(value)])


def _total(user: Operation, parts: SSAValue) -> SSAValue:
    b = builder_before(user)
    zeros = b.zeros(element_type_of(parts.type), *shape_of(parts)[1:])
    inherit_span(total := MultiDimReductionOp(parts, zeros, [0], CombiningKindFlag.ADD), user)
    return b.add(total).results[0]


def _as_first_part(user: Operation, value: SSAValue, number: int) -> SSAValue:
    b = builder_before(user)
    zeros = b.zeros(element_type_of(value.type), number, *shape_of(value))
    splat = splat_bytes(op.value) if isinstance(op := value.owner, arith.ConstantOp) else None
    if splat is not None and not any(splat):
        return zeros
    inherit_span(first := vector.InsertOp(value, zeros, [0]), user)
    return b.add(first).result
