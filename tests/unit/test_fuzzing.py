"""A seeded sample of what `fuzzing.py` tries, and faults that longer runs have shown."""

from types import SimpleNamespace

import fuzzing
import numpy as np
import pytest
from fuzzing import Fuzzer, load
from xdsl.ir.affine import AffineConstantExpr

from xgpu.simulator import Fault, check, run
from xgpu.targets.llvm_ir import to_llvm_ir
from xgpu.tools.pipeline import parse_pipeline
from xgpu.xdsl_extras.affine.expressions import add
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.printer import to_mlir

# Named one by one, so that adding a test elsewhere does not change the sample.
FILES = [
    "Conversion/VectorToGPU/cases/affine_k_loop.mlir",
    "Conversion/VectorToGPU/cases/nv_add_epilogue.mlir",
    "Codegen/LLVMGPU/config_matvec.mlir",
    "Dialect/Affine/ops.mlir",
    "Dialect/GPU/outlining.mlir",
    "Dialect/GPU/shuffle-rewrite.mlir",
    "Dialect/NVGPU/roundtrip.mlir",
    "Dialect/Vector/ops.mlir",
]


@pytest.mark.slow
def test_mutants_show_no_fault():
    fuzzer = Fuzzer([fuzzing.ROOT / "tests/filecheck" / file for file in FILES], seed=0)
    assert [found for found in (fuzzer.step() for _ in range(200)) if found[1]] == []
    assert fuzzer.counts["transformed"] > 10


def test_a_fault_is_noticed(monkeypatch):
    monkeypatch.setattr(fuzzing, "PRINTERS", {"a broken printer": lambda module: "?"})
    fuzzer = Fuzzer([fuzzing.ROOT / "examples" / "matmul.mlir"], seed=0)
    kinds = {fault.kind for _, fault in (fuzzer.step() for _ in range(60)) if fault}
    assert kinds == {"expected an operation or an alias definition"}


def test_a_wrong_result_is_noticed(monkeypatch, tmp_path):
    def double(ctx, module):
        function = module.ops.first
        function.body.block.last_op.operands = [function.body.block.first_op.result]

    source = "func.func @f(%x: i8) -> i8 {\n%0 = arith.addi %x, %x : i8\nreturn %x : i8\n}"
    (file := tmp_path / "f.mlir").write_text(source)
    pipeline = SimpleNamespace(steps=[SimpleNamespace(apply=double)])
    monkeypatch.setattr(fuzzing, "parse_pipeline", lambda text: pipeline)
    monkeypatch.setattr(Fuzzer, "_mutated", lambda self, text: text)
    faults = [Fuzzer([file], seed).step()[1] for seed in range(4)]
    assert any(fault.kind.startswith("the results of") for fault in faults)


def test_a_printed_memref_is_a_located_error():
    source = "func.func @f(%m: memref<4xf32>) { vector.print %m : memref<4xf32>\n return }"
    with pytest.raises(LocatedError, match="1:35: error: a memref cannot be printed"):
        run(load(source))


def test_a_matrix_without_elements_can_be_loaded():
    source = """func.func @f(%m: memref<4x4xf16>) {
      %i = arith.constant 0 : index
      %0 = gpu.subgroup_mma_load_matrix %m[%i, %i] {leadDimension = 4 : index}
        : memref<4x4xf16> -> !gpu.mma_matrix<0x0xf16, "AOp">
      return
    }"""
    assert not run(load(source)).results


def test_an_affine_constant_wraps_as_an_index_does():
    assert add(2**63 + 7, 0) == AffineConstantExpr(7 - 2**63)


@pytest.mark.parametrize("printer", fuzzing.PRINTERS)
def test_the_lowest_index_is_read_back(printer):
    lowest = "(-9223372036854775807 - 1)"
    results = f"({lowest}, d0 + {lowest}, d0 + d1 * {lowest})"
    module = load(f"module attributes {{my.map = affine_map<(d0, d1) -> {results}>}} {{}}")
    assert results in to_mlir(load(fuzzing.PRINTERS[printer](module)))


def test_too_few_indices_are_a_located_error():
    source = """func.func @f(%m: memref<16x16xf16, 3>, %i: index) {
      %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false}
        : memref<16x16xf16, 3> -> vector<2x2xf16>
      return
    }"""
    with pytest.raises(LocatedError, match="has 1 indices for 2 dimensions"):
        run(load(source))


PAIR = "!llvm.struct<(i32, array<2 x f32>)>"


def insertion(position, result=PAIR):
    properties = f"<{{position = array<i64: {position}>}}>"
    return f'"llvm.insertvalue"(%pair, %x) {properties} : ({PAIR}, f32) -> {result}'


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (insertion("2"), "position out of bounds"),
        (insertion("1, 2"), "position out of bounds"),
        (insertion("0, 0"), "i32 has no member 0"),
        (insertion("0"), "the member has type i32, not f32"),
        (insertion("1, 1", "f32"), "have same type"),
        (f"llvm.extractvalue %pair[-1] : {PAIR}", "position out of bounds"),
        (
            f'"llvm.extractvalue"(%pair) <{{position = array<i64: 0>}}> : ({PAIR}) -> f32',
            "the member has type i32, not f32",
        ),
        ("memref.get_global @f : memref<2xi32>", "'f' does not reference a valid global memref"),
        ("memref.get_global @table : memref<4xi32>", "does not match type 'memref<2xi32>'"),
    ],
)
def test_an_op_must_agree_with_what_it_refers_to(op, message):
    with pytest.raises(LocatedError, match=message):
        load(f"""memref.global @table : memref<2xi32>
          func.func @f(%pair: {PAIR}, %x: f32) {{ %0 = {op} return }}""")


def test_a_function_has_one_dictionary_for_each_argument():
    properties = 'sym_name = "f", sym_visibility = "private", function_type = (i32) -> ()'
    with pytest.raises(LocatedError, match="expects 1 elements in 'arg_attrs', not 2"):
        load(f'"func.func"() <{{{properties}, arg_attrs = [{{a}}, {{}}]}}> ({{}}) : () -> ()')


def test_a_wide_float_needs_no_bits_to_be_printed():
    assert "123456789.0 : f80" in to_mlir(load("%0 = arith.constant 123456789.0 : f80"))


@pytest.mark.parametrize(
    "branch",
    [
        "llvm.br ^none(%c : i1)",
        "llvm.cond_br %c, ^none(%c : i1), ^one",
        "cf.cond_br %c, ^none(%c : i1), ^one",
        "cf.switch %c : i1, [default: ^none(%c : i1), 0: ^one]",
    ],
)
def test_each_successor_gets_its_own_operands(branch):
    with pytest.raises(LocatedError, match=r"passes \(i1\) to a successor that takes \(\)"):
        load(f"func.func @f(%c: i1) {{ {branch}\n^none: return\n^one(%x: i1): return }}")


def test_an_unsigned_value_of_an_llvm_op_is_not_lowered():
    module = load("""gpu.module @kernels { func.func @f() -> i32 {
      %0 = llvm.mlir.undef : ui32
      %1 = builtin.unrealized_conversion_cast %0 : ui32 to i32
      return %1 : i32
    } }""")
    with pytest.raises(LocatedError, match="'ui32' cannot stand for 'i32'"):
        parse_pipeline("convert-gpu-to-nvvm").apply(fuzzing.CONTEXT, module)


def test_a_switch_has_operands_for_each_case():
    switch = """"cf.switch"(%c)[^next, ^next] <{case_operand_segments = array<i32>,
      case_values = dense<1> : vector<1xi8>, operandSegmentSizes = array<i32: 1, 0, 0>}>"""
    with pytest.raises(LocatedError, match="has operands for 1 of 2 successors"):
        load(f"func.func @f(%c: i8) {{ {switch} : (i8) -> ()\n^next: return }}")


@pytest.mark.parametrize("size", [1, 2**31])
def test_a_constant_fills_its_type_exactly(size):
    module = load(f"""gpu.module @kernels {{
      llvm.mlir.global private @table(dense<[0, 5]> : tensor<2xi32>) : !llvm.array<{size} x i32>
    }}""")
    with pytest.raises(LocatedError, match="a constant of 2 elements does not have the type"):
        to_llvm_ir(module)


def test_a_huge_operand_is_refused_as_a_huge_result_is():
    matrix = '!gpu.mma_matrix<1048576x1048576xf32, "COp">'
    source = f"""func.func @f(%m: memref<4x4xf32>, %x: f32) {{
      %i = arith.constant 0 : index
      %0 = gpu.subgroup_mma_constant_matrix %x : {matrix}
      gpu.subgroup_mma_store_matrix %0, %m[%i, %i] {{leadDimension = 4 : index}}
        : {matrix}, memref<4x4xf32>
      return
    }}"""
    with pytest.raises(LocatedError, match="past the limit"):
        run(load(source))


def device_function(parameters, body):
    return load(f"gpu.module @kernels {{ func.func @f({parameters}) {{ {body}\nreturn }} }}")


def test_lanes_that_print_alike_do_so_once_at_every_level():
    module = device_function("%x: f32", 'gpu.printf "%f\\n", %x : f32\ngpu.barrier')
    assert check(module, "convert-gpu-to-nvvm").equal


@pytest.mark.parametrize(("lead", "line"), [("0 : index", 8), ("16 : index, transpose", 32)])
def test_wmma_stores_no_rows_that_overlap(lead, line):
    c = '!gpu.mma_matrix<32x8xf16, "COp">'
    module = device_function(
        "%m: memref<32x32xf16>, %i: index, %x: f16",
        f"""%c = gpu.subgroup_mma_constant_matrix %x : {c}
        gpu.subgroup_mma_store_matrix %c, %m[%i, %i] {{leadDimension = {lead}}}
          : {c}, memref<32x32xf16>""",
    )
    with pytest.raises(LocatedError, match=f"a leadDimension of at least {line},"):
        parse_pipeline("convert-gpu-to-nvvm").apply(fuzzing.CONTEXT, module)


@pytest.mark.parametrize("bits", [32, 64])
def test_the_largest_step_ends_a_loop(bits):
    loop = f"""affine.for %i = 1 to %n step {2 ** (bits - 1) - 1} {{
      memref.store %x, %m[%i] : memref<4xf32>
    }}"""
    module = device_function("%m: memref<4xf32>, %x: f32, %n: index", loop)
    lowering = f"gpu-lower-to-nvvm-pipeline{{index-bitwidth={bits}}}"
    assert check(module, lowering, [np.zeros(4, np.float32), 1.0, 4]).equal


@pytest.mark.parametrize(("source", "target"), [("", ", 3"), (", 3", ", 1"), ("", ", 5")])
def test_a_memref_cannot_be_cast_to_where_it_is_not(source, target):
    cast = f"%0 = memref.memory_space_cast %m : memref<4xf32{source}> to memref<4xf32{target}>"
    with pytest.raises(Fault, match="casts a memref in"):
        run(device_function(f"%m: memref<4xf32{source}>", cast))


def test_the_simulator_wraps_an_affine_result():
    source = """func.func @f(%i: index) -> index {
      %0 = affine.apply affine_map<(d0) -> (d0 - 9223372036854775807)>(%i)
      return %0 : index
    }"""
    assert run(load(source), [-2]).results[0] == 2**63 - 1
