"""Shuffles and reductions give the same values and flags before and after both lowerings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_programs import lowered, module
from on_device import DeviceModule

from xgpu.simulator import check, run

MODES = ["xor", "up", "down", "idx"]
PAYLOADS = [
    *("i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "index"),
    *("vector<3xf16>", "vector<4xf16>", "vector<5xi8>", "vector<2xf64>", "vector<1xf32>"),
]
LANES = {
    "convert-gpu-to-nvvm": 32,
    "gpu-lower-to-nvvm-pipeline": 32,
    "convert-gpu-to-rocdl{chipset=gfx90a}": 64,
    "gpu-lower-to-rocdl-pipeline{chip=gfx942}": 64,
    "convert-gpu-to-rocdl{chipset=gfx1100}": 32,
    "gpu-lower-to-rocdl-pipeline{chip=gfx1100}": 32,
}
each_lowering = pytest.mark.parametrize("pipeline", LANES)


def assert_every_width_and_offset_follows_the_documentation(mode, lanes, execute):
    """A workgroup for each pair. Each lane offers its own number."""
    offsets = np.array([*range(-2, lanes + 2), 2 * lanes + 1, 2**31 - 1, -(2**31)], np.int32)
    shape = f"{lanes}x{len(offsets)}x{lanes}"
    text = module(
        [
            f"""
      gpu.func @k(%offsets: memref<?xi32>, %got: memref<{shape}xi32>, %ok: memref<{shape}xi1>)
          kernel {{
        %x = gpu.block_id x
        %y = gpu.block_id y
        %lane = gpu.lane_id
        %one = arith.constant 1 : i32
        %last = arith.index_cast %x : index to i32
        %width = arith.addi %last, %one : i32
        %offset = memref.load %offsets[%y] : memref<?xi32>
        %mine = arith.index_cast %lane : index to i32
        %value, %valid = gpu.shuffle {mode} %mine, %offset, %width : i32
        memref.store %value, %got[%x, %y, %lane] : memref<{shape}xi32>
        memref.store %valid, %ok[%x, %y, %lane] : memref<{shape}xi1>
        gpu.return
      }}"""
        ]
    )
    width, offset, lane = np.meshgrid(np.arange(1, lanes + 1), offsets, range(lanes), indexing="ij")
    source = {"xor": lane ^ offset, "up": lane - offset, "down": lane + offset, "idx": offset}[mode]
    valid = (lane < width) & (source >= 0) & (source < width)
    inputs = [offsets, np.zeros(lane.shape, np.int32), np.zeros(lane.shape, bool)]
    _, values, flags = execute(text, inputs, grid=(lanes, len(offsets), 1), block=(lanes, 1, 1))
    np.testing.assert_array_equal(flags, valid)
    np.testing.assert_array_equal(values[valid], source[valid])


@pytest.mark.slow
@pytest.mark.parametrize(("pipeline", "lanes"), [("", 32), ("", 64), *LANES.items()])
@pytest.mark.parametrize("mode", MODES)
def test_every_width_and_offset(mode, pipeline, lanes):
    def execute(text, inputs, **launch):
        return run(lowered(text, pipeline), inputs, subgroup_size=lanes, **launch).arguments

    assert_every_width_and_offset_follows_the_documentation(mode, lanes, execute)


@pytest.mark.gpu
@pytest.mark.parametrize("mode", MODES)
def test_every_width_and_offset_on_a_gpu(mode):
    def execute(text, inputs, **launch):
        DeviceModule(text).call("k", *inputs, **launch)
        return inputs

    assert_every_width_and_offset_follows_the_documentation(mode, 32, execute)


def shuffle_kernel(name, type, mode, offset, width):
    """With constants, which take other paths through the lowerings than unknown numbers."""
    is_vector = type.startswith("vector")
    data = f"memref<128x{type.removeprefix('vector<').removesuffix('>')}>"
    dialect, place = "memref", f"%data[%i] : {data}"
    if is_vector:
        dialect, place = "vector", f"%data[%i, %c0] : {data}, {type}"
    return f"""
      gpu.func @{name}(%data: {data}, %ok: memref<128xi1>) kernel {{
        %c0 = arith.constant 0 : index
        %offset = arith.constant {offset} : i32
        %width = arith.constant {width} : i32
        %i = gpu.thread_id x
        %mine = {dialect}.load {place}
        %value, %valid = gpu.shuffle {mode} %mine, %offset, %width : {type}
        %kept = arith.select %valid, %value, %mine : {type}
        {dialect}.store %kept, {place}
        memref.store %valid, %ok[%i] : memref<128xi1>
        gpu.return
      }}"""


def assert_kept(kernels, pipeline, threads=128):
    before = lowered(module(kernels))
    launch = {"grid": (1, 1, 1), "block": (threads, 1, 1), "subgroup_size": LANES[pipeline]}
    report = check(before, pipeline, **launch)
    assert report.equal, str(report)
    assert len(report.checked) == len(kernels)


@pytest.mark.slow
@each_lowering
def test_every_payload_type(pipeline):
    kernels = [
        shuffle_kernel(f"k{i}", type, MODES[i % 4], 3, LANES[pipeline] - 5 * (i % 3))
        for i, type in enumerate(PAYLOADS)
    ]
    assert_kept(kernels, pipeline)


@pytest.mark.gpu
@pytest.mark.parametrize("type", PAYLOADS)
def test_every_payload_type_on_a_gpu(type):
    forms = {f"{mode}{width}": (mode, 3, width) for mode in MODES for width in (32, 27)}
    kernels = DeviceModule(module(shuffle_kernel(k, type, *form) for k, form in forms.items()))
    for name in forms:
        kernels.assert_as_simulated(name, block=(128, 1, 1))


@pytest.mark.slow
@given(st.sampled_from(list(LANES)), st.sampled_from(PAYLOADS), st.data())
def test_constant_offsets_and_widths(pipeline, type, data):
    lanes = LANES[pipeline]
    width = data.draw(st.just(lanes) | st.integers(1, lanes))
    offset = data.draw(st.integers(-1, lanes + 1))
    assert_kept([shuffle_kernel(mode, type, mode, offset, width) for mode in MODES], pipeline)


def reduction_kernel(name, type, reduction):
    return f"""
      gpu.func @{name}(%data: memref<128x{type}>) kernel {{
        %i = gpu.thread_id x
        %x = memref.load %data[%i] : memref<128x{type}>
        %y = {reduction} : ({type}) -> {type}
        memref.store %y, %data[%i] : memref<128x{type}>
        gpu.return
      }}"""


REDUCTIONS = {
    name: reduction_kernel(name, type, reduction)
    for name, type, reduction in [
        ("total", "f32", "gpu.all_reduce add %x uniform {}"),
        ("largest", "i64", "gpu.all_reduce maxsi %x uniform {}"),
        ("sums", "i32", "gpu.subgroup_reduce add %x uniform"),
        ("maxima", "f16", "gpu.subgroup_reduce maximumf %x uniform"),
        ("clusters", "i8", "gpu.subgroup_reduce xor %x uniform cluster(size = 4, stride = 2)"),
    ]
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pipeline", "threads"), list(zip(LANES, [128, 100, 100, 128, 128, 100], strict=True))
)
def test_reductions(pipeline, threads):
    assert_kept(REDUCTIONS.values(), pipeline, threads)


@pytest.mark.gpu
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_on_a_gpu(name):
    kernels = DeviceModule(module([REDUCTIONS[name]]))
    for threads in (1, 33, 100, 128):
        kernels.assert_as_simulated(name, block=(threads, 1, 1))
