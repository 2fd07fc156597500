"""Matches a caller's arguments with the types of the host function."""

from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, IndexType, MemRefType, NoneAttr
from xdsl.ir import Attribute

from xgpu.host.planner import Argument
from xgpu.host.program import Program, as_memref
from xgpu.host.scalars import bits_in, bytes_in, dtype_name
from xgpu.host.signature import Geometry, Given, ScalarType, Signature
from xgpu.host.views import Layout, declared_layout


def signature_of(program: Program) -> Signature:
    def scalar(type: Attribute) -> ScalarType | None:
        if isinstance(type, MemRefType):
            return None
        bits = None if isinstance(type, AnyFloat) else bits_in(type)
        is_narrowed = isinstance(type, IndexType) and program.index_bitwidth < bits_in(type)
        return ScalarType(dtype_name(type), bits, is_narrowed)

    results = list(map(as_memref, program.function.function_type.outputs))
    return Signature(
        program.name,
        program.chip.name,
        program.argument_names,
        tuple(map(scalar, program.argument_types)),
        tuple(dtype_name(x.element_type if isinstance(x, MemRefType) else x) for x in results),
        sum(isinstance(each, MemRefType) for each in results),
        tuple(kernel.name for kernel in program.kernels.values()),
        program.counts_multiprocessors,
    )


def matched(program: Program, given: Given) -> list[Argument]:
    """The arguments as the planner takes them. Raises `TypeError` or `ValueError`."""
    return [
        _layout(name, cast(MemRefType, type), each) if isinstance(each, Geometry) else each
        for name, type, each in zip(
            program.argument_names, program.argument_types, given, strict=True
        )
    ]


def _layout(name: str, type: MemRefType, array: Geometry) -> Layout:
    array.check_dtype(name, dtype_name(type.element_type))
    shape, itemsize = type.get_shape(), bytes_in(type.element_type)
    if len(shape) != len(array.shape) or any(
        x not in (y, DYNAMIC_INDEX) for x, y in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"{name} has the type {type}, not the shape {array.shape}")
    layout = Layout.of(type, array.shape)
    if not isinstance(type.layout, NoneAttr) and 0 not in array.shape:
        strides, offset = declared_layout(type)
        dims = zip(strides, array.shape, array.strides, layout.strides, strict=True)
        # An array's stride cannot serve if it is negative, or is not a number of elements.
        strides = tuple(
            found // itemsize if static is None and size > 1 and found >= 0 else default
            for static, size, found, default in dims
        )
        if offset is None:
            offset = array.misalignment // itemsize
        layout = Layout(array.shape, strides, offset)
    array.check_strides(name, tuple(stride * itemsize for stride in layout.strides), itemsize)
    return layout
