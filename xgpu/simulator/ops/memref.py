"""The memref dialect, and the plain vector loads and stores."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Operation

from xgpu.simulator.attributes import (
    attribute,
    constant_value,
    fill_dynamic,
    integers,
    operand_groups,
    static_shape,
)
from xgpu.simulator.functions import lookup
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memory import allocate, dynamic_shared_buffer
from xgpu.simulator.memrefs import Layout, MemRef, agreed_sizes, require_value_size, space_of
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.ops.reductions import Combiner, atomic_kind
from xgpu.simulator.pointers import address_of, pointer_to
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array, Index, Value, as_index, from_index, shape_of
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import row_major_strides, strides_and_offset


def _result_type(op: Operation) -> MemRefType:
    if not isinstance(memref_type := op.results[0].type, MemRefType):
        raise Unsupported(f"the simulator does not model '{op.name}' into {memref_type}")
    return memref_type


def _block_address(
    threads: Threads, memref: MemRef, indices: Sequence[Array], shape: Sequence[int]
) -> Array:
    is_block = shape and indices and not memref.element_shape
    start = memref.address(threads, [as_index(i) for i in indices], shape if is_block else ())
    require_aligned(threads, memref, start)
    return start + memref.block(shape) if is_block else start


def require_aligned(
    threads: Threads, memref: MemRef, start: Array, where: Array | None = None
) -> None:
    """Faults unless the access at this offset has the `alignment` that the op promises."""
    if (promise := threads.op.properties.get("alignment")) is None:
        return
    assert isinstance(promise, IntegerAttr)
    byte, alignment = start * memref.dtype.itemsize * prod(memref.element_shape), promise.value.data
    if (misaligned := threads.active(where) & (byte % alignment != 0)).any():
        first = first_where(byte, misaligned)
        raise threads.fault(
            f"is misaligned: byte {first} is not a multiple of {alignment}", misaligned
        )


def load_block(
    threads: Threads, memref: MemRef, indices: Sequence[Array], shape: Sequence[int]
) -> Array:
    """An element, or the vector that starts at one and spans the last dimensions."""
    values = memref.load(threads, _block_address(threads, memref, indices, shape))
    return values if indices else values.reshape(*shape, *values.shape[-3:])


@model("memref.load", "vector.load")
def _load(op: Operation) -> Step:
    shape = static_shape(op.results[0])
    return lambda threads, memref, *indices: load_block(threads, memref, indices, shape)


@step("memref.store", "vector.store")
def store_block(threads: Threads, value: Array, memref: MemRef, *indices: Array) -> None:
    shape = shape_of(value)
    memref.store(threads, _block_address(threads, memref, indices, shape), value)


@model("memref.atomic_rmw", rounds=True)
def _atomic_rmw(op: Operation) -> Step:
    kind = atomic_kind(attribute(op, "kind"))
    combiner = None if kind == "assign" else Combiner(kind, scalar_of(op.results[0]))

    def update(threads: Threads, value: Array, memref: MemRef, *indices: Array) -> Array:
        offsets = _block_address(threads, memref, indices, ())
        return memref.buffer.update(
            threads, offsets, value, combiner.combine if combiner else lambda _, new: new
        )

    return update


@model("memref.alloc", "memref.alloca", "gpu.alloc")
def _alloc(op: Operation) -> Step:
    memref_type, dynamic = _result_type(op), operand_groups(op)[op.name == "gpu.alloc"]
    declared = space_of(memref_type)

    def alloc(threads: Threads, *operands: Array) -> Value:
        sizes = agreed_sizes(threads, fill_dynamic(memref_type.get_shape(), operands[dynamic]))
        layout, space = Layout.of(memref_type, sizes), declared
        if space is Space.GLOBAL and (threads.launch.is_kernel or op.name == "memref.alloca"):
            space = Space.PRIVATE
        memref = layout.over(allocate(threads, layout.size, space))
        return as_results(op, (memref, None))

    return alloc


@step("memref.dealloc", "gpu.dealloc")
def _dealloc(threads: Threads, *operands: Value) -> None:
    buffer = operands[-1].buffer
    if buffer.freed:
        raise threads.fault("frees a buffer twice")
    # Threads that are switched off may still use their copies.
    buffer.freed = threads.mask is threads.existing


def _global_memref(threads: Threads, definition: Operation) -> MemRef:
    memref_type = attribute(definition, "type")
    space = space_of(memref_type)
    made = machine_of(threads).globals if space is Space.GLOBAL else threads.state
    if definition not in made:
        require_value_size(memref_type.get_shape())  # The outcome holds it.
        layout = Layout.of(memref_type, memref_type.get_shape())
        is_dynamic = space is Space.WORKGROUP and not layout.size
        buffer = (
            dynamic_shared_buffer(threads) if is_dynamic else allocate(threads, layout.size, space)
        )
        initial = attribute(definition, "initial_value")
        if not isinstance(initial, UnitAttr | None) and space is Space.GLOBAL:
            layout.host_view(buffer)[...] = constant_value(initial)[..., 0, 0, 0]
        buffer.read_only = attribute(definition, "constant") is not None
        made[definition] = layout.over(buffer)
    return made[definition]


@model("memref.get_global")
def _get_global(op: Operation) -> Step:
    if (definition := lookup(op, attribute(op, "name"))) is None:
        raise Unsupported(f"there is no global named {attribute(op, 'name')}")
    return lambda threads: _global_memref(threads, definition)


def copy(threads: Threads, source: MemRef, target: MemRef) -> None:
    rank = len(source.sizes)
    for sizes in threads.cases((*source.sizes, *target.sizes)):
        if sizes[:rank] != sizes[rank:]:
            raise threads.fault(f"copies the shape {sizes[:rank]} into {sizes[rank:]}")
        target.store_all(threads, source.load_all(threads))


step("memref.copy")(copy)


@step("memref.dim", "tensor.dim")
def _dim(threads: Threads, source: MemRef | Array, index: Array) -> Array:
    sizes = source.sizes if isinstance(source, MemRef) else shape_of(source)
    if (outside := threads.active((index < 0) | (index >= len(sizes)))).any():
        dim = first_where(index, outside)
        raise threads.fault(f"asks for dimension {dim} of {len(sizes)}", outside)
    return from_index(sum((as_index(index) == dim) * size for dim, size in enumerate(sizes)))


@step("memref.rank")
def _rank(_: Threads, memref: MemRef) -> Array:
    return from_index(len(memref.sizes))


@step("memref.memory_space_cast")
def _memory_space_cast(threads: Threads, memref: MemRef) -> MemRef:
    """Only the generic space, which is 0 or none, reaches all memory."""
    target = threads.op.results[0].type
    if isinstance(target, MemRefType) and space_of(target) is not memref.buffer.space:
        written = target.memory_space
        is_zero = isinstance(written, IntegerAttr) and written.value.data == 0
        if not (is_zero or isinstance(written, NoneAttr)):
            raise threads.fault(f"casts a memref in {memref.buffer.space} memory to {target}")
    return memref


@step("memref.assume_alignment")
def _assume_alignment(_: Threads, memref: MemRef) -> MemRef | None:
    """The promise is about the buffer, which meets any alignment."""
    return memref


@model("memref.cast")
def _cast(op: Operation) -> Step:
    target = op.results[0].type
    if not isinstance(target, MemRefType) or (layout := strides_and_offset(target)) is None:
        return lambda _, memref: memref
    promised = (*target.get_shape(), *layout[0], layout[1])

    def cast(threads: Threads, memref: MemRef) -> MemRef:
        actual = (*memref.sizes, *memref.strides, memref.offset - memref.origin)
        if len(actual) != len(promised) or any(
            threads.active(from_index(value) != wanted).any()
            for value, wanted in zip(actual, promised, strict=True)
            if wanted not in (None, DYNAMIC_INDEX)
        ):
            raise threads.fault(f"casts to {target} a memref of another shape or layout")
        return memref

    return cast


class Window:
    """The offsets, sizes and strides of a subview or slice."""

    def __init__(self, op: Operation):
        names = ("static_offsets", "static_sizes", "static_strides")
        self.static = [integers(attribute(op, name)) for name in names]
        self.groups = operand_groups(op)[-3:]

    def resolve(self, operands: Sequence[Value]) -> list[tuple[Index, ...]]:
        pairs = zip(self.static, self.groups, strict=True)
        return [fill_dynamic(static, operands[group]) for static, group in pairs]


def kept_dimensions(
    sizes: Sequence[int], reduced: Sequence[int], prefer: Callable[[int, int], bool] | None = None
) -> list[int]:
    """Which dimensions remain once some of size 1 are dropped to leave the reduced shape.

    `prefer` says whether a dimension of size 1 is the one at a position of the reduced shape.
    """
    kept: list[int] = []
    for dim, size in enumerate(sizes):
        fits = len(kept) < len(reduced) and size == reduced[len(kept)]
        if fits and (size != 1 or prefer is None or prefer(dim, len(kept))):
            kept.append(dim)
    return kept if len(kept) == len(reduced) or prefer is None else kept_dimensions(sizes, reduced)


@model("memref.subview")
def _subview(op: Operation) -> Step:
    window, result = Window(op), _result_type(op)
    before, after = _static_strides(op.operands[0].type), _static_strides(result)

    def has_stride(dim: int, position: int) -> bool:
        stride, factor = before[dim], window.static[2][dim]
        return after[position] == (
            None if not stride or factor == DYNAMIC_INDEX else stride * factor
        )

    kept = kept_dimensions(window.static[1], result.get_shape(), has_stride)

    def subview(_: Threads, *operands: Value) -> MemRef:
        source: MemRef = operands[0]
        offsets, sizes, steps = window.resolve(operands)
        shift = sum(index * stride for index, stride in zip(offsets, source.strides, strict=True))
        return replace(
            source,
            offset=source.offset + shift,
            sizes=tuple(sizes[dim] for dim in kept),
            strides=tuple(source.strides[dim] * steps[dim] for dim in kept),
        )

    return subview


def _static_strides(memref_type: Attribute) -> tuple[int | None, ...]:
    if not isinstance(memref_type, MemRefType) or not (layout := strides_and_offset(memref_type)):
        raise Unsupported(f"the simulator models only strided layouts, not {memref_type}")
    return layout[0]


@model("memref.reinterpret_cast")
def _reinterpret_cast(op: Operation) -> Step:
    window = Window(op)

    def reinterpret(_: Threads, *operands: Value) -> MemRef:
        (offset,), sizes, strides = window.resolve(operands)
        source: MemRef = operands[0]
        return replace(source, offset=source.origin + offset, sizes=sizes, strides=strides)

    return reinterpret


@step("memref.extract_aligned_pointer_as_index")
def _pointer_as_index(threads: Threads, memref: MemRef) -> Array:
    return from_index(address_of(threads, pointer_to(memref, memref.origin)))


@step("memref.extract_strided_metadata")
def _extract_strided_metadata(_: Threads, memref: MemRef) -> list[Value]:
    numbers = map(from_index, (memref.offset - memref.origin, *memref.sizes, *memref.strides))
    return [replace(memref, offset=memref.origin, sizes=(), strides=()), *numbers]


@model("memref.view")
def _view(op: Operation) -> Step:
    result = _result_type(op)
    dtype, element_shape = scalar_of(result).dtype, static_shape(result.element_type)
    element_size = dtype.itemsize * prod(element_shape)

    def view(threads: Threads, source: MemRef, shift: Array, *dynamic: Array) -> MemRef:
        start = shift + source.offset
        if (misaligned := threads.active(start % element_size != 0)).any():
            byte = first_where(start, misaligned)
            message = f"is misaligned: byte {byte} is not a multiple of {element_size}"
            raise threads.fault(message, misaligned)
        sizes = fill_dynamic(result.get_shape(), dynamic)
        offset = as_index(start // element_size)
        strides = row_major_strides(sizes)
        return MemRef(source.buffer, dtype, offset, sizes, strides, element_shape, origin=offset)

    return view


def reassociation(op: Operation) -> list[tuple[int, ...]]:
    return [integers(group) for group in attribute(op, "reassociation")]


@model("memref.collapse_shape")
def _collapse_shape(op: Operation) -> Step:
    groups = reassociation(op)

    def collapse(_: Threads, source: MemRef) -> MemRef:
        strides: list[Index] = []
        for group in groups:
            # The stride of a dimension of size 1 means nothing.
            stride = source.strides[group[-1]]
            for dim in group:
                is_unit = source.sizes[dim] == 1
                stride = as_index(
                    from_index(stride * is_unit + source.strides[dim] * (1 - is_unit))
                )
            strides.append(stride)
        sizes = tuple(prod(source.sizes[dim] for dim in group) for group in groups)
        return replace(source, sizes=sizes, strides=tuple(strides))

    return collapse


@model("memref.expand_shape")
def _expand_shape(op: Operation) -> Step:
    groups, static = reassociation(op), integers(attribute(op, "static_output_shape"))

    def expand(threads: Threads, source: MemRef, *dynamic: Array) -> MemRef:
        sizes = fill_dynamic(static, dynamic)
        strides: list[Index] = []
        for group, size, stride in zip(groups, source.sizes, source.strides, strict=True):
            parts = [sizes[dim] for dim in group]
            if threads.active(from_index(prod(parts)) != size).any():
                raise threads.fault("changes the number of elements")
            strides.extend(inner * stride for inner in row_major_strides(parts))
        return replace(source, sizes=sizes, strides=tuple(strides) or (1,) * len(sizes))

    return expand


@model("memref.transpose")
def _transpose(op: Operation) -> Step:
    order = [expr.position for expr in attribute(op, "permutation").data.results]
    return lambda _, source: replace(
        source,
        sizes=tuple(source.sizes[dim] for dim in order),
        strides=tuple(source.strides[dim] for dim in order),
    )
