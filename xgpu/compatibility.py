"""Whether xgpu can work with the xDSL, and the other plugins, that are installed.

It must load beside any version of xDSL, so it uses none of xgpu's other modules.
"""

import sys
from collections.abc import Collection, Mapping
from functools import cache
from importlib.metadata import entry_points, version
from typing import Any, NoReturn

XDSL_VERSION = "0.75"
"""One minor version, since `xgpu.xdsl_extras` uses its private names."""


class IncompatibleError(ImportError):
    """xgpu cannot be used in this environment."""


@cache
def version_conflict() -> str | None:
    if (found := version("xdsl")).split(".")[:2] == XDSL_VERSION.split("."):
        return None
    remedy = f"pip install 'xdsl=={XDSL_VERSION}.*'"
    return f"xgpu needs xDSL {XDSL_VERSION}, but {found} is installed; run {remedy}"


def name_conflict(names: Mapping[str, Collection[str]]) -> str | None:
    """`names` has xgpu's, for each kind of thing that a plugin can register."""
    for plugin, universe in other_plugins().items():
        for kind, ours in names.items():
            for name in sorted(names_in(universe, kind) & set(ours)):
                cause = f"the xDSL plugin '{plugin}' also registers the {kind} '{name}'"
                return f"xgpu is turned off, since {cause}; uninstall one of the two"
    return None


def other_plugins() -> dict[str, Any]:
    plugins = entry_points(group="xdsl.universe")
    return {each.name: each.load() for each in plugins if each.name not in ("xdsl", "xgpu")}


def names_in(universe: Any, kind: str) -> set[str]:
    return set(getattr(universe, table_of(kind), ()))


def table_of(kind: str) -> str:
    return {"dialect": "all_dialects", "pass": "all_passes", "target": "all_targets"}[kind]


def refusing(name: str, conflict: str, *, ends_process: bool) -> type:
    """Stands in for a pass or a target. A driver can list it, but not use it."""
    from xdsl.passes import ModulePass

    def refuse(*_: object, **__: object) -> NoReturn:
        if ends_process:
            sys.exit(f"xdsl-opt: error: {conflict}")
        raise IncompatibleError(conflict)

    members = dict.fromkeys(("__init__", "apply", "emit", "from_spec", "from_pass_spec"), refuse)
    return type("Unavailable", (ModulePass,), {"name": name, "__doc__": conflict, **members})
