"""The llvm dialect: pointers, calling conventions, and control flow."""

import numpy as np
import pytest
from simulation import WORKGROUP, function, kernel, parse

from xgpu.simulator import Fault, SimulationError, check, run
from xgpu.tools.cli import main

NVVM = "gpu-lower-to-nvvm-pipeline"
BARE = "index-bitwidth=32 kernel-bare-ptr-calling-convention=true"
LOWERINGS = [
    "convert-gpu-to-nvvm",
    f"{NVVM}{{{BARE}}}",
    "convert-gpu-to-rocdl{chipset=gfx942}",
    "gpu-lower-to-rocdl-pipeline{chip=gfx1100 index-bitwidth=32}",
]

GLOBALS = """
llvm.mlir.global internal @shared() {addr_space = 3 : i32, alignment = 4 : i64} : !llvm.array<64 x i32>
llvm.mlir.global internal constant @table(dense<[5, 6]> : tensor<2xi32>) : !llvm.array<2 x i32>
"""  # noqa: E501
SETUP = """
%one = llvm.mlir.constant(1 : i32) : i32
%t = nvvm.read.ptx.sreg.tid.x : i32
%s = llvm.mlir.addressof @shared : !llvm.ptr<3>
%mine = llvm.getelementptr %s[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
"""


def run_body(body):
    module = parse(f"{GLOBALS} llvm.func @f(%p: !llvm.ptr) {{ {SETUP} {body}\nllvm.return }}")
    return run(module, [np.arange(8, dtype=np.int32)]).arguments[0].tolist()


def at(byte):
    return f"%q = llvm.getelementptr %p[{byte}] : (!llvm.ptr) -> !llvm.ptr, i8\n"


LOAD_FOUR = "%x = llvm.load %q : !llvm.ptr -> vector<4xi32>"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (at(32) + LOAD_FOUR, "out of bounds: byte 32 of a buffer of 32 bytes"),
        (at(-4) + "llvm.store %one, %q : i32, !llvm.ptr", "out of bounds: byte -4"),
        (at(8) + LOAD_FOUR, "byte 8 is not a multiple of 16"),
        (at(2) + "llvm.atomicrmw add %q, %one monotonic : !llvm.ptr, i32", "not a multiple of 4"),
        (
            "%x = llvm.load %s : !llvm.ptr<3> -> i64",
            "needs 8 bytes, but the buffer is aligned to 4",
        ),
        ("%q = llvm.mlir.zero : !llvm.ptr\n" + LOAD_FOUR, "uses a null pointer"),
        ("%q = llvm.mlir.poison : !llvm.ptr\n" + LOAD_FOUR, "uses a poison pointer"),
        ("%q = llvm.addrspacecast %p : !llvm.ptr to !llvm.ptr<3>", "a pointer to global memory"),
        ("%x = llvm.load %mine : !llvm.ptr<3> -> i32", "which nothing has written"),
        ("llvm.store %t, %s : i32, !llvm.ptr<3>", "in a race with a write"),
        (
            "%q = llvm.mlir.addressof @table : !llvm.ptr\nllvm.store %t, %q : i32, !llvm.ptr",
            "writes to a constant",
        ),
        ("%x = llvm.udiv %one, %t : i32", "divides by zero"),
        ("llvm.intr.trap", "is reached"),
        ("%x = nvvm.read.ptx.sreg.tid.x range <i32, 0, 16> : i32", "gives 16, but it promises 0"),
    ],
)
def test_faults(body, message):
    with pytest.raises(Fault, match=message):
        run_body(body)


def test_an_access_may_promise_less_alignment():
    body = """%x = llvm.load %q {alignment = 1 : i64} : !llvm.ptr -> vector<2xi32>
    llvm.store %x, %p : vector<2xi32>, !llvm.ptr"""
    assert run_body(at(7) + body)[:3] == [2 << 8, 3 << 8, 2]


def test_numbers_and_vectors_have_a_zero():
    body = "%x = llvm.mlir.zero : f32 %v = llvm.mlir.zero : vector<2xi8>"
    x, v = run(function("", body, "%x, %v : f32, vector<2xi8>")).results
    assert (x.tolist(), v.tolist()) == (0, [0, 0])


def test_a_scalar_constant_of_a_vector_type_is_a_splat():
    body = "%x = llvm.mlir.constant(9.0 : f32) : vector<2xf32>"
    assert run(function("", body, "%x : vector<2xf32>")).results[0].tolist() == [9, 9]


def test_a_constant_takes_the_shape_of_its_type():
    body = """
    %x = llvm.mlir.constant(dense<[8, 9]> : tensor<2xi32>) : !llvm.array<1 x vector<2xi32>>
    llvm.store %x, %p : !llvm.array<1 x vector<2xi32>>, !llvm.ptr"""
    assert run_body(body)[:3] == [8, 9, 2]


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("llvm.bitcast %x : i64 to i32", "changes the number of bits"),
        ("llvm.bitcast %x : i64 to !llvm.ptr", "llvm.ptr"),
        (
            "llvm.mlir.constant(dense<0> : tensor<200000xi8>) : !llvm.array<200000 x i8>",
            "past the limit of 131072 members",
        ),
    ],
)
def test_what_is_refused(op, message):
    with pytest.raises(SimulationError, match=message):
        run(function("%x: i64", f"%y = {op}"))


def test_structs_are_padded_and_pointers_survive_memory():
    pair = "!llvm.struct<(i8, ptr)>"
    body = f"""%slot = llvm.alloca %one x {pair} : (i32) -> !llvm.ptr
    %zero = llvm.mlir.zero : {pair}
    %full = llvm.insertvalue %q, %zero[1] : {pair}
    llvm.store %full, %slot : {pair}, !llvm.ptr
    %second = llvm.getelementptr %slot[8] : (!llvm.ptr) -> !llvm.ptr, i8
    %back = llvm.load %second : !llvm.ptr -> !llvm.ptr
    %table = llvm.mlir.addressof @table : !llvm.ptr
    %entry = llvm.getelementptr %table[0, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.array<2 x i32>
    %six = llvm.load %entry : !llvm.ptr -> i32
    llvm.store %six, %back : i32, !llvm.ptr"""
    assert run_body(at(12) + body) == [0, 1, 2, 6, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("llvm.call @__nv_fast_expf(%x)", np.exp(0.25)),
        ("llvm.call @__ocml_rsqrt_f32(%x)", 2),
        ('llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz.f"(%x)', 2**0.25),
        ('llvm.call_intrinsic "llvm.amdgcn.log.f32"(%x)', -2),
        ('llvm.call_intrinsic "llvm.amdgcn.rcp"(%x)', 4),
    ],
)
def test_library_functions(call, expected):
    module = parse(
        "llvm.func @__nv_fast_expf(f32) -> f32 llvm.func @__ocml_rsqrt_f32(f32) -> f32 "
        f"llvm.func @f(%x: f32) -> f32 {{ %y = {call} : (f32) -> f32 llvm.return %y : f32 }}"
    )
    assert run(module, [0.25]).results == [np.float32(expected)]


DIVERGENT = f"""
%zero = arith.constant 0.0 : f32
%trips = arith.remui %t, %c3 : index
%sum = scf.for %i = %c0 to %trips step %c1 iter_args(%acc = %zero) -> (f32) {{
  %x = memref.load %a[%i, %t] : memref<?x?xf32>
  %e = math.exp %x : f32
  %next = arith.addf %acc, %e : f32
  scf.yield %next : f32
}}
memref.store %sum, %shared[%t] : memref<128xf32, {WORKGROUP}>
gpu.barrier
%other = arith.xori %t, %c1 : index
%theirs = memref.load %shared[%other] : memref<128xf32, {WORKGROUP}>
%rows = memref.dim %a, %c0 : memref<?x?xf32>
%mask = vector.create_mask %trips : vector<2xi1>
%pair = vector.broadcast %theirs : f32 to vector<2xf32>
%kept = vector.maskedload %a[%t, %c4], %mask, %pair
  : memref<?x?xf32>, vector<2xi1>, vector<2xf32> into vector<2xf32>
vector.maskedstore %out[%t, %c1], %mask, %kept : memref<?x4xf32>, vector<2xi1>, vector<2xf32>
memref.store %theirs, %out[%t, %c0] : memref<?x4xf32>
%count = arith.index_cast %rows : index to i32
%old = memref.atomic_rmw addi %count, %total[] : (i32, memref<i32>) -> i32
"""


def divergent_kernel():
    return kernel(
        "%a: memref<?x?xf32>, %out: memref<?x4xf32>, %total: memref<i32>", DIVERGENT, "128xf32"
    )


@pytest.mark.slow
@pytest.mark.parametrize("lowering", LOWERINGS)
def test_a_divergent_loop_meets_again_at_the_barrier(lowering):
    assert str(check(divergent_kernel(), lowering)) == "equal: 1 function checked"


def test_a_wrong_lowering_is_a_difference(lower):
    wrong = parse(str(lower(divergent_kernel(), NVVM)).replace("llvm.xor", "llvm.or"))
    assert "argument 1 (%out) differs" in str(check(divergent_kernel(), wrong))


@pytest.mark.parametrize(
    ("lowering", "lanes"),
    [
        ("convert-gpu-to-nvvm", 32),
        ("convert-gpu-to-rocdl{chipset=gfx942}", 64),
        ("convert-gpu-to-rocdl{chipset=gfx1100}", 32),
        ("gpu-lower-to-rocdl-pipeline{chip=gfx90a}", 64),
    ],
)
def test_the_target_sets_the_subgroup_size_on_both_sides(lower, lowering, lanes):
    body = """%one = arith.constant 1 : i32
    %n = gpu.subgroup_reduce add %one : (i32) -> i32
    memref.store %n, %out[] : memref<i32>"""
    module = kernel("%out: memref<i32>", body)
    assert check(module, lowering).equal
    assert run(lower(module, lowering), [np.zeros((), np.int32)]).arguments == [lanes]


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("memref<4xindex>", "only if an index has 64 bits"),
        ('!gpu.mma_matrix<16x16xf16, "COp">', "a matrix in its signature turns opaque"),
    ],
)
@pytest.mark.parametrize("options", ["index-bitwidth=32", BARE])
def test_what_cannot_cross_the_lowering(parameter, message, options):
    with pytest.raises(SimulationError, match=message):
        check(kernel(f"%a: {parameter}", ""), f"{NVVM}{{{options}}}")


def test_each_function_has_its_own_subgroup_size():
    module = parse("""
    func.func @wide(%x: i32) {
      %width = arith.constant 64 : i32
      %got, %valid = gpu.shuffle idx %x, %x, %width : i32
      return
    }
    func.func @size() -> index {
      %lanes = gpu.subgroup_size : index
      return %lanes : index
    }""")
    assert run(module, entry="size").results == [32]


def test_an_id_must_keep_to_its_upper_bound():
    module = kernel("", "%x = gpu.thread_id x upper_bound 8 %n = gpu.block_dim x upper_bound 8")
    run(module, block=[8])
    with pytest.raises(Fault, match="gives 8, but it promises 0 to 7"):
        run(module, block=[9])


def test_results_globals_and_calls():
    view = "memref<?xf32, strided<[2], offset: ?>>"
    module = parse(f"""gpu.module @m {{
      memref.global @last : memref<index> = dense<7>
      func.func @half(%a: memref<?xf32, strided<[?], offset: ?>>, %v: vector<2x3xi8>, %i: index)
          -> (memref<2xf32, strided<[?], offset: ?>>, vector<3x2xi8>, index) {{
        %part = memref.subview %a[%i] [2] [2]
          : memref<?xf32, strided<[?], offset: ?>> to memref<2xf32, strided<[?], offset: ?>>
        %turned = vector.transpose %v, [1, 0] : vector<2x3xi8> to vector<3x2xi8>
        %last = memref.get_global @last : memref<index>
        %old = memref.load %last[] : memref<index>
        memref.store %i, %last[] : memref<index>
        return %part, %turned, %old
          : memref<2xf32, strided<[?], offset: ?>>, vector<3x2xi8>, index
      }}
      func.func private @size(%a: {view}) -> index {{
        %c0 = arith.constant 0 : index
        %n = memref.dim %a, %c0 : {view}
        return %n : index
      }}
      func.func @caller(%a: {view}) -> index {{
        %n = func.call @size(%a) : ({view}) -> index
        return %n : index
      }}
    }}""")
    assert str(check(module, "convert-gpu-to-nvvm")) == "equal: 3 functions checked"


HOST = """
func.func @main(%a: memref<?xf32>, %by: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %a, %c0 : memref<?xf32>
  gpu.launch blocks(%bx, %y, %z) in (%gx = %n, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %x = memref.load %a[%bx] : memref<?xf32>
    %scaled = arith.mulf %x, %by : f32
    memref.store %scaled, %a[%bx] : memref<?xf32>
    %id = arith.index_cast %bx : index to i32
    gpu.printf "%d: %.1f\\n", %id, %scaled : i32, f32
    gpu.terminator
  }
  return
}"""


@pytest.mark.parametrize("options", ["", BARE])
def test_host_code_launches_a_lowered_kernel(lower, options):
    outcome = run(lower(parse(HOST), f"{NVVM}{{{options}}}"), [np.float32([1, 2]), 3.0])
    assert outcome.arguments[0].tolist() == [3, 6]
    assert outcome.printed == "0: 3.0\n1: 6.0\n"


def test_a_format_that_is_not_utf_8_is_printed():
    text = """
    llvm.mlir.global internal constant @format(dense<[-1, 33, 0]> : tensor<3xi8>)
        : !llvm.array<3 x i8>
    llvm.func @vprintf(!llvm.ptr, !llvm.ptr) -> i32
    llvm.func @main() {
      %format = llvm.mlir.addressof @format : !llvm.ptr
      %count = llvm.call @vprintf(%format, %format) : (!llvm.ptr, !llvm.ptr) -> i32
      llvm.return
    }"""
    assert run(parse(text), []).printed == "\N{REPLACEMENT CHARACTER}!"


def test_a_host_function_may_have_the_name_of_its_kernel():
    module = parse("""module attributes {gpu.container_module} {
      gpu.module @m { gpu.func @f() kernel { gpu.return } }
      func.func @f() -> index {
        %n = arith.constant 1 : index
        gpu.launch_func @m::@f blocks in (%n, %n, %n) threads in (%n, %n, %n)
        return %n : index
      }
    }""")
    assert run(module).results == [1]


FILL = """%n = memref.dim %a, %c0 : memref<?xi16>
%last = arith.subi %n, %c1 : index
memref.store %x, %a[%last] : memref<?xi16>"""


@pytest.mark.parametrize(("options", "extents"), [("", []), (BARE, ["--input", "3"])])
def test_run_takes_arrays_for_descriptors_and_pointers(lower, options, extents, tmp_path, capsys):
    module = lower(kernel("%a: memref<?xi16>, %x: i16", FILL), f"{NVVM}{{{options}}}")
    (file := tmp_path / "k.mlir").write_text(str(module))
    np.save(array := tmp_path / "a.npy", np.int16([1, 2, 3]))
    assert main(["run", str(file), "--input", str(array), "--input", "9", *extents]) == 0
    assert capsys.readouterr().out == "arg0: int16[3] = [1, 2, 9]\n"


@pytest.mark.parametrize(
    ("inputs", "message"),
    [(None, "is a pointer, so inputs cannot be made up"), ([np.zeros((2, 2)), 1], "do not fit")],
)
def test_inputs_that_do_not_fit_pointers(lower, inputs, message):
    with pytest.raises(SimulationError, match=message):
        run(lower(kernel("%a: memref<?xi16>, %x: i16", FILL), NVVM), inputs)
