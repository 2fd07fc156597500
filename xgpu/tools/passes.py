"""Finds a pass by name and builds it from the text of its options."""

import dataclasses
import difflib
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, get_type_hints

from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException
from xdsl.utils.hints import isa, type_repr

from xgpu.tools.errors import CommandError, cause
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError
from xgpu.xdsl_extras.plugin_context import multiverse
from xgpu.xdsl_extras.positions import span_of

IREE_PREFIX = "iree-codegen-llvmgpu-"
IREE_PASSES = [
    "iree-llvmgpu-select-lowering-strategy",
    "iree-codegen-llvmgpu-configuration-pipeline",
]
"""The passes that take IREE's global flags as options."""

_QUOTED = r""""[^"]*"|'[^']*'|\{[^{}]*\}"""
_OPTION = re.compile(rf"([^\s=]+)(?:=((?:{_QUOTED}|\S)*))?")
_LIST_ELEMENT = re.compile(rf"(?:{_QUOTED}|[^,])+")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def known_passes() -> Mapping[str, Callable[[], type[ModulePass]]]:
    """A loader for each pass of xDSL, xgpu and other plugins."""
    return multiverse().all_passes


def build_pass(name: str, options: str) -> ModulePass:
    """`options` is `key=value` pairs between spaces. A later one wins; a bare key is true."""
    if name not in known_passes():
        raise CommandError(f"unknown pass '{name}'{suggestion(name, known_passes())}")
    pass_class = known_passes()[name]()
    types = option_types(pass_class)
    arguments: dict[str, object] = {}
    for key, text in _OPTION.findall(options):
        field = key.replace("_", "-")
        if field not in types:
            choices = f"its options are {', '.join(types)}" if types else "it takes none"
            raise CommandError(f"pass '{name}' has no option '{key}': {choices}")
        try:
            arguments[field.replace("-", "_")] = _option_value(text, types[field])
        except ValueError as error:
            raise CommandError(f"option '{key}' of pass '{name}': {error}") from error
    if missing := pass_class.required_fields() - arguments.keys():
        needed = ", ".join(sorted(missing)).replace("_", "-")
        raise CommandError(f"pass '{name}' needs a value for {needed}")
    try:
        return pass_class(**arguments)
    except (ValueError, DiagnosticException) as error:
        raise CommandError(f"pass '{name}': {error}") from error


def pass_failure(failed: ModulePass, error: Exception) -> LocatedError:
    """An exception that left a pass, placed at the op that the pass had come to."""
    if isinstance(error, LocatedError):
        return error
    ops = [frame.f_locals.get("op") for frame, _ in traceback.walk_tb(error.__traceback__)]
    spans = (span_of(op) for op in reversed(ops) if isinstance(op, Operation))
    span = next((span for span in spans if span is not None), None)
    return LocatedError(Diagnostic("error", f"pass '{failed.name}' failed: {cause(error)}", span))


def option_types(pass_class: type[ModulePass]) -> dict[str, Any]:
    hints = get_type_hints(pass_class)
    fields = [field for field in dataclasses.fields(pass_class) if field.init]
    return {field.name.replace("_", "-"): hints[field.name] for field in fields}


def suggestion(name: str, known: Iterable[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.8)
    return f"; did you mean '{prefix}{close[0]}'?" if close else ""


def _option_value(text: str, type: Any) -> object:
    """The first reading of `text` that has the option's type."""
    whole = _unquoted(text)
    elements = [_unquoted(element.strip()) for element in _LIST_ELEMENT.findall(whole)]
    readings: list[object] = [] if whole else [True, None]
    for read in (int, float, lambda word: _BOOLEANS[word.lower()], str):
        with suppress(ValueError, KeyError):
            readings.append(read(whole))
        with suppress(ValueError, KeyError):
            readings.append(tuple(map(read, elements)))
    for value in readings:
        # To Python True is an int, but a bare key does not mean 1.
        if isa(value, type) and not (isinstance(value, bool) and isa(1, type)):
            return value
    raise ValueError(f"expected {type_repr(type).removesuffix('|None')}, not '{whole}'")


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
