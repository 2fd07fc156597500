"""Finds the function to compile, and takes it out of its module with all that it needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation

from xgpu.analysis.fusion import SUPPORTED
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
            elif _is_launch(op):
                launching.append(symbol)
    for function in launching:  # The list grows as it is read.
        launching += callers.pop(function, ())
    return set(launching)


def launches_kernels(function: FuncOp) -> bool:
    return function in launching_functions([function])


def _is_launch(op: Operation) -> bool:
    is_mapped = op.name == "scf.forall" and op.get_attr_or_prop("mapping") is not None
    return is_mapped or isinstance(op, gpu.LaunchOp | gpu.LaunchFuncOp)


def has_contraction(function: FuncOp) -> bool:
    return any((view := StructuredView.of(op)) and view.reduction_loops for op in function.walk())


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
        yield op
    elif not isinstance(op, gpu.ModuleOp):
        for region in op.regions:
            for block in region.blocks:
                for inner in block.ops:
                    yield from _host_functions(inner)


def _default_entries(functions: list[FuncOp], module: ModuleOp) -> list[FuncOp]:
    """A `main` with launches, else those with launches or a contraction that are no helpers."""
    launching = launching_functions(functions)
    found = [each for each in functions if each in launching or has_contraction(each)]
    if not found:
        message = f"there is no contraction, and no function launches a kernel; {SUPPORTED}"
        raise LocatedError.at([*functions, module][0], message)
    calls = (op for each in launching for op in each.walk() if isinstance(op, CallOp))
    helpers = reachable(filter(None, (lookup_path(op, op.callee) for op in calls)))
    mains = [each for each in found if each in launching and each.sym_name.data == "main"]
    return mains or [each for each in found if each not in helpers] or found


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
        raise LocatedError.at(function, "a function with launches must be directly in a module")
    return cast(ModuleOp, copy(outer))
