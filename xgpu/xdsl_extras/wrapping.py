"""Wraps xDSL's functions and methods, without importing them or the wrappers ahead of need."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from functools import cache, wraps
from importlib.machinery import ModuleSpec, PathFinder
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_resolved = cache(resolve_name)


def wrap_on_import(wrappers: Mapping[str, Mapping[str, str]]) -> None:
    """`wrappers[module][name]` is the `module:function` that is called in place of `name`.

    The name is `function` or `Class.method`. The wrapper gets the original, then the arguments.
    It makes no difference whether the module is imported before this call or after it.
    """
    for name in wrappers.keys() & sys.modules.keys():
        _wrap_all(sys.modules[name], wrappers[name])
    sys.meta_path.insert(0, _Finder(wrappers))


class _Finder:
    """Finds the modules as Python would, and wraps what is in them as soon as they have run."""

    def __init__(self, wrappers: Mapping[str, Mapping[str, str]]):
        self._wrappers = wrappers

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._wrappers or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_wrap(module: ModuleType) -> None:
            run(module)
            _wrap_all(module, self._wrappers[name])

        loader.exec_module = run_and_wrap
        return spec


def _wrap_all(module: ModuleType, wrappers: Mapping[str, str]) -> None:
    for path, wrapper in wrappers.items():
        class_name, _, name = path.rpartition(".")
        _wrap(getattr(module, class_name) if class_name else module, name, wrapper)


def _wrap(owner: object, name: str, wrapper: str) -> None:
    member = inspect.getattr_static(owner, name)
    original = member.__func__ if isinstance(member, classmethod) else member

    @wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return _resolved(wrapper)(original, *arguments, **keywords)

    setattr(owner, name, wrapped if original is member else classmethod(wrapped))
