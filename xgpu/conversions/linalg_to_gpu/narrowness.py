"""Whether a dispatch's kernel is right with indices of 32 bits, given small enough buffers."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, OpResult

from xgpu.analysis.linalg.generics import Generic
from xgpu.dialects.linalg import scalar_type
from xgpu.host.schedule import NARROW_ELEMENTS
from xgpu.transforms.linalg.sizes import Size
from xgpu.xdsl_extras.constants import integer_constant

_ON_SIZES = (
    *("arith.addi", "arith.subi", "arith.muli", "arith.divsi", "arith.divui", "affine.apply"),
    *("arith.select", "memref.dim", "memref.extract_strided_metadata"),
)


def is_narrow(body: Block, extents: Mapping[Generic, Sequence[Size]]) -> bool:
    """Bodies compute in 64 bits where they must, so only loops and views are in doubt."""
    for op, sizes in extents.items():
        if any(isinstance(size, int) and size >= NARROW_ELEMENTS for size in sizes):
            return False
        if any(scalar_type(each) == IndexType() for each in op.op.operands):
            return False
    return all(_is_small(x) for op in body.ops for x in op.results if x.type == IndexType())


def _is_small(index: OpResult) -> bool:
    number = integer_constant(index)
    return index.op.name in _ON_SIZES if number is None else abs(number) < NARROW_ELEMENTS
