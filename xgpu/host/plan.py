"""All that a device does in one call. A plan holds no address, so it serves many calls.

It holds no IR either, and this module imports none.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

CACHED_PLANS = 256

Dim3 = tuple[int, int, int]
Strides = tuple[int, ...]
"""In bytes."""


@dataclass(frozen=True)
class Constant:
    size: int
    pattern: bytes = field(repr=False)
    """All of its bytes or, of a splat, those of one element."""

    @property
    def is_splat(self) -> bool:
        return len(self.pattern) < self.size

    def read(self, start: int, size: int) -> bytes:
        if not self.is_splat:
            return self.pattern[start : start + size]
        return (self.pattern * (size + 1))[start % len(self.pattern) :][:size]


@dataclass(eq=False)
class Storage:
    """One allocation: a caller's array, a constant or a temporary."""

    name: str
    size: int
    """In bytes."""
    constant: Constant | None = field(default=None, repr=False)
    alignment: int = 1
    """What the plan needs of its start."""
    is_written: bool = False
    is_freed: bool = False


class Address(NamedTuple):
    storage: Storage
    byte: int

    def plus(self, distance: int) -> "Address":
        return Address(self.storage, self.byte + distance)


class ScalarArgument(NamedTuple):
    """One that the plan passes on without having read it."""

    position: int


class Occupy(NamedTuple):
    """A temporary starts to live in the arena. What it finds there is arbitrary."""

    storage: Storage
    offset: int


class Vacate(NamedTuple):
    storage: Storage


class Allocate(NamedTuple):
    """For a temporary that outlives its plan, and so the arena."""

    storage: Storage


class Free(NamedTuple):
    storage: Storage


class Copy(NamedTuple):
    target: Address
    source: Address
    size: int


class Fill(NamedTuple):
    target: Address
    element: bytes
    elements: int


class Read(NamedTuple):
    """The host waits for these bytes. What follows depends on them, and is another plan."""

    source: Address
    size: int


@dataclass(frozen=True, eq=False)
class TensorMap:
    """All of one but its address. Dimensions go from the outermost in."""

    dtype: str
    swizzle: int
    """In bytes."""
    fills_with_nan: bool
    driver_options: tuple[int, ...]
    sizes: tuple[int, ...]
    strides: Strides
    box: tuple[int, ...]


class Launch(NamedTuple):
    kernel: str
    """Its name in the IR."""
    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: int
    static_shared_bytes: int
    arguments: tuple[Address | ScalarArgument | int, ...]
    """One for each parameter of the lowered kernel. An `int` is the bits of a number."""
    cluster: Dim3 | None
    tensor_maps: tuple[tuple[int, TensorMap], ...]
    """The places of the arguments that the kernel takes a map of, each with that map."""
    extents: tuple[int, ...]
    """The arguments that are sizes of memrefs."""


Work = Copy | Fill | Read | Launch
Step = Work | Occupy | Vacate | Allocate | Free


def storages_in(step: Work) -> dict[Storage, None]:
    """Each that it uses, once and in order."""
    values = step.arguments if isinstance(step, Launch) else step
    return {each.storage: None for each in values if isinstance(each, Address)}


class CallerArray(NamedTuple):
    """What an argument is, or what a result must be."""

    storage: Storage
    dtype: str
    """NumPy's name for it."""
    shape: tuple[int, ...]
    strides: Strides
    extent: range
    """The bytes of the storage from its first element to its last."""


@dataclass(frozen=True, eq=False)
class Plan:
    """All of a call or, if the host reads the device's memory, the part up to one such read."""

    arrays: dict[int, CallerArray]
    """The caller's, by position: the function's buffers, and then the results that it allocates."""
    steps: tuple[Step, ...]
    arena_bytes: int
    constants: tuple[Storage, ...]
    results: tuple[int | bytes, ...] = ()
    """The position of each result's array, or a scalar as it lies in memory."""

    @cached_property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @cached_property
    def shared_bytes(self) -> int:
        """The most that a launch takes."""
        sizes = (x.static_shared_bytes + x.dynamic_shared_bytes for x in self.launches)
        return max(sizes, default=0)
