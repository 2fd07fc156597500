"""An order of a matrix's tiles in which those that run together share operands in the L2 cache."""

from xgpu.transforms.kernel_builder import KernelBuilder, Number


def place_in_bands(
    b: KernelBuilder, position: Number, rows: Number, columns: Number, band: int
) -> tuple[Number, Number]:
    """The row and column of a tile. Positions run down a band of rows, one column after another."""
    if isinstance(rows, int) and rows <= band:
        return position % rows, position // rows
    tiles = b.minimum(rows, band) * columns
    top, inside = position // tiles * band, position % tiles
    is_whole = isinstance(rows, int) and rows % band == 0
    height = band if is_whole else b.minimum(rows - top, band)
    return top + inside % height, inside // height
