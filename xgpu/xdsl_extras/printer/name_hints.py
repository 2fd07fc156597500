"""The descriptive names that MLIR gives to some ops' values, such as `%c0` and `%alloc`."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import I32, DenseArrayBase, IntegerAttr, IntegerType, i1
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Block, Operation
from xdsl.utils.hints import isa


def _constant(op: Operation) -> Sequence[str]:
    value = op.properties.get("value")
    if not isinstance(value, IntegerAttr):
        return ["cst"]
    number = value.value.data
    if value.type == i1:
        return ["true" if number else "false"]
    suffix = f"_i{value.type.bitwidth}" if isinstance(value.type, IntegerType) else ""
    return [f"c{number}{suffix}"]


def _along_dimension(op: Operation) -> Sequence[str]:
    """`%thread_id_x`."""
    dimension = op.properties["dimension"]
    assert isinstance(dimension, EnumAttribute)
    return [f"{op.name.removeprefix('gpu.')}_{dimension.data}"]


_RESULT_NAMES: dict[str, Sequence[str] | Callable[[Operation], Sequence[str]]] = {
    "arith.addui_extended": ["sum", "overflow"],
    "arith.constant": _constant,
    "arith.mulsi_extended": ["low", "high"],
    "arith.mului_extended": ["low", "high"],
    "func.constant": ["f"],
    "gpu.alloc": ["memref", "asyncToken"],
    "gpu.block_dim": _along_dimension,
    "gpu.block_id": _along_dimension,
    "gpu.cluster_block_id": _along_dimension,
    "gpu.cluster_dim": _along_dimension,
    "gpu.cluster_dim_blocks": _along_dimension,
    "gpu.cluster_id": _along_dimension,
    "gpu.global_id": _along_dimension,
    "gpu.grid_dim": _along_dimension,
    "gpu.rotate": ["rotateResult", "valid"],
    "gpu.shuffle": ["shuffleResult", "valid"],
    "gpu.thread_id": _along_dimension,
    "index.bool.constant": _constant,
    "index.constant": lambda op: [_constant(op)[0].replace("c", "idx")],
    "linalg.broadcast": ["broadcasted"],
    "linalg.map": ["mapped"],
    "linalg.pack": ["pack"],
    "linalg.reduce": ["reduced"],
    "linalg.transpose": ["transposed"],
    "linalg.unpack": ["unpack"],
    "memref.alloc": ["alloc"],
    "memref.alloca": ["alloca"],
    "memref.assume_alignment": ["assume_align"],
    "memref.cast": ["cast"],
    "memref.collapse_shape": ["collapse_shape"],
    "memref.dim": ["dim"],
    "memref.expand_shape": ["expand_shape"],
    "memref.extract_aligned_pointer_as_index": ["intptr"],
    "memref.extract_strided_metadata": ["base_buffer", "offset", "sizes", "strides"],
    "memref.memory_space_cast": ["memspacecast"],
    "memref.reinterpret_cast": ["reinterpret_cast"],
    "memref.reshape": ["reshape"],
    "memref.subview": ["subview"],
    "memref.transpose": ["transpose"],
    "memref.view": ["view"],
    "tensor.cast": ["cast"],
    "tensor.collapse_shape": ["collapsed"],
    "tensor.concat": ["concat"],
    "tensor.dim": ["dim"],
    "tensor.expand_shape": ["expanded"],
    "tensor.extract": ["extracted"],
    "tensor.extract_slice": ["extracted_slice"],
    "tensor.from_elements": ["from_elements"],
    "tensor.gather": ["gather"],
    "tensor.generate": ["generated"],
    "tensor.insert": ["inserted"],
    "tensor.insert_slice": ["inserted_slice"],
    "tensor.pad": ["padded"],
    "tensor.rank": ["rank"],
    "tensor.reshape": ["reshape"],
    "tensor.scatter": ["scatter"],
    "tensor.splat": ["splat"],
    "vector.deinterleave": ["res1", "res2"],
    "vector.scan": ["dest", "accumulated_value"],
}

_OUTPUT_ARGUMENT_NAMES = {"linalg.generic": "out", "linalg.map": "init", "linalg.reduce": "init"}


def result_hints(op: Operation) -> dict[int, str]:
    """The name of each result that has one, by position."""
    names = _RESULT_NAMES.get(op.name, ())
    if callable(names):
        names = names(op)
    count = len(op.results)
    if op.name == "memref.extract_strided_metadata" and count > 2:
        # The sizes and the strides are one group each.
        return dict(zip((0, 1, 2, 1 + count // 2), names, strict=True))
    return dict(zip(range(count), names, strict=False))


def argument_hints(entry: Block) -> Sequence[str]:
    """The names of all of an entry block's arguments, or none."""
    op = entry.parent_op()
    if op is None or (output := _OUTPUT_ARGUMENT_NAMES.get(op.name)) is None:
        return ()
    segments = op.properties.get("operandSegmentSizes")
    inputs = len(op.operands) // 2 if op.name == "linalg.reduce" else len(op.operands) - 1
    if isa(segments, DenseArrayBase[I32]):
        inputs = segments.get_values()[0]
    return ["in" if i < inputs else output for i in range(len(entry.args))]
