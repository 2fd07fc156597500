"""The nvvm and rocdl dialects, written by hand so that no lowering is involved."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from simulation import function, kernel, parse

from xgpu.dialects.rocdl import MATRIX_OPS
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import count
from xgpu.simulator import Fault, check, run

LANES = np.arange(32)
SHARED = "!llvm.ptr<3>"


def nvvm(body, result="%t : i32"):
    """Runs the body on a warp, with %p pointing at the halves 0, 1, 2, ..."""
    numbers = (0, 1, 2, 6, 8, 12, 16, 17, 20, 31, 32, -1)
    constants = " ".join(f"%c{n} = llvm.mlir.constant({n} : i32) : i32" for n in numbers)
    module = parse(f"""
    llvm.mlir.global internal @shared() {{addr_space = 3 : i32}} : !llvm.array<1024 x i8>
    llvm.func @f(%p: !llvm.ptr<1>) -> {result.partition(":")[2]} {{
      {constants} %t = nvvm.read.ptx.sreg.laneid : i32
      %s = llvm.mlir.addressof @shared : {SHARED}
      %row = llvm.getelementptr %s[%t] : ({SHARED}, i32) -> {SHARED}, vector<8xf16>
      %from = llvm.getelementptr %p[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<8xf16>
      {body}
      llvm.return {result}
    }}""")
    return run(module, [np.arange(1024, dtype=np.float16)]).results[0]


@pytest.mark.parametrize(
    ("kind", "offset", "clamp", "sources"),
    [
        ("up", 2, 0, np.where(LANES < 2, LANES, LANES - 2)),
        ("up", 2, 31, LANES),
        ("down", 2, 31, np.where(LANES < 30, LANES + 2, LANES)),
        ("down", 1, 0x181F, np.where(LANES % 8 < 7, LANES + 1, LANES)),
        ("bfly", 33, 31, LANES ^ 1),
        ("idx", 11, 0x181F, LANES // 8 * 8 + 3),
    ],
)
def test_shuffle(kind, offset, clamp, sources):
    body = f"""%b = llvm.mlir.constant({offset} : i32) : i32
    %c = llvm.mlir.constant({clamp} : i32) : i32
    %x = nvvm.shfl.sync {kind} %c-1, %t, %b, %c : i32 -> i32"""
    assert nvvm(body, "%x : i32").tolist() == sources.tolist()


def low_lanes_only(op):
    return f"""%low = llvm.icmp "slt" %t, %c16 : i32
    llvm.cond_br %low, ^low, ^end
    ^low: {op}
    llvm.br ^end
    ^end:"""


def copy(size="", target="%row", source="%from"):
    types = f"{SHARED}, !llvm.ptr<1>" + (", i32" if size else "")
    return f"nvvm.cp.async.shared.global {target}, {source}, 16, cache = cg{size} : {types}\n"


WAIT = "nvvm.cp.async.commit.group nvvm.cp.async.wait.group 0 nvvm.barrier0\n"
HALVES = "!llvm.struct<(" + ", ".join(["vector<2xf16>"] * 8) + ")>"
FLOATS = "!llvm.struct<(" + ", ".join(["f32"] * 8) + ")>"
SHAPE = "m = 16 : i32, n = 16 : i32, k = 16 : i32"


def ldmatrix(pointer="%row", layout="row"):
    return f"""%x = nvvm.ldmatrix {pointer} {{num = 1 : i32, layout = #nvvm.mma_layout<{layout}>,
      eltType = #nvvm.ld_st_matrix_elt_type<b16>, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>}}
      : ({SHARED}) -> i32
    %pair = llvm.bitcast %x : i32 to vector<2xf16>"""


def wmma_load(name="a", pointer="%p", stride="%c16", layout="row", space=1):
    return f"""%{name} = nvvm.wmma.load {pointer}, {stride} {{{SHAPE},
      eltype = #nvvm.mma_type<f16>, frag = #nvvm.mma_frag<{name}>,
      layout = #nvvm.mma_layout<{layout}>}} : (!llvm.ptr<{space}>) -> {HALVES}\n"""


def wmma_mma():
    names = [(matrix, n) for matrix in "ab" for n in range(8)]
    return "".join(f"%{m}{n} = llvm.extractvalue %{m}[{n}] : {HALVES}\n" for m, n in names) + (
        f"""%z = llvm.mlir.constant(0.0 : f32) : f32
        %d = nvvm.wmma.mma {", ".join([*(f"%{m}{n}" for m, n in names), *["%z"] * 8])} {{{SHAPE},
          eltypeA = #nvvm.mma_type<f16>, eltypeB = #nvvm.mma_type<f32>,
          layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<row>}}
          : ({", ".join(["vector<2xf16>"] * 16 + ["f32"] * 8)}) -> {FLOATS}"""
    )


def moved(pointer, space, distance):
    return (
        f"%q = llvm.getelementptr {pointer}[{distance}] : (!llvm.ptr<{space}>"
        f"{', i32' if isinstance(distance, str) else ''}) -> !llvm.ptr<{space}>, vector<4xf16>\n"
    )


def test_a_lane_holds_other_elements_of_f16_sums_than_of_f32_sums():
    """The f32 sums are loaded from pairs of halves, whose first half tells their place."""

    def first_half(element, registers):
        body = f"""%c = nvvm.wmma.load %p, %c16 {{{SHAPE}, eltype = #nvvm.mma_type<{element}>,
          frag = #nvvm.mma_frag<c>, layout = #nvvm.mma_layout<row>}} : (!llvm.ptr<1>) -> {registers}
        %r = llvm.extractvalue %c[0] : {registers}"""
        if element == "f32":
            body += " %pair = llvm.bitcast %r : f32 to vector<2xf16>"
        pair = "%pair" if element == "f32" else "%r"
        return nvvm(
            f"{body} %x = llvm.extractelement {pair}[%c0 : i32] : vector<2xf16>", "%x : f16"
        )

    halves = "!llvm.struct<(" + ", ".join(["vector<2xf16>"] * 4) + ")>"
    assert (first_half("f16", halves) != first_half("f32", FLOATS) / 2).sum() > 16


@pytest.mark.parametrize(
    ("kind", "bound", "expected"), [("all", 31, 0), ("all", 32, 1), ("any", 1, 1)]
)
def test_vote(kind, bound, expected):
    body = f"""%low = llvm.icmp "slt" %t, %c{bound} : i32
    %x = nvvm.vote.sync {kind} %c-1, %low -> i1"""
    assert (nvvm(body, "%x : i1") == expected).all()


WMMA_STORE = f"""%z = llvm.mlir.constant(0.0 : f32) : f32
nvvm.wmma.store %p, %c0, {", ".join(["%z"] * 8)} {{{SHAPE}, eltype = #nvvm.mma_type<f32>,
  layout = #nvvm.mma_layout<row>}} : !llvm.ptr<1>, {", ".join(["f32"] * 8)}"""
SHUFFLE = "%x = nvvm.shfl.sync idx {}, %t, %c0, %c31 : i32 -> i32"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (SHUFFLE.format("%c31"), "a lane that is not in its member mask, in thread \\(5"),
        (low_lanes_only(SHUFFLE.format("%c-1")), "reached by only some lanes"),
        (low_lanes_only("nvvm.barrier0"), "reached by only some threads"),
        (low_lanes_only(wmma_load()), "reached by only some lanes"),
        (moved("%row", 3, 1) + copy(target="%q"), "byte 8 is not a multiple of 16"),
        (moved("%from", 1, 1) + copy(source="%q"), "byte 8 is not a multiple of 16"),
        (copy(", %c17"), "reads 17 bytes to copy 16"),
        (copy() + ldmatrix(), "before the wait for the asynchronous copy"),
        (copy() + WAIT + moved("%row", 3, 1) + ldmatrix("%q"), "byte 8 is not a multiple of 16"),
        (moved("%p", 1, 2) + wmma_load(pointer="%q"), "byte 16 is not a multiple of 32"),
        (wmma_load(stride="%c20"), "stride of 20 elements, which is not a multiple of 16 bytes"),
        (wmma_load(stride="%c8"), "stride of 8 elements, which is less than 16"),
        (wmma_load(stride="%c0"), "stride of 0 elements, which is less than 16"),
        (WMMA_STORE, "stride of 0 elements, which is less than 16"),
        (
            "%u = llvm.mul %t, %c8 : i32\n" + moved("%p", 1, "%u") + wmma_load(pointer="%q"),
            "an address that is not the same in all lanes",
        ),
        (wmma_load() + wmma_load("b", layout="col") + wmma_mma(), "takes B in the layout 'row'"),
    ],
)
def test_faults(body, message):
    with pytest.raises(Fault, match=message):
        nvvm(body)


def test_a_shuffle_needs_only_its_members():
    mask = "%half = llvm.mlir.constant(65535 : i32) : i32\n"
    assert nvvm(mask + low_lanes_only(SHUFFLE.format("%half"))).tolist() == LANES.tolist()


@pytest.mark.parametrize("layout", ["row", "col"])
def test_a_partial_copy_then_ldmatrix(layout):
    tile = np.arange(64).reshape(8, 8) * (np.arange(8) < 3)
    pairs = nvvm(copy(", %c6") + WAIT + ldmatrix(layout=layout), "%pair : vector<2xf16>")
    assert pairs.T.reshape(8, 8).tolist() == (tile if layout == "row" else tile.T).tolist()


@pytest.mark.parametrize(
    ("overflow", "expected"), [("wrapped", 2**31 - 1 + 16 * 255 - 2**32), ("satfinite", 2**31 - 1)]
)
def test_integer_mma_sync(overflow, expected):
    body = f"""%max = llvm.mlir.constant({2**31 - 1} : i32) : i32
    %ones = llvm.mlir.constant({0x01010101} : i32) : i32
    %d = nvvm.mma.sync A[%c-1] B[%ones] C[%max, %max] {{shape = #nvvm.shape<m = 8, n = 8, k = 16>,
      layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
      multiplicandAPtxType = #nvvm.mma_type<u8>, multiplicandBPtxType = #nvvm.mma_type<s8>,
      intOverflowBehavior = #nvvm.mma_int_overflow<{overflow}>}}
      : (i32, i32, i32) -> !llvm.struct<(i32, i32)>
    %x = llvm.extractvalue %d[1] : !llvm.struct<(i32, i32)>"""
    assert nvvm(body, "%x : i32") == expected


SHUFFLE_UP = """%by = arith.constant 1 : i32
%width = arith.constant WIDTH : i32
%mine = memref.load %data[%t] : memref<64xf32>
%got, %ok = gpu.shuffle up %mine, %by, %width : f32
memref.store %ok, %valid[%t] : memref<64xi1>"""


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize(
    ("vendor", "options", "width"), [("nvvm", "", 16), ("rocdl", "chipset=gfx90a", 64)]
)
def test_mlirs_own_lowering_of_shuffle_up_is_flagged(vendor, options, width):
    parameters = "%data: memref<64xf32>, %valid: memref<64xi1>"
    module = kernel(parameters, SHUFFLE_UP.replace("WIDTH", str(width)))
    command = ["mlir-opt-22", f"--convert-gpu-to-{vendor}={options}", "--mlir-print-op-generic"]
    theirs = subprocess.run(command, input=str(module), capture_output=True, text=True, check=True)
    (difference,) = check(module, parse(theirs.stdout), block=[width]).differences
    assert difference.where == "argument 1 (%valid)"
    assert check(module, f"convert-gpu-to-{vendor}{{{options}}}", block=[width]).equal


def test_lane_counts_and_permutes():
    body = """%all = arith.constant -1 : i32 %zero = arith.constant 0 : i32
    %four = arith.constant 4 : i32 %limit = arith.constant 40 : i32
    %low = rocdl.mbcnt.lo %all, %zero : (i32, i32) -> i32
    %lane = rocdl.mbcnt.hi %all, %low : (i32, i32) -> i32
    %later = arith.addi %lane, %limit : i32 %byte = arith.muli %later, %four : i32
    %takes_part = arith.cmpi slt, %lane, %limit : i32
    %x = scf.if %takes_part -> i32 {
      %got = rocdl.ds_bpermute %byte, %later : (i32, i32) -> i32
      scf.yield %got : i32
    } else { scf.yield %lane : i32 }"""
    (result,) = run(function("", body, "%x : i32"), subgroup_size=64).results
    assert result.tolist() == [0] * 24 + list(range(40, 56)) + list(range(40, 64))


def amd_product(name, a, b, operand, accumulator):
    """Runs the op, among vector ops, on a row of `a` and of `b` for each lane."""
    element = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "int8": "i8"}[a.dtype.name]
    memref, vector = f"memref<?x{a.shape[1]}x{element}>", f"vector<{a.shape[1]}x{element}>"
    modifiers = 3 * name.startswith("mfma")
    loads = "\n".join(
        f"%{x}0 = vector.load %{x}[%lane, %c0] : {memref}, {vector} "
        f"%{x}1 = llvm.bitcast %{x}0 : {vector} to {operand}"
        for x in "ab"
    )
    body = f"""%lane = gpu.lane_id {loads}
    %z = arith.constant 0 : i32
    %c = arith.constant dense<{"0.0" if "f32" in accumulator else 0}> : {accumulator}
    %d = rocdl.{name} %a1, %b1, %c {", %z" * modifiers}
      {"{signA = true, signB = true}" * name.endswith("iu8")}
      : ({operand}, {operand}, {accumulator}{", i32" * modifiers}) -> {accumulator}"""
    module = function(f"%a: {memref}, %b: {memref}", body, f"%d : {accumulator}")
    return run(module, [a, b]).results[0].T


@pytest.mark.parametrize(
    ("op", "instruction"),
    [(op, x) for op in MATRIX_OPS.values() for *_, x in op.FORMS if x and x.inputs[0][:2] != "f8"],
    ids=lambda each: each.name,
)
def test_amd_lane_maps_agree_with_the_hardware_tables(op, instruction):
    def by_lane(matrix, role):
        layout = instruction.layouts[role]
        lanes, elements = range(count(layout.lanes)), range(count(layout.registers))
        return np.array([[matrix[layout.element(n, lane)] for n in elements] for lane in lanes])

    dtypes = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
    dtype = dtypes.get(instruction.inputs[0], np.int8)
    (input,) = (form.input for form in op.FORMS if form.instruction is instruction)
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, instruction.shape(role)) for role in (Role.A, Role.B))
    expected = by_lane(a @ b, Role.C)
    operands = by_lane(a, Role.A).astype(dtype), by_lane(b, Role.B).astype(dtype)
    accumulator = f"vector<{expected.shape[1]}x{instruction.accumulator}>"
    product = amd_product(op.name.removeprefix("rocdl."), *operands, input, accumulator)
    np.testing.assert_array_equal(product, expected)


def test_wmma_needs_both_halves_of_the_wavefront_alike():
    rows = np.arange(32, dtype=np.float16).repeat(16).reshape(32, 16)
    with pytest.raises(Fault, match="needs the same A in lanes 0 to 15 and 16 to 31"):
        amd_product("wmma.f32.16x16x16.f16", rows, rows, "vector<16xf16>", "vector<8xf32>")
