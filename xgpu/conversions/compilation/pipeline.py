"""The pass `xgpu-compile`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import IndexType, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xgpu.analysis.fusion import FusedContraction, fuse
from xgpu.analysis.fusion.model import Computed, Term
from xgpu.conversions.compilation.kernel import check_size, fits
from xgpu.conversions.linalg_to_gpu import LinalgToGPUPass
from xgpu.conversions.lower_affine import LowerAffinePass
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.conversions.vector_to_gpu.matmul import INSTRUCTION_ATTRIBUTE
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.pipelining import AsyncCopiesPass, PrefetchPass
from xgpu.transforms.planning import ConfigurePass, kernel_functions
from xgpu.transforms.workgroup_memory import PackWorkgroupMemoryPass, PadWorkgroupMemoryPass
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError


@dataclass(frozen=True, kw_only=True)
class CompilePipeline(ModulePass):
    """Takes each function with a contraction to a kernel that `-t ptx` or `-t amdgcn` can print.

    It runs `xgpu-configure`, `xgpu-linalg-to-gpu`, `xgpu-async-copies` if the chip has them,
    `xgpu-prefetch`, `xgpu-pad-workgroup-memory`, `xgpu-pack-workgroup-memory`,
    `convert-vector-to-gpu`, `xgpu-lower-affine`, and the lowering for the chip's vendor.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    - `index-bitwidth`: 32 or 64. The default is 32 unless a static shape needs more, or a fused op
      computes an `index`.
    """

    name = "xgpu-compile"

    chip: str = "sm_80"
    allow_tf32: bool = False
    index_bitwidth: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in self.steps(op):
            step.apply(ctx, op)

    def steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        """Apply each pass to the module before taking the next, which may depend on the result."""
        chip = chip_option(module, self.chip)
        yield ConfigurePass(chip=self.chip, allow_tf32=self.allow_tf32)
        bitwidth = max(self.bitwidth_for(fuse(function)) for function in kernel_functions(module))
        yield LinalgToGPUPass(chip=self.chip, allow_tf32=self.allow_tf32)
        if chip.has_async_copy:
            yield AsyncCopiesPass()
        yield PrefetchPass()
        yield PadWorkgroupMemoryPass(chip=self.chip)
        yield PackWorkgroupMemoryPass(chip=self.chip)
        if _on_matrix_units(module):
            yield _ConvertMatrixKernels(
                use_nvgpu=chip.vendor is Vendor.NVIDIA,
                chip=self.chip,
                allow_tf32=self.allow_tf32,
                remarks=False,
                strict=True,
            )
        # The lowering would do this on a copy of the kernel.
        yield LowerAffinePass(sequential=True)
        yield _lowering(chip, bitwidth)

    def bitwidth_for(self, fused: FusedContraction) -> int:
        """Of the kernel's indices. Dynamic extents are checked at each launch."""
        if self.index_bitwidth not in (None, 32, 64):
            message = f"the index bitwidth must be 32 or 64, not {self.index_bitwidth}"
            raise LocatedError.at(fused.function, message)
        shapes = {access.buffer: access.type.get_shape() for access in fused.accesses()}
        is_small = all(fits(buffer, shape, 32) for buffer, shape in shapes.items())
        is_narrow = is_small and not any(map(_may_be_a_wide_index, fused.terms))
        bitwidth = self.index_bitwidth or (32 if is_narrow else 64)
        try:
            for buffer, shape in shapes.items():
                check_size(buffer, shape, bitwidth)
        except ValueError as error:
            raise LocatedError.at(fused.op, str(error)) from None
        return bitwidth


@dataclass(frozen=True)
class _ConvertMatrixKernels(ConvertVectorToGPUPass):
    """Passes over the other kernels, whose contractions belong to single threads."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for container in _on_matrix_units(op):
            super().apply(ctx, cast(ModuleOp, container))


def _may_be_a_wide_index(term: Term) -> bool:
    """Positions, sizes and arguments are checked against the width; what an op makes is not."""
    if not (isinstance(term, Computed) and isinstance(term.op.result_types[0], IndexType)):
        return False
    constant = integer_constant(term.op.results[0])
    return constant is None or not 0 <= constant < 2**31


def _on_matrix_units(module: ModuleOp) -> list[Operation]:
    return [
        op for op in module.ops if any(INSTRUCTION_ATTRIBUTE in x.attributes for x in op.walk())
    ]


def _lowering(chip: Chip, bitwidth: int) -> ModulePass:
    options = {"index_bitwidth": bitwidth, "kernel_bare_ptr_calling_convention": True}
    # Each vendor's dialects take a while to import.
    if chip.vendor is Vendor.NVIDIA:
        from xgpu.conversions.gpu_to_nvvm import GPULowerToNVVMPipeline

        return GPULowerToNVVMPipeline(cubin_chip=chip.name, **options)
    from xgpu.conversions.gpu_to_rocdl import GPULowerToROCDLPipeline

    return GPULowerToROCDLPipeline(chip=chip.name, **options)
