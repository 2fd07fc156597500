"""Whether tile kernels compute the same with indices of 32 bits, which are faster."""

from collections.abc import Sequence

from xdsl.dialects import gpu, scf
from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.intervals import Intervals
from xgpu.analysis.launches import CALLS
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import is_kernel
from xgpu.dialects.tile.hints import NARROW_INDICES
from xgpu.transforms.tile.dependences import MAX_STAGES
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.strides import row_major_strides, strides_and_offset

_LIMIT = 2**31 - 2**20
"""It leaves room for a thread's place in a tile."""


def fit_32_bits(flow: ValueFlow, kernels: Sequence[Operation], largest_size: int) -> bool:
    """Whether these are all the module's kernels, and none of their indices needs more.

    With 32 bits each launch refuses a buffer above `largest_size`. Only a kernel that stages tiles
    gains enough for that, so any other must have static sizes, or `xgpu.narrow_indices`.
    """
    code = (x for x in flow.launches.code if isinstance(x, gpu.LaunchOp) or is_kernel(x))
    intervals = Intervals(flow.launches, largest_size)

    def fits(value: SSAValue, op: Operation, may_be_dynamic: bool) -> bool:
        if isinstance(type := value.type, MemRefType):
            return _reaches_all(type, largest_size, may_be_dynamic)
        if element_type_of(type) != IndexType():
            return True
        least, greatest = intervals.of(value)
        if isinstance(op, scf.ForOp) and value is op.ub:
            greatest += MAX_STAGES * intervals.of(op.step).greatest
        is_unsigned = "ui" in op.name or "unsignedCmp" in op.properties
        return least >= (0 if is_unsigned else -_LIMIT) and greatest <= _LIMIT

    def all_fit(kernel: Operation) -> bool:
        ops = list(kernel.regions[0].walk())
        if NARROW_INDICES in kernel.attributes:
            types = {type for op in ops for type in (*op.operand_types, *op.result_types)}
            buffers = (each for each in types if isinstance(each, MemRefType))
            return all(_reaches_all(each, largest_size, True) for each in buffers)
        stages_tiles = any(op.name in ("tile.copy", "tile.load") for op in ops)
        return not any(op.name in CALLS or op.name == "gpu.printf" for op in ops) and all(
            fits(value, op, stages_tiles) for op in ops for value in (*op.operands, *op.results)
        )

    return set(code) == set(kernels) and all(map(all_fit, kernels))


def _reaches_all(type: MemRefType, largest_size: int, may_be_dynamic: bool) -> bool:
    if element_type_of(type.element_type) == IndexType() or not (
        layout := strides_and_offset(type)
    ):
        return False
    (strides, offset), shape = layout, type.get_shape()
    if not may_be_dynamic and (None in (*strides, offset) or not type.has_static_shape()):
        return False
    sizes = [max(size, 1) for size in shape]
    known = (abs(x or least) for x, least in zip(strides, row_major_strides(sizes), strict=True))
    return abs(offset or 0) + sum(map(int.__mul__, known, sizes)) < largest_size
