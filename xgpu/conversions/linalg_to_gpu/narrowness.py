"""Whether the kernel of a dispatch is right with indices of 32 bits, if its buffers are small enough."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block

from xgpu.analysis.linalg.generics import Generic
from xgpu.dialects.linalg import scalar_type
from xgpu.host.schedule import NARROW_ELEMENTS
from xgpu.transforms.linalg.sizes import Size
from xgpu.xdsl_extras.constants import integer_constant

_ON_SIZES = (
    *("arith.addi", "arith.subi", "arith.muli", "arith.divsi", "arith.divui", "affine.apply"),
    *("memref.dim", "memref.extract_strided_metadata"),
)


def is_narrow(body: Block, extents: Mapping[Generic, Sequence[Size]]) -> bool:
    """The bodies of its ops are safe by construction, so only their loops and views are in doubt."""
    for op, sizes in extents.items():
        if any(isinstance(size, int) and size >= NARROW_ELEMENTS for size in sizes):
            return False
        if any(scalar_type(each) == IndexType() for each in op.op.operands):
            return False
    indices = (result for op in body.ops for result in op.results if result.type == IndexType())
    return all(
        x.op.name in _ON_SIZES
        or abs(integer_constant(x) or (x.op.name != "arith.constant") * NARROW_ELEMENTS)
        < NARROW_ELEMENTS
        for x in indices
    )
