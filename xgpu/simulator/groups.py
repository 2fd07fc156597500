"""Asynchronous operations that are committed in groups, and waited for by the number left."""

from dataclasses import dataclass, field


@dataclass
class Groups:
    """Those of one thread or subgroup."""

    times: list[int] = field(default_factory=list[int])
    """When each operation began."""
    _ends: list[int] = field(default_factory=list[int])

    def commit(self) -> None:
        self._ends.append(len(self.times))

    def awaited(self, groups_left: int) -> int:
        """How many operations a wait covers."""
        return self._ends[-1 - groups_left] if groups_left < len(self._ends) else 0
