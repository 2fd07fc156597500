"""`run`: a function of a module on NumPy arrays."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Operation

from xgpu.simulator.arguments import checked_inputs
from xgpu.simulator.attributes import attribute
from xgpu.simulator.conventions import with_arrays_for_pointers
from xgpu.simulator.dispatches import Dispatch
from xgpu.simulator.errors import SimulationError
from xgpu.simulator.execution import Outcome, Trial, execute
from xgpu.simulator.functions import Function, functions_in
from xgpu.simulator.inputs import Flavour, InputSearch
from xgpu.simulator.launching import Sizes, choose_launch, subgroup_size_of
from xgpu.simulator.limits import DEFAULT_MAX_STEPS
from xgpu.simulator.machine import Progress
from xgpu.simulator.races import WorkgroupsRace
from xgpu.simulator.symbols import lookup
from xgpu.xdsl_extras.diagnostics import report
from xgpu.xdsl_extras.scoped import deep_recursion


@deep_recursion
def run(
    module: ModuleOp,
    inputs: Sequence[ArrayLike] | None = None,
    *,
    entry: str | None = None,
    grid: Sequence[int] | None = None,
    block: Sequence[int] | None = None,
    subgroup_size: int | None = None,
    seed: int = 0,
    max_steps: int = DEFAULT_MAX_STEPS,
    progress: Progress | None = None,
    stats: bool = False,
    unchecked: bool = False,
) -> Outcome:
    """Runs a function or kernel. The inputs are left as they are; without any, `seed` makes some.

    With `stats`, the outcome has counts of what the hardware would do.

    Raises `Fault` if the program goes wrong, and `SimulationError` if it cannot be run.
    A race between workgroups is only a warning. With `unchecked`, so are all races and reads of
    unwritten memory, and fresh memory is zero.
    """
    function = find_entry(module, entry, inputs)
    lanes = subgroup_size_of(function, asked=subgroup_size)
    launch = choose_launch(function, Sizes(grid, block, subgroup_size), lanes)

    def outcome(finds_global_races: bool) -> Outcome:
        def attempt(trial: Trial) -> Outcome:
            trial = replace(trial, finds_global_races=finds_global_races, unchecked=unchecked)
            return execute(function, trial, max_steps, progress, stats)

        if inputs is not None:
            return attempt(Trial(checked_inputs(function, inputs), launch, lanes))
        search = InputSearch(function, [launch], lanes, Flavour.WHOLE, seed)
        return search.first_that_runs(attempt)[1]

    try:
        return outcome(finds_global_races=True)
    except WorkgroupsRace as race:
        report(replace(race.diagnostics[0], severity="warning"))
        return outcome(finds_global_races=False)


def find_entry(
    module: ModuleOp, entry: str | None, inputs: Sequence[ArrayLike] | None = None
) -> Function:
    """The named function; else `main`, or the only one that nothing else calls or launches."""
    functions = functions_in(module)
    if not functions:
        raise SimulationError.at(module, "there is no function to run")
    if entry is not None:
        spellings = entry, entry.replace("@", "")
        found = [f for f in functions if f.path in spellings] or [
            f for f in functions if f.name in spellings
        ]
    else:
        used = functions_in_use(module)
        roots = [f for f in functions if f.op not in used] or functions
        found = (
            [f for f in functions if f.path == "main"]
            or [f for f in roots if not f.is_private]
            or roots
        )
    if len(found) == 1:
        return with_arrays_for_pointers(Dispatch.of(found[0]), inputs)
    names = ", ".join(f"@{function.path}" for function in (found or functions)[:20])
    problem = (
        "--entry must say which function to run" if found else f"there is no function '{entry}'"
    )
    raise SimulationError.at(module, f"{problem}; the choice is {names}")


def functions_in_use(module: ModuleOp) -> set[Operation | None]:
    """Those that are called or launched."""
    references = (
        (op, attribute(op, name)) for op in module.walk() for name in ("callee", "kernel")
    )
    return {lookup(op, symbol) for op, symbol in references if isinstance(symbol, SymbolRefAttr)}
