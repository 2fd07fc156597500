"""Host functions that launch their own kernels. The uncompiled function is the reference."""

import re
from pathlib import Path

import numpy as np
import pytest
from kernel_sources import matmul

import xgpu
from xgpu import simulator
from xgpu.conversions.compilation import compile_kernel
from xgpu.host import planner
from xgpu.runtime import KernelLaunch
from xgpu.runtime.cuda.launcher import installed_chip

ROW = "memref<?xf32>"
ANY_ROW = "memref<?xf32, strided<[?], offset: ?>>"
SHARED = "#gpu.address_space<workgroup>"


def launch(body="", grid="%c1", block="%c1", shared=None):
    memory = f"dynamic_shared_memory_size {shared}" if shared else ""
    return f"""gpu.launch blocks(%i, %j, %k) in (%gx = {grid}, %gy = %c1, %gz = %c1)
        threads(%t, %u, %v) in (%bx = {block}, %by = %c1, %bz = %c1) {memory} {{
      {body}
      gpu.terminator
    }}"""


def function(signature, body, name="@main"):
    constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(4))
    ending = "" if "return" in body else "return"
    return f"func.func {name}{signature} {{\n{constants}\n{body}\n{ending}\n}}\n"


def axpy(row=ROW):
    """y += a * x, with a workgroup for each element."""
    body = f"""%p = memref.load %x[%i] : {row}  %q = memref.load %y[%i] : {row}
      %r = math.fma %a, %p, %q : f32  memref.store %r, %y[%i] : {row}"""
    host = f"%n = memref.dim %x, %c0 : {row}\n{launch(body, '%n')}"
    return function(f"(%a: f32, %x: {row}, %y: {row})", host, "private @axpy")


def with_axpy(signature, body, row=ROW):
    calls = re.sub(r"AXPY(\(.*?\))", rf"func.call @axpy\1 : (f32, {row}, {row}) -> ()", body)
    return axpy(row) + function(signature, calls)


def numbers(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


LOOP = with_axpy(
    f"(%x: {ROW}, %a: f32, %times: i32) -> ({ROW}, {ROW}, index)",
    f"""%n = memref.dim %x, %c0 : {ROW}
    %steps = arith.index_cast %times : i32 to index
    %is_valid = arith.cmpi sge, %steps, %c0 : index
    cf.assert %is_valid, "the count is negative"
    %first = memref.alloc(%n) : {ROW}
    memref.copy %x, %first : {ROW} to {ROW}
    %last = scf.for %step = %c0 to %steps step %c1 iter_args(%old = %first) -> {ROW} {{
      %new = memref.alloc(%n) : {ROW}
      memref.copy %x, %new : {ROW} to {ROW}
      AXPY(%a, %old, %new)
      memref.dealloc %old : {ROW}
      scf.yield %new : {ROW}
    }}
    return %last, %x, %n : {ROW}, {ROW}, index""",
)
PROGRAMS = {
    "a loop over temporaries": (LOOP, [numbers(5), 2.0, 3]),
    "the gpu dialect's memory and tokens": (
        with_axpy(
            f"(%x: {ROW}, %a: f32, %wide: memref<5xi64>)",
            f"""%n = memref.dim %x, %c0 : {ROW}
            %0 = gpu.wait async
            %y, %1 = gpu.alloc async [%0] (%n) : {ROW}
            %square = arith.mulf %a, %a : f32
            %2 = gpu.memset async [%1] %y, %square : {ROW}, f32
            gpu.wait [%2]
            AXPY(%a, %x, %y)
            %3 = gpu.memcpy async [%2] %x, %y : {ROW}, {ROW}
            %4 = gpu.dealloc async [%3] %y : {ROW}
            %pattern = arith.constant -81985529216486896 : i64
            %5 = gpu.memset async [%4] %wide, %pattern : memref<5xi64>, i64
            gpu.wait [%5]""",
        ),
        [numbers(3), -1.5, np.zeros(5, np.int64)],
    ),
    "views with dynamic layouts": (
        with_axpy(
            "(%m: memref<?x4xf32>, %column: index) -> memref<2x2xf32, strided<[2, 1], offset: 4>>",
            f"""%rows = memref.dim %m, %c0 : memref<?x4xf32>
            %a = arith.constant 2.0 : f32
            %x = memref.subview %m[0, %column] [%rows, 1] [%c1, 1] : memref<?x4xf32> to {ANY_ROW}
            %flat = memref.collapse_shape %m [[0, 1]] : memref<?x4xf32> into {ROW}
            %y = memref.subview %flat[%c3] [%rows] [4]
                : {ROW} to memref<?xf32, strided<[4], offset: ?>>
            %any = memref.cast %y : memref<?xf32, strided<[4], offset: ?>> to {ANY_ROW}
            AXPY(%a, %x, %any)
            %row = memref.subview %flat[4] [4] [1] : {ROW} to memref<4xf32, strided<[1], offset: 4>>
            %square = memref.expand_shape %row [[0, 1]] output_shape [2, 2]
                : memref<4xf32, strided<[1], offset: 4>>
                into memref<2x2xf32, strided<[2, 1], offset: 4>>
            return %square : memref<2x2xf32, strided<[2, 1], offset: 4>>""",
            ANY_ROW,
        ),
        [numbers(3, 4), 1],
    ),
    "a constant, a branch and two kernels": (
        "memref.global constant @table : memref<3xf32> = dense<[0.5, -2.0, 8.0]>\n"
        + with_axpy(
            f"(%y: {ROW}, %twice: i1)",
            f"""%table = memref.get_global @table : memref<3xf32>
            %x = memref.cast %table : memref<3xf32> to {ROW}
            %a = memref.load %table[%c1] : memref<3xf32>
            AXPY(%a, %x, %y)
            scf.if %twice {{ AXPY(%a, %y, %y) }}
            {launch(f"memref.store %a, %y[%c2] : {ROW}")}""",
        ),
        [numbers(3), True],
    ),
    "dynamic shared memory and a dynamic block": (
        function(
            f"(%x: {ROW})",
            f"""%n = memref.dim %x, %c0 : {ROW}
            %count = arith.index_cast %n : index to i32
            %four = arith.constant 4 : i32
            %bytes = arith.muli %count, %four : i32
            %last = arith.subi %n, %c1 : index
            """
            + launch(
                f"""%pool = gpu.dynamic_shared_memory : memref<?xi8, {SHARED}>
                %tile = memref.view %pool[%c0][%n]
                    : memref<?xi8, {SHARED}> to memref<?xf32, {SHARED}>
                %own = memref.load %x[%t] : {ROW}
                memref.store %own, %tile[%t] : memref<?xf32, {SHARED}>
                gpu.barrier
                %opposite = arith.subi %last, %t : index
                %other = memref.load %tile[%opposite] : memref<?xf32, {SHARED}>
                memref.store %other, %x[%t] : {ROW}""",
                block="%n",
                shared="%bytes",
            ),
        ),
        [numbers(40)],
    ),
    "tensors at the boundary": (
        with_axpy(
            "(%t: tensor<?xf32>, %a: f32) -> tensor<?xf32>",
            f"""%x = bufferization.to_buffer %t : tensor<?xf32> to {ANY_ROW}
            %n = tensor.dim %t, %c0 : tensor<?xf32>
            %copy = memref.alloc(%n) {{alignment = 64}} : {ROW}
            memref.copy %x, %copy : {ANY_ROW} to {ROW}
            %y = memref.cast %copy : {ROW} to {ANY_ROW}
            AXPY(%a, %x, %y)
            %result = bufferization.to_tensor %copy : {ROW} to tensor<?xf32>
            return %result : tensor<?xf32>""",
            ANY_ROW,
        ),
        [numbers(4), 3.0],
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("device", ["simulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_program_gives_what_its_source_does(name, device):
    source, inputs = PROGRAMS[name]
    expected = simulator.run(xgpu.parse(source), inputs, entry="main")
    kernel = xgpu.compile(source, installed_chip().name if device == "cuda" else "gfx942")
    arguments = [np.copy(each) for each in inputs]
    results = kernel(*arguments, device=device)
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    np.testing.assert_equal([arguments, list(results)], [expected.arguments, expected.results])


@pytest.fixture(scope="module")
def loop():
    return xgpu.compile(LOOP, "sm_80")


def test_results_are_arguments_or_arrays_that_the_caller_may_give(loop):
    x, out = numbers(4), np.empty(4, np.float32)
    fresh, same, _ = loop(x, 1, 2, out)
    assert (fresh is out, same is x) == (True, True)
    np.testing.assert_array_equal(out, 3 * x)
    with pytest.raises(
        ValueError, match=r"result 0 has the shape \(4,\), but its array has \(3,\)"
    ):
        loop(x, 1, 2, out[:3])
    with pytest.raises(
        ValueError, match="result 0 is written by the kernel, so it must not overlap"
    ):
        loop(x, 1, 2, x)
    with pytest.raises(ValueError, match=r"<input>:\d+:\d+: error: the count is negative"):
        loop(x, 1, -1)


def test_a_plan_is_made_once_for_the_shapes_and_the_scalars_that_it_reads(monkeypatch):
    monkeypatch.setattr(planner, "CACHED_PLANS", 2)
    plans = planner.Planner(compile_kernel(xgpu.parse(LOOP), "sm_80"))

    def plan(size, a, times):
        return plans.plan(
            [planner.Layout((size,), (1,)), np.float32(a).tobytes(), bytes([times] + [0] * 3)]
        )

    first = plan(4, 1, 2)
    assert plan(4, 7, 2) is first
    assert [len(each.launches) for each in (first, plan(4, 1, 3), plan(5, 1, 2))] == [2, 3, 2]
    assert plan(4, 1, 2) is not first


def test_launches_are_listed_and_explained(loop):
    x = numbers(7)
    assert loop.launches(x, 1, 2) == [KernelLaunch("axpy_kernel", (7, 1, 1), (1, 1, 1), 0)] * 2
    assert loop.launch_shape(x, 1, 1)[:2] == ((7, 1, 1), loop.block)
    with pytest.raises(ValueError, match="the call has 2 launches"):
        loop.launch_shape(x, 1, 2)
    assert "indices:       64 bits" in loop.explanation
    explanation = xgpu.compile(
        PROGRAMS["dynamic shared memory and a dynamic block"][0], "sm_80"
    ).explanation
    assert "block:         dim(argument 0, 0) x 1 x 1" in explanation
    assert "(dim(argument 0, 0) * 4) bytes, dynamic" in explanation


def test_an_empty_grid_is_not_launched(loop):
    assert loop.launches(numbers(0), 1, 2) == []
    assert loop(numbers(0), 1, 2)[0].shape == (0,)


def test_any_strides_suit_a_dynamic_layout():
    kernel, whole = xgpu.compile(axpy(ANY_ROW), "sm_80"), numbers(9)
    kernel(2, np.broadcast_to(np.float32(5), 3), whole[1::3])
    np.testing.assert_array_equal(whole, numbers(9) + [0, 10, 0] * 3)
    with pytest.raises(ValueError, match="argument 1 must have the strides"):
        kernel(2, numbers(3)[::-1], numbers(3))
    with pytest.raises(ValueError, match="argument 2 is written, and overlaps itself"):
        kernel(2, numbers(3), np.lib.stride_tricks.as_strided(whole, [3], [0]))


def test_the_driver_gets_each_kernel_by_its_own_name_and_constants_once(fake):
    body = launch("memref.store %a, %y[%c0] : memref<1xf32>")
    source = function("(%y: memref<1xf32>, %a: f32)", body + body.replace("%c1,", "%c2,", 1))
    xgpu.compile(source, "sm_80")(numbers(1), 1, device="cuda")
    assert [(each.name, each.grid[0]) for each in fake.launches] == [
        ("main_kernel", 1),
        ("main_kernel_1", 2),
    ]
    source, inputs = PROGRAMS["a constant, a branch and two kernels"]
    kernel = xgpu.compile(source, "sm_80")
    for _ in range(2):
        kernel(*inputs, device="cuda")
    assert (fake.calls.count("cuMemAlloc"), len(fake.memory)) == (1, 1)


def test_the_driver_copies_fills_and_frees(fake):
    source, inputs = PROGRAMS["the gpu dialect's memory and tokens"]
    x, a, wide = map(np.copy, inputs)
    xgpu.compile(source, "sm_80")(x, a, wide, device="cuda")  # The fake runs no kernel.
    np.testing.assert_equal([x, wide], [[2.25] * 3, [-81985529216486896] * 5])
    assert fake.memory == {}


def test_wmma_needs_32_bytes_of_an_array_on_the_gpu(fake):
    matrix = '!gpu.mma_matrix<16x16xf32, "COp">'
    body = f"""%zero = arith.constant 0.0 : f32
      %m = gpu.subgroup_mma_constant_matrix %zero : {matrix}
      gpu.subgroup_mma_store_matrix %m, %c[%c0, %c0] {{leadDimension = 16 : index}}
          : {matrix}, memref<16x16xf32>"""
    host = "%c32 = arith.constant 32 : index\n" + launch(body, block="%c32")
    kernel = xgpu.compile(function("(%c: memref<16x16xf32>)", host), "sm_80")

    class OnGpu:
        __cuda_array_interface__ = {"shape": (16, 16), "typestr": "<f4"}

    OnGpu.__cuda_array_interface__["data"] = fake.allocate(2048, 0) + 16, False
    with pytest.raises(ValueError, match="argument 0 must be aligned to 32 bytes"):
        kernel(OnGpu())


USE = launch("memref.store %a, %b[%c0] : memref<4xf32>")
ALLOCATE = "%b = memref.alloc() : memref<4xf32>\n"
FREE = "memref.dealloc %b : memref<4xf32>\n"
GLOBAL = "memref.global {} @g : memref<4xf32> = dense<1.0>\n"
GET = "%b = memref.get_global @g : memref<4xf32>\n"


@pytest.mark.parametrize(
    ("before", "body", "message"),
    [
        ("", "vector.print %a : f32", "the host cannot run 'vector.print'"),
        ("func.func private @f()", "func.call @f() : () -> ()", "@f has no body"),
        (GLOBAL.format(""), GET + USE, "@g is not a constant"),
        (GLOBAL.format("constant"), GET + USE, "writes to the constant of line 1"),
        ("", ALLOCATE + FREE + USE, "uses the buffer of line 3, which has been freed"),
        ("", ALLOCATE + USE + FREE + FREE, "frees the buffer of line 3 again"),
        (
            GLOBAL.format("constant").replace("4x", "2147483648x"),
            (GET + USE).replace("4x", "2147483648x"),
            "limit of 2 GiB",
        ),
        ("", (ALLOCATE + USE).replace("4x", f"{2**62}x"), "no GPU can address"),
        ("", "memref.dealloc %x : memref<4xi32>", "frees argument 0 though"),
        (
            "",
            "%n = memref.load %x[%c0] : memref<4xi32>  %g = arith.index_cast %n : i32 to index\n"
            + launch(grid="%g"),
            "the buffer is on the device",
        ),
        ("", "%n = arith.constant 2048 : index\n" + launch(block="%n"), "2048 threads"),
        ("", "%n = arith.constant 2147483648 : index\n" + launch(grid="%n"), "the grid needs"),
        ("", "%n = arith.constant 200000 : i32\n" + launch(shared="%n"), "200000 bytes of shared"),
        ("", "%n = arith.divui %c1, %c0 : index\n" + launch(grid="%n"), "divides by zero"),
        (
            "",
            "%n = arith.constant 2000000000 : index\n"
            f"scf.for %s = %c0 to %n step %c1 {{ {launch()} }}",
            "passes the limit",
        ),
        ("", "func.call @main(%x, %a) : (memref<4xi32>, f32) -> ()", "more than 100 deep"),
    ],
)
def test_what_cannot_run_is_a_located_error_at_compile_time(before, body, message):
    source = before + function("(%x: memref<4xi32>, %a: f32)", body + "\n" + launch())
    with pytest.raises(xgpu.LocatedError, match=rf"<input>:\d+:\d+: error: .*{message}"):
        xgpu.compile(source, "sm_80")


def test_a_view_that_leaves_its_buffer_is_refused():
    source, (m, _) = PROGRAMS["views with dynamic layouts"]
    with pytest.raises(ValueError, match="indices 4 to 4 of dimension 1, whose size is 4"):
        xgpu.compile(source, "sm_80")(m.copy(), 4)


def test_a_cast_that_only_a_kernel_uses_is_checked():
    fill = launch(f"memref.store %a, %y[%i] : {ROW}", "%c3")
    body = f"%y = memref.cast %x : {ANY_ROW} to {ROW}\n{fill}"
    kernel = xgpu.compile(function(f"(%a: f32, %x: {ANY_ROW})", body), "sm_80")
    whole = np.zeros(8, np.float32)
    # One of the two starts 16 bytes past a multiple of 32, as any new array may.
    kernel(1, whole[:3])
    kernel(2, whole[4:7])
    assert whole.tolist() == [1, 1, 1, 0, 2, 2, 2, 0]
    for part in (whole[1:4], whole[:6:2]):
        with pytest.raises(ValueError, match=r"'memref\.cast' op takes a memref with"):
            kernel(3, part)


def test_32_bit_indices_are_checked_at_the_call():
    kernel = xgpu.compile(axpy(ANY_ROW), "sm_80", index_bitwidth=32)
    far_apart = np.lib.stride_tricks.as_strided(numbers(1), [2], [2**33])
    with pytest.raises(ValueError, match="argument 1 is too large for 32-bit indices"):
        kernel.launches(1, far_apart, numbers(2))


@pytest.mark.parametrize("device", ["simulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_kernels_global_outlives_a_call(device):
    body = f"""{GET} %old = memref.load %b[%c0] : memref<4xf32>  %new = arith.addf %old, %old : f32
      memref.store %new, %b[%c0] : memref<4xf32>  memref.store %new, %y[] : memref<f32>"""
    source = GLOBAL.format('"private"') + function("(%y: memref<f32>)", launch(body))
    kernel, y = xgpu.compile(source, "sm_75"), np.zeros((), np.float32)
    for _ in range(3):
        kernel(y, device=device)
    assert y == 8


def test_a_buffer_is_freed_unless_it_is_the_one_returned():
    type = "memref<4xf32>"
    body = f"""{ALLOCATE} {USE}
      %chosen = arith.select %is_fresh, %b, %x : {type}
      %p = memref.extract_aligned_pointer_as_index %b : {type} -> index
      %q = memref.extract_aligned_pointer_as_index %chosen : {type} -> index
      %is_other = arith.cmpi ne, %p, %q : index
      scf.if %is_other {{ {FREE} }}
      return %chosen : {type}"""
    source = function(f"(%x: {type}, %a: f32, %is_fresh: i1) -> {type}", body)
    kernel, x = xgpu.compile(source, "sm_80"), numbers(4)
    assert kernel(x, 7, True)[0] == 7
    assert kernel(x, 7, False) is x
    with pytest.raises(xgpu.LocatedError, match="it can only be compared"):
        xgpu.compile(source.replace("ne, %p, %q", "ne, %p, %c1"), "sm_80")


def test_only_what_a_kernel_may_write_must_be_writable():
    body = f"""%either = arith.select %flag, %y, %z : {ROW}
      %n = memref.dim %x, %c0 : {ROW}
      %last = scf.for %s = %c0 to %n step %c1 iter_args(%target = %either) -> {ROW} {{
        %value = memref.load %x[%s] : {ROW}
        memref.store %value, %target[%s] : {ROW}
        scf.yield %w : {ROW}
      }}"""
    signature = f"(%x: {ROW}, %y: {ROW}, %z: {ROW}, %w: {ROW}, %flag: i1)"
    (kernel,) = compile_kernel(
        xgpu.parse(function(signature, launch(body))), "sm_80"
    ).kernels.values()
    assert sum(access.is_written for access in kernel.accesses) == 3
    arrays = [numbers(2) * n for n in range(1, 5)]
    arrays[0].flags.writeable = False
    xgpu.compile(function(signature, launch(body)), "sm_80")(*arrays, False)
    np.testing.assert_array_equal(arrays, [[1, 2], [2, 4], [1, 6], [4, 2]])


def test_what_a_kernel_prints_is_shown(capsys):
    xgpu.compile(function("()", launch('gpu.printf "%d\\n", %i : index', "%c2")), "sm_80")()
    assert capsys.readouterr().out == "0\n1\n"


def test_the_pass_takes_both_kinds_of_function_at_once():
    report = simulator.check(xgpu.parse(axpy().replace("private", "") + matmul()), "xgpu-compile")
    assert (report.equal, len(report.checked)) == (True, 2)


def test_the_entry_is_main_or_what_nothing_calls():
    assert "@outer(" in str(xgpu.compile(LOOP.replace("@main", "@outer"), "sm_80").module)
    other = function("()", launch(), "@other")
    assert "@other" not in str(xgpu.compile(LOOP + other, "sm_80").module)
    with pytest.raises(xgpu.LocatedError, match="the choice is @axpy, @other"):
        xgpu.compile(axpy() + other, "sm_80")


def test_the_example_runs_on_matrix_units():
    source = (Path(__file__).parents[3] / "examples/two_kernels.mlir").read_text()
    kernel = xgpu.compile(source, "sm_80")
    x, w = (numbers(*shape).astype(np.float16) % 3 - 1 for shape in [(32, 64), (64, 64)])
    np.testing.assert_array_equal(kernel(x, w), x @ w @ w)
    assert "matrix units:  nvvm.mma.sync" in kernel.explanation
