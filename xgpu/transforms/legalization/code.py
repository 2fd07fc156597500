"""Runs legalizations, on a copy of the program that is made only if one has work to do."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar, cast

from xdsl.ir import Operation

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.value_flow import ValueFlow

_OpT = TypeVar("_OpT", bound=Operation)


class DeviceCode:
    """Some modules in `root`, as they are now. The analyses also see the host code around them."""

    def __init__(self, root: Operation, modules: Sequence[Operation]):
        self.root, self.modules = root, modules
        self.ops = [op for module in modules for op in module.walk()]

    def ops_of(self, *classes: type[_OpT]) -> list[_OpT]:
        """Of exactly these classes, which is quicker to test."""
        return [cast(_OpT, op) for op in self.ops if type(op) in classes]

    @cached_property
    def flow(self) -> ValueFlow:
        return ValueFlow(self.root)

    @cached_property
    def congruences(self) -> Congruences:
        return Congruences(self.flow)

    def copy(self) -> "DeviceCode":
        program = self.flow.launches.module
        copies = dict(zip(program.walk(), program.clone().walk(), strict=True))
        return DeviceCode(copies[self.root], [copies[module] for module in self.modules])

    def legalize(self, legalization: "Legalization") -> "DeviceCode":
        """Changes the modules in place, and returns them as they are then."""
        rewrites = list(legalization(self))
        for rewrite in rewrites:
            rewrite()
        return DeviceCode(self.root, self.modules) if rewrites else self


Rewrite = Callable[[], None]
Legalization = Callable[[DeviceCode], Iterable[Rewrite]]
"""Decides without changing the code. Its rewrites run once it has given them all."""


def legalized(original: DeviceCode, legalizations: Iterable[Legalization]) -> DeviceCode:
    """The code itself if it is legal, and otherwise a legal copy."""
    code = original
    for legalization in legalizations:
        if code is not original:
            code = code.legalize(legalization)
        elif any(legalization(original)):
            code = original.copy().legalize(legalization)
    return code
