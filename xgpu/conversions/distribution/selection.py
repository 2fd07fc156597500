"""Chooses the instructions that can tile a matrix product."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import Attribute, Operation

from xgpu.conversions.distribution.analysis import Problem
from xgpu.conversions.distribution.pieces import Fragment, NoInstruction, name_of, signless
from xgpu.hardware.instructions import MatrixInstruction, Role


def select(
    op: Operation,
    problem: Problem,
    instructions: Sequence[MatrixInstruction],
    offered_by: str,
) -> tuple[list[MatrixInstruction], tuple[Attribute, ...]]:
    """Those that fit, on the narrowest inputs that have any, and the elements of A, B and C."""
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
    (m, n, k), elements = problem[:3], (*inputs, problem.accumulator)

    def padded_volume(each: MatrixInstruction) -> int:
        return (m + -m % each.m) * (n + -n % each.n) * (k + -k % each.k)

    if problem.may_pad:
        return sorted(typed, key=padded_volume), elements
    if fitting := [each for each in typed if padded_volume(each) == m * n * k]:
        return fitting, elements
    shapes = ", ".join(f"{each.m}x{each.n}x{each.k}" for each in typed)
    raise NoInstruction(
        op, f"is {m}x{n}x{k}, not a multiple of a shape that {offered_by} has: {shapes}"
    )


def fragments_of(
    instruction: MatrixInstruction, elements: Sequence[Attribute]
) -> tuple[Fragment, Fragment, Fragment]:
    assert instruction.layouts is not None
    a, b, c = map(Fragment, map(instruction.layouts.__getitem__, Role), map(signless, elements))
    return a, b, c


def _signed(element: Attribute) -> Attribute:
    """A contraction extends the sign of a narrow integer."""
    if isinstance(element, IntegerType) and element.signedness.data is Signedness.SIGNLESS:
        return IntegerType(element.bitwidth, Signedness.SIGNED)
    return element
