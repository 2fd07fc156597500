"""The shapes of a chip's matrix instructions, as `!gpu.mma_matrix` types have them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import cast

from xdsl.ir import SSAValue

from xgpu.dialects.gpu import MMAMatrixType

Shape = tuple[int, int]


def matrix_type(value: SSAValue) -> MMAMatrixType:
    return cast(MMAMatrixType, value.type)


class InstructionShapes:
    def __init__(self, forms: Iterable[tuple[int, int, int, Iterable[str]]]):
        """Each form has M, N, K and the types of operands that it takes, spelt as in MLIR."""
        known = defaultdict[Shape, dict[str, list[int]]](dict)
        for m, n, k, elements in forms:
            for element in elements:
                known[m, n].setdefault(element, []).append(k)
        # A chip may keep an earlier chip's instruction beside one with a longer K.
        self._depths = [
            (shape, {element: choose(ks) for element, ks in depths.items()})
            for choose in (max, min)
            for shape, depths in known.items()
        ]

    def tilings(self, types: Iterable[MMAMatrixType]) -> Iterator[dict[MMAMatrixType, Shape]]:
        """Each way to cut all these matrices into operands that fit one another."""
        types = set(types)
        for (m, n), depths in self._depths:
            tiles: dict[MMAMatrixType, Shape] = {}
            for type in types:
                k = depths.get(str(type.element_type), 0)
                tile = {"AOp": (m, k), "BOp": (k, n), "COp": (m, n)}[type.get_operand()]
                sizes = zip(type.get_shape(), tile, strict=True)
                if all(0 < part <= size and size % part == 0 for size, part in sizes):
                    tiles[type] = tile
            if len(tiles) == len(types):
                yield tiles

    def fit(self, types: Iterable[MMAMatrixType]) -> bool:
        """Whether they are operands of one shape of instruction as they are."""
        return any(
            all(type.get_shape() == tile for type, tile in tiles.items())
            for tiles in self.tilings(types)
        )
