"""Computes the body of a generic for a whole tile at once."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import cast

from xdsl.dialects import arith, cf, memref, scf, tensor
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr, IntegerType, i1, i64
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from xgpu.analysis.linalg.generics import (
    Generic,
    Operand,
    buffer_of,
    is_scalar_arithmetic,
    uniform_value,
)
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.conversions.linalg_to_gpu import indices, transfers
from xgpu.conversions.linalg_to_gpu.indices import Value, as_address, as_data
from xgpu.conversions.linalg_to_gpu.tiles import INDEX, Tile, Tiles, union
from xgpu.dialects.arith import ExtSIOp, ExtUIOp, IndexCastOp, SelectOp, TruncIOp
from xgpu.dialects.linalg import scalar_type
from xgpu.dialects.vector import MultiDimReductionOp
from xgpu.transforms.linalg.capturing import ops_for
from xgpu.xdsl_extras.constants import integer_constant, wrapped_integer
from xgpu.xdsl_extras.definition.op_extension import widen
from xgpu.xdsl_extras.positions import inherit_span

_DIVISIONS = ("arith.div", "arith.rem", "arith.ceildiv", "arith.floordiv")


class Vectorizer:
    """For one tile of one op."""

    def __init__(
        self,
        t: Tiles,
        generic: Generic,
        results: Mapping[SSAValue, Tile],
        written: Collection[SSAValue],
    ):
        """`results` has those of earlier ops, by their dimensions. `written` are buffers."""
        self._t, self._generic, self._results, self._written = t, generic, results, written
        self._known: dict[SSAValue, Value] = {}

    def compute(
        self,
        values: Sequence[SSAValue],
        accumulators: Sequence[Tile] = (),
        unused: Iterable[int] = (),
    ) -> list[Tile]:
        """Values of the body. Nobody will look past the ends of the `unused` loops."""
        t, generic = self._t, self._generic
        ops, used = generic.ops_behind(values)
        for operand, tile in zip(generic.outputs, accumulators, strict=False):
            self._known[operand.argument] = self._widened(tile)
        for operand in (each for each in generic.inputs if each.argument in used):
            self._known[operand.argument] = self._widened(self.read(operand, unused))
        self._run(ops)
        return [t.cast(IndexCastOp, as_data(t, self._value(each)), each.type) for each in values]

    def compute_alone(self, value: SSAValue) -> Tile:
        """Without the body's assertions, and so without the loops that only they need."""
        _, used = self._generic.ops_behind([value], with_assertions=False)
        for operand in (each for each in self._generic.inputs if each.argument in used):
            self._known[operand.argument] = self._widened(self.read(operand))
        self._run(op for op in self._generic.body.ops if not used.isdisjoint(op.results))
        return as_data(self._t, self._value(value))

    def read(self, operand: Operand, unused: Iterable[int] = ()) -> Tile:
        t, source, dims = self._t, operand.value, self._generic.loops_along(operand)
        if source in self._results:
            value, own = self._results[source]
            return Tile(value, tuple(cast(int, cast(list[int | None], dims)[dim]) for dim in own))
        if (buffer := buffer_of(source)) is None:
            if (scalar := uniform_value(source)) is None:
                return t.zero(scalar_type(source))
            return t.cast(IndexCastOp, as_data(t, self._value(scalar)), scalar.type)
        if dims is not None:
            is_written = buffer in self._written
            return transfers.load(t, buffer, dims, is_written=is_written, unused=unused)
        point = list(map(t.position, range(len(self._generic.extents))))
        ending = tuple(x.position for x in operand.map.results if isinstance(x, AffineDimExpr))
        return transfers.load_at(t, buffer, operand.at(point), ending)

    def _value(self, value: SSAValue) -> Value:
        """What the dispatch computes outside the body is computed again, so that it cannot wrap."""
        if value not in self._known:
            conditions, self._t.conditions = self._t.conditions, []
            ops = ops_for([value], lambda x: x not in self._known and is_scalar_arithmetic(x.op))
            self._run(ops)
            self._t.conditions = conditions
        if value in self._known:
            return self._known[value]
        if value.type == INDEX and not isinstance(value.owner, memref.LoadOp):
            return indices.symbol(value, is_size=isinstance(value.owner, memref.DimOp))
        return self._widened(Tile(value))

    def _widened(self, tile: Tile) -> Tile:
        return self._t.cast(IndexCastOp, tile, i64) if tile.element == INDEX else tile

    def _run(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            self._known |= zip(op.results, self._results_of(op), strict=True)

    def _results_of(self, op: Operation) -> Sequence[Value]:
        t = self._t
        if isinstance(op, arith.ConstantOp):
            if op.result.type == INDEX:
                return [Subscript({}, cast(IntegerAttr, op.value).value.data)]
            return [t.constant(op.value)]
        if isinstance(op, IndexOp):
            return [t.position(op.dim.value.data)]
        if isinstance(op, tensor.ExtractOp):
            point = [as_address(t, self._value(each)) for each in op.indices]
            buffer = buffer_of(op.tensor)
            tile = transfers.load_at(t, buffer, point) if buffer else t.zero(op.result.type)
            return [self._widened(tile)]
        operands = list(map(self._value, op.operands))
        if isinstance(op, scf.IfOp):
            return self._branch(op, cast(Tile, operands[0]))
        if isinstance(op, cf.AssertOp):
            return self._assert(op, cast(Tile, operands[0]))
        if isinstance(map_ := op.properties.get("map"), AffineMapAttr):
            dims, results = map_.data.num_dims, map_.data.results
            parts = [indices.evaluated(x, operands, dims, self._binary) for x in results]
            extreme = arith.MinSIOp if op.name == "affine.min" else arith.MaxSIOp
            return [reduce(lambda x, y: self._binary(extreme, x, y), parts)]
        if (subscript := indices.folded(op.name, operands)) is not None:
            return [subscript]
        if op.name in ("arith.index_cast", "arith.index_castui"):
            return [self._index_cast(op, operands[0])]
        return self._elementwise(op, operands)

    def _binary(self, kind: type[Operation], x: Value, y: Value) -> Value:
        t = self._t
        if (subscript := indices.folded(kind.name, [x, y])) is not None:
            return subscript
        return t.map(kind, *self._safe(kind.name, [as_data(t, x), as_data(t, y)]))

    def _index_cast(self, op: Operation, value: Value) -> Tile:
        t, type = self._t, op.result_types[0]
        is_signed = op.name == "arith.index_cast"
        if is_signed and isinstance(value, Subscript) and indices.fits_32_bits(value):
            return t.cast(IndexCastOp, t.computed(value), type)
        tile, wanted = as_data(t, value), i64 if type == INDEX else cast(IntegerType, type)
        extension = ExtSIOp if is_signed else ExtUIOp
        is_wider = wanted.bitwidth > cast(IntegerType, tile.element).bitwidth
        return t.cast(extension if is_wider else TruncIOp, tile, wanted)

    def _elementwise(self, op: Operation, operands: Sequence[Value]) -> Sequence[Tile]:
        t = self._t
        subscripts = [x for x in operands if isinstance(x, Subscript) and indices.fits_32_bits(x)]
        if isinstance(op, arith.CmpiOp) and len(subscripts) == len(operands):
            tiles = list(map(t.computed, subscripts))
        else:
            tiles = self._safe(op.name, [as_data(t, each) for each in operands])
        types = [t.type_of(i64 if x == INDEX else x, union(*tiles)) for x in op.result_types]

        def make(*values: SSAValue) -> Operation:
            new = type(op).create(
                operands=values, result_types=types, properties=dict(op.properties)
            )
            widen(new)  # Some stock ops take only scalars.
            inherit_span(new, op)
            return new

        return t.map_all(make, *tiles)

    def _safe(self, name: str, operands: list[Tile]) -> list[Tile]:
        """An element that is not active must not divide by zero."""
        t, element = self._t, operands[-1].element
        if not (name.startswith(_DIVISIONS) and isinstance(element, IntegerType)):
            return operands
        if (integer_constant(operands[1].value) or 0) > 0:
            return operands
        one = t.constant(wrapped_integer(1, element))
        return [operands[0], t.masked(operands[1], t.active(union(*operands)), one)]

    def _branch(self, op: scf.IfOp, condition: Tile) -> list[Tile]:
        t, sides = self._t, list[list[Tile]]()
        for region in (each for each in op.regions if each.blocks):
            t.conditions.append(t.negated(condition) if sides else condition)
            *ops, end = region.block.ops
            self._run(ops)
            sides.append([as_data(t, self._value(each)) for each in end.operands])
            t.conditions.pop()
        if (
            len(op.results) == 1
            and _only_guards_a_read(op)
            and sides[1] == [t.zero(sides[1][0].element)]
        ):
            return sides[0]
        return [t.map(SelectOp, condition, *pair) for pair in zip(*sides, strict=True)]

    def _assert(self, op: cf.AssertOp, holds: Tile) -> list[Tile]:
        t, true = self._t, self._t.constant(wrapped_integer(1, i1))
        value, loops = t.masked(holds, t.active(holds.loops), true)
        if loops:
            everywhere = MultiDimReductionOp(value, true.value, range(len(loops)), Kind.AND)
            value = t.b.add(everywhere).dest
        inherit_span(t.b.add(cf.AssertOp(value, op.msg)), op)
        return []


def _only_guards_a_read(op: scf.IfOp) -> bool:
    """Such a read gives zeros already where it is not active."""
    source = cast(Operation, op.true_region.block.last_op).operands[0].owner
    return isinstance(source, tensor.ExtractOp) and source.parent_op() is op
