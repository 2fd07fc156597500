"""Which tile each workgroup takes. The grid has one dimension, as the others stop at 65535."""

from collections.abc import Mapping

from xgpu.analysis.linalg.products import Product
from xgpu.transforms.kernel_builder import KernelBuilder, Number
from xgpu.transforms.tile.bands import place_in_bands

BAND = 8
"""Workgroups run down this many rows of tiles before the next column, to share inputs in L2."""


def tile_numbers(
    b: KernelBuilder,
    position: Number,
    counts: Mapping[int, Number],
    product: Product | None,
    band: int,
) -> dict[int, Number]:
    """Along each loop, of the workgroup at this position. The last loop runs fastest."""
    if product is None or 1 in (counts[product.m], counts[product.n]):
        return _digits(position, counts)
    m, n = product.m, product.n
    batches = {loop: count for loop, count in counts.items() if loop not in (m, n)}
    places = _digits(position, batches | {m: counts[m] * counts[n]})
    places[m], places[n] = place_in_bands(b, places[m], counts[m], counts[n], band)
    return places


def _digits(number: Number, bases: Mapping[int, Number]) -> dict[int, Number]:
    """Splits a number that is below the product of the bases."""
    digits: dict[int, Number] = dict.fromkeys(bases, 0)
    keys = [key for key, base in bases.items() if base != 1]
    for key in reversed(keys[1:]):
        number, digits[key] = number // bases[key], number % bases[key]
    return digits | dict.fromkeys(keys[:1], number)
