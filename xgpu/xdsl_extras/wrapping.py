"""Wraps xDSL's functions and methods, without importing them or the wrappers ahead of need."""

import inspect
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from importlib.machinery import ModuleSpec, PathFinder
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from xgpu.xdsl_extras.scoped import replaced

Wrappers = Mapping[str, Mapping[str, str]]

_resolved = cache(resolve_name)


@contextmanager
def wrapped(wrappers: Wrappers) -> Generator[None]:
    """`wrappers[module][name]` is the `module:function` that is called in place of `name`.

    The name is `function` or `Class.method`. The wrapper gets the original, then the arguments.
    It makes no difference whether the module has been imported already.
    """
    with ExitStack() as undo:
        finder = _Finder(wrappers, undo)
        for name in wrappers.keys() & sys.modules.keys():
            finder.wrap_all(sys.modules[name])
        sys.meta_path.insert(0, finder)
        undo.callback(sys.meta_path.remove, finder)
        yield


class _Finder:
    """Finds the modules as Python would, and wraps what is in them as soon as they have run."""

    def __init__(self, wrappers: Wrappers, undo: ExitStack):
        self._wrappers, self._undo = wrappers, undo

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._wrappers or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_wrap(module: ModuleType) -> None:
            del loader.exec_module
            run(module)
            self.wrap_all(module)

        loader.exec_module = run_and_wrap
        return spec

    def wrap_all(self, module: ModuleType) -> None:
        for path, wrapper in self._wrappers[module.__name__].items():
            class_name, _, name = path.rpartition(".")
            owner = getattr(module, class_name) if class_name else module
            member = _calling(wrapper, inspect.getattr_static(owner, name))
            self._undo.enter_context(replaced(owner, name, member))


def _calling(wrapper: str, original: Any) -> Any:
    @wraps(original)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return _resolved(wrapper)(original, *arguments, **keywords)

    return call
