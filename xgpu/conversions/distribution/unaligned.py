"""Whole runs from rows that may start at any address, for reads marked `xgpu.unaligned`.

They are loaded through a flat view of the buffer, since a run may go on into the next row.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    VectorType,
    i32,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr

from xgpu.analysis.congruence import element_bytes
from xgpu.analysis.transfers import Transfer
from xgpu.conversions.distribution.access import Access, address
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.arith import IndexCastOp, TruncIOp
from xgpu.dialects.tile.hints import Unaligned, unaligned_of
from xgpu.dialects.vector import InsertStridedSliceOp, LoadOp
from xgpu.hardware.layouts import count
from xgpu.hardware.staging import WORD_BYTES, shifting_unit


class UnalignedAccess(NamedTuple):
    read: Transfer
    access: Access
    divisors: Sequence[int]
    """Of the read's indices."""


class Run(NamedTuple):
    """What has been loaded for one run."""

    units: Sequence[SSAValue]
    excess: SSAValue | None
    """How many elements come before the run in them. With None, the one unit is the run."""


def load_runs(threads: Threads, planned: UnalignedAccess) -> list[Run]:
    read, access, _ = planned
    width, size = cast(int, access.width), cast(int, element_bytes(read.buffer))
    described = threads.once(memref.ExtractStridedMetaDataOp, read.buffer).owner
    assert isinstance(described, memref.ExtractStridedMetaDataOp)

    def place_of(indices: Sequence[SSAValue]) -> SSAValue:
        pairs = zip(indices, described.strides, strict=True)
        terms = [threads.multiply(*pair) for pair in pairs]
        return reduce(threads.add, terms)

    one = threads.index(1)
    last = place_of([threads.once(arith.SubiOp, each, one) for each in described.sizes])
    flat = threads.once(_flat_view, described, threads.once(arith.AddiOp, last, one))

    def load(start: SSAValue, length: int, alignment: int) -> SSAValue:
        op = LoadOp(flat, [start], VectorType(read.memref_type.element_type, [length]))
        op.properties["alignment"] = IntegerAttr(alignment, i64)
        return threads.emit(op)

    runs, unit = list[Run](), shifting_unit(width * size) // size
    for register in range(0, count(access.layout.registers), width):
        if unaligned_of(read.op) is Unaligned.WIDE:
            at = address(threads, read.indices, access._replace(width=None), register)
            runs.append(Run([load(place_of(at), width, size)], None))
            continue
        whole, rest = map(place_of, _split_by_unit(threads, planned, register, unit))
        excess = threads.once(arith.AndIOp, rest, threads.index(unit - 1))
        first = threads.add(whole, threads.once(arith.AndIOp, rest, threads.index(-unit)))
        offsets = map(threads.index, range(0, width + unit, unit))
        starts = [threads.add(first, each) for each in offsets]
        runs.append(Run([load(each, unit, unit * size) for each in starts], excess))
    return runs


def _split_by_unit(
    threads: Threads, planned: UnalignedAccess, register: int, unit: int
) -> tuple[list[SSAValue], list[SSAValue]]:
    """A run's indices as a sum, whose first part is known to be whole units.

    Only the second decides the shift. It is mostly the same for many runs, and in each iteration.
    """
    read, access, divisors = planned
    clamped, place = {each.dim for each in access.clamps}, access.layout.element(register)
    whole: list[SSAValue] = []
    starts, origin = list[SSAValue | None](read.indices), list(access.origin)
    for dim, divisor in enumerate(divisors):
        is_whole = dim not in clamped and divisor % unit == 0
        offset = 0 if dim in clamped else (origin[dim] + place[dim]) // unit * unit
        whole.append(
            threads.evaluate(AffineExpr.constant(offset), starts[dim] if is_whole else None)
        )
        starts[dim], origin[dim] = None if is_whole else starts[dim], origin[dim] - offset
    rest = access._replace(origin=tuple(origin), width=None)
    return whole, address(threads, starts, rest, register)


def assemble_runs(threads: Threads, runs: Sequence[Run], type: VectorType) -> SSAValue:
    registers, width = threads.zeros(type), type.element_count() // len(runs)
    for number, run in enumerate(runs):
        part = run.units[0] if run.excess is None else _shifted(threads, run, width)
        place = list(divmod(number * width, type.get_shape()[1]))
        registers = threads.emit(InsertStridedSliceOp(part, registers, place))
    return registers


def _shifted(threads: Threads, run: Run, width: int) -> SSAValue:
    type, excess = cast(VectorType[IntegerType], run.units[0].type), cast(SSAValue, run.excess)
    size = type.element_type.size
    per_word, in_unit = WORD_BYTES // size, type.element_count() * size // WORD_BYTES
    words: list[SSAValue] = []
    for unit in run.units:
        both = threads.emit(vector.BitcastOp(unit, VectorType(i32, [in_unit])))
        words += [threads.emit(vector.ExtractOp(both, [x], i32)) for x in range(in_unit)]
    if in_unit > 1:
        is_in_first = threads.once(arith.CmpiOp, excess, threads.index(per_word), "ult")
        words = [threads.select(is_in_first, *pair) for pair in pairwise(words)]
    in_word = threads.once(arith.AndIOp, excess, threads.index(per_word - 1))
    bits = threads.once(
        IndexCastOp, threads.once(arith.MuliOp, in_word, threads.index(8 * size)), i64
    )
    words = [_funnel_shift(threads, pair, bits) for pair in pairwise(words)]
    joined = threads.assemble(words, VectorType(i32, [len(words)]))
    return threads.emit(vector.BitcastOp(joined, VectorType(type.element_type, [width])))


def _funnel_shift(threads: Threads, pair: Sequence[SSAValue], bits: SSAValue) -> SSAValue:
    words = threads.assemble(pair, VectorType(i32, [2]))
    joined = threads.emit(vector.BitcastOp(words, VectorType(i64, [1])))
    both = threads.emit(vector.ExtractOp(joined, [0], i64))
    return threads.emit(TruncIOp(threads.emit(arith.ShRUIOp(both, bits)), i32))


def _flat_view(described: memref.ExtractStridedMetaDataOp, size: SSAValue) -> Operation:
    old = cast(MemRefType, described.source.type)
    layout = StridedLayoutAttr([1], NoneAttr())
    type = MemRefType(old.element_type, [DYNAMIC_INDEX], layout, old.memory_space)
    return memref.ReinterpretCastOp.from_dynamic(
        described.source, [described.offset], [size], [1], type
    )
