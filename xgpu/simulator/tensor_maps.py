"""Tensor maps, as `cuTensorMapEncodeTiled` defines them, and the swizzles of TMA and wgmma."""

from collections.abc import Sequence
from functools import cached_property, reduce
from math import prod
from typing import Any

import numpy as np

from xgpu.simulator.async_proxy import CHUNK
from xgpu.simulator.memory import Buffer
from xgpu.simulator.spaces import Space
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.refusals import Unsupported

_OPAQUE_BYTES = 128
_MOST_DIMENSIONS = 5
_LONGEST_SIDE = 256


def swizzled(addresses: Array, span: int) -> Array:
    """Chunks change places within `span` bytes, by the bits of the address from 7 up."""
    return addresses ^ (addresses >> 3 & span - CHUNK) if span > CHUNK else addresses


class TensorMap(Buffer):
    """It is a buffer so that a pointer can point at it. Dimensions go from the outermost in."""

    def __init__(
        self,
        tensor: Buffer,
        start: int,
        dtype: np.dtype[Any],
        sizes: Sequence[int],
        strides: Sequence[int],
        box: Sequence[int],
        swizzle: int = 0,
        fills_with_nan: bool = False,
    ):
        """`start`, the strides and `swizzle` count bytes. Raises `ValueError` if CUDA would."""
        super().__init__(np.zeros(_OPAQUE_BYTES, np.uint8), _OPAQUE_BYTES, Space.GLOBAL)
        self.read_only = True
        self.tensor, self.start, self.dtype, self.swizzle = tensor, start, dtype, swizzle
        self.sizes, self.strides, self.box = tuple(sizes), tuple(strides), tuple(box)
        self.fills_with_nan = fills_with_nan
        if (problem := self._problem()) is not None:
            raise ValueError(problem)
        if swizzle and box[-1] * dtype.itemsize < swizzle:
            raise Unsupported(
                "the simulator does not model a box that is narrower than its swizzle"
            )

    def _problem(self) -> str | None:
        itemsize, rank = self.dtype.itemsize, len(self.sizes)
        if self.tensor.space is not Space.GLOBAL:
            return "a tensor that is not in global memory"
        if not 1 <= rank <= _MOST_DIMENSIONS or len(self.box) != rank:
            return f"a box of {self.box} in a tensor of {self.sizes}; both need one rank, up to 5"
        if min(self.sizes) < 1 or max(self.sizes) > 2**32:
            return f"the sizes {self.sizes}, which are not all from 1 to 2^32"
        if self.start % CHUNK:
            return f"a tensor at byte {self.start}, which is not a multiple of {CHUNK}"
        if self.strides[-1] != itemsize and self.sizes[-1] > 1:
            return "a tensor whose last dimension is not contiguous"
        for stride in self.strides[:-1]:
            if stride % CHUNK or not 0 <= stride < 2**40:
                return f"a stride of {stride} bytes, which is not a multiple of {CHUNK} below 2^40"
        if min(self.box) < 1 or max(self.box) > _LONGEST_SIDE:
            return f"a box of {self.box}, whose sides are not all from 1 to {_LONGEST_SIDE}"
        if (row := self.box[-1] * itemsize) % CHUNK:
            return f"a box with rows of {row} bytes, which is not a multiple of {CHUNK}"
        if 0 < self.swizzle < row:
            return (
                f"a box with rows of {row} bytes, which is more than its swizzle's {self.swizzle}"
            )
        if self.fills_with_nan and self.dtype.kind in "biu":
            return "NaN as the fill of integers"
        return None

    @property
    def box_bytes(self) -> int:
        return prod(self.box) * self.dtype.itemsize

    @property
    def fill(self) -> Array:
        """What a load gives outside the tensor."""
        return np.array(np.nan if self.fills_with_nan else 0, self.dtype)

    def elements(self, corner: Sequence[int]) -> tuple[Array, Array | None]:
        """The offsets of a box's elements in the buffer, and which are inside, unless all are."""
        first = self.start + sum(np.multiply(corner, self.strides).tolist())
        offsets = self._steps + first // self.dtype.itemsize
        limits = list(zip(corner, self.box, self.sizes, strict=True))
        if all(0 <= start <= size - side for start, side, size in limits):
            return offsets, None
        inside = (
            (np.arange(side) >= -start) & (np.arange(side) < size - start)
            for start, side, size in limits
        )
        return offsets, reduce(np.logical_and.outer, inside).reshape(offsets.shape)

    @cached_property
    def _steps(self) -> Array:
        pairs = zip(self.box, self.strides, strict=True)
        steps = (np.arange(side) * (stride // self.dtype.itemsize) for side, stride in pairs)
        return reduce(np.add.outer, steps).reshape(-1, 1, 1, 1)
