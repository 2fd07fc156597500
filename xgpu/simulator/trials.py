"""Chooses the trials on which `check` compares a function."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

from numpy.typing import ArrayLike

from xgpu.simulator.arguments import checked_inputs, parameters_of
from xgpu.simulator.comparing import Reference
from xgpu.simulator.errors import Fault, StepLimit
from xgpu.simulator.execution import Outcome, Trial
from xgpu.simulator.functions import Function
from xgpu.simulator.inputs import InputSearch
from xgpu.simulator.makers import Flavour, compares, steering_values, takes_only_scalars, thresholds
from xgpu.simulator.noise import Noise
from xgpu.simulator.probabilities import Probabilities, probabilities_in
from xgpu.simulator.races import GlobalRace
from xgpu.simulator.threads import Launch
from xgpu.xdsl_extras.diagnostics import report

Runner = Callable[..., Outcome]
"""Runs one function on a trial. It takes `max_steps` as a keyword."""

_SCALAR_ROUNDS = 12
_RANDOM_ROUNDS = 16
_SHORT_RUN_STEPS = 200
_MOST_RANDOM_STEPS = 12000
_FEW_ELEMENTS = 64
_MOST_RANDOM_ELEMENTS = 2**18


@dataclass
class Trials:
    function: Function
    run: Runner
    launches: Sequence[Launch]
    lanes: int
    tf32: bool
    """Whether products of f32 may be as coarse as tf32's."""

    _attempts: int = 0
    _race: GlobalRace | None = None
    _finds_races: bool = True

    def given(self, inputs: Sequence[ArrayLike]) -> Iterator[Reference]:
        trial = Trial(checked_inputs(self.function, inputs), self.launches[0], self.lanes)
        try:
            outcome = self.run(trial)
        except GlobalRace as race:
            self._allow(race)
            outcome = self.run(trial := replace(trial, finds_global_races=False))
        yield self._reference(trial, outcome)

    def made_up(self, seed: int, max_steps: int, wider: Sequence[Launch]) -> Iterator[Reference]:
        """The first trial must run. Any other is left out if it does not."""
        yield (first := self._first(seed, max_steps))
        # A NaN or a negative count may keep a loop from ending.
        patience = min(max_steps, 8 * (first.outcome.steps + _SHORT_RUN_STEPS))
        was_rounded = first.noisy_runs > 0 or first.was_lenient
        for offset, flavour in self._rounds(first):
            is_risky = flavour not in (Flavour.WHOLE, Flavour.REAL)
            with suppress(Fault):
                limit = patience if is_risky else max_steps
                yield (reference := self._search(flavour, seed + offset, limit))
                was_rounded = was_rounded or reference.was_lenient
        if wider:
            with suppress(Fault):
                yield self._search(Flavour.WHOLE, seed, max_steps, wider)
        # A lost term may have passed for rounding, which it cannot among few terms.
        if was_rounded:
            with suppress(Fault):
                for flavour in (Flavour.SPARSE, Flavour.SPARSER, Flavour.SPARSEST):
                    yield (sparse := self._search(flavour, seed, max_steps))
                    if not sparse.was_lenient:
                        break

    def _first(self, seed: int, max_steps: int) -> Reference:
        """Races on global memory are let pass if avoiding them leaves the function less to do."""
        search, strict = partial(self._search, Flavour.WHOLE, seed, max_steps), None
        try:
            strict = search()
        except Fault as fault:
            if self._race is None or isinstance(fault, StepLimit):
                raise
        if strict is not None and self._race is None:
            return strict
        self._finds_races = False
        lenient = search()
        self._finds_races = True
        if strict is not None and strict.outcome.steps >= lenient.outcome.steps:
            return strict
        assert self._race is not None
        self._allow(self._race)
        return lenient

    def _allow(self, race: GlobalRace) -> None:
        error, self._finds_races = race.diagnostics[0], False
        message = f"{error.message}; so races on global memory are not checked"
        report(replace(error, severity="warning", message=message))

    def _rounds(self, first: Reference) -> list[tuple[int, Flavour]]:
        """Those after the first. One draw of a few numbers shows little, so short runs get more."""
        function, inputs, steps = self.function, first.trial.inputs, first.outcome.steps
        flags = sum(x.dtype == bool and not x.shape for x in inputs)
        only_scalars = takes_only_scalars(function)
        has_edges = flags > 1 or only_scalars or any(map(compares, function.all_ops()))
        flavours = [Flavour.WHOLE, Flavour.REAL, *[Flavour.EDGES] * has_edges]
        flavours += [Flavour.THRESHOLDS] * bool(thresholds(function))
        repeats = _SCALAR_ROUNDS if only_scalars and steps < _SHORT_RUN_STEPS else 1
        is_dynamic = any(min(each.shape or [0]) < 0 for each in first.parameters)
        has_indices = not steering_values(function).isdisjoint(function.parameter_values)
        draws = 2 * (is_dynamic or has_indices)
        if draws or any(x.size <= _FEW_ELEMENTS for x in (*inputs, *first.outcome.results)):
            searched, elements = steps * self._attempts, sum(x.size for x in inputs)
            cost = searched / _MOST_RANDOM_STEPS + elements / _MOST_RANDOM_ELEMENTS
            draws = max(draws, min(_RANDOM_ROUNDS, int(1 / cost)))
        return [
            *product(range(repeats), flavours),
            *product(range(draws), [Flavour.RANDOM]),
            *[(0, Flavour.ORIGIN)] * has_indices,
        ][1:]

    def _search(
        self, flavour: Flavour, seed: int, max_steps: int, launches: Sequence[Launch] = ()
    ) -> Reference:
        def attempt(trial: Trial) -> Outcome:
            self._attempts += 1
            try:
                return self.run(
                    replace(trial, finds_global_races=self._finds_races), max_steps=max_steps
                )
            except GlobalRace as race:
                self._race = self._race or race
                raise

        search = InputSearch(self.function, launches or self.launches, self.lanes, flavour, seed)
        trial, outcome = search.first_that_runs(attempt)
        return self._reference(replace(trial, finds_global_races=self._finds_races), outcome)

    def _reference(self, trial: Trial, outcome: Outcome) -> Reference:
        noise = Noise(self.tf32, self._probabilities)
        return Reference(parameters_of(self.function), trial, outcome, self.run, noise)

    @cached_property
    def _probabilities(self) -> Probabilities:
        return probabilities_in(self.function.all_ops())
