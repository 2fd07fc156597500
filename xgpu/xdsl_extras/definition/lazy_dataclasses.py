"""Puts off compiling the methods that `dataclass` generates until each is first used.

Up to Python 3.12 it compiles them one by one as it defines the class. xDSL and its dialects have
some 400 such classes, and one compile calls few of their methods.
"""

import dataclasses
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, cast


class _DeferredMethod:
    """Stands in a class for a method, and gives its place to it on first use."""

    def __init__(self, make: Callable[..., Any], name: str, *arguments: Any, **options: Any):
        self.__name__ = name
        self._make = partial(make, name, *arguments, **options)

    @cached_property
    def _method(self) -> Any:
        return self._make()

    def __get__(self, instance: object, owner: type) -> Any:
        for holder in owner.__mro__:
            if vars(holder).get(self.__name__) is self:
                setattr(holder, self.__name__, self._method)
        return self._method.__get__(instance, owner)

    def __call__(self, *arguments: Any) -> Any:
        """`dataclass` wraps `__repr__`, which is then called without being looked up."""
        return self._method(*arguments)


def defer_dataclass_methods() -> None:
    """For a command that has the process to itself, before it imports xDSL."""
    if make := getattr(dataclasses, "_create_fn", None):  # Python 3.13 has none.
        cast(Any, dataclasses)._create_fn = partial(_DeferredMethod, make)
