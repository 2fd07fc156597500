"""Lowers whole `gpu.module`s. The new code is built beside the old, and swapped in at the end."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from xdsl.dialects import gpu, llvm, memref
from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import Rewriter

from xgpu.conversions.lower_affine import lower_affine
from xgpu.conversions.to_llvm import functions
from xgpu.conversions.to_llvm.lowering import Backend, Conversion, Options, Pattern, illegal
from xgpu.conversions.to_llvm.patterns import (
    arith,
    control_flow,
    math,
    vector_memory,
    vector_reductions,
    vector_shapes,
)
from xgpu.conversions.to_llvm.patterns import gpu as gpu_patterns
from xgpu.conversions.to_llvm.patterns import memref as memref_patterns
from xgpu.conversions.to_llvm.symbols import Symbols
from xgpu.conversions.to_llvm.types import TypeConverter
from xgpu.dialects.gpu import (
    ModuleOp,
    RotateOp,
    ShuffleOp,
    SubgroupBroadcastOp,
    SubgroupReduceOp,
    WarpExecuteOnLane0Op,
)
from xgpu.transforms.gpu_rewrite import (
    ExpandAllReduce,
    ExpandBroadcast,
    ExpandGlobalId,
    ExpandRotate,
    ExpandSubgroupReduce,
    ExpandWarpExecute,
    PackShuffle,
)
from xgpu.transforms.legalization import DeviceCode, legalized
from xgpu.transforms.subgroup_barriers import order_matrix_accesses
from xgpu.transforms.whole_subgroups import with_whole_subgroups
from xgpu.transforms.widen_fp8 import WidenFP8, computes_on_fp8
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.garbage import collector_paused
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.refusals import Unsupported

_SHARED_PATTERNS: dict[str, Pattern] = {
    name: pattern
    for family in (
        *(arith, control_flow, functions, gpu_patterns, math, memref_patterns),
        *(vector_memory, vector_reductions, vector_shapes),
    )
    for name, pattern in family.PATTERNS.items()
}


@collector_paused()
def lower_gpu_modules(
    root: Operation,
    backend: Backend,
    options: Options,
    target: Attribute | None = None,
    *,
    in_place: bool = False,
) -> None:
    """Lowers every `gpu.module` in `root` and records `target` on it.

    If any op cannot be lowered, this raises a `LocatedError` and changes nothing. With `in_place`,
    some ops may have been expanded by then, which saves a copy of the code.
    """
    if options.index_bitwidth not in (32, 64):
        raise LocatedError.at(
            root, f"index-bitwidth must be 32 or 64, not {options.index_bitwidth}"
        )
    modules = [op for op in root.walk() if isinstance(op, gpu.ModuleOp)]
    ordering = partial(order_matrix_accesses, backend.subgroup_size)
    code = legalized(DeviceCode(root, modules), [ordering, *backend.legalizations])
    legal = cast(Sequence[gpu.ModuleOp], code.modules)
    contents = [
        _lower_contents(_expanded(op, backend, options, in_place), backend, options)
        for op in with_whole_subgroups(code.root, legal, backend.subgroup_size)
    ]
    for module, ops in zip(modules, contents, strict=True):
        targets = module.properties.get("targets") if target is None else ArrayAttr([target])
        new = ModuleOp.create(
            properties=module.properties | ({"targets": targets} if targets else {}),
            attributes={**backend.module_attributes(module), **module.attributes},
            regions=[Region(Block(ops))],
        )
        inherit_span(new, module)
        Rewriter.replace_op(module, new)


def _expanded(
    module: gpu.ModuleOp, backend: Backend, options: Options, in_place: bool
) -> gpu.ModuleOp:
    """The module, or a copy of it, without the ops that other ops stand for."""
    rewrites: dict[str, RewritePattern] = {
        gpu.GlobalIdOp.name: ExpandGlobalId(),
        gpu.AllReduceOp.name: ExpandAllReduce(backend.subgroup_size),
        SubgroupReduceOp.name: ExpandSubgroupReduce(backend.subgroup_size),
        SubgroupBroadcastOp.name: ExpandBroadcast(backend.subgroup_size),
        RotateOp.name: ExpandRotate(backend.subgroup_size),
        WarpExecuteOnLane0Op.name: ExpandWarpExecute(backend.subgroup_size),
    }
    if options.decompose_shuffles:
        rewrites[ShuffleOp.name] = PackShuffle(options.index_bitwidth)
    ops = list(module.walk())
    names = {op.name for op in ops}
    dialects = {name.partition(".")[0] for name in names} & {"affine", "index"}
    if names.isdisjoint(rewrites) and not dialects and not any(map(computes_on_fp8, ops)):
        return module
    module = module if in_place else module.clone()
    if "index" in dialects:
        from xgpu.transforms.index_to_arith import convert_index_ops  # Few kernels need it.

        convert_index_ops(module, options.index_bitwidth)
    if "affine" in dialects:
        lower_affine(module, sequential=True)
    for name, pattern in rewrites.items():
        # The others become shuffles.
        if name in names or name == ShuffleOp.name:
            for op in [op for op in module.walk() if op.name == name]:
                pattern.match_and_rewrite(op, PatternRewriter(op))
    for op in [*filter(computes_on_fp8, module.walk())]:
        WidenFP8().match_and_rewrite(op, PatternRewriter(op))
    return module


def conversion_for(backend: Backend, options: Options, ops: Sequence[Operation] = ()) -> Conversion:
    types = TypeConverter(options.index_bitwidth, backend.stack_space, backend.convert_type)
    return Conversion(
        backend, options, {**_SHARED_PATTERNS, **backend.patterns}, types, Symbols(ops)
    )


def _lower_contents(module: gpu.ModuleOp, backend: Backend, options: Options) -> list[Operation]:
    ops = list(module.body.ops)
    conversion = conversion_for(backend, options, ops)
    lowered = [_lower_symbol(op, conversion) for op in ops]
    backend.finish(contents := [*conversion.symbols.added, *lowered])
    return contents


def _lower_symbol(op: Operation, conversion: Conversion) -> Operation:
    try:
        if isinstance(op, functions.Function):
            new = functions.lower_function(op, conversion)
        elif isinstance(op, llvm.FuncOp):
            new = functions.lower_llvm_function(op, conversion)
        elif isinstance(op, memref.GlobalOp):
            new = functions.lower_global(op, conversion)
        elif isinstance(op, llvm.GlobalOp):
            new = op.clone()
        else:
            raise Unsupported("a gpu.module can hold only functions and globals")
    except Unsupported as reason:
        raise illegal(op, reason) from None
    inherit_span(new, op)
    return new
