"""Lowers the `affine` dialect to `arith`, `scf`, `memref` and `vector`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.conversions.lower_affine.patterns import lower_affine

__all__ = ["LowerAffinePass", "lower_affine"]


@dataclass(frozen=True, kw_only=True)
class LowerAffinePass(ModulePass):
    """Replaces affine ops with `arith`, `scf`, `memref` and `vector` ops.

    `floordiv`, `ceildiv` and `mod` are right for negative operands. They become shifts and masks
    for powers of two, and unsigned divisions where the operands cannot be negative.
    `xgpu-opt` also knows the pass as `--lower-affine`.

    Options:
    - `sequential`: lower `affine.parallel` to nested `scf.for` loops, not to `scf.parallel`.
    """

    name = "xgpu-lower-affine"

    sequential: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower_affine(op, sequential=self.sequential)
