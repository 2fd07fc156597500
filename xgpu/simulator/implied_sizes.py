"""Finds which dynamic sizes must be equal, to each other or to a static one.

The K of 4x? times 24x4 must be 24.
"""

from collections.abc import Hashable, Iterator, Sequence
from math import lcm

from xdsl.dialects import arith
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from xgpu.dialects.iree.dispatch_tensors import TensorLoad, TensorStore, WorkloadOrdinal
from xgpu.dialects.iree.hal import InterfaceBindingSubspanOp
from xgpu.dialects.iree.util import AssumeIntOp
from xgpu.dialects.linalg import StructuredView
from xgpu.simulator.attributes import attribute, static_shape
from xgpu.xdsl_extras.constants import integer_constant

_Size = Hashable
"""A number, an index value, a dimension `(value, position)` or a loop `(op, position)`."""

_SAME_SHAPE = (
    *("tensor.cast", "tensor.bitcast", "memref.cast"),
    *("bufferization.to_tensor", "bufferization.to_buffer"),
    *("iree_codegen.load_from_buffer", "amdgpu.fat_raw_buffer_cast", "memref.assume_alignment"),
)


class ImpliedSizes:
    def __init__(self, function: Operation):
        self._equal: dict[_Size, list[_Size]] = {}
        self._assumptions: list[AssumeIntOp] = []
        for op in function.walk():
            self._assumptions += [op] if isinstance(op, AssumeIntOp) else []
            for x, y in _equalities(op):
                self._equal.setdefault(x, []).append(y)
                self._equal.setdefault(y, []).append(x)
        self._known: dict[_Size, int] = {}
        for number in [each for each in self._equal if isinstance(each, int)]:
            self._spread(number, number)
        self.free = 0
        """How many sizes `shape_of` has met that may differ from each other."""

    def shape_of(self, value: SSAValue, declared: Sequence[int] | None) -> tuple[int, ...]:
        """The n-th free size is given as `~n`. An unranked value gets one dimension."""
        sizes = enumerate((DYNAMIC_INDEX,) if declared is None else declared)
        return tuple(self._size((value, dim)) if n == DYNAMIC_INDEX else n for dim, n in sizes)

    def divisors(self) -> list[int]:
        """What each free size is assumed to be a multiple of."""
        divisors = [1] * self.free
        for op in self._assumptions:
            for position, value in enumerate(op.outputs):
                if (size := self._known.get(value, 0)) < 0:
                    divisors[~size] = lcm(divisors[~size], op.divisor_of(position))
        return divisors

    def _size(self, size: _Size) -> int:
        if size not in self._known:
            self._known[size] = ~self.free
            self._spread(size, ~self.free)
            self.free += 1
        return self._known[size]

    def _spread(self, start: _Size, number: int) -> None:
        pending = [start]
        while pending:
            for size in self._equal.get(pending.pop(), ()):
                if size not in self._known and not isinstance(size, int):
                    self._known[size] = number
                    pending.append(size)


def _dims(value: SSAValue) -> list[_Size]:
    sizes = enumerate(static_shape(value))
    return [(value, dim) if size == DYNAMIC_INDEX else size for dim, size in sizes]


def _equalities(op: Operation) -> Iterator[tuple[_Size, _Size]]:
    if view := StructuredView.of(op):
        for value, indexing in zip((*view.inputs, *view.outputs), view.maps, strict=True):
            for size, index in zip(_dims(value), indexing.results, strict=False):
                if isinstance(index, AffineDimExpr):
                    yield size, (op, index.position)
        for result, output in zip(op.results, view.outputs, strict=False):
            yield from zip(_dims(result), _dims(output), strict=True)
    elif op.name in _SAME_SHAPE:
        yield from zip(_dims(op.operands[0]), _dims(op.results[0]), strict=False)
    elif op.name in ("linalg.softmax", "bufferization.materialize_in_destination"):
        for value in (op.operands[0], *op.results):
            yield from zip(_dims(value), _dims(op.operands[1]), strict=False)
    elif op.name == "tensor.concat":
        for part in op.operands:
            pairs = enumerate(zip(_dims(part), _dims(op.results[0]), strict=True))
            yield from (pair for dim, pair in pairs if dim != attribute(op, "dim").value.data)
    elif op.name == "memref.copy":
        yield from zip(*map(_dims, op.operands), strict=False)
    elif op.name == "cf.assert":
        test = op.operands[0].owner
        if isinstance(test, arith.CmpiOp) and test.predicate.value.data == 0:
            x, y = (
                each if (n := integer_constant(each)) is None or n < 0 else n
                for each in test.operands
            )
            yield x, y
    elif op.name in ("tensor.dim", "memref.dim"):
        dims, dim = _dims(op.operands[0]), integer_constant(op.operands[1])
        if dim is not None and 0 <= dim < len(dims):
            yield op.results[0], dims[dim]
    elif op.name in ("tensor.empty", "memref.alloc"):
        yield from _dynamic(op.results[0], op.operands)
    elif isinstance(op, InterfaceBindingSubspanOp):
        yield from _dynamic(op.result, op.dynamic_dims)
    elif isinstance(op, TensorLoad):
        yield from _dynamic(op.result, op.sizes)
    elif isinstance(op, WorkloadOrdinal | AssumeIntOp):
        yield from zip(op.operands, op.results, strict=True)
    elif isinstance(op, TensorStore):
        yield from _dynamic(op.value, op.sizes)


def _dynamic(value: SSAValue, sizes: Sequence[SSAValue]) -> Iterator[tuple[_Size, _Size]]:
    return zip((dim for dim in _dims(value) if not isinstance(dim, int)), sizes, strict=False)
