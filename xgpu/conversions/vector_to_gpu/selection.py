"""Chooses the instructions that can tile a matrix product."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import Attribute, Operation

from xgpu.conversions.vector_to_gpu.backend import Multiply, Problem
from xgpu.conversions.vector_to_gpu.pieces import Fragment, NoInstruction, name_of
from xgpu.hardware.instructions import MatrixInstruction, Role


def select(
    op: Operation,
    problem: Problem,
    instructions: Sequence[MatrixInstruction],
    offered_by: str,
) -> list[Multiply]:
    """The instructions that divide the problem, on the narrowest inputs that have any."""
    if problem.instruction is not None:
        instructions = [each for each in instructions if each.name == problem.instruction]
        if not instructions:
            raise NoInstruction(
                op, f"asks for '{problem.instruction}', which {offered_by} does not have"
            )
    choices = [(_signed(a), _signed(b)) for a, b in (problem.narrow_inputs, problem.inputs)]
    for inputs in choices:
        names = [name_of(element) for element in (*inputs, problem.accumulator)]
        if typed := [each for each in instructions if all(map(each.holds, Role, names))]:
            break
    else:
        # Integers are of no use at the width of the accumulator, where the source has them.
        shown = choices[0] if isinstance(problem.accumulator, IntegerType) else problem.inputs
        types = " x ".join(map(name_of, shown))
        cause = f"computes {types} into {problem.accumulator}, for which {offered_by}"
        raise NoInstruction(op, f"{cause} has no instruction")
    m, n, k = problem[:3]
    if fitting := [each for each in typed if m % each.m == n % each.n == k % each.k == 0]:
        return [_multiply(each, (*inputs, problem.accumulator)) for each in fitting]
    shapes = ", ".join(f"{each.m}x{each.n}x{each.k}" for each in typed)
    raise NoInstruction(
        op, f"is {m}x{n}x{k}, not a multiple of a shape that {offered_by} has: {shapes}"
    )


def _multiply(instruction: MatrixInstruction, elements: Sequence[Attribute]) -> Multiply:
    layouts = instruction.layouts or {}
    a, b, c = (
        Fragment(role, instruction.shape(role), element, layouts.get(role))
        for role, element in zip(Role, elements, strict=True)
    )
    return Multiply(a, b, c, instruction)


def _signed(element: Attribute) -> Attribute:
    """A contraction extends the sign of a narrow integer."""
    if isinstance(element, IntegerType) and element.signedness.data is Signedness.SIGNLESS:
        return IntegerType(element.bitwidth, Signedness.SIGNED)
    return element
