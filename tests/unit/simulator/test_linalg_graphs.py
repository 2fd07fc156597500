"""The ops of exported programs, against NumPy."""

import numpy as np
import pytest
from simulation import function

from xgpu.simulator import Fault, run

RNG = np.random.default_rng(0)
PARALLEL = 'iterator_types = ["parallel", "parallel"]'


def result(parameters, line, type, *inputs):
    """Runs a body that defines `%r`."""
    return run(function(parameters, line, f"%r : {type}"), inputs).results[0]


def numbers(*shape):
    return RNG.integers(-9, 10, shape).astype(np.float32)


@pytest.mark.parametrize("shape", [(3, 5), (0, 5), (3, 0)])
def test_softmax(shape):
    x, t = numbers(*shape) * 20, "tensor<?x?xf32>"
    line = f"%r = linalg.softmax dimension(0) ins(%x : {t}) outs(%x : {t}) -> {t}"
    powers = np.exp(x.astype(float))
    assert np.allclose(result(f"%x: {t}", line, t, x), powers / powers.sum(0))


def test_pack_and_unpack():
    plain, packed = "tensor<5x?xf32>", "tensor<?x3x?x2xf32>"
    tiling = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [%n, 2]"
    module = function(
        f"%x: {plain}, %p: {packed}, %n: index, %v: f32",
        f"""%tiles = linalg.pack %x padding_value(%v : f32) {tiling} into %p : {plain} -> {packed}
        %back = linalg.unpack %tiles {tiling} into %x : {packed} -> {plain}""",
        f"%tiles, %back : {packed}, {plain}",
    )
    x, room = numbers(5, 7), numbers(2, 3, 4, 2)
    tiles, back = run(module, [x, room, 4, 0.5]).results
    padded = np.pad(x, (0, 1), constant_values=0.5)
    assert all(
        tiles[j, i, b, a] == padded[2 * i + a, 4 * j + b] for j, i, b, a in np.ndindex(room.shape)
    )
    assert np.array_equal(back, x)
    with pytest.raises(Fault, match="cannot hold the shape"):
        run(module, [x, room, 3, 0.5])


def test_reduction_of_two_inputs():
    module = function(
        "%x: tensor<3x6xf32>, %i: tensor<3x6xi32>, %low: tensor<3xf32>, %none: tensor<3xi32>",
        """%r:2 = linalg.reduce ins(%x, %i : tensor<3x6xf32>, tensor<3x6xi32>)
            outs(%low, %none : tensor<3xf32>, tensor<3xi32>) dimensions = [1]
          (%v: f32, %at: i32, %best: f32, %best_at: i32) {
            %wins = arith.cmpf ogt, %v, %best : f32
            %0 = arith.select %wins, %v, %best : f32
            %1 = arith.select %wins, %at, %best_at : i32
            linalg.yield %0, %1 : f32, i32
          }""",
        "%r#0, %r#1 : tensor<3xf32>, tensor<3xi32>",
    )
    x, columns = numbers(3, 6), np.indices((3, 6), np.int32)[1]
    best, at = run(module, [x, columns, np.full(3, -99, np.float32), columns[:, 0]]).results
    assert np.array_equal(best, x.max(1))
    assert np.array_equal(at, x.argmax(1))


def test_padding_reads_only_at_the_border():
    line = """%r = tensor.pad %x low[0] high[2] {
      ^bb0(%i: index):
        %j = affine.apply affine_map<(i) -> (6 - i)>(%i)
        %v = tensor.extract %x[%j] : tensor<4xf32>
        tensor.yield %v : f32
      } : tensor<4xf32> to tensor<6xf32>"""
    x = numbers(4)
    assert np.array_equal(
        result("%x: tensor<4xf32>", line, "tensor<6xf32>", x), np.pad(x, (0, 2), "reflect")
    )


@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize(
    "body",
    [
        "%v = arith.addi %i, %j : index",
        """%pair = tensor.from_elements %i, %j : tensor<2xindex>
        %a = tensor.extract %pair[%c0] : tensor<2xindex>
        %v = arith.addi %a, %j : index""",
        """%boxed = tensor.from_elements %i : tensor<index>
        %a = tensor.extract %boxed[] : tensor<index>
        %v = scf.for %k = %c0 to %j step %c1 iter_args(%s = %a) -> index {
          %t = arith.addi %s, %c1 : index
          scf.yield %t : index
        }""",
    ],
)
def test_bodies(body, rows):
    t = "tensor<?x4xindex>"
    generated = f"""%r = tensor.generate %n {{
      ^bb0(%i: index, %j: index): {body} tensor.yield %v : index }} : {t}"""
    generic = f"""%e = tensor.empty(%n) : {t}
      %r = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>], {PARALLEL}}}
          outs(%e : {t}) {{
      ^bb0(%out: index):
        %i = linalg.index 0 : index %j = linalg.index 1 : index {body} linalg.yield %v : index
      }} -> {t}"""
    for line in generated, generic:
        assert np.array_equal(result("%n: index", line, t, rows), np.indices((rows, 4)).sum(0))


def test_a_branch_guards_a_read_and_an_assertion_faults():
    t = "tensor<2x6xf32>"
    line = f"""%e = tensor.empty() : {t}
      %r = linalg.generic {{{PARALLEL}, indexing_maps = [
          affine_map<(i, j) -> (j floordiv 3, (i + j) mod 2)>, affine_map<(i, j) -> (i, j)>]}}
          ins(%at : tensor<2x2xindex>) outs(%e : {t}) {{
      ^bb0(%k: index, %out: f32):
        %is_valid = arith.cmpi sge, %k, %c0 : index
        cf.assert %is_valid, "negative"
        %is_inside = arith.cmpi slt, %k, %c3 : index
        %v = scf.if %is_inside -> f32 {{
          %read = tensor.extract %x[%k] : tensor<3xf32>
          scf.yield %read : f32
        }} else {{
          %zero = arith.constant 0.0 : f32
          scf.yield %zero : f32
        }}
        linalg.yield %v : f32
      }} -> {t}"""
    parameters, x, at = (
        "%x: tensor<3xf32>, %at: tensor<2x2xindex>",
        numbers(3),
        np.array([[2, 3], [0, 1]]),
    )
    i, j = np.indices((2, 6))
    assert np.array_equal(
        result(parameters, line, t, x, at), np.append(x, 0)[at[j // 3, (i + j) % 2]]
    )
    with pytest.raises(Fault, match="fails: negative"):
        result(parameters, line, t, x, at - 1)


@pytest.mark.parametrize("slices", ["tensor<2x3xf32>", "tensor<2x1x3x1xf32>"])
def test_gather_and_scatter(slices):
    t, rows = "tensor<4x3x5xf32>", "tensor<2x2xi32>"
    module = function(
        f"%x: {t}, %y: {t}, %at: {rows}",
        f"""%g = tensor.gather %x[%at] gather_dims([0, 2]) : ({t}, {rows}) -> {slices}
        %s = tensor.scatter %g into %y[%at] scatter_dims([0, 2]) unique
            : ({slices}, {t}, {rows}) -> {t}""",
        f"%g, %s : {slices}, {t}",
    )
    x, y, at = numbers(4, 3, 5), numbers(4, 3, 5), np.array([[3, 4], [1, 0]], np.int32)
    gathered, scattered = run(module, [x, y, at]).results
    y[at[:, 0], :, at[:, 1]] = expected = x[at[:, 0], :, at[:, 1]]
    assert np.array_equal(gathered.reshape(2, 3), expected)
    assert np.array_equal(scattered, y)
    with pytest.raises(Fault, match="out of bounds"):
        run(module, [x, y, at + 1])
    with pytest.raises(Fault, match="same coordinates twice"):
        run(module, [x, y, at * 0])


def test_forall_on_tensors_then_bitcast():
    line = """%flipped = scf.forall (%i) in (2) shared_outs(%o = %x) -> tensor<2x3xf32> {
        %j = arith.subi %c1, %i : index
        %row = tensor.extract_slice %x[%j, 0] [1, 3] [1, 1] : tensor<2x3xf32> to tensor<3xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %row into %o[%i, 0] [1, 3] [1, 1]
              : tensor<3xf32> into tensor<2x3xf32>
        }
      }
      %r = tensor.bitcast %flipped : tensor<2x3xf32> to tensor<2x3xui32>"""
    x = numbers(2, 3)
    assert np.array_equal(
        result("%x: tensor<2x3xf32>", line, "tensor<2x3xui32>", x), x[::-1].view(np.uint32)
    )


def test_a_tensor_of_a_buffer_is_a_snapshot():
    module = function(
        "%m: memref<3xf32>, %new: tensor<3xf32>",
        """%old = bufferization.to_tensor %m restrict : memref<3xf32> to tensor<3xf32>
        bufferization.materialize_in_destination %new in writable %m
            : (tensor<3xf32>, memref<3xf32>) -> ()""",
        "%old : tensor<3xf32>",
    )
    old, new = numbers(3), numbers(3)
    outcome = run(module, [old, new])
    assert np.array_equal(outcome.results[0], old)
    assert np.array_equal(outcome.arguments[0], new)
