"""The gpu dialect's ids, barriers and launches."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import Block, Operation

from xgpu.simulator.attributes import attribute, operand_groups
from xgpu.simulator.conventions import LoweredFunction
from xgpu.simulator.functions import Function, has_body, run_grid, run_with_attributions
from xgpu.simulator.limits import MULTIPROCESSORS
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memory import dynamic_shared_buffer
from xgpu.simulator.memrefs import MemRef, agreed_sizes
from xgpu.simulator.ops.barriers import workgroup_barrier
from xgpu.simulator.ops.memref import copy
from xgpu.simulator.registry import ANY_SUBGROUP, Prepare, Step, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.symbols import lookup
from xgpu.simulator.threads import Launch, Threads, first_where
from xgpu.simulator.values import Array, Index, Value, as_index, from_index
from xgpu.xdsl_extras.refusals import Unsupported

IDS: dict[str, Callable[[Threads, int], Index]] = {
    "gpu.block_id": Threads.block_id,
    "gpu.thread_id": Threads.thread_id,
    "gpu.grid_dim": lambda threads, dim: threads.launch.grid[dim],
    "gpu.block_dim": lambda threads, dim: threads.launch.block[dim],
    "gpu.global_id": lambda threads, dim: (
        threads.block_id(dim) * threads.launch.block[dim] + threads.thread_id(dim)
    ),
    "gpu.cluster_id": lambda threads, dim: threads.launch.cluster_id(threads.workgroup, dim),
    "gpu.cluster_dim": lambda threads, dim: threads.launch.clusters[dim],
    "gpu.cluster_block_id": lambda threads, dim: threads.launch.id_in_cluster(
        threads.workgroup, dim
    ),
    "gpu.cluster_dim_blocks": lambda threads, dim: threads.launch.cluster[dim],
    "gpu.lane_id": lambda threads, _: threads.lane,
    "gpu.subgroup_id": lambda threads, _: threads.subgroup,
    "gpu.num_subgroups": lambda threads, _: threads.launch.subgroups,
    "gpu.subgroup_size": lambda threads, _: threads.launch.subgroup_size,
}


def dimension_of(op: Operation) -> int:
    attr = attribute(op, "dimension")
    return 0 if attr is None else "xyz".index(attr.data.value)


def _promised_range(op: Operation) -> tuple[int, int] | None:
    """From LLVM's `range`, or from `upper_bound`, which a size may reach but an id may not."""
    if (bounds := attribute(op, "range")) is not None:
        return bounds.lower.value.data, bounds.upper.value.data % 2**32
    if (bound := attribute(op, "upper_bound")) is not None:
        return 0, bound.value.data + (not op.name.endswith("_id"))
    return None


def register_reader(name: str, dimension: int = 0) -> Prepare:
    """For an op that reads one of the `IDS`."""

    def prepare(op: Operation) -> Step:
        read, dtype, bounds = IDS[name], scalar_of(op.results[0]).dtype, _promised_range(op)

        def read_register(threads: Threads) -> Array:
            x = from_index(read(threads, dimension))
            if bounds and (outside := threads.active((x < bounds[0]) | (x >= bounds[1]))).any():
                promise = f"it promises {bounds[0]} to {bounds[1] - 1}"
                raise threads.fault(f"gives {first_where(x, outside)}, but {promise}", outside)
            return x.astype(dtype, copy=False)

        return read_register

    return prepare


@model(*IDS, lanes=ANY_SUBGROUP)
def _id(op: Operation) -> Step:
    return register_reader(op.name, dimension_of(op))(op)


step("gpu.barrier", lanes=ANY_SUBGROUP)(workgroup_barrier)


@step("gpu.wait", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device")
def _nothing(*_: Value) -> None:
    """Host and device share one memory, and every launch has finished when it returns."""


@step("hopper.multiprocessor_count")
def _multiprocessor_count(_: Threads) -> Array:
    return from_index(MULTIPROCESSORS)


@step("gpu.memcpy")
def _memcpy(threads: Threads, *operands: MemRef) -> None:
    *_, target, source = operands
    copy(threads, source, target)


@step("gpu.memset")
def _memset(threads: Threads, *operands: Value) -> None:
    *_, target, value = operands
    target.store(threads, target.block(target.shape(threads)) + target.offset, value)


@step("gpu.dynamic_shared_memory", lanes=ANY_SUBGROUP)
def dynamic_shared_memory(threads: Threads) -> MemRef:
    buffer = dynamic_shared_buffer(threads)
    return MemRef(buffer, np.dtype(np.int8), 0, (buffer.size,), (1,))


def _launch_reader(op: Operation, kernel: Function) -> Callable[[Threads, Sequence[Array]], Launch]:
    groups, declared = operand_groups(op), kernel.cluster

    def read(host: Threads, operands: Sequence[Array]) -> Launch:
        if host.shape != (1, 1, 1):
            raise Unsupported("the simulator launches kernels only from a host function")
        numbers = [*operands[groups[1].start : groups[6].stop], *operands[groups[10]]]
        gx, gy, gz, bx, by, bz, *shared = agreed_sizes(host, [as_index(n) for n in numbers])
        given = agreed_sizes(
            host, [as_index(n) for n in operands[groups[7].start : groups[9].stop]]
        )
        if given and declared not in (None, given):
            raise host.fault(f"has clusters of {given}, but the kernel declares {declared}")
        x, y, z = given or declared or (1, 1, 1)
        lanes = machine_of(host).subgroup_size
        return Launch((gx, gy, gz), (bx, by, bz), lanes, True, sum(shared), (x, y, z))

    return read


@model("gpu.launch")
def _launch(op: Operation) -> Step:
    read = _launch_reader(op, Function(op))
    names = ["gpu.block_id", "gpu.thread_id", "gpu.grid_dim", "gpu.block_dim"]
    if (cluster := operand_groups(op)[7]).start != cluster.stop:
        names += ["gpu.cluster_id", "gpu.cluster_dim_blocks"]

    def launch(host: Threads, *operands: Array) -> None:
        def body(threads: Threads) -> Sequence[Value]:
            threads.values = dict(host.values)
            ids = [from_index(IDS[name](threads, dim)) for name in names for dim in range(3)]
            return run_with_attributions(threads, op, ids)

        run_grid(machine_of(host), read(host, operands), op, body)

    return launch


@model("gpu.launch_func")
def _launch_func(op: Operation) -> Step:
    if (callee := lookup(op, attribute(op, "kernel"))) is None or not has_body(callee):
        raise Unsupported(f"the simulator cannot find the body of {attribute(op, 'kernel')}")
    kernel = Function(callee)
    read, arguments = _launch_reader(op, kernel), operand_groups(op)[11]
    if callee.name == "llvm.func":
        parameters = Block(arg_types=op.operand_types[arguments]).args
        if (kernel := LoweredFunction.of(kernel, parameters, ())) is None:
            raise Unsupported(f"the operands do not fit {attribute(op, 'kernel')}")

    def launch_func(host: Threads, *operands: Value) -> None:
        launch = read(host, operands)
        for what, size in (("grid", launch.grid), ("block", launch.block)):
            if (known := kernel.known_size(what)) not in (None, size):
                raise host.fault(f"has a {what} of {size}, but the kernel declares {known}")
        run_grid(
            machine_of(host), launch, op, lambda threads: kernel.call(threads, operands[arguments])
        )

    return launch_func
