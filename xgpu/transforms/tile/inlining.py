"""Inlines the functions on tiles that a tile kernel calls, so that their ops can be spread too."""

from collections.abc import Iterable

from xdsl.dialects import func
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import callee_of
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.symbols import is_private_symbol, references_of, symbol_name

_MAX_OPS = 20_000
"""How many are inlined into one kernel. Calls that stay are run by one thread."""


def inline_calls(kernel: Operation) -> None:
    """A private function goes with its last call."""
    pending = [(call, frozenset[Operation]()) for call in _calls(kernel.walk())]
    room, inlined = _MAX_OPS, dict[Operation, None]()
    for call, callers in pending:  # The list grows as it is read.
        callee = callee_of(call)
        if not isinstance(callee, func.FuncOp) or len(callee.body.blocks) != 1 or callee in callers:
            continue
        ops = list(callee.body.walk())
        has_tiles = any(isinstance(x.type, VectorType) for op in ops for x in op.operands)
        if not has_tiles or len(ops) > room:
            continue
        body = callee.body.clone().block
        copies, end = list(body.walk()), body.last_op
        assert end is not None
        for copy, original in zip(copies, ops, strict=True):
            inherit_span(copy, original)
        Rewriter.inline_block(body, InsertPoint.before(call), call.operands)
        Rewriter.replace_op(call, [], end.operands)
        Rewriter.erase_op(end)
        pending += [(each, callers | {callee}) for each in _calls(copies)]
        room, inlined[callee] = room - len(ops), None
    for callee in filter(is_private_symbol, inlined):
        names = (name for op in callee.get_toplevel_object().walk() for name in references_of(op))
        if all(each.root_reference.data != symbol_name(callee) for each in names):
            Rewriter.erase_op(callee)


def _calls(ops: Iterable[Operation]) -> list[func.CallOp]:
    return [op for op in ops if isinstance(op, func.CallOp)]
