"""Tries each schedule on one op after another, and keeps those that make the whole call faster."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike, fsdecode
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from xgpu.conversions.compilation import compile_kernel, find_function
from xgpu.conversions.compilation.tuning import candidate_schedules, set_schedule
from xgpu.dialects.tile import Schedule, ScheduleAttr
from xgpu.runtime import CudaError, Kernel
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.tuning.outcomes import Judge, on_host, outcome_of
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, collect_diagnostics, report
from xgpu.xdsl_extras.limits import read_within_limits
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.plugin_context import context
from xgpu.xdsl_extras.verification.verifier import verify

_LEAST_GAIN = 1.01
"""A smaller one may be noise."""


class Trial(NamedTuple):
    ops: tuple[Operation, ...]
    """Those of the tuned module that got the schedule. The first trial changes none."""
    schedule: Schedule | None
    seconds: float | None
    """Of a whole call, unless there is an error."""
    error: str | None = None


@dataclass(frozen=True)
class Tuned:
    module: ModuleOp
    """A copy of the source, with an `xgpu.schedule` on each op that has gained by one."""
    kernel: Kernel
    seconds: float
    trials: Sequence[Trial]

    @property
    def speedup(self) -> float:
        return (self.trials[0].seconds or 0) / self.seconds if self.seconds else 1.0


def tune(
    module: ModuleOp | str | bytes | PathLike[str],
    *arguments: Any,
    chip: str | None = None,
    entry: str | None = None,
    allow_tf32: bool = False,
    index_bitwidth: int | None = None,
    on_trial: Callable[[Trial], object] = lambda _: None,
) -> Tuned:
    """Times a call with these arguments under each candidate schedule. It changes none of them.

    A candidate is timed only if its results agree with those of the function as it is. The options
    are those of `xgpu.compile`, and the chip is by default the GPU's. Raises as `xgpu.compile` and
    a call do.
    """
    if isinstance(module, ModuleOp):
        module = module.clone()
    elif isinstance(module, PathLike):
        with open(module, "rb") as file:
            module = parse_module(context(), read_within_limits(file), fsdecode(module))
    else:
        module = parse_module(context(), module, "<input>")
    verify(module)
    chip = chip or installed_chip().name
    if not (candidates := candidate_schedules(module, chip, entry=entry, allow_tf32=allow_tf32)):
        message = "it has no contraction or other reduction of linalg whose schedule can be tuned"
        raise LocatedError.at(find_function(module, entry), message)
    options = {"entry": entry, "allow_tf32": allow_tf32, "index_bitwidth": index_bitwidth}
    search = _Search(
        module, partial(compile_kernel, module, chip, **options), arguments, allow_tf32
    )
    on_trial(search.trials[0])
    for ops, schedules in _alike(candidates):
        for trial in search.improve(ops, schedules):
            on_trial(trial)
    return Tuned(module, search.kernel, search.seconds, search.trials)


def _alike(
    candidates: dict[Operation, list[Schedule]],
) -> Iterator[tuple[tuple[Operation, ...], Sequence[Schedule]]]:
    """The layers of a model repeat their ops, which are then tuned together."""
    groups = defaultdict[Any, list[Operation]](list)
    for op, schedules in candidates.items():
        kind = op.name, *op.operand_types, op.get_attr_or_prop("indexing_maps")
        groups[kind, tuple(schedules)].append(op)
    return ((tuple(ops), schedules) for (_, schedules), ops in groups.items())


class _Search:
    def __init__(
        self,
        module: ModuleOp,
        compile: Callable[[], Any],
        arguments: Sequence[Any],
        allow_tf32: bool,
    ):
        self._compile, self._arguments = compile, list(map(on_host, arguments))
        self.kernel = Kernel(compile())
        self._judge = Judge(module, allow_tf32, outcome_of(self.kernel, self._arguments))
        self.seconds = self.kernel.time(*self._arguments)
        self.trials = [Trial((), None, self.seconds)]

    def improve(self, ops: tuple[Operation, ...], schedules: Sequence[Schedule]) -> Iterator[Trial]:
        """Leaves the ops as they are, unless a schedule is faster."""
        best = [dict(op.attributes) for op in ops]
        for schedule in schedules:
            for op in ops:
                set_schedule(op, schedule)
            kernel, trial = self._tried(ops, schedule)
            if kernel and trial.seconds and trial.seconds * _LEAST_GAIN < self.seconds:
                self.kernel, self.seconds = kernel, trial.seconds
                best = [dict(op.attributes) for op in ops]
            self.trials.append(trial)
            yield trial
        for op, attributes in zip(ops, best, strict=True):
            op.attributes = attributes

    def _tried(self, ops: tuple[Operation, ...], schedule: Schedule) -> tuple[Kernel | None, Trial]:
        name = ScheduleAttr(schedule)
        try:
            with collect_diagnostics():  # The first compile has shown them.
                kernel = Kernel(self._compile())
            if difference := self._judge.difference(outcome_of(kernel, self._arguments)):
                report(Diagnostic.at(ops[0], "warning", f"{name} is left out: {difference}"))
                return None, Trial(ops, schedule, None, difference)
            return kernel, Trial(ops, schedule, kernel.time(*self._arguments))
        except CudaError as error:  # After a fault the GPU takes no more work.
            note = Diagnostic.at(ops[0], "note", f"while this op had {name}")
            raise CudaError(f"{error}\n{note}", error.status) from None
        except LocatedError as error:
            return None, Trial(ops, schedule, None, error.diagnostics[0].message)
        except ValueError as error:  # It needs more of the arrays than the first kernel did.
            return None, Trial(ops, schedule, None, str(error))
