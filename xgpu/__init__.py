"""xgpu gives xDSL a route to GPU tensor cores."""

# xdsl-opt imports this module on every start, so it loads nothing until asked.
from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xdsl.context import Context
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.ir import Operation

    from xgpu.runtime import Kernel
    from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, collect_diagnostics, report
    from xgpu.xdsl_extras.plugin_context import context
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
    "verify",
]

_FROM_XDSL_EXTRAS = {
    "Diagnostic": "diagnostics",
    "LocatedError": "diagnostics",
    "collect_diagnostics": "diagnostics",
    "context": "plugin_context",
    "report": "diagnostics",
    "splat_value": "splats",
    "to_mlir": "printer",
}


def __getattr__(name: str) -> Any:
    if name not in _FROM_XDSL_EXTRAS:
        raise AttributeError(f"module 'xgpu' has no attribute '{name}'")
    return resolve_name(f"xgpu.xdsl_extras.{_FROM_XDSL_EXTRAS[name]}:{name}")


def __dir__() -> list[str]:
    return [*globals(), *_FROM_XDSL_EXTRAS]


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
    module: ModuleOp | str | bytes,
    chip: str,
    *,
    entry: str | None = None,
    allow_tf32: bool = False,
    index_bitwidth: int | None = None,
) -> Kernel:
    """Makes a callable of a function that holds a contraction, or launches its own kernels.

    It takes a module, which it does not change, or its text.
    The options are those of the command `xgpu compile`. Raises `LocatedError` for input that
    cannot be compiled, and `ValueError` for an unknown chip.
    """
    from xdsl.dialects.builtin import ModuleOp

    from xgpu.conversions.compilation import compile_kernel
    from xgpu.runtime import Kernel

    if isinstance(module, str | bytes):
        module = parse(module)
    elif isinstance(module, ModuleOp):
        verify(module)
    else:
        raise TypeError(f"expected a ModuleOp or its text, not a {type(module).__name__}")
    return Kernel(
        compile_kernel(
            module, chip, entry=entry, allow_tf32=allow_tf32, index_bitwidth=index_bitwidth
        )
    )
