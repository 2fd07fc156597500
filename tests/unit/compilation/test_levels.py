"""Each pass keeps the result and leaves valid IR; the last level is tight, and assembles."""

import subprocess
from io import StringIO

import numpy as np
import pytest
from contraction_cases import TYPES, launch, matmul, schedules_for
from linalg_sources import CONTEXT, parsed

from xgpu import simulator
from xgpu.conversions.compilation import compile_kernel
from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.ptx import to_ptx
from xgpu.targets.upstream import UpstreamTarget

F16, BF16, _, I8, F32 = TYPES
CASES = [
    ("sm_80", matmul(20, 24, 263, dynamic="k")),
    ("sm_90", matmul(9, 12, 70, types=F32)),
    ("gfx942", matmul(20, 23, 136, types=BF16)),
    ("gfx1100", matmul(20, 16, 260, types=I8)),
    ("sm_80", matmul(1, 24, 300)),
]


@pytest.fixture(scope="module", params=CASES, ids=lambda each: f"{each[0]}-{each[1].types[0]}")
def levels(request):
    chip, case = request.param
    texts = []

    def record(name, module):
        UpstreamTarget().emit(CONTEXT, module, text := StringIO())
        texts.append(text.getvalue())

    return case, compile_kernel(case.module(), chip, after_pass=record), list(dict.fromkeys(texts))


@pytest.mark.slow
def test_each_level_parses_and_gives_the_same_result(levels):
    case, _, texts = levels
    inputs = case.inputs()
    first, *later = (simulator.run(parsed(text), inputs).arguments[2] for text in texts[:-1])
    assert len(later) >= 2
    for result in later:
        np.testing.assert_array_equal(result, first)


@pytest.mark.requires("mlir-opt-22")
def test_mlir_accepts_each_level_without_tile_ops(levels):
    source = "\n// -----\n".join(text for text in levels[2] if " tile." not in text)
    command = ["mlir-opt-22", "--split-input-file", "--allow-unregistered-dialect"]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.requires("ptxas", "llvm-mc-22")
def test_assembles(levels, tmp_path):
    kernel, source, binary = levels[1], tmp_path / "kernel.s", tmp_path / "kernel.o"
    if (chip := kernel.chip.name).startswith("sm_"):
        source.write_text(to_ptx(kernel.module))
        command = ["ptxas", f"-arch={chip}"]
    else:
        source.write_text(to_amdgcn(kernel.module))
        command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-filetype=obj"]
    subprocess.run([*command, source, "-o", binary], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "side", "depth", "form", "types"),
    [
        ("sm_80", 4096, 4096, "mk,kn->mn", F16),
        ("sm_86", 512, 512, "km,nk->mn", BF16),
        ("gfx942", 4096, 4096, "mk,kn->mn", F16),
        ("gfx942", 64, 4096, "mk,kn->mn", F16),
        ("gfx1100", 512, 512, "km,nk->mn", BF16),
    ],
)
def test_the_main_loop_has_no_bank_conflict(chip, side, depth, form, types):
    module = matmul(side, side, depth, form, types=types).module()
    large = schedules_for(module, chip)[0]
    m, n, k = large.tile
    case = matmul(m, n, 2 * k, form, types=types)
    kernel = case.compile(chip, large)
    outcome = launch(kernel, inputs := case.inputs(), stats=True)
    (main,) = [each for each in outcome.stats.by_loop.values() if each.matrix_instructions]
    assert main.bank_conflicts == 0
    np.testing.assert_array_equal(outcome.arguments[2], case.expected(*inputs))
