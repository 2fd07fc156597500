"""The pass `xgpu-compile`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import gpu
from xdsl.dialects.builtin import IndexType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.fusion import FusedContraction, fuse
from xgpu.analysis.fusion.model import Computed, Term
from xgpu.conversions.compilation.entry import has_contraction, launching_functions, reachable
from xgpu.conversions.linalg_to_gpu import LinalgToGPUPass
from xgpu.conversions.lower_affine import LowerAffinePass
from xgpu.conversions.to_llvm import LoweringPipeline
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.dialects.tile import INSTRUCTION
from xgpu.hardware.chips import Chip, Vendor
from xgpu.host.checking import has_dynamic_layout
from xgpu.host.schedule import has_narrow_indices
from xgpu.host.views import Layout
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.pipelining import AsyncCopiesPass, PrefetchPass
from xgpu.transforms.planning import ConfigurePass, kernel_functions
from xgpu.transforms.workgroup_memory import PackWorkgroupMemoryPass, PadWorkgroupMemoryPass
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError


@dataclass(frozen=True, kw_only=True)
class CompilePipeline(ModulePass):
    """Takes a module to kernels that `-t ptx` or `-t amdgcn` can print.

    For a function with a contraction it runs `xgpu-configure`, `xgpu-linalg-to-gpu`,
    `xgpu-async-copies` if the chip has them, `xgpu-prefetch`, `xgpu-pad-workgroup-memory`,
    `xgpu-pack-workgroup-memory` and `convert-vector-to-gpu`. For a function that launches its own
    kernels, it prepares, converts and outlines those. Both end with `xgpu-lower-affine` and the
    lowering for the chip's vendor.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    - `index-bitwidth`: 32 or 64. The default is 64 for a function's own kernels, but 32 for tile
      kernels whose indices are proved to fit. For a contraction it is 32, unless a static shape
      needs more or a fused op computes an `index`.
    """

    name = "xgpu-compile"

    chip: str = "sm_80"
    allow_tf32: bool = False
    index_bitwidth: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [each for each in op.ops if isinstance(each, FuncOp)]
        theirs = reachable(launching_functions(functions))
        if not theirs:
            _apply(ctx, self.contraction_steps, op)
            return
        # Neither kind of function may go through the other's passes.
        apart = [each for each in functions if each not in theirs and has_contraction(each)]
        for each in apart:
            each.detach()
        _apply(ctx, self.own_kernel_steps, op)
        if apart:
            _apply(ctx, self.contraction_steps, contractions := ModuleOp(apart))
            Rewriter.inline_block(contractions.body.block, InsertPoint.at_end(op.body.block))

    def own_kernel_steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        """Apply each pass to the module before taking the next, which may depend on the result."""
        # They take a while to import, and a contraction needs none of them.
        from xgpu.conversions.compilation.user_kernels import user_kernel_passes

        chip, asked = chip_option(module, self.chip), self._asked_bitwidth(module)
        needed = yield from user_kernel_passes(module, chip, self.allow_tf32)
        yield LowerAffinePass(sequential=True)
        launches = (op for op in module.walk() if isinstance(op, gpu.LaunchFuncOp))
        types = (type for launch in launches for type in launch.kernelOperands.types)
        yield lowering_for(
            chip, asked or needed, bare_pointers=not any(map(has_dynamic_layout, types))
        )

    def contraction_steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        """As `own_kernel_steps`."""
        chip = chip_option(module, self.chip)
        yield ConfigurePass(chip=self.chip, allow_tf32=self.allow_tf32)
        bitwidth = max(self._bitwidth_for(fuse(function)) for function in kernel_functions(module))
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
        yield lowering_for(chip, bitwidth, bare_pointers=True)

    def _asked_bitwidth(self, op: Operation) -> int | None:
        if self.index_bitwidth not in (None, 32, 64):
            message = f"the index bitwidth must be 32 or 64, not {self.index_bitwidth}"
            raise LocatedError.at(op, message)
        return self.index_bitwidth

    def _bitwidth_for(self, fused: FusedContraction) -> int:
        """Dynamic extents count as 1 here, and are checked at each launch."""
        asked = self._asked_bitwidth(fused.function)
        for access in fused.accesses():
            sizes = [max(size, 1) for size in access.type.get_shape()]
            if not has_narrow_indices(Layout.of(access.type, sizes)):
                if asked == 32:
                    advice = "compile with an index bitwidth of 64"
                    message = f"{access.buffer} is too large for 32-bit indices; {advice}"
                    raise LocatedError.at(fused.op, message)
                return 64
        return asked or (64 if any(map(_may_be_a_wide_index, fused.terms)) else 32)


def _apply(
    ctx: Context, steps: Callable[[ModuleOp], Iterator[ModulePass]], module: ModuleOp
) -> None:
    for step in steps(module):
        step.apply(ctx, module)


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
    return [op for op in module.ops if any(INSTRUCTION in x.attributes for x in op.walk())]


def lowering_for(chip: Chip, bitwidth: int, *, bare_pointers: bool) -> LoweringPipeline:
    options = {"index_bitwidth": bitwidth, "kernel_bare_ptr_calling_convention": bare_pointers}
    # Each vendor's dialects take a while to import.
    if chip.vendor is Vendor.NVIDIA:
        from xgpu.conversions.gpu_to_nvvm import GPULowerToNVVMPipeline

        return GPULowerToNVVMPipeline(cubin_chip=chip.name, **options)
    from xgpu.conversions.gpu_to_rocdl import GPULowerToROCDLPipeline

    return GPULowerToROCDLPipeline(chip=chip.name, **options)
