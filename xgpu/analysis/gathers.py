"""Finds the runs of a gather: neighbours that one aligned access can move.

Cut a vector of indices into runs along one dimension. In each run, a value may be *level*, the same
throughout, or it may *rise* by one from each element to the next. A gather moves whole runs if its
indices rise from a multiple of the run's length, and its mask is level.
"""

from math import gcd
from typing import NamedTuple, cast

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, MemRefType, VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import Congruences, element_bytes
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.tile import CopyOp, ToLayoutOp
from xgpu.dialects.vector import GatherOp, StepOp
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.splats import splat_value
from xgpu.xdsl_extras.strides import has_unit_minor_stride

_MAX_OPS = 128
"""How many ops the indices are followed through. The limit keeps the time linear."""
_BELOW = (2, 5, 6, 9)
"""The predicates slt, sge, ult and uge, which turn exactly at their second operand."""


class Gathered(NamedTuple):
    """The source of a `vector.gather`, or of a `tile.copy` that gathers."""

    buffer: SSAValue
    start: tuple[SSAValue, ...]
    positions: SSAValue
    mask: SSAValue | None

    def run(self, dim: int, congruences: Congruences) -> int:
        """The length of its longest runs along a dimension. It is a power of two."""
        type, size = cast(MemRefType, self.buffer.type), element_bytes(self.buffer)
        if not size or type.get_num_dims() != 1 or not has_unit_minor_stride(type):
            return 1
        if getattr(type.element_type, "bitwidth", 1) % 8:
            return 1
        first = congruences.of_element(self.buffer, self.start or [0]).divisor
        length = gcd(shape_of(self.positions)[dim], max(WIDEST_ACCESS // size, 1), first)
        while length > 1:
            rises = _Runs(length, congruences).of(self.positions, dim) == _Run(True, length)
            if rises and (self.mask is None or is_level(self.mask, dim, length, congruences)):
                break
            length //= 2
        return length


def gathered_by(op: GatherOp | CopyOp) -> Gathered:
    if isinstance(op, GatherOp):
        return Gathered(op.base, tuple(op.offsets), op.indices, op.mask)
    return Gathered(op.source, (), op.source_indices[0], op.mask)


def is_level(value: SSAValue, dim: int, length: int, congruences: Congruences) -> bool:
    """For a length that is a power of two."""
    run = _Runs(length, congruences).of(value, dim)
    return run is not None and not run.rises


class _Run(NamedTuple):
    rises: bool
    divisor: int
    """Of the run's first value, and of its length."""


class _Runs:
    def __init__(self, length: int, congruences: Congruences):
        self._length, self._congruences = length, congruences
        self._known: dict[tuple[SSAValue, int | None], _Run | None] = {}

    def of(self, value: SSAValue, dim: int | None) -> _Run | None:
        """With no dimension, each element is a level run of its own."""
        if not isinstance(value.type, VectorType):
            is_integer = isinstance(value.type, IndexType | IntegerType)
            return self._level(self._congruences.of(value).divisor if is_integer else 1)
        if (value, dim) not in self._known:
            self._known[value, dim] = None
            is_followed = isinstance(value.owner, Operation) and len(self._known) <= _MAX_OPS
            found = self._made_by(cast(Operation, value.owner), dim) if is_followed else None
            self._known[value, dim] = found or (self._level(1) if dim is None else None)
        return self._known[value, dim]

    def _level(self, divisor: int) -> _Run:
        return _Run(False, gcd(divisor, self._length))

    def _made_by(self, op: Operation, dim: int | None) -> _Run | None:
        if view := view_of(op):
            inner = None if dim is None else view.dims[dim]
            is_aligned = inner is None or view.origin[inner] % self._length == 0
            return self.of(view.source, inner) if is_aligned else None
        match op:
            case StepOp():
                return None if dim is None else _Run(True, self._length)
            case arith.ConstantOp() if (number := splat_value(op.value)) is not None:
                return self._level(number.value.data if isinstance(number, IntegerAttr) else 1)
            case vector.BroadcastOp() | ToLayoutOp():
                return self.of(op.operands[0], dim)
            case vector.CreateMaskOp() if dim is not None:
                is_whole = self.of(op.operands[dim], None) == self._level(0)
                return self._level(1) if is_whole else None
            case _:
                runs = (
                    [self.of(each, dim) for each in op.operands] if is_elementwise(op) else [None]
                )
                return None if None in runs else self._computed(op, cast(list[_Run], runs))

    def _computed(self, op: Operation, runs: list[_Run]) -> _Run | None:
        name, rising = op.name.removeprefix("arith."), [each.rises for each in runs]
        divisor = gcd(*(each.divisor for each in runs))
        if not any(rising):
            if name == "muli":
                return self._level(runs[0].divisor * runs[1].divisor)
            return self._level(divisor if name in ("addi", "subi", "remui") else 1)
        # A narrow integer may wrap within a run.
        if element_type_of(op.operand_types[0]) != IndexType() or sum(rising) > 1:
            return None
        if name == "addi" or (name == "subi" and rising[0]):
            return _Run(True, divisor)
        # No multiple of the second operand lies inside a run.
        if rising == [True, False] and divisor == self._length:
            if name == "remui":
                return _Run(True, divisor)
            is_bound = isinstance(op, arith.CmpiOp) and op.predicate.value.data in _BELOW
            return self._level(1) if name == "divui" or is_bound else None
        return None
