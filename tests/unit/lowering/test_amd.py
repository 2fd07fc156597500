"""Kernels keep their results on the way to AMDGCN, and `llvm-mc` assembles it."""

import re
import shutil
from itertools import product

import ml_dtypes
import numpy as np
import pytest
from kernel_programs import assembled, assembles, lowered, math_kernel, module, pipeline
from xdsl.builder import Builder
from xdsl.dialects import vector
from xdsl.rewriter import InsertPoint

from xgpu.dialects import rocdl
from xgpu.hardware.chips import CHIPS, Vendor
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import count
from xgpu.simulator import check, run
from xgpu.targets.amdgcn import to_amdgcn, to_hsaco
from xgpu.targets.llvm_ir import to_llvm_ir
from xgpu.xdsl_extras.diagnostics import LocatedError

pytest.importorskip("llvmlite")

AMD = [chip.name for chip in CHIPS.values() if chip.vendor is Vendor.AMD]
each_chip = pytest.mark.parametrize("chip", AMD)
each_family = pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])


def assert_kept(functions, chip, passes):
    lanes = CHIPS[chip].subgroup_size
    before = lowered(module(functions))
    report = check(before, passes, grid=(1, 1, 1), block=(lanes, 1, 1), subgroup_size=lanes)
    assert report.equal, str(report)
    assert len(report.checked) == len(functions)


def matrix(shape, element, role):
    return f'!gpu.mma_matrix<{shape[0]}x{shape[1]}x{element}, "{role}Op">'


def access(lead, transposed):
    return f"{{leadDimension = {lead} : index{', transpose' * transposed}}}"


def matmul_kernel(name, instruction, elements, transposed=False, lead=40):
    """D = A * B + C, on tiles that start at odd places."""
    types = [matrix(instruction.shape(r), e, r) for r, e in zip(Role, elements, strict=True)]
    buffers = [f"memref<72x40x{element.lstrip('su')}>" for element in elements]
    loads = "\n".join(
        f"%{x} = gpu.subgroup_mma_load_matrix %in_{x}[%i, %j] {access(lead, transposed)}"
        f" : {buffer} -> {type}"
        for x, buffer, type in zip("abc", buffers, types, strict=True)
    )
    return f"""
      gpu.func @{name}(%in_a: {buffers[0]}, %in_b: {buffers[1]}, %in_c: {buffers[2]}) kernel {{
        %i = arith.constant 1 : index
        %j = arith.constant 3 : index
        {loads}
        %d = gpu.subgroup_mma_compute %a, %b, %c : {types[0]}, {types[1]} -> {types[2]}
        gpu.subgroup_mma_store_matrix %d, %in_c[%j, %i] {access(40, transposed)}
            : {types[2]}, {buffers[2]}
        gpu.return
      }}"""


def forms(chip):
    """Each instruction with each choice of types that `gpu.mma_matrix` can hold."""
    return [
        (each, elements)
        for each in CHIPS[chip].instructions
        for elements in product(each.inputs, each.inputs, ["f16", "f32", "i32"])
        if not elements[0].startswith(("bf16", "f8")) and each.holds(Role.C, elements[2])
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "transposed", "lead"),
    [
        *((chip, False, 40) for chip in AMD),
        ("gfx942", True, 40),
        ("gfx1100", True, 40),
        ("gfx90a", False, 0),
    ],
)
def test_every_matrix_form_keeps_its_results(chip, transposed, lead):
    kernels = [
        matmul_kernel(f"k{i}", *form, transposed, lead) for i, form in enumerate(forms(chip))
    ]
    op_for_op = f"convert-gpu-to-rocdl{{chipset={chip}}}"
    assert_kept(kernels, chip, pipeline(chip, " index-bitwidth=32") if lead else op_for_op)


@pytest.mark.slow
@assembles
@each_chip
def test_every_matrix_form_assembles(chip):
    kernels = [matmul_kernel(f"k{i}", *form) for i, form in enumerate(forms(chip))]
    functions = assembled(lowered(module(kernels), pipeline(chip)), chip)
    for assembly, (form, _) in zip(functions, forms(chip), strict=True):
        # gfx90a spells its mnemonics without the last underscore.
        assert form.name.partition(".")[0].replace("_", "") in assembly.replace("_", "")


def elementwise_kernel(kind, element, result=None):
    source, target = (matrix((16, 16), each, "C") for each in (element, result or element))
    data, out = (f"memref<16x16x{each}>" for each in (element, result or element))
    arity = 1 if kind in ("negatef", "negates", "extf") else 2
    return f"""
      gpu.func @{kind}_{element}(%data: {data}, %out: {out}) kernel {{
        %i = arith.constant 0 : index
        %three = arith.constant {3 if element == "i32" else 3.0} : {element}
        %x = gpu.subgroup_mma_load_matrix %data[%i, %i] {access(16, True)} : {data} -> {source}
        %y = gpu.subgroup_mma_constant_matrix %three : {source}
        %z = gpu.subgroup_mma_elementwise {kind} {", ".join(["%x", "%y"][:arity])}
            : ({", ".join([source] * arity)}) -> {target}
        gpu.subgroup_mma_store_matrix %z, %out[%i, %i] {access(16, False)} : {target}, {out}
        gpu.return
      }}"""


ELEMENTWISE = [
    *(elementwise_kernel(k, "i32") for k in ["addi", "subi", "muli", "divs", "divu", "negates"]),
    *(elementwise_kernel(k, "f32") for k in ["addf", "subf", "mulf", "divf", "maxf", "negatef"]),
    elementwise_kernel("minf", "f16"),
    elementwise_kernel("extf", "f16", "f32"),
]


@pytest.mark.parametrize(
    ("chip", "passes"),
    [("gfx942", "convert-gpu-to-rocdl{chipset=gfx942}"), ("gfx1100", pipeline("gfx1100"))],
)
def test_every_elementwise_kind(chip, passes):
    assert_kept(ELEMENTWISE, chip, passes)


def test_a_memref_of_vectors_is_addressed_in_scalars():
    data, c = "memref<20x5xvector<4xf32>>", matrix((16, 16), "f32", "C")
    kernel = f"""
      gpu.func @k(%in: {data}, %out: {data}) kernel {{
        %i = arith.constant 1 : index
        %c = gpu.subgroup_mma_load_matrix %in[%i, %i] {access(20, True)} : {data} -> {c}
        gpu.subgroup_mma_store_matrix %c, %out[%i, %i] {access(20, False)} : {c}, {data}
        gpu.return
      }}"""
    assert_kept([kernel], "gfx942", pipeline("gfx942"))


@each_family
def test_a_subgroup_reads_back_what_it_stored_without_a_barrier(chip):
    a, c = matrix((16, 16), "f16", "A"), matrix((16, 16), "f16", "C")
    data, tile = "memref<16x16xf16>", "memref<16x16xf16, #gpu.address_space<workgroup>>"
    b, plain = matrix((16, 16), "f16", "B"), access(16, False)
    kernel = f"""
      gpu.func @k(%data: {data}) workgroup(%tile: {tile}) kernel {{
        %i = arith.constant 0 : index
        %c = gpu.subgroup_mma_load_matrix %data[%i, %i] {plain} : {data} -> {c}
        gpu.subgroup_mma_store_matrix %c, %tile[%i, %i] {plain} : {c}, {tile}
        %a = gpu.subgroup_mma_load_matrix %tile[%i, %i] {plain} : {tile} -> {a}
        %b = gpu.subgroup_mma_load_matrix %tile[%i, %i] {plain} : {tile} -> {b}
        %d = gpu.subgroup_mma_compute %a, %b, %c : {a}, {b} -> {c}
        gpu.subgroup_mma_store_matrix %d, %data[%i, %i] {plain} : {c}, {data}
        gpu.return
      }}"""
    x = np.random.default_rng(0).integers(-2, 3, (16, 16)).astype(np.float16)
    kernels, block = lowered(module([kernel]), pipeline(chip)), (CHIPS[chip].subgroup_size, 1, 1)
    np.testing.assert_array_equal(run(kernels, [x], block=block).arguments[0], x @ x + x)


@pytest.mark.parametrize(
    ("passes", "is_flushed"),
    [
        (pipeline("gfx90a"), True),
        ("convert-gpu-to-rocdl{chipset=gfx90a}", True),
        (pipeline("gfx942"), False),
    ],
)
def test_only_gfx90a_takes_subnormal_halves_for_zero(passes, is_flushed):
    kernel = matmul_kernel("k", CHIPS["gfx90a"].instructions[0], ("f16", "f16", "f32"))
    a, b = np.full((40, 40), 2.0**-15, np.float16), np.full((40, 40), 2.0**15, np.float16)
    a[:, 3] = 2.0**-14
    inputs = [a, b, np.zeros((40, 40), np.float32)]
    c = run(lowered(module([kernel]), passes), inputs, block=(64, 1, 1)).arguments[2]
    assert (c[3:19, 1:17] == (2 if is_flushed else 17)).all()


DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "si8": np.int8}
DTYPES |= {"f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "instruction"),
    [(chip, each) for each, chip in {x: y for y in AMD for x in CHIPS[y].instructions}.items()],
    ids=lambda each: getattr(each, "name", each),
)
def test_the_builder_multiplies_registers_among_vector_ops(chip, instruction):
    lanes, input, rng = instruction.subgroup_size, instruction.inputs[0], np.random.default_rng(0)
    matrices = [rng.integers(-4, 5, instruction.shape(role)) for role in Role]

    def registers(matrix, role):
        layout = instruction.layouts[role]
        held = range(count(layout.registers))
        return np.array([[matrix[layout.element(i, lane)] for i in held] for lane in range(lanes)])

    dtypes = DTYPES[input], DTYPES[input], np.int32 if input == "si8" else np.float32
    inputs = [registers(m, r).astype(t) for m, r, t in zip(matrices, Role, dtypes, strict=True)]
    if input.startswith("f8"):
        input, inputs[:2] = "i8", (each.view(np.int8) for each in inputs[:2])
    x = f"{inputs[0].shape[1]}x{input.lstrip('s')}"
    y = f"{inputs[2].shape[1]}x{instruction.accumulator}"
    text = f"""
      gpu.func @k(%x: memref<?x{x}>, %y: memref<?x{x}>, %z: memref<?x{y}>) kernel {{
        %i = arith.constant 0 : index
        %lane = gpu.lane_id
        %a = vector.load %x[%lane, %i] : memref<?x{x}>, vector<{x}>
        %b = vector.load %y[%lane, %i] : memref<?x{x}>, vector<{x}>
        %c = vector.load %z[%lane, %i] : memref<?x{y}>, vector<{y}>
        vector.store %c, %z[%lane, %i] : memref<?x{y}>, vector<{y}>
        gpu.return
      }}"""
    kernels = lowered(module([text]))
    operands = [op.result for op in kernels.walk() if isinstance(op, vector.LoadOp)]
    store = operands[2].owner.next_op
    insert = Builder(InsertPoint.before(store)).insert
    store.operands[0] = rocdl.multiply_accumulate(insert, instruction, *operands)
    expected = registers(matrices[0] @ matrices[1] + matrices[2], Role.C)
    for stage in ("", pipeline(chip)):
        outcome = run(lowered(str(kernels), stage), inputs, block=(lanes, 1, 1))
        np.testing.assert_array_equal(outcome.arguments[2], expected)


def test_launch_sizes_are_read_where_llvm_says_the_runtime_puts_them():
    sizes = list(product([("block_dim", "group_size"), ("grid_dim", "block_count")], "xyz"))
    body = "".join(
        f"%s{i} = gpu.{op} {axis}\nmemref.store %s{i}, %out[%s{i}] : memref<?xindex>\n"
        for i, ((op, _), axis) in enumerate(sizes)
    )
    text = f"gpu.func @k(%out: memref<?xindex>) kernel {{ {body} gpu.return }}"
    kernels = lowered(module([text]), pipeline("gfx942"))
    entry = r"\.offset: +(\d+)\s+\.size: +(\d+)\s+\.value_kind: +hidden_(\w+)"
    fields = {name: (int(at), int(n)) for at, n, name in re.findall(entry, to_amdgcn(kernels))}
    ops = [op for op in kernels.walk() if isinstance(op, rocdl.LaunchSizeOp)]
    for op, ((_, field), axis) in zip(ops, sizes, strict=True):
        at, size = fields[f"{field}_{axis}"]
        assert (at - fields["block_count_x"][0], 8 * size) == (op.FIELD[0], op.FIELD[1].bitwidth)


@pytest.mark.requires("ld.lld-22")
def test_an_hsaco_is_a_shared_object_for_amd_gpus():
    hsaco = to_hsaco(
        lowered(
            module([math_kernel("f32"), matmul_kernel("k", *forms("gfx942")[0])]),
            pipeline("gfx942"),
        )
    )
    shared_object, amdgpu = 3, 224
    assert hsaco[:4] == b"\x7fELF"
    assert list(np.frombuffer(hsaco[16:20], "<u2")) == [shared_object, amdgpu]
    assert b"of_f32.kd" in hsaco
    abi_of_version_5 = 3
    assert hsaco[8] == abi_of_version_5


@assembles
@each_family
def test_the_code_after_a_trap_is_compiled(chip):
    kernel = """gpu.func @k(%data: memref<?xindex>, %wanted: i1, %i: index) kernel {
      cf.assert %wanted, "unwanted"
      memref.store %i, %data[%i] : memref<?xindex>
      gpu.return
    }"""
    assembly = "".join(assembled(lowered(module([kernel]), pipeline(chip)), chip))
    assert "s_trap 2" in assembly
    assert "global_store_b64" in assembly or "global_store_dwordx2" in assembly


def test_the_output_names_its_code_object_version_and_wavefront():
    body = "%n = gpu.num_subgroups : index\nmemref.store %n, %out[] : memref<index>"
    text = module([f"gpu.func @k(%out: memref<index>) kernel {{ {body} gpu.return }}"])
    assert ".amdhsa_code_object_version 5" in to_amdgcn(lowered(text, pipeline("gfx1100")))
    assert "+wavefrontsize64" in to_llvm_ir(lowered(text, "convert-gpu-to-rocdl"))


def test_without_a_linker_the_error_names_it(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(LocatedError, match=r"ld\.lld is not on the PATH"):
        to_hsaco(lowered(module([math_kernel("f32")]), pipeline("gfx942")))


def test_the_target_refuses_code_for_another_chip():
    kernel = matmul_kernel("k", *forms("gfx942")[-1])
    with pytest.raises(LocatedError, match=r":9:\d+: .*gfx90a lacks v_mfma_i32_32x32x16_i8"):
        to_amdgcn(lowered(module([kernel]), pipeline("gfx942")), "gfx90a")
    with pytest.raises(LocatedError, match=r":1:1: .*lowered for wavefronts of 64 lanes"):
        to_amdgcn(lowered(module(ELEMENTWISE[:1]), pipeline("gfx942")), "gfx1100")


@pytest.mark.requires("ld.lld-22")
def test_the_target_refuses_a_call_into_the_device_library():
    kernels = lowered(module([math_kernel("f64")]), "convert-gpu-to-rocdl")
    with pytest.raises(LocatedError, match="__ocml_exp_f64"):
        to_hsaco(kernels, "gfx942")
