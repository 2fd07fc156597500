"""A sample of the random linalg programs. `python tests/unit/linalg_trials.py 0 2000` runs more."""

import re

import pytest
from linalg_programs import Program
from linalg_trials import chip_for, try_program

import xgpu
from xgpu.transforms.linalg import folding


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_tiled(seed):
    try_program(Program(seed), chip_for(seed), until="xgpu-tile-dispatches")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30, 75))
def test_compiled(seed):
    try_program(Program(seed), chip_for(seed))


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1033, id="no kernel"),
        pytest.param(1156, id="the sign of one f64 on AMD"),
        pytest.param(1452, id="a masked byte on gfx1100"),
        pytest.param(1656, id="an operand of three tiles"),
        pytest.param(1268, id="a product of two gathers"),
    ],
)
def test_rare_kinds(seed):
    try_program(Program(seed), chip_for(seed))


@pytest.mark.slow
def test_the_explanation_gives_the_stages_that_fit():
    """An operand of its product reads three tiles, and the schedule's three stages count one."""
    explanation = xgpu.compile(Program(1656).text, chip_for(1656), entry="main").explanation
    assert re.findall(r"a pipeline of (\d+) stages", explanation) == ["2"]


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(110, 125))
def test_on_a_gpu(seed):
    try_program(Program(seed), chip_for(seed, "cuda"), device="cuda")


@pytest.mark.slow
def test_a_fault_is_noticed(monkeypatch):
    """Here, each split dimension is read at index 0."""
    monkeypatch.setattr(folding, "linearize", lambda digits, _: digits[0] * 0)
    with pytest.raises(AssertionError, match="differs in"):
        list(map(test_tiled, range(30)))
