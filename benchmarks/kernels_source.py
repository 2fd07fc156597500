"""The matmuls that the kernel benchmarks give to xgpu."""

import re
from pathlib import Path

_TILE_MATMUL = Path(__file__).parents[1] / "examples/tile_matmul.mlir"


def matmul_source(m: int | str, n: int | str, k: int | str, element: str = "f16") -> str:
    """C = A x B in f32. A size may be "?"."""
    a, b, c = f"memref<{m}x{k}x{element}>", f"memref<{k}x{n}x{element}>", f"memref<{m}x{n}xf32>"
    return f"""func.func @matmul(%a: {a}, %b: {b}, %c: {c}) {{
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : {c})
  linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
  return
}}
"""


def tile_matmul_source(
    size: int | str = 4096, tile: tuple[int, int, int] = (256, 128, 64), element: str = "f16"
) -> str:
    """The example of a tile kernel, with another size, tile or element type."""
    m, n, k = tile
    changes = {
        "4096x4096": f"{size}x{size}",
        "f16": element,
        "%tile_m = arith.constant 256": f"%tile_m = arith.constant {m}",
        "%tile_n = arith.constant 128": f"%tile_n = arith.constant {n}",
        "%tile_k = arith.constant 64": f"%tile_k = arith.constant {k}",
        "<256x64x": f"<{m}x{k}x",
        "<64x128x": f"<{k}x{n}x",
        "<256x128x": f"<{m}x{n}x",
    }
    return re.sub("|".join(changes), lambda found: changes[found[0]], _TILE_MATMUL.read_text())


def linear_source(m: int, n: int, k: int, is_transposed: bool = False) -> str:
    """A x B in bf16, summed in f32. A transposed B is NxK."""
    a, c, total = f"tensor<{m}x{k}xbf16>", f"tensor<{m}x{n}xbf16>", f"tensor<{m}x{n}xf32>"
    b = f"tensor<{n}x{k}xbf16>" if is_transposed else f"tensor<{k}x{n}xbf16>"
    loops = ("m, k", "n, k" if is_transposed else "k, n", "m, n")
    maps = ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in loops)
    return f"""func.func @matmul(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant dense<0.0> : {total}
  %total = linalg.matmul indexing_maps = [{maps}]
      ins(%a, %b : {a}, {b}) outs(%zero : {total}) -> {total}
  %c = arith.truncf %total : {total} to {c}
  return %c : {c}
}}
"""
