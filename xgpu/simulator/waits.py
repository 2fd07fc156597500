"""How subgroups stop in the middle of a kernel, and go on later.

Threads run together, in Python's own stack, until an op must wait. It raises `Suspension`, and
each block, branch, loop and call on the way out adds a frame that says where it stood. To go on,
the scheduler runs the kernel again with those frames, and each of them takes its own back. Frames
never change, so any part of the subgroups can go on from them, at any time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from xdsl.ir import Operation

from xgpu.simulator.values import Array, Value


class Subgroup(NamedTuple):
    """Its place on the thread axes."""

    workgroup: int
    number: int


class Event(Protocol):
    """Something to wait for."""

    def poll(self) -> Array | None:
        """None until it has happened. Then the clock of all that came before it."""

    def describe(self) -> str:
        """What follows 'waits for' in the report of a deadlock."""
        ...


Pending = list[tuple[Subgroup, Event]]
"""What subgroups still wait for."""


class Resumption(NamedTuple):
    """The innermost frame: the step that stands for the op that waited."""

    step: Callable[..., Value]


@dataclass
class Suspension(Exception):
    op: Operation
    mask: Array
    """The threads that wait."""
    pending: Pending = field(default_factory=Pending)
    may_give_up: bool = False
    """Whether the op only tests, and so may return before the events."""
    frames: list[Any] = field(default_factory=list[Any])
    """From the innermost out."""


def can_resume_in(op: Operation | None) -> bool:
    """Whether the step of an op with regions keeps a frame, or needs none."""
    if op is None or op.name == "scf.reduce":
        return False
    is_control = op.dialect_name() in ("scf", "affine") or op.name.endswith(".func")
    return is_control or op.name in ("gpu.launch", "memref.alloca_scope", "tile.specialize")
