"""Reads, transforms and prints each part of the input."""

import re
import sys
from collections.abc import Iterator, Sequence
from io import StringIO

from xgpu.targets.upstream import UpstreamTarget
from xgpu.tools.files import SourceFile, is_worth_writing, load_module, read_source, write_output
from xgpu.tools.opt.arguments import PROGRAM, Arguments, parse_arguments
from xgpu.tools.opt.expectations import mismatches
from xgpu.tools.process import run_command
from xgpu.xdsl_extras.diagnostics import LocatedError, collect_diagnostics
from xgpu.xdsl_extras.garbage import freeze_for_good
from xgpu.xdsl_extras.plugin_context import context

_SPLIT_MARKER = "// -----\n"
_SPLIT_LINE = re.compile(rb"^[ \t]*// -----[ \t\r]*$", re.MULTILINE)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs xgpu-opt and returns its exit status."""
    if argv is None:
        freeze_for_good()
    return run_command(
        PROGRAM, lambda: _run(parse_arguments(sys.argv[1:] if argv is None else argv))
    )


def _run(arguments: Arguments) -> int:
    source = read_source(arguments.input)
    outputs: list[str] = []
    failed = False
    for part in _parts(source) if arguments.split_input_file else [source]:
        with collect_diagnostics() as diagnostics:
            try:
                outputs.append(_transform(part, arguments))
            except LocatedError as error:
                outputs.append("")
                diagnostics += error.diagnostics
        if arguments.verify_diagnostics:
            diagnostics = mismatches(part, diagnostics)
        for diagnostic in diagnostics:
            print(diagnostic, file=sys.stderr)
            failed |= diagnostic.severity == "error"
    # Standard output gets the parts that succeeded. A file gets everything or nothing.
    printed = sum(map(bool, outputs))
    if arguments.output == "-" or (
        not failed and is_worth_writing(arguments.output, arguments.input, len(outputs), printed)
    ):
        write_output(arguments.output, _SPLIT_MARKER.join(outputs))
    return int(failed)


def _parts(source: SourceFile) -> Iterator[SourceFile]:
    line_offset = 0
    for content in _SPLIT_LINE.split(source.content):
        yield SourceFile(source.name, content, line_offset)
        line_offset += content.count(b"\n")


def _transform(source: SourceFile, arguments: Arguments) -> str:
    ctx = context(allow_unregistered=arguments.allow_unregistered_dialect)
    module = load_module(ctx, source, mlir_affine_forms=True)
    arguments.pipeline.apply(ctx, module)
    target = UpstreamTarget(
        generic=arguments.mlir_print_op_generic,
        local_scope=arguments.mlir_print_local_scope,
        debuginfo=arguments.mlir_print_debuginfo,
    )
    target.emit(ctx, module, text := StringIO())
    return text.getvalue()
