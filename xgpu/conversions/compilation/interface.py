"""Lowers the kernels of a host function, and gathers what its callers must know of them."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import cast

from xdsl.dialects import gpu, llvm
from xdsl.dialects.builtin import (
    DenseArrayBase,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue, Use
from xdsl.passes import ModulePass

from xgpu.analysis.aliasing import MEMREFS, is_view
from xgpu.analysis.congruence import BUFFER_ALIGNMENT, stated_alignment
from xgpu.analysis.linalg.notes import Notes, notes_of
from xgpu.analysis.memory_effects import effects_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.compilation.entry import reachable
from xgpu.conversions.to_llvm import LoweringPipeline
from xgpu.conversions.to_llvm.types import WORKGROUP_SPACE, byte_size
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.argument_names import argument_name
from xgpu.dialects.gpu import ModuleOp as GPUModuleOp
from xgpu.dialects.gpu import known_block_size, known_cluster_size, known_grid_size
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.host.checking import check_host_code
from xgpu.host.parameters import is_tensor_map, kernel_parameters
from xgpu.host.program import Access, DeviceFunction, Program, host_ops
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.symbols import lookup_path, lookup_symbol, symbol_name

_WMMA_ACCESSES = ("gpu.subgroup_mma_load_matrix", "gpu.subgroup_mma_store_matrix", "nvvm.wmma")
_QUERIES = ("memref.dim", "memref.rank", "memref.prefetch")
_TENSOR_MAP_READERS = (
    *("nvgpu.tma.async.load", "nvgpu.tma.prefetch.descriptor", "nvgpu.tma.fence.descriptor"),
    "nvgpu.warpgroup.generate.descriptor",
)


def lower_program(
    module: ModuleOp,
    name: str,
    chip: Chip,
    lowering: LoweringPipeline,
    run: Callable[[ModulePass], None],
) -> Program:
    """For a function whose launches are outlined. `run` applies a pass to the module.

    Raises `LocatedError`.
    """
    function = cast(FuncOp, lookup_symbol(module, name))
    check_host_code(function, chip, lowering.index_bitwidth)
    launches = [op for op in host_ops(function) if isinstance(op, gpu.LaunchFuncOp)]
    _name_kernels_apart(module, launches)
    launch_of, flow = {op.kernel: op for op in launches}, ValueFlow(module)
    sources = {symbol: _kernel(op) for symbol, op in launch_of.items()}
    for symbol, kernel in sources.items():
        if isinstance(kernel, llvm.FuncOp):
            message = f"{symbol} is already lowered; compile the IR that it came from"
            raise LocatedError.at(launch_of[symbol], message)
    uses = {symbol: _accesses(op, launch_of[symbol], chip, flow) for symbol, op in sources.items()}
    notes = {symbol: notes_of(op) for symbol, op in sources.items()}
    if not any(isinstance(op, gpu.ModuleOp) for op in module.walk()):
        # A program with no kernel still has assembly, which is empty.
        module.body.block.add_op(GPUModuleOp(f"{name}_kernels", []))
    run(lowering)
    is_bare = lowering.kernel_bare_ptr_calling_convention
    kernels = {at: _described(op, uses[at], notes[at], is_bare) for at, op in launch_of.items()}
    names = tuple(str(argument_name(each)) for each in function.body.blocks[0].args)
    return Program(module, chip, function, names, kernels, lowering.index_bitwidth)


def _kernel(launch: gpu.LaunchFuncOp) -> Operation:
    return cast(Operation, lookup_path(launch, launch.kernel))


def _name_kernels_apart(module: ModuleOp, launches: Sequence[gpu.LaunchFuncOp]) -> None:
    """All `gpu.module`s become one file of assembly, in which a kernel is found by its name."""
    kernel_of = {launch: _kernel(launch) for launch in launches}
    kernels = dict.fromkeys(kernel_of.values())
    symbols = [op for each in module.ops if isinstance(each, gpu.ModuleOp) for op in each.body.ops]
    known = set(map(symbol_name, symbols))
    taken, suffixes = {symbol_name(op) for op in symbols if op not in kernels}, count(1)
    for kernel in kernels:
        if (name := symbol_name(kernel)) in taken:
            name = next(each for n in suffixes if (each := f"{name}_{n}") not in known)
            holder = kernel.properties if "sym_name" in kernel.properties else kernel.attributes
            holder["sym_name"] = StringAttr(name)
        taken.add(name)
    for launch, kernel in kernel_of.items():
        launch.kernel = SymbolRefAttr(launch.kernel.root_reference, [str(symbol_name(kernel))])


def _accesses(
    kernel: Operation, launch: gpu.LaunchFuncOp, chip: Chip, flow: ValueFlow
) -> list[Access]:
    ops = (op for symbol in reachable([kernel]) for op in symbol.walk())
    has_wmma = chip.vendor is Vendor.NVIDIA and any(
        op.name.startswith(_WMMA_ACCESSES) for op in ops
    )
    least = BUFFER_ALIGNMENT if has_wmma else WIDEST_ACCESS
    inputs = cast(gpu.FuncOp, kernel).function_type.inputs
    arguments = kernel.regions[0].blocks[0].args[: len(inputs)]
    promised = (stated_alignment(each) or least for each in launch.kernelOperands)
    return [_access(*pair, flow) for pair in zip(arguments, promised, strict=True)]


def _access(argument: SSAValue, alignment: int, flow: ValueFlow) -> Access:
    """Follows every view of the argument. An op that is not known to read it may write it."""
    is_buffer = isinstance(argument.type, MemRefType) or is_tensor_map(argument.type)
    aliases = [argument] if is_buffer else []
    seen, is_written = set[object](aliases), False
    for use in (use for alias in aliases for use in alias.uses):
        op = use.operation
        alignment = max(alignment, alignment_of(op) or 1)
        views = (x for x in op.results if op.name == "arith.select" or is_view(x))
        receivers = [view for view in views if isinstance(view.type, MEMREFS)]
        if (junction := flow.junction_fed_by(use)) is None:
            is_written |= not receivers and _may_write(use)
        elif junction not in seen:
            seen.add(junction)
            receivers = junction.received
        aliases += [each for each in receivers if each not in seen]
        seen.update(receivers)
    return Access(is_written, alignment)


def _may_write(use: Use) -> bool:
    """An op with no known effect on the buffer may hand it on, as a pointer for one."""
    buffer = use.operation.operands[use.index]
    if is_tensor_map(buffer.type):
        return use.operation.name not in _TENSOR_MAP_READERS
    effects = [each for each in effects_of(use.operation) if each.buffer is buffer]
    return any(each.writes for each in effects) or not (effects or use.operation.name in _QUERIES)


def _declared_cluster(kernel: Operation) -> tuple[int, ...] | None:
    if isinstance(sizes := kernel.attributes.get("nvvm.cluster_dim"), DenseArrayBase):
        return (*map(int, sizes.get_values()), 1, 1)[:3]
    return known_cluster_size(kernel)


def _described(
    launch: gpu.LaunchFuncOp, accesses: Sequence[Access], notes: Notes, bare_pointers: bool
) -> DeviceFunction:
    kernel = _kernel(launch)
    shared_bytes = sum(
        byte_size(each.global_type)
        for each in reachable([kernel])
        if isinstance(each, llvm.GlobalOp) and each.addr_space.value.data == WORKGROUP_SPACE
    )
    sizes = known_grid_size(kernel), known_block_size(kernel), _declared_cluster(kernel)
    name, parameters = (
        str(symbol_name(kernel)),
        kernel_parameters(launch.kernelOperands.types, bare_pointers),
    )
    return DeviceFunction(kernel, name, tuple(accesses), parameters, shared_bytes, *sizes, notes)
