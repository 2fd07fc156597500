"""Who calls or launches each function, and so with which block sizes it runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from xdsl.dialects import gpu
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation

from xgpu.dialects.gpu import is_kernel, known_block_size, launch_sizes
from xgpu.dialects.gpu.dispatch import dispatch_block_size
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.symbols import lookup_nearest, lookup_symbol

BlockSize = tuple[int | None, ...]
"""None is a size that is not a constant."""

CALLS = ("func.call", "llvm.call")

_UNSTATED: BlockSize = (None, None, None)


class Launches:
    """Of `root`, which must not change meanwhile."""

    def __init__(self, root: Operation):
        self._root = root

    def calls_of(self, function: Operation | None) -> Sequence[Operation]:
        return self._calls.get(function, ()) if function else ()

    def block_sizes_at(self, op: Operation) -> Sequence[BlockSize]:
        """Those of the code in or around the op."""
        around: Operation | None = op
        while around is not None and around not in self.block_sizes:
            around = around.parent_op()
        return (_UNSTATED,) if around is None else tuple(self.block_sizes[around])

    @cached_property
    def block_sizes(self) -> dict[Operation, dict[BlockSize, None]]:
        """Of each launch, kernel, and function that those call."""
        sizes = defaultdict[Operation, dict[BlockSize, None]](dict)
        pending = [pair for op in self._root.walk() for pair in _stated_sizes(op)]
        stated = {code for code, _ in pending}
        kernels = (op for op in self._callees if is_kernel(op) and op not in stated)
        pending += ((kernel, _UNSTATED) for kernel in kernels)
        while pending:
            code, size = pending.pop()
            if size not in sizes[code]:
                sizes[code][size] = None
                pending += ((callee, size) for callee in self._callees.get(code, ()))
        return dict(sizes)

    @cached_property
    def _calls(self) -> dict[Operation | None, list[Operation]]:
        calls = defaultdict[Operation | None, list[Operation]](list)
        for op in self._root.walk():
            if op.name in CALLS:
                calls[callee_of(op)].append(op)
        return calls

    @cached_property
    def _callees(self) -> dict[Operation, set[Operation]]:
        """Of every op around a call."""
        callees = defaultdict[Operation, set[Operation]](set)
        for callee, calls in self._calls.items():
            for op in calls:
                while callee and (op := op.parent_op()) is not None:
                    callees[op].add(callee)
        return callees


def callee_of(op: Operation) -> Operation | None:
    """The function that a direct call reaches, if it has a body."""
    name = op.get_attr_or_prop("callee") if op.name in CALLS else None
    callee = lookup_nearest(op, name) if isinstance(name, SymbolRefAttr) else None
    return callee if callee and any(region.blocks for region in callee.regions) else None


def _stated_sizes(op: Operation) -> Iterator[tuple[Operation, BlockSize]]:
    if isinstance(op, gpu.LaunchOp | gpu.LaunchFuncOp):
        code = op if isinstance(op, gpu.LaunchOp) else _kernel_of(op)
        if code is not None and known_block_size(code) is None:
            yield code, tuple(map(integer_constant, launch_sizes(op)["threads"]))
    elif op.regions and (size := known_block_size(op) or dispatch_block_size(op)):
        yield op, size


def _kernel_of(launch: gpu.LaunchFuncOp) -> Operation | None:
    module, names = lookup_nearest(launch, launch.kernel), launch.kernel.nested_references.data
    return lookup_symbol(module, names[0].data) if module and names else None
