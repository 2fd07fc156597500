"""How a pass goes through a program."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import Rewriter
from xdsl.traits import IsTerminator, is_side_effect_free

from xgpu.analysis.linalg.generics import is_scalar_arithmetic
from xgpu.analysis.linalg.programs import (
    DISPATCH,
    TENSOR_DIALECTS,
    host_ops,
    is_tensor,
    programs_in,
)
from xgpu.xdsl_extras.positions import inherit_span


@dataclass(frozen=True)
class ProgramPass(ModulePass, ABC):
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in programs_in(op):
            self.rewrite(function)
            erase_unused(function)

    @abstractmethod
    def rewrite(self, function: FuncOp) -> None: ...


def apply_in_order(pattern: RewritePattern, ops: Iterable[Operation]) -> None:
    """Once to each op, so that the time is linear. New ops inherit its source position."""
    for op in list(ops):
        if op.parent is not None:
            pattern.match_and_rewrite(op, rewriter_for(op))


def rewriter_for(op: Operation) -> PatternRewriter:
    rewriter = PatternRewriter(op)
    rewriter.operation_insertion_handler.append(lambda new: inherit_span(new, op))
    return rewriter


def erase_unused(root: Operation) -> None:
    for op in reversed(list(host_ops(root))):
        if op.results and not any(result.uses for result in op.results) and is_pure(op):
            Rewriter.erase_op(op)


def is_pure(op: Operation) -> bool:
    """An assertion about a tensor that nobody uses may go with it."""
    if op.dialect_name() in TENSOR_DIALECTS or DISPATCH in op.attributes:
        inner = (each for region in op.regions for each in region.walk())
        is_on_tensors = not op.regions or any(map(is_tensor, op.results))
        return is_on_tensors and all(map(_only_computes, inner))
    is_cast = op.name in ("bufferization.to_tensor", "builtin.unrealized_conversion_cast")
    if isinstance(op, memref.CastOp):  # The host checks that one holds.
        return isinstance(op.source.owner, memref.AllocOp | memref.AllocaOp)
    return is_cast or (not op.regions and is_side_effect_free(op)) or is_scalar_arithmetic(op)


def _only_computes(op: Operation) -> bool:
    is_known = op.dialect_name() in ("arith", "math", "linalg", "tensor", "scf")
    return is_known or op.has_trait(IsTerminator) or op.name == "cf.assert" or is_pure(op)
