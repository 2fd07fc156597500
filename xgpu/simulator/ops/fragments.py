"""Matrices that are spread over the lanes of a subgroup, for both vendors' instructions."""

from collections.abc import Sequence
from math import prod

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import static_shape
from xgpu.simulator.pointers import member_types
from xgpu.simulator.scalars import Scalar, bitcast, integer, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import EVERYONE, Array, Value, concatenated, with_shape
from xgpu.xdsl_extras.refusals import Unsupported

WARP = 32


def require_lanes(threads: Threads, size: int, lanes: Array = EVERYONE) -> None:
    """The op needs subgroups of this size, and these of their lanes."""
    if threads.launch.subgroup_size != size:
        raise Unsupported(f"'{threads.op.name}' needs subgroups of {size} lanes")
    threads.converge(lanes)


def gather_matrix(x: Array, places: Array, rows: int) -> Array:
    """From (element, workgroup, subgroup, lane) to (workgroup, subgroup, row, column)."""
    matrix = np.empty((*x.shape[1:3], places.size), x.dtype)
    matrix[..., places] = x.transpose(1, 2, 0, 3)
    return matrix.reshape(*x.shape[1:3], rows, -1)


def scatter_matrix(matrix: Array, places: Array) -> Array:
    return matrix.reshape(*matrix.shape[:2], -1)[..., places].transpose(2, 0, 1, 3)


def unpack(registers: Sequence[Array], element: Scalar) -> Array:
    """A lane's elements as one vector, in register order."""
    vectors = [with_shape(register, [-1]) for register in registers]
    flat = concatenated(vectors) if len(vectors) > 1 else vectors[0]
    if flat.dtype == element.dtype:
        return flat
    return bitcast(flat.view(f"i{flat.itemsize}"), integer(8 * flat.itemsize), element)


class Registers:
    """Those in which an op returns a fragment: a struct, or a single one."""

    def __init__(self, op: Operation):
        members = member_types(type_ := op.results[0].type)
        self._is_struct, members = members is not None, members or [type_]
        self._scalar, self._shape = scalar_of(members[0]), (len(members), *static_shape(members[0]))
        self.bits = prod(self._shape) * self._scalar.bits

    def pack(self, elements: Array, element: Scalar) -> Value:
        if element != self._scalar:
            elements = bitcast(elements, element, self._scalar)
        registers = tuple(with_shape(elements, self._shape))
        return registers if self._is_struct else registers[0]
