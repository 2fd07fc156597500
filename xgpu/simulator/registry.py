"""The table from an op's name to its meaning."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from xdsl.ir import Operation

from xgpu.simulator.values import Array, Value
from xgpu.xdsl_extras.diagnostics import op_name

Step = Callable[..., Value]
"""Called with the `Threads` and the operands. Returns the result, or a sequence of several."""

Prepare = Callable[[Any], Step]
"""Reads an op's types and attributes, once, and returns the step that runs it."""

Bounds = Callable[[Any, Sequence[Array]], Sequence[Sequence[Array]]]
"""From the `Threads` and the operands that are not carried to each start, end and step."""

_PrepareT = TypeVar("_PrepareT", bound=Prepare)

ANY_SUBGROUP = 1


@dataclass(frozen=True)
class Model:
    prepare: Prepare

    lanes: int | Callable[[Any], int] = 0
    """0 if one thread can run the op; else the subgroup size it needs, or `ANY_SUBGROUP`."""

    rounds: bool = False
    """Whether a float result is rounded. `check` finds its tolerance by disturbing such ops."""

    bounds: Callable[[Any], Bounds] | None = None
    """For a counted loop, whose one region runs once for each trip."""

    waits: bool = False
    """Whether it needs the `scheduler`: it waits, or it works beside the threads."""

    def lanes_for(self, op: Operation) -> int:
        return self.lanes if isinstance(self.lanes, int) else self.lanes(op)


_MODELS: dict[str, Model] = {}


def model(*names: str, **traits: Any) -> Callable[[_PrepareT], _PrepareT]:
    """Registers a `Prepare` for ops, or for `dialect.*`. The traits are the fields of `Model`."""

    def register(prepare: _PrepareT) -> _PrepareT:
        _MODELS.update(dict.fromkeys(names, Model(prepare, **traits)))
        return prepare

    return register


def step(*names: str, **traits: Any) -> Callable[[Step], Step]:
    """Registers a step that needs nothing from the op but its operands."""

    def register(function: Step) -> Step:
        model(*names, **traits)(lambda _: function)
        return function

    return register


def alias(known_as: Mapping[str, str]) -> None:
    """Gives each op the meaning of one that is already registered."""
    _MODELS.update({name: _MODELS[known] for name, known in known_as.items()})


def find_model(op: Operation) -> Model | None:
    name = op_name(op)
    return _MODELS.get(name) or _MODELS.get(name.partition(".")[0] + ".*")
