"""Moves the body of each `gpu.launch` into a kernel of its own."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import builtin, gpu, memref
from xdsl.dialects.builtin import SymbolRefAttr, UnitAttr
from xdsl.ir import Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.dialects.gpu import (
    CONTAINER_MODULE,
    BlockDimOp,
    BlockIdOp,
    ClusterDimBlocksOp,
    ClusterIdOp,
    FuncOp,
    GridDimOp,
    LaunchFuncOp,
    ModuleOp,
    ReturnOp,
    ThreadIdOp,
    is_workgroup_memory,
    launch_sizes,
    private_attributions,
    workgroup_attributions,
)
from xgpu.transforms.sinking import captured_values, sink_device_buffers
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.garbage import collector_paused
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.symbols import SymbolNames, references_of, symbol_name, symbols_in

__all__ = ["GPUKernelOutliningPass"]

# What stands for each three arguments of a launch's body.
_ID_OPS = (BlockIdOp, ThreadIdOp, GridDimOp, BlockDimOp)
_CLUSTER_ID_OPS = (ClusterIdOp, ClusterDimBlocksOp)


@dataclass(frozen=True)
class GPUKernelOutliningPass(ModulePass):
    """Turns each `gpu.launch` into a `gpu.launch_func` of a kernel in a new `gpu.module`.

    The values that the body takes from outside become the kernel's arguments, and the functions
    and globals that it names are copied beside it. A writable global that other code also uses is
    an error, because the kernel would write to a copy. Workgroup and private memory that the host
    allocates for a launch becomes the kernel's own.
    """

    name = "gpu-kernel-outlining"

    @collector_paused()
    def apply(self, ctx: Context, op: builtin.ModuleOp) -> None:
        ops = list(op.walk())
        if any(isinstance(inner, gpu.LaunchOp) for inner in ops):
            sink_device_buffers(op)
            for module in (inner for inner in ops if isinstance(inner, builtin.ModuleOp)):
                _Outliner(module).outline_all()


class _Outliner:
    def __init__(self, module: builtin.ModuleOp):
        self._module = module
        self._symbols = symbols_in(module)
        self._uses = Counter(_references(module))
        self._names = SymbolNames()
        self._copied: set[tuple[Operation, str]] = set()

    def outline_all(self) -> None:
        hosts = [op for op in self._module.ops if not isinstance(op, builtin.ModuleOp)]
        launches = {
            host: [op for op in host.walk() if isinstance(op, gpu.LaunchOp)] for host in hosts
        }
        needs = {
            launch: self._needed_symbols(launch) for group in launches.values() for launch in group
        }
        for host, group in launches.items():
            position = InsertPoint.after(host)
            for launch in group:
                self._outline(
                    launch, f"{symbol_name(host) or 'main'}_kernel", needs[launch], position
                )
                self._module.attributes[CONTAINER_MODULE] = UnitAttr()

    def _outline(
        self, launch: gpu.LaunchOp, default_name: str, needs: Sequence[str], position: InsertPoint
    ) -> None:
        name = _requested_name(launch, "function") or default_name
        container = self._container(launch, name, position)
        captured = captured_values(launch)
        kernel = _kernel(launch, self._names.claim(container, name), captured)
        container.body.block.add_op(kernel)
        for symbol in needs:
            self._copy(symbol, container, launch)
        sizes = launch_sizes(launch)
        call = LaunchFuncOp(
            SymbolRefAttr(container.sym_name, [kernel.sym_name]),
            sizes["blocks"],
            sizes["threads"],
            sizes["clusters"] or None,
            captured,
            launch.asyncToken is not None,
            launch.asyncDependencies,
            launch.dynamicSharedMemorySize,
        )
        _replace(launch, call)

    def _container(self, launch: gpu.LaunchOp, name: str, position: InsertPoint) -> gpu.ModuleOp:
        requested = _requested_name(launch, "module")
        if requested and isinstance(existing := self._symbols.get(requested), gpu.ModuleOp):
            return existing
        container = ModuleOp(self._names.claim(self._module, requested or name), [])
        inherit_span(container, launch)
        Rewriter.insert_op(container, position)
        self._symbols[container.sym_name.data] = container
        return container

    def _copy(self, symbol: str, container: gpu.ModuleOp, launch: gpu.LaunchOp) -> None:
        if (container, symbol) in self._copied:
            return
        if self._names.claim(container, symbol) != symbol:
            message = f"cannot outline: @{container.sym_name.data} already has another @{symbol}"
            raise LocatedError.at(launch, message)
        self._copied.add((container, symbol))
        original = self._symbols[symbol]
        container.body.block.add_op(original.clone())

    def _needed_symbols(self, launch: gpu.LaunchOp) -> list[str]:
        direct = list(_references(launch.body))
        needed = self._reachable(direct)
        own_uses = Counter(direct)
        for name in needed:
            own_uses.update(_references(self._symbols[name]))
        for name in self._reachable(name for name in needed if self._uses[name] > own_uses[name]):
            if _is_writable_global(self._symbols[name]):
                raise LocatedError.at(
                    launch,
                    f"cannot outline: the kernel would get its own copy of @{name}, which other "
                    "code also uses; move its 'memref.get_global' out of the launch",
                )
        return needed

    def _reachable(self, roots: Iterable[str]) -> list[str]:
        found: dict[str, None] = {}
        pending = list(roots)
        for name in pending:
            if name in self._symbols and name not in found:
                found[name] = None
                pending += _references(self._symbols[name])
        return list(found)


def _requested_name(launch: gpu.LaunchOp, key: str) -> str | None:
    name = launch.properties.get(key)
    return name.root_reference.data if isinstance(name, SymbolRefAttr) else None


def _references(root: Operation | Region) -> Iterator[str]:
    return (name.root_reference.data for op in root.walk() for name in references_of(op))


def _is_writable_global(op: Operation) -> bool:
    """Workgroup memory does not count, since it lasts only as long as one block."""
    return (
        isinstance(op, memref.GlobalOp) and op.constant is None and not is_workgroup_memory(op.type)
    )


def _constant_sizes(sizes: Sequence[SSAValue]) -> list[int] | None:
    numbers = [integer_constant(size) or 0 for size in sizes]
    return numbers if all(0 < number < 2**31 for number in numbers) else None


def _kernel(launch: gpu.LaunchOp, name: str, captured: Sequence[SSAValue]) -> FuncOp:
    """A kernel that takes over the launch's body."""
    sizes = launch_sizes(launch)
    kernel = FuncOp(
        name,
        ([value.type for value in captured], []),
        kernel=True,
        known_block_size=_constant_sizes(sizes["threads"]),
        known_grid_size=_constant_sizes(sizes["blocks"]),
        workgroup=[buffer.type for buffer in workgroup_attributions(launch)],
        private=[buffer.type for buffer in private_attributions(launch)],
    )
    inherit_span(kernel, launch)
    marks = launch.attributes.items()
    kernel.attributes |= {key: x for key, x in marks if key.startswith(("xgpu.", "nvvm."))}
    entry = kernel.body.block
    inputs = dict(zip(captured, entry.args, strict=False))
    for value, argument in inputs.items():
        argument.name_hint = value.name_hint
    for op in launch.body.walk():
        op.operands = [inputs.get(value, value) for value in op.operands]

    id_ops = _ID_OPS + (_CLUSTER_ID_OPS if sizes["clusters"] else ())
    ids = [id_op(dimension) for id_op in id_ops for dimension in gpu.DimensionEnum]
    entry.add_ops(ids)
    arguments = [*(op.result for op in ids), *entry.args[len(captured) :]]
    Rewriter.inline_block(launch.body.blocks[0], InsertPoint.at_end(entry), arguments)
    launch.body.move_blocks(kernel.body)
    for block in kernel.body.blocks:
        if isinstance(block.last_op, gpu.TerminatorOp):
            _replace(block.last_op, ReturnOp())
    return kernel


def _replace(old: Operation, new: Operation) -> None:
    inherit_span(new, old)
    Rewriter.replace_op(old, new)
