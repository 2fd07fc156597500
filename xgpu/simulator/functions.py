"""Finds functions, calls them, and launches them over a grid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import FunctionType, MemRefType, SymbolRefAttr
from xdsl.ir import Attribute, BlockArgument, Operation, Region, SSAValue

from xgpu.dialects.gpu import is_kernel, known_block_size, known_grid_size
from xgpu.dialects.gpu.dispatch import dispatch_block_size
from xgpu.simulator.attributes import attribute, integers
from xgpu.simulator.errors import Fault, SimulationError
from xgpu.simulator.forecast import Loop
from xgpu.simulator.limits import MAX_CALL_DEPTH, MAX_CLUSTER_WORKGROUPS, MAX_WORKGROUP_THREADS
from xgpu.simulator.machine import Machine, machine_of
from xgpu.simulator.memory import allocate
from xgpu.simulator.memrefs import Layout, MemRef
from xgpu.simulator.registry import find_model
from xgpu.simulator.scheduler import schedule
from xgpu.simulator.spaces import Space
from xgpu.simulator.symbols import lookup
from xgpu.simulator.threads import Dim3, Launch, Threads
from xgpu.simulator.timeline import Timeline
from xgpu.simulator.values import Value
from xgpu.simulator.waits import Suspension
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.symbols import is_private_symbol, symbol_path

_THREADS_IN_BATCH = 8192
_WORKGROUPS_IN_BATCH = 64


@dataclass(frozen=True)
class Function:
    """An op with a name, a function type and a body."""

    op: Operation

    @property
    def name(self) -> str:
        return attribute(self.op, "sym_name").data

    @property
    def path(self) -> str:
        return symbol_path(self.op)

    @property
    def body(self) -> Region:
        return self.op.regions[0]

    @property
    def parameters(self) -> Sequence[BlockArgument]:
        return self.body.blocks[0].args[: len(attribute(self.op, "function_type").inputs)]

    @property
    def parameter_values(self) -> Sequence[SSAValue]:
        """What the body knows each parameter as."""
        return self.parameters

    @property
    def result_types(self) -> Sequence[Attribute]:
        signature = attribute(self.op, "function_type")
        if isinstance(signature, FunctionType):
            return signature.outputs.data
        return () if signature.output.name == "llvm.void" else (signature.output,)

    @property
    def is_kernel(self) -> bool:
        return is_kernel(self.op) or not {"nvvm.kernel", "rocdl.kernel"}.isdisjoint(
            self.op.attributes
        )

    @property
    def is_private(self) -> bool:
        return is_private_symbol(self.op)

    def known_size(self, what: str) -> Dim3 | None:
        """The "block" or "grid" size that the function declares."""
        size = (known_block_size if what == "block" else known_grid_size)(self.op)
        if size is None and what == "block" and (intended := dispatch_block_size(self.op)):
            # Until a dispatch is distributed, one thread does all of its work.
            size = intended if any(op.name == "gpu.thread_id" for op in self.all_ops()) else None
        return None if size is None else (size[0], size[1], size[2])

    @property
    def cluster(self) -> Dim3 | None:
        """The workgroups in a cluster, if the function declares them."""
        for name in ("known_cluster_size", "gpu.known_cluster_size", "nvvm.cluster_dim"):
            if (size := attribute(self.op, name)) is not None:
                x, y, z = (*integers(size), 1, 1)[:3]
                return x, y, z
        return None

    def call(self, threads: Threads, arguments: Sequence[Value]) -> Sequence[Value]:
        depth = threads.state.get("call depth", 0)
        if depth == MAX_CALL_DEPTH:
            raise threads.fault(f"nests calls more than {MAX_CALL_DEPTH} deep")
        caller = threads.values
        threads.values, threads.state["call depth"] = {}, depth + 1
        try:
            if not threads.frames:
                return run_with_attributions(threads, self.op, arguments)
            threads.values.update(threads.frames.pop())
            return threads.run(self.body)
        except Suspension as stop:
            stop.frames.append(threads.values)
            raise
        finally:
            threads.values, threads.state["call depth"] = caller, depth

    def all_ops(self) -> Iterator[Operation]:
        """The ops of the function, of what it calls, and of the kernels it launches."""
        return self._reach(("callee", "kernel"))

    def reachable_ops(self) -> Iterator[Operation]:
        """The ops that the function's own threads may run."""
        return self._reach(("callee",))

    def _reach(self, references: Sequence[str]) -> Iterator[Operation]:
        seen, regions = {self.op}, [self.body]
        for region in regions:
            for op in (op for block in region.blocks for op in block.ops):
                yield op
                if op.name != "gpu.launch" or "kernel" in references:
                    regions.extend(op.regions)
                for name in (attribute(op, reference) for reference in references):
                    callee = lookup(op, name) if isinstance(name, SymbolRefAttr) else None
                    if callee is not None and callee not in seen:
                        seen.add(callee)
                        regions.extend(callee.regions)


def functions_in(module: Operation) -> list[Function]:
    """Those with a body, nested modules included."""
    found: list[Function] = []
    for op in (op for region in module.regions for block in region.blocks for op in block.ops):
        if attribute(op, "function_type") is None:
            found.extend(functions_in(op))
        elif has_body(op):
            found.append(Function(op))
    return found


def has_body(op: Operation) -> bool:
    return any(block.first_op is not None for region in op.regions for block in region.blocks)


def run_with_attributions(
    threads: Threads, op: Operation, arguments: Sequence[Value]
) -> Sequence[Value]:
    """Runs the op's body, whose remaining arguments are workgroup and private buffers."""
    count = attribute(op, "workgroup_attributions")
    in_workgroup = 0 if count is None else count.value.data
    buffers = [
        _attribution(threads, argument, Space.WORKGROUP if n < in_workgroup else Space.PRIVATE)
        for n, argument in enumerate(op.regions[0].blocks[0].args[len(arguments) :])
    ]
    if (launch := machine_of(threads).loops[-1]).values is None:
        launch.values = threads.values
    if threads.shares_global_memory:
        threads.timeline.begin(op, arguments, threads.values)
    if threads.clocks is None and threads.lane.size > 1 and _needs_scheduler(threads, op):
        return schedule(threads, op.regions[0], [*arguments, *buffers])
    return threads.run(op.regions[0], [*arguments, *buffers])


def _needs_scheduler(threads: Threads, kernel: Operation) -> bool:
    if machine_of(threads).unchecked:
        return True
    if kernel not in (waits := machine_of(threads).prepared.waits):
        models = filter(None, map(find_model, Function(kernel).reachable_ops()))
        waits[kernel] = any(model.waits for model in models)
    return waits[kernel]


def _attribution(threads: Threads, argument: BlockArgument, space: Space) -> MemRef:
    memref_type = argument.type
    assert isinstance(memref_type, MemRefType)
    if not memref_type.has_static_shape():
        raise SimulationError.at(threads.op, f"the attribution {memref_type} has no static shape")
    layout = Layout.of(memref_type, memref_type.get_shape())
    return layout.over(allocate(threads, layout.size, space))


def run_grid(
    machine: Machine, launch: Launch, op: Operation, body: Callable[[Threads], Sequence[Value]]
) -> Sequence[Value]:
    """Runs the body for each batch of workgroups, and returns what the first batch does."""
    if min(*launch.grid, *launch.block) < 1 or prod(launch.block) > MAX_WORKGROUP_THREADS:
        raise Fault.at(
            op,
            f"'{op_name(op)}' op cannot launch a grid of {launch.grid} blocks of {launch.block}: "
            f"sizes are positive, and a block has at most {MAX_WORKGROUP_THREADS} threads",
        )
    workgroups, cluster = prod(launch.grid), prod(launch.cluster)
    is_valid = min(launch.cluster) > 0 and cluster <= MAX_CLUSTER_WORKGROUPS
    if not is_valid or prod(launch.clusters) * cluster != workgroups:
        raise Fault.at(
            op,
            f"'{op_name(op)}' op cannot launch a grid of {launch.grid} in clusters of "
            f"{launch.cluster}: they divide it, and have at most {MAX_CLUSTER_WORKGROUPS} blocks",
        )
    batch = min(_WORKGROUPS_IN_BATCH, _THREADS_IN_BATCH // prod(launch.block))
    batch = max(batch - batch % cluster, cluster)
    batches = -(-workgroups // batch)
    if batches > machine.max_steps:
        message = f"a grid of {launch.grid} is past the limit of {machine.max_steps} steps"
        raise Fault.at(op, message)
    results: Sequence[Value] = ()
    timeline = Timeline()
    machine.loops.append(loop := Loop(op, None, batches, machine.steps))
    for loop.done, start in enumerate(range(0, workgroups, batch)):
        numbers = range(start, min(start + batch, workgroups))
        outcome = body(Threads(machine, launch, numbers, op, timeline))
        results = results or outcome
    machine.loops.pop()
    return results
