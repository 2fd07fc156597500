"""`tile.specialize`. The consumer has the first subgroups, and the producer those after them."""

from typing import cast

from xdsl.dialects import arith, gpu
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.memory_effects import STORES
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.distribution.hopper.loads import Cluster
from xgpu.conversions.distribution.hopper.meetings import lower_barriers, lower_turns
from xgpu.conversions.distribution.hopper.panels import stack_panels
from xgpu.conversions.distribution.hopper.rings import Ring
from xgpu.conversions.distribution.hopper.tcgen05 import TensorMemory
from xgpu.conversions.distribution.scope import Scope
from xgpu.dialects import nvvm
from xgpu.dialects.gpu import (
    BlockIdOp,
    ClusterDimBlocksOp,
    ShuffleMode,
    ShuffleOp,
    ThreadIdOp,
    launch_sizes,
)
from xgpu.dialects.hopper import WgmmaOp
from xgpu.dialects.nvgpu import TmaAsyncStoreOp, TmaPrefetchOp
from xgpu.dialects.tile.bulk import LoadOp
from xgpu.dialects.tile.products import MmaWaitOp
from xgpu.dialects.tile.rings import RingOp, SpecializeOp
from xgpu.dialects.tile.tensor_memory import TmemMmaOp
from xgpu.hardware.wgmma import PRODUCER_REGISTERS, WARPGROUP, consumer_registers
from xgpu.transforms.kernel_builder import Index, KernelBuilder
from xgpu.transforms.tile.block_size import set_block_size
from xgpu.transforms.tile.hopper.hosts import Host
from xgpu.transforms.tile.loops import builder_before
from xgpu.xdsl_extras.constants import integer_constant

_PRODUCTS = WgmmaOp | TmemMmaOp
_X = gpu.DimensionEnum.X


def assign_roles(flow: ValueFlow, kernel: Operation, scope: Scope) -> None:
    """For a kernel whose consumer has been spread over the scope."""
    body, host = kernel.regions[0].block, Host(flow.launches, kernel)
    roles = next(op for op in body.ops if isinstance(op, SpecializeOp))
    buffers = _panelled_buffers(roles)
    for buffer in buffers:
        _fence_after_stores(buffer)
    b = builder_before(next(op for op in body.ops if isinstance(op, RingOp)))
    thread, cluster = Index(b, b.add(ThreadIdOp(_X)).result), _cluster(b, host)
    subgroup, lane = _uniform(b, thread // scope.lanes, scope), b.value(thread % scope.lanes)
    rings = [Ring(op, host, cluster) for op in list(body.ops) if isinstance(op, RingOp)]
    tensor_memory = TensorMemory(roles.consumer.block, subgroup, lane, scope.subgroups)
    tensor_maps = [each for ring in rings for each in ring.lower(lane, tensor_memory)]
    tensor_memory.lower()
    _finish_consumer(roles.consumer.block, subgroup, scope)
    tensor_maps += (op.tensor_map for op in roles.walk() if isinstance(op, TmaAsyncStoreOp))

    b = builder_before(roles)
    with b.only_if(b.equal(Index(b, thread.base), 0)):
        for ring in rings:
            ring.initialize(b, scope.subgroups)
        for each in dict.fromkeys(tensor_maps):
            b.add(TmaPrefetchOp(each))
        b.add(nvvm.FenceMBarrierInitOp())
    _meet(b, cluster)
    # A lone warpgroup can have all the registers that it can address, and needs no more help.
    warpgroups = scope.subgroups // WARPGROUP
    shares_registers = warpgroups > 1

    def consume() -> None:
        if shares_registers:
            b.add(
                nvvm.SetMaxRegisterOp(nvvm.RegisterAction.INCREASE, consumer_registers(warpgroups))
            )
        _move(roles.consumer.block, b)
        _leave(b, cluster)

    def produce() -> None:
        if shares_registers:
            b.add(nvvm.SetMaxRegisterOp(nvvm.RegisterAction.DECREASE, PRODUCER_REGISTERS))
        with (
            b.only_if(b.equal(Index(b, subgroup), scope.subgroups)),
            b.only_if(b.add(nvvm.ElectSyncOp()).pred),
        ):
            _move(roles.producer.block, b)
        _leave(b, cluster)

    b.branch(b.less(Index(b, subgroup), scope.subgroups), consume, produce)
    Rewriter.erase_op(roles)
    congruences = Congruences(flow)
    for buffer in buffers:
        stack_panels(body, buffer, congruences)
    subgroups = scope.subgroups + (WARPGROUP if shares_registers else 1)
    set_block_size(kernel, host.launches, subgroups * scope.lanes)


def _panelled_buffers(roles: SpecializeOp) -> list[SSAValue]:
    loaded = (op.target for op in roles.walk() if isinstance(op, LoadOp))
    multiplied = (x for op in roles.walk() if isinstance(op, _PRODUCTS) for x in (op.a, op.b))
    return [x for x in dict.fromkeys([*loaded, *multiplied]) if isinstance(x.type, MemRefType)]


def _fence_after_stores(buffer: SSAValue) -> None:
    """wgmma sees a thread's stores only if it fences them, before the barrier that follows."""
    users = [use.operation for use in buffer.uses]
    stores = [op for op in users if op.name in STORES]
    for block in {op.parent for op in users if isinstance(op, _PRODUCTS) and stores}:
        storing = [op for op in cast(Block, block).ops if any(map(op.is_ancestor, stores))]
        Rewriter.insert_op(nvvm.FenceProxyOp(), InsertPoint.after(storing[-1]))


def _cluster(b: KernelBuilder, host: Host) -> Cluster:
    sizes = {
        integer_constant(sizes[0]) if (sizes := launch_sizes(each)["clusters"]) else 1
        for each in host.launches
    }
    if sizes <= {1}:
        return Cluster(*b.values([1, 0]))
    size = b.value(2) if sizes == {2} else b.add(ClusterDimBlocksOp(_X)).result
    # Only a pair asks for its ranks, and this takes no division.
    return Cluster(size, b.value(Index(b, b.add(BlockIdOp(_X)).result) % 2))


def _uniform(b: KernelBuilder, number: Index, scope: Scope) -> SSAValue:
    """After a shuffle ptxas knows that the lanes agree, and uses its uniform registers."""
    word, lane, width = (
        b.pure(lambda x: arith.IndexCastOp(x, i32), number),
        *(b.constant(IntegerAttr(each, i32)) for each in (0, scope.lanes)),
    )
    shuffled = b.add(ShuffleOp(word, lane, width, ShuffleMode.IDX)).results[0]
    return b.add(arith.IndexCastOp(shuffled, IndexType())).result


def _finish_consumer(consumer: Block, subgroup: SSAValue, scope: Scope) -> None:
    for op in list(consumer.walk()):
        if isinstance(op, gpu.SubgroupIdOp):
            Rewriter.replace_op(op, [], [subgroup])
        elif isinstance(op, MmaWaitOp):
            Rewriter.replace_op(op, nvvm.WgmmaWaitGroupOp(op.pending.value.data))
    # The memory must last until TMA has read all that is to be stored.
    consumer.add_op(end := nvvm.CpAsyncBulkWaitGroupOp(0, read=True))
    lower_barriers(consumer, scope)
    lower_turns(consumer, subgroup, scope, end)


def _meet(b: KernelBuilder, cluster: Cluster) -> None:
    if cluster.is_lone:
        b.barrier()
    else:
        b.add(nvvm.ClusterArriveRelaxedOp())
        b.add(nvvm.ClusterWaitOp())


def _leave(b: KernelBuilder, cluster: Cluster) -> None:
    """A workgroup's barriers must outlive the other's last arrival."""
    if not cluster.is_lone:
        _meet(b, cluster)


def _move(block: Block, b: KernelBuilder) -> None:
    for op in list(block.ops):
        op.detach()
        b.add(op)
