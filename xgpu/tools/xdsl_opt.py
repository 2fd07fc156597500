"""What the `xdsl-opt` command gets from xgpu: an output file that is never lost, and short errors.

Every start of the command loads this module, so it imports the rest only when it is needed.
"""

import gc
import io
import sys
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import IO, Any

from xdsl.dialects.builtin import AnyFloat, ModuleOp
from xdsl.passes import ModulePass
from xdsl.printer import Printer
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ParseError
from xdsl.xdsl_opt_main import xDSLOptMain

from xgpu.tools.errors import CommandError, wants_traceback
from xgpu.xdsl_extras.scoped import deep_recursion
from xgpu.xdsl_fixes import fixes

_OUR_PACKAGES = {"__main__", "xdsl", "xgpu", *sys.stdlib_module_names}
_stock_print_float = Printer.print_float


def take_over(driver: xDSLOptMain) -> None:
    """Changes the one driver of this process, which is still looking for its plugins."""
    driver.__class__ = _Command
    sys.excepthook = _show
    Printer.print_float = _print_float
    deep_recursion.keep()
    fixes.keep()


def _print_float(self: Printer, value: float, type: AnyFloat) -> None:
    """xDSL's printer fails on every `f80` and `f128`, whose bits it cannot give."""
    if type.bitwidth <= 64:
        return _stock_print_float(self, value, type)
    from xgpu.xdsl_extras.printer.floats import format_float

    self.print_string(format_float(value, type))


class _HeldOutput(io.StringIO):
    def close(self) -> None:
        """The driver closes its output before it is known whether to keep it."""


class _Command(xDSLOptMain):
    _held: _HeldOutput | None = None
    _parts = _printed_parts = 0

    def setup_pipeline(self) -> None:
        try:
            super().setup_pipeline()
        except (ValueError, DiagnosticException, ArgSpecParseError) as error:
            from xgpu.tools.pipeline import parse_pipeline

            parse_pipeline(self.args.passes)  # Its errors name the option, or suggest a pass.
            raise CommandError(str(error)) from error
        _check_options("target", self.args.target, self.available_targets)
        _check_options("frontend", self.args.frontend or "mlir", self.available_frontends)

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        path = self.args.input_file
        try:
            file, extension = super().get_input_stream()
        except OSError as error:
            raise CommandError(f"cannot read '{path}': {error.strerror}") from error
        if extension not in self.available_frontends:
            extension = extension.lower()
        if extension not in self.available_frontends:
            from xgpu.xdsl_extras.parser.frontend import BYTECODE_MAGIC, BYTECODE_REFUSAL

            with file:
                is_bytecode = file.read(len(BYTECODE_MAGIC)) == BYTECODE_MAGIC
            known = " or ".join(f".{each}" for each in self.available_frontends)
            reason = BYTECODE_REFUSAL if is_bytecode else f"its name must end in {known}"
            raise CommandError(f"cannot read '{path}': {reason}")
        return file, extension

    def prepare_output(self) -> IO[str]:
        if self.args.output_file in (None, "-"):
            return sys.stdout
        self._held = _HeldOutput()
        return self._held

    def parse_chunk(
        self, chunk: IO[bytes], file_extension: str, start_offset: int = 0
    ) -> ModuleOp | None:
        self._parts += 1
        gc.unfreeze()
        module = super().parse_chunk(chunk, file_extension, start_offset)
        gc.freeze()  # It lives until the next is read, so the collector need not look through it.
        return module

    def output_resulting_program(self, prog: ModuleOp) -> str:
        text = super().output_resulting_program(prog)
        self._printed_parts += 1
        return text

    def run(self) -> None:
        from xgpu.tools.process import prepare_streams

        prepare_streams()
        try:
            super().run()
            if self._held is not None:
                from xgpu.tools.files import is_worth_writing, write_output

                source, output = self.args.input_file or "-", self.args.output_file
                if is_worth_writing(output, source, self._parts, self._printed_parts):
                    write_output(output, self._held.getvalue())
        finally:
            sys.stdout.flush()


def _check_options(kind: str, text: str, factories: dict[str, Any]) -> None:
    """xDSL reads them only when it is too late to tell their faults from the input's."""
    if (spec := parse_spec(text)).parameters:
        try:
            factories[spec.name]().from_spec(spec)
        except ValueError as error:
            raise CommandError(f"{kind} '{spec.name}': {error}") from error


def _show(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Prints the exception that ends the process. Another plugin's crash keeps its traceback."""
    from xgpu.tools.passes import pass_failure
    from xgpu.tools.process import INTERRUPTED, show_error

    frames = list(_frames(trace))
    packages = {frame.f_globals["__name__"].partition(".")[0] for frame in frames}
    is_verdict = isinstance(error, CommandError | DiagnosticException | ParseError)
    selves = (frame.f_locals.get("self") for frame in frames)
    failed_pass = next((each for each in selves if isinstance(each, ModulePass)), None)
    if isinstance(error, KeyboardInterrupt):
        sys.exit(INTERRUPTED)
    if isinstance(error, BrokenPipeError):  # The reader has left, as `head` does.
        return
    if wants_traceback() or not (is_verdict or packages <= _OUR_PACKAGES):
        sys.__excepthook__(kind, error, trace)
    elif isinstance(error, ParseError):
        print(vars(error).get("located", error), file=sys.stderr)
    elif not isinstance(error, Exception):  # As xDSL's error for a malformed option is not.
        show_error("xdsl-opt", CommandError(str(error).rstrip()))
    elif failed_pass is not None:
        show_error("xdsl-opt", pass_failure(failed_pass, error))
    else:
        show_error("xdsl-opt", vars(error).get("located", error))


def _frames(trace: TracebackType | None) -> Iterator[FrameType]:
    while trace is not None:
        yield trace.tb_frame
        trace = trace.tb_next
