"""Holds every affine op, of xDSL's classes or xgpu's, to MLIR's rules."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import affine
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.affine.memory import AccessOp
from xgpu.dialects.affine.parallel import parallel_bounds
from xgpu.dialects.affine.scope import AffineScopes
from xgpu.dialects.affine.transfers import DmaOp, PrefetchOp
from xgpu.xdsl_extras.definition.op_extension import as_extension
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError


class _AffineError(LocatedError, VerifyException):
    """Caught by users who expect either."""


def verify_op(op: Operation, scopes: AffineScopes) -> None:
    _verify_structure(op)
    _verify_operands(op, scopes)


def _verify_structure(op: Operation) -> None:
    """Adds the checks that xDSL's classes lack."""
    try:
        with as_extension(op):
            op.verify_()
    except VerifyException as error:
        raise _AffineError.at(op, f"'{op.name}' op {error}") from None


def _verify_operands(op: Operation, scopes: AffineScopes) -> None:
    # An op that is still being built has no scope to be judged by.
    if (scope := scopes.scope_of(op)) is None:
        return
    if isinstance(op, affine.ApplyOp):
        # Any index will do here, so that code outside affine loops can use the op.
        for value in op.operands[op.map.data.num_dims :]:
            if not scopes.is_valid_symbol(value, scope) and scopes.is_valid_dim(value, scope):
                raise _misuse(op, value, "dimensional operand cannot be used as a symbol")
    for operands, num_dims in _restricted_operands(op):
        for value in operands[:num_dims]:
            if not scopes.is_valid_dim(value, scope):
                raise _misuse(op, value, f"'{op.name}' op operand cannot be used as a dimension id")
        for value in operands[num_dims:]:
            if not scopes.is_valid_symbol(value, scope):
                raise _misuse(op, value, f"'{op.name}' op operand cannot be used as a symbol")


def _restricted_operands(op: Operation) -> Iterator[tuple[Sequence[SSAValue], int]]:
    """The operands of each map or set, and how many of them are dimensions."""
    if isinstance(op, AccessOp):
        yield op.indices, op.map.data.num_dims
    elif isinstance(op, DmaOp | PrefetchOp):
        yield from ((place.indices, place.map.num_dims) for place in op.places())
    elif isinstance(op, affine.ForOp):
        yield op.lowerBoundOperands, op.lowerBoundMap.data.num_dims
        yield op.upperBoundOperands, op.upperBoundMap.data.num_dims
    elif isinstance(op, affine.IfOp):
        yield op.args, op.condition.data.num_dims
    elif isinstance(op, affine.ParallelOp):
        for bounds in parallel_bounds(op):
            yield bounds.operands, bounds.map.num_dims


def _misuse(op: Operation, value: SSAValue, message: str) -> LocatedError:
    name = f"%{value.name_hint}" if value.name_hint else "the operand"
    if isinstance(value, BlockArgument):
        owner, role = value.block.parent_op(), f"block argument #{value.index}"
    else:
        owner, role = value.owner, "a result"
    if not isinstance(owner, Operation):
        return _AffineError.at(op, message)
    note = Diagnostic.at(owner, "note", f"{name} is defined here, as {role} of '{owner.name}'")
    return _AffineError.at(op, message, [note])
