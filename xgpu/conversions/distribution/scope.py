"""The threads that share a vector."""

from dataclasses import dataclass

from xgpu.hardware.chips import Chip
from xgpu.hardware.layouts import Digit, Digits, Layout, count, row_major


@dataclass(frozen=True, eq=False)
class Scope:
    chip: Chip | None
    lanes: int
    subgroups: int = 1
    is_workgroup: bool = False
    """A workgroup has barriers and memory of its own. A subgroup is one of several in its block."""

    def filled(self, layout: Layout) -> Layout:
        """With copies in the lanes and subgroups that it leaves out."""
        return layout._replace(
            lanes=_filled(layout.lanes, self.lanes),
            subgroups=_filled(layout.subgroups, self.subgroups),
        )

    def whole(self, shape: tuple[int, ...]) -> Layout:
        """The layout in which every thread holds all of a shape."""
        return self.filled(Layout(len(shape), row_major(shape)))


def _filled(digits: Digits, total: int) -> Digits:
    copies = total // count(digits)
    return (*digits, Digit(copies)) if copies > 1 else digits
