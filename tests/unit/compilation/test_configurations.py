"""Configurations that are already there, the choice of new ones, and the launch they give."""

from dataclasses import replace
from math import prod

import pytest
from contraction_cases import TYPES, Case, matmul, plan_for, scheduled, schedules_for
from linalg_sources import CONTEXT

from xgpu.conversions.compilation import compile_kernel
from xgpu.hardware.chips import CHIPS
from xgpu.hardware.tiling import Operand, Problem, tilings
from xgpu.runtime import Kernel
from xgpu.transforms.kernel_config import SelectLoweringStrategyPass
from xgpu.xdsl_extras.diagnostics import LocatedError

F16, _, F16_ONLY, I8, F32 = TYPES


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "case", "pipeline", "schedule"),
    [
        ("gfx942", matmul(32, 96, 64), "VectorDistribute", "32x32x64 tiles on 2x2 subgroups"),
        ("gfx1100", matmul(16, 64, 32, "mk,nk->nm"), "VectorDistribute", "on 4x1 subgroups"),
        ("sm_80", matmul(32, 64, 160, types=F16_ONLY), "MatmulTensorCoreMmaSync", "of 4 stages"),
        ("sm_80", matmul(32, 32, 32, types=F32), "MatmulTensorCoreMmaSync", "(SIMT)"),
        ("sm_80", matmul(3, 5, 9), "MatmulSimt", "5x3x4 tiles on 1 subgroups"),
        ("sm_80", matmul(20, 30, 10, types=I8), "MatmulSimt", "32x128x2 tiles on 8 subgroups"),
        ("gfx942", matmul(3, 5, 256, dynamic="m"), "WarpReduction", "1x1x256 tiles"),
        ("gfx942", matmul(1, 16, 2048, "mk,nk->mn"), "WarpReduction", "8x2048 tiles"),
        ("gfx1100", matmul(70, 2, 10, types=F32), "Distribute", "x4 tiles"),
    ],
)
def test_what_iree_chose_is_obeyed(chip, case, pipeline, schedule):
    module = case.module()
    SelectLoweringStrategyPass(chip=chip).apply(CONTEXT, module)
    info = module.body.block.first_op.attributes["translation_info"]
    kernel = case.check(chip, compile_kernel(module, chip))
    assert info.pipeline.data == f"LLVMGPU{pipeline}"
    assert Kernel(kernel).block[0] - prod(info.workgroup_shape) in range(CHIPS[chip].subgroup_size)
    assert schedule in kernel.explanation


def configured(tile, translation):
    return replace(
        matmul(64, 100, 100),
        attributes=f"""compilation_info = #iree_codegen.compilation_info<
          lowering_config = <tile_sizes = [{tile}]>, translation_info = <LLVMGPU{translation}>>""",
    )


def test_a_named_intrinsic_and_a_tile_that_is_no_power_of_two():
    schedule = """#iree_gpu.mma_schedule<intrinsic = #iree_gpu.mma_layout<MFMA_F16_16x16x16_F32>,
      subgroup_m_count = 1, subgroup_n_count = 3, subgroup_m_tile_count = 2,
      subgroup_n_tile_count = 2, subgroup_k_tile_count = 3>"""
    translation = f"VectorDistribute workgroup_size = [192, 1, 1], {{mma_schedule = {schedule}}}"
    kernel = configured([32, 96, 48], translation).check("gfx942")
    assert "32x96x48 tiles on 1x3 subgroups with v_mfma_f32_16x16x16_f16" in kernel.explanation
    assert not [op.name for op in kernel.module.walk() if "32x32" in op.name]


MMA = "MatmulTensorCoreMmaSync workgroup_size = "


def test_subgroups_along_z_share_each_step():
    kernel = configured([32, 32, 48], MMA + "[64, 2, 3]").check("sm_80")
    assert "32x32x48 tiles on 2x2x3 subgroups" in kernel.explanation


@pytest.mark.parametrize(
    ("tile", "translation", "cause"),
    [
        ([32, 32, 32], "PackUnPack workgroup_size = [32]", "not a pipeline for contractions"),
        ([32, 32, 32], "MatmulSimt", "needs a workgroup_size"),
        ([32, 32, 32], MMA + "[48]", "not whole subgroups of 32"),
        ([32, 32, 12], MMA + "[32]", "not a multiple of mma.sync"),
        ([32, 32, 32], MMA + "[32, 1, 3]", "on 1x1x3 subgroups is not a multiple"),
        ([32, 32, 32], MMA + "[32, 1, 8]", "tile on 1x1x8 subgroups is not a multiple"),
        ([32, 32, 32], MMA + '[32], {instruction = "v_wmma"}', "it names v_wmma"),
        ([256, 256, 32], MMA + "[32]", "each thread holds 2048 elements"),
    ],
)
def test_impossible_configurations(tile, translation, cause):
    with pytest.raises(LocatedError, match=f"test.mlir:3:.* on sm_80: .*{cause}"):
        compile_kernel(configured(tile, translation).module(), "sm_80")


def test_stages_that_do_not_fit():
    case = configured([128, 128, 32], MMA + "[128], {pipeline_depth = 16}")
    with pytest.raises(LocatedError, match=r"test.mlir:3:.*needs \d+ bytes"):
        compile_kernel(case.module(), "sm_80")


def test_our_own_schedule_comes_before_irees():
    module = configured([32, 32, 32], "MatmulSimt").module()
    choice = schedules_for(matmul(64, 100, 100).module(), "sm_80")[0]
    kernel = Kernel(compile_kernel(scheduled(module, choice), "sm_80"))
    assert kernel.block == (32 * prod(choice.subgroups), 1, 1)


@pytest.mark.parametrize("chip", CHIPS.values(), ids=CHIPS)
@pytest.mark.parametrize(("m", "n"), [(4096, 4096), (512, 512), (16, 8192), (8192, 8)])
def test_the_first_tiling_fits_and_fills_the_chip(chip, m, n):
    operand = Operand("f16", 2, True, 16)
    problem = Problem(1, m, n, 4096, operand, operand, "f32")
    tiling = tilings(problem, chip, False)[0]
    assert tiling.instruction in chip.instructions
    assert tiling.staging_bytes(problem, chip, padded=True) <= chip.shared_memory_bytes
    assert tiling.workgroups(problem) > chip.compute_units / 2


@pytest.fixture(scope="module")
def dot():
    case = Case("bk,bk->b", {}, dynamic="bk")
    return compile_kernel(case.module(), "gfx942")


def test_the_grid_has_room_for_a_large_batch(dot):
    (launch,) = plan_for(dot, (10**7, 3), (10**7, 3), (10**7,)).launches
    assert launch.extents == (10**7, 3, 10**7, 3, 10**7)
    assert launch.grid[0] > 65535
    assert launch.grid[1:] == (1, 1)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 3), (2, 4), (2,)], "dimension 1 of argument 1 must equal dimension 1 of argument 0"),
        ([(2**16, 2**15)] * 2 + [(2**16,)], "argument 0 is too large for 32-bit indices"),
        ([(2**30, 1)] * 2 + [(2**30,)], "the grid needs"),
    ],
)
def test_launch_refuses(dot, shapes, message):
    with pytest.raises(ValueError, match=message):
        plan_for(dot, *shapes)


def test_large_static_buffers_get_wide_indices():
    module = matmul(2**17, 1, 2**15).module()
    assert compile_kernel(module, "sm_80").index_bitwidth == 64
    with pytest.raises(LocatedError, match="does not fit in an index of 32 bits"):
        compile_kernel(module, "sm_80", index_bitwidth=32)
