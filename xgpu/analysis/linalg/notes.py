"""The text that passes leave on a dispatch or a kernel, for `--explain`."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr
from xdsl.ir import Attribute, Operation

NOTES = "xgpu.notes"

Notes = Mapping[str, Sequence[str]]
"""Lines of text by their label, such as `problem` or `why`."""


def notes_of(op: Operation) -> dict[str, list[str]]:
    notes = op.attributes.get(NOTES)
    labelled = notes.data.items() if isinstance(notes, DictionaryAttr) else ()
    return {label: strings_in(lines) for label, lines in labelled}


def set_notes(op: Operation, notes: Notes) -> None:
    op.attributes[NOTES] = DictionaryAttr({label: strings(x) for label, x in notes.items()})


def stage_lines(stages: int) -> list[str]:
    return [f"a pipeline of {stages} stages"] if stages > 1 else []


def strings(lines: Iterable[str]) -> Attribute:
    return ArrayAttr(map(StringAttr, lines))


def strings_in(attribute: Attribute | None) -> list[str]:
    items = attribute.data if isinstance(attribute, ArrayAttr) else ()
    return [each.data for each in items if isinstance(each, StringAttr)]
