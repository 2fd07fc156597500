"""Makes xDSL's own passes right, or makes them refuse, on the IR that they would get wrong.

Each fix wraps a function or a method of xDSL's while one of the `PASSES` runs. It gets the original
and then the arguments, and changes nothing where the original is right.
"""

from collections.abc import Callable

from xdsl.passes import ModulePass

from xgpu.xdsl_extras.scoped import Setting
from xgpu.xdsl_extras.wrapping import wrapped

PASSES = (
    *("canonicalize", "control-flow-hoist", "licm", "loop-hoist-memref", "lower-affine"),
    *("convert-scf-to-cf", "convert-scf-to-riscv-scf", "convert-scf-to-x86-scf"),
    *("linalg-fuse-multiply-add", "reconcile-unrealized-casts", "test-vectorize-matmul"),
    *("scf-for-loop-flatten", "scf-for-loop-range-folding", "scf-for-loop-unroll"),
    *("convert-linalg-to-loops", "linalg-generalize-named-ops", "scf-parallel-loop-tiling"),
)

_UNSIGNED = "loops:refuse_unsigned_loops"
_POOLING = "linalg:with_mended_pooling"

_TRANSFORMS = {
    "canonicalization_patterns.memref": {
        "MemRefSubviewOfSubviewFolding.match_and_rewrite": "folding:fold_subviews"
    },
    "control_flow_hoist": {"is_speculatable": "hoisting:is_speculatable"},
    "convert_linalg_to_loops": {"ConvertLinalgToLoopsPass.apply": _POOLING},
    "convert_scf_to_cf": {
        "ForLowering.match_and_rewrite": "loops:lower_for",
        "IfLowering.match_and_rewrite": "loops:lower_where_blocks_may_split",
        "SwitchLowering.match_and_rewrite": "loops:lower_switch",
    },
    "convert_scf_to_x86_scf": {"ConvertScfToX86ScfPass.apply": _UNSIGNED},
    "linalg_generalize_named_ops": {"LinalgGeneralizeNamedOpsPass.apply": _POOLING},
    "linalg_transformations": {"FuseMultiplyAddPass.match_and_rewrite": "linalg:fuse_multiply_add"},
    "loop_hoist_memref": {
        "LoopHoistMemRef.match_and_rewrite": "hoisting:hoist_accesses",
        "LoopHoistMemRefPass.apply": _UNSIGNED,
    },
    "loop_invariant_code_motion": {"is_speculatable": "hoisting:is_speculatable"},
    "lower_affine": {"LowerAffinePass.apply": "affine:lower"},
    "reconcile_unrealized_casts": {
        "ReconcileUnrealizedCastsPattern.match_and_rewrite": "folding:reconcile_casts"
    },
    "scf_for_loop_flatten": {
        "FlattenNestedLoopsPattern.match_and_rewrite": "loops:flatten",
        "ScfForLoopFlattenPass.apply": _UNSIGNED,
    },
    "scf_for_loop_range_folding": {
        "ScfForLoopRangeFolding.match_and_rewrite": "loops:fold_range",
        "ScfForLoopRangeFoldingPass.apply": _UNSIGNED,
    },
    "scf_for_loop_unroll": {"ScfForLoopUnrollPass.apply": _UNSIGNED},
    "scf_parallel_loop_tiling": {
        "ScfParallelLoopTilingPattern.match_and_rewrite": "loops:tile_parallel"
    },
    "test_vectorize_matmul": {"TestVectorizeMatmulPass.apply": "linalg:vectorize_matmuls"},
}

_OTHERS = {
    "backend.riscv.lowering.convert_scf_to_riscv_scf": {"ConvertScfToRiscvPass.apply": _UNSIGNED},
}

FIXES = {
    f"{package}.{module}": {name: f"{__name__}.{fix}" for name, fix in fixes.items()}
    for package, modules in [("xdsl.transforms", _TRANSFORMS), ("xdsl", _OTHERS)]
    for module, fixes in modules.items()
}
"""For each module of xDSL's, what is wrapped in it, and by which function."""

fixes = Setting(lambda: wrapped(FIXES))


def fixed(factory: Callable[[], type[ModulePass]]) -> type[ModulePass]:
    """A subclass of the pass that runs under the fixes."""
    stock = factory()

    @fixes
    def apply(self: ModulePass, *arguments: object, **keywords: object) -> None:
        stock.apply(self, *arguments, **keywords)  # pyright: ignore[reportArgumentType]

    members = {"apply": apply, "__doc__": stock.__doc__, "__module__": stock.__module__}
    return type(stock.__name__, (stock,), members)
