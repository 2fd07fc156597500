"""Queues a plan again and again, with the parameters of all its launches laid out once."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from threading import Lock

from xgpu.host.plan import (
    Address,
    Constant,
    Copy,
    Fill,
    Launch,
    Occupy,
    Plan,
    ScalarArgument,
    Storage,
    TensorMap,
    Work,
)
from xgpu.runtime.cuda.streams import Loaded, Stream, encoded
from xgpu.runtime.driver import EncodedTensorMap

Source = int | None
"""What differs between calls: the argument or result at this position or, for None, the arena."""


class Replay:
    """Of a whole call in one context. A run rewrites only the slots whose source has changed."""

    def __init__(self, plan: Plan, loaded: Loaded, address_of: Callable[[Constant], int]):
        work = [each for each in plan.steps if isinstance(each, Launch | Copy | Fill)]
        count = sum(map(len, map(_values, work)))
        # The driver reads as many of a slot's low bytes as the parameter has.
        self._slots = array("Q", bytes(8 * count))
        start = self._slots.buffer_info()[0]
        self._pointers = array("Q", range(start, start + 8 * count, 8))
        self._uses = defaultdict[Source, list[tuple[int, int]]](list)
        """The slots that hold each source, with what is added to it."""
        self._maps = defaultdict[Source, list[tuple[int, TensorMap]]](list)
        self._encoded: dict[int, EncodedTensorMap] = {}
        self._current: dict[Source, int] = {}
        self._gpu, self._lock = loaded.gpu, Lock()
        self._steps: list[Callable[[Stream], object]] = []

        places = _places(plan, address_of)
        first = 0
        for step in work:
            maps = dict(step.tensor_maps if isinstance(step, Launch) else ())
            for place, value in enumerate(values := _values(step)):
                self._lay_out(first + place, value, maps.get(place), places)
            self._steps.append(self._prepared(step, first, loaded))
            first += len(values)

    def run(self, sources: dict[Source, int], stream: Stream) -> None:
        """The sources are the starts of storages, and the bits of scalars."""
        with self._lock:
            if sources != self._current:
                changed, self._current = sources.items() - self._current.items(), {}
                for source, value in changed:
                    self._update(source, value)
                self._current = sources
            for step in self._steps:
                step(stream)

    def _lay_out(
        self,
        slot: int,
        value: Address | ScalarArgument | int,
        map: TensorMap | None,
        places: dict[Storage, tuple[Source, int] | int],
    ) -> None:
        if isinstance(value, ScalarArgument):
            self._uses[value.position].append((slot, 0))
        elif not isinstance(value, Address):
            self._slots[slot] = value
        elif isinstance(place := places[value.storage], int):
            self._slots[slot] = place + value.byte
            if map is not None:
                self._encode(slot, map)
        else:
            source, offset = place
            self._uses[source].append((slot, offset + value.byte))
            if map is not None:
                self._maps[source].append((slot, map))

    def _update(self, source: Source, value: int) -> None:
        for slot, offset in self._uses[source]:
            self._slots[slot] = (value + offset) % 2**64
        for slot, map in self._maps.get(source, ()):
            self._encode(slot, map)

    def _encode(self, slot: int, map: TensorMap) -> None:
        self._encoded[slot] = encoded(self._gpu, self._slots[slot], map)
        self._pointers[slot] = self._encoded[slot].address

    def _prepared(self, step: Work, first: int, loaded: Loaded) -> Callable[[Stream], object]:
        slots = self._slots
        if isinstance(step, Copy):
            return lambda stream: stream.copy(slots[first], slots[first + 1], step.size)
        if isinstance(step, Fill):
            return lambda stream: stream.fill(slots[first], step.element, step.elements)
        assert isinstance(step, Launch)
        sizes = step.grid, step.block, step.dynamic_shared_bytes
        parameters = self._pointers.buffer_info()[0] + 8 * first
        launch = loaded.functions[step.kernel].prepared(*sizes, parameters, step.cluster)
        return lambda stream: launch(stream.handle)


def _values(step: Work) -> Sequence[Address | ScalarArgument | int]:
    if isinstance(step, Launch):
        return step.arguments
    return [each for each in step if isinstance(each, Address)]


def _places(
    plan: Plan, address_of: Callable[[Constant], int]
) -> dict[Storage, tuple[Source, int] | int]:
    """Where each storage starts: at an offset from a source, or at a fixed address."""
    return {
        **{each.storage: (position, 0) for position, each in plan.arrays.items()},
        **{each.storage: (None, each.offset) for each in plan.steps if isinstance(each, Occupy)},
        **{each: address_of(each.constant) for each in plan.constants if each.constant},
    }
