"""All that a device does in one call. A plan holds no address, so it serves many calls."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from xdsl.ir import Operation

from xgpu.host.constants import Constant
from xgpu.host.parameters import Part
from xgpu.host.program import DeviceFunction

Dim3 = tuple[int, int, int]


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

    type: Any
    """Its `!nvgpu.tensormap.descriptor`."""
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    box: tuple[int, ...]


class Launch(NamedTuple):
    op: Operation
    kernel: DeviceFunction
    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: int
    arguments: tuple[Address | ScalarArgument | int, ...]
    """One for each parameter of the lowered kernel. An `int` is the bits of a number."""
    cluster: Dim3 | None
    tensor_maps: tuple[tuple[int, TensorMap], ...]
    """The places of the arguments that the kernel takes a map of, each with that map."""

    @property
    def extents(self) -> tuple[int, ...]:
        """The arguments that are sizes of memrefs."""
        pairs = zip(self.kernel.parameters, self.arguments, strict=True)
        return tuple(cast(int, value) for each, value in pairs if each.part is Part.SIZE)


Work = Copy | Fill | Read | Launch
Step = Work | Occupy | Vacate | Allocate | Free


def storages_in(step: Work) -> dict[Storage, None]:
    """Each that it uses, once and in order."""
    values = step.arguments if isinstance(step, Launch) else step
    return {each.storage: None for each in values if isinstance(each, Address)}
