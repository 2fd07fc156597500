"""Each way in which a program can go wrong, next to the closest program that does not."""

import numpy as np
import pytest
from simulation import WORKGROUP, function, kernel, parse

from xgpu.simulator import Fault, SimulationError, run

SHARED = f"memref<64xf32, {WORKGROUP}>"
TILE = '!gpu.mma_matrix<16x16xf16, "COp">'

STATEMENTS = {
    "write own": f"memref.store %mine, %shared[%t] : {SHARED}",
    "write other": f"memref.store %mine, %shared[%other] : {SHARED}",
    "write first": f"memref.store %mine, %shared[%c0] : {SHARED}",
    "fill first": f"memref.store %x, %shared[%c0] : {SHARED}",
    "add first": f"memref.atomic_rmw addf %x, %shared[%c0] : (f32, {SHARED}) -> f32",
    "read own": f"memref.load %shared[%t] : {SHARED}",
    "read other": f"memref.load %shared[%other] : {SHARED}",
    "read first": f"memref.load %shared[%c0] : {SHARED}",
    "barrier": "gpu.barrier",
    "shuffle": "gpu.shuffle xor %x, %all, %lanes : f32",
    "sync warp": "nvvm.bar.warp.sync %all : i32",
}


def run_statements(script, threads):
    setup = (
        "%other = arith.xori %t, %c1 : index %whole = arith.index_cast %t : index to i32 "
        "%mine = arith.sitofp %whole : i32 to f32 %all = arith.constant -1 : i32 "
        "%lanes = arith.constant 32 : i32 "
    )
    body = "\n".join(STATEMENTS[name] for name in script.split(", "))
    run(kernel("%x: f32", setup + body), grid=[3], block=[threads])


@pytest.mark.parametrize(
    ("script", "threads", "message"),
    [
        ("read own", 32, "which nothing has written"),
        ("fill first, barrier, read own", 32, r"byte 4 .* thread \(1, 0, 0\).* nothing has"),
        ("write own, read other", 32, "race with a write by thread"),
        ("write own, shuffle, read other", 32, "race with a write"),
        ("write own, read first", 32, "race with a write"),
        ("write own, sync warp, read first", 64, "race with a write"),
        ("write own, barrier, read other, write own", 32, "race with a read"),
        ("write own, barrier, read first, shuffle, write own", 64, "race with a read"),
        ("write own, write other", 32, "race with a write"),
        ("write first", 32, "race with a write"),
        ("write own, barrier, read other, shuffle, write own", 32, "race with a read"),
        ("write own, barrier, read own, fill first", 32, "race with a read"),
        ("fill first, add first", 64, "race with a write"),
        ("write own, barrier, add first, read first", 64, "race with a write"),
    ],
)
def test_misuse_of_workgroup_memory(script, threads, message):
    with pytest.raises(Fault, match=rf"test.mlir:{2 + script.count(',')}:\d+: error: .*{message}"):
        run_statements(script, threads)


@pytest.mark.parametrize(
    ("script", "threads"),
    [
        ("write own, read own, write own", 64),
        ("write own, barrier, read other, barrier, write own", 64),
        ("write own, barrier, read other, sync warp, read own, write own", 64),
        ("write own, sync warp, read other, sync warp, write own", 64),
        ("write own, barrier, add first, add first, barrier, read first", 64),
        ("fill first, read first", 32),
        ("fill first, read first", 64),
        ("fill first, read first", 50),
        ("fill first, read first", 20),
    ],
)
def test_ordered_accesses_are_no_race(script, threads):
    run_statements(script, threads)


def test_a_race_points_at_both_ops():
    with pytest.raises(Fault, match=r"(?s)test.mlir:3:.*test.mlir:2:\d+: note: the write is here"):
        run_statements("write own, read other", 64)


def test_views_of_different_widths_race():
    wide, narrow = f"memref<32xi32, {WORKGROUP}>", f"memref<128xi8, {WORKGROUP}>"
    module = kernel(
        "%x: i32",
        f"""%words = memref.view %shared[%c0][] : {narrow} to {wide}
        memref.store %x, %words[%t] : {wide}
        memref.load %shared[%t] : {narrow}""",
        shared="128xi8",
    )
    with pytest.raises(Fault, match=r"byte 1 .* thread \(1, 0, 0\), in a race"):
        run(module)


@pytest.mark.parametrize(
    "op",
    [
        "gpu.barrier",
        f"gpu.subgroup_mma_constant_matrix %x : {TILE} "
        f"gpu.subgroup_mma_load_matrix %m[%c0, %c0] {{leadDimension = 16 : index}}"
        f" : memref<16x16xf16> -> {TILE}",
        "%w = arith.constant 32 : i32 gpu.shuffle xor %x, %w, %w : f16",
    ],
    ids=["barrier", "matrix", "shuffle"],
)
def test_ops_that_only_some_lanes_reach(op):
    module = kernel(
        "%m: memref<16x16xf16>, %x: f16, %n: index",
        f"%in = arith.cmpi ult, %t, %n : index scf.if %in {{\n{op} }}",
    )
    inputs = [np.zeros((16, 16), np.float16), 0.0]
    with pytest.raises(Fault, match=r":3:.*only some .*thread \(5, 0, 0\) is not among"):
        run(module, [*inputs, 5], block=[64])
    for threads in (0, 64) if op == "gpu.barrier" else (0, 32, 64):
        run(module, [*inputs, threads], block=[64])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("memref.load %m[%c0, %c16] : memref<16x16xf16>", "index 16 in dimension 1, of size 16"),
        (
            "%i = arith.subi %c0, %c1 : index memref.store %x, %m[%i, %c0] : memref<16x16xf16>",
            "index -1 in dimension 0",
        ),
        ("vector.load %m[%c0, %c8] : memref<16x16xf16>, vector<9xf16>", "indices 8 to 16"),
        (
            "vector.transfer_read %m[%c1, %c0], %x {in_bounds = [true, false]}"
            " : memref<16x16xf16>, vector<16x32xf16>",
            "index 16 in dimension 0",
        ),
        (
            "gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 17 : index}"
            f" : memref<16x16xf16> -> {TILE}",
            "out of bounds: element 270",
        ),
        (
            "%l = gpu.lane_id %i = arith.andi %l, %c1 : index gpu.subgroup_mma_load_matrix "
            f"%m[%c0, %i] {{leadDimension = 0 : index}} : memref<16x16xf16> -> {TILE}",
            "not the same in all lanes",
        ),
        (
            "%v = memref.reinterpret_cast %m to offset: [0], sizes: [2], strides: [256]"
            " : memref<16x16xf16> to memref<2xf16, strided<[256]>> "
            "memref.load %v[%c1] : memref<2xf16, strided<[256]>>",
            "byte 512 of a buffer of 512 bytes",
        ),
        (
            "%e = tensor.empty() : tensor<2xf16> tensor.extract %e[%c2] : tensor<2xf16>",
            "index 2 in dimension 0",
        ),
        (
            "memref.dealloc %m : memref<16x16xf16> memref.load %m[%c0, %c0] : memref<16x16xf16>",
            "freed",
        ),
        ("arith.remui %c1, %c0 : index", "divides by zero"),
        ("scf.for %i = %c0 to %c1 step %c0 {}", "step that is not positive"),
        ('%no = arith.constant false cf.assert %no, "too small"', "fails: too small"),
        ("func.call @f(%m, %x) : (memref<16x16xf16>, f16) -> ()", "nests calls more than 64"),
    ],
)
def test_located_faults(body, message):
    with pytest.raises(Fault, match=rf"test.mlir:2:\d+: error: .*{message}"):
        run(function("%m: memref<16x16xf16>, %x: f16", body))


def test_a_matrix_op_needs_a_full_subgroup():
    load = "gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 16 : index}"
    module = kernel("%m: memref<16x16xf16>", f"{load} : memref<16x16xf16> -> {TILE}")
    with pytest.raises(Fault, match=r"needs all 32 lanes, but a block of \(40, 1, 1\)"):
        run(module, block=[40])


def test_inactive_threads_do_not_fault():
    module = kernel(
        "%m: memref<4xindex>",
        """%in = arith.cmpi ult, %t, %c4 : index
        scf.if %in {
          %left = arith.subi %c4, %t : index
          %q = arith.divui %c63, %left : index
          memref.store %q, %m[%t] : memref<4xindex>
        }""",
    )
    assert run(module).arguments[0].tolist() == [15, 21, 31, 63]


def test_step_limit():
    endless = parse("func.func @f() { cf.br ^again\n^again: cf.br ^again }")
    with pytest.raises(Fault, match=r"test.mlir:2:.*limit of 1000 steps"):
        run(endless, max_steps=1000)
    with pytest.raises(Fault, match="limit of 10000000 steps"):
        run(kernel("", ""), grid=[2**31, 2**16])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('"mine.op"() : () -> ()', "does not model 'mine.op'"),
        ("arith.constant 1 : i128", "does not model the type i128"),
        ("memref.alloc() : memref<100000x100000xf32>", "limit of 2 GiB"),
        ("vector.broadcast %c0 : index to vector<65536x65536xindex>", "elements in a value"),
    ],
)
def test_what_cannot_be_run_is_no_fault(body, message):
    with pytest.raises(SimulationError, match=rf"test.mlir:2:.*{message}") as error:
        run(function("", body))
    assert not isinstance(error.value, Fault)


@pytest.mark.parametrize(
    "access",
    [
        "%x = memref.load %m[%at] {alignment = 16} : memref<16xf32>",
        "vector.store %v, %m[%at] {alignment = 16} : memref<16xf32>, vector<4xf32>",
        "vector.maskedstore %m[%at], %on, %v {alignment = 16} "
        ": memref<16xf32>, vector<4xi1>, vector<4xf32>",
    ],
)
def test_an_access_must_have_the_alignment_that_it_promises(access):
    module = function(
        "%m: memref<16xf32>, %v: vector<4xf32>, %on: vector<4xi1>, %at: index", access
    )
    inputs = [np.zeros(16, np.float32), np.ones(4, np.float32), np.ones(4, bool)]
    run(module, [*inputs, 4])
    with pytest.raises(Fault, match="misaligned: byte 24 is not a multiple of 16"):
        run(module, [*inputs, 6])
