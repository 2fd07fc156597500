"""The linalg ops that have no body: softmax, pack and unpack."""

from collections.abc import Sequence
from math import prod

import numpy as np

from xgpu.dialects.linalg import PackOp, Relayout
from xgpu.simulator.attributes import attribute, fill_dynamic
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memrefs import MemRef, agreed_sizes
from xgpu.simulator.registry import step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, permuted, shape_of, spread, with_shape, writable_copy


@step("linalg.softmax")
def _softmax(threads: Threads, x: Array | MemRef, output: Array | MemRef) -> Array | None:
    """Computed in f64 and rounded once."""
    x = x.load_all(threads) if isinstance(x, MemRef) else x
    shape = output.shape(threads) if isinstance(output, MemRef) else shape_of(output)
    if shape != shape_of(x):
        raise threads.fault(f"has operands whose shapes do not agree: {shape_of(x)}, {shape}")
    scalar, axis = scalar_of(threads.op.operands[1]), attribute(threads.op, "dimension").value.data
    wide = scalar.widened(x)
    shifted = wide - wide.max(axis, keepdims=True, initial=-np.inf)
    exact = np.exp(shifted) / np.exp(shifted).sum(axis, keepdims=True)
    result = scalar.convert(exact)
    if (noise := machine_of(threads).noise) is not None:
        # The exponential turns the difference's absolute error into a relative one.
        result = noise.added(result, [exact * (2 + np.log2(shape[axis] or 1) - shifted)], scalar)
    return output.store_all(threads, result) if isinstance(output, MemRef) else result


class _Tiling:
    """The shapes between a plain tensor and a packed one, which must agree with the op."""

    def __init__(self, threads: Threads, plain: Array, packed: Array, dynamic: Sequence[Array]):
        op = threads.op
        assert isinstance(op, Relayout)
        sizes = agreed_sizes(threads, fill_dynamic(op.static_inner_tiles.get_values(), dynamic))
        tiles = dict(zip(op.tiled_dims, sizes, strict=True))
        pairs = [
            (-(-size // max(tiles.get(dim, 1), 1)), tiles.get(dim, 1))
            for dim, size in enumerate(shape_of(plain))
        ]
        if shape_of(packed) != (*(pairs[dim][0] for dim in op.outer_order), *sizes) or 0 in sizes:
            raise threads.fault(
                f"cannot hold the shape {shape_of(plain)} as {shape_of(packed)} in tiles of {sizes}"
            )
        self.padded = tuple(map(prod, pairs))
        self.split = [size for pair in pairs for size in pair]
        """The number of tiles and the tile size, for each dimension."""
        self.order = [2 * dim for dim in op.outer_order] + [
            2 * dim + 1 for dim in (*tiles, *(d for d in range(len(pairs)) if d not in tiles))
        ]
        self.inside = tuple(map(slice, shape_of(plain)))


@step("linalg.pack")
def _pack(threads: Threads, x: Array, packed: Array, *rest: Array) -> Array:
    assert isinstance(threads.op, PackOp)
    has_padding = threads.op.padding_value is not None
    tiling = _Tiling(threads, x, packed, rest[has_padding:])
    if tiling.padded != shape_of(x):
        if not has_padding:
            raise threads.fault(f"needs a padding value for the shape {shape_of(x)}")
        padded = writable_copy(spread(rest[0], tiling.padded), x)
        padded[tiling.inside], x = x, padded
    return with_shape(permuted(with_shape(x, tiling.split), tiling.order), shape_of(packed))


@step("linalg.unpack")
def _unpack(threads: Threads, packed: Array, plain: Array, *dynamic: Array) -> Array:
    tiling = _Tiling(threads, plain, packed, dynamic)
    tiles = with_shape(packed, [tiling.split[axis] for axis in tiling.order])
    joined = permuted(tiles, np.argsort(tiling.order).tolist())
    return with_shape(joined, tiling.padded)[tiling.inside]
