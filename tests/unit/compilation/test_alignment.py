"""Rows of any length run in a main loop, and its wide loads stay inside their buffers."""

import numpy as np
import pytest
from contraction_cases import TYPES, Case, launch, matmul, schedules_for

from xgpu.conversions.compilation import compile_kernel

F16, _, _, I8, F32 = TYPES


def small_tiles(chip, form, types):
    """A schedule with 16x16 tiles, and its step along K."""
    module = matmul(16, 16, 256, form, types=types).module()
    schedule = schedules_for(module, chip, allow_tf32=True)[0]
    return schedule, schedule.tile[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "form", "types"),
    [
        ("sm_80", "mk,kn->mn", F16),
        ("sm_80", "km,nk->mn", I8),
        ("sm_80", "mk,kn->mn", F32),
        ("gfx942", "km,kn->mn", F16),
        ("gfx1100", "mk,kn->mn", I8),
    ],
)
def test_a_dynamic_kernel_on_odd_sizes(chip, form, types):
    schedule, step = small_tiles(chip, form, types)

    def case(m, n, k):
        return matmul(m, n, k, form, types=types, dynamic="mnk")

    kernel = case(1, 1, step).check(chip, schedule=schedule, allow_tf32=True)
    # The last whole step ends at, or just before, the end of each buffer.
    for sizes in [(3, 3, step + 1), (17, 15, step), (16, 16, step + 3), (1, 2, step + 33)]:
        case(*sizes).check(chip, kernel)

    long = case(15, 13, 5 * step - 1)
    outcome = launch(kernel, inputs := long.inputs(), stats=True)
    np.testing.assert_array_equal(outcome.arguments[2], long.expected(*inputs))
    counts = [each.matrix_instructions for each in outcome.stats.by_loop.values()]
    assert max(counts) * 5 >= outcome.stats.total.matrix_instructions * 3, "the main loop is idle"


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_a_tile_that_overlaps_its_neighbour_adds_each_sum_once(chip):
    matmul(17, 35, 65).check(chip, schedule=small_tiles(chip, "mk,kn->mn", F16)[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "case", "costs"),
    [
        ("sm_80", matmul(16, 16, 33, dynamic="n"), ["A are misaligned"]),
        ("sm_80", matmul(16, 18, 32), ["B allows only loads of 4 bytes"]),
        ("gfx942", Case("mkb,bkn->bmn", dict.fromkeys("bmnk", 16)), ["only loads of 2 bytes"]),
        ("sm_80", matmul(16, 16, 32, dynamic="mk"), ["a slower loop runs unless 8 divides K"]),
        ("gfx942", matmul(16, 17, 32, dynamic="k"), []),
    ],
)
def test_the_explanation_names_what_alignment_costs(chip, case, costs):
    _, *lines = compile_kernel(case.module(), chip).explanation.split("why:")[1].splitlines()
    assert len(lines) == len(costs)
    assert all(cost in line for cost, line in zip(costs, lines, strict=True))
