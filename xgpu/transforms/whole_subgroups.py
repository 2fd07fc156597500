"""Makes sure that code which needs all the lanes of a subgroup, or some number of them, gets that.

The lowerings call this, since only they know how many lanes a subgroup has.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, cf, gpu
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from xgpu.analysis.launches import BlockSize, Launches, is_whole_subgroups, launched
from xgpu.dialects.chip_targets import marked_subgroup_size
from xgpu.dialects.gpu import BlockDimOp, is_kernel, known_block_size
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span

_MATRIX_OPS = (
    *("gpu.subgroup_mma_", "nvgpu.mma.", "nvgpu.ldmatrix"),
    *("nvvm.wmma.", "nvvm.mma.", "nvvm.ldmatrix", "rocdl.mfma.", "rocdl.wmma."),
    *("nvgpu.warpgroup.mma", "hopper.wgmma", "hopper.stmatrix", "nvvm.wgmma.", "nvvm.stmatrix"),
    *("nvvm.tcgen05.", "amdgpu.mfma", "amdgpu.wmma"),
)
_VENDORS_KERNELS = ("nvvm.kernel", "rocdl.kernel")


def with_whole_subgroups(
    root: Operation, modules: Sequence[gpu.ModuleOp], lanes: int
) -> list[gpu.ModuleOp]:
    """Each of these modules in `root`, or a copy whose kernels check their block as they start.

    It raises a `LocatedError` where the IR shows that such a check would fail.
    """
    launches = Launches(root)
    matrix_code = launches.reaching(op for op in launches.ops if op.name.startswith(_MATRIX_OPS))
    checked: list[gpu.ModuleOp] = []
    for module in modules:
        for function in module.body.ops:
            _check_mark(function, lanes)
            if function in matrix_code:
                _check_blocks(function, launches, lanes)
        unstated = [op in matrix_code and _may_get_any_block(op) for op in module.body.ops]
        checked.append(module.clone() if any(unstated) else module)
        for function, needs_trap in zip(checked[-1].body.ops, unstated, strict=True):
            if needs_trap:
                _trap_unless_whole(function, lanes)
    return checked


def _check_mark(function: Operation, lanes: int) -> None:
    if (marked := marked_subgroup_size(function)) not in (None, lanes):
        raise LocatedError.at(
            function,
            f"'{function.name}' is right only for subgroups of {marked} lanes, not {lanes}; give "
            f"convert-vector-to-gpu the chip, and gpu-rewrite the option subgroup-size={lanes}",
        )


def _check_blocks(function: Operation, launches: Launches, lanes: int) -> None:
    for op, block in _stated_blocks(function, launches):
        if not is_whole_subgroups(block, lanes):
            threads = prod(cast(Sequence[int], block))
            raise LocatedError.at(
                op,
                f"'{op.name}' has a block of {threads} threads, and the kernel's matrix ops need "
                f"whole subgroups of {lanes} lanes",
            )


def _stated_blocks(
    function: Operation, launches: Launches
) -> Iterator[tuple[Operation, BlockSize]]:
    if known := known_block_size(function):
        yield function, known
    yield from ((each, launched(each, "threads")) for each in launches.launches_of(function))


def _may_get_any_block(function: Operation) -> bool:
    """A kernel's launches do not count, since its code can be launched without them."""
    is_entry = is_kernel(function) or any(name in function.attributes for name in _VENDORS_KERNELS)
    return is_entry and known_block_size(function) is None


def _trap_unless_whole(kernel: Operation, lanes: int) -> None:
    builder = Builder(
        InsertPoint.at_start(kernel.regions[0].blocks[0]),
        operation_insertion_handler=[lambda op: inherit_span(op, kernel)],
    )

    def emit(op: Operation) -> SSAValue:
        return builder.insert(op).results[0]

    def constant(number: int) -> SSAValue:
        return emit(index_constant(number))

    sizes = [emit(BlockDimOp(dimension)) for dimension in gpu.DimensionEnum]
    threads = reduce(lambda a, b: emit(arith.MuliOp(a, b)), sizes)
    rest = emit(arith.AndIOp(threads, constant(lanes - 1)))
    is_whole = emit(arith.CmpiOp(rest, constant(0), "eq"))
    builder.insert(cf.AssertOp(is_whole, f"matrix ops need whole subgroups of {lanes} lanes"))
