"""Host functions that launch their own kernels. The uncompiled function is the reference."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from host_programs import ANY_ROW, LOOP, PROGRAMS, ROW, axpy, function, launch, numbers
from kernel_sources import matmul

import xgpu
from xgpu import simulator
from xgpu.conversions.compilation import compile_kernel
from xgpu.host import planner
from xgpu.runtime import KernelLaunch
from xgpu.runtime.cuda.launcher import installed_chip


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


@pytest.mark.parametrize("chip", ["sm_80", "gfx942", pytest.param(None, marks=pytest.mark.gpu)])
def test_an_assertion_in_a_kernel_traps_and_is_named(chip):
    body = f"""%x = memref.load %y[%i] : {ROW}  %is_small = arith.cmpf olt, %x, %limit : f32
      cf.assert %is_small, "too large" """
    source = function(f"(%y: {ROW}, %limit: f32)", launch(body, "%c3"))
    if chip is None:
        # A trap ends the context, so it gets a process of its own.
        call = "(numpy.float32([1, 2, 3]), 3, device='cuda')"
        code = f"import numpy, xgpu; xgpu.compile({source!r}, {installed_chip().name!r}){call}"
        said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
        assert re.search(r"CudaError: .*a kernel has trapped.*<input>:6:7: note: too", said, re.S)
        return
    kernel = xgpu.compile(source, chip)
    assert "trap" in kernel.assembly
    kernel(numbers(3), 4)
    with pytest.raises(xgpu.LocatedError, match=r"<input>:6:7: .*an assertion fails: too large"):
        kernel(numbers(3), 3)


def test_a_failed_assertion_on_the_host_stops_the_launches_before_it_too(fake):
    body = launch() + '\ncf.assert %is_fine, "not fine"'
    with pytest.raises(ValueError, match="not fine"):
        xgpu.compile(function("(%is_fine: i1)", body), "sm_80")(False, device="cuda")
    assert fake.launches == []


NOTED = """module attributes {gpu.container_module} {
  memref.global constant @w : memref<100xf16> = dense<1.0>
  gpu.module @kernels {
    gpu.func @copy(%x: memref<100xf16>, %y: memref<100xf16>, %i: index) kernel attributes {
        xgpu.notes = {why = ["no reason"], problem = ["one element"], schedule = ["a", "b\\1B"]}} {
      %element = memref.load %x[%i] : memref<100xf16>
      memref.store %element, %y[%i] : memref<100xf16>
      gpu.return
    }
  }
  func.func @main(%i: index) -> memref<100xf16> {
    %c1 = arith.constant 1 : index
    %w = memref.get_global @w : memref<100xf16>
    %t = memref.alloc() : memref<100xf16>
    %r = memref.alloc() : memref<100xf16>
    gpu.launch_func @kernels::@copy blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%w : memref<100xf16>, %t : memref<100xf16>, %i : index) {xgpu.fused = ["a.b", "c.d"]}
    gpu.launch_func @kernels::@copy blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%t : memref<100xf16>, %r : memref<100xf16>, %c1 : index) {xgpu.fused = []}
    return %r : memref<100xf16>
  }
}"""


def test_each_launch_is_explained_with_its_parameters():
    first, second, whole = xgpu.compile(NOTED, "sm_80").explanation.split("\n\n")
    assert first.splitlines() == [
        "kernel:        copy, from line 16",
        "problem:       one element",
        "fused:         a.b, c.d",
        "schedule:      a",
        "               b\\x1b",
        "grid:          1 x 1 x 1",
        "block:         1 x 1 x 1",
        "shared memory: 0 bytes, static",
        "parameters:    const _Float16 *  constant @w",
        "               _Float16 *        temporary 0",
        "               int64_t           argument 0",
        "why:           no reason",
    ]
    assert re.search(r"fused: +nothing.*\*  temporary 0\n.*\* +result 0\n.*_t +1\n", second, re.S)
    assert whole.splitlines()[1:] == [
        "constants:     200 bytes, uploaded once",
        "arena:         256 bytes",
    ]


def test_a_single_launch_is_explained_in_one_table():
    source = re.sub(r"gpu.launch_func[^{]*\{xgpu.fused = \[\]\}", "", NOTED)
    labels = re.findall(r"^(\w[\w ]*):", xgpu.compile(source, "sm_80").explanation, re.M)
    assert ", ".join(labels) == (
        "problem, fused, schedule, grid, block, shared memory, indices,"
        " kernel, parameters, constants, arena, why"
    )


def test_a_buffer_that_the_host_chooses_is_explained_by_its_choices(loop):
    choices = "temporary 0 (may be result 0) or temporary 1 (may be result 0)"
    assert f"const float *  {choices}" in loop.explanation
