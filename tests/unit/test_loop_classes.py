"""Which structured ops are contractions or convolutions, and what each of their loops is."""

import pytest
from linalg_sources import function, generic, parsed, views

from xgpu.analysis.contraction import ContractionDims, as_contraction
from xgpu.analysis.convolution import ConvolutionDims, as_convolution

PRODUCT_SUM = "%p = arith.mulf %a, %b : f32  %y = arith.addf %c, %p : f32"


def view(head, *shapes, body=None):
    tail = body and f"{{ ^bb0(%a: f32, %b: f32, %c: f32): {body} linalg.yield %y : f32 }}"
    (only,) = views(parsed(function(head, *shapes, tail=tail or "")))
    return only


def test_contraction_classes():
    head = generic("kpbnmq", ["m, k, b, q", "n, b, k", "b, m, n, p"], "kq")
    op = view(head, "2x3x4x7xf32", "5x4x3xf32", "4x2x5x6xf32", body=PRODUCT_SUM)
    assert as_contraction(op) == ContractionDims(batch=(2,), m=(4,), n=(3,), k=(0,))
    assert op.extents == (3, 6, 4, 5, 2, 7)


@pytest.mark.parametrize(
    ("body", "is_contraction"),
    [
        ("%p = arith.mulf %b, %a : f32  %y = arith.addf %p, %c : f32", True),
        ("%p = arith.mulf %a, %a : f32  %y = arith.addf %c, %p : f32", False),
        ("%p = arith.mulf %a, %c : f32  %y = arith.addf %b, %p : f32", False),
        ("%p = arith.mulf %a, %b : f32  %y = arith.maximumf %c, %p : f32", False),
        ("%p = arith.mulf %a, %b : f32  %y = arith.addf %p, %p : f32", False),
        ("%y = arith.addf %c, %c : f32", False),
        ("%y = arith.negf %c : f32", False),
    ],
)
def test_contraction_bodies(body, is_contraction):
    op = view(generic("mnk", ["m, k", "k, n", "m, n"], "k"), *["4x4xf32"] * 3, body=body)
    assert (as_contraction(op) is not None) == is_contraction


def test_the_inputs_may_be_cast():
    assert as_contraction(view("linalg.dot", "4xi8", "4xbf16", "f16")) is not None


def test_convolution_classes():
    steps = "{strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 3]> : tensor<2xi64>}"
    shapes = "1x9x10x2x3xf32", "2x5x3x3x3xf32", "1x4x4x2x5xf32"
    op = view(f"linalg.conv_2d_nhwgc_gfhwc {steps}", *shapes)
    assert as_contraction(op) is None
    assert as_convolution(op) == ConvolutionDims(
        batch=(0,),
        image=(1, 2),
        out_channel=(4,),
        depth=(3,),
        window=(5, 6),
        in_channel=(7,),
        strides=(2, 1),
        dilations=(1, 3),
    )


@pytest.mark.parametrize("image", ["x + w, x", "x + w + 1, c", "x floordiv 2 + w, c"])
def test_images_that_no_convolution_has(image):
    head = generic("xwc", [image, "w, c", "x"], "wc")
    assert as_convolution(view(head, "9x4xf32", "3x4xf32", "4xf32", body=PRODUCT_SUM)) is None
