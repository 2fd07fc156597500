"""Finds a compiled program in the cache, or has it compiled and adds it.

The program is one entry. Its assembly and each of its plans are others, which are written when they
are first made, since many callers need no assembly and a plan depends on the call.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xgpu.cache.keys import is_compiler_extended, key_of
from xgpu.cache.records import from_json, records_in, to_json
from xgpu.cache.requests import Options, Text
from xgpu.cache.store import Entry, Store
from xgpu.hardware.chips import chip_named
from xgpu.host.plan import Plan
from xgpu.host.signature import Given, Signature, with_only
from xgpu.targets.executable import Executable

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from xgpu.cache.compiling import Compilation
    from xgpu.host.program import Program

STORED_PLANS = 8
"""An executable writes no more. They serve a start, and later shapes may be without end."""

_RECORDS = records_in("xgpu.host.plan", "xgpu.host.signature")


def executable_for(
    source: Text | ModuleOp,
    options: Options,
    after_pass: Callable[[str, ModuleOp], None] | None = None,
    *,
    use_cache: bool = True,
) -> Executable:
    """Raises as `compile_kernel` does. On a hit it reports the same remarks, and runs no pass."""
    options = options._replace(chip=chip_named(options.chip).name)
    compilation = cache(partial(_compilation, source, options))
    store = Store.of_user() if use_cache and not is_compiler_extended() else None
    parts = store and (source if isinstance(source, Text) else compilation().identity())
    if not (store and parts):
        return Executable.of(compilation().run(after_pass))
    cached = partial(_Cached, store, key := key_of(options, *parts), compilation)
    if entry := store.read(key):
        _report(entry, compilation)
        signature, explanation = from_json(entry["interface"], _RECORDS)
        return cached(signature, explanation, lambda: compilation().restored(entry))
    program, remarks = compilation().with_remarks(lambda: compilation().run(after_pass))
    made = Executable.of(program)
    if (stored := compilation().stored(program)) is None:
        return made
    interface = to_json((made.signature, made.explanation))
    store.write(key, stored | {"interface": interface, "remarks": remarks})
    return cached(made.signature, made.explanation, lambda: program)


def _compilation(source: Text | ModuleOp, options: Options) -> Compilation:
    from xgpu.xdsl_extras.definition.lazy_formats import formats_deferred

    with formats_deferred():
        return import_module("xgpu.cache.compiling").Compilation(source, options)


def _report(entry: Entry, compilation: Callable[[], Compilation]) -> None:
    if remarks := entry["remarks"]:
        compilation().report_again(remarks)


class _Cached(Executable):
    def __init__(
        self,
        store: Store,
        key: str,
        compilation: Callable[[], Compilation],
        signature: Signature,
        explanation: str,
        load: Callable[[], Program],
    ):
        super().__init__(signature, explanation, load)
        self._store, self._name, self._compilation = store, key, compilation
        self._plans_written = 0

    def _assemble(self) -> str:
        if entry := self._store.read(key := key_of(self._name, "assembly")):
            _report(entry, self._compilation)
            return entry["assembly"].decode()
        assembly, remarks = self._compilation().with_remarks(super()._assemble)
        self._store.write(key, {"assembly": assembly.encode(), "remarks": remarks})
        return assembly

    def _make_plan(self, given: Given, multiprocessors: int) -> tuple[Plan | None, frozenset[int]]:
        """Calls that differ only in their scalars share an entry, which says for which it holds."""
        key = key_of(self._name, with_only(given, ()), multiprocessors)
        if entry := self._store.read(key):
            makers = _RECORDS | {"data": entry.__getitem__}
            scalars, found = from_json(entry["plan"], makers)
            if all(given[position] == bits for position, bits in scalars.items()):
                return found, frozenset(scalars)
        made, read = super()._make_plan(given, multiprocessors)
        if self._plans_written < STORED_PLANS:
            self._plans_written += 1
            self._store.write(key, _plan_parts(made, {each: given[each] for each in read}))
        return made, read


def _plan_parts(plan: Plan | None, scalars: dict[int, Any]) -> dict[str, bytes]:
    """Constants may be large, so they stay beside the JSON."""
    parts: dict[str, bytes] = {}

    def spell(value: object) -> tuple[str, list[str]] | None:
        if not isinstance(value, bytes) or len(value) <= 8:
            return None
        parts[name := str(len(parts))] = value
        return "data", [name]

    parts["plan"] = to_json((scalars, plan), spell)
    return parts
