"""Builds ops on the tiles of one linalg op, whose dimensions go by the op's loops."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from math import inf
from typing import NamedTuple, cast

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import (
    AnyDenseElement,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    VectorType,
    i1,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.linalg.subscripts import Division, Subscript, Variable
from xgpu.analysis.linalg.tiles import Lane, lanes_in
from xgpu.dialects.arith import IndexCastOp, SelectOp
from xgpu.dialects.vector import BroadcastOp, StepOp, TransposeOp
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number, ceil_div
from xgpu.transforms.linalg.index_arithmetic import computed
from xgpu.xdsl_extras.constants import wrapped_integer
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.splats import dense_attr

Loops = tuple[int, ...]

INDEX = IndexType()


class Tile(NamedTuple):
    value: SSAValue
    loops: Loops = ()
    """One for each dimension of the vector, so none for a scalar. It is uniform along the rest."""

    @property
    def element(self) -> Attribute:
        return element_type_of(self.value.type)


class Span(NamedTuple):
    """The part of a loop that a tile covers."""

    origin: Number
    size: int
    extent: Number
    overlap: Number = 0
    """Of a tile that slid back from the end: how much of its start its neighbour covers too."""
    is_inside: bool = False
    """Whether it is known not to be the last, ragged one."""

    @property
    def is_ragged(self) -> bool:
        """Whether it may reach past the end."""
        is_even = isinstance(self.extent, int) and self.extent % self.size == 0
        return self.size > 1 and not is_even and self.overlap == 0 and not self.is_inside

    def coarser(self, times: int) -> "Span":
        """With one element for so many. That divides the size, and the tile has not slid."""
        return Span(self.origin // times, self.size // times, ceil_div(self.extent, times))


class TileNumber(NamedTuple):
    """The key of a variable: the origin of a tile over its size."""

    origin: SSAValue
    size: int


@dataclass
class Tiles:
    b: KernelBuilder
    spans: dict[int, Span]
    """Of the loops that have been entered."""
    conditions: list[Tile] = field(default_factory=list[Tile])
    """Of the branches around the ops that are being built. All their sides are computed."""
    reads_matrices: bool = False
    """Whether to read a whole matrix and then mask it, as suits TMA, rather than to gather."""

    def type_of(self, element: Attribute, loops: Loops) -> Attribute:
        return VectorType(element, [self.spans[x].size for x in loops]) if loops else element

    def long(self, loops: Iterable[int | None]) -> Loops:
        """Those that vectors have a dimension for."""
        return tuple(x for x in loops if x is not None and self.spans[x].size > 1)

    def constant(self, value: Attribute) -> Tile:
        return Tile(self.b.constant(value))

    def zero(self, element: Attribute) -> Tile:
        return Tile(self.b.value(0) if element == INDEX else self.b.zero(element))

    def along(self, tile: Tile, loops: Loops) -> SSAValue:
        """As a vector with these dimensions, among which are its own."""
        if tile.loops == loops:
            return tile.value
        if not tile.loops and isinstance(constant := tile.value.owner, arith.ConstantOp):
            type = cast(VectorType[AnyDenseElement], self.type_of(tile.element, loops))
            number = cast(IntegerAttr | FloatAttr, constant.value).value.data
            return self.b.constant(dense_attr(type, type.element_type.pack([number])))  # pyright: ignore
        value, order = tile.value, (*(x for x in loops if x not in tile.loops), *tile.loops)
        if order != tile.loops:
            type = cast(VectorType[AnyDenseElement], self.type_of(tile.element, order))
            (value,) = self.b.shared(BroadcastOp(value, type))
        if order != loops:
            (value,) = self.b.shared(TransposeOp(value, [*map(order.index, loops)]))
        return value

    def map(self, make: Callable[..., Operation], *tiles: Tile) -> Tile:
        return self.map_all(make, *tiles)[0]

    def map_all(self, make: Callable[..., Operation], *tiles: Tile) -> list[Tile]:
        """An elementwise op, on just the dimensions that its operands have."""
        loops = union(*tiles)
        op = make(*(self.along(each, loops) for each in tiles))
        return [Tile(result, loops) for result in self.b.shared(op)]

    def cast(
        self, kind: Callable[[SSAValue, Attribute], Operation], tile: Tile, element: Attribute
    ) -> Tile:
        if tile.element == element:
            return tile
        return self.map(lambda value: kind(value, self.type_of(element, tile.loops)), tile)

    def all_of(self, masks: Iterable[Tile | None]) -> Tile | None:
        present = list(filter(None, masks))
        return reduce(lambda x, y: self.map(arith.AndIOp, x, y), present) if present else None

    def negated(self, mask: Tile) -> Tile:
        return self.map(arith.XOrIOp, mask, self.constant(wrapped_integer(1, i1)))

    def masked(self, tile: Tile, mask: Tile | None, otherwise: Tile) -> Tile:
        return tile if mask is None else self.map(SelectOp, mask, tile, otherwise)

    def inside(self, loops: Loops, ends: Iterable[int] | None = None) -> Tile | None:
        """Which elements lie before the ends of the loops, or of some of them. None is all."""
        spans = {loop: self.spans[loop] for loop in (loops if ends is None else ends)}
        left = {loop: x.extent - x.origin for loop, x in spans.items() if x.is_ragged}
        return self._box(loops, left) if left else None

    def own(self, loops: Loops) -> Tile | None:
        """Which elements no other workgroup has."""
        overlaps = {x: self.spans[x].overlap for x in loops if self.spans[x].overlap != 0}
        return self.all_of(self.negated(self._box(loops, {x: n})) for x, n in overlaps.items())

    def active(self, loops: Loops) -> Tile | None:
        """Where an op must take effect. Elsewhere its operands may be anything."""
        loops = union(Tile(self.zero(i1).value, loops), *self.conditions)
        return self.all_of([self.inside(loops), *self.conditions])

    def position(self, loop: int) -> Subscript:
        if loop not in self.spans:
            return Subscript({})
        origin, size, extent, overlap, _ = self.spans[loop]
        known, lane = extent if isinstance(extent, int) else None, Subscript.below(Lane(loop), size)
        if isinstance(origin, int):
            return lane + origin
        if overlap != 0 or size == 1:
            return Subscript.below(self.b.value(origin), known and known - size + 1) + lane
        number = TileNumber(self.b.value(origin), size)
        return Subscript.below(number, known and -(-known // size)) * size + lane

    def computed(self, subscript: Subscript, type: IndexType | IntegerType = INDEX) -> Tile:
        def variable(variable: Variable) -> Tile:
            key = variable.key
            if isinstance(key, Lane):
                tile = Tile(self.b.shared(StepOp(self.spans[key.loop].size))[0], (key.loop,))
            elif isinstance(key, TileNumber):
                tile = Tile(self.b.value(Index(self.b, key.origin) // key.size))
            else:
                tile = Tile(cast(SSAValue, key))
            return self.cast(IndexCastOp, tile, type)

        terms = dict(map(_in_origins, subscript.terms.items()))
        # Each sum is taken on as few dimensions as it can be, so first on scalars.
        groups: dict[Loops, dict[Variable | Division, int]] = {}
        for term, factor in terms.items():
            groups.setdefault(tuple(sorted(lanes_in(Subscript({term: 1})))), {})[term] = factor
        order = sorted(groups, key=lambda loops: (len(loops), [-loop for loop in loops])) or [()]
        parts = [Subscript(groups.get(x, {}), subscript.constant * (x == order[0])) for x in order]
        tiles = (
            computed(each, variable, lambda n: self.constant(wrapped_integer(n, type)), self.map)
            for each in parts
        )
        return reduce(lambda x, y: self.map(arith.AddiOp, x, y), tiles)

    def _box(self, loops: Loops, sizes: dict[int, Number]) -> Tile:
        ends = self.b.values([sizes.get(loop, self.spans[loop].size) for loop in loops])
        type = cast(VectorType, self.type_of(i1, loops))
        return Tile(self.b.shared(vector.CreateMaskOp([*ends], type))[0], loops)


def union(*tiles: Tile) -> Loops:
    """Their loops, in the order of the tile that has the most."""
    largest = max((each.loops for each in tiles), key=len, default=())
    missing = sorted({loop for each in tiles for loop in each.loops}.difference(largest))
    return tuple(sorted((*missing, *largest))) if missing else largest


def _in_origins(item: tuple[Variable | Division, int]) -> tuple[Variable | Division, int]:
    term, factor = item
    key = term.key if isinstance(term, Variable) else None
    if isinstance(key, TileNumber) and factor % key.size == 0:
        return Variable(key.origin, 0, inf), factor // key.size
    return item
