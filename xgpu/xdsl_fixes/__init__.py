"""Makes xDSL's own passes right, or makes them refuse, on the IR that they would get wrong.

Each fix wraps a function or a method of xDSL's, so it holds however the pass is reached. It gets
the original and then the arguments, and changes nothing where the original is right.
"""

_UNSIGNED = "loops:refuse_unsigned_loops"

_TRANSFORMS = {
    "canonicalization_patterns.memref": {
        "MemRefSubviewOfSubviewFolding.match_and_rewrite": "folding:fold_subviews"
    },
    "control_flow_hoist": {"is_speculatable": "hoisting:is_speculatable"},
    "convert_scf_to_cf": {
        "ForLowering.match_and_rewrite": "loops:lower_for",
        "IfLowering.match_and_rewrite": "loops:lower_where_blocks_may_split",
        "SwitchLowering.match_and_rewrite": "loops:lower_switch",
    },
    "convert_scf_to_x86_scf": {"ConvertScfToX86ScfPass.apply": _UNSIGNED},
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
    "dialects.linalg.ops": {"PoolingNchwMaxOp.get_hidden_region": "linalg:pooling_body"},
}

FIXES = {
    f"{package}.{module}": {name: f"{__name__}.{fix}" for name, fix in fixes.items()}
    for package, modules in [("xdsl.transforms", _TRANSFORMS), ("xdsl", _OTHERS)]
    for module, fixes in modules.items()
}
"""For each module of xDSL's, what is wrapped in it, and by which function."""
