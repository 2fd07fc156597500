"""xgpu gives xDSL a route to GPU tensor cores."""

# xdsl-opt imports this module on every start, so it loads nothing until asked.
from __future__ import annotations

from os import PathLike, fsdecode
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xdsl.context import Context
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.ir import Operation

    from xgpu.runtime import Kernel
    from xgpu.tuning import tune
    from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, collect_diagnostics, report
    from xgpu.xdsl_extras.printer import to_mlir
    from xgpu.xdsl_extras.splats import splat_value

__all__ = [
    "Diagnostic",
    "LocatedError",
    "collect_diagnostics",
    "compile",
    "context",
    "parse",
    "report",
    "splat_value",
    "to_mlir",
    "tune",
    "verify",
]

_MODULE_OF = {
    "Diagnostic": "xdsl_extras.diagnostics",
    "LocatedError": "xdsl_extras.diagnostics",
    "collect_diagnostics": "xdsl_extras.diagnostics",
    "report": "xdsl_extras.diagnostics",
    "splat_value": "xdsl_extras.splats",
    "to_mlir": "xdsl_extras.printer",
    "tune": "tuning",
}


def __getattr__(name: str) -> Any:
    if name in ("jax", "torch"):
        return resolve_name(f"xgpu.{name}:")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'xgpu' has no attribute '{name}'")
    return resolve_name(f"xgpu.{_MODULE_OF[name]}:{name}")


def __dir__() -> list[str]:
    return [*globals(), *_MODULE_OF]


def context(*, allow_unregistered: bool = False) -> Context:
    """A context with the dialects of xDSL, xgpu and every other installed plugin."""
    from xgpu.xdsl_extras import plugin_context
    from xgpu.xdsl_extras.verification.affine_rules import obey_affine_rules

    ctx = plugin_context.context(allow_unregistered=allow_unregistered)
    # A pass may build affine ops in a module that had none, and so never load the dialect.
    obey_affine_rules(resolve_name("xdsl.dialects.affine:Affine").operations)
    return ctx


def parse(source: str | bytes, name: str = "<input>", *, ctx: Context | None = None) -> ModuleOp:
    """The verified module in MLIR text. Raises `LocatedError`, which calls the text `name`."""
    from xgpu.xdsl_extras.parser.frontend import parse_module
    from xgpu.xdsl_extras.plugin_context import context

    module = parse_module(ctx or context(), source, name)
    verify(module)
    return module


def verify(op: Operation) -> None:
    """Checks the op, and all that is in it, by MLIR's rules. Raises `LocatedError`."""
    from xgpu.xdsl_extras.verification import verifier

    verifier.verify(op)


def compile(
    module: ModuleOp | str | bytes | PathLike[str],
    chip: str,
    *,
    entry: str | None = None,
    allow_tf32: bool = False,
    index_bitwidth: int | None = None,
) -> Kernel:
    """Makes a callable of a function of linalg ops, or of one that launches its own kernels.

    It takes a module, which it does not change, or its text, or the path of its file. The result is
    kept in the disk cache. The options are those of the command `xgpu compile`. Raises
    `LocatedError` for input that cannot be compiled, and `ValueError` for an unknown chip.
    """
    from xgpu.cache import Options, Text, executable_for
    from xgpu.runtime import Kernel
    from xgpu.xdsl_extras.limits import read_within_limits
    from xgpu.xdsl_extras.scoped import deep_recursion

    if isinstance(module, PathLike):
        with open(module, "rb") as file:
            source = Text(read_within_limits(file), fsdecode(module))
    elif isinstance(module, str | bytes):
        source = Text(module)
    elif not isinstance(source := module, resolve_name("xdsl.dialects.builtin:ModuleOp")):
        raise TypeError(f"expected a ModuleOp, its text or a Path, not a {type(module).__name__}")
    with deep_recursion:
        return Kernel(executable_for(source, Options(chip, entry, allow_tf32, index_bitwidth)))
