"""Finds the functions that become kernels, and states each one's product in plain numbers."""

from collections.abc import Sequence
from math import gcd, prod

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from xgpu.analysis.fusion import SUPPORTED, Factor, FusedContraction
from xgpu.analysis.fusion.model import bytes_of
from xgpu.dialects.linalg import StructuredView
from xgpu.hardware.tiling import ASSUMED_EXTENT, Operand, Problem
from xgpu.transforms.configuration.dispatch import dispatch_functions
from xgpu.xdsl_extras.diagnostics import LocatedError

_ASSUMED_BATCH = 8


def kernel_functions(module: ModuleOp) -> list[FuncOp]:
    return with_contractions(list(dispatch_functions(module)), module)


def with_contractions(functions: Sequence[FuncOp], module: ModuleOp) -> list[FuncOp]:
    """Those with a linalg op that reduces. There is at least one."""
    found = [
        function
        for function in functions
        if any((view := StructuredView.of(op)) and view.reduction_loops for op in function.walk())
    ]
    if not found:
        raise LocatedError.at([*functions, module][0], f"there is no contraction; {SUPPORTED}")
    return found


def is_matrix_product(fused: FusedContraction) -> bool:
    return all(loop is not None and fused.extents[loop] != 1 for loop in (fused.m, fused.n))


def vector_loop(fused: FusedContraction) -> int | None:
    """The loop along the result of a matrix-vector product."""
    loops = (fused.n, fused.m, *reversed(fused.parallel))
    return next((loop for loop in loops if loop is not None and fused.extents[loop] != 1), None)


def problem_of(fused: FusedContraction, m: int | None, n: int | None) -> Problem:
    """With these loops as M and N. The operand on the right is one that has N."""

    def extent(loop: int | None, assumed: int = ASSUMED_EXTENT) -> int:
        known = 1 if loop is None else fused.extents[loop]
        return assumed if known is None else known

    def operand(factor: Factor, side: int | None) -> Operand:
        access, size = factor.access, bytes_of(factor.access.element)
        inner = access.innermost([fused.k] if side is None else [fused.k, side])
        width = gcd(access.widest(inner), fused.extents[inner] or 0)
        piece = access.widest(inner) if access.is_row_major else width
        return Operand(factor.type_name, size, inner == fused.k, width * size, piece * size)

    lhs, rhs = (fused.lhs, fused.rhs) if n in fused.rhs.access.loops else (fused.rhs, fused.lhs)
    batch = prod(extent(loop, _ASSUMED_BATCH) for loop in fused.parallel if loop not in (m, n))
    is_empty = any(fused.extents[loop] == 0 for loop in fused.reductions)
    return Problem(
        batch,
        extent(m),
        extent(n),
        0 if is_empty else extent(fused.k),
        operand(lhs, m),
        operand(rhs, n),
        str(fused.accumulator),
    )
