"""From `vector.contract` to assembly, for both vendors, with equal results."""

from pathlib import Path
from random import Random

import pytest
from hypothesis import Phase, assume, given, note, settings
from hypothesis import strategies as st
from kernel_programs import (
    CONVERTED,
    SHARED,
    as_kernel,
    assembled,
    assembles,
    lowered,
    math_kernel,
    module,
    pipeline,
)
from matmul_programs import AMD_BF16_TARGETS, MMA_SYNC_TARGETS, SUBGROUP_MMA_TARGETS, Program
from on_device import DeviceModule
from simulation import contract

from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator import check
from xgpu.xdsl_extras.diagnostics import collect_diagnostics

pytest.importorskip("llvmlite")

TARGETS = [
    target
    for target in (*SUBGROUP_MMA_TARGETS, *MMA_SYNC_TARGETS, *AMD_BF16_TARGETS)
    if "chip" in target.options
]


def convert(chip, use_nvgpu):
    return f"convert-vector-to-gpu{{chip={chip} use-nvgpu={str(use_nvgpu).lower()}}},"


def cases(use_nvgpu):
    return [text for text in CONVERTED.values() if ("use-nvgpu" in text) == use_nvgpu]


def assert_kept(functions, passes):
    """Returns the lowered functions."""
    after = lowered(module(functions), passes)
    report = check(lowered(module(functions)), after)
    assert report.equal, str(report)
    assert len(report.checked) == len(functions)
    return after


@pytest.mark.slow
@assembles
@pytest.mark.parametrize(
    ("chip", "use_nvgpu", "instruction"),
    [
        *((chip, False, "wmma.mma.sync") for chip in ("sm_80", "sm_90")),
        *((chip, True, "\tmma.sync") for chip in ("sm_80", "sm_90")),
        ("gfx942", False, "v_mfma"),
        ("gfx1100", False, "v_wmma"),
    ],
)
def test_contraction_cases_reach_the_matrix_instruction(chip, use_nvgpu, instruction):
    kernels = [as_kernel(text) for text in cases(use_nvgpu)]
    after = lowered(module(kernels), convert(chip, use_nvgpu) + pipeline(chip))
    functions = assembled(after, chip)
    assert len(functions) == len(kernels) >= 5
    for assembly in functions:
        assert instruction in assembly
        assert "satfinite" not in assembly


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "use_nvgpu", "lowering"),
    [
        *(("sm_80", each, "convert-gpu-to-nvvm") for each in (False, True)),
        *(("sm_90", each, pipeline("sm_90", " index-bitwidth=32")) for each in (False, True)),
        *((chip, False, pipeline(chip)) for chip in ("gfx942", "gfx1100")),
    ],
)
def test_contraction_cases_keep_their_results(chip, use_nvgpu, lowering):
    assert_kept(cases(use_nvgpu), convert(chip, use_nvgpu) + lowering)


@pytest.mark.gpu
@pytest.mark.parametrize("name", CONVERTED)
def test_contraction_cases_on_a_gpu(name):
    passes = convert(installed_chip().name, "use-nvgpu" in CONVERTED[name])
    kernels = DeviceModule(module([CONVERTED[name]]), passes)
    with collect_diagnostics() as remarks:
        kernels.assert_as_simulated(name)
    assert "mma.sync" in kernels.ptx or any("sm_75 has no" in each.message for each in remarks)


@pytest.mark.gpu
@pytest.mark.parametrize("per_lane", [False, True], ids=["wmma", "mma"])
@settings(phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_random_programs_on_a_gpu(per_lane, seed):
    # sm_75 has all of sm_80's wmma types here, but its own for mma.sync.
    chips = ["sm_80", "sm_75"] if installed_chip().name == "sm_75" else ["sm_80"]
    target = [x for x in TARGETS if x.options["chip"] in chips and x.per_lane == per_lane][-1]
    program = Program(Random(seed), target)
    assume(not program.refused)
    note(program.text)
    passes = convert(installed_chip().name, target.per_lane)
    DeviceModule(module([program.text]), passes).assert_as_simulated("random")


@pytest.mark.slow
@assembles
@settings(max_examples=settings().max_examples // 6, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_what_is_converted_for_a_chip_runs_on_it(seed):
    random = Random(seed)
    target = random.choice(TARGETS)
    program, chip = Program(random, target), target.options["chip"]
    assume(not program.refused)
    passes = convert(chip, target.per_lane) + pipeline(chip)
    note(f"// {passes}\n{program.text}")
    with collect_diagnostics() as remarks:
        after = assert_kept([program.text], passes)
    assert [each for each in remarks if each.severity == "remark"] == []
    assert len(assembled(after, chip)) == 1


def test_i4_in_workgroup_memory_is_loaded_lane_by_lane():
    a, b, c = f"memref<16x32xi4, {SHARED}>", f"memref<8x32xi4, {SHARED}>", "memref<16x8xi32>"
    types = "vector<16x32xi4>, vector<8x32xi4> into vector<16x8xi32>"
    function = f"""
      func.func @f(%x: {a}, %y: {b}, %z: {c}) {{
        %i = arith.constant 0 : index
        %pad = arith.constant 0 : i4
        %c = arith.constant dense<0> : vector<16x8xi32>
        %a = vector.transfer_read %x[%i, %i], %pad {{in_bounds = [true, true]}}
            : {a}, vector<16x32xi4>
        %b = vector.transfer_read %y[%i, %i], %pad {{in_bounds = [true, true]}}
            : {b}, vector<8x32xi4>
        {contract("%d", "%a, %b, %c", types, "(m, k);(n, k);(m, n)")}
        vector.transfer_write %d, %z[%i, %i] {{in_bounds = [true, true]}} : vector<16x8xi32>, {c}
        return
      }}"""
    after = assert_kept([function], convert("sm_80", True) + pipeline("sm_80"))
    assert "nvvm.mma.sync" in {op.name for op in after.walk()}


@pytest.mark.slow
@assembles
@pytest.mark.parametrize("chip", ["sm_75", "sm_90", "gfx942", "gfx1100"])
def test_math_needs_no_library(chip):
    kernels = [math_kernel(type) for type in ("f16", "bf16", "f32", "f64")]
    functions = assembled(lowered(module(kernels), pipeline(chip)), chip)
    assert len(functions) == len(kernels)
    for assembly in functions:
        assert "\tcall" not in assembly
        assert "s_swappc" not in assembly


@pytest.mark.slow
@assembles
@pytest.mark.parametrize(("chip", "options"), [("sm_80", " index-bitwidth=32"), ("gfx942", "")])
def test_vendor_neutral_programs_assemble(chip, options):
    for path in Path(__file__).with_name("programs").glob("*.mlir"):
        assert assembled(lowered(path.read_text(), pipeline(chip, options)), chip)
