"""From a framework's graph to the text of a `linalg` program. Nothing here imports xDSL."""

from importlib.util import find_spec


class UnsupportedOp(NotImplementedError):
    """A framework's op that cannot be imported."""

    def __init__(self, op: str, cause: str, place: str | None = None):
        super().__init__(f"{place + ': ' if place else ''}xgpu cannot import {op}: {cause}")
        self.op = op


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise ModuleNotFoundError(
                f"xgpu.{extra} needs {module}, from the extra '{extra}':"
                f" pip install 'xdsl-xgpu[{extra}]'",
                name=module,
            )
