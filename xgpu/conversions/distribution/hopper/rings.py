"""A ring is two mbarriers for each stage: one says that it is full, and one that it is free."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i1, i32
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from xgpu.analysis.barriers import ALL_LANES
from xgpu.conversions.distribution.hopper.loads import Cluster, bytes_of, start_load
from xgpu.conversions.distribution.hopper.tcgen05 import TensorMemory
from xgpu.dialects import hopper, nvgpu, nvvm
from xgpu.dialects.tile.bulk import LoadOp
from xgpu.dialects.tile.rings import AcquireOp, AwaitOp, CommitOp, ReleaseOp, RingOp
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.transforms.tile.hopper.hosts import Host
from xgpu.transforms.tile.loops import builder_before
from xgpu.transforms.workgroup_memory.accesses import thread_access
from xgpu.xdsl_extras.diagnostics import LocatedError

_TICKS = 0
"""How long a thread may sleep before it looks at a barrier again."""


class Ring:
    def __init__(self, op: RingOp, host: Host, cluster: Cluster):
        self._op, self._host, self._cluster = op, host, cluster
        b, self._stages = builder_before(op), op.stages.value.data
        self._full, self._free = (
            b.add(nvgpu.MBarrierCreateOp(self._stages)).results[0] for _ in range(2)
        )

    def initialize(self, b: KernelBuilder, subgroups: int) -> None:
        """The producer fills a stage. Each subgroup of the cluster's consumers frees it."""
        readers = b.number(self._cluster.size) * subgroups
        for barriers, arrivals in (self._full, 1), (self._free, readers):
            for stage in range(self._stages):
                b.add(nvgpu.MBarrierInitOp(barriers, b.value(stage), b.value(arrivals)))

    def lower(self, lane: SSAValue, tensor_memory: TensorMemory) -> list[SSAValue]:
        """Returns the tensor maps that its loads use."""
        users = [use.operation for use in self._op.ring.uses]
        loads = {op: _loads_before(op) for op in users if isinstance(op, CommitOp)}
        buffers = [load.target for each in loads.values() for load in each]
        tensor_maps: list[SSAValue] = []
        for op in users:
            b = builder_before(op)
            match op:
                case AcquireOp():
                    # A fresh barrier counts as having passed an odd lap.
                    true = b.constant(IntegerAttr(1, i1, truncate_bits=True))
                    _wait(b, self._free, op.stage, b.pure(arith.XOrIOp, op.phase, true))
                case CommitOp():
                    tensor_maps += self._fill(op, loads[op])
                case AwaitOp():
                    _wait(b, self._full, op.stage, op.phase)
                case ReleaseOp() if op.is_async:
                    if not self._cluster.is_lone:
                        raise LocatedError.at(op, "cannot be asynchronous in a cluster")
                    _meet_readers(b, buffers)
                    tensor_memory.arrive_after_products(b, self._free, op.stage)
                case _:
                    self._release(b, cast(ReleaseOp, op).stage, lane, buffers)
        for op in (*users, self._op):
            Rewriter.erase_op(op)
        return tensor_maps

    def _fill(self, commit: CommitOp, loads: Sequence[LoadOp]) -> list[SSAValue]:
        b = builder_before(commit)
        b.add(
            nvgpu.MBarrierArriveExpectTxOp(
                self._full, commit.stage, b.value(sum(map(bytes_of, loads)))
            )
        )
        tensor_maps = [start_load(b, x, self._host, self._full, self._cluster) for x in loads]
        for load in loads:
            Rewriter.erase_op(load)
        return tensor_maps

    def _release(
        self, b: KernelBuilder, stage: SSAValue, lane: SSAValue, buffers: Sequence[SSAValue]
    ) -> None:
        """One lane tells each workgroup of the cluster."""
        _meet_readers(b, buffers)
        with b.only_if(b.less(b.number(lane), b.number(self._cluster.size))):
            b.add(
                hopper.MBarrierArriveOp(self._free, stage, None if self._cluster.is_lone else lane)
            )


def _meet_readers(b: KernelBuilder, buffers: Sequence[SSAValue]) -> None:
    if any(thread_access(use) for buffer in buffers for use in buffer.uses):
        b.add(nvvm.SyncWarpOp(b.constant(IntegerAttr(ALL_LANES, i32))))


def _wait(b: KernelBuilder, barriers: SSAValue, stage: SSAValue, parity: SSAValue) -> None:
    b.add(nvgpu.MBarrierTryWaitParityOp(barriers, stage, parity, b.value(_TICKS)))


def _loads_before(commit: CommitOp) -> list[LoadOp]:
    loads, op = list[LoadOp](), cast(Operation | None, commit)
    while op is not None and not isinstance(op, AcquireOp):
        loads[:0] = [op] if isinstance(op, LoadOp) else []
        op = op.prev_op
    return loads
