"""Finds what a symbol refers to."""

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from xgpu.xdsl_extras.symbols import lookup_symbol


def lookup(user: Operation, reference: SymbolRefAttr) -> Operation | None:
    """The symbol in the closest module that has it."""
    scope = user.parent_op()
    while scope is not None:
        found = scope if scope.has_trait(SymbolTable, value_if_unregistered=False) else None
        for name in (reference.root_reference, *reference.nested_references):
            found = lookup_symbol(found, name.data) if found and found.regions else None
        if found is not None:
            return found
        scope = scope.parent_op()
    return None
