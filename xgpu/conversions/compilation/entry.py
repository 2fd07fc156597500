"""Finds the function to compile, and takes it out of its module with all that it needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation

from xgpu.analysis.launches import callee_of
from xgpu.analysis.linalg.programs import DISPATCH, is_launch, programs_in
from xgpu.dialects.linalg import StructuredView
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.symbols import lookup_path, references_of, symbol_path


def launching_functions(functions: Iterable[FuncOp]) -> set[Operation]:
    """Those of them, and of their callees, that launch a kernel or call a function that does."""
    callers, launching = defaultdict[Operation | None, list[Operation]](list), list[Operation]()
    for symbol in reachable(functions):
        for op in symbol.walk():
            if isinstance(op, CallOp):
                callers[lookup_path(op, op.callee)].append(symbol)
            elif is_launch(op):
                launching.append(symbol)
    for function in launching:  # The list grows as it is read.
        launching += callers.pop(function, ())
    return set(launching)


def find_function(module: ModuleOp, entry: str | None) -> FuncOp:
    """The one to compile. `entry` is its name or its path, as in `outer::matmul`."""
    choices = list(_host_functions(module))
    if entry is None:
        choices = found = _default_entries(choices, module)
    else:
        name = entry.removeprefix("@")
        by_path = [each for each in choices if symbol_path(each) == name]
        found = by_path[:1] or [each for each in choices if each.sym_name.data == name]
    if len(found) == 1:
        return found[0]
    names = ", ".join(f"@{symbol_path(each)}" for each in (found or choices)[:20])
    problem = "--entry must name the function" if found else f"there is no function '{entry}'"
    raise LocatedError.at(module, problem + f"; the choice is {names}" * bool(names))


def _host_functions(op: Operation) -> Iterator[FuncOp]:
    if isinstance(op, FuncOp):
        yield from () if DISPATCH in op.attributes else (op,)
    elif not isinstance(op, gpu.ModuleOp):
        for region in op.regions:
            for block in region.blocks:
                for inner in block.ops:
                    yield from _host_functions(inner)


def _default_entries(functions: list[FuncOp], module: ModuleOp) -> list[FuncOp]:
    """A `main`, else those that are no helpers. Launches and reductions come before other work."""
    launching = launching_functions(functions)
    work = launching | {*programs_in(module), *filter(_calls_a_dispatch, functions)}
    if not (found := [each for each in functions if each in work]):
        message = "no function computes with linalg or on tensors, and none launches a kernel"
        raise LocatedError.at([*functions, module][0], message)
    # A `main` without arguments or results only tries other functions out.
    is_real = [
        x for x in found if x in launching or x.function_type.inputs or x.function_type.outputs
    ]
    calls = (op for each in is_real for op in each.walk() if isinstance(op, CallOp))
    helpers = reachable(filter(None, (lookup_path(op, op.callee) for op in calls)))
    outer = [each for each in found if each not in helpers]
    mains = [each for each in is_real if each.sym_name.data == "main"]
    return mains or [x for x in outer if x in launching or _reduces(x)] or outer or found


def _reduces(function: FuncOp) -> bool:
    return any((view := StructuredView.of(op)) and view.reduction_loops for op in function.walk())


def _calls_a_dispatch(function: FuncOp) -> bool:
    return any(
        (callee := callee_of(op)) and DISPATCH in callee.attributes for op in function.walk()
    )


def reachable(roots: Iterable[Operation]) -> set[Operation]:
    """These symbols, and all that they name."""
    found = set(pending := list(roots))
    for symbol in pending:
        for op in symbol.walk():
            for name in references_of(op):
                target = lookup_path(op, name)
                if target is not None and target not in found:
                    found.add(target)
                    pending.append(target)
    return found


def extracted(function: FuncOp) -> ModuleOp:
    """A copy of the function's module, with only the symbols that the function needs."""
    needed = reachable([function])
    tables = {symbol.parent_op() for symbol in needed}

    def copy(op: Operation) -> Operation:
        if op in needed:
            return op.clone()
        table = op.clone_without_regions()
        kept = [copy(each) for each in op.regions[0].ops if each in needed or each in tables]
        table.regions[0].add_block(Block(kept))
        return table

    if not isinstance(outer := function.parent_op(), ModuleOp):
        return ModuleOp([function.clone()])
    return cast(ModuleOp, copy(outer))
