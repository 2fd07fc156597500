"""`check`: runs every function of a program before and after a change, on the same inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol

from numpy.typing import ArrayLike
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import PassPipeline

from xgpu.simulator.arguments import parameters_of
from xgpu.simulator.bufferized import BufferizedFunction
from xgpu.simulator.comparing import Mismatch, Reference
from xgpu.simulator.conventions import LoweredFunction
from xgpu.simulator.dispatches import Dispatch
from xgpu.simulator.errors import Fault, SimulationError
from xgpu.simulator.execution import execute
from xgpu.simulator.functions import Function, functions_in
from xgpu.simulator.launching import (
    Sizes,
    candidate_launches,
    choose_launch,
    launched_sizes,
    needs_lanes,
    subgroup_size_of,
    wider_launches,
)
from xgpu.simulator.limits import DEFAULT_MAX_STEPS
from xgpu.simulator.machine import Prepared, Progress
from xgpu.simulator.noise import asks_for_tf32
from xgpu.simulator.running import find_entry, functions_in_use
from xgpu.simulator.trials import Runner, Trials
from xgpu.xdsl_extras.diagnostics import Diagnostic, collect_diagnostics, report
from xgpu.xdsl_extras.plugin_context import context, multiverse
from xgpu.xdsl_extras.scoped import deep_recursion
from xgpu.xdsl_extras.verification.verifier import verify


class Pass(Protocol):
    """A `ModulePass`, or anything else that changes a module in place."""

    def apply(self, ctx: Context, op: Any, /) -> None: ...


@dataclass(frozen=True)
class Difference:
    """The first way in which a function was found to have changed."""

    function: str
    where: str
    """Such as `argument 2 (%out)` or `result 0`."""
    message: str
    index: tuple[int, ...] | None = None
    before: object = None
    after: object = None
    culprit: str | None = None
    """The first pass after which the function differs, if passes were given."""

    def __str__(self) -> str:
        blame = "" if self.culprit is None else f"\n  first caused by the pass '{self.culprit}'"
        return f"@{self.function}: {self.where} {self.message}{blame}"


@dataclass(frozen=True)
class Report:
    checked: Sequence[str]
    """The names of the functions that were run both ways."""
    differences: Sequence[Difference]

    @property
    def equal(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        count = f"{len(self.checked)} function{'s' * (len(self.checked) != 1)}"
        if self.equal:
            return f"equal: {count} checked"
        return "\n".join(
            [*map(str, self.differences), f"different: {len(self.differences)} of {count}"]
        )


@deep_recursion
def check(
    before: ModuleOp,
    after: ModuleOp | str | Sequence[Pass],
    inputs: Sequence[ArrayLike] | None = None,
    *,
    entry: str | None = None,
    grid: Sequence[int] | None = None,
    block: Sequence[int] | None = None,
    subgroup_size: int | None = None,
    seed: int = 0,
    max_steps: int = DEFAULT_MAX_STEPS,
    progress: Progress | None = None,
) -> Report:
    """Compares `before` with a second module, or with what passes make of a copy of it.

    A string is a pipeline as `xdsl-opt -p` takes it. A fault in the second program is a
    difference; if the first cannot be run, this raises `SimulationError`.
    """
    if isinstance(after, str):
        after = PassPipeline.parse_spec(multiverse().all_passes, after).passes
    passes = () if isinstance(after, ModuleOp) else after
    if not isinstance(after, ModuleOp):
        *_, after = _stages(before, passes)
    sizes = Sizes(grid, block, subgroup_size)
    checker = _Checker(sizes, launched_sizes(before), inputs, seed, max_steps, progress)
    functions = list(_by_path(before).values())
    if entry is not None or inputs is not None or not functions:
        functions = [find_entry(before, entry, inputs)]
    outcomes = checker.compare_all(functions, functions_in_use(before), _by_path(after))
    found = [(function, *failure) for function, failure in outcomes.items() if failure]
    culprits = checker.blame(before, passes, found)
    differences = [
        Difference(f.path, m.where, m.detail, m.index, m.before, m.after, culprits.get(f.path))
        for f, _, m in found
    ]
    return Report([function.path for function in outcomes], differences)


@dataclass(frozen=True)
class _Checker:
    sizes: Sizes
    launched: Mapping[Operation | None, Sizes]
    inputs: Sequence[ArrayLike] | None
    seed: int
    max_steps: int
    progress: Progress | None

    def compare_all(
        self,
        functions: Sequence[Function],
        in_use: set[Operation | None],
        counterparts: dict[str, Function],
    ) -> dict[Function, tuple[Reference, Mismatch] | None]:
        """A helper may be inlined, or need what only its callers give it: they cover it."""
        outcomes: dict[Function, tuple[Reference, Mismatch] | None] = {}
        errors: list[SimulationError] = []
        for function in functions:
            try:
                after = _counterpart(function, counterparts)
                outcomes[function] = self._first_mismatch(function, after)
            except SimulationError as error:
                is_removed = function.is_private and function.path not in counterparts
                if not (is_removed or function.op in in_use):
                    raise
                errors.append(error)
        if not outcomes:
            raise errors[0]
        return outcomes

    def _first_mismatch(
        self, before: Function, after: Function
    ) -> tuple[Reference, Mismatch] | None:
        run, prepared = self._runner(after, Prepared()), Prepared()
        for reference in self._references(before, after, self._runner(before, prepared)):
            if (mismatch := _compare(run, reference)) is not None:
                return reference, mismatch
        if self.inputs is None and (op := _unreached(before, {key[0] for key in prepared})):
            message = "no input that was made up reaches this code, so it is not checked"
            report(Diagnostic.at(op, "warning", f"{message}; --input can give one that does"))
        return None

    def _references(self, before: Function, after: Function, run: Runner) -> Iterator[Reference]:
        parameters, launched = parameters_of(before), self.launched.get(before.op, Sizes())
        grid, block = self.sizes.grid or launched.grid, self.sizes.block or launched.block
        lanes = subgroup_size_of(before, after, asked=self.sizes.subgroup_size)
        sizes = replace(self.sizes, grid=grid, block=block, cluster=launched.cluster)
        setting = before, sizes, lanes, needs_lanes(after)
        is_made_up = self.inputs is None and bool(parameters)
        launches = candidate_launches(*setting) if is_made_up else [choose_launch(*setting)]
        wider = wider_launches(before, after, setting[1], launches[0])
        tf32 = asks_for_tf32(chain(before.all_ops(), after.all_ops()))
        trials = Trials(before, run, launches, lanes, tf32)
        return (
            trials.made_up(self.seed, self.max_steps, wider)
            if is_made_up
            else trials.given(self.inputs or ())
        )

    def _runner(self, function: Function, prepared: Prepared) -> Runner:
        return partial(
            execute, function, max_steps=self.max_steps, progress=self.progress, prepared=prepared
        )

    def blame(
        self,
        module: ModuleOp,
        passes: Sequence[Pass],
        found: Sequence[tuple[Function, Reference, Mismatch]],
    ) -> dict[str, str]:
        """The first pass after which each function differs. A stage that cannot run is skipped."""
        if not passes or not found:
            return {}
        culprits: dict[str, str] = {}
        with collect_diagnostics():
            for step, stage in zip(passes[:-1], _stages(module, passes[:-1]), strict=False):
                counterparts = _by_path(stage)
                for function, reference, _ in found:
                    with suppress(SimulationError):
                        if function.path not in culprits and _compare(
                            self._runner(_counterpart(function, counterparts), Prepared()),
                            reference,
                        ):
                            culprits[function.path] = _name(step)
        return {f.path: culprits.get(f.path, _name(passes[-1])) for f, _, _ in found}


def _compare(run: Runner, reference: Reference) -> Mismatch | None:
    try:
        outcome = run(reference.trial)
    except Fault as fault:
        return Mismatch("only the second program", f"faults:\n{fault}")
    return reference.compare(outcome)


def _unreached(function: Function, blocks: set[Block]) -> Operation | None:
    """The first op, other than a terminator, of a block that no run has prepared."""
    for op in function.all_ops():
        parent = op.parent_op()
        if op.parent not in blocks and op.next_op and parent and parent.name != "vector.mask":
            return op
    return None


def _name(step: Pass) -> str:
    return getattr(step, "name", None) or str(step)


def _stages(module: ModuleOp, passes: Sequence[Pass]) -> Iterator[ModuleOp]:
    """One copy of the module, after each pass in turn."""
    ctx, copy = context(allow_unregistered=True), module.clone()
    if not passes:
        yield copy
    for step in passes:
        step.apply(ctx, copy)
        verify(copy)
        yield copy


def _by_path(module: ModuleOp) -> dict[str, Function]:
    return {function.path: Dispatch.of(function) for function in functions_in(module)}


def counterpart(function: Function, module: ModuleOp) -> Function:
    """What the function has become in the module, behind the signature that it had."""
    return _counterpart(function, _by_path(module))


def _counterpart(function: Function, counterparts: dict[str, Function]) -> Function:
    other = counterparts.get(function.path)
    if other is None and isinstance(function, Dispatch):
        other = counterparts.get(function.name)  # Compiling takes it out of its executable.
    if other is None:
        raise SimulationError.at(function.op, f"the second program has no @{function.path}")
    if isinstance(function, Dispatch) and not isinstance(other, Dispatch):
        other = function.imported_as(other)
    if [p.type for p in other.parameters] != [p.type for p in function.parameters] or (
        other.result_types != function.result_types
    ):
        if lowered := LoweredFunction.of(other, function.parameters, function.result_types):
            return lowered
        if bufferized := BufferizedFunction.of(other, function):
            return bufferized
        raise SimulationError.at(
            other.op, f"@{function.path} has another type in the first program"
        )
    return other
