"""The part of `xgpu-opt --help` that describes the passes."""

import inspect
import textwrap

from xgpu.tools.passes import IREE_PASSES, IREE_PREFIX, known_passes, option_types
from xgpu.universe import MLIR_OPT_NAMES, XGPU_UNIVERSE


def passes_help() -> str:
    lines = ["passes (they run in the order given; xDSL's, such as --cse, work too):"]
    for name, load in sorted(XGPU_UNIVERSE.all_passes.items()):
        if name in MLIR_OPT_NAMES:
            continue
        pass_class = load()
        summary = " ".join((inspect.getdoc(pass_class) or "").split("\n\n")[0].split())
        lines.append(f"  --{name}")
        lines += textwrap.wrap(summary, 80, initial_indent=" " * 6, subsequent_indent=" " * 6)
        if options := _options_help(name):
            lines += textwrap.wrap(
                f"options: {' '.join(options)}",
                80,
                initial_indent=" " * 6,
                subsequent_indent=" " * 8,
                break_on_hyphens=False,
            )
    lines += ["", "mlir-opt's names for passes:"]
    lines += [f"  --{alias}\n      runs {name}" for alias, name in MLIR_OPT_NAMES.items()]
    lines += ["  --lower-affine\n      runs xDSL's pass where it is right, else xgpu-lower-affine"]
    lines += ["", f"IREE's flags, which set the options of {IREE_PASSES[0]}:"]
    lines += [f"  --{IREE_PREFIX}{option}" for option in _options_help(IREE_PASSES[0])]
    return "\n".join(lines) + "\n"


def _options_help(name: str) -> list[str]:
    """Each option with its default, or with `...` where it has none."""
    pass_class = known_passes()[name]()
    lines: list[str] = []
    for option in option_types(pass_class):
        default = getattr(pass_class, option.replace("-", "_"), None)
        shown = str(default).lower() if isinstance(default, bool) else default
        lines.append(f"{option}={'...' if default in (None, (), '') else shown}")
    return lines
