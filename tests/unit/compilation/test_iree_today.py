"""Dispatches and functions in the spelling of IREE 3.14, compiled and compared."""

import numpy as np
import pytest

import xgpu
from xgpu.conversions.compilation import compile_kernel
from xgpu.simulator import Fault, check, run


def matmul(divisor):
    """Its sizes are push constants, and it adds a bias whose data IREE left out."""
    text = """
    #layout = #hal.pipeline.layout<constants = 2, bindings = [<storage_buffer>, <storage_buffer>]>
    !a = !iree_tensor_ext.dispatch.tensor<readonly:tensor<32x?xf16>>
    !c = !iree_tensor_ext.dispatch.tensor<writeonly:tensor<32x32xf32>>
    func.func @square() {
      %bias = arith.constant dense_resource<bias> : tensor<32x32xf32>
      %word = hal.interface.constant.load layout(#layout) ordinal(0) : i32
      %size = arith.index_castui %word : i32 to index
      %known = util.assume.int %size<udiv = DIVISOR> : index
      %k = iree_tensor_ext.dispatch.workload.ordinal %known, 0 : index
      %in = hal.interface.binding.subspan layout(#layout) binding(0) : !a{%k}
      %out = hal.interface.binding.subspan layout(#layout) binding(1) : !c
      %a = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0, 0], sizes = [32, %k],
          strides = [1, 1] : !a{%k} -> tensor<32x?xf16>
      %c = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
          ins(%a, %a : tensor<32x?xf16>, tensor<32x?xf16>)
          outs(%bias : tensor<32x32xf32>) -> tensor<32x32xf32>
      iree_tensor_ext.dispatch.tensor.store %c, %out, offsets = [0, 0], sizes = [32, 32],
          strides = [1, 1] : tensor<32x32xf32> -> !c
      return
    }"""
    return xgpu.parse(text.replace("DIVISOR", str(divisor)))


def arrays(k):
    a = np.arange(32 * k).reshape(32, k) % 5
    return [a.astype(np.float16), np.zeros((32, 32), np.float32), np.eye(32, dtype=np.float32)]


def test_absent_weights_are_an_argument():
    a, _, bias = inputs = arrays(24)
    expected = a.astype(np.float32) @ a.T + bias
    np.testing.assert_array_equal(run(matmul(8), inputs).arguments[1], expected)


@pytest.mark.slow
def test_check_makes_up_sizes_that_the_assumption_allows():
    assert check(matmul(24), "xgpu-compile{chip=sm_80}").equal


def test_a_broken_assumption_is_an_error_before_and_after_compiling():
    with pytest.raises(Fault, match="assumes a multiple of 8, but gets 20"):
        run(matmul(8), arrays(20))
    with pytest.raises(Fault, match="dimension 1 of binding 0 must be a multiple of 8"):
        run(compile_kernel(matmul(8), "sm_80").module, arrays(20), entry="square")


@pytest.mark.slow
def test_divisibility_spares_the_loop_for_unaligned_rows():
    def count(divisor, name):
        return sum(op.name == name for op in compile_kernel(matmul(divisor), "sm_80").module.walk())

    assert 0 < count(8, "nvvm.mma.sync") < count(1, "nvvm.mma.sync")
