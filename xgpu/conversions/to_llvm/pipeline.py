"""What the lowering pipelines of both vendors share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import gpu, memref
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xgpu.conversions.to_llvm.driver import lower_gpu_modules
from xgpu.conversions.to_llvm.lowering import Backend, Options
from xgpu.dialects.gpu.memory_space import is_workgroup_memory
from xgpu.dialects.llvm import ChipTargetAttr
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass
from xgpu.xdsl_extras.scoped import deep_recursion


@dataclass(frozen=True, kw_only=True)
class LoweringPipeline(ModulePass, ABC):
    """Outlines each `gpu.launch`, and lowers each `gpu.module` so that it needs no library."""

    index_bitwidth: int = 64
    kernel_bare_ptr_calling_convention: bool = False

    @abstractmethod
    def backend_and_target(self, op: ModuleOp) -> tuple[Backend, ChipTargetAttr]:
        """For the chip that the subclass's option names."""

    @deep_recursion
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        backend, target = self.backend_and_target(op)
        bare_pointers = self.kernel_bare_ptr_calling_convention
        options = Options(self.index_bitwidth or 64, bare_pointers, self_contained=True)
        chip = cast(str, target.chip)
        # These two passes take long to import.
        if any(map(_copies_to_workgroup_memory, op.walk())):
            from xgpu.transforms.mapping import DistributeCopiesPass

            DistributeCopiesPass(chip=chip).apply(ctx, op)
        GPUKernelOutliningPass().apply(ctx, op)
        if any(isinstance(each, gpu.LaunchFuncOp) for each in op.walk()):
            from xgpu.transforms.workgroup_memory import FitWorkgroupMemoryPass

            FitWorkgroupMemoryPass(chip=chip).apply(ctx, op)
        lower_gpu_modules(op, backend, options, target, in_place=True)


def _copies_to_workgroup_memory(op: Operation) -> bool:
    return isinstance(op, memref.CopyOp) and is_workgroup_memory(
        cast(MemRefType, op.destination.type)
    )
