"""How many subgroups a tile kernel is spread over."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import cast

from xdsl.dialects import arith, gpu
from xdsl.dialects.builtin import (
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    VectorType,
    i32,
)
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.products import find_contractions
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.analysis.views import shape_of
from xgpu.dialects.tile import SUBGROUPS, ToLayoutOp
from xgpu.dialects.tile.hints import subgroup_grid_of
from xgpu.dialects.vector import MultiDimReductionOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.layouts import count
from xgpu.transforms.tile.capacity import check_fits_workgroup
from xgpu.xdsl_extras.diagnostics import LocatedError

_USUAL_SUBGROUPS = 4
_FEWEST_ELEMENTS = 8
"""For each thread. A small tile gets fewer subgroups."""
_MOST_ELEMENTS, _MOST_ACCUMULATORS = 64, 128
"""For each thread. A large tile gets more subgroups."""
_MAX_REDUCED = 2**20


def choose_subgroups(kernel: Operation, chip: Chip) -> int:
    """The number that the kernel, its anchors or its grids state, or else one that suits it."""
    tiles, most = list(_tiles(kernel)), chip.max_threads // chip.subgroup_size
    for op, type in tiles:
        check_fits_workgroup(op, type, chip)
    if (stated := kernel.attributes.get(SUBGROUPS)) is not None:
        if not (isinstance(stated, IntegerAttr) and 1 <= stated.value.data <= most):
            raise LocatedError.at(kernel, f"'{SUBGROUPS}' must be a number from 1 to {most}")
        return stated.value.data
    anchors = (
        count(op.layout.data.subgroups) for op in kernel.walk() if isinstance(op, ToLayoutOp)
    )
    products = [each for each in find_contractions(kernel) if each.is_matrix_product()]
    grids = [grid.size for each in products if (grid := subgroup_grid_of(each.inner))]
    if (named := max([*anchors, *grids], default=1)) > 1 or grids:
        return min(named, most)
    accumulators = [prod(shape) for shape in {shape_of(each.acc) for each in products}]
    largest = max(accumulators or [type.element_count() for _, type in tiles], default=1)
    # Where one product feeds another, as in attention, a thread holds both accumulators.
    held, limit = (
        (sum(accumulators), _MOST_ACCUMULATORS) if accumulators else (largest, _MOST_ELEMENTS)
    )
    subgroups, lanes = 1, chip.subgroup_size
    while subgroups < _USUAL_SUBGROUPS and largest >= 2 * subgroups * lanes * _FEWEST_ELEMENTS:
        subgroups *= 2
    while subgroups < most and held > subgroups * lanes * limit:
        subgroups *= 2
    return subgroups


def set_block_size(
    kernel: Operation, launches: Sequence[gpu.LaunchOp | gpu.LaunchFuncOp], threads: int
) -> None:
    for launch in launches:
        size = arith.ConstantOp(IntegerAttr(threads, cast(IndexType, launch.blockSizeX.type)))
        Rewriter.insert_op(size, InsertPoint.before(launch))
        launch.operands[len(launch.asyncDependencies) + 3] = size.result
    sizes = DenseArrayBase.from_list(i32, [threads, 1, 1])
    if isinstance(kernel, gpu.FuncOp):
        kernel.properties["known_block_size"] = sizes
    if (
        not isinstance(kernel, gpu.LaunchOp | gpu.FuncOp)
        or "gpu.known_block_size" in kernel.attributes
    ):
        kernel.attributes["gpu.known_block_size"] = sizes


def _tiles(kernel: Operation) -> Iterator[tuple[Operation, VectorType]]:
    """The vectors that threads must hold. What is only broadcast takes no room."""
    for op in kernel.regions[0].walk():
        if isinstance(op, (*READS, *WRITES)):
            transfer = transfer_of(op)
            type = cast(VectorType, transfer.vector.type)
            moved = zip(type.get_shape(), transfer.view.dims, strict=False)
            yield (
                op,
                VectorType(type.element_type, [size for size, dim in moved if dim is not None]),
            )
        elif op.regions or op.name in ("vector.contract", "vector.gather", "tile.to_layout"):
            yield from ((op, each) for each in op.result_types if isinstance(each, VectorType))
        is_long = isinstance(op, MultiDimReductionOp) and prod(shape_of(op.source)) > _MAX_REDUCED
        if is_long and not any(find_contractions(op)):
            raise LocatedError.at(op, f"reduces more than {_MAX_REDUCED} elements; use a loop")
