import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from simulation import WORKGROUP, function, kernel

from xgpu.simulator import Fault, run
from xgpu.simulator.ops.nvgpu import fragment


def test_lane_maps_agree_with_cutlass():
    table = (Path(__file__).parents[1] / "layouts.tsv").read_text()
    rows = re.findall(r"mma\.sync\.m(\d+)n(\d+)k(\d+)\.[a-z]+(\d+)\t(.)\t(\d+)\t(.*)", table)
    assert len(rows) == table.count("mma.sync") > 0
    for m, n, k, bits, operand, lane, elements in rows:
        height, width = map(int, {"A": (m, k), "B": (k, n), "C": (m, n)}[operand])
        held = fragment(operand, height, width, int(bits))[:, int(lane)]
        assert " ".join(f"{at // width},{at % width}" for at in held) == elements


def places(operand, shape, per_register):
    """The PTX ISA's formulas for (row, column), by lane and then element."""
    m, n, k = shape
    count = {"A": m * k, "B": k * n, "C": m * n}[operand] // 32
    lane, i = np.ogrid[:32, :count]
    group, in_group, register = lane >> 2, lane % 4, i // per_register
    along = in_group * per_register + i % per_register
    if operand == "C":
        return group + 8 * (i >= 2), in_group * 2 + (i & 1)
    if operand == "B":
        return along + 4 * per_register * register, group + 0 * i
    if m == 8:
        return group + 0 * i, along
    return group + 8 * (register & 1), along + 4 * per_register * (register >= 2)


def mma_sync(shape, element, accumulator, per_register, a, b, c, attributes=""):
    held = [x[places(name, shape, per_register)] for name, x in zip("ABC", (a, b, c), strict=True)]
    held = [
        x.reshape(32, -1, n) for x, n in zip(held, (per_register, per_register, 2), strict=True)
    ]
    shapes = [
        f"{x.shape[1]}x{x.shape[2]}x{t}"
        for x, t in zip(held, (element, element, accumulator), strict=True)
    ]
    loads = "\n".join(
        f"%v{n} = vector.load %m{n}[%lane, %c0, %c0] : memref<32x{s}>, vector<{s}>"
        for n, s in enumerate(shapes)
    )
    vectors = [f"vector<{s}>" for s in shapes]
    module = function(
        ", ".join(f"%m{n}: memref<32x{s}>" for n, s in enumerate(shapes)),
        f"""%lane = gpu.lane_id {loads}
        %d = nvgpu.mma.sync(%v0, %v1, %v2) {{mmaShape = {list(shape)} {attributes}}}
            : ({", ".join(vectors)}) -> {vectors[2]}""",
        f"%d : {vectors[2]}",
    )
    d = np.empty_like(c)
    d[places("C", shape, per_register)] = run(module, held).results[0].reshape(-1, 32).T
    return d


@pytest.mark.parametrize(
    ("shape", "element", "accumulator", "per_register", "bound"),
    [
        ((16, 8, 8), "f16", "f16", 2, 8),
        ((16, 8, 16), "f16", "f32", 2, 99),
        ((16, 8, 16), "bf16", "f32", 2, 99),
        ((16, 8, 4), "f32", "f32", 1, 999),
        ((16, 8, 8), "f32", "f32", 1, 999),
        ((8, 8, 4), "f64", "f64", 1, 2**20),
        ((8, 8, 16), "i8", "i32", 4, 128),
        ((16, 8, 16), "i8", "i32", 4, 128),
        ((16, 8, 32), "i8", "i32", 4, 128),
        ((16, 8, 32), "i4", "i32", 8, 8),
        ((16, 8, 64), "i4", "i32", 8, 8),
    ],
)
def test_mma_sync_is_a_matmul(shape, element, accumulator, per_register, bound):
    dtypes = {"f16": "f2", "bf16": ml_dtypes.bfloat16, "f32": "f4", "f64": "f8", "i32": "i4"}
    m, n, k = shape
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-bound, bound, size) for size in ((m, k), (k, n), (m, n)))
    if accumulator == "i32":
        c = np.full_like(c, 2**31 - 1)
    narrow, wide = dtypes.get(element, "i1"), dtypes[accumulator]
    d = mma_sync(
        shape,
        element,
        accumulator,
        per_register,
        a.astype(narrow),
        b.astype(narrow),
        c.astype(wide),
    )
    assert np.array_equal(d, (a @ b + c).astype(wide))


@pytest.mark.parametrize(("attributes", "kept"), [(", tf32Enabled", 0), ("", 2**-12)])
def test_f32_inputs_lose_what_tf32_lacks_only_if_it_is_enabled(attributes, kept):
    a = np.full((16, 8), 1 + 2**-10 + 2**-12, np.float32)
    c = np.arange(128, dtype=np.float32).reshape(16, 8) + 2**-12
    d = mma_sync((16, 8, 8), "f32", "f32", 1, a, np.eye(8, dtype=np.float32), c, attributes)
    assert (d - c == 1 + 2**-10 + kept).all()


def ldmatrix(tiles, transpose, rows, column=0):
    memref = f"memref<{rows}x16xf16, {WORKGROUP}>"
    module = function(
        f"%m: {memref}, %column: index",
        f"""%lane = gpu.lane_id
        %x = nvgpu.ldmatrix %m[%lane, %column] {{numTiles = {tiles} : i32, transpose = {transpose}}}
            : {memref} -> vector<{tiles}x2xf16>""",
        f"%x : vector<{tiles}x2xf16>",
    )
    data = np.arange(rows * 16, dtype=np.float16).reshape(rows, 16)
    return data, run(module, [data, column]).results[0]


@pytest.mark.parametrize("tiles", [1, 2, 4])
@pytest.mark.parametrize("transpose", ["false", "true"])
def test_ldmatrix_ignores_the_addresses_of_other_lanes(tiles, transpose):
    data, held = ldmatrix(tiles, transpose, rows=8 * tiles, column=8)
    for tile, element, lane in np.ndindex(held.shape):
        row, column = lane // 4, lane % 4 * 2 + element
        row, column = (column, row) if transpose == "true" else (row, column)
        assert held[tile, element, lane] == data[8 * tile + row, 8 + column]


def test_ldmatrix_rows_must_be_in_bounds():
    with pytest.raises(Fault, match=r"index 15 in dimension 0.*thread \(15, 0, 0\)"):
        ldmatrix(2, "false", rows=15)
    with pytest.raises(Fault, match="indices 9 to 16 in dimension 1"):
        ldmatrix(1, "false", rows=8, column=9)


def copy_twice(then, read, column="%c0"):
    """Each thread copies its row in two groups, the second cut to one element."""
    shared = f"memref<32x8xf32, {WORKGROUP}>"
    module = kernel(
        "%m: memref<32x8xf32>",
        f"""%a = nvgpu.device_async_copy %m[%t, {column}], %shared[%t, %c0], 4
            : memref<32x8xf32> to {shared}
        %first = nvgpu.device_async_create_group %a
        %z = nvgpu.device_async_copy %m[%t, %c4], %shared[%t, %c4], 4, %c1
            : memref<32x8xf32> to {shared}
        %second = nvgpu.device_async_create_group %z
        {then}
        %other = arith.xori %t, %c1 : index
        %x = vector.load %shared[%other, %c0] : {shared}, vector<{read}xf32>
        vector.store %x, %m[%t, %c0] : memref<32x8xf32>, vector<{read}xf32>""",
        shared="32x8xf32",
    )
    data = np.arange(256, dtype=np.float32).reshape(32, 8)
    return data[np.arange(32) ^ 1], run(module, [data], grid=[2]).arguments[0]


WAIT_FOR_FIRST = "nvgpu.device_async_wait %first {numGroups = 1 : i32} gpu.barrier"


def test_copies_land_at_their_wait():
    swapped, out = copy_twice("nvgpu.device_async_wait %second gpu.barrier", 8)
    assert np.array_equal(out, swapped * (np.arange(8) < 5))
    swapped, out = copy_twice(WAIT_FOR_FIRST, 4)
    assert np.array_equal(out[:, :4], swapped[:, :4])


@pytest.mark.parametrize(
    ("then", "message"),
    [
        ("gpu.barrier", r"(?s)before the wait.*:2:\d+: note: the copy starts here"),
        (WAIT_FOR_FIRST, r"(?s)before the wait.*:5:\d+: note: the copy starts here"),
        ("gpu.barrier nvgpu.device_async_wait %second", "race with a write"),
    ],
)
def test_a_missing_wait_or_barrier_is_caught(then, message):
    with pytest.raises(Fault, match=message):
        copy_twice(then, 8)


def test_copies_must_be_aligned():
    with pytest.raises(Fault, match="byte 4 is not a multiple of 16"):
        copy_twice("", 8, column="%c1")
