"""Checks that see a whole tree of ops at the end of `Operation.verify`.

xDSL verifies each op alone, by its own class. A rule that needs an analysis would repeat that
analysis for every op, and could not hold for instances of xDSL's classes.
"""

import sys
from contextvars import ContextVar
from pkgutil import resolve_name

from xdsl.ir import Operation

_checks: dict[str, str] = {}
_is_verifying = ContextVar("is_verifying", default=False)
_verify_ops = Operation.verify


def add_tree_check(check: str, *, once_imported: str) -> None:
    """Runs the function `module:name` on each op whose verification, with its regions, passed.

    Nothing is loaded or run until the module `once_imported`, which defines the ops that the
    check is about, is in use.
    """
    _checks[check] = once_imported
    Operation.verify = _verify


def run_tree_checks(root: Operation) -> None:
    for check, module in list(_checks.items()):
        if module in sys.modules:
            resolve_name(check)(root)


def _verify(self: Operation, verify_nested_ops: bool = True) -> None:
    """Stands in for `Operation.verify`. Only the outermost call runs the checks."""
    if _is_verifying.get() or not verify_nested_ops:
        return _verify_ops(self, verify_nested_ops)
    token = _is_verifying.set(True)
    try:
        _verify_ops(self)
    finally:
        _is_verifying.reset(token)
    run_tree_checks(self)
