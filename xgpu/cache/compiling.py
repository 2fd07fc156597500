"""The side of the cache that works on IR: it compiles, and writes a program down or reads it."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Operation

from xgpu.cache.records import Spelling, from_json, records_in, to_json
from xgpu.cache.requests import Options, Text
from xgpu.cache.snapshots import NotSelfContained, Places, check_is_ours, restored, snapshot
from xgpu.cache.store import Entry
from xgpu.hardware.chips import Chip, chip_named
from xgpu.host.program import Program
from xgpu.xdsl_extras.definition.lazy_formats import formats_deferred
from xgpu.xdsl_extras.diagnostics import Diagnostic, collect_diagnostics, report
from xgpu.xdsl_extras.garbage import collector_paused
from xgpu.xdsl_extras.parser.frontend import decode, parse_module
from xgpu.xdsl_extras.plugin_context import context
from xgpu.xdsl_extras.positions import Source
from xgpu.xdsl_extras.verification.verifier import verify

_T = TypeVar("_T")
_RECORDS = records_in("xgpu.host.program", "xgpu.host.parameters")


class Compilation:
    """Of one source. An entry holds places in its text, and not the text itself."""

    def __init__(self, source: Text | ModuleOp, options: Options):
        self._source, self._options = source, options
        self._is_self_contained = True

    @cached_property
    def _places(self) -> Places:
        return Places() if isinstance(self._source, ModuleOp) else Places(decode(*self._source))

    def identity(self) -> Sequence[object] | None:
        """All that a module's result depends on, or None if that cannot be told."""
        assert isinstance(self._source, ModuleOp)
        try:
            parts: list[object] = [snapshot(self._source, self._places)]
        except NotSelfContained:
            return None
        except Exception:  # Printing takes for granted much that only the verifier reports well.
            verify(self._source)
            raise
        for each in self._places.sources:
            parts += each.name, each.content, each.line_offset if isinstance(each, Source) else 0
        return parts

    def run(self, after_pass: Callable[[str, ModuleOp], None] | None) -> Program:
        # Beside a framework, the collector would look through its millions of objects many times.
        with collector_paused(), formats_deferred():
            from xgpu.conversions.compilation import compile_kernel

            if not isinstance(module := self._source, ModuleOp):
                module = parse_module(context(), cast(Source, self._places.sources[0]))
            verify(module)
            self._is_self_contained = _has_only_our_ops(module)
            return compile_kernel(module, **self._options._asdict(), after_pass=after_pass)

    def with_remarks(self, work: Callable[[], _T]) -> tuple[_T, bytes]:
        """It reports what the work reports, and also returns that, for `report_again`."""
        remarks: list[Diagnostic] = []
        try:
            with collect_diagnostics() as remarks:
                result = work()
        finally:
            for each in remarks:
                report(each)
        return result, json.dumps(list(map(self._record, remarks))).encode() if remarks else b""

    def report_again(self, remarks: bytes) -> None:
        for record in json.loads(remarks):
            report(self._diagnostic(*record))

    def stored(self, program: Program) -> dict[str, bytes] | None:
        """The parts of its entry, or None if another package's code may have shaped it."""
        if not self._is_self_contained:
            return None
        try:
            module = snapshot(program.module, self._places)
        except NotSelfContained:
            return None
        numbers = {op: number for number, op in enumerate(program.module.walk())}

        def spell(value: object) -> Spelling | None:
            match value:
                case Operation():
                    return "op", [numbers[value]]
                case Chip():
                    return "chip", [value.name]
                case SymbolRefAttr():
                    return "symbol", [
                        x.data for x in (value.root_reference, *value.nested_references)
                    ]
                case _:
                    return None

        return {"module": module, "program": to_json(program, spell)}

    def restored(self, entry: Entry) -> Program:
        with formats_deferred():
            ops = list(restored(entry["module"], self._places).walk())
        makers = {
            "op": ops.__getitem__,
            "chip": chip_named,
            "symbol": lambda root, *nested: SymbolRefAttr(root, nested),
        }
        return from_json(entry["program"], _RECORDS | makers)

    def _record(self, diagnostic: Diagnostic) -> list[Any]:
        place, notes = self._places.numbers(diagnostic.span), map(self._record, diagnostic.notes)
        return [diagnostic.severity, diagnostic.message, place, *notes]

    def _diagnostic(self, severity: Any, message: str, place: list[int], *notes: Any) -> Diagnostic:
        inner = tuple(self._diagnostic(*note) for note in notes)
        return Diagnostic(severity, message, self._places.span(place), inner)


def _has_only_our_ops(module: ModuleOp) -> bool:
    try:
        for op in module.walk():
            check_is_ours(op)
    except NotSelfContained:
        return False
    return True
