"""The ops on the host's memrefs as C expressions, on the functions of `views.c`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.ir import Operation

from xgpu.dialects.memref.reshapes import reassociation_groups
from xgpu.host.scalars import bytes_in
from xgpu.host.views import declared_layout, kept_dims, result_type, static_entries
from xgpu.targets.c.text import listed


def filled(static: Iterable[int | None], dynamic: Iterable[str]) -> list[str | int]:
    """The static entries, with the next operands in the place of the dynamic ones."""
    operands = iter(dynamic)
    return [next(operands) if each is None or each == DYNAMIC_INDEX else each for each in static]


def shape_of(type: MemRefType, dynamic: Iterable[str]) -> str:
    """The bytes of an element, the rank and the sizes."""
    sizes = listed(filled(type.get_shape(), dynamic))
    return f"{bytes_in(type.element_type)}, {type.get_num_dims()}, {sizes}"


def layout_of(type: MemRefType) -> str:
    """The strides and the offset that it declares."""
    strides, offset = declared_layout(type)
    is_row_major = isinstance(type.layout, NoneAttr)
    return f"{'NULL' if is_row_major else listed(strides)}, {'ANY' if offset is None else offset}"


def _box(op: Operation, dynamic: Sequence[str]) -> list[list[str | int]]:
    operands = iter(dynamic)
    return [filled(static_entries(op, name), operands) for name in ("offsets", "sizes", "strides")]


def _cast(op: Operation, call: str, source: str) -> str:
    if not isinstance(type := op.result_types[0], MemRefType):
        return source
    shape = f"{type.get_num_dims()}, {listed(type.get_shape())}"
    return f"cast({call}, {source}, {shape}, {layout_of(type)})"


def _subview(op: Operation, call: str, source: str, *dynamic: str) -> str:
    box, kept = f"box({call}, {source}, {', '.join(map(listed, _box(op, dynamic)))})", kept_dims(op)
    return box if len(kept) == len(static_entries(op, "sizes")) else _permuted(box, kept)


def _permuted(source: str, dims: Sequence[int]) -> str:
    return f"permuted({source}, {len(dims)}, {listed(dims)})"


def _reinterpret_cast(op: Operation, call: str, source: str, *dynamic: str) -> str:
    (offset,), sizes, strides = _box(op, dynamic)
    return f"laid_out({call}, {source}, {len(sizes)}, {listed(sizes)}, {listed(strides)}, {offset})"


def _view(op: Operation, call: str, source: str, shift: str, *dynamic: str) -> str:
    return f"retyped({call}, {source}, {shift}, {shape_of(result_type(op), dynamic)})"


def _collapse_shape(op: Any, call: str, source: str) -> str:
    groups = [len(group) for group in reassociation_groups(op)]
    return f"collapsed({call}, {source}, {len(groups)}, {listed(groups)})"


def _expand_shape(op: Any, call: str, source: str, *dynamic: str) -> str:
    sizes = filled(static_entries(op, "output_shape"), dynamic)
    groups = listed(map(len, reassociation_groups(op)))
    return f"expanded({call}, {source}, {len(sizes)}, {listed(sizes)}, {groups})"


def _metadata(op: Operation, _: str, source: str) -> tuple[str, ...]:
    dims = range(len(op.results) // 2 - 1)
    numbers = (f"{source}.{field}[{dim}]" for field in ("sizes", "strides") for dim in dims)
    return f"laid_out(call, {source}, 0, NULL, NULL, 0)", f"{source}.offset", *numbers


VIEW_EXPRESSIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("memref.cast", "memref.memory_space_cast"), _cast),
    **dict.fromkeys(("bufferization.to_buffer", "bufferization.to_tensor"), _cast),
    **dict.fromkeys(("memref.dim", "tensor.dim"), lambda _, *x: f"size_of({', '.join(x)})"),
    "memref.rank": lambda _, __, source: f"{source}.rank",
    "memref.extract_aligned_pointer_as_index": lambda _, __, x: f"identity_of(call, {x})",
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpret_cast,
    "memref.view": _view,
    "memref.collapse_shape": _collapse_shape,
    "memref.expand_shape": _expand_shape,
    "memref.transpose": lambda op, _, source: _permuted(source, op.order),
    "memref.extract_strided_metadata": _metadata,
}
"""Each takes the op, the call and the operands, and returns the result, or a tuple of several."""
