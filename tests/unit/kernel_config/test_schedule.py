from math import prod

from hypothesis import given
from hypothesis import strategies as st

from xgpu.hardware.chips import CHIPS
from xgpu.hardware.schedule import Declined, MatmulProblem, Seeds, deduce_schedule

GFX942 = CHIPS["gfx942"].instructions
SEEDS = Seeds(subgroups=4, output_tiles=4, k_tiles=8)
powers_of_two = st.sampled_from([1, 2, 4, 8, 16])


@given(
    st.sampled_from([each for chip in CHIPS.values() for each in chip.instructions]),
    st.tuples(*[st.integers(1, 200)] * 3),
    st.builds(Seeds, powers_of_two, powers_of_two, powers_of_two),
    st.integers(4096, 65536),
)
def test_a_multiple_of_an_instruction_has_a_schedule_that_divides_and_fits(
    instruction, tiles, seeds, limit
):
    sizes = instruction.m * tiles[0], instruction.n * tiles[1], instruction.k * tiles[2]
    element = instruction.inputs[0]
    problem = MatmulProblem(*sizes, element, element, instruction.accumulator)
    schedule = deduce_schedule(problem, [instruction], seeds, limit)
    assert all(size % tile == 0 for size, tile in zip(sizes, schedule.workgroup_tile, strict=True))
    assert schedule.shared_memory_bytes(problem) <= limit
    assert prod(schedule.workgroup_size) <= seeds.subgroups * instruction.subgroup_size


def test_a_schedule_shrinks_by_one_tile_at_a_time():
    problem = MatmulProblem(16, 768, 128, "f16", "f16", "f32")
    roomy = deduce_schedule(problem, GFX942, SEEDS, 1 << 20)
    assert (roomy.workgroup_tile, roomy.shared_memory_bytes(problem)) == ((16, 256, 128), 69632)
    assert deduce_schedule(problem, GFX942, SEEDS, 65536).workgroup_tile == (16, 192, 128)


def test_a_wider_accumulator_is_the_second_choice():
    problem = MatmulProblem(64, 64, 64, "f16", "f16", "f16")
    on_nvidia = deduce_schedule(problem, CHIPS["sm_80"].instructions, SEEDS, 65536)
    assert on_nvidia.instruction.accumulator == "f16"
    assert deduce_schedule(problem, GFX942, SEEDS, 65536).instruction.accumulator == "f32"


def test_reasons():
    def outcome(k, element, limit):
        problem = MatmulProblem(64, 64, k, element, element, "f32")
        return deduce_schedule(problem, GFX942, SEEDS, limit)

    assert outcome(64, "f64", 65536) == Declined("no instruction multiplies f64 by f64 into f32")
    assert outcome(20, "f16", 65536) == Declined(
        "64x64x20 is not a multiple of 16x16x16 or 32x32x8"
    )
    assert outcome(64, "f16", 1000) == Declined("no tile fits in 1000 bytes of shared memory")
