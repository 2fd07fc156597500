"""A seeded sample of what `fuzzing.py` tries, and faults that longer runs have shown."""

import fuzzing
import pytest
from fuzzing import Fuzzer, load
from xdsl.ir.affine import AffineConstantExpr

from xgpu.simulator import run
from xgpu.xdsl_extras.affine.expressions import add
from xgpu.xdsl_extras.diagnostics import LocatedError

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


def test_mutants_show_no_fault():
    fuzzer = Fuzzer([fuzzing.ROOT / "tests/filecheck" / file for file in FILES], seed=0)
    assert [found for found in (fuzzer.step() for _ in range(200)) if found[1]] == []
    assert fuzzer.counts["transformed"] > 10


def test_a_fault_is_noticed(monkeypatch):
    monkeypatch.setattr(fuzzing, "PRINTERS", {"a broken printer": lambda module: "?"})
    fuzzer = Fuzzer([fuzzing.ROOT / "examples" / "matmul.mlir"], seed=0)
    kinds = {fault.kind for _, fault in (fuzzer.step() for _ in range(60)) if fault}
    assert kinds == {"expected an operation or an alias definition"}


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


def test_too_few_indices_are_a_located_error():
    source = """func.func @f(%m: memref<16x16xf16, 3>, %i: index) {
      %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false}
        : memref<16x16xf16, 3> -> vector<2x2xf16>
      return
    }"""
    with pytest.raises(LocatedError, match="has 1 indices for 2 dimensions"):
        run(load(source))
