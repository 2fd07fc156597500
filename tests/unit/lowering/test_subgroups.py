"""Matrix ops run only in whole subgroups, of the size for which they were made."""

import numpy as np
import pytest

import xgpu
from xgpu.simulator import Fault, SimulationError, run
from xgpu.tools.pipeline import parse_pipeline

BUFFER = "memref<64x16xf16>"
TILE = "vector<16x16xf16>"
NVIDIA, AMD = "gpu-lower-to-nvvm-pipeline", "gpu-lower-to-rocdl-pipeline"
RDNA = AMD + "{chip=gfx1100}"


def square(row):
    """Squares a tile, into the rows that an affine expression of the thread id picks."""
    return f"""%c0 = arith.constant 0 : index %last = arith.constant 48 : index
      %id = gpu.thread_id x
      %row = affine.apply affine_map<()[id] -> ({row})>()[%id]
      %t = vector.load %x[%last, %c0] : {BUFFER}, {TILE}
      %d = vector.contract {{iterator_types = ["parallel", "parallel", "reduction"],
        indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
        affine_map<(m, n, k) -> (m, n)>]}} %t, %t, %t : {TILE}, {TILE} into {TILE}
      vector.store %d, %x[%row, %c0] : {BUFFER}, {TILE}"""


def kernel(body, threads=None, helpers=""):
    size = f"attributes {{known_block_size = array<i32: {threads}, 1, 1>}}" if threads else ""
    return f"""gpu.module @m {{ {helpers}
      gpu.func @k(%x: {BUFFER}) kernel {size} {{ {body} gpu.return }} }}"""


def through_a_call(body, threads=None):
    helper = f"func.func private @work(%x: {BUFFER}) {{ {body} return }}"
    return kernel(f"func.call @work(%x) : ({BUFFER}) -> ()", threads, helper)


def host(threads, launch):
    return f"""func.func @main(%x: {BUFFER}) {{
      %one = arith.constant 1 : index %n = arith.constant {threads} : index {launch} return }}"""


def launch(body, threads):
    return host(
        threads,
        f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
          threads(%tx, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {{
          {body} gpu.terminator }}""",
    )


def launch_func(body, threads):
    call = f"""gpu.launch_func @m::@k blocks in (%one, %one, %one) threads in (%n, %one, %one)
      args(%x : {BUFFER})"""
    return f"""module attributes {{gpu.container_module}} {{
      {through_a_call(body)} {host(threads, call)} }}"""


FORMS = [kernel, through_a_call, launch, launch_func]


def after(pipeline, text):
    module = xgpu.parse(text)
    parse_pipeline(pipeline).apply(xgpu.context(), module)
    assert all(op.name != "vector.contract" for op in module.walk())
    return module


def squared_rows(module, **launch):
    (rows,) = run(module, [np.ones((64, 16), np.float16)], **launch).arguments
    return (rows == 17).all(axis=1).sum()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("option", ["", "{chip=sm_80}"])
def test_code_for_32_lanes_is_not_lowered_for_64(form, option):
    text, convert = form(square("id floordiv 32 * 16"), 64), f"convert-vector-to-gpu{option}"
    assert squared_rows(after(convert, text)) == 32
    with pytest.raises(xgpu.LocatedError, match="subgroups of 32 lanes, not 64"):
        after(f"{convert},{AMD}", text)
    with pytest.raises(SimulationError, match="subgroups of 32 lanes, not 64"):
        squared_rows(after(convert, text), subgroup_size=64)


@pytest.mark.parametrize("form", FORMS)
def test_code_for_64_lanes_is_not_lowered_for_32(form):
    """With 32 lanes the divisor is 16."""
    body = square("id").replace(
        "%row = affine.apply affine_map<()[id] -> (id)>()[%id]",
        """%lanes = gpu.subgroup_size : index
        %d1 = affine.apply affine_map<()[n] -> ((n * 3) floordiv 2 - 32)>()[%lanes]
        %row = affine.apply affine_map<()[id, by] -> (id floordiv by * 16)>()[%id, %d1]""",
    )
    convert = "convert-vector-to-gpu{chip=gfx942}"
    assert squared_rows(after(convert, form(body, 128))) == 32
    with pytest.raises(xgpu.LocatedError, match="subgroups of 64 lanes, not 32"):
        after(f"{convert},{NVIDIA}", form(body, 128))


@pytest.mark.parametrize("lowering", [NVIDIA, AMD])
def test_code_that_is_right_for_both_sizes_is_not_marked(lowering):
    text = kernel(square("id floordiv 64 * 16"), 128)
    assert "xgpu.subgroup_size" not in str(after("convert-vector-to-gpu", text))
    assert "trap" not in str(after(f"convert-vector-to-gpu,{lowering}", text))


def test_the_pass_takes_the_size_of_a_target():
    text = kernel(square("id floordiv 32 * 16"), 64)
    text = text.replace("@m", '@m [#rocdl.target<chip = "gfx942">]')
    with pytest.raises(xgpu.LocatedError, match="differs between the lanes"):
        after("convert-vector-to-gpu{strict=true}", text)


FRAGMENT = '!gpu.mma_matrix<16x16xf16, "COp">'
BY_HAND = {
    "wmma": f"""%c0 = arith.constant 0 : index %v = arith.constant 17.0 : f16
      %t = gpu.subgroup_mma_constant_matrix %v : {FRAGMENT}
      gpu.subgroup_mma_store_matrix %t, %x[%c0, %c0] {{leadDimension = 16 : index}}
        : {FRAGMENT}, {BUFFER}""",
    "mma.sync": """%a = arith.constant dense<1.0> : vector<4x2xf16>
      %b = arith.constant dense<1.0> : vector<2x2xf16>
      %d = nvgpu.mma.sync(%a, %b, %b) {mmaShape = [16, 8, 16]}
        : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf16>) -> vector<2x2xf16>""",
    "mfma": """%a = arith.constant dense<1.0> : vector<4xf16> %z = arith.constant 0 : i32
      %c = arith.constant dense<1.0> : vector<4xf32>
      %d = rocdl.mfma.f32.16x16x16f16 %a, %a, %c, %z, %z, %z
        : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>""",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("op", "lowering", "threads"),
    [("wmma", AMD, 96), ("wmma", RDNA, 16), ("mma.sync", NVIDIA, 48), ("mfma", AMD, 32)],
)
def test_a_stated_block_must_be_whole_subgroups(form, op, lowering, threads):
    with pytest.raises(xgpu.LocatedError, match=f"block of {threads} threads.*whole subgroups"):
        after(lowering, form(BY_HAND[op], threads))


@pytest.mark.parametrize("form", [kernel, through_a_call])
@pytest.mark.parametrize(("lowering", "lanes"), [(NVIDIA, 32), (AMD, 64)])
def test_a_kernel_checks_an_unstated_block(form, lowering, lanes):
    module = after(lowering, form(BY_HAND["wmma"]))
    assert squared_rows(module, block=(lanes // 4, 2, 2)) == 16
    with pytest.raises(Fault, match="trap"):
        squared_rows(module, block=(lanes // 2, 3))


def test_a_kernel_without_matrix_ops_takes_any_block():
    assert "trap" not in str(after(AMD, kernel("")))
    after(AMD, kernel("", 7))
