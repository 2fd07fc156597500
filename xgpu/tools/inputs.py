"""Turns the `--input` options of a command into a function's arguments."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from xgpu.simulator.functions import functions_in
from xgpu.simulator.values import Array
from xgpu.tools.errors import CommandError
from xgpu.tools.npy import UNREADABLE, is_archive, read_archive, read_array

_NUMBERED = re.compile(r"([a-z]+)_?(\d{1,9})", re.IGNORECASE)
_INPUTS = ("in", "input", "arg", "arr")
"""Stems of names, of which the first that a file has counts. `arr` is that of `numpy.savez`."""
_OUTPUTS = ("out", "output", "result")

_Placed = tuple[int | None, ArrayLike]
"""An input with its position, or with None if it is for the next free one."""


def read_inputs(
    texts: Sequence[str] | None, module: ModuleOp, entry: str | None
) -> list[ArrayLike] | None:
    if texts is None:
        return None
    found: list[_Placed] = []
    for text in texts:
        try:
            found += _read(text, module, entry)
        except UNREADABLE as error:
            kind = "a .npz" if text.lower().endswith(".npz") else "a .npy"
            reason = getattr(error, "strerror", None) or f"not {kind} file of numbers ({error})"
            raise CommandError(f"argument {len(found)}: cannot read '{text}': {reason}") from error
    inputs: dict[int, ArrayLike] = {}
    for position, value in found:
        if position in inputs:
            raise CommandError(f"argument {position} is given twice")
        if position is not None:
            inputs[position] = value
    free = (position for position in count() if position not in inputs)
    inputs |= {next(free): value for position, value in found if position is None}
    if gaps := [position for position in range(len(inputs)) if position not in inputs]:
        raise CommandError(f"argument {max(inputs)} is given, but argument {gaps[0]} is missing")
    return [inputs[position] for position in range(len(inputs))]


def _read(text: str, module: ModuleOp, entry: str | None) -> Sequence[_Placed]:
    if text in ("true", "false"):
        return [(None, text == "true")]
    for parse in (int, lambda digits: int(digits, 0), float):
        with suppress(ValueError):
            return [(None, parse(text))]
    if not is_archive(text):
        return [(None, read_array(text))]
    if not (arrays := read_archive(text)):
        raise CommandError(f"'{text}' holds no .npy file")
    return _by_name(arrays, module, entry) or _by_number(text, arrays)


def _by_name(arrays: Mapping[str, Array], module: ModuleOp, entry: str | None) -> list[_Placed]:
    """If each array has the name of an argument, and no two functions disagree on its position."""
    fitting = {
        tuple(map(names.index, arrays))
        for names in _argument_names(module, entry)
        if all(names.count(each) == 1 for each in arrays)
    }
    if len(fitting) > 1:
        raise CommandError("--entry must say which function the names of the arrays are those of")
    return list(zip(fitting.pop(), arrays.values(), strict=True)) if fitting else []


def _argument_names(module: ModuleOp, entry: str | None) -> Iterator[list[str | None]]:
    for function in functions_in(module):
        if entry is None or entry.replace("@", "") in (function.name, function.path):
            yield [each.name_hint for each in function.op.regions[0].blocks[0].args]


def _by_number(file: str, arrays: Mapping[str, Array]) -> list[_Placed]:
    """`argN` is argument N. Other numbers give an order, and without any the file's own counts."""
    numbered: dict[str, dict[int, Array]] = {}
    for name, array in arrays.items():
        if match := _NUMBERED.fullmatch(name):
            numbered.setdefault(match[1].lower(), {})[int(match[2])] = array
    if (stem := next((each for each in _INPUTS if each in numbered), None)) is None:
        return [(None, array) for array in arrays.values()]
    # Beside `inN`, an `argN` is what a buffer must hold afterwards.
    stems = {stem, *_OUTPUTS, *["arg"] * (stem != "arr")}
    if sum(len(numbered.get(each, ())) for each in stems) < len(arrays):
        names = ", ".join(map(ascii, arrays))
        raise CommandError(
            f"the order of {names} in '{file}' is unclear; name them arg0, arg1, ..."
        )
    return [(n if stem == "arg" else None, numbered[stem][n]) for n in sorted(numbered[stem])]
