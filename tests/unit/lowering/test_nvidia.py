"""Each of NVIDIA's matrix ops becomes PTX that `ptxas` assembles and a GPU runs as simulated."""
# ruff: noqa: E501

import re

import numpy as np
import pytest
from kernel_programs import SHARED, assembled, assembles, lowered, module, pipeline
from on_device import DeviceModule

from xgpu.dialects.nvvm import MMA_SHAPES, WMMA_FORMS
from xgpu.simulator import run

MMA_SYNC_FORMS = [
    (shape, type, accumulator)
    for type, accumulators in {
        "f16": ["f16", "f32"],
        "bf16": ["f32"],
        "tf32": ["f32"],
        "f64": ["f64"],
        "s8": ["i32"],
        "s4": ["i32"],
    }.items()
    for accumulator in accumulators
    for shape in MMA_SHAPES[type]
]


def kernels(functions):
    return assembled(lowered(module(functions), pipeline("sm_80")), "sm_80")


MLIR_TYPES = {"tf32": "f32", "s8": "si8", "u8": "ui8", "s32": "i32", "s4": "i4"}


def wmma_kernel(number, shape, multiplicand, accumulator):
    (m, n, k), x, y = shape, *(MLIR_TYPES.get(each, each) for each in (multiplicand, accumulator))
    a, b, c = (
        f'!gpu.mma_matrix<{size}, "{role}">'
        for size, role in [
            (f"{m}x{k}x{x}", "AOp"),
            (f"{k}x{n}x{x}", "BOp"),
            (f"{m}x{n}x{y}", "COp"),
        ]
    )
    source, sink = f"memref<32x32x{x.lstrip('su')}>", f"memref<32x32x{y}>"
    kinds = (
        "addi muli subi divs divu negates"
        if y == "i32"
        else "addf mulf subf maxf minf divf negatef"
    )
    epilogue = "\n".join(
        f"%d{i + 1} = gpu.subgroup_mma_elementwise {kind} "
        + (f"%d{i} : ({c})" if kind.startswith("negate") else f"%d{i}, %c : ({c}, {c})")
        + f" -> {c}"
        for i, kind in enumerate(kinds.split())
    )
    return f"""
      gpu.func @k{number}(%in: {source}, %out: {sink}, %i: index) kernel {{
        %a = gpu.subgroup_mma_load_matrix %in[%i, %i] {{leadDimension = 32 : index, transpose}} : {source} -> {a}
        %a2 = gpu.subgroup_mma_elementwise {kinds[:4]} %a, %a : ({a}, {a}) -> {a}
        %b = gpu.subgroup_mma_load_matrix %in[%i, %i] {{leadDimension = 32 : index}} : {source} -> {b}
        %c = gpu.subgroup_mma_load_matrix %out[%i, %i] {{leadDimension = 0 : index}} : {sink} -> {c}
        %d0 = gpu.subgroup_mma_compute %a2, %b, %c : {a}, {b} -> {c}
        {epilogue}
        gpu.barrier
        gpu.subgroup_mma_store_matrix %d{len(kinds.split())}, %out[%i, %i] {{leadDimension = 32 : index}} : {c}, {sink}
        gpu.return
      }}"""


@pytest.mark.slow
@assembles
def test_every_wmma_form_and_elementwise_kind():
    functions = [wmma_kernel(number, *form) for number, form in enumerate(WMMA_FORMS)]
    for ptx, (shape, _, _) in zip(kernels(functions), WMMA_FORMS, strict=True):
        assert "wmma.mma.sync.aligned.col.row.m{}n{}k{}".format(*shape) in ptx


@pytest.mark.gpu
@pytest.mark.parametrize("form", WMMA_FORMS, ids=str)
def test_every_wmma_form_on_a_gpu(form):
    text = module([wmma_kernel(0, *form)])
    source, sink, _ = run(lowered(text), block=[32]).arguments
    random = np.random.default_rng(0)
    # The kernel divides by these.
    inputs = [random.choice([-2, -1, 1, 2], x.shape).astype(x.dtype) for x in (source, sink)]
    DeviceModule(text).assert_as_simulated("k0", [*inputs, np.array(0)])


@pytest.mark.gpu
@pytest.mark.parametrize("row", [16, 24, 0])
def test_wmma_on_rows_of_any_stride(row):
    """The CUDA guide allows rows that are 16 bytes past the alignment that the ISA asks for."""
    a, b, c, wide = (
        f'!gpu.mma_matrix<16x16x{type}, "{role}Op">'
        for type, role in [("f16", "A"), ("f16", "B"), ("f16", "C"), ("f32", "C")]
    )
    load = f"gpu.subgroup_mma_load_matrix %in[%i, %i] {{leadDimension = {row} : index}} : memref<16x24xf16>"
    kernel = f"""
      gpu.func @k(%in: memref<16x24xf16>, %out: memref<16x20xf32>) kernel {{
        %i = arith.constant 0 : index
        %a = {load} -> {a}
        %b = {load} -> {b}
        %c = {load} -> {c}
        %d = gpu.subgroup_mma_compute %a, %b, %c : {a}, {b} -> {c}
        %e = gpu.subgroup_mma_elementwise extf %d : ({c}) -> {wide}
        gpu.subgroup_mma_store_matrix %e, %out[%i, %i] {{leadDimension = 20 : index}} : {wide}, memref<16x20xf32>
        gpu.return
      }}"""
    DeviceModule(module([kernel])).assert_as_simulated("k")


def mma_sync_kernel(number, shape, multiplicand, accumulator):
    (m, n, k), x = shape, MLIR_TYPES.get(multiplicand, multiplicand).lstrip("s")
    per_register = max(32 // int(x.lstrip("bfi")), 1)
    a, b = (f"{size * k // 32 // per_register}x{per_register}x{x}" for size in (m, n))
    c = f"{m * n // 64}x2x{accumulator}"
    attributes = f"mmaShape = [{m}, {n}, {k}]" + (", tf32Enabled" if x == "f32" else "")
    return f"""
      gpu.func @k{number}(%x: memref<32x{a}>, %y: memref<32x{b}>, %z: memref<32x{c}>) kernel {{
        %i = arith.constant 0 : index
        %lane = gpu.lane_id
        %a = vector.load %x[%lane, %i, %i] : memref<32x{a}>, vector<{a}>
        %b = vector.load %y[%lane, %i, %i] : memref<32x{b}>, vector<{b}>
        %c = vector.load %z[%lane, %i, %i] : memref<32x{c}>, vector<{c}>
        %d = nvgpu.mma.sync(%a, %b, %c) {{{attributes}}} : (vector<{a}>, vector<{b}>, vector<{c}>) -> vector<{c}>
        vector.store %d, %z[%lane, %i, %i] : memref<32x{c}>, vector<{c}>
        gpu.return
      }}"""


@assembles
def test_every_mma_sync_form():
    functions = [mma_sync_kernel(number, *form) for number, form in enumerate(MMA_SYNC_FORMS)]
    for ptx, (shape, type, _) in zip(kernels(functions), MMA_SYNC_FORMS, strict=True):
        assert re.search(
            r"mma\.sync\.aligned\.m{}n{}k{}\.row\.col\.\w+\.{type}\.{type}".format(
                *shape, type=type
            ),
            ptx,
        )


@pytest.mark.gpu
@pytest.mark.parametrize("form", MMA_SYNC_FORMS, ids=str)
def test_each_lane_of_mma_sync_on_a_gpu(form):
    DeviceModule(module([mma_sync_kernel(0, *form)])).assert_as_simulated("k0")


@pytest.mark.gpu
def test_a_gpu_truncates_f32_to_tf32():
    just_below_a_step = np.full((32, 4, 1), 1 + 2**-10 - 2**-23, np.float32)
    inputs = [just_below_a_step, np.ones((32, 2, 1), np.float32), np.zeros((32, 2, 2), np.float32)]
    kernel = mma_sync_kernel(0, (16, 8, 8), "tf32", "f32")
    DeviceModule(module([kernel])).call("k0", *inputs, block=(32, 1, 1))
    assert (inputs[2] == 8).all()


@pytest.mark.gpu
@pytest.mark.parametrize("tiles", [1, 2, 4])
@pytest.mark.parametrize("transpose", ["false", "true"])
def test_each_lane_of_ldmatrix_on_a_gpu(tiles, transpose):
    rows, held = f"memref<32x8xf16, {SHARED}>", f"{tiles}x2xf16"
    function = f"""
      func.func @f(%rows: {rows}, %out: memref<32x{held}>) {{
        %i = arith.constant 0 : index
        %lane = gpu.lane_id
        %x = nvgpu.ldmatrix %rows[%lane, %i] {{numTiles = {tiles} : i32, transpose = {transpose}}}
            : {rows} -> vector<{held}>
        vector.store %x, %out[%lane, %i, %i] : memref<32x{held}>, vector<{held}>
        return
      }}"""
    inputs = [np.arange(256, dtype=np.float16).reshape(32, 8), np.zeros((32, tiles, 2), np.float16)]
    DeviceModule(module([function])).assert_as_simulated("f", inputs)
