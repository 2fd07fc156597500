"""Makes the plan for given shapes, and remembers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from math import prod
from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Operation

from xgpu.host.interpreter import Interpreter
from xgpu.host.plan import (
    Address,
    Allocate,
    Launch,
    PlanError,
    Refusal,
    ScalarArgument,
    Step,
    Storage,
)
from xgpu.host.program import Program
from xgpu.host.scalars import Number, bytes_in, from_bytes, to_bytes
from xgpu.host.schedule import Schedule
from xgpu.host.views import Layout, View
from xgpu.xdsl_extras.diagnostics import Diagnostic

CACHED_PLANS = 256

Argument = Layout | bytes | None
"""A scalar is given as it lies in memory, or as None if it is not known."""


class UnknownArgument(ValueError):
    """The plan depends on an argument that was not given."""

    def __init__(self, program: Program, position: int):
        super().__init__(f"the launches depend on {program.argument_names[position]}")
        self.position = position


@dataclass(frozen=True)
class Plan:
    arrays: dict[int, View]
    """The caller's, by position: the function's buffers, and then the results that it allocates."""
    constants: tuple[Storage, ...]
    steps: tuple[Step, ...]
    results: tuple[int | bytes, ...]
    """The position of each result's array, or a scalar as it lies in memory."""

    @cached_property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @cached_property
    def shared_bytes(self) -> int:
        """The most that a launch takes."""
        sizes = (x.kernel.static_shared_bytes + x.dynamic_shared_bytes for x in self.launches)
        return max(sizes, default=0)


class Planner:
    """Plans once for each set of layouts, and of those scalars that the host function reads."""

    def __init__(self, program: Program):
        self.program = program
        self._read: frozenset[int] = frozenset()
        self._cached = lru_cache(CACHED_PLANS)(partial(_plan, program, {}))

    def plan(self, arguments: Sequence[Argument]) -> Plan:
        """Raises `PlanError`, or `UnknownArgument`."""
        while True:
            read = self._read
            known = tuple(
                None if isinstance(each, bytes) and position not in read else each
                for position, each in enumerate(arguments)
            )
            try:
                return self._cached(known)
            except UnknownArgument as unknown:
                if arguments[unknown.position] is None:
                    raise
                self._read |= {unknown.position}

    def static_plan(self) -> Plan:
        """The one that the argument types imply. Raises as `plan` does."""
        types = self.program.argument_types
        return self.plan(
            [
                Layout.of(type, type.get_shape())
                if isinstance(type, MemRefType) and DYNAMIC_INDEX not in type.get_shape()
                else None
                for type in types
            ]
        )


def _plan(program: Program, constants: dict[Operation, View], known: Sequence[Argument]) -> Plan:
    types, arrays = program.argument_types, dict[int, View]()
    for position, (type, layout) in enumerate(zip(types, known, strict=True)):
        if isinstance(type, MemRefType):
            if not isinstance(layout, Layout):
                raise UnknownArgument(program, position)
            size = layout.extent.stop * bytes_in(type.element_type)
            storage = Storage(program.argument_names[position], size)
            arrays[position] = View(Address(storage, 0), type.element_type, layout)

    def read(position: int) -> Number:
        if known[position] is None:
            raise UnknownArgument(program, position)
        return from_bytes(cast(bytes, known[position]), types[position])

    host = Interpreter(schedule := Schedule(program), constants, read)
    arguments = [arrays.get(position, ScalarArgument(position)) for position in range(len(types))]
    try:
        values = [host.resolved(each) for each in host.call(program.function, arguments)]
    except PlanError as error:
        shapes = (
            f"{program.argument_names[at]} has the shape {view.layout.sizes}"
            for at, view in arrays.items()
            if DYNAMIC_INDEX in cast(MemRefType, types[at]).get_shape()
        )
        notes = (Diagnostic.at(program.function, "note", each) for each in shapes)
        raise PlanError(*error.diagnostics, *notes) from None
    try:
        results = _results(program, schedule, arrays, values)
        for storage in list(schedule.live):
            schedule.free(storage)
    except Refusal as reason:
        raise PlanError.at(program.function, f"the function's return {reason}") from None
    for view in arrays.values():
        if view.base.storage.is_written and view.layout.may_overlap_itself:
            message = f"{view.base.storage.name} is written, and overlaps itself at this shape"
            raise PlanError.at(program.function, message)
    callers = {view.base.storage for view in arrays.values()}
    steps = (s for s in schedule.steps if not (isinstance(s, Allocate) and s.storage in callers))
    storages = tuple(view.base.storage for view in constants.values())
    return Plan(arrays, storages, tuple(steps), results)


def _results(
    program: Program, schedule: Schedule, arrays: dict[int, View], values: Sequence[View | Number]
) -> tuple[int | bytes, ...]:
    """Adds an array for each buffer that is not an argument. A part of a buffer is copied."""
    positions, first_free = {view: at for at, view in arrays.items()}, len(program.argument_names)
    results: list[int | bytes] = []
    for value, type in zip(values, program.function.function_type.outputs, strict=True):
        if not isinstance(value, View):
            results.append(to_bytes(value, type))
            continue
        if value not in positions:
            schedule.access(value, is_written=False)
            whole = value if _is_whole(schedule, value) else schedule.row_major_copy(value, "")
            storage = whole.base.storage
            storage.name, storage.is_written = f"result {len(results)}", True
            del schedule.live[storage]
            positions[value], arrays[first_free] = first_free, whole
            first_free += 1
        results.append(positions[value])
    return tuple(results)


def _is_whole(schedule: Schedule, view: View) -> bool:
    """Whether the view has every element of a temporary, so that a caller's array can be it."""
    (storage, byte), layout = view.base, view.layout
    if storage not in schedule.live or byte:
        return False
    size = prod(layout.sizes) * bytes_in(view.element)
    is_dense = layout.contiguous_dims == len(layout.sizes) and size == storage.size
    is_as_allocated = layout == schedule.live[storage]
    return is_dense or (is_as_allocated and view.byte_extent.stop == storage.size)
