"""What may stand around the contraction."""

import math
from pathlib import Path

import numpy as np
import pytest
from contraction_cases import CHIPS, launch, plan_for, whole_numbers
from linalg_sources import CONTEXT, function, generic, parsed

from xgpu import simulator
from xgpu.conversions.compilation import compile_kernel
from xgpu.conversions.linalg_to_gpu import LinalgToGPUPass
from xgpu.runtime import Kernel
from xgpu.transforms.planning import ConfigurePass

EXAMPLES = Path(__file__).parents[3] / "examples"


def run(source, chip, *inputs):
    """Returns the program, and its arguments after the run followed by its results."""
    kernel = compile_kernel(parsed(source), chip)
    outcome = launch(kernel, inputs)
    return kernel, [*outcome.arguments, *outcome.results]


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_bias_gelu_scaling_and_truncation(chip):
    source = f"""
    func.func @f(%a: tensor<?x40xf16>, %scale: f32, %b: tensor<40x27xf16>, %bias: tensor<1x27xf32>)
        -> (tensor<?x27xf16>, tensor<27x?xf32>) {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %rows = tensor.dim %a, %c0 : tensor<?x40xf16>
      %empty = tensor.empty(%rows) : tensor<?x27xf32>
      %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x27xf32>) -> tensor<?x27xf32>
      %sums = linalg.matmul ins(%a, %b : tensor<?x40xf16>, tensor<40x27xf16>)
          outs(%init : tensor<?x27xf32>) -> tensor<?x27xf32>
      %halves = tensor.empty(%rows) : tensor<?x27xf16>
      %gelu = {generic("ij", ["i, j", "0, j", "i, j"], "")}
          ins(%sums, %bias : tensor<?x27xf32>, tensor<1x27xf32>) outs(%halves : tensor<?x27xf16>) {{
      ^bb0(%sum: f32, %shift: f32, %unused: f16):
        %half = arith.constant 0.5 : f32
        %root = math.sqrt %half : f32
        %scaled = arith.mulf %sum, %scale : f32
        %x = arith.addf %scaled, %shift : f32
        %inner = arith.mulf %x, %root : f32
        %erf = math.erf %inner : f32
        %doubled = math.fma %x, %erf, %x : f32
        %y = arith.mulf %doubled, %half : f32
        %narrow = arith.truncf %y : f32 to f16
        linalg.yield %narrow : f16
      }} -> tensor<?x27xf16>
      %other = tensor.empty(%rows) : tensor<27x?xf32>
      %turned = linalg.transpose ins(%sums : tensor<?x27xf32>) outs(%other : tensor<27x?xf32>)
          permutation = [1, 0]
      return %gelu, %turned : tensor<?x27xf16>, tensor<27x?xf32>
    }}"""
    a, b, bias = whole_numbers(((21, 40), "f16"), ((40, 27), "f16"), ((1, 27), "f32"))
    _, after = run(source, chip, a, np.float32(0.03125), b, bias)
    x = product(a, b) / 32 + bias
    gelu = x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
    np.testing.assert_allclose(after[4], gelu, rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(after[5], product(a, b).T)


def with_index(ops):
    """Adds %index, which the ops make of the column %j and the argument %n, to each sum."""
    return f"""
    func.func @f(%a: {SQUARE}, %b: {SQUARE}, %c: {SQUARE}, %n: index) {{
      %large = arith.constant 1103515245 : index
      %thousand = arith.constant 1000 : index
      {MATMUL}
      {generic("ij", ["i, j"], "")} outs(%c : {SQUARE}) {{
      ^bb0(%sum: f32):
        %j = linalg.index 1 : index
        {ops}
        %term = arith.uitofp %index : i32 to f32
        %new = arith.addf %sum, %term : f32
        linalg.yield %new : f32
      }}
      return
    }}"""


def test_index_arithmetic_in_a_fused_op_does_not_wrap_at_32_bits():
    source = with_index("""%product = arith.muli %j, %large : index
        %hash = arith.remui %product, %thousand : index
        %index = arith.index_cast %hash : index to i32""")
    a, b, c = whole_numbers(*[((8, 8), "f32")] * 3)
    _, after = run(source, "sm_80", a, b, c, np.int64(0))
    np.testing.assert_array_equal(after[2], c + a @ b + np.arange(8) * 1103515245 % 1000)


def test_a_comparison_keeps_32_bits_and_an_argument_must_fit_them():
    source = with_index("""%below = arith.cmpi slt, %j, %n : index
        %index = arith.extui %below : i1 to i32""")
    with pytest.raises(ValueError, match="has 32 bits, which cannot hold 2147483648"):
        Kernel(compile_kernel(parsed(source), "sm_80"))(
            *whole_numbers(*[((8, 8), "f32")] * 3), 2**31
        )


def test_the_linear_layer():
    x, w, bias = whole_numbers(((128, 256), "f16"), ((192, 256), "f16"), ((192,), "f32"))
    _, after = run((EXAMPLES / "linear.mlir").read_text(), "sm_80", x, w, bias)
    np.testing.assert_array_equal(after[3], np.maximum(product(x, w.T) + bias, 0))


def test_the_dispatch():
    x, w = whole_numbers(((37, 128), "f16"), ((128, 64), "f16"))
    kernel, after = run(
        (EXAMPLES / "iree_dispatch.mlir").read_text(), "gfx942", x, w, np.zeros((37, 64), "f4")
    )
    assert kernel.argument_names == ("binding 0", "binding 1", "binding 2")
    np.testing.assert_array_equal(after[2], product(x, w))


SAME_AS_UNCOMPILED = {
    "a temporary, a broadcast, a mask and strided buffers": f"""
    func.func @f(%a: memref<18x40xf16, strided<[44, 1], offset: 4>>,
                 %b: memref<40x24xf16, strided<[1, 40]>>, %bias: memref<18xf32>,
                 %keep: memref<18x24xi1>, %c: memref<18x24xf32, strided<[26, 1]>>) {{
      %sums = memref.alloc() : memref<18x24xf32>
      linalg.broadcast ins(%bias : memref<18xf32>) outs(%sums : memref<18x24xf32>) dimensions = [1]
      linalg.matmul ins(%a, %b : memref<18x40xf16, strided<[44, 1], offset: 4>>,
                                 memref<40x24xf16, strided<[1, 40]>>)
                    outs(%sums : memref<18x24xf32>)
      {generic("ij", ["i, j"] * 3, "")} ins(%sums, %keep : memref<18x24xf32>, memref<18x24xi1>)
          outs(%c : memref<18x24xf32, strided<[26, 1]>>) {{
      ^bb0(%sum: f32, %kept: i1, %old: f32):
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %lower = arith.cmpi sle, %j, %i : index
        %both = arith.andi %lower, %kept : i1
        %new = arith.select %both, %sum, %old : f32
        linalg.yield %new : f32
      }}
      memref.dealloc %sums : memref<18x24xf32>
      return
    }}""",
    "one buffer as both factors, unsigned, after a fill with seven": """
    func.func @f(%a: memref<20x48xi8>, %c: memref<20x20xi32>) {
      %seven = arith.constant 7 : i32
      %turned = memref.alloc() : memref<48x20xi8>
      linalg.transpose ins(%a : memref<20x48xi8>) outs(%turned : memref<48x20xi8>)
          permutation = [1, 0]
      linalg.fill ins(%seven : i32) outs(%c : memref<20x20xi32>)
      linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
          ins(%a, %turned : memref<20x48xi8>, memref<48x20xi8>) outs(%c : memref<20x20xi32>)
      return
    }""",
    "a matvec, subtracted from a loaded scalar": """
    func.func @f(%a: memref<9x70xf32>, %x: memref<70xf32>, %r: memref<f32>, %y: memref<9xf32>) {
      %scalar = memref.load %r[] : memref<f32>
      %all = memref.alloca() : memref<9xf32>
      linalg.fill ins(%scalar : f32) outs(%all : memref<9xf32>)
      linalg.matvec ins(%a, %x : memref<9x70xf32>, memref<70xf32>) outs(%y : memref<9xf32>)
      linalg.sub ins(%all, %y : memref<9xf32>, memref<9xf32>) outs(%y : memref<9xf32>)
      return
    }""",
    "arith on whole tensors, and a mean over a dynamic K": """
    func.func @f(%a: tensor<5x?xf16>, %b: tensor<?x8xf16>, %c: tensor<5x8xf32>) -> tensor<5x8xf32> {
      %c1 = arith.constant 1 : index
      %wide_a = arith.extf %a : tensor<5x?xf16> to tensor<5x?xf32>
      %wide_b = arith.extf %b : tensor<?x8xf16> to tensor<?x8xf32>
      %sums = linalg.matmul ins(%wide_a, %wide_b : tensor<5x?xf32>, tensor<?x8xf32>)
          outs(%c : tensor<5x8xf32>) -> tensor<5x8xf32>
      %size = tensor.dim %wide_a, %c1 : tensor<5x?xf32>
      %count = arith.index_cast %size : index to i32
      %divisor = arith.sitofp %count : i32 to f32
      %divisors = tensor.splat %divisor : tensor<5x8xf32>
      %means = arith.divf %sums, %divisors : tensor<5x8xf32>
      %zeros = arith.constant dense<0.0> : tensor<5x8xf32>
      %positive = arith.maximumf %means, %zeros : tensor<5x8xf32>
      return %positive : tensor<5x8xf32>
    }""",
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "chip"), list(zip(SAME_AS_UNCOMPILED, CHIPS, strict=True)))
def test_same_as_uncompiled(name, chip):
    module = parsed(SAME_AS_UNCOMPILED[name])
    inputs = simulator.run(module).arguments
    before = simulator.run(module, inputs)
    after = launch(compile_kernel(module, chip), inputs)
    np.testing.assert_equal((after.arguments, after.results), (before.arguments, before.results))


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("linalg.batch_matmul_transpose_b", ("2x5x9xf16", "2x3x9xf16", "2x5x3xf32")),
        ("linalg.vecmat", ("9xi8", "9x5xi8", "5xi32")),
        (
            "linalg.contract indexing_maps = [affine_map<(m, n, k) -> (k, m)>, "
            "affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (n, m)>]",
            ("9x4xbf16", "9x6xbf16", "6x4xf32"),
        ),
    ],
)
def test_named_ops(op, shapes):
    module = parsed(function(op, *shapes))
    before = simulator.run(module)
    after = launch(compile_kernel(module, "gfx942"), before.arguments)
    np.testing.assert_array_equal(after.results[0], before.results[0])


SQUARE = "memref<8x8xf32>"
MATMUL = f"linalg.matmul ins(%a, %b : {SQUARE}, {SQUARE}) outs(%c : {SQUARE})"


def test_a_dynamic_output_must_not_overlap_itself():
    a, b, c = "memref<?x4xf32>", "memref<4x?xf32>", "memref<?x?xf32, strided<[8, 1]>>"
    source = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) return }}"""
    program = compile_kernel(parsed(source), "sm_80")
    assert plan_for(program, (2, 4), (4, 8), (2, 8)).launches[0].grid == (1, 1, 1)
    with pytest.raises(ValueError, match="argument 2 is written, and overlaps itself"):
        plan_for(program, (2, 4), (4, 9), (2, 9))


def test_xdsl_can_read_back_a_vectorized_select():
    module = parsed(next(each for each in SAME_AS_UNCOMPILED.values() if "arith.select" in each))
    ConfigurePass().apply(CONTEXT, module)
    LinalgToGPUPass().apply(CONTEXT, module)
    assert str(parsed(str(module))).count("arith.select") == str(module).count("arith.select") > 0
