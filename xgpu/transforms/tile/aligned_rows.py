"""The pass `xgpu-mark-aligned-rows`."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from math import lcm

from xdsl.context import Context
from xdsl.dialects import arith, cf, gpu, memref, vector
from xdsl.dialects.builtin import MemRefType, ModuleOp, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from xgpu.analysis.congruence import element_bytes
from xgpu.analysis.launches import Launches, host_functions
from xgpu.analysis.row_alignment import has_dynamic_rows
from xgpu.dialects.tile.hints import ALIGNED_ROWS
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.xdsl_extras.constants import integer_constant

_EQUAL = 0
"""The predicate `eq`."""


@dataclass(frozen=True)
class MarkAlignedRowsPass(ModulePass):
    """Puts `xgpu.aligned_rows` on a kernel's transfers where the host has asserted that it holds.

    That takes `size % n == 0` for a buffer's last size, or for one that is asserted to equal it.
    The kernel then needs no version of its loops for rows that start anywhere.
    """

    name = "xgpu-mark-aligned-rows"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        aligned: dict[Operation, set[int]] = {}
        for function in (each for each in host_functions(op) if each.body.blocks):
            facts = _Facts()
            for each in function.body.blocks[0].ops:
                facts.learn(each)
                for launch in (x for x in each.walk() if isinstance(x, gpu.LaunchFuncOp)):
                    operands = enumerate(launch.kernelOperands)
                    aligned[launch] = {place for place, x in operands if facts.has_aligned_rows(x)}
        if not any(aligned.values()):
            return
        launches = Launches(op)
        for kernel in set(launches.code) - launches.escaping:
            places = [aligned.get(each, set[int]()) for each in launches.launches_of(kernel)]
            for place in set[int].intersection(*places) if places else ():
                for use in kernel.regions[0].blocks[0].args[place].uses:
                    if isinstance(use.operation, vector.TransferReadOp | vector.TransferWriteOp):
                        use.operation.attributes[ALIGNED_ROWS] = UnitAttr()


class _Facts:
    """What the assertions so far say divides each size."""

    def __init__(self) -> None:
        self._divisors = defaultdict[Hashable, int](lambda: 1)
        self._equal = defaultdict[Hashable, list[Hashable]](list)

    def learn(self, op: Operation) -> None:
        test = op.arg.owner if isinstance(op, cf.AssertOp) else None
        if not isinstance(test, arith.CmpiOp) or test.predicate.value.data != _EQUAL:
            return
        rest = test.lhs.owner
        if isinstance(rest, arith.RemUIOp | arith.RemSIOp) and integer_constant(test.rhs) == 0:
            self._spread(_size(rest.lhs), max(integer_constant(rest.rhs) or 1, 1))
            return
        x, y = _size(test.lhs), _size(test.rhs)
        self._equal[x].append(y)
        self._equal[y].append(x)
        self._spread(x, self._divisors[y])
        self._spread(y, self._divisors[x])

    def has_aligned_rows(self, buffer: SSAValue) -> bool:
        if not (isinstance(type := buffer.type, MemRefType) and has_dynamic_rows(type)):
            return False
        row: Hashable = buffer, type.get_num_dims() - 1
        if isinstance(allocation := buffer.owner, memref.AllocOp):
            row = _size(allocation.dynamic_sizes[-1])
        return self._divisors[row] * (element_bytes(buffer) or 1) % WIDEST_ACCESS == 0

    def _spread(self, size: Hashable, divisor: int) -> None:
        pending = [size]
        while pending:
            if self._divisors[size := pending.pop()] % divisor:
                self._divisors[size] = lcm(self._divisors[size], divisor)
                pending += self._equal[size]


def _size(value: SSAValue) -> Hashable:
    if (
        isinstance(op := value.owner, memref.DimOp)
        and (dim := integer_constant(op.index)) is not None
    ):
        return op.source, dim
    return value
