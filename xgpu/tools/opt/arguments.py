"""mlir-opt's command line: one dash or two, and a flag for each pass."""

import argparse
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from xgpu.tools.errors import ArgumentParser, CommandError
from xgpu.tools.opt.help import passes_help
from xgpu.tools.passes import (
    IREE_PASSES,
    IREE_PREFIX,
    build_pass,
    known_passes,
    suggestion,
)
from xgpu.tools.pipeline import Pipeline, parse_pipeline

PROGRAM = "xgpu-opt"

_SWITCHES = {
    "allow-unregistered-dialect": "accept ops, attributes and types of unknown dialects",
    "split-input-file": "treat each part between `// -----` lines as a file of its own",
    "verify-diagnostics": "succeed only if the diagnostics are those that `expected-*` lines name",
    "mlir-print-op-generic": "print every op in generic form",
    "mlir-print-local-scope": "print attributes in place instead of as `#map` and other aliases",
    "mlir-print-debuginfo": "print each op's and block argument's `loc(...)`",
    "mlir-disable-threading": "accepted for mlir-opt's sake: there is only one thread",
    "verify-each": "accepted for mlir-opt's sake: the IR is always verified",
}

_FLAG = re.compile(r"--?([^=-][^=]*)(?:=(.*))?", re.DOTALL)
_PASS_FLAG = re.compile(r"([^{]*)\{(.*)\}", re.DOTALL)


@dataclass(frozen=True)
class Arguments:
    input: str
    output: str
    pipeline: Pipeline
    allow_unregistered_dialect: bool
    split_input_file: bool
    verify_diagnostics: bool
    mlir_print_op_generic: bool
    mlir_print_local_scope: bool
    mlir_print_debuginfo: bool


def parse_arguments(argv: Sequence[str]) -> Arguments:
    """Raises `CommandError`."""
    plain: list[str] = []
    pass_flags: list[tuple[str, str]] = []
    iree_options: list[str] = []
    words = iter(argv)
    for word in words:
        if word == "--":
            plain += [word, *words]
        elif (flag := _split_flag(word)) is None:
            plain.append(word)
        elif (name := flag[0]) in known_passes():
            pass_flags.append((name, flag[1] or ""))
        elif name.startswith(IREE_PREFIX):
            iree_options.append(word.lstrip("-").removeprefix(IREE_PREFIX))
        else:
            plain += _respelt(*flag)
    found = vars(_parser().parse_args(plain))
    del found["mlir_disable_threading"], found["verify_each"]
    found["pipeline"] = _pipeline(found["pipeline"], pass_flags, " ".join(iree_options))
    return Arguments(**found)


def _split_flag(word: str) -> tuple[str, str | None] | None:
    """The name and value of `--name`, `-name=value` or `--name{value}`."""
    if (flag := _FLAG.fullmatch(word)) is None:
        return None
    if "{" in flag[1] and (braced := _PASS_FLAG.fullmatch(word.lstrip("-"))):
        return braced[1], braced[2]
    value = flag[2]
    return flag[1], value[1:-1] if value and value[0] + value[-1] == "{}" else value


def _respelt(name: str, value: str | None) -> list[str]:
    """One of the tool's own flags, as argparse wants it."""
    own = [*_SWITCHES, "h", "help", "list-passes", "o", "p", "pass-pipeline", "version"]
    if name not in own:
        hint = suggestion(name, [*own, *known_passes()], prefix="--")
        raise CommandError(f"unknown option or pass '--{name}'{hint}")
    flag = f"-{name}" if len(name) == 1 else f"--{name}"
    if name in _SWITCHES and value in ("true", "1", "false", "0"):
        return [flag] if value in ("true", "1") else []
    return [flag if value is None else f"{flag}={value}"]


def _pipeline(text: str | None, pass_flags: list[tuple[str, str]], iree_options: str) -> Pipeline:
    if iree_options:
        build_pass(IREE_PASSES[0], iree_options)  # A misspelt flag is refused even if unused.
    preset = dict.fromkeys(IREE_PASSES, iree_options)
    if text is None:
        return Pipeline(
            [build_pass(name, f"{preset.get(name, '')} {options}") for name, options in pass_flags]
        )
    if pass_flags:
        raise CommandError(f"'--pass-pipeline' cannot be combined with '--{pass_flags[0][0]}'")
    return parse_pipeline(text, preset=preset)


class _Parser(ArgumentParser):
    def format_help(self) -> str:
        # Describing the passes imports them all, so it waits until help is asked for.
        return f"{super().format_help()}\n{passes_help()}"


class _ListPasses(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        sys.stdout.writelines(f"{name}\n" for name in sorted(known_passes()))
        parser.exit()


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"{PROGRAM} {version('xdsl-xgpu')} (xDSL {version('xdsl')})")
        parser.exit()


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog=PROGRAM,
        usage="%(prog)s [options] [--PASS[='KEY=VALUE ...']]... [input]",
        description="Runs passes on an MLIR file and prints the result as mlir-opt does. "
        "Every option may be written with one dash or two.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("input", nargs="?", default="-", help="an MLIR file (default: standard input)")
    add("-o", dest="output", default="-", metavar="FILE", help="where to write (default: stdout)")
    add(
        "-p",
        "--pass-pipeline",
        dest="pipeline",
        help="passes to run, such as 'builtin.module(func.func(cse),canonicalize)'",
    )
    for name, purpose in _SWITCHES.items():
        add(f"--{name}", action="store_true", help=purpose)
    informative = {"nargs": 0, "default": argparse.SUPPRESS}
    add("--list-passes", action=_ListPasses, help="name every pass, xDSL's too", **informative)
    add("--version", action=_Version, help="show the version and exit", **informative)
    return parser
