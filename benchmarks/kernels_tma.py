"""The peer on Hopper: a Triton matmul in bf16 that moves its tiles by TMA."""

import os
from typing import Any

import triton
import triton.language as tl
from kernels_tma_tilings import TmaTiling
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel
from triton.tools.tensor_descriptor import TensorDescriptor

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")


@triton.jit
def _tile(
    a,
    b,
    c,
    number,
    m,
    n,
    k,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
    is_transposed: tl.constexpr,
):
    # Eight rows of tiles take turns, which keeps their operands in L2.
    down, across = tl.cdiv(m, rows), tl.cdiv(n, columns)
    row, column = tl.swizzle2d(number // across, number % across, down, across, 8)
    top, left = row * rows, column * columns
    total = tl.zeros((rows, columns), tl.float32)
    for step in range(tl.cdiv(k, depth)):
        x = a.load([top, step * depth])
        y = b.load([left, step * depth]).T if is_transposed else b.load([step * depth, left])
        total = tl.dot(x, y, total)
    c.store([top, left], total.to(tl.bfloat16))


@triton.jit
def matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
    is_transposed: tl.constexpr,
    kind: tl.constexpr,
):
    first, tiles = tl.program_id(0), tl.cdiv(m, rows) * tl.cdiv(n, columns)
    if kind == "plain":
        _tile(a, b, c, first, m, n, k, rows, columns, depth, is_transposed)
    elif kind == "persistent":
        for number in tl.range(first, tiles, tl.num_programs(0), flatten=True):
            _tile(a, b, c, number, m, n, k, rows, columns, depth, is_transposed)
    else:
        # Triton halves the boxes for its two consumers, which it cannot do to the host's maps.
        x = tl.make_tensor_descriptor(a, [m, k], [k, 1], [rows, depth])
        if is_transposed:
            y = tl.make_tensor_descriptor(b, [n, k], [k, 1], [columns, depth])
        else:
            y = tl.make_tensor_descriptor(b, [k, n], [n, 1], [depth, columns])
        z = tl.make_tensor_descriptor(c, [m, n], [n, 1], [rows, columns])
        for number in tl.range(first, tiles, tl.num_programs(0), warp_specialize=True):
            _tile(x, y, z, number, m, n, k, rows, columns, depth, is_transposed)


def _boxes(tiling: TmaTiling, is_transposed: bool) -> list[list[int]]:
    m, n, k = tiling[:3]
    return [[m, k], [n, k] if is_transposed else [k, n], [m, n]]


def _constants(tiling: TmaTiling, is_transposed: bool) -> dict[str, Any]:
    sizes = {"rows": tiling.m, "columns": tiling.n, "depth": tiling.k}
    return sizes | {"is_transposed": is_transposed, "kind": tiling.kind}


def launch(tiling: TmaTiling, is_transposed: bool, a: Any, b: Any, c: Any) -> None:
    """On PyTorch's tensors."""
    import torch

    (m, n), k = c.shape, a.shape[1]
    grid = triton.cdiv(m, tiling.m) * triton.cdiv(n, tiling.n)
    if tiling.kind != "plain":
        grid = min(grid, torch.cuda.get_device_properties(c.device).multi_processor_count)
    if tiling.kind == "specialised":
        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=c.device))
        arrays = a, b, c
    else:
        arrays = map(TensorDescriptor.from_tensor, (a, b, c), _boxes(tiling, is_transposed))
    options = {"num_warps": tiling.warps, "num_stages": tiling.stages}
    matmul[(grid,)](*arrays, m, n, k, **_constants(tiling, is_transposed), **options)


def compile_matmul(tiling: TmaTiling, is_transposed: bool = False) -> CompiledKernel:
    """For sm_90, with no GPU present, as `launch` does for sizes that are multiples of 16."""
    boxes, constants = _boxes(tiling, is_transposed), _constants(tiling, is_transposed)
    has_pointers = tiling.kind == "specialised"
    types = ("*bf16" if has_pointers else f"tensordesc<bf16{box}>" for box in boxes)
    signature = dict(zip("abc", types, strict=True))
    signature |= dict.fromkeys("mnk", "i32") | dict.fromkeys(constants, "constexpr")
    facts = {(place,): [["tt.divisibility", 16]] for place in range(0 if has_pointers else 3, 6)}
    options = {"num_warps": tiling.warps, "num_stages": tiling.stages}
    source = ASTSource(matmul, signature, constants, facts)
    return triton.compile(source, GPUTarget("cuda", 90, 32), options)
