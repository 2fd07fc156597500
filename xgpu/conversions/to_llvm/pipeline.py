"""What the lowering pipelines of both vendors share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from xgpu.conversions.to_llvm.driver import lower_gpu_modules
from xgpu.conversions.to_llvm.lowering import Backend, Options
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass


@dataclass(frozen=True, kw_only=True)
class LoweringPipeline(ModulePass, ABC):
    """Outlines each `gpu.launch`, and lowers each `gpu.module` so that it needs no library."""

    index_bitwidth: int = 64
    kernel_bare_ptr_calling_convention: bool = False

    @abstractmethod
    def backend_and_target(self, op: ModuleOp) -> tuple[Backend, Attribute]:
        """For the chip that the subclass's option names."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        backend, target = self.backend_and_target(op)
        bare_pointers = self.kernel_bare_ptr_calling_convention
        options = Options(self.index_bitwidth or 64, bare_pointers, self_contained=True)
        GPUKernelOutliningPass().apply(ctx, op)
        lower_gpu_modules(op, backend, options, target)
