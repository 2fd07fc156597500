"""Puts a kernel, and a host function that launches it, in the place of a function."""

from collections.abc import Sequence
from math import prod

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, TensorType, UnitAttr
from xdsl.dialects.gpu import DimensionEnum
from xdsl.ir import Attribute, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.fusion import FusedContraction
from xgpu.conversions.linalg_to_gpu.buffers import Buffers
from xgpu.conversions.linalg_to_gpu.grid import slid_inside, tile_counts, tile_origin
from xgpu.conversions.linalg_to_gpu.host import entry_block, host_function
from xgpu.conversions.linalg_to_gpu.reduction import ReductionBody
from xgpu.conversions.linalg_to_gpu.tiled import TiledBody
from xgpu.conversions.linalg_to_gpu.workgroup import Workgroup
from xgpu.dialects import gpu
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.tiling import Tiling
from xgpu.transforms.dead_code import erase_dead_code
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.planning import Plan
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.symbols import SymbolNames


def replace_functions(
    module: ModuleOp, planned: Sequence[tuple[FusedContraction, Plan]], chip: Chip
) -> None:
    """A dispatch takes the `hal.executable` around it along."""
    holders = {fused.function: _holder(module, fused.function) for fused, _ in planned}
    for holder in holders.values():
        for op in holder.walk():
            if isinstance(op, func.FuncOp) and op not in holders:
                cause = "it has no contraction, and its executable gives way to kernels"
                raise LocatedError.at(op, f"cannot keep this function: {cause}")
    for fused, _ in planned:
        _check_callers(module, fused)
    names = SymbolNames()
    for fused, plan in planned:
        holder = holders[fused.function]
        name = fused.function.sym_name.data
        host_name = name if holder is fused.function else names.claim(module, name)
        kernel = _kernel(fused, plan, chip)
        container = gpu.ModuleOp(names.claim(module, f"{name}_module"), [kernel], _targets(chip))
        host = host_function(host_name, fused, plan, SymbolRefAttr(container.sym_name.data, [name]))
        for op in (container, host):
            inherit_span(op, fused.op)
            Rewriter.insert_op(op, InsertPoint.before(holder))
        erase_dead_code(kernel)
    for holder in set(holders.values()):
        Rewriter.erase_op(holder)
    module.attributes = {k: v for k, v in module.attributes.items() if not k.startswith("hal.")}
    module.attributes[gpu.CONTAINER_MODULE] = UnitAttr()


def _holder(module: ModuleOp, op: Operation) -> Operation:
    """The op directly in the module that is, or holds, this one."""
    while (parent := op.parent_op()) is not None and parent is not module:
        op = parent
    return op


def _targets(chip: Chip) -> list[Attribute]:
    """A module without a target is taken to have subgroups of 32."""
    if chip.vendor is Vendor.NVIDIA:
        return []
    from xgpu.dialects.rocdl import ROCDLTargetAttr

    return [ROCDLTargetAttr.for_chip(chip.name)]


def _check_callers(module: ModuleOp, fused: FusedContraction) -> None:
    old = fused.function.function_type
    if not any(isinstance(type, TensorType) for type in (*old.inputs, *old.outputs)):
        return
    for op in module.walk():
        if isinstance(op, func.CallOp) and op.callee.root_reference == fused.function.sym_name:
            cause = "becomes a kernel launch, with a memref in the place of each tensor"
            raise LocatedError.at(op, f"cannot keep this call: {op.callee} {cause}")


def _kernel(fused: FusedContraction, plan: Plan, chip: Chip) -> gpu.FuncOp:
    b = KernelBuilder(entry := entry_block(fused.parameters))
    buffers = Buffers.of(b, fused, entry.args, plan.tile)
    counts = tile_counts(fused, buffers.extents, plan.tile)
    if 0 not in counts.values():
        position = Index(b, b.add(gpu.BlockIdOp(DimensionEnum.X)).result)
        origin = tile_origin(b, fused, position, counts, plan.tile)
        if isinstance(plan.schedule, Tiling):
            buffers, origin = slid_inside(buffers, origin, plan.tile)
        workgroup = Workgroup(b, fused, chip, buffers, origin, _thread(b, plan), prod(plan.block))
        if isinstance(plan.schedule, Tiling):
            TiledBody(workgroup, plan.schedule).build()
        else:
            ReductionBody(workgroup, plan.schedule, plan.tile).build()
    b.add(gpu.ReturnOp())
    name, type = fused.function.sym_name.data, (entry.arg_types, [])
    return gpu.FuncOp(name, type, Region(entry), kernel=True, known_block_size=plan.block)


def _thread(b: KernelBuilder, plan: Plan) -> Number:
    number: Number = 0
    for dimension, size in reversed(list(zip(DimensionEnum, plan.block, strict=True))):
        if size > 1:
            number = number * size + Index(b, b.add(gpu.ThreadIdOp(dimension)).result)
    return number
