"""The pass `xgpu-compile`."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import gpu
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.analysis.linalg.programs import (
    dispatch_functions,
    has_element_work,
    is_launch,
    programs_in,
)
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.compilation.kernel_passes import kernel_passes
from xgpu.conversions.lower_affine import LowerAffinePass
from xgpu.conversions.tile_preparation import tile_preparation
from xgpu.conversions.to_llvm import LoweringPipeline
from xgpu.dialects.gpu import is_kernel
from xgpu.hardware.chips import Chip, Vendor
from xgpu.host.checking import has_dynamic_layout
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.scoped import deep_recursion


@dataclass(frozen=True, kw_only=True)
class CompilePipeline(ModulePass):
    """Takes a module to kernels that `-t ptx` or `-t amdgcn` can print.

    A program of `linalg` ops goes through the passes of `xgpu-linalg-to-gpu`, and kernels that the
    module has already are prepared. Then come `xgpu-async-copies` if the chip has them,
    `xgpu-prefetch`, `xgpu-pad-workgroup-memory`, `xgpu-pack-workgroup-memory`,
    `convert-vector-to-gpu`, `xgpu-lower-affine` and the lowering for the chip's vendor.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    - `index-bitwidth`: 32 or 64. The default is 32 for kernels that are made of `linalg` ops and
      for tile kernels whose indices are proved to fit, unless a static size needs more. Otherwise
      it is 64.
    """

    name = "xgpu-compile"

    chip: str = "sm_80"
    allow_tf32: bool = False
    index_bitwidth: int | None = None

    @deep_recursion
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in self.steps(op):
            step.apply(ctx, op)

    def steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        """Apply each pass to the module before taking the next, which may depend on the result."""
        chip = chip_option(module, self.chip)
        if self.index_bitwidth not in (None, 32, 64):
            message = f"the index bitwidth must be 32 or 64, not {self.index_bitwidth}"
            raise LocatedError.at(module, message)
        if any(op.dialect_name() == "index" for op in module.walk()):
            from xgpu.transforms.index_to_arith import ConvertIndexToArithPass

            yield ConvertIndexToArithPass(index_bitwidth=self.index_bitwidth or 64)
        has_own_kernels = any(is_launch(op) or is_kernel(op) for op in module.walk())
        # Each kind of input takes a while to import the passes of, and few need both.
        if not has_own_kernels or programs_in(module) or dispatch_functions(module):
            from xgpu.conversions.linalg_to_gpu import tiling_passes

            yield from tiling_passes(module, chip, self.allow_tf32)
        if has_own_kernels or has_element_work(module):
            from xgpu.conversions.compilation.user_kernels import user_kernel_passes

            yield from user_kernel_passes(chip)
        if tile_kernels(ValueFlow(module)):
            yield from tile_preparation(chip, self.allow_tf32)
        needed = yield from kernel_passes(module, chip, self.allow_tf32)
        yield LowerAffinePass(sequential=True)
        launches = (op for op in module.walk() if isinstance(op, gpu.LaunchFuncOp))
        types = (type for launch in launches for type in launch.kernelOperands.types)
        is_bare = not any(map(has_dynamic_layout, types))
        yield lowering_for(chip, self.index_bitwidth or needed, bare_pointers=is_bare)


def lowering_for(chip: Chip, bitwidth: int, *, bare_pointers: bool) -> LoweringPipeline:
    options = {"index_bitwidth": bitwidth, "kernel_bare_ptr_calling_convention": bare_pointers}
    # Each vendor's dialects take a while to import.
    if chip.vendor is Vendor.NVIDIA:
        from xgpu.conversions.gpu_to_nvvm import GPULowerToNVVMPipeline

        return GPULowerToNVVMPipeline(cubin_chip=chip.name, **options)
    from xgpu.conversions.gpu_to_rocdl import GPULowerToROCDLPipeline

    return GPULowerToROCDLPipeline(chip=chip.name, **options)
