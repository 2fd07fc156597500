"""How the subgroups of a workgroup share the result of a matrix product."""

from xgpu.hardware.layouts import Digit, Layout, merged


def spread_over_subgroups(
    accumulator: Layout, shape: tuple[int, ...], subgroups: int, prefers_rows: bool
) -> Layout:
    """A box of an instruction's accumulators for each subgroup, as small as can be.

    Square boxes load the fewest operands. With `prefers_rows` each subgroup takes whole rows, so
    that it can reduce them, or multiply them again, by itself.
    """

    def cost(grid: tuple[int, int]) -> tuple[int, int, int]:
        (rows, cols), (m, n) = _box(accumulator, shape, grid), accumulator.shape
        return rows * cols, grid[1] if prefers_rows else rows * m + cols * n, grid[0] * grid[1]

    divisors = [each for each in range(1, subgroups + 1) if subgroups % each == 0]
    grids = [(x, y) for x in divisors for y in divisors if subgroups % (x * y) == 0]
    return on_grid(accumulator, shape, min(grids, key=cost), subgroups)


def on_grid(
    accumulator: Layout, shape: tuple[int, ...], grid: tuple[int, int], subgroups: int
) -> Layout:
    """With so many subgroups down and across. Those that are left over hold copies."""
    (down, across), (rows, cols) = grid, _box(accumulator, shape, grid)
    registers = Digit(cols, 1, 1), Digit(rows, 0, 1)
    digits = Digit(across, 1, cols), Digit(down, 0, rows), Digit(subgroups // (down * across))
    return accumulator.compose(Layout(2, merged(registers), (), merged(digits)))


def _box(accumulator: Layout, shape: tuple[int, ...], grid: tuple[int, int]) -> list[int]:
    sides = zip(shape, accumulator.shape, grid, strict=True)
    return [-(-size // (own * parts)) for size, own, parts in sides]
