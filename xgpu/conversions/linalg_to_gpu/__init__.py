"""The pass `xgpu-linalg-to-gpu`.

`functions` makes the kernel, and `host` its launch. The kernel's body is `tiled` or `reduction`;
both take their tile from `grid`, walk K as `phases` says, and end in `epilogue`.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.analysis.fusion import fuse
from xgpu.conversions.linalg_to_gpu.functions import replace_functions
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.planning import kernel_functions, read_plan

__all__ = ["LinalgToGPUPass"]


@dataclass(frozen=True, kw_only=True)
class LinalgToGPUPass(ModulePass):
    """Turns each configured function with a contraction into a `gpu.func` and its launch.

    The kernel copies tiles into workgroup memory, multiplies them with `vector.contract`, and
    applies the fused elementwise ops to the sums. Its main loop is marked with `xgpu.stages` for
    the pipelining passes. The function that launches it has the source's signature, with a memref
    for each tensor. It asserts that dynamic sizes agree, and allocates the results.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    """

    name = "xgpu-linalg-to-gpu"

    chip: str = "sm_80"
    allow_tf32: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        contractions = map(fuse, kernel_functions(op))
        planned = [(fused, read_plan(fused, chip, self.allow_tf32)) for fused in contractions]
        replace_functions(op, planned, chip)
