"""Things that must all be rewritten, or none of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, TypeVar

_T = TypeVar("_T", bound=Hashable)


class Groups(Generic[_T]):
    def __init__(self) -> None:
        self._links = defaultdict[_T, list[_T]](list)
        self._excluded = set[_T]()

    def join(self, members: Iterable[_T]) -> None:
        members = list(members)
        for member in members:
            self._links[member].append(members[0])
            self._links[members[0]].append(member)

    def exclude(self, members: Iterable[_T]) -> None:
        """Leaves out their whole groups."""
        self._excluded.update(members)

    def __iter__(self) -> Iterator[list[_T]]:
        seen = set[_T]()
        for first in self._links:
            if first in seen:
                continue
            seen.add(first)
            group = [first]
            for member in group:
                new = [each for each in dict.fromkeys(self._links[member]) if each not in seen]
                seen.update(new)
                group += new
            if self._excluded.isdisjoint(group):
                yield group
