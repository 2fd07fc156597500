"""The layouts in which matrix instructions take their operands. Dimension 0 is the rows."""

from xgpu.hardware.layouts import Digit, Layout


def _down(size: int, stride: int = 1) -> Digit:
    return Digit(size, 0, stride)


def _across(size: int, stride: int = 1) -> Digit:
    return Digit(size, 1, stride)


def mma_sync_layout(rows: int, cols: int, run: int) -> Layout:
    """Blocks of eight rows, in each of which four lanes share a row."""
    block = Layout(2, registers=(_across(run),), lanes=(_across(4, run), _down(8)))
    return block.compose(Layout(2, (_down(rows // 8), _across(cols // (4 * run)))))


def mfma_layout(rows: int, cols: int, run: int) -> Layout:
    """A lane for each row; the 64 lanes take turns along it, a run each."""
    block = Layout(2, registers=(_across(run),), lanes=(_down(rows), _across(64 // rows, run)))
    return block.compose(Layout(2, (_across(cols // block.shape[1]),)))


# Both halves of the subgroup hold the whole input, and alternate rows of the accumulator.
RDNA3_INPUT = Layout(2, registers=(_across(16),), lanes=(_down(16), Digit(2)))
RDNA3_ACCUMULATOR = Layout(2, registers=(_down(1), _down(8, 2)), lanes=(_across(16), _down(2)))


def rdna4_layout(run: int) -> Layout:
    """A lane for each of 16 rows; the halves of the subgroup take turns along it, a run each."""
    block = Layout(2, registers=(_across(run),), lanes=(_down(16), _across(2, run)))
    return block.compose(Layout(2, (_across(8 // run),)))


def fma_layouts(lanes: int, side: int) -> tuple[Layout, Layout, Layout]:
    """A, B and C for plain multiply-adds: each lane multiplies square blocks of its own."""
    block, grid = (_across(side), _down(side)), (_across(8, side), _down(lanes // 8, side))
    return (
        Layout(2, block, (Digit(grid[0].size), grid[1])),
        Layout(2, block, (grid[0], Digit(grid[1].size))),
        Layout(2, block, grid),
    )
