"""Whether all the threads of a block reach an op together, as shuffles and barriers need."""

from collections.abc import Iterable, Sequence

from xdsl.dialects import affine, func, gpu, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import is_side_effect_free

from xgpu.analysis.index_functions import is_arithmetic
from xgpu.analysis.known_ops import is_thread_independent
from xgpu.analysis.launches import Launches
from xgpu.analysis.transfers import ALLOCATIONS, is_private_allocation
from xgpu.dialects.gpu import DynamicSharedMemoryOp, is_kernel
from xgpu.xdsl_extras.proofs import all_hold

_FUNCTIONS = gpu.FuncOp | gpu.LaunchOp | func.FuncOp
_BLOCK_WIDE = (
    *(gpu.BlockIdOp, gpu.BlockDimOp, gpu.GridDimOp, gpu.SubgroupSizeOp, gpu.NumSubgroupsOp),
    DynamicSharedMemoryOp,
)


def enclosing_function(op: Operation) -> gpu.FuncOp | gpu.LaunchOp | func.FuncOp | None:
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, _FUNCTIONS):
        parent = parent.parent_op()
    return parent


class Convergence:
    """A function that its module never calls is taken to be called by all threads together.

    The IR may change between questions, as long as its calls and control flow stay.
    """

    def __init__(self) -> None:
        self._launches: dict[Operation, Launches] = {}
        self._reached: dict[Operation, bool] = {}
        self._uniform: dict[Operation | None, dict[SSAValue, bool]] = {}

    def holds_at(self, op: Operation) -> bool:
        return all_hold([op], self._ways_to, self._reached)

    def are_uniform(self, values: Iterable[SSAValue], op: Operation) -> bool:
        """Whether all threads of the block have the same values at the op."""
        function = enclosing_function(op)
        known = self._uniform.setdefault(function, {})
        return all_hold(values, lambda value: _sources(value, function), known)

    def _ways_to(self, op: Operation) -> Sequence[Operation] | None:
        """Ops that all threads must reach together, to reach this one so; None if they may not."""
        if isinstance(op, gpu.LaunchOp) or is_kernel(op):
            return []
        if isinstance(op, _FUNCTIONS):
            launches = Launches(op)
            launches = self._launches.setdefault(launches.module, launches)
            return None if op in launches.escaping else launches.calls_of(op)
        block, parent = op.parent, op.parent_op()
        if block is None or parent is None or block.prev_block is not None:
            return None
        if isinstance(parent, _FUNCTIONS):
            return [parent]
        control = _control_operands(parent)
        return [parent] if control is not None and self.are_uniform(control, parent) else None


def _control_operands(op: Operation) -> list[SSAValue] | None:
    """What decides how often the op's regions run; None if that is not known."""
    if isinstance(op, scf.ForOp):
        return [op.lb, op.ub, op.step]
    if isinstance(op, affine.ForOp):
        return [*op.lowerBoundOperands, *op.upperBoundOperands]
    return list(op.operands) if isinstance(op, scf.IfOp | affine.IfOp) else None


def _sources(value: SSAValue, function: Operation | None) -> Sequence[SSAValue] | None:
    """Values whose being the same in all threads makes this one so; None if it may differ."""
    if isinstance(function, gpu.LaunchOp) and not function.is_ancestor(value.owner):
        return []
    if isinstance(value.type, MemRefType) and is_private_allocation(value):
        return None
    if isinstance(value, OpResult):
        op = value.op
        if isinstance(op, _BLOCK_WIDE):
            return []
        is_plain = not op.regions and op.dialect_name() != "gpu" and is_thread_independent(op)
        is_shared = op.name in ALLOCATIONS and isinstance(value.type, MemRefType)
        is_computed = is_arithmetic(op) or is_side_effect_free(op)
        return op.operands if is_plain and (is_shared or is_computed) else None
    assert isinstance(value, BlockArgument)
    owner = value.block.parent_op()
    if owner is None or value.block.prev_block is not None:
        return None
    if isinstance(owner, gpu.LaunchOp):
        is_thread_id = value.index in range(3, 6)
        return None if is_thread_id else []
    if owner is function:
        return [] if is_kernel(owner) else None
    is_induction_variable = isinstance(owner, scf.ForOp | affine.ForOp) and value.index == 0
    return _control_operands(owner) if is_induction_variable else None
