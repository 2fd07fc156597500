"""Lowers the kernels of a module to the llvm and rocdl dialects."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.conversions.gpu_to_rocdl.backend import ROCDLBackend
from xgpu.conversions.to_llvm import LoweringPipeline, Options, lower_gpu_modules
from xgpu.dialects.rocdl import ROCDLTargetAttr
from xgpu.hardware.chips import Vendor
from xgpu.transforms.chip_option import chip_option

__all__ = ["ConvertGPUToROCDLPass", "GPULowerToROCDLPipeline"]


@dataclass(frozen=True, kw_only=True)
class ConvertGPUToROCDLPass(ModulePass):
    """Lowers everything inside each `gpu.module` to the llvm and rocdl dialects.

    Math functions become calls into AMD's OCML library. An op that cannot be lowered is an
    error, and then nothing is changed.

    Options:
    - `chipset`: the chip, such as `gfx942`. It gives the matrix instructions and the size of a
      subgroup, and is recorded as the modules' `#rocdl.target`. By default it is the chip of that
      target; with neither, there are no matrix instructions and a subgroup has 64 lanes.
    - `index-bitwidth`: 32, or 64 (the default, also written 0).
    - `use-bare-ptr-memref-call-conv`: pass each memref as one pointer. Shapes must be static.
    - `decompose-shuffles`: shuffle any payload as 32-bit words (the default). If false, only
      32-bit scalars can be shuffled.
    - `runtime`: mlir-opt's, which changes nothing here, since `gpu.printf` is not lowered.
    """

    name = "convert-gpu-to-rocdl"

    chipset: str | None = None
    index_bitwidth: int = 0
    use_bare_ptr_memref_call_conv: bool = False
    decompose_shuffles: bool = True
    runtime: str = "unknown"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        name = self.chipset or ROCDLTargetAttr.only_chip(op.walk(), "chipset")
        chip = None if name is None else chip_option(op, name, Vendor.AMD)
        bare_pointers = self.use_bare_ptr_memref_call_conv
        options = Options(self.index_bitwidth or 64, bare_pointers, self.decompose_shuffles)
        recorded = {target.chip for each in op.walk() for target in ROCDLTargetAttr.all_on(each)}
        target = None if name is None or recorded == {name} else ROCDLTargetAttr.for_chip(name)
        lower_gpu_modules(op, ROCDLBackend(chip), options, target)


@dataclass(frozen=True, kw_only=True)
class GPULowerToROCDLPipeline(LoweringPipeline):
    """Takes the kernels of a module to where `-t amdgcn` and `-t llvm-ir` can print them.

    It outlines each `gpu.launch`, lowers each `gpu.module` with math functions inline, and
    records the chip on it. Host code stays as it is.

    Options:
    - `chip`: the chip, `gfx942` by default.
    - `index-bitwidth`: 32 or 64 (the default). 32 is faster, and a kernel then traps if it is
      given a buffer of 2^31 elements or more.
    - `kernel-bare-ptr-calling-convention`: a kernel takes one pointer for each memref and,
      after all other arguments, the dynamic extents of the memrefs in order.
    """

    name = "gpu-lower-to-rocdl-pipeline"

    chip: str = "gfx942"

    def backend_and_target(self, op: ModuleOp) -> tuple[ROCDLBackend, ROCDLTargetAttr]:
        chip = chip_option(op, self.chip, Vendor.AMD)
        return ROCDLBackend(chip), ROCDLTargetAttr.for_chip(chip.name)
