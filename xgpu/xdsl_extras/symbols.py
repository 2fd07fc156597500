"""Finds and names symbols. xDSL scans the table each time, which is quadratic over a module."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from weakref import WeakKeyDictionary, WeakValueDictionary

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Operation
from xdsl.traits import SymbolTable

_INDEXES = WeakKeyDictionary[Operation, WeakValueDictionary[str, Operation]]()
_PASS_SCOPE = "xgpu.pass_scope"


def pass_scope() -> ModuleOp:
    """An empty module to put around the ops that a nested pass runs on, for as long as it runs.

    It is no table of its own: its symbols stay those of the table around it.
    """
    return ModuleOp([], {_PASS_SCOPE: UnitAttr()})


def is_pass_scope(op: Operation) -> bool:
    return _PASS_SCOPE in op.attributes


def holder_of(op: Operation) -> Operation | None:
    """The op's parent, as it is when no nested pass runs."""
    parent = op.parent_op()
    return holder_of(parent) if parent is not None and is_pass_scope(parent) else parent


def symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def is_private_symbol(op: Operation) -> bool:
    visibility = op.get_attr_or_prop("sym_visibility")
    return isinstance(visibility, StringAttr) and visibility.data == "private"


def symbol_path(op: Operation) -> str:
    """The name behind those of the modules within the file, as in `kernels::matmul`."""
    names: list[str] = []
    while (parent := op.parent_op()) is not None:
        if (name := symbol_name(op)) is not None:
            names.append(name)
        op = parent
    return "::".join(reversed(names))


def symbols_in(table: Operation) -> dict[str, Operation]:
    symbols: dict[str, Operation] = {}
    for op in (op for block in table.regions[0].blocks for op in block.ops):
        if is_pass_scope(op):
            symbols |= symbols_in(op)
        elif (name := symbol_name(op)) is not None:
            symbols[name] = op
    return symbols


def lookup_symbol(table: Operation, name: str) -> Operation | None:
    """The op of that name directly inside `table`. Only a miss scans the table."""
    known = _INDEXES.get(table, {}).get(name)
    if known is not None and holder_of(known) is table and symbol_name(known) == name:
        return known
    _INDEXES[table] = WeakValueDictionary(symbols_in(table))
    return _INDEXES[table].get(name)


def lookup_nearest(user: Operation, name: SymbolRefAttr) -> Operation | None:
    """The op of that flat name in the closest table around `user`.

    An unregistered op may or may not be a table, so the search goes on past it.
    """
    table = user
    while (table := holder_of(table)) is not None:
        if table.has_trait(SymbolTable):
            found = lookup_symbol(table, name.root_reference.data)
            if found or not isinstance(table, UnregisteredOp):
                return found
    return None


def lookup_path(user: Operation, name: SymbolRefAttr) -> Operation | None:
    """The op that a name such as `@kernels::@matmul` leads to."""
    found = lookup_nearest(user, name)
    for part in name.nested_references.data:
        found = lookup_symbol(found, part.data) if found and found.regions else None
    return found


def references_of(op: Operation) -> Iterator[SymbolRefAttr]:
    """The names in the op's own attributes."""
    pending: list[Attribute] = [*op.properties.values(), *op.attributes.values()]
    for attr in pending:  # The list grows as it is read.
        if isinstance(attr, SymbolRefAttr):
            yield attr
        elif isinstance(attr, ArrayAttr):
            pending += attr.data
        elif isinstance(attr, DictionaryAttr):
            pending += attr.data.values()


class SymbolNames:
    """Hands out names that are free in a table, while nothing else adds symbols to it."""

    def __init__(self) -> None:
        self._taken: dict[Operation, set[str]] = {}
        self._suffixes = defaultdict[tuple[Operation, str], Iterator[int]](count)

    def claim(self, table: Operation, wanted: str) -> str:
        """`wanted` or, as in MLIR, the first free of `wanted_0`, `wanted_1`, ..."""
        if is_pass_scope(table):
            table = holder_of(table) or table
        if table not in self._taken:
            self._taken[table] = set(symbols_in(table))
        name = wanted
        while name in self._taken[table]:
            name = f"{wanted}_{next(self._suffixes[table, wanted])}"
        self._taken[table].add(name)
        return name
