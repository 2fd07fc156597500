"""What PTX leaves undefined, or no instruction takes, is lowered to something that is right."""
# ruff: noqa: E501

import numpy as np
import pytest
from kernel_programs import SHARED, assembled, assembles, lowered, module, pipeline
from on_device import DeviceModule

import xgpu
from xgpu.simulator import Fault, run
from xgpu.targets.ptx import to_ptx

ON_SIMULATOR_AND_GPU = pytest.mark.parametrize(
    "device", ["simulator", pytest.param("gpu", marks=pytest.mark.gpu)]
)
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 3, 8, 16, 32))


def matrix(shape, role):
    return f'!gpu.mma_matrix<{shape}, "{role}Op">'


def kernel(parameters, body, block="64", attributions=""):
    size = f"attributes {{known_block_size = array<i32: {block}, 1, 1>}}" if block else ""
    return f"""gpu.func @k({parameters}) {attributions} kernel {size} {{
      {CONSTANTS} %thread = gpu.thread_id x %lanes = gpu.subgroup_size : index
      %w = arith.divui %thread, %lanes : index
      {body} gpu.return }}"""


def load(name, buffer, type, column="%c0", lead=48, transpose=False):
    element = type.split("x")[-1].split(",")[0].lstrip("su")
    return f"""{name} = gpu.subgroup_mma_load_matrix {buffer}[%w, %c0, {column}]
        {{leadDimension = {lead} : index {", transpose" * transpose}}} : memref<2x48x48x{element}> -> {type}\n"""


def store(name, type, column="%c0", lead=48, transpose=False):
    element = type.split("x")[-1].split(",")[0]
    return f"""gpu.subgroup_mma_store_matrix {name}, %z[%w, %c0, {column}]
        {{leadDimension = {lead} : index {", transpose" * transpose}}} : {type}, memref<2x48x48x{element}>\n"""


def compute(name, operands, types):
    return f"{name} = gpu.subgroup_mma_compute {operands} : {types[0]}, {types[1]} -> {types[2]}\n"


def elementwise(name, kind, operands, type, result=None):
    types = ", ".join([type] * len(operands.split(",")))
    return (
        f"{name} = gpu.subgroup_mma_elementwise {kind} {operands} : ({types}) -> {result or type}\n"
    )


def operands(m, n, k, factor, total):
    sizes = f"{m}x{k}x{factor}", f"{k}x{n}x{factor}", f"{m}x{n}x{total}"
    return [matrix(size, role) for size, role in zip(sizes, "ABC", strict=True)]


def parameters(x, y, z):
    buffers = zip("xyz", (each.lstrip("su") for each in (x, y, z)), strict=True)
    return "".join(f"%{name}: memref<2x48x48x{type}>, " for name, type in buffers) + "%i: index"


def product(shape=(16, 16, 16), factor="f16", total="f32", written=None, **place):
    """Each of two subgroups adds a product to its own tile."""
    a, b, c = types = operands(*shape, factor, total)
    body = (
        load("%a", "%x", a, **place) + load("%b", "%y", b, **place) + load("%c", "%z", c, **place)
    )
    body += (
        compute("%d", "%a, %b, %c", types)
        + "gpu.barrier "
        + store("%d", c, **(place if written is None else written))
    )
    return kernel(parameters(factor, factor, total), body)


def results(text, inputs, device, chip="sm_80", block=64):
    if device == "simulator":
        return run(lowered(text, pipeline(chip)), inputs, block=[block]).arguments
    copies = [each.copy() for each in inputs]
    DeviceModule(text).call("k", *copies, block=(block, 1, 1))
    return copies


def assert_right(function, device="simulator", offset=0, chip="sm_80"):
    """For whole numbers, whose sums are exact."""
    text, random = module([function]), np.random.default_rng(0)
    lanes = 64 if chip.startswith("gfx9") else 32
    source = lowered(text)
    types = next(op for op in source.walk() if op.name == "gpu.func").function_type.inputs
    dtypes = [
        str(type.element_type).replace("f", "float").replace("i", "int") for type in types.data[:-1]
    ]
    inputs = [
        random.integers(-3, 4, type.get_shape()).astype(dtype)
        for type, dtype in zip(types, dtypes, strict=False)
    ]
    inputs.append(np.array(offset))
    expected = run(source, inputs, block=[64], subgroup_size=lanes).arguments
    for got, wanted in zip(results(text, inputs, device, chip), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def op_names(function, passes=None):
    return [op.name for op in lowered(module([function]), passes or pipeline("sm_80")).walk()]


PLACES = {
    "one row for all": product(lead=0, written={}),
    "one column for all": product(lead=0, transpose=True, written={}),
    "rows that overlap": product(lead=8, written={}),
    "an odd stride": product(lead=17),
    "an odd start": product(column="%c1"),
    "an odd start of columns": product(total="f16", column="%c3", transpose=True),
    "bytes": product((32, 8, 16), "si8", "i32", column="%c1", lead=33),
    "short rows of f16 on 16 bytes": product((32, 8, 16), column="%c8"),
    "f64": product((8, 8, 4), "f64", "f64", column="%c1"),
}
SHAPES = {
    "deep bytes": product((16, 16, 32), "si8", "i32"),
    "deep f32": product((16, 16, 16), "f32"),
    "wide and high": product((32, 48, 32)),
    "columns": product((32, 24, 16), transpose=True),
    "and misaligned": product((32, 16, 32), column="%c1"),
}


@pytest.mark.slow
@ON_SIMULATOR_AND_GPU
@pytest.mark.parametrize("name", [*PLACES, *SHAPES])
def test_a_tile_of_any_place_or_multiple(name, device):
    assert_right((PLACES | SHAPES)[name], device)


@ON_SIMULATOR_AND_GPU
@pytest.mark.parametrize("offset", [3, 16])
def test_an_offset_is_tested_as_the_kernel_runs(offset, device):
    assert_right(product(column="%i"), device, offset)


def test_what_is_proved_costs_nothing():
    names = op_names(product(column="%c16", lead=40))
    assert not {"llvm.cond_br", "llvm.mlir.global", "llvm.load"}.intersection(names)


def in_a_loop(wide_b=True, scaled=False):
    """The operands are loaded and widened one iteration ahead."""
    narrow, (a, b, c) = operands(16, 16, 16, "f16", "f32"), operands(16, 16, 16, "f32", "f32")

    def fetch(name, column):
        text = load(f"%na{name}", "%x", narrow[0], column) + elementwise(
            f"%a{name}", "extf", f"%na{name}", narrow[0], a
        )
        if not wide_b:
            return text + load(f"%b{name}", "%y", b, column)
        return (
            text
            + load(f"%nb{name}", "%y", narrow[1], column, transpose=True)
            + elementwise(f"%b{name}", "extf", f"%nb{name}", narrow[1], b)
        )

    body = f"""%half = arith.constant 0.5 : f32
      %a0 = gpu.subgroup_mma_constant_matrix %half : {a} %b0 = gpu.subgroup_mma_constant_matrix %half : {b}
      {load("%c", "%z", c)}
      %r:3 = scf.for %k = %c0 to %c32 step %c16 iter_args(%a = %a0, %b = %b0, %sum = %c) -> ({a}, {b}, {c}) {{
        {elementwise("%square", "mulf", "%a, %a", a) * scaled}
        {compute("%next", f"{'%square' if scaled else '%a'}, %b, %sum", (a, b, c))} {fetch("1", "%k")}
        scf.yield %a1, %b1, %next : {a}, {b}, {c}
      }}
      {compute("%d", "%r#0, %r#1, %r#2", (a, b, c))} {store("%d", c)}"""
    return kernel(parameters("f16", "f16" if wide_b else "f32", "f32"), body)


@ON_SIMULATOR_AND_GPU
@pytest.mark.parametrize("options", [{}, {"wide_b": False}, {"scaled": True}], ids=str)
def test_widened_operands(options, device):
    assert_right(in_a_loop(**options), device)


@pytest.mark.parametrize("passes", ["", "convert-scf-to-cf,"])
def test_two_widened_operands_are_multiplied_as_f16(passes):
    assert op_names(in_a_loop(), passes + pipeline("sm_75")).count("nvvm.wmma.mma") == 2


@pytest.mark.parametrize("chip", ["gfx90a", "gfx1100"])
@pytest.mark.parametrize(
    "function",
    [in_a_loop(), SHAPES["deep bytes"], SHAPES["wide and high"]],
    ids=["widened", "deep", "wide"],
)
def test_amd_folds_and_splits_too(function, chip):
    assert_right(function, chip=chip)


def test_an_operand_that_is_computed_and_then_widened_alone_is_refused():
    narrow, (a, b, c) = matrix("16x16xf16", "A"), operands(16, 16, 16, "f32", "f32")
    body = (
        load("%n", "%x", narrow)
        + elementwise("%m", "negatef", "%n", narrow)
        + elementwise("%a", "extf", "%m", narrow, a)
    )
    body += (
        load("%b", "%y", b)
        + load("%c", "%z", c)
        + compute("%d", "%a, %b, %c", (a, b, c))
        + store("%d", c)
    )
    with pytest.raises(xgpu.LocatedError, match="widen an operand only as it is loaded"):
        op_names(kernel(parameters("f16", "f32", "f32"), body))


@ON_SIMULATOR_AND_GPU
@pytest.mark.parametrize("shape", [(16, 16, 16), (32, 8, 16), (8, 32, 16), (32, 32, 16)])
def test_sums_are_widened(shape, device):
    a, b, c = types = operands(*shape, "f16", "f16")
    wide = c.replace("f16", "f32")
    body = (
        load("%a", "%x", a)
        + load("%b", "%y", b)
        + load("%c", "%x", c)
        + compute("%d", "%a, %b, %c", types)
    )
    body += elementwise("%e", "extf", "%d", c, wide) + elementwise("%f", "extf", "%c", c, wide)
    body += elementwise("%g", "subf", "%e, %f", wide) + store("%g", wide)
    assert_right(kernel(parameters("f16", "f16", "f32"), body), device)


def beside(kibibytes, block):
    c, own = matrix("16x16xf32", "C"), f"memref<{kibibytes * 256}xf32, {SHARED}>"
    body = f"%one = arith.constant 1.0 : f32 memref.store %one, %own[%thread] : {own}"
    body += load("%c", "%x", c, "%i") + store("%c", c)
    return kernel(parameters("f32", "f32", "f32"), body, block, f"workgroup(%own: {own})")


@pytest.mark.parametrize(("kibibytes", "block"), [(46, ""), (47, ""), (48, "64")])
def test_scratch_takes_only_the_memory_that_is_left(kibibytes, block):
    function = beside(kibibytes, block)
    to_ptx(lowered(module([function]), pipeline("sm_80")))
    assert_right(function, offset=1 if kibibytes == 46 else 8)
    if kibibytes > 46:
        with pytest.raises(Fault, match="trap"):
            assert_right(function, offset=1)


def ldmatrix(element, tiles, transpose, columns):
    run = 32 // int(element[1:])
    rows, held = f"memref<32x{columns}x{element}", f"{tiles}x{run}x{element}"
    body = f"""%is_first = arith.cmpi eq, %thread, %c0 : index
      scf.if %is_first {{ memref.copy %x, %rows : {rows}> to {rows}, {SHARED}> }}
      gpu.barrier
      %lane = gpu.lane_id %odd = arith.andi %lane, %w : index %column = arith.muli %odd, %i : index
      %held = nvgpu.ldmatrix %rows[%lane, %column] {{numTiles = {tiles} : i32, transpose = {transpose}}} : {rows}, {SHARED}> -> vector<{held}>
      vector.store %held, %z[%thread, %c0, %c0] : memref<64x{held}>, vector<{held}>"""
    return kernel(
        f"%x: {rows}>, %z: memref<64x{held}>, %i: index",
        body,
        attributions=f"workgroup(%rows: {rows}, {SHARED}>)",
    )


@ON_SIMULATOR_AND_GPU
@pytest.mark.parametrize(
    "form",
    [
        ("f16", 4, "false", 16),
        ("f16", 2, "true", 13),
        ("i8", 1, "false", 32),
        ("f32", 2, "false", 7),
    ],
    ids=str,
)
def test_ldmatrix_takes_any_rows(form, device):
    """Some lanes of the second subgroup move theirs."""
    assert_right(ldmatrix(*form), device, offset=3)


@assembles
def test_the_test_of_ldmatrix_assembles():
    (ptx,) = assembled(
        lowered(module([ldmatrix("f16", 1, "true", 16)]), pipeline("sm_80")), "sm_80"
    )
    assert "vote.sync.all" in ptx
    assert "ldmatrix" in ptx


def test_nvgpu_alone_tests_its_addresses():
    text = module([ldmatrix("f16", 4, "true", 16)])
    inputs = [np.arange(512, dtype=np.float16).reshape(32, 16), np.zeros((64, 4, 2), np.float16), 3]
    before, after = (
        run(lowered(text, each), inputs).arguments[1]
        for each in ("", "convert-nvgpu-to-nvvm,convert-gpu-to-nvvm")
    )
    np.testing.assert_array_equal(after, before)


def async_copy(column, attributes=""):
    rows = f"memref<64x8xf16, {SHARED}>"
    body = f"""%t = nvgpu.device_async_copy %x[%thread, {column}], %rows[%thread, %c0], 8 {attributes} : memref<64x32xf16> to {rows}
      %g = nvgpu.device_async_create_group %t
      nvgpu.device_async_wait %g"""
    return kernel(
        "%x: memref<64x32xf16>, %i: index", body, attributions=f"workgroup(%rows: {rows})"
    )


def test_a_misaligned_copy_traps():
    copies, x = (
        lowered(module([async_copy("%i")]), pipeline("sm_80")),
        np.zeros((64, 32), np.float16),
    )
    run(copies, [x, 8])
    with pytest.raises(Fault, match="trap"):
        run(copies, [x, 4])
    assert "llvm.cond_br" not in op_names(async_copy("%c8")) + op_names(
        async_copy("%i", "{xgpu.aligned}")
    )


def f32_product(use_nvgpu, a, b, device):
    text = module(
        [
            f"""
      gpu.func @k(%x: memref<16x{len(b)}xf32>, %y: memref<{len(b)}x16xf32>, %z: memref<16x16xf32>) kernel
          attributes {{known_block_size = array<i32: 32, 1, 1>}} {{
        {CONSTANTS} %zero = arith.constant dense<0.0> : vector<16x16xf32>
        %a = vector.load %x[%c0, %c0] : memref<16x{len(b)}xf32>, vector<16x{len(b)}xf32>
        %b = vector.load %y[%c0, %c0] : memref<{len(b)}x16xf32>, vector<{len(b)}x16xf32>
        %d = vector.contract {{iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
          affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}}
          %a, %b, %zero : vector<16x{len(b)}xf32>, vector<{len(b)}x16xf32> into vector<16x16xf32>
        vector.store %d, %z[%c0, %c0] : memref<16x16xf32>, vector<16x16xf32>
        gpu.return
      }}"""
        ]
    )
    converted = lowered(text, f"convert-vector-to-gpu{{use-nvgpu={use_nvgpu} strict=true}}")
    text = str(converted.body.block.first_op)
    inputs = [a.astype(np.float32), b.astype(np.float32), np.zeros((16, 16), np.float32)]
    return results(text, inputs, device, block=32)[2]


@ON_SIMULATOR_AND_GPU
@pytest.mark.parametrize("use_nvgpu", ["false", "true"])
@pytest.mark.parametrize("scale", [1, 2.0**-120])
def test_f32_keeps_its_precision(use_nvgpu, scale, device):
    random = np.random.default_rng(0)
    a, b = (
        (random.uniform(1, 2, (16, 16)) * each).astype(np.float32) for each in (scale, 1 / scale)
    )
    exact = a.astype(float) @ b.astype(float)
    np.testing.assert_allclose(f32_product(use_nvgpu, a, b, device), exact, rtol=2**-22)


@ON_SIMULATOR_AND_GPU
@pytest.mark.parametrize("use_nvgpu", ["false", "true"])
def test_f32_at_the_ends_of_its_range(use_nvgpu, device):
    largest, quiet, signalling = np.uint32([0x7F7FFFFF, 0x7FFFFFFF, 0x7F800001]).view(np.float32)
    values = [
        2049,
        np.inf,
        -np.inf,
        quiet,
        signalling,
        0,
        largest,
        -largest,
        2.0**127,
        1.8446e19,
        1,
        1 - 2**-12,
        -0.3,
        2 - 2**-12,
        2.0**-126,
        2,
    ]
    a, b = np.zeros((16, 8), np.float32), np.zeros((8, 16), np.float32)
    a[:, 3] = b[3] = np.array([np.float32(each) for each in values])
    with np.errstate(all="ignore"):
        exact = np.outer(a[:, 3], b[3])
        np.testing.assert_allclose(
            f32_product(use_nvgpu, a, b, device), exact, rtol=2**-21, atol=2.0**-146
        )


@pytest.mark.parametrize(("attributes", "count"), [("", 3), ("{xgpu.allow_tf32}", 1)])
def test_tf32_is_one_instruction_where_it_is_allowed(attributes, count):
    function = product((16, 16, 8), "f32").replace("%a, %b, %c", f"%a, %b, %c {attributes}")
    assert op_names(function).count("nvvm.wmma.mma") == count
