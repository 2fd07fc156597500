"""The pass `xgpu-inline`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import callee_of
from xgpu.analysis.linalg.programs import TENSOR_DIALECTS, has_tensors, is_launch, programs_in
from xgpu.dialects.scf import ExecuteRegionOp
from xgpu.transforms.linalg.rewriting import apply_in_order
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.symbols import is_private_symbol, lookup_path, references_of

MAX_OPS = 1_000_000


@dataclass(frozen=True)
class InlinePass(ModulePass):
    """Inlines the calls of functions that compute with `linalg` or on tensors, and those in bodies.

    A private function goes with its last call. Recursion on tensors is an error, and so is a call
    of a function that has no body.
    """

    name = "xgpu-inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        programs = programs_in(op)
        calls = _calls_to_inline(programs)
        callees = {callee_of(call) for each in calls.values() for call in each}
        _check_sizes(calls)
        is_needed = [x for x in programs if x not in callees or not is_private_symbol(x)]
        for function in is_needed:
            pattern = InlineCall(set(programs), list(calls[function]))
            while pending := pattern.pending:
                pattern.pending = []
                apply_in_order(pattern, pending)
        _erase_unnamed(op, {x for x in callees if x and is_private_symbol(x)})


@dataclass
class InlineCall(RewritePattern):
    programs: Collection[Operation]
    pending: list[func.CallOp]
    """The calls that come with the inlined bodies."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: func.CallOp, rewriter: PatternRewriter) -> None:
        callee = callee_of(op)
        assert callee is not None
        body = callee.regions[0].clone()
        calls = [each for each in body.walk() if isinstance(each, func.CallOp)]
        entry, ends = body.blocks[0], [block.last_op for block in body.blocks]
        for argument, value in zip(entry.args, op.operands, strict=True):
            argument.replace_all_uses_with(value)
        for argument in reversed(entry.args):
            entry.erase_arg(argument)
        if len(body.blocks) == 1 and isinstance(end := ends[0], func.ReturnOp):
            Rewriter.inline_block(entry, InsertPoint.before(op))
            rewriter.replace(op, [], end.operands)
            Rewriter.erase_op(end)
        else:
            for end in (each for each in ends if isinstance(each, func.ReturnOp)):
                Rewriter.replace_op(end, scf.YieldOp(*end.operands))
            rewriter.replace(op, ExecuteRegionOp(op.result_types, body))
        self.pending += (call for call in calls if _is_inlined(call, self.programs))


def _calls_to_inline(programs: list[func.FuncOp]) -> dict[Operation, list[func.CallOp]]:
    """For the programs, and for the functions that they take in."""
    calls, known = dict[Operation, list[func.CallOp]](), set[Operation](programs)
    pending = list[Operation](programs)
    for function in pending:  # The list grows as it is read.
        if function not in calls:
            is_program = function in known
            calls[function] = [
                x for x in _calls(function) if not is_program or _is_inlined(x, known)
            ]
            for call in calls[function]:
                pending.append(_body_of(call))
    return calls


def _calls(function: Operation) -> Iterator[func.CallOp]:
    return (op for op in function.walk() if isinstance(op, func.CallOp))


def _is_inlined(call: func.CallOp, programs: Collection[Operation]) -> bool:
    parents = list[Operation]()
    while (parent := (parents[-1] if parents else call).parent_op()) is not None:
        parents.append(parent)
    if any(map(is_launch, parents)):
        return False
    is_in_body = any(each.dialect_name() in TENSOR_DIALECTS for each in parents)
    return is_in_body or has_tensors(call) or callee_of(call) in programs


def _body_of(call: func.CallOp) -> Operation:
    if (callee := callee_of(call)) is None:
        raise LocatedError.at(call, f"cannot compile this call: {call.callee} has no body")
    return callee


def _check_sizes(calls: dict[Operation, list[func.CallOp]]) -> None:
    graph = {function: list(map(_body_of, each)) for function, each in calls.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        callee, caller = error.args[1][:2]
        call = next(each for each in calls[caller] if callee_of(each) is callee)
        raise LocatedError.at(
            call, f"cannot compile this call: {call.callee} is recursive"
        ) from None
    sizes: dict[Operation, int] = {}
    for function in order:
        sizes[function] = sum(1 for _ in function.walk()) + sum(
            map(sizes.__getitem__, graph[function])
        )
        if sizes[function] > MAX_OPS:
            raise LocatedError.at(
                function, f"with its calls inlined, it has more than {MAX_OPS} ops"
            )


def _erase_unnamed(module: ModuleOp, candidates: set[Operation]) -> None:
    def named_in(ops: Iterator[Operation]) -> list[Operation | None]:
        return [lookup_path(op, name) for op in ops for name in references_of(op)]

    if not candidates:
        return
    inside = {op for function in candidates for op in function.walk()}
    named = named_in(op for op in module.walk() if op not in inside)
    for symbol in named:  # The list grows as it is read.
        if symbol is not None and symbol in candidates:
            candidates.remove(symbol)
            named += named_in(symbol.walk())
    for function in candidates:
        Rewriter.erase_op(function)
