"""A seeded sample of the benchmark that measures `xgpu check`."""

from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.slow
def test_check_catches_the_mutants_that_change_a_result(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    sources = ["examples/matmul.mlir", "tests/unit/simulator/programs/views.mlir"]
    verdicts = list(import_module("mutants").measure(seed=0, sources=sources))
    assert len(verdicts) >= 15
    assert len({each.kind for each in verdicts}) >= 4
    assert [str(each) for each in verdicts if not each.is_right] == []
