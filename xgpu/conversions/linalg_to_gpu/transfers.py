"""Loads and stores tiles: as transfers where a tile is a box in its buffer, and else as gathers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    DenseArrayBase,
    UnitAttr,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xgpu.analysis.linalg.subscripts import Subscript, Variable
from xgpu.analysis.linalg.tiles import Box, as_box, finest_term, lane_part, lanes_in, matrix_of
from xgpu.conversions.linalg_to_gpu.tiles import INDEX, Loops, Tile, Tiles, union
from xgpu.dialects.linalg import scalar_type
from xgpu.dialects.memref import ExtractStridedMetaDataOp
from xgpu.dialects.tile import ANY_PADDING
from xgpu.dialects.tile.hints import PADS_START
from xgpu.dialects.vector import GatherOp
from xgpu.transforms.kernel_builder import Number
from xgpu.transforms.linalg.sizes import Size, Sizes, add, index, multiply, product
from xgpu.transforms.linalg.strided_views import address_in
from xgpu.transforms.linalg.views import is_row_major, reinterpret
from xgpu.xdsl_extras.constants import wrapped_integer

Dims = Sequence[int | None]
"""The loop that runs along each dimension of a buffer."""


def load(
    t: Tiles, buffer: SSAValue, dims: Dims, *, is_written: bool = False, unused: Iterable[int] = ()
) -> Tile:
    """Of a buffer that ends where its loops do. Past their ends it gives zeros.

    Along the `unused` loops, nobody will look at those.
    """
    loops = t.long(dims)
    tile = _read(t, buffer, _origins(t, dims), dims, t.own(loops) if is_written else None)
    if free := [dims.index(x) for x in unused if x in loops and t.spans[x].is_ragged]:
        cast(vector.TransferReadOp, tile.value.owner).attributes[ANY_PADDING] = (
            DenseArrayBase.from_list(i64, sorted(free))
        )
    return tile


def store(t: Tiles, tile: Tile, buffer: SSAValue, dims: Dims) -> None:
    value, indices = t.along(tile, loops := t.long(dims)), t.b.values(_origins(t, dims))
    if not loops:
        t.b.add(memref.StoreOp.get(value, buffer, indices))
        return
    mask, (in_bounds, map) = t.own(loops), _layout(t, dims)
    t.b.add(vector.TransferWriteOp(value, buffer, indices, in_bounds, mask and mask.value, map))


def load_at(
    t: Tiles, buffer: SSAValue, point: Sequence[Subscript | Tile], ending: Loops = ()
) -> Tile:
    """From any places. Elements that are not active are zeros.

    The `ending` loops end where the buffer does, so that a transfer needs no mask for them.
    """
    subscripts = [each for each in point if isinstance(each, Subscript)]
    if len(subscripts) == len(point) and not t.conditions and (box := as_box(subscripts)):
        return _read_box(t, buffer, box, ending)
    if (
        len(subscripts) == len(point)
        and t.reads_matrices
        and (box := matrix_of(buffer, subscripts))
    ):
        return _read_matrix(t, buffer, box)
    flat, position = _flattened(t, buffer, point)
    mask, zero = t.active(position.loops), t.zero(scalar_type(buffer))
    mask = mask or t.constant(wrapped_integer(1, i1))
    if loops := union(position, mask):
        closest = _closest_loop(point)
        loops = tuple(sorted(loops, key=lambda loop: loop == closest))
        operands = (t.along(each, loops) for each in (position, mask, zero))
        return Tile(t.b.shared(GatherOp(flat, [t.b.value(0)], *operands))[0], loops)

    def element() -> Sequence[SSAValue]:
        return t.b.add(memref.LoadOp.get(flat, [position.value])).results

    return Tile(t.b.branch(mask.value, element, lambda: [zero.value])[0])


def _read_box(t: Tiles, buffer: SSAValue, box: Box, ending: Loops) -> Tile:
    spans = {loop: t.spans[loop].coarser(times) for loop, times in box.repeats.items()}
    coarse, origins = Tiles(t.b, t.spans | spans), [t.computed(each).value for each in box.origin]
    loops = t.long(box.loops)
    mask = coarse.inside(loops, (loop for loop in loops if loop not in ending))
    value, loops = _read(coarse, buffer, origins, box.loops, mask)
    for loop, times in box.repeats.items():
        value = t.b.repeated(value, loops.index(loop), times)
    return t.masked(Tile(value, loops), t.inside(loops, box.repeats), t.zero(scalar_type(buffer)))


def _read_matrix(t: Tiles, buffer: SSAValue, box: Box) -> Tile:
    host, zero, loops = t.b.outermost(), t.zero(scalar_type(buffer)), t.long(box.loops)
    *others, columns = Sizes().all(buffer)
    rows = reinterpret(host, buffer, 0, [product(host, others), columns], [columns, 1])
    origins, type = [t.computed(each).value for each in box.origin], t.type_of(zero.element, loops)
    guarded, map = ArrayAttr([BoolAttr.from_bool(False)] * 2), AffineMapAttr(AffineMap.identity(2))
    read = vector.TransferReadOp(rows, origins, zero.value, type, guarded, map)
    read.attributes[PADS_START] = UnitAttr()
    return t.masked(Tile(t.b.add(read).result, loops), t.active(loops), zero)


def _closest_loop(point: Sequence[Subscript | Tile]) -> int | None:
    """That along which the elements lie closest in a row-major buffer."""
    for each in reversed(point):
        if isinstance(each, Tile) and each.loops:
            return each.loops[-1]
        if isinstance(each, Subscript) and lanes_in(each):
            return max(lanes_in(Subscript({finest_term(lane_part(each)): 1})))
    return None


def _read(
    t: Tiles, buffer: SSAValue, origins: Sequence[Number | SSAValue], dims: Dims, mask: Tile | None
) -> Tile:
    indices, element = t.b.values(origins), scalar_type(buffer)
    if not (loops := t.long(dims)):
        return Tile(t.b.shared(memref.LoadOp.get(buffer, indices))[0])
    type, padding = cast(VectorType, t.type_of(element, loops)), t.zero(element).value
    read = vector.TransferReadOp(
        buffer, indices, padding, type, *_layout(t, dims), mask and mask.value
    )
    return Tile(t.b.shared(read)[0], loops)


def _origins(t: Tiles, dims: Dims) -> list[Number]:
    return [0 if loop is None else t.spans[loop].origin for loop in dims]


def _layout(t: Tiles, dims: Dims) -> tuple[ArrayAttr[BoolAttr], AffineMapAttr]:
    loops = t.long(dims)
    in_bounds = ArrayAttr(BoolAttr.from_bool(not t.spans[loop].is_ragged) for loop in loops)
    return in_bounds, AffineMapAttr(
        AffineMap(len(dims), 0, tuple(AffineDimExpr(dims.index(x)) for x in loops))
    )


def _flattened(
    t: Tiles, buffer: SSAValue, point: Sequence[Subscript | Tile]
) -> tuple[SSAValue, Tile]:
    """A view with one dimension and a stride of 1, and the position of each element in it."""
    host, sizes = t.b.outermost(), Sizes()
    indices = {place: each for place, each in enumerate(point) if isinstance(each, Tile)}
    subscripts = [
        x if isinstance(x, Subscript) else Subscript.below(_Computed(place), None)
        for place, x in enumerate(point)
    ]
    offset, parts = address_in(host, buffer, subscripts, sizes)
    position = t.zero(INDEX)
    for scale, part in parts.items():
        given = {
            x: n
            for x, n in part.terms.items()
            if isinstance(x, Variable) and isinstance(x.key, _Computed)
        }
        terms = [_scaled(t, indices[cast(_Computed, x.key).dim], n) for x, n in given.items()]
        rest = part - Subscript({**given})
        for term in [t.computed(rest)] * (rest != Subscript({})) + terms:
            term = _scaled(t, term, scale)
            position = term if position == t.zero(INDEX) else t.map(arith.AddiOp, position, term)
    shape = sizes.all(buffer)
    if is_row_major(buffer):
        return (
            buffer if len(shape) == 1 else reinterpret(host, buffer, 0, [product(host, shape)], [1])
        ), position
    strides = host.insert(ExtractStridedMetaDataOp(buffer)).strides
    length: Size = 1
    for size, stride in zip(shape, strides, strict=True):
        length = add(host, length, multiply(host, add(host, size, -1), stride))
    length = host.insert(arith.MaxSIOp(index(host, length), index(host, 0))).result
    return reinterpret(host, buffer, offset, [length], [1]), position


class _Computed(NamedTuple):
    """The key of a variable: an index that is no subscript."""

    dim: int


def _scaled(t: Tiles, tile: Tile, factor: Size) -> Tile:
    return tile if factor == 1 else t.map(arith.MuliOp, tile, Tile(t.b.value(factor)))
