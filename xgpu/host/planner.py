"""Makes the plan for given shapes, and remembers it."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType

from xgpu.host.errors import PlanError
from xgpu.host.interpreter import Constants, Interpreter
from xgpu.host.plan import CACHED_PLANS, Address, CallerArray, Plan, ScalarArgument, Storage
from xgpu.host.program import Program
from xgpu.host.scalars import Number, bytes_in, dtype_name, from_bytes, to_bytes
from xgpu.host.schedule import Schedule, Steps
from xgpu.host.views import Layout, View
from xgpu.xdsl_extras.diagnostics import Diagnostic
from xgpu.xdsl_extras.refusals import Unsupported

Argument = Layout | bytes | None
"""A scalar is given as it lies in memory, or as None if it is not known."""


class UnknownArgument(ValueError):
    """The plan depends on an argument that was not given."""

    def __init__(self, program: Program, position: int):
        super().__init__(f"the launches depend on {program.argument_names[position]}")
        self.position = position


class _UnknownContents(Exception):
    """The plan depends on what is in the device's memory."""


class Planner:
    """Plans once for each set of layouts, and of those scalars that the host function reads."""

    def __init__(self, program: Program):
        self.program = program
        self.scalars_read: frozenset[int] = frozenset()
        """The positions of those that a plan has depended on so far."""
        self._constants = Constants()
        self._cached = lru_cache(CACHED_PLANS)(partial(_whole_plan, program, self._constants))

    def plan(self, arguments: Sequence[Argument], multiprocessors: int = 0) -> Plan | None:
        """None if the host reads the device's memory. Raises `PlanError`, or `UnknownArgument`.

        By default the device has as many multiprocessors as a typical card with the chip.
        """
        multiprocessors = multiprocessors or self.program.chip.compute_units
        while True:
            read = self.scalars_read
            known = tuple(
                None if isinstance(each, bytes) and position not in read else each
                for position, each in enumerate(arguments)
            )
            try:
                return self._cached(known, multiprocessors)
            except UnknownArgument as unknown:
                if arguments[unknown.position] is None:
                    raise
                self.scalars_read |= {unknown.position}

    def plan_in_parts(
        self, arguments: Sequence[Argument], multiprocessors: int, run: Callable[[Plan], bytes]
    ) -> Plan:
        """Has `run` carry out each part that ends in a read, and returns the rest."""
        return _Call(self.program, arguments, multiprocessors, run).plan(self._constants)

    def static_plan(self) -> Plan | None:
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


def _whole_plan(
    program: Program, constants: Constants, known: Sequence[Argument], multiprocessors: int
) -> Plan | None:
    try:
        return _Call(program, known, multiprocessors, None).plan(constants)
    except _UnknownContents:
        return None


class _Call:
    """The interpreter's `Inputs`."""

    def __init__(
        self,
        program: Program,
        known: Sequence[Argument],
        multiprocessors: int,
        run: Callable[[Plan], bytes] | None,
    ):
        self.multiprocessors = multiprocessors
        self._program, self._known, self._run = program, known, run
        self._types, self._arrays = program.argument_types, dict[int, View]()
        for position, (type, layout) in enumerate(zip(self._types, known, strict=True)):
            if isinstance(type, MemRefType):
                if not isinstance(layout, Layout):
                    raise UnknownArgument(program, position)
                size = layout.extent.stop * bytes_in(type.element_type)
                storage = Storage(program.argument_names[position], size)
                self._arrays[position] = View(Address(storage, 0), type.element_type, layout)

    def scalar(self, position: int) -> Number:
        if (known := self._known[position]) is None:
            raise UnknownArgument(self._program, position)
        return from_bytes(cast(bytes, known), self._types[position])

    def contents(self, steps: Steps) -> bytes:
        arrays = self._checked_arrays()
        if self._run is None:
            raise _UnknownContents
        return self._run(Plan(arrays, *steps))

    def plan(self, constants: Constants) -> Plan:
        program, function, arrays = self._program, self._program.function, self._arrays
        host = Interpreter(program, constants, self)
        arguments = [arrays.get(at, ScalarArgument(at)) for at in range(len(self._types))]
        try:
            values = [host.resolved(each) for each in host.run(function.body, arguments)]
        except PlanError as error:
            shapes = (
                f"{program.argument_names[at]} has the shape {view.layout.sizes}"
                for at, view in arrays.items()
                if DYNAMIC_INDEX in cast(MemRefType, self._types[at]).get_shape()
            )
            notes = (Diagnostic.at(function, "note", each) for each in shapes)
            raise PlanError(*error.diagnostics, *notes) from None
        try:
            results = _results(program, host.schedule, arrays, values)
        except Unsupported as reason:
            raise PlanError.at(function, f"the function's return {reason}") from None
        return Plan(self._checked_arrays(), *host.schedule.take(), results)

    def _checked_arrays(self) -> dict[int, CallerArray]:
        for view in self._arrays.values():
            if view.base.storage.is_written and view.layout.may_overlap_itself:
                message = f"{view.base.storage.name} is written, and overlaps itself at this shape"
                raise PlanError.at(self._program.function, message)
        return {position: _for_caller(view) for position, view in self._arrays.items()}


def _for_caller(view: View) -> CallerArray:
    sizes, strides, _ = view.layout
    in_bytes = tuple(stride * bytes_in(view.element) for stride in strides)
    dtype = dtype_name(view.element)
    return CallerArray(view.base.storage, dtype, sizes, in_bytes, view.byte_extent)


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
            del schedule.temporaries[storage]
            positions[value], arrays[first_free] = first_free, whole
            first_free += 1
        results.append(positions[value])
    return tuple(results)


def _is_whole(schedule: Schedule, view: View) -> bool:
    """Whether the view has every element of a temporary, so that a caller's array can be it."""
    (storage, byte), layout = view.base, view.layout
    if storage not in schedule.temporaries or storage in schedule.carried or byte:
        return False
    size = prod(layout.sizes) * bytes_in(view.element)
    is_dense = layout.contiguous_dims == len(layout.sizes) and size == storage.size
    is_as_allocated = layout == schedule.temporaries[storage]
    return is_dense or (is_as_allocated and view.byte_extent.stop == storage.size)
