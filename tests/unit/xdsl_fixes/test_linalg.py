import numpy as np
import pytest
from xdsl.dialects.linalg.ops import PoolingNchwMaxOp

import xgpu
from xgpu.simulator import run
from xgpu.tools.pipeline import parse_pipeline

POOLING = """
func.func @f(%x: memref<1x1x2x3xf32>, %w: memref<2x2xf32>, %y: memref<1x1x1x2xf32>) {
  linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>}
      ins(%x, %w : memref<1x1x2x3xf32>, memref<2x2xf32>) outs(%y : memref<1x1x1x2xf32>)
  return
}
"""

TRANSPOSED_B = """indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
    affine_map<(m, n, k) -> (m, n)>]"""


def pooling_with_xdsls_body():
    module = xgpu.parse(POOLING)
    maximum = next(op for op in module.walk() if op.name == "arith.maximumf")
    maximum.operands = maximum.parent.args[:2]
    return xgpu.parse(xgpu.to_mlir(module, generic=True))


def pooling_built_from_xdsls_class():
    module = xgpu.parse(POOLING)
    op = next(op for op in module.walk() if isinstance(op, PoolingNchwMaxOp))
    op.detach_region(0)
    op.add_region(PoolingNchwMaxOp.get_hidden_region(op.inputs, op.outputs))
    return module


@pytest.mark.parametrize("name", ["linalg-generalize-named-ops", "convert-linalg-to-loops"])
@pytest.mark.parametrize(
    "make", [lambda: xgpu.parse(POOLING), pooling_with_xdsls_body, pooling_built_from_xdsls_class]
)
def test_pooling_takes_the_largest_of_each_window(name, make):
    parse_pipeline(name).apply(xgpu.context(), module := make())
    image = np.float32([[[[5, 2, 3], [1, 0, -1]]]])
    inputs = [image, np.full((2, 2), 9, np.float32), np.zeros((1, 1, 1, 2), np.float32)]
    assert run(module, inputs).arguments[2].ravel().tolist() == [5, 3]


@pytest.mark.parametrize(
    ("maps", "inputs", "output", "reason"),
    [
        (TRANSPOSED_B, "4x4xf32", "4x4xf32", "indexing_maps"),
        ("", "4x4xf16", "4x4xf32", "one float type"),
        ("", "4x4xi32", "4x4xi32", "one float type"),
        ("", "?x?xf32", "4x4xf32", "dynamic"),
        ("", "4x4xf32", "4x4xf32, strided<[1, 4]>", "not contiguous"),
    ],
)
def test_vectorizing_refuses_all_but_a_plain_matmul(maps, inputs, output, reason):
    a, c = f"memref<{inputs}>", f"memref<{output}>"
    text = f"""func.func @f(%a: {a}, %c: {c}) {{
      linalg.matmul {maps} ins(%a, %a : {a}, {a}) outs(%c : {c})
      return
    }}"""
    with pytest.raises(xgpu.LocatedError, match=f"m.mlir:2:7: .*{reason}"):
        parse_pipeline("test-vectorize-matmul").apply(xgpu.context(), xgpu.parse(text, "m.mlir"))
