"""The GPU benchmark: what it accepts as right, and that a failure loses only its own figure."""

import importlib
import json
import time
from pathlib import Path

import numpy as np
import pytest

from xgpu.runtime.cuda.launcher import installed_chip


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


@pytest.fixture
def measure(load):
    if installed_chip().name != "sm_90":
        pytest.skip("one chip is enough")

    def rows(group, quick=True, columns=(), seconds=300):
        task = load("gpu_worker").Task(group, quick, columns, 120, 60)
        return list(load("gpu").measure(task, time.monotonic() + seconds))

    return rows


@pytest.mark.parametrize("group", ["square", "llama"])
def test_the_judge_passes_rounding_and_no_wrong_element(load, group):
    (case,) = getattr(load("gpu_matmul"), group)(True)
    a, b = (each.astype(np.float32) for each in case.inputs())
    judge, c = case.judge(*case.inputs()), (a @ (b.T if group == "llama" else b))
    assert judge(c.astype(case.result[1])) < case.tolerance / 2
    for wrong in np.nan, c[-1, -1] + c.std():
        c[-1, -1] = wrong
        assert not judge(c) <= case.tolerance


def test_the_tables_compare_the_fastest_variants(load, capsys):
    def row(name, *seconds):
        timed = zip(("xgpu", "peer"), seconds, strict=True)
        contenders = [{"name": x, "seconds": y, "is_fastest_variant": True} for x, y in timed]
        others = [
            {"name": "peer", "seconds": 1e-9},
            {"name": "peer", "variant": "v", "error": "no"},
        ]
        return {"name": name, "operations": 8e12, "unit": "", "contenders": contenders + others}

    load("gpu_report").print_tables({"group": [row("a", 1, 4), row("b", 2, 2)]}, "GPU")
    printed = capsys.readouterr().out
    assert "| a | 8.0 | 2.0 | 400.0% |" in printed
    assert "| Geometric mean |  |  | 200.0% |" in printed
    assert "b, peer v: no" in printed


@pytest.mark.gpu
def test_a_failure_loses_only_its_own_figure(measure):
    first, second, last = rows = measure("gpu_groups:troubled", quick=False)
    errors = {each["name"]: each["error"] for each in first["contenders"] if "error" in each}
    assert errors.keys() == {"wrong", "idle", "raises", "crashes"}
    assert "relative error is nan" in errors["idle"]
    assert "status 7" in errors["crashes"]
    assert "IndexError" in second["error"]
    for row in first, last:
        (fastest,) = (each for each in row["contenders"] if "is_fastest_variant" in each)
        assert (fastest["name"], len(fastest["turns"])) == ("xgpu", 9)
        assert fastest["seconds"] > 0
    json.dumps(rows, allow_nan=False)


@pytest.mark.gpu
@pytest.mark.parametrize("group", ["square", "llama", "attention", "norms", "resnet", "quantised"])
def test_xgpus_side_of_each_group_is_right(load, measure, group):
    for row in measure(load("gpu").GROUPS[group], columns=["xgpu"]):
        (ours,) = row["contenders"]
        assert ours.get("error") is None
        assert ours["seconds"] > 0


@pytest.mark.gpu
def test_it_ends_when_its_time_is_up(measure):
    started, rows = time.monotonic(), measure("gpu_groups:hanging", seconds=4)
    assert time.monotonic() - started < 30
    assert "stopped after" in rows[0]["error"]
    assert all("time is up" in each["error"] for each in rows[1:])
