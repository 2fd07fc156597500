"""The inputs of a compiled kernel on the command line: those that its source would get."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp

from xgpu.conversions.compilation import find_function
from xgpu.host.program import Program
from xgpu.runtime.typed_arrays import laid_out
from xgpu.simulator import Outcome
from xgpu.simulator.arguments import checked_inputs, parameters_of
from xgpu.simulator.dispatches import Dispatch
from xgpu.simulator.execution import Trial, execute
from xgpu.simulator.functions import Function
from xgpu.simulator.inputs import Flavour, InputSearch
from xgpu.simulator.limits import DEFAULT_MAX_STEPS
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Launch
from xgpu.simulator.values import Array
from xgpu.tools.errors import CommandError


def source_function(module: ModuleOp, entry: str | None) -> Function:
    """The function that gets compiled, as the simulator sees it."""
    return Dispatch.of(Function(find_function(module, entry)))


def inputs_for(
    function: Function, given: Sequence[ArrayLike] | None, seed: int = 0
) -> Sequence[Array]:
    return _seeded(function, seed) if given is None else checked_inputs(function, given)


def arguments_for(function: Function, program: Program, inputs: Sequence[Array]) -> list[Array]:
    """Copies of the source's inputs, laid out as the compiled function takes them."""
    pairs = zip(
        _with_push_constants(function, program, inputs), program.argument_types, strict=True
    )
    try:
        return [laid_out(x, type) if isinstance(type, MemRefType) else x for x, type in pairs]
    except MemoryError as error:
        raise CommandError(f"the layout of an argument is too large: {error}") from error


def _with_push_constants(
    function: Function, program: Program, inputs: Sequence[Array]
) -> list[Array]:
    """A compiled dispatch takes those that it computes with, even if they are sizes."""
    if not isinstance(function, Dispatch):
        return list(inputs)
    count = sum(isinstance(type, MemRefType) for type in program.argument_types)
    arrays, scalars = inputs[:count], inputs[count:]
    constants = function.push_constants([array.shape for array in arrays], scalars)
    by_name = {f"push constant {n}": value.reshape(()) for n, value in constants.items()}
    return [*arrays, *(by_name[name] for name in program.argument_names[count:])]


def _needs_search(function: Function) -> bool:
    """Whether the inputs depend on which sizes and integers the function can run with."""
    return any(
        DYNAMIC_INDEX in each.shape if each.shape else not scalar_of(each.type).is_float
        for each in parameters_of(function)
    )


def _seeded(function: Function, seed: int) -> Sequence[Array]:
    must_run = _needs_search(function)

    def attempt(trial: Trial) -> Outcome:
        return execute(function, trial, DEFAULT_MAX_STEPS, None) if must_run else Outcome([], [])

    search = InputSearch(function, [Launch()], 32, Flavour.WHOLE, seed)
    return search.first_that_runs(attempt)[0].inputs
