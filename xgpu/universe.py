"""The entry point through which xDSL finds xgpu. Nothing is imported until it is used."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from pkgutil import resolve_name
from types import FrameType
from typing import Any

from xdsl.universe import XDSL_UNIVERSE, Universe

from xgpu import compatibility

DIALECTS = {
    "affine": "dialects.affine:Affine",
    "amdgpu": "dialects.amdgpu:AMDGPU",
    "arith": "dialects.arith:Arith",
    "bufferization": "dialects.bufferization:Bufferization",
    "builtin": "dialects.builtin:Builtin",
    "cf": "dialects.cf:Cf",
    "flow": "dialects.iree.flow:Flow",
    "func": "dialects.func:Func",
    "gpu": "dialects.gpu:GPU",
    "hal": "dialects.iree.hal:HAL",
    "index": "dialects.index:Index",
    "hopper": "dialects.hopper:Hopper",
    "iree_codegen": "dialects.iree.codegen:IREECodegen",
    "iree_cpu": "dialects.iree.backends:IREECPU",
    "iree_gpu": "dialects.iree.gpu:IREEGPU",
    "iree_tensor_ext": "dialects.iree.tensor_ext:IREETensorExt",
    "linalg": "dialects.linalg:Linalg",
    "llvm": "dialects.llvm:LLVM",
    "math": "dialects.math:Math",
    "memref": "dialects.memref:MemRef",
    "nvgpu": "dialects.nvgpu:NVGPU",
    "nvvm": "dialects.nvvm:NVVM",
    "rocdl": "dialects.rocdl:ROCDL",
    "rocm": "dialects.iree.backends:ROCM",
    "scf": "dialects.scf:Scf",
    "tensor": "dialects.tensor:Tensor",
    "tile": "dialects.tile:Tile",
    "tm_tensor": "dialects.tm_tensor:TMTensor",
    "util": "dialects.iree.util:Util",
    "vector": "dialects.vector:Vector",
}

PASSES = {
    "convert-amdgpu-to-rocdl": "conversions.amdgpu_to_rocdl:ConvertAMDGPUToROCDLPass",
    "convert-gpu-to-nvvm": "conversions.gpu_to_nvvm:ConvertGPUToNVVMPass",
    "convert-gpu-to-rocdl": "conversions.gpu_to_rocdl:ConvertGPUToROCDLPass",
    "convert-index-to-arith": "transforms.index_to_arith:ConvertIndexToArithPass",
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
    "xgpu-bufferize": "transforms.linalg.bufferization:BufferizePass",
    "xgpu-buffers-to-tensors": "transforms.linalg.tensorization:BuffersToTensorsPass",
    "xgpu-check-shapes": "transforms.linalg.shape_checks:CheckShapesPass",
    "xgpu-choose-schedules": "transforms.planning:ChooseSchedulesPass",
    "xgpu-choose-stages": "transforms.tile.stages:ChooseStagesPass",
    "xgpu-compile": "conversions.compilation:CompilePipeline",
    "xgpu-configure": "transforms.planning:ConfigurePass",
    "xgpu-convert-iree-configs": "transforms.linalg.iree:ConvertIREEConfigsPass",
    "xgpu-decompose": "transforms.linalg.decomposition:DecomposePass",
    "xgpu-decompose-argmax": "transforms.linalg.argmax:DecomposeArgmaxPass",
    "xgpu-decompose-tiles": "transforms.tile.decomposition:DecomposeTilesPass",
    "xgpu-distribute-copies": "transforms.mapping:DistributeCopiesPass",
    "xgpu-expand-linalg": "transforms.mapping:ExpandLinalgPass",
    "xgpu-expand-tile-ops": "transforms.tile.expansion:ExpandTileOpsPass",
    "xgpu-fit-workgroup-memory": "transforms.workgroup_memory:FitWorkgroupMemoryPass",
    "xgpu-flatten-products": "transforms.linalg.flattening:FlattenProductsPass",
    "xgpu-fold-views": "transforms.linalg.fusion:FoldViewsPass",
    "xgpu-form-dispatches": "transforms.linalg.dispatches:FormDispatchesPass",
    "xgpu-fuse-attention": "transforms.linalg.attention:FuseAttentionPass",
    "xgpu-fuse-producers": "transforms.linalg.fusion:FuseProducersPass",
    "xgpu-import-iree-dispatches": "transforms.linalg.iree:ImportIREEDispatchesPass",
    "xgpu-inline": "transforms.linalg.inlining:InlinePass",
    "xgpu-insert-barriers": "transforms.tile.barriers:InsertBarriersPass",
    "xgpu-linalg-to-gpu": "conversions.linalg_to_gpu:LinalgToGPUPass",
    "xgpu-line-up-epilogues": "transforms.linalg.lining_up:LineUpEpiloguesPass",
    "xgpu-lower-affine": "conversions.lower_affine:LowerAffinePass",
    "xgpu-map-forall": "transforms.mapping:MapForallPass",
    "xgpu-mark-aligned-rows": "transforms.tile.aligned_rows:MarkAlignedRowsPass",
    "xgpu-multicast": "transforms.tile.hopper.multicast:MulticastPass",
    "xgpu-order-stores": "transforms.mapping:OrderStoresPass",
    "xgpu-move-scales": "transforms.linalg.scales:MoveScalesPass",
    "xgpu-outline-dispatches": "transforms.linalg.outlining:OutlineDispatchesPass",
    "xgpu-overlap-products": "transforms.tile.hopper.overlap:OverlapProductsPass",
    "xgpu-pack-workgroup-memory": "transforms.workgroup_memory:PackWorkgroupMemoryPass",
    "xgpu-pad-workgroup-memory": "transforms.workgroup_memory:PadWorkgroupMemoryPass",
    "xgpu-peel-loops": "transforms.tile.peeling:PeelLoopsPass",
    "xgpu-persist": "transforms.tile.hopper.persistence:PersistPass",
    "xgpu-place-buffers": "transforms.mapping:PlaceBuffersPass",
    "xgpu-prefetch": "transforms.pipelining:PrefetchPass",
    "xgpu-promote-operands": "transforms.tile.promotion:PromoteOperandsPass",
    "xgpu-set-layouts": "conversions.tile_anchors:SetLayoutsPass",
    "xgpu-simplify-buffers": "transforms.mapping:SimplifyBuffersPass",
    "xgpu-sink-into-launches": "transforms.mapping:SinkIntoLaunchesPass",
    "xgpu-sink-reshapes": "transforms.linalg.reshapes:SinkReshapesPass",
    "xgpu-slice-contractions": "transforms.tile.slicing:SliceContractionsPass",
    "xgpu-specialize": "transforms.tile.hopper.specialization:SpecializePass",
    "xgpu-split-reductions": "transforms.linalg.splitting:SplitReductionsPass",
    "xgpu-stride-operands": "transforms.linalg.strided_views:StrideOperandsPass",
    "xgpu-tile-dispatches": "conversions.linalg_to_gpu:TileDispatchesPass",
    "xgpu-use-tensor-memory": "transforms.tile.hopper.tensor_memory:UseTensorMemoryPass",
    "xgpu-use-tma": "transforms.tile.hopper.tma:UseTMAPass",
    "xgpu-use-wgmma": "transforms.tile.hopper.wgmma:UseWgmmaPass",
}

_TARGETS = {
    "amdgcn": "targets.amdgcn:AMDGCNTarget",
    "llvm-ir": "targets.llvm_ir:LLVMIRTarget",
    "ptx": "targets.ptx:PTXTarget",
    "upstream": "targets.upstream:UpstreamTarget",
}

MLIR_OPT_NAMES = {
    "test-fold-arith-extf-into-vector-contract-patterns": "fold-arith-extf-into-vector-contract",
    "test-gpu-rewrite": "gpu-rewrite",
}
"""The passes that mlir-opt knows by another name."""


def _lazy(path: str) -> Callable[[], Any]:
    """A factory of the named object."""

    def factory() -> Any:
        from xgpu.xdsl_extras.definition.lazy_formats import formats_deferred

        with formats_deferred():
            return resolve_name(f"xgpu.{path}")

    return factory


def _unclaimed(
    paths: Mapping[str, str], stock: Mapping[str, object]
) -> dict[str, Callable[[], Any]]:
    """Factories for the names that xDSL lacks: one duplicate would stop xdsl-opt from starting."""
    return {name: _lazy(path) for name, path in paths.items() if name not in stock}


def _renamed(name: str) -> type:
    original = _lazy(PASSES[MLIR_OPT_NAMES[name]])()
    return type(original.__name__, (original,), {"name": name, "__doc__": original.__doc__})


def _driver_of_the_command() -> object | None:
    """The driver that is loading its plugins, if this process is the `xdsl-opt` command."""
    frames: list[FrameType] = []
    frame = inspect.currentframe()
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    for constructor, main, script in zip(frames, frames[1:], frames[2:], strict=False):
        module = getattr(main.f_globals.get("__spec__"), "name", None)
        if (module, main.f_code.co_name) == ("xdsl.tools.xdsl_opt", "main"):
            is_command = script.f_locals is vars(sys.modules["__main__"])
            return constructor.f_locals.get("self") if is_command else None
    return None


def _install() -> Universe:
    """A plugin cannot register a name twice, so it changes the factories of xDSL's own."""
    from xgpu import xdsl_fixes
    from xgpu.xdsl_extras.definition.dialect_extension import extended

    dialects, passes = XDSL_UNIVERSE.all_dialects, XDSL_UNIVERSE.all_passes
    for name in DIALECTS.keys() & dialects.keys():
        dialects[name] = partial(extended, dialects[name], _lazy(DIALECTS[name]))
    passes["lower-affine"] = _lazy("xdsl_fixes.affine:LowerAffinePass")
    for name in xdsl_fixes.PASSES:
        passes[name] = cache(partial(xdsl_fixes.fixed, passes[name]))
    XDSL_UNIVERSE.all_frontends["mlir"] = _lazy("xdsl_extras.xdsl_opt:MLIRFrontend")
    if (driver := _driver_of_the_command()) is not None:
        resolve_name("xgpu.tools.xdsl_opt:take_over")(driver)
    return Universe(
        all_dialects=_unclaimed(DIALECTS, dialects),
        all_passes=_unclaimed(PASSES, passes)
        | {name: partial(_renamed, name) for name in MLIR_OPT_NAMES if name not in passes},
        all_targets=_unclaimed(_TARGETS, XDSL_UNIVERSE.all_targets),
    )


def _step_aside(conflict: str) -> Universe:
    """Leaves xDSL as it is. The passes and targets whose names are free say why."""
    universe, others = Universe(), [XDSL_UNIVERSE, *compatibility.other_plugins().values()]
    refusing = partial(compatibility.refusing, ends_process=_driver_of_the_command() is not None)
    for kind in ("pass", "target"):
        free = {*_NAMES[kind]}.difference(*(compatibility.names_in(x, kind) for x in others))
        table = {name: partial(refusing, name, conflict) for name in free}
        setattr(universe, compatibility.table_of(kind), table)
    return universe


_NAMES = {"dialect": DIALECTS, "pass": PASSES | MLIR_OPT_NAMES, "target": _TARGETS}

CONFLICT = compatibility.version_conflict() or compatibility.name_conflict(_NAMES)

XGPU_UNIVERSE = _install() if CONFLICT is None else _step_aside(CONFLICT)
