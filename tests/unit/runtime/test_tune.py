import subprocess
from pathlib import Path

import pytest
from contraction_cases import scheduled, schedules_for
from kernel_sources import matmul

import xgpu
from xgpu import parse
from xgpu.conversions.compilation import compile_kernel
from xgpu.conversions.compilation.tuning import candidate_schedules
from xgpu.targets.ptx import to_ptx
from xgpu.tools.cli import main
from xgpu.tools.tune.editing import with_attributes_of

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

    monkeypatch.setattr("xgpu.tools.tune.candidate_schedules", only_two)
    return first, last


def favour(fake, schedule):
    ptx = to_ptx(compile_kernel(scheduled(parse(PLAIN), schedule), "sm_80").module)

    def take_time(launch):
        fake.milliseconds += 10 if launch.ptx == ptx else 20

    fake.on_launch = take_time
    return ptx


def test_the_fastest_schedule_is_written_and_obeyed(fake, file, two_candidates, capfd):
    fastest = favour(fake, two_candidates[1])
    assert main(["tune", str(file)]) == 0
    assert "2.00 times as fast" in capfd.readouterr().err
    assert only_adds(COMMENTED, file.read_text())
    assert xgpu.compile(file.read_text(), "sm_80").assembly == fastest
    assert (fake.memory, fake.contexts) == ({}, [])


def test_a_file_that_is_fastest_already_stays(fake, file, two_candidates, capfd):
    favour(fake, two_candidates[0])
    assert main(["tune", str(file)]) == 0
    assert "no candidate is faster" in capfd.readouterr().err
    assert file.read_text() == COMMENTED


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
