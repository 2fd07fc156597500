"""The rules of Hopper's copy engine (TMA), as `cuTensorMapEncodeTiled` states them."""

from collections.abc import Sequence

TENSOR_MAP_BYTES = 128
TENSOR_MAP_ALIGNMENT = 64
"""Of the encoded map itself."""
GLOBAL_ALIGNMENT = 16
"""Of a tensor's first element, of its strides and of a box's rows, in bytes."""
MAX_RANK = 5
MAX_BOX_SIZE = 256
MAX_SIZE = 2**32
STRIDE_LIMIT = 2**40
MAX_CLUSTER_BLOCKS = 8

_UNSWIZZLED_ALIGNMENT = 128
SWIZZLE_ROWS = 8
"""After so many rows every swizzle repeats."""


def box_alignment(swizzle: int) -> int:
    """What the address of a box in workgroup memory must be a multiple of."""
    return max(SWIZZLE_ROWS * swizzle, _UNSWIZZLED_ALIGNMENT)


def box_obstacle(box: Sequence[int], element_bytes: int, swizzle: int) -> str | None:
    """Why the engine cannot move this box. The innermost dimension is the last."""
    if not 1 <= len(box) <= MAX_RANK:
        return f"a box has 1 to {MAX_RANK} dimensions, not {len(box)}"
    for size in box:
        if not 1 <= size <= MAX_BOX_SIZE:
            return f"each size of a box is between 1 and {MAX_BOX_SIZE}, not {size}"
    row = box[-1] * element_bytes
    if row % GLOBAL_ALIGNMENT:
        return f"a row of the box has {row} bytes, which is no multiple of {GLOBAL_ALIGNMENT}"
    if swizzle and row > swizzle:
        return f"a row of the box has {row} bytes, and its swizzle spans {swizzle}"
    return None


def tensor_obstacle(sizes: Sequence[int], strides: Sequence[int], element_bytes: int) -> str | None:
    """Why no tensor map describes this tensor. Strides are in bytes, and the innermost is last."""
    for size in sizes:
        if not 1 <= size <= MAX_SIZE:
            return f"each size of the tensor is between 1 and 2^32, not {size}"
    if strides[-1] != element_bytes:
        return "the last dimension of the tensor must be contiguous"
    for dim, stride in enumerate(strides[:-1]):
        if stride % GLOBAL_ALIGNMENT or not 0 <= stride < STRIDE_LIMIT:
            return (
                f"dimension {dim} has a stride of {stride} bytes, "
                f"and TMA needs a multiple of {GLOBAL_ALIGNMENT} below 2^40"
            )
    return None
