"""Plain records as JSON. Reading makes objects of the listed classes, and of no others."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from typing import Any

_CONTAINERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "dict": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "range": range,
    "bytes": bytes.fromhex,
}

Spelling = tuple[str, Iterable[Any]]
"""A name, and the arguments from which the maker of that name makes the value again."""


def to_json(value: object, spell: Callable[[Any], Spelling | None] = lambda _: None) -> bytes:
    """Of scalars, containers, enums, named tuples, dataclasses, and all that `spell` knows.

    An object that the value holds in several places is one object again when it is read.
    """
    places: dict[int, int] = {}
    held: list[object] = []  # So that no id is used twice.

    def encoded(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, list):
            return list(map(encoded, value))
        if id(value) in places:
            return {"same": places[id(value)]}
        name, arguments = spell(value) or _spelling(value)
        result = {name: list(map(encoded, arguments))}
        places[id(value)] = len(held)
        held.append(value)
        return result

    return json.dumps(encoded(value), separators=(",", ":")).encode()


def _spelling(value: Any) -> Spelling:
    name = type(value).__name__
    match value:
        case Enum():
            return name, [value.value]
        case tuple():
            return name, value
        case dict():
            return "dict", (each for pair in value.items() for each in pair)
        case range():
            return name, (value.start, value.stop, value.step)
        case bytes():
            return name, [value.hex()]
        case _ if is_dataclass(value):
            return name, (getattr(value, each.name) for each in fields(value))
        case _:
            raise TypeError(f"a {name} is not a plain record")


def from_json(text: bytes, makers: Mapping[str, Callable[..., Any]]) -> Any:
    made: list[object] = []
    makers = {**_CONTAINERS, **makers}

    def decoded(spelling: dict[str, Any]) -> Any:
        ((name, arguments),) = spelling.items()
        if name == "same":
            return made[arguments]
        made.append(makers[name](*arguments))
        return made[-1]

    return json.loads(text, object_hook=decoded)


def records_in(*modules: str) -> dict[str, Callable[..., Any]]:
    """The makers of the enums, named tuples and dataclasses that they define."""
    return {
        name: each
        for module in modules
        for name, each in vars(import_module(module)).items()
        if isinstance(each, type) and each.__module__ == module
        if issubclass(each, Enum | tuple) or is_dataclass(each)
    }
