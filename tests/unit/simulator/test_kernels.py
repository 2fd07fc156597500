import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import WORKGROUP, contract, function, kernel, parse
from xdsl.transforms.convert_scf_to_cf import ConvertScfToCf

import xgpu
from xgpu.simulator import Fault, run


def test_ids_cover_a_grid_of_several_batches():
    module = kernel(
        "%out: memref<?x?x?x2xindex>",
        """%x = gpu.global_id x %y = gpu.global_id y %z = gpu.global_id z
        %lane = gpu.lane_id %subgroup = gpu.subgroup_id : index
        memref.store %lane, %out[%z, %y, %x, %c0] : memref<?x?x?x2xindex>
        memref.store %subgroup, %out[%z, %y, %x, %c1] : memref<?x?x?x2xindex>""",
    )
    out = run(module, [np.full((6, 20, 63, 2), -1)], grid=(9, 5, 2), block=(7, 4, 3)).arguments[0]
    thread = np.tile(np.arange(84).reshape(3, 4, 7), (2, 5, 9))
    assert np.array_equal(out, np.stack([thread % 32, thread // 32], axis=-1))


COLLATZ = """
%start = memref.load %m[%b, %t] : memref<2x40xindex>
%r:2 = scf.while (%n = %start, %count = %c0) : (index, index) -> (index, index) {
  %more = arith.cmpi ugt, %n, %c1 : index
  scf.condition(%more) %n, %count : index, index
} do {
^bb0(%n: index, %count: index):
  %bit = arith.index_cast %n : index to i1
  %next = scf.if %bit -> index {
    %tripled = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %c1) -> index {
      %added = arith.addi %sum, %n : index
      scf.yield %added : index
    }
    scf.yield %tripled : index
  } else {
    %half = arith.divui %n, %c2 : index
    scf.yield %half : index
  }
  %counted = arith.addi %count, %c1 : index
  scf.yield %next, %counted : index, index
}
%total = scf.for %i = %t to %r#1 step %c2 iter_args(%sum = %r#1) -> index {
  %added = arith.addi %sum, %i : index
  scf.yield %added : index
}
gpu.barrier
memref.store %total, %m[%b, %t] : memref<2x40xindex>
"""


def test_divergent_structured_loops():
    def expected(n, thread):
        count = 0
        while n > 1:
            n, count = 3 * n + 1 if n % 2 else n // 2, count + 1
        return count + sum(range(thread, count, 2))

    starts = np.arange(80).reshape(2, 40)
    out = run(kernel("%m: memref<2x40xindex>", COLLATZ), [starts], grid=[2], block=[40])
    assert out.arguments[0].tolist() == [
        [expected(n, thread) for thread, n in enumerate(row)] for row in starts.tolist()
    ]


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=5, max_size=5))
def test_any_graph_of_branches_acts_as_each_thread_alone(targets):
    """Loops with several entries and exits included. Block 5 is the exit."""
    blocks = "".join(
        f"""^b{n}(%x{n}: index, %fuel{n}: index):
          %y{n} = affine.apply affine_map<(x) -> ((x * 5 + {n}) mod 1009)>(%x{n})
          %left{n} = arith.subi %fuel{n}, %c1 : index
          %empty{n} = arith.cmpi eq, %left{n}, %c0 : index
          cf.cond_br %empty{n}, ^b5(%y{n}, %c0 : index, index), ^choose{n}
        ^choose{n}:
          %odd{n} = arith.index_cast %y{n} : index to i1
          cf.cond_br %odd{n}, ^b{odd}(%y{n}, %left{n} : index, index),
                              ^b{even}(%y{n}, %left{n} : index, index)
        """
        for n, (odd, even) in enumerate(targets)
    )
    module = kernel(
        "%out: memref<32xindex>",
        f"""cf.br ^b0(%t, %c8 : index, index) {blocks}
        ^b5(%x: index, %fuel: index):
          gpu.barrier
          %sum = arith.addi %x, %y0 : index
          memref.store %sum, %out[%t] : memref<32xindex>""",
    )

    def alone(x):
        block, last_of_first = 0, None
        for _ in range(8):
            x = (x * 5 + block) % 1009
            last_of_first = x if block == 0 else last_of_first
            if (block := targets[block][1 - x % 2]) == 5:
                break
        return x + last_of_first

    assert run(module).arguments[0].tolist() == [alone(thread) for thread in range(32)]


def test_branches_reconverge_before_a_barrier_in_a_loop():
    shared = f"memref<64xf32, {WORKGROUP}>"
    module = kernel(
        "%m: memref<64xf32>",
        f"""scf.for %round = %c0 to %c3 step %c1 {{
          %x = memref.load %m[%t] : memref<64xf32>
          %sum = scf.for %i = %c0 to %t step %c32 iter_args(%s = %x) -> f32 {{
            %added = arith.addf %s, %x : f32
            scf.yield %added : f32
          }}
          gpu.barrier
          memref.store %sum, %shared[%t] : {shared}
          gpu.barrier
          %mirror = arith.subi %c63, %t : index
          %y = memref.load %shared[%mirror] : {shared}
          memref.store %y, %m[%t] : memref<64xf32>
        }}""",
    )
    ConvertScfToCf().apply(xgpu.context(), module)
    expected = data = np.arange(64, dtype=np.float32)
    for _ in range(3):
        expected = (expected * (1 + (data + 31) // 32))[::-1]
    assert np.array_equal(run(module, [data], block=[64]).arguments[0], expected)


@pytest.mark.parametrize("mode", ["xor", "up", "down", "idx"])
@pytest.mark.parametrize(("lanes", "width", "offset"), [(32, 32, 1), (32, 8, 3), (64, 64, 37)])
def test_shuffles(mode, lanes, width, offset):
    module = function(
        "",
        f"""%lane = gpu.lane_id
        %x = vector.broadcast %lane : index to vector<3xindex>
        %offset = arith.constant {offset} : i32 %width = arith.constant {width} : i32
        %cast = arith.index_cast %x : vector<3xindex> to vector<3xi8>
        %y, %valid = gpu.shuffle {mode} %cast, %offset, %width : vector<3xi8>""",
        "%y, %valid : vector<3xi8>, i1",
    )
    values, valid = run(module).results
    lane = np.arange(lanes)
    source = {"xor": lane ^ offset, "up": lane - offset, "down": lane + offset}.get(mode, offset)
    expected = (lane < width) & (source >= 0) & (source < width)
    assert (valid == expected).all()
    assert (values.reshape(3, -1) == np.where(expected, source, lane)).all()


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("gpu.subgroup_reduce add %x", lambda x, t: x[t // 32 * 32 :][:32].sum()),
        ("gpu.subgroup_reduce maxsi %x cluster(size = 4)", lambda x, t: x[t & ~3 :][:4].max()),
        (
            "gpu.subgroup_reduce minui %x cluster(size = 4, stride = 2)",
            lambda x, t: x[t & ~6 :: 2][:4].view(np.uint32).min().view(np.int32),
        ),
        ("gpu.all_reduce xor %x uniform {}", lambda x, t: np.bitwise_xor.reduce(x)),
        (
            "gpu.all_reduce %x { ^bb0(%p: i32, %q: i32): %s = arith.addi %p, %q : i32 "
            "gpu.yield %s : i32 }",
            lambda x, t: x.sum(),
        ),
    ],
)
def test_reductions_over_a_partial_last_subgroup(op, expected):
    module = kernel(
        "%m: memref<2x40xi32>",
        f"""%x = memref.load %m[%b, %t] : memref<2x40xi32>
        %y = {op} : (i32) -> i32
        memref.store %y, %m[%b, %t] : memref<2x40xi32>""",
    )
    data = np.random.default_rng(0).integers(-99, 99, (2, 40), np.int32)
    out = run(module, [data], grid=[2], block=[40]).arguments[0]
    assert out.tolist() == [[expected(row, t) for t in range(40)] for row in data]


def test_atomics_and_private_memory():
    module = kernel(
        "%counts: memref<3xindex>, %tickets: memref<2x40xindex>",
        """%own = memref.alloca() : memref<index>
        memref.store %t, %own[] : memref<index>
        %again = memref.load %own[] : memref<index>
        %bin = arith.remui %again, %c3 : index
        %one = arith.constant 1 : i32
        %cells = memref.get_global @counts : memref<3xi32>
        %before = memref.atomic_rmw addi %one, %cells[%bin] : (i32, memref<3xi32>) -> i32
        %ticket = arith.index_cast %before : i32 to index
        memref.store %ticket, %tickets[%b, %t] : memref<2x40xindex>""",
        globals="memref.global @counts : memref<3xi32> = dense<0>",
    )
    outcome = run(module, grid=[2], block=[40])
    assert outcome.globals["m::counts"].tolist() == [28, 26, 26]
    assert sorted(outcome.arguments[1][:, ::3].flat) == list(range(28))


def test_host_function_launches_kernels():
    view = f"memref<8xf32, {WORKGROUP}>"
    text = f"""
    module attributes {{gpu.container_module}} {{
      gpu.module @kernels {{
        gpu.func @mirror(%m: memref<2x8xf32>) kernel {{
          %c4 = arith.constant 4 : index %c7 = arith.constant 7 : index
          %t = gpu.thread_id x %b = gpu.block_id x
          %bytes = gpu.dynamic_shared_memory : memref<?xi8, {WORKGROUP}>
          %row = memref.view %bytes[%c4][] : memref<?xi8, {WORKGROUP}> to {view}
          %x = memref.load %m[%b, %t] : memref<2x8xf32>
          memref.store %x, %row[%t] : {view}
          gpu.barrier
          %other = arith.subi %c7, %t : index
          %y = memref.load %row[%other] : {view}
          memref.store %y, %m[%b, %t] : memref<2x8xf32>
          gpu.return
        }}
      }}
      func.func @host(%m: memref<2x8xf32>, %scale: f32, %bytes: i32) {{
        %c1 = arith.constant 1 : index %c2 = arith.constant 2 : index
        %c8 = arith.constant 8 : index
        %begun = gpu.wait async
        %device, %made = gpu.alloc async [%begun] () : memref<2x8xf32>
        %copied = gpu.memcpy async [%made] %device, %m : memref<2x8xf32>, memref<2x8xf32>
        gpu.wait [%copied]
        gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                   threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c2, %sz = %c1) {{
          %x = memref.load %device[%ty, %tx] : memref<2x8xf32>
          %y = arith.mulf %x, %scale : f32
          memref.store %y, %device[%ty, %tx] : memref<2x8xf32>
          %first = arith.cmpi eq, %tx, %c1 : index
          scf.if %first {{ gpu.printf "row %lld: %.1f\\n", %ty, %y : index, f32 }}
          gpu.terminator
        }}
        gpu.launch_func @kernels::@mirror blocks in (%c2, %c1, %c1) threads in (%c8, %c1, %c1)
            dynamic_shared_memory_size %bytes args(%device : memref<2x8xf32>)
        gpu.memcpy %m, %device : memref<2x8xf32>, memref<2x8xf32>
        gpu.dealloc %device : memref<2x8xf32>
        return
      }}
    }}"""
    data = np.arange(16, dtype=np.float32).reshape(2, 8)
    outcome = run(parse(text), [data, 2.0, 36])
    assert np.array_equal(outcome.arguments[0], 2 * data[:, ::-1])
    assert outcome.printed == "row 0: 2.0\nrow 1: 18.0\n"
    with pytest.raises(Fault, match="byte 32 of a buffer of 35 bytes"):
        run(parse(text), [data, 2.0, 35])


def test_each_subgroup_does_whole_tile_code_once():
    tile, square = "vector<16x16xf16>", f"memref<32x16xf16, {WORKGROUP}>"
    module = kernel(
        "%m: memref<32x16xf16>",
        f"""%pad = arith.constant 0.0 : f16
        %row = affine.apply affine_map<(t) -> (t floordiv 32 * 16)>(%t)
        %read = vector.transfer_read %m[%row, %c0], %pad : memref<32x16xf16>, {tile}
        vector.transfer_write %read, %shared[%row, %c0] : {tile}, {square}
        %x = vector.transfer_read %shared[%row, %c0], %pad : {square}, {tile}
        {contract("%y", "%x, %x, %x", f"{tile}, {tile} into {tile}")}
        vector.transfer_write %y, %shared[%row, %c0] : {tile}, {square}
        vector.transfer_write %y, %m[%row, %c0] : {tile}, memref<32x16xf16>""",
        shared="32x16xf16",
    )
    x = np.random.default_rng(0).integers(-3, 4, (2, 16, 16)).astype(np.float16)
    out = run(module, [x.reshape(32, 16)], block=[64]).arguments[0]
    assert np.array_equal(out.reshape(x.shape), x @ x + x)


def test_matrix_loads_step_through_linear_memory():
    a, b, c = (
        f'!gpu.mma_matrix<16x16x{t}, "{r}Op">'
        for t, r in zip(("ui8", "si8", "i32"), "ABC", strict=True)
    )
    module = function(
        "%m: memref<8x4x32xi8>, %out: memref<16x20xi32>, %one: i32",
        f"""%a = gpu.subgroup_mma_load_matrix %m[%c0, %c1, %c8]
            {{leadDimension = 48 : index, transpose}} : memref<8x4x32xi8> -> {a}
        %b = gpu.subgroup_mma_load_matrix %m[%c1, %c0, %c0] {{leadDimension = 0 : index}}
            : memref<8x4x32xi8> -> {b}
        %c = gpu.subgroup_mma_constant_matrix %one : {c}
        %d = gpu.subgroup_mma_compute %a, %b, %c {{a_transpose}} : {a}, {b} -> {c}
        %e = gpu.subgroup_mma_elementwise negates %d : ({c}) -> {c}
        gpu.subgroup_mma_store_matrix %e, %out[%c0, %c4] {{leadDimension = 20 : index, transpose}}
            : {c}, memref<16x20xi32>""",
    )
    flat = np.random.default_rng(0).integers(-128, 128, 1024, np.int8)
    out = run(module, [flat.reshape(8, 4, 32), np.zeros((16, 20), np.int32), 1]).arguments[1]
    lhs = flat[40:808].reshape(16, 48)[:, :16].T.view(np.uint8).astype(int)
    assert np.array_equal(out[:, 4:].T, -(lhs @ np.tile(flat[128:144], (16, 1)) + 1))
    assert not out[:, :4].any()


def test_a_dimension_that_is_named_twice_is_reduced_once():
    text = """func.func @f(%v: vector<4xf32>, %x: f32) -> f32 {
      %sum = vector.multi_reduction <add>, %v, %x [0, 0] : vector<4xf32> to f32
      return %sum : f32
    }"""
    assert run(parse(text), [np.float32([1, 2, 3, 4]), 5.0]).results[0] == 15
