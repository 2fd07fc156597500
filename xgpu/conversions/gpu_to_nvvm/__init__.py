"""Lowers the kernels of a module to the llvm and nvvm dialects."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.passes import ModulePass

from xgpu.conversions.gpu_to_nvvm.backend import NVVMBackend
from xgpu.conversions.to_llvm import LoweringPipeline, Options, lower_gpu_modules
from xgpu.dialects.nvvm import NVVMTargetAttr
from xgpu.hardware.chips import Vendor
from xgpu.transforms.chip_option import chip_option
from xgpu.xdsl_extras.diagnostics import LocatedError

__all__ = ["ConvertGPUToNVVMPass", "GPULowerToNVVMPipeline"]

_TRIPLE = "nvptx64-nvidia-cuda"
_FORMATS = ("fatbin", "fatbinary", "bin", "binary", "isa", "assembly", "llvm", "offloading")


@dataclass(frozen=True, kw_only=True)
class ConvertGPUToNVVMPass(ModulePass):
    """Lowers everything inside each `gpu.module` to the llvm and nvvm dialects.

    Math functions become calls into NVIDIA's libdevice. An op that cannot be lowered is an
    error, and then nothing is changed.

    Options:
    - `chipset`: refuse the instructions that this chip lacks, such as `sm_75`.
    - `index-bitwidth`: 32, or 64 (the default, also written 0).
    - `use-bare-ptr-memref-call-conv`: pass each memref as one pointer. Shapes must be static.
    - `has-redux` and `allow-pattern-rollback`: mlir-opt's, which change nothing here.
    """

    name = "convert-gpu-to-nvvm"

    chipset: str | None = None
    index_bitwidth: int = 0
    use_bare_ptr_memref_call_conv: bool = False
    has_redux: bool = False
    allow_pattern_rollback: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = None if self.chipset is None else chip_option(op, self.chipset, Vendor.NVIDIA)
        options = Options(self.index_bitwidth or 64, self.use_bare_ptr_memref_call_conv)
        lower_gpu_modules(op, NVVMBackend(chip), options)


@dataclass(frozen=True, kw_only=True)
class GPULowerToNVVMPipeline(LoweringPipeline):
    """Takes the kernels of a module to where `-t ptx` and `-t llvm-ir` can print them.

    It outlines each `gpu.launch`, lowers each `gpu.module` with math functions inline, and
    records the chip on it. Host code stays as it is.

    Options:
    - `cubin-chip`: the chip, `sm_80` by default.
    - `index-bitwidth`: 32 or 64 (the default). 32 is faster, and a kernel then traps if it is
      given a buffer of 2^31 elements or more.
    - `kernel-bare-ptr-calling-convention`: a kernel takes one pointer for each memref and,
      after all other arguments, the dynamic extents of the memrefs in order.
    - `cubin-features`: `+ptx83` asks `-t ptx` for at least that version of PTX.
    - `opt-level`: 0 to 3. It is recorded on the target for other tools. xgpu always optimises.
    - `cubin-format`, `cubin-triple`, `ptxas-cmd-options`, `host-bare-ptr-calling-convention` and
      `allow-pattern-rollback`: mlir-opt's, which change nothing here. The pass leaves IR whatever
      the format is, and `-t` says what to print.
    """

    name = "gpu-lower-to-nvvm-pipeline"

    cubin_chip: str = "sm_80"
    cubin_features: str | None = None
    opt_level: int | None = None
    cubin_format: str = "fatbin"
    cubin_triple: str = _TRIPLE
    ptxas_cmd_options: str = ""
    host_bare_ptr_calling_convention: bool = False
    allow_pattern_rollback: bool = True

    def backend_and_target(self, op: ModuleOp) -> tuple[NVVMBackend, NVVMTargetAttr]:
        chip = chip_option(op, self.cubin_chip, Vendor.NVIDIA)
        for option, value, allowed in (
            ("opt-level", self.opt_level or 0, range(4)),
            ("cubin-format", self.cubin_format, _FORMATS),
            ("cubin-triple", self.cubin_triple, [_TRIPLE]),
        ):
            if value not in allowed:
                choices = " or ".join(map(str, allowed))
                raise LocatedError.at(op, f"{option} must be {choices}, not '{value}'")
        features = StringAttr(self.cubin_features) if self.cubin_features else None
        level = None if self.opt_level is None else IntegerAttr(self.opt_level, i64)
        return NVVMBackend(chip), NVVMTargetAttr.for_chip(chip.name, features=features, O=level)
