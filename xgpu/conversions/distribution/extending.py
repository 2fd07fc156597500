"""What it takes to spread an op of another package over the threads of a tile kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import Operation
from xdsl.traits import NoMemoryEffect

from xgpu.conversions.distribution.ops import REGISTERED
from xgpu.conversions.distribution.pieces import Piece, Step
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule

__all__ = ["DistributionPattern", "Piece", "Rule", "Step", "register_rule"]

_Rule = TypeVar("_Rule", bound=type[Rule[Any]])


def register_rule(op: type[Operation]) -> Callable[[_Rule], _Rule]:
    """Makes the decorated class the rule of an op without effects that gives one vector."""
    if not op.has_trait(NoMemoryEffect):
        # The op on whole tiles would be left in place, and every thread would run it.
        raise ValueError(f"'{op.name}' needs the trait Pure or NoMemoryEffect to have a rule")

    def register(rule: _Rule) -> _Rule:
        REGISTERED[op.name] = rule
        return rule

    return register
