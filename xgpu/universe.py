"""The entry point through which xDSL finds xgpu. Nothing is imported until it is used."""

from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any

from xdsl.universe import XDSL_UNIVERSE, Universe

from xgpu.xdsl_extras.definition.dialect_extension import extended
from xgpu.xdsl_extras.verification.tree_checks import add_tree_check

DIALECTS = {
    "affine": "dialects.affine:Affine",
    "arith": "dialects.arith:Arith",
    "bufferization": "dialects.bufferization:Bufferization",
    "builtin": "dialects.builtin:Builtin",
    "cf": "dialects.cf:Cf",
    "flow": "dialects.iree.flow:Flow",
    "func": "dialects.func:Func",
    "gpu": "dialects.gpu:GPU",
    "hal": "dialects.iree.hal:HAL",
    "iree_codegen": "dialects.iree.codegen:IREECodegen",
    "iree_gpu": "dialects.iree.gpu:IREEGPU",
    "iree_tensor_ext": "dialects.iree.later_spelling:IREETensorExt",
    "linalg": "dialects.linalg:Linalg",
    "llvm": "dialects.llvm:LLVM",
    "math": "dialects.math:Math",
    "memref": "dialects.memref:MemRef",
    "nvgpu": "dialects.nvgpu:NVGPU",
    "nvvm": "dialects.nvvm:NVVM",
    "rocdl": "dialects.rocdl:ROCDL",
    "scf": "dialects.scf:Scf",
    "tensor": "dialects.tensor:Tensor",
    "vector": "dialects.vector:Vector",
}

PASSES = {
    "convert-gpu-to-nvvm": "conversions.gpu_to_nvvm:ConvertGPUToNVVMPass",
    "convert-gpu-to-rocdl": "conversions.gpu_to_rocdl:ConvertGPUToROCDLPass",
    "convert-nvgpu-to-nvvm": "conversions.nvgpu_to_nvvm:ConvertNVGPUToNVVMPass",
    "convert-vector-to-gpu": "conversions.vector_to_gpu:ConvertVectorToGPUPass",
    "fold-arith-extf-into-vector-contract": "transforms.fold_extf:FoldExtFIntoContractPass",
    "gpu-kernel-outlining": "transforms.kernel_outlining:GPUKernelOutliningPass",
    "gpu-lower-to-nvvm-pipeline": "conversions.gpu_to_nvvm:GPULowerToNVVMPipeline",
    "gpu-lower-to-rocdl-pipeline": "conversions.gpu_to_rocdl:GPULowerToROCDLPipeline",
    "gpu-rewrite": "transforms.gpu_rewrite:GPURewritePass",
    "iree-codegen-llvmgpu-configuration-pipeline": "transforms.kernel_config:ConfigurationPipeline",
    "iree-codegen-materialize-user-configs": "transforms.kernel_config:MaterializeUserConfigsPass",
    "iree-llvmgpu-select-lowering-strategy": "transforms.kernel_config:SelectLoweringStrategyPass",
    "xgpu-async-copies": "transforms.pipelining:AsyncCopiesPass",
    "xgpu-compile": "conversions.compilation:CompilePipeline",
    "xgpu-configure": "transforms.planning:ConfigurePass",
    "xgpu-distribute-copies": "transforms.mapping:DistributeCopiesPass",
    "xgpu-expand-linalg": "transforms.mapping:ExpandLinalgPass",
    "xgpu-linalg-to-gpu": "conversions.linalg_to_gpu:LinalgToGPUPass",
    "xgpu-lower-affine": "conversions.lower_affine:LowerAffinePass",
    "xgpu-map-forall": "transforms.mapping:MapForallPass",
    "xgpu-pack-workgroup-memory": "transforms.workgroup_memory:PackWorkgroupMemoryPass",
    "xgpu-pad-workgroup-memory": "transforms.workgroup_memory:PadWorkgroupMemoryPass",
    "xgpu-prefetch": "transforms.pipelining:PrefetchPass",
    "xgpu-simplify-buffers": "transforms.mapping:SimplifyBuffersPass",
    "xgpu-sink-into-launches": "transforms.mapping:SinkIntoLaunchesPass",
}

_TARGETS = {
    "amdgcn": "targets.amdgcn:AMDGCNTarget",
    "llvm-ir": "targets.llvm_ir:LLVMIRTarget",
    "ptx": "targets.ptx:PTXTarget",
    "upstream": "targets.upstream:UpstreamTarget",
}

# xDSL's passes that would read the bounds of an `scf.for unsigned` as signed.
_LOOP_PASSES = {
    "convert-scf-to-cf",
    "convert-scf-to-riscv-scf",
    "convert-scf-to-x86-scf",
    "loop-hoist-memref",
    "scf-for-loop-flatten",
    "scf-for-loop-range-folding",
    "scf-for-loop-unroll",
}


def _lazy(path: str, *arguments: object) -> Callable[[], Any]:
    """A factory of the named object or, given arguments, of what it returns for them."""

    def factory() -> Any:
        from xgpu.xdsl_extras.definition.lazy_formats import formats_deferred

        with formats_deferred():
            found = resolve_name(f"xgpu.{path}")
        return found(*arguments) if arguments else found

    return factory


def _unclaimed(
    paths: Mapping[str, str], stock: Mapping[str, object]
) -> dict[str, Callable[[], Any]]:
    """Factories for the names that xDSL lacks: one duplicate would stop xdsl-opt from starting."""
    return {name: _lazy(path) for name, path in paths.items() if name not in stock}


def _install() -> Universe:
    dialects = XDSL_UNIVERSE.all_dialects
    for name in DIALECTS.keys() & dialects.keys():
        dialects[name] = partial(extended, dialects[name], _lazy(DIALECTS[name]))
    passes = XDSL_UNIVERSE.all_passes
    for name in _LOOP_PASSES & passes.keys():
        passes[name] = _lazy("transforms.unsigned_loops:minding_unsigned_loops", passes[name])
    XDSL_UNIVERSE.all_frontends["mlir"] = _lazy("xdsl_extras.xdsl_opt:MLIRFrontend")
    # A pass may build affine ops in a module that had none, and so never load the dialect.
    add_tree_check(
        "xgpu.dialects.affine.verification:verify_affine_ops", once_imported="xdsl.dialects.affine"
    )
    return Universe(
        all_dialects=_unclaimed(DIALECTS, dialects),
        all_passes=_unclaimed(PASSES, passes),
        all_targets=_unclaimed(_TARGETS, XDSL_UNIVERSE.all_targets),
    )


XGPU_UNIVERSE = _install()
