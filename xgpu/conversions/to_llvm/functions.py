"""Functions, their calling convention, and globals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from xdsl.dialects import func, gpu, llvm, memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xgpu.conversions.to_llvm.buffers import Buffer, descriptor, over_pointer, trap_on_large_buffers
from xgpu.conversions.to_llvm.lowering import Backend, Conversion, Lowering, Options, Patterns
from xgpu.conversions.to_llvm.patterns.memref import MATRIX_ALIGNMENT, allocate
from xgpu.conversions.to_llvm.types import (
    WORKGROUP_SPACE,
    TypeConverter,
    passed_type,
    pointer_type,
    stored_type,
)
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.chip_targets import INDEX_BITWIDTH, SUBGROUP_SIZE
from xgpu.dialects.gpu import is_kernel, known_block_size, known_cluster_size, known_grid_size
from xgpu.dialects.gpu.attributions import attribution_alignment
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.resources import MissingData, dense_elements
from xgpu.xdsl_extras.symbols import is_private_symbol

PATTERNS = Patterns()

Function = func.FuncOp | gpu.FuncOp


def _takes_bare_pointers(function: Operation, options: Options) -> bool:
    return options.bare_pointers and (is_kernel(function) or not options.self_contained)


def _dynamic_dims(type: Attribute) -> list[int]:
    shape = type.get_shape() if isinstance(type, MemRefType) else ()
    return [dim for dim, size in enumerate(shape) if size == DYNAMIC_INDEX]


def _parameters(
    op: Function, type: Attribute, types: TypeConverter, bare: bool
) -> Sequence[Attribute]:
    """The parameters that stand in the place of one."""
    converted = types.convert(type)
    if not isinstance(type, MemRefType):
        return [stored_type(converted) if is_kernel(op) else passed_type(converted)]
    pointer = pointer_type(types.address_space(type))
    return [pointer] if bare else [pointer, pointer, *[types.index] * (1 + 2 * len(type.shape))]


def _received(
    b: Lowering, type: Attribute, fields: Sequence[SSAValue], extents: Iterator[SSAValue]
) -> SSAValue:
    if not isinstance(type, MemRefType):
        return b.resize(fields[0], b.types.convert(type))
    if len(fields) == 1:
        return over_pointer(b, type, fields[0], [next(extents) for _ in _dynamic_dims(type)])
    (allocated, pointer, offset, *rest), rank = fields, len(type.shape)
    return descriptor(b, type, pointer, offset, rest[:rank], rest[rank:], allocated)


def _packed_type(types: Sequence[Attribute]) -> Attribute | None:
    return llvm.LLVMStructType.from_type_list(types) if len(types) > 1 else next(iter(types), None)


def _argument_attrs(
    op: Function, backend: Backend, parameters: Sequence[Sequence[Attribute]], extents: int
) -> Attribute | None:
    """A memref's attributes, such as `llvm.noalias`, go to the pointer that accesses use."""
    none, inputs = DictionaryAttr({}), op.function_type.inputs.data
    added = [backend.parameter_attributes(type) if is_kernel(op) else {} for type in inputs]
    if op.properties.get("arg_attrs") is None and not any(added):
        return None
    given = cast(Iterable[DictionaryAttr], op.properties.get("arg_attrs", [none] * len(inputs)))
    old = [
        DictionaryAttr({**more, **attrs.data}) for attrs, more in zip(given, added, strict=False)
    ]
    spread = [
        attrs if index == min(len(fields) - 1, 1) else none
        for attrs, fields in zip(old, parameters, strict=False)
        for index in range(len(fields))
    ]
    return ArrayAttr(spread + [none] * extents)


def _holds_indices(type: Attribute) -> bool:
    return isinstance(type, MemRefType) and isinstance(type.element_type, IndexType)


def _attributes(op: Function, conversion: Conversion) -> Mapping[str, Attribute]:
    dropped = ("workgroup_attributions", SUBGROUP_SIZE)
    attributes = {k: v for k, v in op.attributes.items() if k not in dropped}
    known = {"block": known_block_size, "grid": known_grid_size, "cluster": known_cluster_size}
    for name, size in ((name, size_of(op)) for name, size_of in known.items()):
        if size is not None:
            attributes[f"gpu.known_{name}_size"] = DenseArrayBase.from_list(i32, size)
    if conversion.types.index != i64 and any(map(_holds_indices, op.function_type.inputs)):
        attributes[INDEX_BITWIDTH] = IntegerAttr(conversion.types.index.bitwidth, i32)
    if not is_kernel(op):
        return attributes
    marks = conversion.backend.kernel_attributes(known_block_size(op))
    return {"gpu.kernel": UnitAttr(), **marks, **attributes}


def lower_function(op: Function, conversion: Conversion) -> llvm.FuncOp:
    types, options = conversion.types, conversion.options
    inputs, bare = op.function_type.inputs.data, _takes_bare_pointers(op, options)
    extents = sum(len(_dynamic_dims(type)) for type in inputs) if bare else 0
    if extents and not options.self_contained:
        raise Unsupported("use-bare-ptr-memref-call-conv needs memrefs of static shape")
    parameters = [_parameters(op, type, types, bare) for type in inputs]
    flat = [type for fields in parameters for type in fields] + [types.index] * extents
    result = _packed_type([passed_type(types.convert(type)) for type in op.function_type.outputs])
    body = Region()
    if op.body.blocks:
        body.add_block(entry := Block(arg_types=flat))
        b = Lowering(conversion, op, entry)
        fields, trailing = iter(entry.args), iter(entry.args[len(flat) - extents :])
        arguments = [
            _received(b, type, [next(fields) for _ in each], trailing)
            for type, each in zip(inputs, parameters, strict=True)
        ]
        for buffer in op.body.blocks[0].args[len(inputs) :]:
            arguments.append(
                allocate(b, cast(MemRefType, buffer.type), attribution_alignment(buffer))
            )
        if is_kernel(op):
            trap_on_large_buffers(b, op.body.blocks[0].args, arguments)
        b.lower_region(op.body, arguments)
        b.erase_unused()
    is_private = is_private_symbol(op)
    is_internal = is_private and body.blocks and not is_kernel(op)
    return llvm.FuncOp(
        op.sym_name,
        llvm.LLVMFunctionType(flat, result),
        llvm.LinkageAttr("internal" if is_internal and options.self_contained else "external"),
        body=body,
        other_props={"arg_attrs": _argument_attrs(op, conversion.backend, parameters, extents)},
        extra_attrs=_attributes(op, conversion),
    )


def lower_llvm_function(op: llvm.FuncOp, conversion: Conversion) -> llvm.FuncOp:
    """An `llvm.func` can still hold ops of other dialects."""
    new = op.clone_without_regions()
    if op.body.blocks:
        new.body.add_block(entry := Block(arg_types=op.function_type.inputs))
        b = Lowering(conversion, op, entry)
        b.lower_region(op.body, entry.args)
        b.erase_unused()
    return new


def lower_global(op: memref.GlobalOp, conversion: Conversion) -> llvm.GlobalOp:
    memref_type = cast(MemRefType, op.type)
    conversion.types.convert(memref_type)
    type = stored_type(conversion.types.convert(memref_type.element_type))
    for size in reversed(memref_type.get_shape() or (1,)):
        type = llvm.LLVMArrayType(size, type)
    space, value = conversion.types.address_space(memref_type), op.properties.get("initial_value")
    if isinstance(value, DenseResourceAttr):
        try:
            value = dense_elements(value)
        except MissingData as reason:
            raise Unsupported(str(reason)) from None
    if not isinstance(value, DenseIntOrFPElementsAttr):
        # No other module can define workgroup memory. All that is external starts at one address.
        is_allotted = space == WORKGROUP_SPACE and 0 not in memref_type.get_shape()
        linkage, value = "external" if value is None and not is_allotted else "internal", None
    elif space == WORKGROUP_SPACE:
        raise Unsupported("workgroup memory cannot have an initial value")
    elif isinstance(value.get_element_type(), IndexType) and conversion.types.index.bitwidth != 64:
        raise Unsupported("an initial value of indices needs an index of 64 bits")
    else:
        linkage = "private" if is_private_symbol(op) else "external"
    alignment = alignment_of(op) or MATRIX_ALIGNMENT
    is_constant = op.constant is not None
    return llvm.GlobalOp(
        type, op.sym_name, linkage, space, is_constant, value=value, alignment=alignment
    )


def _passed(b: Lowering, old: SSAValue) -> SSAValue:
    value = b.value(old)
    return b.resize(value, passed_type(value.type))


@PATTERNS.lowers(func.ReturnOp, gpu.ReturnOp)
def _return(b: Lowering, op: Operation) -> None:
    values = [_passed(b, old) for old in op.operands]
    if len(values) > 1:
        values = [b.aggregate(llvm.LLVMStructType.from_type_list([v.type for v in values]), values)]
    b.emit(llvm.ReturnOp(*values))


@PATTERNS.lowers(func.CallOp)
def _call(b: Lowering, op: func.CallOp) -> Sequence[SSAValue]:
    callee = b.symbols.lookup(op.callee.string_value())
    if not isinstance(callee, Function) or is_kernel(callee):
        raise Unsupported(f"{op.callee} must be a function of this gpu.module, and not a kernel")
    arguments: list[SSAValue] = []
    for old in op.arguments:
        if not isinstance(old.type, MemRefType):
            arguments.append(_passed(b, old))
        elif _takes_bare_pointers(callee, b.options):
            arguments.append(Buffer(b, old).pointer())
        else:
            buffer = Buffer(b, old)
            arguments += [buffer.allocated(), buffer.pointer()]
            arguments += map(b.index, [buffer.offset(), *buffer.sizes(), *buffer.strides()])
    result = _packed_type([passed_type(b.type_of(value)) for value in op.res])
    results = b.emit(llvm.CallOp(op.callee, *arguments, return_type=result)).results
    results = b.members(results[0]) if len(op.res) > 1 else results
    return [b.resize(new, b.type_of(old)) for new, old in zip(results, op.res, strict=True)]
