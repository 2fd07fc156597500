"""Writes reference.md from the docstrings of xgpu's passes and ops."""

import dataclasses
import inspect
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from xdsl.ir import Operation
from xdsl.passes import ModulePass

import xgpu
from xgpu.universe import DIALECTS, PASSES, XGPU_UNIVERSE

PAGE = Path(__file__).with_name("reference.md")


def pass_section(pass_class: type[ModulePass]) -> Iterator[str]:
    yield f"### {pass_class.name}\n\n{inspect.getdoc(pass_class)}\n"
    yield f"In Python: `xgpu.{PASSES[pass_class.name].replace(':', '.')}`.\n"
    defaults = [
        f"`{field.name.replace('_', '-')}={str(field.default).lower()}`"
        for field in dataclasses.fields(pass_class)
        if field.default not in (None, dataclasses.MISSING)
    ]
    if defaults:
        yield f"Defaults: {', '.join(defaults)}.\n"


def summary(op: type[Operation]) -> str:
    """The first paragraph of the op's docstring, or of that of a base class of xgpu's."""
    texts = (base.__doc__ for base in op.__mro__ if base.__module__.startswith("xgpu."))
    text = next((text for text in texts if text), "")
    return " ".join(text.split("\n\n")[0].split()).replace("|", "\\|")


def dialect_sections() -> Iterator[str]:
    ctx = xgpu.context()
    for name in sorted(DIALECTS):
        ops = [op for op in ctx.get_dialect(name).operations if op.__module__.startswith("xgpu.")]
        if ops:
            yield f"### {name}\n\n| Op | Summary |\n|---|---|"
            for text, alike in groupby(sorted(ops, key=lambda op: op.name), key=summary):
                yield f"| {', '.join(f'`{op.name}`' for op in alike)} | {text} |"
            yield ""


def reference() -> str:
    lines = [
        "# Reference\n\nGenerated from the code by `docs/generate_reference.py`.\n\n## Passes\n"
    ]
    for name in sorted(PASSES):
        lines += pass_section(XGPU_UNIVERSE.all_passes[name]())
    lines += ["## Ops\n\nThese are the ops that xgpu adds to xDSL's, or widens to MLIR's.\n"]
    return "\n".join([*lines, *dialect_sections()])


if __name__ == "__main__":
    PAGE.write_text(reference())
