"""Tensor maps, clusters and the number of multiprocessors, as a host function uses them."""

import numpy as np
import pytest
from c_programs import CProgram, Failure
from gpu_arrays import OnGpu, downloaded
from waiting_kernels import PROXY_FENCE, SHARED, barriers, ring_matmul

import xgpu
from xgpu.runtime import driver
from xgpu.runtime.cuda.launcher import installed_chip

BOX = f"memref<4x8xf32, {SHARED}>"
MAP = (
    f"!nvgpu.tensormap.descriptor<tensor = {BOX}, swizzle = none, l2promo = l2promo_128b,"
    " oob = zero, interleave = none>"
)
ANY = "memref<?x?xf32, strided<[?, 1], offset: ?>>"
ONE = barriers(1)

# A persistent kernel copies the first 8 columns, from row 2 on, into a temporary and then out.
COPY = f"""module attributes {{gpu.container_module}} {{
gpu.module @m {{
  gpu.func @move(%from: {MAP}, %to: {MAP}, %rows: index) workgroup(%box: {BOX}) kernel {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %bytes = arith.constant 128 : index
    %no = arith.constant false
    %yes = arith.constant true
    %t = gpu.thread_id x
    %b = gpu.block_id x
    %blocks = gpu.grid_dim x
    %first = arith.muli %b, %c4 : index
    %step = arith.muli %blocks, %c4 : index
    %leads = arith.cmpi eq, %t, %c0 : index
    %full = nvgpu.mbarrier.create -> {ONE}
    scf.if %leads {{
      nvgpu.mbarrier.init %full[%c0], %c1 : {ONE}
      scf.for %row = %first to %rows step %step iter_args(%parity = %no) -> i1 {{
        nvgpu.mbarrier.arrive.expect_tx %full[%c0], %bytes : {ONE}
        nvgpu.tma.async.load %from[%c0, %row], %full[%c0] to %box : {MAP}, {ONE} -> {BOX}
        nvgpu.mbarrier.try_wait.parity %full[%c0], %parity, %bytes : {ONE}
        {PROXY_FENCE}
        nvgpu.tma.async.store %box to %to[%c0, %row] : {BOX} -> {MAP}
        nvvm.cp.async.bulk.commit.group
        nvvm.cp.async.bulk.wait_group 0
        %next = arith.xori %parity, %yes : i1
        scf.yield %next : i1
      }}
    }}
    gpu.return
  }}
}}
func.func @main(%x: memref<?x?xf32>, %cluster: index, %y: memref<?x8xf32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %rows = memref.dim %y, %c0 : memref<?x8xf32>
  %part = memref.subview %x[2, 0] [%rows, %c8] [1, 1] : memref<?x?xf32> to {ANY}
  %between = memref.alloc(%rows) : memref<?x8xf32>
  %any_part = memref.cast %part : {ANY} to memref<*xf32>
  %any_between = memref.cast %between : memref<?x8xf32> to memref<*xf32>
  %any_y = memref.cast %y : memref<?x8xf32> to memref<*xf32>
  %from = nvgpu.tma.create.descriptor %any_part box[%c4, %c8] : memref<*xf32> -> {MAP}
  %via = nvgpu.tma.create.descriptor %any_between box[%c4, %c8] : memref<*xf32> -> {MAP}
  %to = nvgpu.tma.create.descriptor %any_y box[%c4, %c8] : memref<*xf32> -> {MAP}
  %count = hopper.multiprocessor_count : index
  gpu.launch_func @m::@move clusters in (%cluster, %c1, %c1) blocks in (%count, %c1, %c1)
      threads in (%c32, %c1, %c1) args(%from : {MAP}, %via : {MAP}, %rows : index)
  // between
  gpu.launch_func @m::@move blocks in (%count, %c1, %c1) threads in (%c32, %c1, %c1)
      args(%via : {MAP}, %to : {MAP}, %rows : index)
  return
}}
}}"""
WITH_A_READ = COPY.replace("// between", "%corner = memref.load %x[%c0, %c0] : memref<?x?xf32>")


def arguments(rows=37, columns=12, cluster=2):
    x = np.arange((rows + 2) * columns, dtype=np.float32).reshape(-1, columns)
    return x, cluster, np.zeros((rows, 8), np.float32)


@pytest.fixture(scope="module")
def copy():
    return xgpu.compile(COPY, "sm_90")


@pytest.fixture
def hopper():
    if installed_chip().name != "sm_90":
        pytest.skip("needs sm_90")


@pytest.fixture(params=["simulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("hopper")
    return request.param


@pytest.mark.parametrize("source", [COPY, WITH_A_READ], ids=["one plan", "two plans"])
def test_maps_of_views_and_temporaries(source, device):
    kernel = xgpu.compile(source, "sm_90")
    for rows, columns, cluster in (37, 12, 2), (5, 8, 1):
        x, _, y = given = arguments(rows, columns, cluster)
        kernel(*given, device=device)
        np.testing.assert_array_equal(y, x[2:, :8])


@pytest.mark.gpu
def test_maps_follow_arrays_that_move_between_calls(copy, hopper):
    x, cluster, y = arguments()
    calls = [(OnGpu(x * factor), cluster, OnGpu(y)) for factor in (1, 2)]
    for factor, given in enumerate(calls, 1):
        copy(*given)
        np.testing.assert_array_equal(downloaded(given[2]), factor * x[2:, :8])


REFUSED = [
    ({"columns": 10}, "a stride of 40 bytes", "a stride of a tensor map"),
    ({"rows": 0}, "between 1 and 2.32, not 0", "a size of a tensor map"),
    ({"cluster": 5}, "do not divide the grid", "does not divide its grid"),
    ({"cluster": 0}, "a cluster has 1 to 8", "does not divide its grid"),
    ({"cluster": 12}, "a cluster has 1 to 8", "does not divide|too many workgroups"),
]


@pytest.mark.parametrize(("changes", "message", "_"), REFUSED)
def test_what_cuda_would_refuse_is_refused_at_its_line(copy, changes, message, _):
    with pytest.raises(ValueError, match=r"<input>:\d+:\d+: error: .*" + message):
        copy(*arguments(**changes))


def test_only_an_array_that_a_map_stores_to_counts_as_written(copy):
    x, cluster, y = arguments()
    x.flags.writeable = False
    copy(x, cluster, y)
    y.flags.writeable = False
    with pytest.raises(ValueError, match="argument 2 is written"):
        copy(x, cluster, y)


@pytest.mark.parametrize(
    ("source", "chip", "message"),
    [
        (COPY, "sm_80", "sm_80 has no tensor maps"),
        (COPY.replace("f32", "i32").replace("oob = zero", "oob = nan"), "sm_90", "'i32' with NaN"),
    ],
    ids=["chip", "fill"],
)
def test_a_map_that_cannot_be_made_is_a_compile_error(source, chip, message):
    with pytest.raises(xgpu.LocatedError, match=message):
        xgpu.compile(source, chip)


def test_the_explanation_names_maps_and_clusters(copy):
    for text in (
        "CUtensorMap  a view of argument 0, in boxes of 4x8",
        "grid:          multiprocessors x 1 x 1",
        "cluster:       argument 1 x 1 x 1",
    ):
        assert text in copy.explanation
    assert copy.assembly.count(".param .align 64 .b8") == 2


@pytest.mark.gpu
def test_a_map_is_encoded_once_for_an_address(hopper, monkeypatch):
    copy = xgpu.compile(COPY, "sm_90")  # A kernel that has been called keeps its maps.
    made, encode = [], driver.EncodedTensorMap
    monkeypatch.setattr(driver, "EncodedTensorMap", lambda *x: made.append(encode(*x)) or made[-1])
    with driver.context():
        x, y = (OnGpu(each) for each in arguments()[::2])
        for _ in range(4):
            copy(x, 2, y)
    assert {each.address % 64 for each in made} == {0}
    assert len(made) == 3


@pytest.mark.gpu
def test_the_grid_is_that_of_the_installed_gpu(hopper, copy, monkeypatch):
    grids = []
    with driver.context():
        gpu = driver.current_gpu()
    smaller = driver.Gpu(gpu.name, gpu.capability, gpu.shared_memory_bytes, 6)
    monkeypatch.setattr(driver, "current_gpu", lambda: smaller)
    monkeypatch.setattr(driver.Function, "launch", lambda _, grid, *rest: grids.append(grid))
    xgpu.compile(COPY, "sm_90")(*arguments(), device="cuda")
    assert grids == [(6, 1, 1)] * 2


def test_a_later_gpu_refuses_hoppers_own_instructions(fake):
    fake.capability, fake.shared_limit = 100, 227 * 1024
    arrays = (np.zeros(shape, np.float16) for shape in [(130, 64), (8, 64), (130, 8)])
    with pytest.raises(driver.CudaError, match=r"\(sm_100\); compile it for sm_100"):
        xgpu.compile(ring_matmul(130, 8, 64), "sm_90")(*arrays, device="cuda")


@pytest.mark.gpu
@pytest.mark.requires("cc")
@pytest.mark.parametrize("source", [COPY, WITH_A_READ], ids=["one plan", "two plans"])
def test_the_c_file_does_the_same(hopper, source, tmp_path):
    with driver.context(), CProgram(source, tmp_path, "sm_90") as program:
        (x, _, y), _ = program(*arguments())
        np.testing.assert_array_equal(y, x[2:, :8])
        for changes, _, message in REFUSED:
            with pytest.raises(Failure, match=message):
                program(*arguments(**changes))
