"""Compiled kernels equal NumPy at the lowest level, where a race or stray access is a fault."""

import numpy as np
import pytest
from contraction_cases import CHIPS, TYPES, Case, matmul, schedules_for
from hypothesis import given, settings
from hypothesis import strategies as st

from xgpu.runtime import Kernel
from xgpu.runtime.cuda.launcher import installed_chip

PRODUCTS = [
    *("mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->nm", "mkb,knb->mnb"),
    *("bmk,bkn->bmn", "bmk,kn->bmn", "bmk,jnk->bjmn", "mjk,njk->mn"),
]
VECTORS = ["mk,k->m", "k,kn->n", "km,k->m", "bmk,bk->bm", "bk,bk->b", "k,k->", "jk,mjk->m"]
F16, BF16, F16_ONLY, I8, F32 = TYPES


@st.composite
def cases(draw, largest=150):
    form = draw(st.sampled_from(PRODUCTS + VECTORS))
    loops = sorted(set(form) - set(",->"))
    extents = st.sampled_from([16, 64, 72, 136, largest // 64 * 64]) | st.integers(1, largest)
    sizes = {loop: draw(st.integers(1, 3) if loop in "bj" else extents) for loop in loops}
    dynamic = "".join(draw(st.sets(st.sampled_from(loops), max_size=2)))
    return Case(form, sizes, draw(st.sampled_from(TYPES)), dynamic)


@pytest.mark.slow
@settings(max_examples=settings.default.max_examples // 3)
@given(cases(), st.sampled_from([*CHIPS, "sm_75", "gfx90a"]), st.booleans(), st.data())
def test_any_candidate_for_any_shape(case, chip, allow_tf32, data):
    choices = schedules_for(case.module(), chip, allow_tf32=allow_tf32)
    case.check(chip, allow_tf32=allow_tf32, schedule=data.draw(st.sampled_from(choices)))


@pytest.mark.gpu
@given(cases(largest=900), st.booleans(), st.data())
def test_any_candidate_for_any_shape_on_a_gpu(case, allow_tf32, data):
    module, chip, inputs = case.module(), installed_chip().name, case.inputs()
    choice = data.draw(st.sampled_from(schedules_for(module, chip, allow_tf32=allow_tf32)))
    expected = case.expected(*inputs)
    kernel = Kernel(case.compile(chip, choice, allow_tf32=allow_tf32))
    kernel(*inputs, device="cuda")
    np.testing.assert_array_equal(inputs[2], expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "case", "instruction"),
    [
        ("sm_80", matmul(32, 32, 320), "mma.sync.m16n8k16.f16"),
        ("sm_80", matmul(19, 40, 288, types=I8), "mma.sync.m16n8k32.s8"),
        ("sm_90", matmul(2, 50, 77, "km,kn->mn", types=BF16), "mma.sync.m16n8k16.bf16"),
        ("sm_90", matmul(3, 2, 2, types=F16_ONLY), "mma.sync.m16n8k16.f16"),
        ("gfx942", matmul(33, 47, 133), "v_mfma_f32_16x16x16_f16"),
        ("gfx942", matmul(40, 3, 136, "mk,nk->nm", types=BF16), "v_mfma_f32_16x16x16_bf16"),
        ("gfx942", matmul(20, 20, 70, types=F32), "v_mfma_f32_16x16x4_f32"),
        ("gfx1100", matmul(17, 24, 136, types=F16_ONLY), "v_wmma_f32_16x16x16_f16"),
        ("gfx1100", matmul(16, 32, 300, types=I8), "v_wmma_i32_16x16x16_iu8"),
        ("gfx1100", matmul(20, 36, 70, "mk,nk->mn", types=F32), "(SIMT)"),
        ("sm_80", matmul(20, 16, 1100), "on 1x1x4 subgroups"),
        ("gfx942", matmul(16, 19, 1100, types=I8), "on 1x1x2 subgroups"),
        ("sm_80", matmul(50, 1, 1000), "50 parallel, 1000 reduced"),
        ("gfx942", matmul(1, 48, 200, types=I8), "48 parallel, 200 reduced"),
    ],
)
def test_each_kind_of_kernel(chip, case, instruction):
    assert instruction in case.check(chip).explanation


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_one_dynamic_kernel_serves_aligned_odd_and_empty_sizes(chip):
    form = "bmk,bkn->bmn"
    small = schedules_for(Case(form, dict.fromkeys("bmnk", 32)).module(), chip)[0]
    kernel = None
    for sizes in [(2, 150, 24, 200), (1, 5, 21, 67), (1, 17, 8, 8), (2, 3, 3, 0), (2, 0, 8, 8)]:
        case = Case(form, dict(zip("bmnk", sizes, strict=True)), dynamic="bmnk")
        kernel = case.check(chip, kernel, schedule=small)
    assert "subgroups with" in kernel.explanation


@pytest.mark.parametrize("sizes", [(8, 8, 0), (0, 8, 8), (8, 1, 0)])
def test_static_empty_loops(sizes):
    matmul(*sizes).check("sm_80")


def test_f32_is_truncated_to_tf32_only_on_request():
    case = matmul(16, 16, 40, types=F32)
    exact, truncated = (case.check("sm_80", allow_tf32=allowed) for allowed in (False, True))
    assert "--allow-tf32" in exact.explanation
    assert "nvvm.mma.sync" not in {op.name for op in exact.module.walk()}
    assert "mma.sync.m16n8k8.tf32" in truncated.explanation


def test_wide_indices():
    assert matmul(20, 24, 136).check("sm_80", index_bitwidth=64).index_bitwidth == 64
