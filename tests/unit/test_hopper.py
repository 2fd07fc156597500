"""Kernels on TMA, with wgmma or tcgen05, give NumPy's results, in the simulator and on a GPU."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hopper_programs import Attention, Linalg, Matmul

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip

FP8 = "f8E4M3FN"
LARGE = "tile = [128, 256, {}], cluster = 2"

FORMS = {
    "square": ((256, 256, 256), {}),
    "ragged": ((272, 304, 336), {"schedule": LARGE}),
    "dynamic": (
        (144, 272, 144),
        {"dynamic": True, "transposed": "b", "schedule": "tile = [64, 64, 64]"},
    ),
    "transposed": ((144, 80, 272), {"transposed": "ab"}),
    "batched": ((70, 48, 80), {"batch": 3, "transposed": "b"}),
    "fused": ((200, 272, 144), {"fused": "bias", "transposed": "b", "schedule": LARGE}),
}


def linalg(form, element):
    sizes, options = FORMS[form]
    program = Linalg(sizes, element=element, **options)
    return replace(program, schedule=program.schedule.format(64 if "16" in element else 128))


QUICK = {
    "linalg": linalg("fused", "bf16"),
    "turned operands": Linalg((80, 48, 272), element="i8", transposed="a"),
    "attention": Attention(100, 100, 32, (64, 32), causal=True),
}
OTHERS = {
    **{f"{x} {y}": linalg(x, y) for x in FORMS for y in ("f16", "bf16", FP8, "i8")},
    "tf32": Linalg((100, 72, 72), element="f32", fused="accumulate"),
    "e5m2": Linalg((64, 64, 64), element="f8E5M2"),
    "few rows": Linalg((3, 72, 1032), transposed="b"),
    "a workgroup a tile": Linalg((130, 64, 72), schedule="tile = [64, 32, 32], persistent = false"),
    "many tiles": Matmul((1100, 640, 40), (64, 32, 16), attributes="xgpu.cluster = 2"),
    "one stage": Matmul((128, 64, 200), (64, 64, 64), loop_attributes="xgpu.stages = 1"),
    "three warpgroups": Matmul((200, 96, 72), (192, 96, 32)),
    "warpgroups side by side": Matmul(
        (64, 256, 72), (64, 256, 64), attributes="xgpu.subgroups = 8"
    ),
    "tall": Matmul((304, 128, 136), (256, 128, 64), transposed="a"),
    "two results": Matmul((200, 144, 136), fused="two results"),
    "f32 accumulator read first": Matmul((200, 144, 136), (64, 64, 64), fused="accumulate"),
    "row sums": Matmul((200, 144, 136), fused="row sums"),
    "gate": Matmul((200, 144, 136), (128, 128, 64), fused="gate"),
    "computed B": Matmul((200, 144, 200), (128, 128, 64), fused="dequantize"),
    "attention in pairs": Attention(256, 300, 128, element="bf16"),
    "causal attention": Attention(300, 300, 64, (128, 64), causal=True),
    "Q in registers": Attention(100, 200, 96, (64, 64), scales_q=True),
}


def on(place, programs, *marks):
    """`place` is a chip to simulate, or `cuda`."""
    return [
        pytest.param(x, place, id=f"{name}-{place}", marks=marks) for name, x in programs.items()
    ]


@pytest.fixture
def chip(place):
    if place == "cuda" and not installed_chip().has_tma:
        pytest.skip("needs sm_90 or sm_100")
    return installed_chip().name if place == "cuda" else place


def compiled(program, chip="sm_90"):
    text = program.text if chip == "sm_90" else program.text.replace(", cluster = 2", "")
    return xgpu.compile(text, chip=chip, allow_tf32=program.element == "f32")


def assert_right(kernel, program, place):
    arrays = program.inputs()
    kernel(*arrays, device="cuda" if place == "cuda" else "simulator")
    # Attention rounds its probabilities, and the sums of the others are exact.
    tolerance = 2e-2 if isinstance(program, Attention) else 0
    for got, expected in zip(arrays, program.expected(), strict=True):
        np.testing.assert_allclose(
            *(x.astype(np.float64) for x in (got, expected)), atol=tolerance, rtol=0
        )


@pytest.mark.parametrize(
    ("program", "place"),
    [
        *on("sm_90", QUICK),
        *on("sm_90", OTHERS, pytest.mark.slow),
        *on("sm_100", QUICK),
        *on("cuda", QUICK | OTHERS, pytest.mark.gpu),
    ],
)
def test_results(program, place, chip):
    if (chip, program) == ("sm_100", OTHERS["warpgroups side by side"]):
        pytest.skip("tcgen05 gives each subgroup whole rows")
    kernel = compiled(program, chip)
    assert {"sm_90": "wgmma.mma_async", "sm_100": "tcgen05.mma"}[chip] in kernel.assembly
    assert "cp.async.bulk.tensor" in kernel.assembly
    assert "unaligned" not in kernel.launches(*program.inputs())[0].name
    assert_right(kernel, program, place)


@pytest.mark.parametrize(
    "place",
    [
        pytest.param("sm_90", marks=pytest.mark.slow),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ],
)
def test_the_host_falls_back_where_sizes_do_not_suit_tma(place, chip):
    program = Linalg((1, 1, 1), dynamic=True, schedule="tile = [64, 64, 32], cluster = 2")
    kernel = compiled(program, chip)
    # An even and an odd number of tiles, rows of A and of B that are misaligned, and no K.
    cases = {(99, 72, 40): True, (130, 8, 8): True, (9, 8, 33): False, (9, 9, 8): False}
    for sizes, suits in (cases | {(9, 8, 0): False}).items():
        call = replace(program, sizes=sizes)
        assert ("unaligned" in kernel.launches(*call.inputs())[0].name) != suits
        assert_right(kernel, call, place)


def machine_code(program, tmp_path):
    (ptx := tmp_path / "kernel.ptx").write_text(compiled(program).assembly)
    command = ["ptxas", "-v", "-arch=sm_90a", ptx, "-o", tmp_path / "kernel.cubin"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " 0 bytes spill stores, 0 bytes spill loads" in report
    assert not re.search(r"warning|Performance Loss|serialized|ignored|injected", report), report
    return subprocess.check_output(["nvdisasm", "-c", tmp_path / "kernel.cubin"], text=True)


@pytest.mark.slow
@pytest.mark.requires("ptxas", "nvdisasm")
def test_the_machine_code_of_a_large_matmul(tmp_path):
    code = machine_code(Linalg((8192, 8192, 8192), element="bf16"), tmp_path)
    assert code.count("HGMMA.64x256x16.F32.BF16") == 4
    assert "UTMALDG.2D.MULTICAST" in code
    assert "UTMASTG.2D" in code
    assert "USETMAXREG.TRY_ALLOC" in code
    assert "USETMAXREG.DEALLOC" in code
    assert "WARPGROUP.DEPBAR.LE gsb0, 0x1" in code
    assert "MEMBAR.ALL.GPU" not in code


@pytest.mark.slow
@pytest.mark.requires("ptxas", "nvdisasm")
@pytest.mark.parametrize(
    "program",
    [
        Linalg((4096, 4096, 4096), element=FP8, transposed="b", fused="bias"),
        Linalg((4096, 4096, 4096), element="i8"),
        Linalg((4000, 4000, 4000), fused="accumulate"),
        Attention(4096, 4096, 128, causal=True),
    ],
    ids=["fp8", "i8", "accumulating", "attention"],
)
def test_ptxas_neither_spills_nor_serialises(program, tmp_path):
    assert "GMMA." in machine_code(program, tmp_path)
