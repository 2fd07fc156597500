"""Programs of any size, for the benchmark of whole programs."""

from collections.abc import Iterable
from itertools import cycle, pairwise

_ROWS = 64
_MAPS = """#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
"""


def _tensor(*shape: int, element: str = "f16") -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def layers(widths: Iterable[int]) -> str:
    """Each is a linear layer with its own weights, a tanh, and a division by the row's norm."""
    widths = list(widths)
    sizes = list(enumerate(pairwise([widths[0], *widths])))
    parameters = [f"%x0: {_tensor(_ROWS, widths[0])}"]
    parameters += [f"%w{n}: {_tensor(k, m)}, %b{n}: {_tensor(m)}" for n, (k, m) in sizes]
    body = "".join(_layer(n, k, m) for n, (k, m) in sizes)
    return _function(parameters, body, len(widths), _tensor(_ROWS, widths[-1]))


def _layer(n: int, inputs: int, outputs: int) -> str:
    x, w, b = _tensor(_ROWS, inputs), _tensor(inputs, outputs), _tensor(outputs)
    y, wide = _tensor(_ROWS, outputs), _tensor(_ROWS, outputs, element="f32")
    norms = _tensor(_ROWS, element="f32")
    return f"""
  %wide{n} = tensor.empty() : {wide}
  %zeros{n} = linalg.fill ins(%zero : f32) outs(%wide{n} : {wide}) -> {wide}
  %product{n} = linalg.matmul ins(%x{n}, %w{n} : {x}, {w}) outs(%zeros{n} : {wide}) -> {wide}
  %active{n} = linalg.generic {{indexing_maps = [#all, #column, #all],
      iterator_types = ["parallel", "parallel"]}}
      ins(%product{n}, %b{n} : {wide}, {b}) outs(%wide{n} : {wide}) {{
  ^bb0(%p: f32, %b: f16, %out: f32):
    %bias = arith.extf %b : f16 to f32
    %sum = arith.addf %p, %bias : f32
    %tanh = math.tanh %sum : f32
    linalg.yield %tanh : f32
  }} -> {wide}
  %rows{n} = tensor.empty() : {norms}
  %start{n} = linalg.fill ins(%zero : f32) outs(%rows{n} : {norms}) -> {norms}
  %squares{n} = linalg.generic {{indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}}
      ins(%active{n} : {wide}) outs(%start{n} : {norms}) {{
  ^bb0(%a: f32, %acc: f32):
    %square = arith.mulf %a, %a : f32
    %sum = arith.addf %acc, %square : f32
    linalg.yield %sum : f32
  }} -> {norms}
  %y{n} = tensor.empty() : {y}
  %x{n + 1} = linalg.generic {{indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}}
      ins(%active{n}, %squares{n} : {wide}, {norms}) outs(%y{n} : {y}) {{
  ^bb0(%a: f32, %squares: f32, %out: f16):
    %scale = math.rsqrt %squares : f32
    %scaled = arith.mulf %a, %scale : f32
    %narrow = arith.truncf %scaled : f32 to f16
    linalg.yield %narrow : f16
  }} -> {y}"""


def elementwise_chain(count: int) -> str:
    """Each op takes the result of the last, and a constant that no other op has."""
    type = _tensor(_ROWS, 256, element="f32")
    body = f"\n  %empty = tensor.empty() : {type}"
    for n, kind in zip(range(count), cycle(("addf", "mulf", "subf")), strict=False):
        body += f"""
  %x{n + 1} = linalg.generic {{indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel"]}} ins(%x{n} : {type}) outs(%empty : {type}) {{
  ^bb0(%in: f32, %out: f32):
    %constant = arith.constant {1 + n / 8192} : f32
    %new = arith.{kind} %in, %constant : f32
    linalg.yield %new : f32
  }} -> {type}"""
    return _function([f"%x0: {type}"], body, count, type)


def _function(parameters: list[str], body: str, last: int, type: str) -> str:
    return f"""{_MAPS}func.func @main({", ".join(parameters)}) -> {type} {{
  %zero = arith.constant 0.0 : f32{body}
  return %x{last} : {type}
}}
"""
