"""Who calls or launches each function, and so with which block sizes it runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import cast

from xdsl.dialects import func, gpu
from xdsl.dialects.builtin import IntegerAttr, SymbolRefAttr
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from xgpu.dialects.gpu import is_kernel, known_block_size, known_grid_size, launch_sizes
from xgpu.dialects.gpu.dispatch import dispatch_block_size
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.symbols import is_pass_scope, lookup_nearest, lookup_path, references_of

BlockSize = tuple[int | None, ...]
"""None is a size that is not a constant."""

CALLS = ("func.call", "llvm.call")
FUNCTIONS = ("func.func", "gpu.func", "llvm.func")
CODE = (*FUNCTIONS, "gpu.launch")

_NAME_NO_ADDRESS = ("arith.", "vector.", "memref.", "gpu.launch")
_UNSTATED: BlockSize = (None, None, None)
_MAX_SIZES = 4
"""A function that runs with more block sizes than this counts as running with any."""


class Launches:
    """Of the module in or around `root`, which must not change meanwhile.

    What is outside that module is taken to call or launch a function only as the module does,
    unless the module never does.
    """

    def __init__(self, root: Operation):
        while not _is_table(root) and (parent := root.parent_op()) is not None:
            root = parent
        self.module = root
        self._grid_sizes: dict[Operation, Sequence[BlockSize]] = {}

    @cached_property
    def ops(self) -> Sequence[Operation]:
        """All of the module's, in the order of the text."""
        return list(self.module.walk())

    @cached_property
    def code(self) -> Sequence[Operation]:
        """The functions that have a body, and the `gpu.launch` ops."""
        return [op for op in self.ops if op.regions and op.name in CODE and op.regions[0].blocks]

    def calls_of(self, function: Operation | None) -> Sequence[Operation]:
        return self._calls.get(function, ()) if function else ()

    def launches_of(self, kernel: Operation) -> Sequence[gpu.LaunchOp | gpu.LaunchFuncOp]:
        return [kernel] if isinstance(kernel, gpu.LaunchOp) else self._launches.get(kernel, ())

    def block_sizes_at(self, op: Operation) -> Sequence[BlockSize]:
        """Those of the code in or around the op."""
        return self.block_sizes.get(code_of(op) or op, (_UNSTATED,))

    def has_one_thread(self, code: Operation) -> bool:
        """In each block, wherever it runs."""
        return set(self.block_sizes[code]) == {(1, 1, 1)}

    def grid_sizes_at(self, op: Operation) -> Sequence[BlockSize]:
        """Those of the kernel in or around the op. They are not followed into what it calls."""
        code = code_of(op) or op
        if code not in self._grid_sizes:
            known = known_grid_size(code)
            sizes = [known] if known else [launched(x, "blocks") for x in self.launches_of(code)]
            is_only_launched = sizes and code not in self.escaping and not self.calls_of(code)
            self._grid_sizes[code] = _few(sizes if is_only_launched else [_UNSTATED])
        return self._grid_sizes[code]

    @cached_property
    def block_sizes(self) -> Mapping[Operation, Sequence[BlockSize]]:
        """Of each launch and function."""
        sizes = dict.fromkeys(self.code, cast(Sequence[BlockSize], ()))
        pending = [(code, self._own_sizes(code)) for code in self.code]
        while pending:
            code, more = pending.pop()
            if (joined := _few([*sizes[code], *more])) != sizes[code]:
                sizes[code] = joined
                pending += ((callee, joined) for callee in self._callees.get(code, ()))
        return sizes

    @cached_property
    def entries(self) -> set[Operation]:
        """The code that may start without one of the module's calls."""
        entries = {x for x in self.code if is_kernel(x) or not self.calls_of(x)} | self.escaping
        return entries | set(self.code).difference(_reached(entries, self._callees))

    @cached_property
    def escaping(self) -> set[Operation]:
        """The functions that are named other than in a call or a launch, as for their address."""
        named = (
            lookup_path(op, name)
            for op in self.ops
            if not op.name.startswith(_NAME_NO_ADDRESS) and op.name not in CALLS
            for name in references_of(op)
        )
        return set(self.code).intersection(named)

    def reaching(self, ops: Iterable[Operation]) -> set[Operation]:
        """The functions and launches whose threads may run one of the ops."""
        callers = {
            callee: filter(None, map(code_of, calls)) for callee, calls in self._calls.items()
        }
        reached = _reached(filter(None, map(code_of, ops)), callers)
        if all(map(is_kernel, reached)) or reached.isdisjoint(self.escaping):
            return reached
        return set(self.code)  # An address may be passed to any of them.

    def _own_sizes(self, code: Operation) -> Sequence[BlockSize]:
        """Those that do not come from its callers."""
        sizes = [launched(each, "threads") for each in self.launches_of(code)]
        if stated := known_block_size(code) or dispatch_block_size(code):
            return [stated, *(size for size in sizes if None not in size)]
        if code in self.escaping or (not sizes and code in self.entries):
            sizes.append(_UNSTATED)
        flat = set(_axes_of_one_thread(code)) if any(None in size for size in sizes) else ()
        return [tuple(1 if axis in flat else n for axis, n in enumerate(size)) for size in sizes]

    @cached_property
    def _calls(self) -> dict[Operation, list[Operation]]:
        calls = defaultdict[Operation, list[Operation]](list)
        for op in self.ops:
            if op.name in CALLS and (callee := callee_of(op)):
                calls[callee].append(op)
        return calls

    @cached_property
    def _launches(self) -> dict[Operation | None, list[gpu.LaunchFuncOp]]:
        launches = defaultdict[Operation | None, list[gpu.LaunchFuncOp]](list)
        for op in self.ops:
            if op.name == gpu.LaunchFuncOp.name:
                launch = cast(gpu.LaunchFuncOp, op)
                launches[lookup_path(op, launch.kernel)].append(launch)
        return launches

    @cached_property
    def _callees(self) -> dict[Operation, dict[Operation, None]]:
        callees = defaultdict[Operation, dict[Operation, None]](dict)
        for callee, calls in self._calls.items():
            for caller in filter(None, map(code_of, calls)):
                callees[caller][callee] = None
        return callees


def callee_of(op: Operation) -> Operation | None:
    """The function that a direct call reaches, if it has a body."""
    name = op.get_attr_or_prop("callee") if op.name in CALLS else None
    callee = lookup_nearest(op, name) if isinstance(name, SymbolRefAttr) else None
    return callee if callee and callee.name in FUNCTIONS and callee.regions[0].blocks else None


def host_functions(root: Operation) -> list[func.FuncOp]:
    """Those that are no kernel, and that no kernel calls."""
    ops = list(root.walk())
    pending = [op for op in ops if isinstance(op, gpu.LaunchOp | gpu.ModuleOp) or is_kernel(op)]
    on_device = set[Operation]()
    for code in pending:
        if code not in on_device:
            on_device.update(inner := list(code.walk()))
            pending += filter(None, map(callee_of, inner))
    return [op for op in ops if isinstance(op, func.FuncOp) and op not in on_device]


def code_of(op: Operation) -> Operation | None:
    """The function or `gpu.launch` that the op is, or is in."""
    around: Operation | None = op
    while around is not None and around.name not in CODE:
        around = around.parent_op()
    return around


def launched(launch: gpu.LaunchOp | gpu.LaunchFuncOp, what: str) -> BlockSize:
    """Its numbers of `blocks` or `threads`."""
    return tuple(map(integer_constant, launch_sizes(launch)[what]))


def upper_bound(op: Operation) -> int | None:
    """What an id op promises to be below, or a size op to be at most."""
    bound = op.properties.get("upper_bound")
    return bound.value.data if isinstance(bound, IntegerAttr) else None


def is_whole_subgroups(block: BlockSize, lanes: int) -> bool:
    """Whether it can be. Where a size is unknown, the lowering makes the kernel check."""
    return None in block or prod(cast(Sequence[int], block)) % lanes == 0


def _is_table(op: Operation) -> bool:
    return op.has_trait(SymbolTable, value_if_unregistered=False) and not is_pass_scope(op)


def _few(sizes: Iterable[BlockSize]) -> Sequence[BlockSize]:
    distinct = tuple(dict.fromkeys(sizes))
    if len(distinct) <= _MAX_SIZES:
        return distinct
    return tuple(dict.fromkeys([*distinct[:_MAX_SIZES], _UNSTATED]))


def _axes_of_one_thread(code: Operation) -> Iterator[int]:
    """By the bounds of the ops that every thread runs."""
    for op in code.regions[0].blocks[0].ops:
        if op.name in (gpu.ThreadIdOp.name, gpu.BlockDimOp.name) and upper_bound(op) == 1:
            yield "xyz".index(cast(gpu.ThreadIdOp, op).dimension.data)


def _reached(
    starts: Iterable[Operation], edges: Mapping[Operation, Iterable[Operation]]
) -> set[Operation]:
    reached, pending = set[Operation](), list(starts)
    while pending:
        if (code := pending.pop()) not in reached:
            reached.add(code)
            pending += edges.get(code, ())
    return reached
