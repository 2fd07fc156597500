"""All that a device does in one call. A plan holds no address, so it serves many calls."""

from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Operation

from xgpu.host.program import DeviceFunction
from xgpu.xdsl_extras.diagnostics import LocatedError

Dim3 = tuple[int, int, int]


class PlanError(LocatedError, ValueError):
    """The host function cannot run with these arguments."""


class Refusal(Exception):
    """Raised where no op is at hand. The planner turns it into a `PlanError`."""


@dataclass(eq=False)
class Storage:
    """One allocation: a caller's array, a constant or a temporary."""

    name: str
    size: int
    """In bytes."""
    constant: bytes | None = field(default=None, repr=False)
    alignment: int = 1
    """What the plan needs of its start."""
    is_written: bool = False


class Address(NamedTuple):
    storage: Storage
    byte: int

    def plus(self, distance: int) -> "Address":
        return Address(self.storage, self.byte + distance)


class ScalarArgument(NamedTuple):
    """One that the plan passes on without having read it."""

    position: int


class Allocate(NamedTuple):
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


class Launch(NamedTuple):
    op: Operation
    kernel: DeviceFunction
    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: int
    arguments: tuple[Address | ScalarArgument | int, ...]
    """One for each parameter of the lowered kernel. An `int` is the bits of a number."""
    extents: tuple[int, ...]
    """The last arguments, where a memref is passed as a bare pointer."""


Step = Allocate | Free | Copy | Fill | Launch
