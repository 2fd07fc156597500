"""An `llvm.mlir.constant` may have another type than its value. These are MLIR's results."""

import numpy as np
import pytest

import xgpu
from xgpu.simulator import run
from xgpu.targets.llvm_ir import to_llvm_ir


@pytest.mark.parametrize(
    ("value", "type", "expected", "text"),
    [
        ("1.0 : f16", "i16", 0x3C00, "15360"),
        ("-1.0 : f32", "i32", -0x40800000, "-1082130432"),
        ("1.0 : f8E5M2", "i8", 60, "60"),
        ("true", "i8", 1, "1"),
        ("-1 : i8", "i32", -1, "-1"),
        ("255 : ui8", "i32", 255, "255"),
        ("300 : i32", "i8", 44, "44"),
        ("2 : i32", "i1", False, "false"),
        ("dense<[1.0, 0.0]> : vector<2xf16>", "vector<2xi16>", [0x3C00, 0], "<i16 15360, i16 0>"),
        ("dense<[true, false]> : vector<2xi1>", "vector<2xi8>", [1, 0], "<i8 1, i8 0>"),
    ],
)
def test_the_value_takes_the_type(value, type, expected, text):
    source = f"""llvm.func @f() -> {type} {{
      %0 = llvm.mlir.constant({value}) : {type}
      llvm.return %0 : {type}
    }}"""
    assert np.array_equal(run(xgpu.parse(source)).results[0], expected)
    assert f" {text}\n}}" in to_llvm_ir(xgpu.parse(f"gpu.module @kernels {{ {source} }}"))
