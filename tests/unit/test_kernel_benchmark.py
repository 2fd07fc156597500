"""The kernel benchmark's reading of assembly, and the figures that it must find."""

import importlib.util
from pathlib import Path

import pytest
from contraction_cases import matmul

import xgpu
from xgpu.conversions.compilation import compile_kernel
from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.ptx import to_ptx


def load(name):
    path = Path(__file__).parents[2] / "benchmarks" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


assembly, sources = load("kernels_assembly"), load("kernels_source")


def loop_of(text):
    return next(iter(assembly.matrix_loops(text.split("; "))), [])


def test_a_block_that_lies_outside_the_loop_but_returns_to_it_counts():
    loop = loop_of(
        "HMMA R9; .L_a:; LDSM R1; @P1 BRA `(.L_c); .L_b:; HMMA R1; @P0 BRA `(.L_a); STG R1; EXIT;"
        " .L_c:; IADD3 R2; BRA `(.L_b); .L_d:; BRA `(.L_d)"
    )
    expected = "LDSM R1; @P1 BRA `(.L_c); HMMA R1; @P0 BRA `(.L_a); IADD3 R2; BRA `(.L_b)"
    assert "; ".join(loop) == expected


def test_of_two_loops_with_the_same_work_the_shorter_is_the_main_one():
    guarded = ".L_a:; ISETP P1; HMMA R1; @P0 BRA `(.L_a)"
    assert loop_of(f"{guarded}; .L_b:; HMMA R2; @P0 BRA `(.L_b)") == ["HMMA R2", "@P0 BRA `(.L_b)"]
    assert loop_of("HMMA R1; .L_a:; @P0 BRA `(.L_a)") == []


def test_the_loop_over_tiles_is_not_the_main_loop_but_a_wait_is_part_of_that():
    inner = "SYNCS P0; @!P0 BRA `(.L_k); HGMMA R1; @P1 BRA `(.L_k)"
    assert loop_of(f".L_t:; IADD3 R2; .L_k:; {inner}; STG R1; @P2 BRA `(.L_t)") == inner.split("; ")


def test_two_small_mfmas_count_as_one():
    small = "v_mfma_f32_16x16x16_f16 a[0:3]"
    loop = loop_of(f".LBB0_1:; ds_read_b64 v0; {small}; {small}; s_cbranch_scc1 .LBB0_1; s_endpgm")
    profile = assembly.Profile(0, 0, 0, loop)
    assert profile.mix == {"matrix": 2, "shared": 1, "other": 1}
    assert profile.instructions_per_matrix_instruction == 4


@pytest.mark.slow
@pytest.mark.requires("ptxas", "nvdisasm")
@pytest.mark.parametrize(
    ("chip", "emit", "size", "limit"),
    [
        ("sm_80", to_ptx, 4096, 1.75),
        ("sm_80", to_ptx, 4097, 3.0),
        ("gfx942", to_amdgcn, 4096, 2.8),
        ("gfx942", to_amdgcn, 4097, 3.0),
    ],
)
def test_the_main_loop_of_a_large_matmul_is_tight(chip, emit, size, limit):
    kernel = compile_kernel(matmul(size, size, size).module(), chip)
    profile = assembly.profile(emit(kernel.module), chip)
    assert profile.instructions_per_matrix_instruction <= limit
    assert profile.spilled_bytes == 0


@pytest.mark.slow
@pytest.mark.requires("ptxas", "nvdisasm")
@pytest.mark.parametrize(
    ("chip", "tile", "limit", "kibibytes"),
    [
        ("sm_80", (256, 128, 64), 1.75, 158),
        ("sm_80", (128, 128, 32), 1.75, 54),
        ("gfx942", (256, 128, 64), 2.8, 56),
        ("gfx942", (256, 256, 32), 2.8, 39),
    ],
)
def test_that_of_a_tile_kernel_is_as_tight(chip, tile, limit, kibibytes):
    kernel = xgpu.compile(sources.tile_matmul_source(4096, tile), chip)
    profile = assembly.profile(kernel.assembly, chip)
    assert profile.instructions_per_matrix_instruction <= limit
    assert profile.spilled_bytes == 0
    assert profile.static_shared_bytes + kernel.dynamic_shared_bytes <= kibibytes * 1024
