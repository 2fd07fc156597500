"""The inputs of a compiled kernel on the command line: those that its source would get."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp

from xgpu.conversions.compilation import CompiledKernel, find_function
from xgpu.runtime.arguments import Call, bind, calling_order, zeros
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


def call_with_inputs(
    function: Function, kernel: CompiledKernel, inputs: Sequence[Array], *, simulated: bool = False
) -> Call:
    """A call on copies of the source's inputs."""
    copies = _with_push_constants(function, kernel, inputs)
    try:
        for position, parameter in enumerate(calling_order(kernel)[: len(copies)]):
            if parameter.is_buffer:
                copies[position] = zeros(parameter, inputs[position].shape, simulated=simulated)
                copies[position][...] = inputs[position]
        return bind(kernel, copies, simulated=simulated)
    except ValueError as error:
        raise CommandError(str(error)) from error


def _with_push_constants(
    function: Function, kernel: CompiledKernel, inputs: Sequence[Array]
) -> list[Array]:
    """A dispatch's kernel takes those that its epilogue uses, even if they are sizes."""
    if not isinstance(function, Dispatch):
        return list(inputs)
    count = sum(parameter.is_buffer for parameter in kernel.parameters)
    arrays, scalars = inputs[:count], inputs[count:]
    constants = function.push_constants([array.shape for array in arrays], scalars)
    return [*arrays, *(constants[each.position].reshape(()) for each in kernel.parameters[count:])]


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
