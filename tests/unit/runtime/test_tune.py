import subprocess
from pathlib import Path

import numpy as np
import pytest
from contraction_cases import scheduled, schedules_for
from fake_cuda import array_at
from kernel_sources import matmul

import xgpu
from xgpu import parse
from xgpu.conversions.compilation import compile_kernel
from xgpu.conversions.compilation.tuning import candidate_schedules
from xgpu.dialects.tile import SCHEDULE, Schedule
from xgpu.runtime import driver
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.targets.ptx import to_ptx
from xgpu.tools.cli import main
from xgpu.tools.tune.editing import with_attributes_of
from xgpu.tuning.outcomes import Judge, on_host

PLAIN = matmul(64, 64, 64)
COMMENTED = "// Copyright é\n" + PLAIN.replace("  return", "  return  // {done}")
GENERIC = """#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#c = affine_map<(m, n, k) -> (m, n)>
#traits = {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
func.func @f(%0: tensor<64x64xf32> {my.name = "a"}, %1: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %2 = linalg.generic #traits ins(%0, %0 : tensor<64x64xf32>, tensor<64x64xf32>)
      outs(%1 : tensor<64x64xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %3 = arith.mulf %x, %y : f32
    %4 = arith.addf %sum, %3 : f32
    linalg.yield %4 : f32
  } -> tensor<64x64xf32>
  return %2 : tensor<64x64xf32>
}
"""
SPELLINGS = {
    "comments": COMMENTED,
    "windows": "\ufeff" + COMMENTED.replace("\n", "\r\n"),
    "other attributes": PLAIN.replace(") {", ") attributes {z} {").replace(" ins", " {z = 1} ins"),
    "empty dictionary": PLAIN.replace(" ins", " {} ins"),
    "generic": GENERIC,
    "nested": "module { module @inner {\n" + PLAIN.replace("@matmul", '@"größe {1}"') + "} }",
    "indexing maps": (Path(__file__).parents[3] / "examples/linear.mlir").read_text(),
}


def configure(text, choice):
    module = scheduled(parse(text), schedules_for(parse(text), "sm_80")[choice])
    edited = with_attributes_of(xgpu.context(), text, module)
    assert parse(edited).is_structurally_equivalent(module)
    return edited


def only_adds(before, after):
    characters = iter(after)
    return len(after) > len(before) and all(each in characters for each in before)


@pytest.mark.slow
@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_configuration_is_added_or_replaced_and_nothing_else_changes(text):
    assert only_adds(text, configure(text, 0))
    assert configure(configure(text, -1), 0) == configure(text, 0)


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize("name", ["comments", "other attributes", "generic", "indexing maps"])
def test_mlir_reads_the_edited_text(name):
    command = ["mlir-opt-22", "--allow-unregistered-dialect"]
    printed = subprocess.check_output(command, input=configure(SPELLINGS[name], 0), text=True)
    assert "#tile.schedule<tile = [" in printed


@pytest.mark.parametrize(
    ("before", "after"),
    [("{x = [1, 2], z}", "{ z}"), ("{a, x = {b = 1}}", "{a}"), ('{"x" = 1 : i8}', "{}")],
)
def test_an_attribute_is_removed(before, after):
    before, after = (PLAIN.replace(" ins", f" {each} ins") for each in (before, after))
    assert with_attributes_of(xgpu.context(), before, parse(after)) == after


@pytest.fixture
def file(tmp_path):
    (file := tmp_path / "matmul.mlir").write_text(COMMENTED)
    return file


@pytest.fixture
def two_candidates(monkeypatch):
    """Each takes a run of LLVM. The last is unlike what the compiler would choose."""
    first, *_, last = schedules_for(parse(PLAIN), "sm_80")

    def only_two(*arguments, **options):
        return {op: [first, last] for op in candidate_schedules(*arguments, **options)}

    monkeypatch.setattr("xgpu.tuning.search.candidate_schedules", only_two)
    return first, last


def favour(fake, schedule):
    ptx = to_ptx(compile_kernel(scheduled(parse(PLAIN), schedule), "sm_80").module)

    def take_time(launch):
        fake.milliseconds += 10 if launch.ptx == ptx else 20

    fake.on_launch = take_time
    return ptx


@pytest.mark.slow
def test_the_fastest_schedule_is_written_and_obeyed(fake, file, two_candidates, capfd):
    fastest = favour(fake, two_candidates[1])
    assert main(["tune", str(file)]) == 0
    assert "2.00 times as fast" in capfd.readouterr().err
    assert only_adds(COMMENTED, file.read_text())
    assert xgpu.compile(file.read_text(), "sm_80").assembly == fastest
    assert (fake.memory, fake.contexts) == ({}, [])


@pytest.mark.slow
def test_a_file_that_is_fastest_already_stays(fake, file, two_candidates, capfd):
    favour(fake, two_candidates[0])
    assert main(["tune", str(file)]) == 0
    assert "no candidate is faster" in capfd.readouterr().err
    assert file.read_text() == COMMENTED


@pytest.mark.slow
def test_an_edit_made_meanwhile_is_kept(fake, file, two_candidates, capfd):
    def edit(launch):
        fake.milliseconds += 20
        file.write_text("// edited")

    fake.on_launch = edit
    assert main(["tune", str(file)]) == 1
    assert "changed during tuning" in capfd.readouterr().err
    assert file.read_text() == "// edited"


@pytest.mark.parametrize(
    ("text", "failures", "message"),
    [
        (PLAIN, {"cuInit": 100}, "no CUDA GPU is available"),
        (PLAIN, {"cuEventSynchronize": 700}, "CUDA_ERROR_ILLEGAL_ADDRESS"),
        (matmul(m="?"), {}, "give arrays with --input"),
    ],
)
def test_an_error_leaves_the_file(fake, file, capfd, text, failures, message):
    file.write_text(text)
    fake.failures = failures
    assert main(["tune", str(file)]) == 1
    assert message in capfd.readouterr().err
    assert (file.read_text(), list(file.parent.iterdir())) == (text, [file])


def zeros():
    return [np.zeros((64, 64), each) for each in ("f2", "f2", "f4")]


@pytest.mark.slow
def test_a_wrong_candidate_is_left_out_however_fast(fake, file, two_candidates, capfd):
    ptx, take_time = favour(fake, two_candidates[1]), fake.on_launch

    def compute(launch):
        take_time(launch)
        array_at(launch.arguments[2], (64, 64), "f4")[:] = 1
        array_at(launch.arguments[2], (64, 64), "f4")[5, 7] += launch.ptx == ptx

    fake.on_launch = compute
    assert main(["tune", str(file)]) == 0
    assert "argument 2 has 2.0 at [5, 7], and untuned 1.0" in capfd.readouterr().err
    assert [each.ptx for each in fake.launches].count(ptx) == 1
    assert file.read_text() == COMMENTED


@pytest.mark.slow
def test_from_python_the_source_and_the_arrays_stay(fake, two_candidates):
    fastest, take_time = favour(fake, two_candidates[1]), fake.on_launch

    def accumulate(launch):
        take_time(launch)
        array_at(launch.arguments[2], (64, 64), "f4")[:] += 1

    fake.on_launch, module, arrays, seen = accumulate, parse(PLAIN), zeros(), []
    tuned = xgpu.tune(module, *arrays, on_trial=seen.append)
    assert (tuned.speedup, tuned.seconds) == pytest.approx((2, 0.01))
    assert [each.schedule for each in tuned.trials] == [None, *two_candidates]
    assert seen == tuned.trials
    assert tuned.kernel.assembly == xgpu.compile(tuned.module, "sm_80").assembly == fastest
    assert module.is_structurally_equivalent(parse(PLAIN))
    assert not arrays[2].any()


def chain(*sizes):
    """Multiplies a 64x64 matrix by one of each width in turn."""
    parameters, lines, width = ["%x0: tensor<64x64xf32>"], [], 64
    for n, size in enumerate(sizes):
        x, w, y = (f"tensor<{a}x{b}xf32>" for a, b in [(64, width), (width, size), (64, size)])
        parameters.append(f"%w{n}: {w}")
        lines.append(f"%z{n} = arith.constant dense<0.0> : {y}")
        lines.append(
            f"%x{n + 1} = linalg.matmul ins(%x{n}, %w{n} : {x}, {w}) outs(%z{n} : {y}) -> {y}"
        )
        width = size
    body = "\n".join([*lines, f"return %x{len(sizes)} : {y}"])
    return f"func.func @f({', '.join(parameters)}) -> {y} {{\n{body}\n}}"


def test_like_ops_are_tuned_together_and_an_impossible_schedule_is_skipped(fake, monkeypatch):
    def impossible(*arguments, **options):
        return {op: [Schedule((8, 8))] for op in candidate_schedules(*arguments, **options)}

    monkeypatch.setattr("xgpu.tuning.search.candidate_schedules", impossible)
    arrays = (np.zeros((64, each), "f4") for each in (64, 64, 64, 32))
    tuned = xgpu.tune(chain(64, 64, 32), *arrays)
    assert [len(each.ops) for each in tuned.trials] == [0, 2, 1]
    assert all("the op has 3 loops" in each.error for each in tuned.trials[1:])
    assert not any(SCHEDULE in op.attributes for op in tuned.module.walk())


@pytest.mark.parametrize(
    ("narrowest", "passes", "fails"),
    [("f32", 1e-5, 1e-3), ("f16", 1e-3, 0.05), ("bf16", 0.02, 0.2)],
)
def test_the_tolerance_follows_the_narrowest_float_that_is_computed(narrowest, passes, fails):
    text = f"""func.func @f(%x: f64, %unrounded: tensor<4xbf16>) {{
      %y = arith.truncf %x : f64 to {narrowest}
      return
    }}"""
    expected = np.array([1, 0, -2, np.inf, np.nan], np.float32)
    judge = Judge(parse(text), False, {"result 0": expected})
    assert judge.difference({"result 0": expected + np.float32(passes)}) is None
    assert "3 of 5 elements" in judge.difference({"result 0": expected + np.float32(fails)})
    assert "2 of 5 elements" in judge.difference({"result 0": np.nan_to_num(expected)})
    assert "argument 1" in judge.difference({"result 0": expected, "argument 1": expected})


def test_an_array_on_the_gpu_is_copied_with_its_strides_and_its_alignment(fake):
    whole = array_at(address := fake.allocate(96, 0), (4, 6), "f4")
    whole[:] = np.arange(24).reshape(4, 6)
    interface = {"shape": (3, 2), "strides": (24, 8), "typestr": "<f4", "data": (address + 4, True)}
    copy = on_host(type("Array", (), {"__cuda_array_interface__": interface})())
    np.testing.assert_array_equal(copy, whole[:3, 1:5:2])
    assert (copy.strides, copy.ctypes.data % 256) == ((24, 8), 4)


@pytest.mark.gpu
def test_real_candidates_pass_the_check(monkeypatch):
    if installed_chip().name != "sm_90":
        pytest.skip("one chip is enough")

    def a_few(*arguments, **options):
        found = candidate_schedules(*arguments, **options)
        return {op: [each[1], each[-1]] for op, each in found.items()}

    monkeypatch.setattr("xgpu.tuning.search.candidate_schedules", a_few)
    random = np.random.default_rng(0)
    shapes = (200, 136), (136, 264), (200, 264)
    a, b, c = (
        random.normal(size=x).astype(y) for x, y in zip(shapes, ("f2", "f2", "f4"), strict=True)
    )
    with driver.context():
        tuned = xgpu.tune(matmul(200, 264, 136), a, b, c)
    assert [each.error for each in tuned.trials] == [None] * 3
    expected = c + a.astype("f4") @ b.astype("f4")
    tuned.kernel(a, b, c, device="cuda")
    np.testing.assert_allclose(c, expected, atol=1e-3)
