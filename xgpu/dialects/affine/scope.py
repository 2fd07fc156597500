"""Which values affine ops may use as dimensions and as symbols.

A symbol keeps one value for a whole run of its affine scope. A dimension is a symbol, an
induction variable of an affine loop, or an affine function of dimensions.
"""

from collections.abc import Callable, Sequence

from xdsl.dialects import affine
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, MemRefType
from xdsl.ir import BlockArgument, Operation, Region, SSAValue
from xdsl.traits import (
    ConditionallySpeculatable,
    ConstantLike,
    IsolatedFromAbove,
    OpTrait,
    RecursiveMemoryEffect,
    is_side_effect_free,
)

from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.proofs import all_hold

# Ops are known by name, so that no dialect is loaded only to find that the IR does not use it.
_SCOPES = {"builtin.module", "func.func", "gpu.func", "gpu.launch", "llvm.func"}
_AFFINE_FUNCTIONS = {"affine.apply", "affine.delinearize_index", "affine.linearize_index"}
_DIM_OPS = {"memref.dim", "tensor.dim"}
_CASTS = {"memref.cast", "memref.memory_space_cast"}
# The operand group that holds the dynamic extents of the result.
_EXTENTS = {
    "gpu.alloc": "dynamicSizes",
    "memref.alloc": "dynamic_sizes",
    "memref.alloca": "dynamic_sizes",
    "memref.subview": "sizes",
    "memref.view": "sizes",
}
# What a thread can ask about its place in the launch.
GPU_INDEX_OPS = (
    "gpu.block_dim",
    "gpu.block_id",
    "gpu.global_id",
    "gpu.grid_dim",
    "gpu.lane_id",
    "gpu.num_subgroups",
    "gpu.subgroup_id",
    "gpu.subgroup_size",
    "gpu.thread_id",
)
# Prefixes of ops that are free of effects, although xDSL does not declare all of them so.
_EFFECT_FREE = ("affine.min", "arith.", "index.", "math.", "vector.vscale", *GPU_INDEX_OPS)

# The values that must all have a property for one value to have it, or None if it cannot.
_Conditions = Sequence[SSAValue] | None


class AffineScope(OpTrait):
    """Makes each region of an op an affine scope: what it defines directly is a symbol."""


class AffineScopes:
    """Answers any number of questions in time linear in the IR, which must not change meanwhile."""

    def __init__(self):
        self._scopes: dict[Region, Region | None] = {}
        self._invariant: dict[SSAValue, bool] = {}
        self._affine: dict[SSAValue, bool] = {}
        self._cast_sources: dict[SSAValue, SSAValue] = {}
        self._inputs: dict[Operation, _Conditions] = {}

    def scope_of(self, op: Operation) -> Region | None:
        """The closest region around `op` that is an affine scope."""
        return self._enclosing_scope(op.parent_region())

    def is_valid_symbol(self, value: SSAValue, scope: Region | None = None) -> bool:
        """Whether `value` is a symbol in `scope`, by default the scope that defines it."""
        return isinstance(value.type, IndexType) and (
            self._is_from_outside(value, scope) or self._is_invariant(value)
        )

    def is_valid_dim(self, value: SSAValue, scope: Region | None = None) -> bool:
        """Whether `value` is a dimension in `scope`, by default the scope that defines it."""
        return isinstance(value.type, IndexType) and (
            self._is_from_outside(value, scope)
            or self._holds(value, self._dim_conditions, self._affine)
        )

    def _enclosing_scope(self, region: Region | None) -> Region | None:
        passed: list[Region] = []
        while region is not None and region not in self._scopes and not _is_scope(region):
            passed.append(region)
            region = region.parent_region()
        scope = None if region is None else self._scopes.get(region, region)
        self._scopes.update(dict.fromkeys(passed, scope))
        return scope

    def _defining_scope(self, value: SSAValue) -> Region | None:
        return self._enclosing_scope(value.owner.parent_region())

    def _is_from_outside(self, value: SSAValue, scope: Region | None) -> bool:
        return scope is not None and self._defining_scope(value) is not scope

    def _is_invariant(self, value: SSAValue) -> bool:
        return self._holds(value, self._invariance_conditions, self._invariant)

    def _holds(
        self,
        root: SSAValue,
        conditions_of: Callable[[SSAValue], _Conditions],
        known: dict[SSAValue, bool],
    ) -> bool:
        """Values from outside the root's scope meet every condition."""
        scope = self._defining_scope(root)

        def inside(value: SSAValue) -> _Conditions:
            conditions = conditions_of(value)
            return conditions and [v for v in conditions if not self._is_from_outside(v, scope)]

        return all_hold([root], inside, known)

    def _invariance_conditions(self, value: SSAValue) -> _Conditions:
        if _is_top_level(value):
            return ()
        if not isinstance(op := value.owner, Operation):
            return None
        if op.name in _DIM_OPS:
            return self._extent_conditions(*op.operands)
        if op.has_trait(ConstantLike, value_if_unregistered=False):
            return ()
        return self._pure_inputs(op)

    def _pure_inputs(self, op: Operation) -> _Conditions:
        """The op's operands and what its regions take from outside, if it is pure throughout."""
        if not _is_pure(op):
            return None
        if not op.regions:
            return op.operands
        if op not in self._inputs:
            blocks = (block for region in op.regions for block in region.blocks)
            nested = [self._pure_inputs(inner) for block in blocks for inner in block.ops]
            used = dict.fromkeys(
                value for inputs in (op.operands, *nested) for value in inputs or ()
            )
            outside = [value for value in used if value.owner.parent_op() is not op]
            self._inputs[op] = None if None in nested else outside
        return self._inputs[op]

    def _extent_conditions(self, shaped: SSAValue, axis: SSAValue) -> _Conditions:
        """One extent of a view or an allocation can be fixed although the buffer is not."""
        source = self._before_casts(shaped)
        position = integer_constant(axis)
        op, type = source.owner, source.type
        if not (isinstance(op, Operation) and op.name in _EXTENTS and isinstance(type, MemRefType)):
            return source, axis
        shape, extents = type.get_shape(), getattr(op, _EXTENTS[op.name])
        if _is_top_level(source) or position is None or not 0 <= position < len(shape):
            return source, axis
        if shape[position] != DYNAMIC_INDEX:
            return ()
        earlier = shape[:position].count(DYNAMIC_INDEX)
        return extents[earlier : earlier + 1]

    def _before_casts(self, value: SSAValue) -> SSAValue:
        passed: dict[SSAValue, None] = {}
        while value not in self._cast_sources and value not in passed:
            op = value.owner
            if not isinstance(op, Operation) or op.name not in _CASTS or _is_top_level(value):
                break
            passed[value] = None
            value = op.operands[0]
        source = self._cast_sources.get(value, value)
        self._cast_sources.update(dict.fromkeys(passed, source))
        return source

    def _dim_conditions(self, value: SSAValue) -> _Conditions:
        if _is_induction_variable(value) or self._is_invariant(value):
            return ()
        if not isinstance(op := value.owner, Operation):
            return None
        if op.name in _DIM_OPS and _is_top_level(op.operands[0]):
            return ()
        return tuple(op.operands) if op.name in _AFFINE_FUNCTIONS else None


def affine_scope(op: Operation) -> Region | None:
    """The closest region around `op` that is an affine scope."""
    return AffineScopes().scope_of(op)


def is_valid_symbol(value: SSAValue, scope: Region | None = None) -> bool:
    """Whether `value` is a symbol in `scope`. `AffineScopes` is faster for many values."""
    return AffineScopes().is_valid_symbol(value, scope)


def is_valid_dim(value: SSAValue, scope: Region | None = None) -> bool:
    """Whether `value` is a dimension in `scope`. `AffineScopes` is faster for many values."""
    return AffineScopes().is_valid_dim(value, scope)


def _is_scope(region: Region) -> bool:
    return (op := region.parent) is not None and (
        op.name in _SCOPES
        or op.has_trait(AffineScope, value_if_unregistered=False)
        or op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
    )


def _is_top_level(value: SSAValue) -> bool:
    region = value.owner.parent_region()
    return region is not None and _is_scope(region)


def _is_induction_variable(value: SSAValue) -> bool:
    if not isinstance(value, BlockArgument):
        return False
    loop = value.block.parent_op()
    return isinstance(loop, affine.ParallelOp) or (
        isinstance(loop, affine.ForOp) and value.index == 0
    )


def _is_pure(op: Operation) -> bool:
    """Whether the op, its regions aside, has no effect and cannot fail whatever it is given."""
    if isinstance(op, affine.ForOp | affine.ParallelOp) or op.get_trait(RecursiveMemoryEffect):
        return True
    name = op_name(op)
    if name.startswith("arith.ceildiv"):
        return bool(integer_constant(op.operands[1]))
    if not (name.startswith(_EFFECT_FREE) or is_side_effect_free(op)):
        return False
    speculation = op.get_trait(ConditionallySpeculatable)
    return speculation is None or speculation.is_speculatable(op)
