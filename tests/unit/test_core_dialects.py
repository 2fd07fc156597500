"""The additions to vector, arith, math, memref and scf: constructors, and MLIR's opinion."""

import subprocess
from io import StringIO
from pathlib import Path

import pytest
from xdsl.dialects import arith as stock_arith
from xdsl.dialects.builtin import MemRefType, VectorType, f16, f32, i8, i32
from xdsl.ir import Block
from xdsl.ir.affine import AffineMap
from xdsl.printer import Printer

import xgpu
from xgpu.dialects import arith, math, memref, vector
from xgpu.xdsl_extras.parser.frontend import parse_module

FILECHECK = Path(__file__).parents[1] / "filecheck" / "Dialect"
DIALECTS = ["Arith", "Math", "MemRef", "SCF", "Vector"]


def values(*types):
    return Block(arg_types=types).args


def reprinted(text, *, generic):
    module = parse_module(xgpu.context(), text, "input.mlir")
    module.verify()
    stream = StringIO()
    Printer(stream, print_generic_format=generic).print_op(module.clone())
    return stream.getvalue()


def mlir_opt(text, *flags):
    run = subprocess.run(["mlir-opt-22", *flags], input=text, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.slow
@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize("generic", [False, True], ids=["to custom", "to generic"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_mlir_reads_back_the_same_program(dialect, generic):
    source = (FILECHECK / dialect / "ops.mlir").read_text()
    expected = mlir_opt(source)
    for text in (source, expected, mlir_opt(source, "--mlir-print-op-generic")):
        assert mlir_opt(reprinted(text, generic=generic)) == expected


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize("dialect", DIALECTS)
def test_mlir_refuses_the_same_programs_in_the_same_words(dialect):
    source = (FILECHECK / dialect / "invalid.mlir").read_text()
    mlir_opt(source, "--split-input-file", "--verify-diagnostics=only-expected")


@pytest.mark.parametrize(
    ("cast", "expected"),
    [
        ("arith.trunci %n : i32 to i8", stock_arith.TruncIOp),
        ('"arith.trunci"(%n) : (i32) -> i8', stock_arith.TruncIOp),
        ("arith.trunci %n overflow<nsw> : i32 to i8", arith.TruncIOp),
        ("arith.trunci %v : vector<4xi32> to vector<4xi8>", arith.TruncIOp),
        ('"arith.trunci"(%v) : (vector<4xi32>) -> vector<4xi8>', arith.TruncIOp),
    ],
)
def test_the_parser_gives_the_stock_class_wherever_it_suffices(cast, expected):
    text = f"func.func @f(%n: i32, %v: vector<4xi32>) {{ %0 = {cast} return }}"
    module = parse_module(xgpu.context(), text, "input.mlir")
    for copy in (module, module.clone()):
        assert [type(op) for op in copy.walk() if op.name == "arith.trunci"] == [expected]


def test_contraction_constructor():
    a, b, c = values(VectorType(f16, [4, 8]), VectorType(f16, [2, 8]), VectorType(f32, [4, 2]))
    maps = [
        AffineMap.from_callable(indexing)
        for indexing in (lambda m, n, k: (m, k), lambda m, n, k: (n, k), lambda m, n, k: (m, n))
    ]
    op = vector.ContractionOp(a, b, c, maps, ["parallel", "parallel", "reduction"])
    op.verify()
    assert op.result.type == c.type
    assert op.maps == tuple(maps)
    assert op.iterators[-1] is vector.IteratorType.REDUCTION
    assert [dim.size for dim in op.loop_dims()] == [4, 2, 8]


def test_constructors_infer_their_result_types():
    tile, row, sums, byte_row, buffer = values(
        VectorType(f32, [2, 4, 8]),
        VectorType(f32, [8]),
        VectorType(f32, [2]),
        VectorType(i8, [8]),
        MemRefType(f32, [2, 4, 8]),
    )
    less = arith.CmpfOp(row, row, "olt")
    product = vector.OuterProductOp(sums, row)
    mask = vector.ConstantMaskOp([1, 5], VectorType(less.result.type.element_type, [2, 8]))
    for op, expected in [
        (vector.TransposeOp(tile, [2, 0, 1]), "vector<8x2x4xf32>"),
        (vector.ExtractStridedSliceOp(tile, [1, 2], [1, 2]), "vector<1x2x8xf32>"),
        (vector.InsertStridedSliceOp(row, tile, [1, 3, 0]), "vector<2x4x8xf32>"),
        (vector.MultiDimReductionOp(tile, sums, [1, 2]), "vector<2xf32>"),
        (vector.MaskOp(mask, product), "vector<2x8xf32>"),
        (vector.ReductionOp(row, product.kind), "f32"),
        (vector.StepOp(8), "vector<8xindex>"),
        (less, "vector<8xi1>"),
        (arith.SelectOp(less, byte_row, byte_row), "vector<8xi8>"),
        (arith.ExtSIOp(byte_row, VectorType(i32, [8])), "vector<8xi32>"),
        (math.IsNaNOp(tile), "vector<2x4x8xi1>"),
        (memref.TransposeOp(buffer, [2, 0, 1]), "memref<8x2x4xf32, strided<[1, 32, 8]>>"),
    ]:
        op.verify()
        assert str(op.results[0].type) == expected
