"""A compiled program as its callers use it: a signature, assembly, and a plan for each call.

Those are plain data. This module imports what needs IR only once one of them has to be made, so a
program that the disk cache holds starts without xDSL.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pkgutil import resolve_name
from threading import Lock
from typing import TYPE_CHECKING

from xgpu.hardware.chips import Chip, Vendor, chip_named
from xgpu.host.plan import CACHED_PLANS, Plan
from xgpu.host.signature import Given, Signature, with_only

if TYPE_CHECKING:
    from xgpu.host.planner import Planner
    from xgpu.host.program import Program

_ASSEMBLERS = {
    Vendor.NVIDIA: "xgpu.targets.ptx:to_ptx",
    Vendor.AMD: "xgpu.targets.amdgcn:to_amdgcn",
}


class Executable:
    def __init__(self, signature: Signature, explanation: str, load: Callable[[], Program]):
        self.signature, self.explanation = signature, explanation
        self.chip: Chip = chip_named(signature.chip)
        self._load, self._lock = load, Lock()
        self._plans: dict[tuple[Given, int], Plan | None] = {}
        self._has_scalars, self._scalars_read = any(signature.scalars), frozenset[int]()

    @staticmethod
    def of(program: Program) -> Executable:
        from xgpu.host.arguments import signature_of

        return Executable(signature_of(program), program.explanation, lambda: program)

    @cached_property
    def program(self) -> Program:
        return self._load()

    @cached_property
    def planner(self) -> Planner:
        from xgpu.host.planner import Planner

        return Planner(self.program)

    @cached_property
    def assembly(self) -> str:
        """PTX or AMDGCN."""
        return self._assemble()

    def plan(self, given: Given, multiprocessors: int) -> Plan | None:
        """None if the host reads the device's memory. Raises `TypeError` or `ValueError`."""
        try:
            return self._plans[self._key(given), multiprocessors]
        except KeyError:
            pass
        with self._lock:
            plan, scalars_read = self._make_plan(given, multiprocessors)
            self._scalars_read |= scalars_read
            if len(self._plans) == CACHED_PLANS:
                del self._plans[next(iter(self._plans))]
            self._plans[self._key(given), multiprocessors] = plan
        return plan

    def plan_in_parts(
        self, given: Given, multiprocessors: int, run: Callable[[Plan], bytes]
    ) -> Plan:
        """Has `run` carry out each part that ends in a read, and returns the rest."""
        from xgpu.host.arguments import matched

        return self.planner.plan_in_parts(matched(self.program, given), multiprocessors, run)

    def _key(self, given: Given) -> Given:
        return with_only(given, self._scalars_read) if self._has_scalars else given

    def _assemble(self) -> str:
        return resolve_name(_ASSEMBLERS[self.chip.vendor])(self.program.module)

    def _make_plan(self, given: Given, multiprocessors: int) -> tuple[Plan | None, frozenset[int]]:
        """With the positions of the scalars that it may depend on."""
        from xgpu.host.arguments import matched

        plan = self.planner.plan(matched(self.program, given), multiprocessors)
        return plan, self.planner.scalars_read
