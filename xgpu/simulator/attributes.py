"""Reads ops through MLIR's names for their properties, which stock and extended classes share."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.simulator.limits import MAX_RANK
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.values import Array, Index, as_index, spread, uniform
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.resources import MissingData, dense_elements
from xgpu.xdsl_extras.splats import splat_value


def attribute(op: Operation, name: str) -> Any:
    """The property or attribute, or None."""
    return op.get_attr_or_prop(name)


def integers(attr: Any) -> tuple[int, ...]:
    if isinstance(attr, DenseArrayBase | DenseIntOrFPElementsAttr):
        return tuple(map(int, attr.get_values()))
    assert isinstance(attr, ArrayAttr)
    return tuple(element.value.data for element in attr)


def operand_groups(op: Operation) -> list[slice]:
    """Where each operand group lies among the operands."""
    ends = accumulate(integers(attribute(op, "operandSegmentSizes")), initial=0)
    return [slice(*bounds) for bounds in pairwise(ends)]


def static_shape(subject: Attribute | SSAValue) -> tuple[int, ...]:
    """The shape of a type or value; empty for a scalar."""
    shaped: Any = subject.type if isinstance(subject, SSAValue) else subject
    shape = tuple(shaped.get_shape()) if hasattr(shaped, "get_shape") else ()
    if len(shape) > MAX_RANK:
        raise Unsupported(f"the simulator is limited to {MAX_RANK} dimensions")
    return shape


def fill_dynamic(static: Sequence[int], dynamic: Sequence[Array]) -> tuple[Index, ...]:
    """A list of static entries, with the operands in place of its dynamic ones."""
    operands = map(as_index, dynamic)
    return tuple(next(operands) if entry == DYNAMIC_INDEX else entry for entry in static)


def constant_value(attr: Attribute) -> Array:
    if isinstance(attr, IntegerAttr):
        return scalar_of(attr.type).convert(uniform(attr.value.data % 2**64, np.uint64))
    if isinstance(attr, FloatAttr):
        return scalar_of(attr.type).convert(uniform(attr.value.data))
    if not isinstance(attr, DenseIntOrFPElementsAttr | DenseResourceAttr):
        raise Unsupported(f"the simulator does not model constants of the kind '{attr.name}'")
    try:
        attr = dense_elements(attr)
    except MissingData as reason:
        raise Unsupported(str(reason)) from None
    if (splat := splat_value(attr)) is not None:
        return spread(constant_value(splat), attr.get_shape())
    scalar = scalar_of(attr.type)
    bits = np.frombuffer(attr.data.data, f"<u{attr.get_element_type().compile_time_size}")
    return scalar.from_bits(uniform(bits.reshape(attr.get_shape())))
