"""The function that checks the sizes, allocates the results and launches the kernel."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import cast

from xdsl.dialects import cf, func, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, SymbolRefAttr
from xdsl.ir import Block, Region, SSAValue

from xgpu.analysis.fusion import FusedContraction, Parameter, Source
from xgpu.conversions.linalg_to_gpu.grid import tile_counts
from xgpu.dialects import gpu
from xgpu.host.program import as_memref
from xgpu.transforms.dead_code import erase_dead_code
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.planning import Plan
from xgpu.xdsl_extras.diagnostics import LocatedError


def host_parameters(fused: FusedContraction) -> list[Parameter]:
    """The function's own arguments, or a dispatch's bindings and then its push constants."""
    own = [each for each in fused.parameters if each.source is Source.ARGUMENT]
    rest = [x for x in fused.parameters if x.source in (Source.BINDING, Source.PUSH_CONSTANT)]
    return sorted(own, key=lambda each: each.position) + rest


def entry_block(parameters: Sequence[Parameter]) -> Block:
    block = Block(arg_types=[each.type for each in parameters])
    for argument, parameter in zip(block.args, parameters, strict=True):
        argument.name_hint = parameter.origin and parameter.origin.name_hint
    return block


def host_function(
    name: str, fused: FusedContraction, plan: Plan, kernel: SymbolRefAttr
) -> func.FuncOp:
    parameters = host_parameters(fused)
    b = KernelBuilder(entry := entry_block(parameters))
    values: dict[Parameter, SSAValue] = dict(zip(parameters, entry.args, strict=True))
    extents = _checked_extents(b, fused, values)
    for access, _ in fused.stores:
        if access.buffer not in values:
            dims = zip(access.loops, access.type.get_shape(), strict=True)
            loops = [loop for loop, size in dims if size == DYNAMIC_INDEX]
            if None in loops:
                raise LocatedError.at(fused.op, f"no input tells the shape of {access.buffer}")
            sizes = b.values([extents[cast(int, loop)] for loop in loops])
            values[access.buffer] = b.add(memref.AllocOp(sizes, [], access.type)).memref

    count = cast(Number, prod(tile_counts(fused, extents, plan.tile).values()))
    with b.only_if(None if isinstance(count, int) and count else b.less(0, count)):
        grid, block = b.values([count, 1, 1]), b.values(plan.block)
        operands = [values[each] for each in fused.parameters]
        b.add(gpu.LaunchFuncOp(kernel, grid, block, kernelOperands=operands))

    types = [as_memref(type) for type in fused.function.function_type.outputs]
    results = [
        values[each] if each.type == type else b.add(memref.CastOp.get(values[each], type)).dest
        for each, type in zip(fused.results, cast(list[MemRefType], types), strict=True)
    ]
    b.add(func.ReturnOp(*results))
    host = func.FuncOp(name, (entry.arg_types, types), Region(entry), fused.function.sym_visibility)
    erase_dead_code(host)
    return host


def _checked_extents(
    b: KernelBuilder, fused: FusedContraction, arguments: Mapping[Parameter, SSAValue]
) -> list[Number]:
    """Of each loop. The first dimension along it tells, and the others are asserted to agree."""
    known: dict[int, tuple[Number, str]] = {
        loop: (extent, str(extent))
        for loop, extent in enumerate(fused.extents)
        if extent is not None
    }
    for access in dict.fromkeys(each for each in fused.accesses() if each.buffer in arguments):
        for dim, (loop, static) in enumerate(
            zip(access.loops, access.type.get_shape(), strict=True)
        ):
            if static > 0 or (static == 0 and loop is not None):
                continue
            size = Index(b, b.pure(memref.DimOp, arguments[access.buffer], dim))
            place = f"dimension {dim} of {access.buffer}"
            if loop is None:
                message = f"{place} is empty, but its first element is read"
                b.add(cf.AssertOp(b.less(0, size), message))
            elif (first := known.setdefault(loop, (size, place)))[0] != size:
                b.add(cf.AssertOp(b.equal(size, first[0]), f"{place} must equal {first[1]}"))
    return [known[loop][0] for loop in range(len(fused.extents))]
