"""The convolutions and the quantised matmuls that the benchmarks give to xgpu."""

from collections.abc import Sequence
from typing import NamedTuple


def _tensor(element: str, sizes: Sequence[int | str]) -> str:
    return f"tensor<{'x'.join(map(str, sizes))}x{element}>"


class Convolution(NamedTuple):
    """On square images, padded so that a stride of 1 keeps their size."""

    batch: int
    side: int
    channels: int
    filters: int
    window: int = 3
    stride: int = 1
    dilation: int = 1
    layout: str = "nhwc"
    """The weights are fhwc with nhwc, and fchw with nchw, as PyTorch keeps them."""

    @property
    def padding(self) -> int:
        return self.window // 2 * self.dilation

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of the images, the weights and the result."""
        reach = self.dilation * (self.window - 1) + 1
        side = (self.side + 2 * self.padding - reach) // self.stride + 1
        return [
            self.shape(self.batch, self.side, self.channels),
            self.shape(self.filters, self.window, self.channels),
            self.shape(self.batch, side, self.filters),
        ]

    def shape(self, count: int, side: int, channels: int) -> tuple[int, ...]:
        sizes = {"n": count, "h": side, "w": side, "c": channels}
        return tuple(sizes[each] for each in self.layout)

    def source(self) -> str:
        """In f16, summed in f32."""
        images, weights, result = (_tensor("f16", each) for each in self.shapes)
        padded = _tensor("f16", self.shape(self.batch, self.side + 2 * self.padding, self.channels))
        total, margins = _tensor("f32", self.shapes[2]), list(self.shape(0, self.padding, 0))
        return f"""func.func @convolution(%x: {images}, %w: {weights}) -> {result} {{
  %zero = arith.constant 0.0 : f16
  %padded = tensor.pad %x low{margins} high{margins} {{
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %zero : f16
  }} : {images} to {padded}
  %zeros = arith.constant dense<0.0> : {total}
  %total = linalg.conv_2d_{self.layout}_f{self.layout[1:]}
      {{dilations = dense<{self.dilation}> : vector<2xi64>,
       strides = dense<{self.stride}> : vector<2xi64>}}
      ins(%padded, %w : {padded}, {weights}) outs(%zeros : {total}) -> {total}
  %y = arith.truncf %total : {total} to {result}
  return %y : {result}
}}
"""


def quantised_source(m: int, n: int, k: int, bits: int = 4, group: int = 128) -> str:
    """f16 times unsigned NxK weights, with a scale and a zero point for each group along K.

    A byte has its first weight in its low bits.
    """
    a, packed = _tensor("f16", (m, k)), _tensor("i8", (n, k * bits // 8))
    scales, weights = _tensor("f16", (n, k // group)), _tensor("f16", (n, k))
    total, result = _tensor("f32", (m, n)), _tensor("f16", (m, n))
    columns = (f"k floordiv {8 // bits}", f"k floordiv {group}", f"k floordiv {group}", "k")
    maps = ", ".join(f"affine_map<(n, k) -> (n, {each})>" for each in columns)
    operands = ", ".join(f"affine_map<(m, n, k) -> ({x})>" for x in ("m, k", "n, k", "m, n"))
    return f"""func.func @quantised(%a: {a}, %packed: {packed}, %scales: {scales}, %zeros: {scales})
    -> {result} {{
  %empty = tensor.empty() : {weights}
  %weights = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
      ins(%packed, %scales, %zeros : {packed}, {scales}, {scales}) outs(%empty : {weights}) {{
  ^bb0(%byte: i8, %scale: f16, %zero: f16, %unused: f16):
    %k = linalg.index 1 : index
    %first = affine.apply affine_map<(k) -> (k mod {8 // bits} * {bits})>(%k)
    %shift = arith.index_cast %first : index to i8
    %mask = arith.constant {2**bits - 1} : i8
    %shifted = arith.shrui %byte, %shift : i8
    %code = arith.andi %shifted, %mask : i8
    %number = arith.uitofp %code : i8 to f16
    %centred = arith.subf %number, %zero : f16
    %weight = arith.mulf %centred, %scale : f16
    linalg.yield %weight : f16
  }} -> {weights}
  %start = arith.constant dense<0.0> : {total}
  %total = linalg.matmul indexing_maps = [{operands}]
      ins(%a, %weights : {a}, {weights}) outs(%start : {total}) -> {total}
  %c = arith.truncf %total : {total} to {result}
  return %c : {result}
}}
"""
