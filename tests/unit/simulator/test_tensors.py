import ml_dtypes
import numpy as np
import pytest
from kernel_sources import SCALED
from simulation import contract, function, kernel

import xgpu
from xgpu.simulator import Fault, check, run

RNG = np.random.default_rng(0)


def small(*shape, dtype=np.float32):
    return RNG.integers(-4, 5, shape).astype(dtype)


def test_dynamic_batch_matmul_with_an_epilogue():
    module = function(
        "%a: tensor<?x?x?xbf16>, %b: tensor<?x?x5xbf16>, %bias: tensor<5xf32>, %zero: f32",
        """%z = tensor.dim %a, %c0 : tensor<?x?x?xbf16> %m = tensor.dim %a, %c1 : tensor<?x?x?xbf16>
        %empty = tensor.empty(%z, %m) : tensor<?x?x5xf32>
        %init = linalg.broadcast ins(%bias : tensor<5xf32>) outs(%empty : tensor<?x?x5xf32>)
            dimensions = [0, 1]
        %product = linalg.batch_matmul ins(%a, %b : tensor<?x?x?xbf16>, tensor<?x?x5xbf16>)
            outs(%init : tensor<?x?x5xf32>) -> tensor<?x?x5xf32>
        %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?x5xf32>) -> tensor<?x?x5xf32>
        %relu = linalg.max ins(%product, %zeros : tensor<?x?x5xf32>, tensor<?x?x5xf32>)
            outs(%empty : tensor<?x?x5xf32>) -> tensor<?x?x5xf32>""",
        "%relu : tensor<?x?x5xf32>",
    )
    a, b, bias = small(2, 3, 7), small(2, 7, 5), small(5)
    halves = [x.astype(ml_dtypes.bfloat16) for x in (a, b)]
    assert np.array_equal(run(module, [*halves, bias, 0.0]).results[0], np.maximum(a @ b + bias, 0))
    with pytest.raises(Fault, match="shapes do not agree"):
        run(module, [halves[0], halves[1][:, :6], bias, 0.0])
    assert run(module).results[0].shape == (64, 32, 5)


def test_a_linalg_reduction_rounds_at_every_step():
    module = function(
        "%x: memref<?xf16>, %sum: memref<f16>",
        """linalg.reduce ins(%x : memref<?xf16>) outs(%sum : memref<f16>) dimensions = [0]
          (%in: f16, %acc: f16) { %s = arith.addf %in, %acc : f16 linalg.yield %s : f16 }""",
    )
    assert run(module, [np.ones(20, np.float16), np.float16(2040)]).arguments[1] == 2048


def test_convolution_written_as_a_generic():
    module = function(
        "%x: memref<?xf32>, %w: memref<3xf32>, %y: memref<4xf32>",
        """linalg.generic {indexing_maps = [affine_map<(i, k) -> (2 * i + k)>,
              affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
            iterator_types = ["parallel", "reduction"]}
            ins(%x, %w : memref<?xf32>, memref<3xf32>) outs(%y : memref<4xf32>) {
        ^bb0(%p: f32, %q: f32, %acc: f32):
          %s = math.fma %p, %q, %acc : f32
          linalg.yield %s : f32
        }""",
    )
    x, w, y = small(9), small(3), small(4)
    assert np.array_equal(run(module, [x, w, y]).arguments[2], np.correlate(x, w)[::2] + y)
    with pytest.raises(Fault, match="operand 0 out of bounds"):
        run(module, [x[:8], w, y])


def test_edge_tiles_differ_in_size_between_workgroups():
    part = "memref<?xf32, strided<[1], offset: ?>>"
    module = kernel(
        "%m: memref<11xf32>",
        f"""%start = arith.muli %b, %c4 : index
        %size = affine.min affine_map<(start) -> (4, 11 - start)>(%start)
        %tile = memref.subview %m[%start] [%size] [1] : memref<11xf32> to {part}
        linalg.mul ins(%tile, %tile : {part}, {part}) outs(%tile : {part})""",
    )
    data = np.arange(11, dtype=np.float32)
    assert np.array_equal(run(module, [data], grid=[3], block=[1]).arguments[0], data**2)


def test_tensors_are_values():
    module = function(
        "%t: tensor<4x6xf32>, %x: f32",
        """%row = tensor.extract_slice %t[%c1, 1] [1, 3] [1, 2] : tensor<4x6xf32> to tensor<3xf32>
        %u = tensor.insert_slice %row into %t[0, %c4] [3, 1] [1, 1]
            : tensor<3xf32> into tensor<4x6xf32>
        %v = tensor.insert %x into %u[%c3, %c0] : tensor<4x6xf32>
        %read = vector.transfer_read %t[%c3, %c4], %x : tensor<4x6xf32>, vector<3xf32>
        %w = vector.transfer_write %read, %v[%c0, %c0] : vector<3xf32>, tensor<4x6xf32>
        %flat = tensor.collapse_shape %t [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
        %padded = tensor.pad %flat low[1] high[2] { ^bb0(%i: index): tensor.yield %x : f32 }
            : tensor<24xf32> to tensor<27xf32>""",
        "%w, %padded : tensor<4x6xf32>, tensor<27xf32>",
    )
    t = np.arange(24, dtype=np.float32).reshape(4, 6)
    changed, padded = run(module, [t, -1.0]).results
    expected = t.copy()
    expected[:3, 4], expected[3, 0], expected[0, :3] = t[1, 1::2], -1, [22, 23, -1]
    assert np.array_equal(changed, expected)
    assert padded.tolist() == [-1, *range(24), -1, -1]


def test_padding_must_give_the_size_that_its_type_states():
    module = function(
        "%t: tensor<?xf32>, %n: index, %x: f32",
        """%padded = tensor.pad %t low[0] high[%n] { ^bb0(%i: index): tensor.yield %x : f32 }
            : tensor<?xf32> to tensor<3xf32>""",
        "%padded : tensor<3xf32>",
    )
    assert run(module, [np.ones(2, np.float32), 1, 0.0]).results[0].tolist() == [1, 1, 0]
    with pytest.raises(Fault, match=r"gives the shape \(4,\)"):
        run(module, [np.ones(2, np.float32), 2, 0.0])


@pytest.mark.parametrize(("kind", "reduce"), [("add", np.add), ("maxnumf", np.maximum)])
def test_masked_contraction(kind, reduce):
    types = "vector<2x4xf32>, vector<3x4xf32> into vector<2x3xf32>"
    op = contract("%inner", "%a, %b, %c", types, "(m, k);(n, k);(m, n)", kind).partition("=")[2]
    module = function(
        "%a: vector<2x4xf32>, %b: vector<3x4xf32>, %c: vector<2x3xf32>",
        f"""%mask = vector.create_mask %c2, %c2, %c3 : vector<2x3x4xi1>
        %d = vector.mask %mask {{ {op} }} : vector<2x3x4xi1> -> vector<2x3xf32>""",
        "%d : vector<2x3xf32>",
    )
    a, b, c = small(2, 4), small(3, 4), small(2, 3)
    expected = c.copy()
    expected[:, :2] = reduce(c[:, :2], reduce.reduce(a[:, None, :3] * b[:2, :3], axis=2))
    assert np.array_equal(run(module, [a, b, c]).results[0], expected)


def test_poison_pads_with_nan():
    module = function(
        "%m: memref<2xf16>",
        """%pad = ub.poison : f16
        %v = vector.transfer_read %m[%c0], %pad : memref<2xf16>, vector<3xf16>
        %blank = ub.poison : vector<2xindex>
        %w = vector.insert %c4, %blank[0] : index into vector<2xindex>""",
        "%v, %w : vector<3xf16>, vector<2xindex>",
    )
    v, w = run(module, [np.float16([1, 2])]).results
    assert np.array_equal(v, [1, 2, np.nan], equal_nan=True)
    assert w.tolist() == [4, -1]


@pytest.mark.slow
def test_check_compares_a_function_on_tensors_with_its_kernel():
    module = xgpu.parse(SCALED)
    inputs = [small(5, 24, dtype=np.float16), 0.5, small(24, 16, dtype=np.float16)]
    assert check(module, "xgpu-compile", inputs).equal
    wrong = xgpu.compile(SCALED.replace("arith.mulf", "arith.addf"), "gfx942").module
    assert [each.where for each in check(module, wrong, inputs).differences] == ["result 0"]
