"""Whether all the threads of a block reach an op together, as shuffles and barriers need."""

from dataclasses import dataclass, field

from xdsl.dialects import affine, func, gpu, scf
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import is_side_effect_free

from xgpu.dialects.gpu import is_kernel

_FUNCTIONS = gpu.FuncOp | gpu.LaunchOp | func.FuncOp
_BLOCK_WIDE = (
    gpu.BlockIdOp | gpu.BlockDimOp | gpu.GridDimOp | gpu.SubgroupSizeOp | gpu.NumSubgroupsOp
)


def enclosing_function(op: Operation) -> gpu.FuncOp | gpu.LaunchOp | func.FuncOp | None:
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, _FUNCTIONS):
        parent = parent.parent_op()
    return parent


def _control_operands(op: Operation) -> list[SSAValue] | None:
    """What decides how often the op's regions run; None if that is not known."""
    if isinstance(op, scf.ForOp):
        return list(op.operands[: len(op.operands) - len(op.iter_args)])
    if isinstance(op, affine.ForOp):
        return [*op.lowerBoundOperands, *op.upperBoundOperands]
    return list(op.operands) if isinstance(op, scf.IfOp | affine.IfOp) else None


@dataclass
class Convergence:
    """Takes it that all threads call a function together, and proves the rest."""

    _uniform: set[SSAValue] = field(default_factory=set)

    def holds_at(self, op: Operation) -> bool:
        while (parent := op.parent_op()) is not None and (block := op.parent) is not None:
            if block.prev_block is not None:
                return False
            if isinstance(parent, _FUNCTIONS):
                return True
            control = _control_operands(parent)
            if control is None or not self._are_uniform(control, enclosing_function(parent)):
                return False
            op = parent
        return False

    def _are_uniform(self, values: list[SSAValue], function: Operation | None) -> bool:
        seen: set[SSAValue] = set()
        while values:
            value = values.pop()
            if value in seen or value in self._uniform:
                continue
            seen.add(value)
            if (sources := _sources(value, function)) is None:
                return False
            values += sources
        self._uniform |= seen
        return True


def _sources(value: SSAValue, function: Operation | None) -> list[SSAValue] | None:
    """Values whose being the same in all threads makes this one so; None if it may differ."""
    if isinstance(function, gpu.LaunchOp) and not function.is_ancestor(value.owner):
        return []
    if isinstance(value, OpResult):
        op = value.op
        if isinstance(op, _BLOCK_WIDE):
            return []
        reads_hardware = op.dialect_name() in ("gpu", "nvgpu", "nvvm", "rocdl")
        computed = not op.regions and not reads_hardware and is_side_effect_free(op)
        return list(op.operands) if computed else None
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
