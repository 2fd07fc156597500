"""mbarriers, TMA, wgmma and clusters: as they are written, lowered, and on a GPU."""

import re

import numpy as np
import pytest
from simulation import parse
from waiting_kernels import (
    DTYPES,
    PROXY_FENCE,
    TensorMap,
    apply,
    barriers,
    product,
    program,
    ring_matmul,
    shared,
    view,
)

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator import Fault, check, run


def as_written(text, arrays):
    return run(parse(text), arrays).arguments[-1]


def lowered(text, arrays, device=None):
    *inputs, output = arrays
    xgpu.compile(parse(text), chip="sm_90")(*inputs, output := output.copy(), device=device)
    return output


def on_gpu(text, arrays):
    if installed_chip().name != "sm_90":
        pytest.skip("needs sm_90")
    return lowered(text, arrays, "cuda")


@pytest.fixture(params=[as_written, lowered, pytest.param(on_gpu, marks=pytest.mark.gpu)])
def compute(request):
    """From a program and its arguments to the last of them after the run."""
    return request.param


@pytest.fixture(params=[as_written, pytest.param(lowered, marks=pytest.mark.slow)])
def simulate(request):
    return request.param


def numbers(shape, element, seed=0):
    low = 0 if element == "ui8" else -3
    high = 256 if element == "ui8" else 4
    return np.random.default_rng(seed).integers(low, high, shape).astype(DTYPES[element])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lhs", "rhs", "result", "columns", "swizzle", "form"),
    [
        ("f16", "f16", "f32", 24, 128, {}),
        ("f16", "f16", "f16", 16, 64, {}),
        ("f32", "f32", "f32", 8, 32, {}),
        ("f8E4M3FN", "f8E5M2", "f32", 16, 0, {}),
        ("i8", "ui8", "i32", 16, 128, {}),
        ("bf16", "bf16", "f32", 16, 0, {"transposed": True}),
        ("f16", "f16", "f32", 32, 32, {"transposed": True}),
        ("f16", "f16", "f32", 64, 64, {"transposed": True}),
        ("f16", "f16", "f16", 64, 128, {"transposed": True}),
        ("bf16", "bf16", "f32", 16, 0, {"a_in_registers": True}),
        ("i8", "i8", "i32", 8, 0, {"a_in_registers": True}),
        ("f32", "f32", "f32", 8, 0, {"a_in_registers": True}),
    ],
)
def test_wgmma_reads_what_tma_brings(compute, lhs, rhs, result, columns, swizzle, form):
    depth = max(swizzle, 64) // np.dtype(DTYPES[lhs]).itemsize
    a, b = numbers((64, depth), lhs), numbers((columns, depth), rhs, seed=1)
    operands = [x.T.copy() if "transposed" in form else x for x in (a, b)]
    text = product(lhs, rhs, result, columns, swizzle, **form)
    got = compute(text, [*operands, np.zeros((64, columns), DTYPES[result])])
    np.testing.assert_array_equal(got, a.astype(float) @ b.astype(float).T + 1)


def test_wgmma_drops_the_low_bits_of_an_f32():
    a, b = np.full((64, 16), 1 + 2**-11, np.float32), np.ones((8, 16), np.float32)
    assert (as_written(product("f32", "f32", "f32", 8, 0), [a, b, a[:, :8]]) == 17).all()


def matmul_inputs(m=200, n=24, k=296):
    return [numbers((m, k), "f16"), numbers((n, k), "f16", seed=1), np.zeros((m, n), np.float16)]


RING = ring_matmul(200, 24, 296)


def test_a_ring_with_multicast_and_ragged_edges(compute):
    a, b, c = matmul_inputs()
    np.testing.assert_array_equal(compute(RING, [a, b, c]), a.astype(int) @ b.astype(int).T)


def changed(text, pattern, replacement=""):
    result, count = re.subn(pattern, replacement, text)
    assert count == 1
    return result


MISTAKES = {
    "no wait for a full stage": (
        r".*// await",
        "",
        r"wgmma\S*' op reads byte \d+ .* before a wait for the mbarrier of the bulk copy into it",
    ),
    "no wait for a free stage": (
        r".*// acquire",
        "",
        r"op (writes|overwrites) byte \d+ of workgroup memory from thread \(0, 0, 0\)",
    ),
    "a release before the wgmma is done": (
        r"aligned 1",
        "aligned 2",
        r"overwrites byte 0 .* while a wgmma of subgroup 4 may still read it",
    ),
    "no release": (
        r".*// release",
        "",
        r"deadlocks: subgroup 0 of workgroup \(0, 0, 0\) waits for phase 0 of the mbarrier at "
        r"byte 0, which lacks 4 of 4 arrivals(?s:.*)note: subgroups 4 to 11 of workgroup "
        r"\(1, 0, 0\) wait for phase 1 of the mbarrier",
    ),
    "a release to its own workgroup alone": (
        r"block %own",
        "",
        r"writes byte 3\d+ .* before a wait for the mbarrier of the bulk copy into it",
    ),
    "too many bytes expected": (
        r"%c20480 = arith.constant 20480",
        "%c20480 = arith.constant 20496",
        r"deadlocks(?s:.*)which lacks 0 of 1 arrivals and 16 bytes",
    ),
    "too few bytes expected": (
        r"%c20480 = arith.constant 20480",
        "%c20480 = arith.constant 20464",
        r"the copies bring 16 bytes more than it expects",
    ),
    "no wait for the accumulator": (
        r"nvvm.wgmma.wait.group.sync.aligned 0",
        "",
        r"trunc\w*' op reads the result of a wgmma before the wait for its group",
    ),
    "no wgmma fence": (r"nvvm.wgmma.fence.aligned", "", r"has no wgmma.fence before it"),
    "no proxy fence": (re.escape(PROXY_FENCE), "", r"no proxy fence(?s:.*)the write is here"),
    "no barrier before the store": (
        r"nvvm.barrier id.*",
        "",
        r"reads byte \d+ .* in a race with a write by thread",
    ),
    "a barrier for too many": (
        r"constant 128 : i32",
        "constant 256 : i32",
        r"subgroups 4 to 7 .* wait for barrier 1, which 128 of 256 threads have reached",
    ),
    "no wait for the store": (
        r"nvvm.cp.async.bulk.wait_group.*",
        "",
        r"copies out of its workgroup, which may exit before that is done",
    ),
    "a peer that is not ready": (
        r".*// ready",
        "gpu.barrier",
        r"uses the mbarrier at byte 0 in a race with its initialisation",
    ),
    "a peer that has gone": (
        r".*// done",
        "",
        r"arrives in workgroup \(\d, 0, 0\), which may exit before that is done",
    ),
    "registers that nobody gives up": (
        r"nvvm.setmaxregister decrease 40",
        "",
        r"deadlocks(?s:.*)wait for 232 registers, which is 64 more than others have given up",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_the_ring_is_a_fault(simulate, mistake):
    pattern, replacement, message = MISTAKES[mistake]
    with pytest.raises(Fault, match=r"test\.mlir:\d+:\d+: error: (?s:.*)" + message):
        simulate(changed(RING, pattern, replacement), matmul_inputs())


def test_registers_that_are_written_after_the_fence():
    text = changed(
        product("f16", "f16", "f32", 8, 0),
        r"%d0 = (.*)\n(nvvm.wgmma.fence.aligned)",
        r"%ones = \1 \2 %d0 = arith.addf %ones, %ones : vector<4xf32>",
    )
    with pytest.raises(Fault, match=r"written with no wgmma\.fence after it"):
        run(parse(text))


ONE = barriers(1)
START = f"""%full = nvgpu.mbarrier.create -> {ONE}
  nvgpu.mbarrier.init %full[%c0], %c1, predicate = %first : {ONE}
  gpu.barrier"""
WAIT = f"nvgpu.mbarrier.try_wait.parity %full[%c0], %false, %c1000 : {ONE}"


def fetch(source, corner, box, before="", wait=WAIT):
    """Thread 0 loads a box of f32, and all copy workgroup memory to the output as it is."""
    size, flat = int(np.prod(box)), shared(int(np.prod(box)), "f32")
    corner = [f"%at{n} = arith.constant {at} : index" for n, at in enumerate(corner[::-1])]
    body = f"""{" ".join(corner)} {view("tile", "%c0", source.box)} {view("flat", "%c0", flat)}
      {START} {before}
      scf.if %first {{
        nvgpu.mbarrier.arrive.expect_tx %full[%c0], %c{4 * size} : {ONE}
        nvgpu.tma.async.load %in_map[{", ".join(f"%at{n}" for n in range(len(box)))}], %full[%c0]
            to %tile : {source.type}, {ONE} -> {source.box}
      }}
      {wait}
      scf.for %i = %t to %c{size} step %sx {{
        %x = memref.load %flat[%i] : {flat}
        memref.store %x, %out[%i] : memref<{size}xf32>
      }}"""
    output = f"%out: memref<{size}xf32>"
    return program([source, output], body, threads=64, memory=4 * size, numbers=[size, 4 * size])


@pytest.mark.parametrize(
    ("shape", "box", "corner", "fill"),
    [
        ((12,), (16,), (4,), "zero"),
        ((5, 12), (4, 8), (3, -4), "nan"),
        ((2, 3, 2, 3, 8), (2, 2, 1, 2, 4), (-1, 2, 1, 0, 4), "zero"),
    ],
)
def test_a_load_fills_what_lies_outside_the_tensor(compute, shape, box, corner, fill):
    tensor = np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)
    text = fetch(TensorMap("in", shape, "f32", box, fill=fill), corner, box)
    padded = np.pad(tensor, 8, constant_values=np.nan if fill == "nan" else 0)
    wanted = padded[tuple(slice(8 + at, 8 + at + n) for at, n in zip(corner, box, strict=True))]
    np.testing.assert_array_equal(
        compute(text, [tensor, np.ones(wanted.size, np.float32)]), wanted.ravel()
    )


@pytest.mark.parametrize(
    ("swizzle", "last_rows"),
    [
        (32, [[9, 8], [11, 10], [13, 12], [15, 14]]),
        (64, [[18, 19, 16, 17], [22, 23, 20, 21], [27, 26, 25, 24], [31, 30, 29, 28]]),
        (128, [[54, 55, 52, 53, 50, 51, 48, 49], [63, 62, 61, 60, 59, 58, 57, 56]]),
    ],
)
def test_where_a_swizzle_puts_each_16_bytes(compute, swizzle, last_rows):
    box = 8, swizzle // 4
    chunks = (np.arange(np.prod(box)) // 4).astype(np.float32)
    text = fetch(TensorMap("in", box, "f32", box, swizzle), (0, 0), box)
    got = compute(text, [chunks.reshape(box), chunks])[::4].reshape(8, -1)
    assert got[-len(last_rows) :].tolist() == last_rows


SMALL = TensorMap("in", (4, 8), "f32", (4, 8))
READ = f"%early = memref.load %flat[%c0] : {shared(32, 'f32')}"
WRITE = f"%z = arith.constant 0.0 : f32 memref.store %z, %flat[%c0] : {shared(32, 'f32')}"
SECOND = "%second = arith.cmpi eq, %t, %c32 : index"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (fetch(SMALL, (0, 0), (4, 8), wait=""), "reads byte 0 .* before a wait for the mbarrier"),
        (
            fetch(
                SMALL,
                (0, 0),
                (4, 8),
                wait="gpu.barrier",
            ),
            "before a wait for the mbarrier",
        ),
        (
            fetch(SMALL, (0, 0), (4, 8), f"{SECOND} scf.if %second {{ {WRITE} }}"),
            r"writes byte 0 .* in a race with a write by thread \(32, 0, 0\)",
        ),
        (fetch(SMALL, (0, 2), (4, 8)), "the box starts at byte 8 of a row"),
        (fetch(TensorMap("in", (4, 6), "f32", (4, 4)), (0, 0), (4, 4)), "a stride of 24 bytes"),
        (fetch(TensorMap("in", (4, 8), "f32", (4, 2)), (0, 0), (4, 2)), "rows of 8 bytes"),
        (
            changed(fetch(SMALL, (0, 0), (4, 8)), "128 : i32", "64 : i32"),
            "bytes 0 to 127 of a buffer of 64",
        ),
        (
            changed(fetch(SMALL, (0, 0), (4, 8)), "nvgpu.mbarrier.init.*"),
            "which nothing has initialised",
        ),
    ],
    ids=lambda each: each if len(each) < 80 else "",
)
def test_a_mistake_in_a_load_is_a_fault(text, message):
    with pytest.raises(Fault, match=message):
        run(parse(text))


def test_a_barrier_passes_on_what_one_thread_has_waited_for(compute):
    text = fetch(SMALL, (0, 0), (4, 8), wait=f"{SECOND} scf.if %second {{ {WAIT} }} gpu.barrier")
    tensor = numbers((4, 8), "f32")
    np.testing.assert_array_equal(compute(text, [tensor, np.zeros(32, np.float32)]), tensor.ravel())


def relay(give, take, taken="", given=""):
    """Subgroup 1 hands 32 numbers to subgroups 0 and 2, three times, through one buffer."""
    two, slots = barriers(2), shared(32, "i32")
    body = f"""{view("slots", "%c0", slots)} %bars = nvgpu.mbarrier.create -> {two}
      nvgpu.mbarrier.init %bars[%c0], %c32, predicate = %first : {two}
      nvgpu.mbarrier.init %bars[%c1], %c64, predicate = %first : {two}
      gpu.barrier
      %one_ = arith.constant 1 : i32 %two = arith.constant 2 : i32 %all = arith.constant 96 : i32
      {apply("lane", "t mod 32", t="%t")} {apply("mirror", "31 - t mod 32", t="%t")}
      {apply("subgroup", "t floordiv 32", t="%t")}
      %gives = arith.cmpi eq, %subgroup, %c1 : index
      scf.for %i = %c0 to %c3 step %c1 {{
        %parity = arith.index_cast %i : index to i1
        scf.if %gives {{
          {apply("n", "i * 100 + l", i="%i", l="%lane")}
          %x = arith.index_cast %n : index to i32
          memref.store %x, %slots[%lane] : {slots}
          {give} {given}
        }} else {{
          {take}
          %x = memref.load %slots[%mirror] : {slots}
          {taken}
          memref.store %x, %out[%i, %t] : memref<3x96xi32>
        }}
      }}""".replace("BARS", two)
    return program(["%out: memref<3x96xi32>"], body, threads=96, memory=128, numbers=[3, 64])


def arrival(n):
    return f"%token{n} = nvgpu.mbarrier.arrive %bars[%c{n}] : BARS -> !nvgpu.mbarrier.token"


def parity_wait(n):
    return f"nvgpu.mbarrier.try_wait.parity %bars[%c{n}], %parity, %c1000 : BARS"


SPIN = """scf.while : () -> () {
    %done = nvgpu.mbarrier.test.wait %bars[%c1], %token1 : BARS, !nvgpu.mbarrier.token
    %again = arith.xori %done, %true : i1
    scf.condition(%again)
  } do { scf.yield }"""
ARRIVE, MEET = (f"nvvm.barrier{x} id = %{{}} number_of_threads = %all" for x in (".arrive", ""))

RELAYS = {
    "mbarriers": relay(arrival(0), parity_wait(0), arrival(1), parity_wait(1)),
    "a test in a loop": relay(arrival(0), parity_wait(0), arrival(1) + " " + SPIN, parity_wait(1)),
    "named barriers": relay(
        ARRIVE.format("one_"), MEET.format("one_"), ARRIVE.format("two"), MEET.format("two")
    ),
}


@pytest.mark.parametrize("kind", RELAYS)
def test_barriers_order_ordinary_accesses(compute, kind):
    got = compute(RELAYS[kind], [np.zeros((3, 96), np.int32)])
    row = np.arange(3)[:, None] * 100 + np.arange(31, -1, -1)
    np.testing.assert_array_equal(got, np.hstack([row, 0 * row, row]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            relay(arrival(0), parity_wait(0) + " " + arrival(1), "", parity_wait(1)),
            "in a race with a read by",
        ),
        (relay(arrival(0), "", arrival(1), parity_wait(1)), "in a race with a write by"),
        (
            changed(RELAYS["a test in a loop"], r"\[%c1\], %c64", "[%c1], %c1000"),
            r"deadlocks(?s:.*)subgroups 0, 2 wait for phase 0 of the mbarrier at byte 8",
        ),
        (
            relay("", MEET.format("one_")),
            r"64 of 96 threads have reached(?s:.*)subgroup 1 has exited",
        ),
    ],
    ids=["an early arrival", "no wait", "a test that never holds", "an exit"],
)
def test_a_mistake_in_a_relay_is_a_fault(text, message):
    with pytest.raises(Fault, match=message):
        run(parse(text))


def test_the_ids_of_a_cluster():
    names = "cluster_id", "cluster_dim", "cluster_block_id", "cluster_dim_blocks"
    stores = (
        f"%v{n} = gpu.{name} {axis} %n{n} = arith.constant {n} : index "
        f"memref.store %v{n}, %out[%y, %x, %n{n}] : memref<6x4x8xindex>"
        for n, (name, axis) in enumerate((name, axis) for name in names for axis in "xy")
    )
    module = parse(f"""gpu.module @m {{ gpu.func @k(%out: memref<6x4x8xindex>) kernel
      attributes {{nvvm.cluster_dim = array<i32: 2, 3, 1>}} {{
        %x = gpu.block_id x %y = gpu.block_id y {" ".join(stores)} gpu.return }} }}""")
    wanted = [[[x // 2, y // 3, 2, 2, x % 2, y % 3, 2, 3] for x in range(4)] for y in range(6)]
    assert run(module, grid=[4, 6]).arguments[0].tolist() == wanted
    with pytest.raises(Fault, match=r"a grid of \(4, 4, 1\) in clusters of \(2, 3, 1\)"):
        run(module, grid=[4, 4])


@pytest.mark.parametrize("meet", ["nvvm.cluster.arrive nvvm.cluster.wait", "nvvm.barrier0"])
def test_a_store_into_another_workgroup(meet):
    module = parse(f"""gpu.module @m {{
      llvm.mlir.global internal @slot() {{addr_space = 3 : i32}} : i32
      llvm.func @k(%out: !llvm.ptr) attributes {{nvvm.kernel, nvvm.cluster_dim = array<i32: 2>}} {{
        %one = llvm.mlir.constant(1 : i32) : i32
        %block = nvvm.read.ptx.sreg.ctaid.x : i32
        %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
        %peer = llvm.xor %rank, %one : i32
        %own = llvm.mlir.addressof @slot : !llvm.ptr<3>
        %theirs = nvvm.mapa %own, %peer : !llvm.ptr<3> -> !llvm.ptr<7>
        llvm.store %block, %theirs : i32, !llvm.ptr<7>
        {meet}
        %x = llvm.load %own : !llvm.ptr<3> -> i32
        %to = llvm.getelementptr %out[%block] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        llvm.store %x, %to : i32, !llvm.ptr
        llvm.return
      }} }}""")
    if "cluster" in meet:
        assert run(module, [np.zeros(4, np.int32)], grid=[4]).arguments[0].tolist() == [1, 0, 3, 2]
    else:
        with pytest.raises(Fault, match=r"in a race with a write by .* workgroup \(1, 0, 0\)"):
            run(module, [np.zeros(4, np.int32)], grid=[4])


@pytest.mark.parametrize("transposes", ["", "transposeA", "transposeB"])
def test_the_product_of_whole_tiles(compute, transposes):
    a, b = (TensorMap(name, (64, 64), "f16", (64, 64), 128) for name in ("a_in", "b_in"))
    tile, total = (
        f"!nvgpu.warpgroup.descriptor<tensor = {a.box}>",
        "<fragmented = vector<64x64xf32>>",
    )
    loads = (
        f"""{view(f"{name}_s", byte, a.box)}
        nvgpu.tma.async.load %{name}_map[%c0, %c0], %full[%c0] to %{name}_s, predicate = %first
            : {a.type}, {ONE} -> {a.box}
        %{name}_tile = nvgpu.warpgroup.generate.descriptor %{name}_s, %{name}_map
            : {a.box}, {a.type} -> {tile}"""
        for name, byte in (("a_in", "%c0"), ("b_in", "%c8192"))
    )
    body = f"""{START}
      nvgpu.mbarrier.arrive.expect_tx %full[%c0], %c16384, predicate = %first : {ONE}
      {" ".join(loads)} {WAIT}
      %zero = nvgpu.warpgroup.mma.init.accumulator -> {total}
      %sum = nvgpu.warpgroup.mma %a_in_tile, %b_in_tile, %zero {{{transposes}}}
          : {tile}, {tile}, {total} -> {total}
      nvvm.wgmma.wait.group.sync.aligned 0
      nvgpu.warpgroup.mma.store %sum, %out : {total} to memref<64x64xf32>"""
    text = program([a, b, "%out: memref<64x64xf32>"], body, memory=16384, numbers=[8192, 16384])
    x, y = (numbers((64, 64), "f16", seed) for seed in (0, 1))
    wanted = (x.T if "A" in transposes else x).astype(int) @ (y if "B" in transposes else y.T)
    np.testing.assert_array_equal(compute(text, [x, y, np.zeros((64, 64), np.float32)]), wanted)


def test_check_compares_a_ring_with_its_lowering():
    passes = "gpu-kernel-outlining,gpu-lower-to-nvvm-pipeline{cubin-chip=sm_90}"
    report = check(parse(ring_matmul(130, 8, 192)), passes)
    assert report.equal, str(report)
