"""The body of a kernel whose threads read the factors directly, as suits matrix-vector shapes."""

from collections.abc import Sequence
from functools import partial
from math import prod

from xdsl.dialects import vector
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import SSAValue

from xgpu.analysis.fusion import Access
from xgpu.conversions.linalg_to_gpu.buffers import Buffers, Point, moved
from xgpu.conversions.linalg_to_gpu.epilogue import finish
from xgpu.conversions.linalg_to_gpu.grid import digits
from xgpu.conversions.linalg_to_gpu.phases import direct_phases
from xgpu.conversions.linalg_to_gpu.products import added, contract
from xgpu.conversions.linalg_to_gpu.workgroup import Workgroup
from xgpu.dialects.gpu import ShuffleMode, ShuffleOp
from xgpu.dialects.vector import FromElementsOp
from xgpu.hardware.layouts import Layout, counts
from xgpu.hardware.tiling import ACCUMULATOR_BYTES, shuffled_lanes
from xgpu.transforms.kernel_builder import Number, vector_type

_NO_LOOP = -1
"""Stands for the loop along a group's outputs where a workgroup has only one."""


class ReductionBody:
    def __init__(self, group: Workgroup, layout: Layout, tile: Sequence[int]):
        fused = group.fused
        self._b, self._group, self._fused, self._layout = group.b, group, fused, layout
        self._outputs, self._depth = counts(layout.registers, 2)
        groups, self._lanes = counts(layout.threads, 2)
        self._tile = {loop: tile[loop] for loop in fused.parallel}
        self._along = max((x for x, size in self._tile.items() if size > 1), default=_NO_LOOP)
        self._sizes = {self._along: self._outputs, fused.k: self._depth}
        self._factors = fused.lhs.access, fused.rhs.access
        # Neighbouring threads read neighbouring elements of the matrix.
        if any(self._loops(access)[-1] != fused.k for access in self._factors):
            self._lane, team = group.thread // groups, group.thread % groups
            self._stride = groups
        else:
            self._lane, team = group.thread % self._lanes, group.thread // self._lanes
            self._stride = 1
        self._first = team * self._outputs
        """The number, within the tile, of the thread's first output."""

    def build(self) -> None:
        sums = self._b.zeros(self._fused.accumulator, self._outputs)
        inner = [self._loops(access)[-1] for access in self._factors]
        runs = [(x, loop, self._sizes[loop]) for x, loop in zip(self._factors, inner, strict=True)]
        for phase in direct_phases(self._group.buffers, self._layout.shape[1], runs):
            sums = self._group.along_k(phase, sums, partial(self._add_step, phase.buffers))
        shuffled = shuffled_lanes(self._layout, self._group.chip.subgroup_size, self._stride)
        self._finish(self._shuffle(sums, shuffled), shuffled)

    def _loops(self, access: Access) -> tuple[int, ...]:
        """Those of a thread's block of this factor, with the contiguous one last."""
        along, k = self._along, self._fused.k
        if along in access.loops:
            return (along, k) if access.innermost([along, k]) == k else (k, along)
        return (along, k) if along == _NO_LOOP and access is self._factors[0] else (k,)

    def _add_step(self, buffers: Buffers, point: Point, sums: SSAValue) -> SSAValue:
        k, depth = self._fused.k, self._depth
        point = moved(point, digits(self._first, self._tile) | {k: self._lane * depth})
        blocks: list[tuple[SSAValue, Sequence[int]]] = []
        for access in self._factors:
            match loops := self._loops(access):
                case (rows, columns):
                    shape = self._sizes[rows], self._sizes[columns]
                    blocks.append((buffers.load_rows(access, point, (rows, columns), shape), loops))
                case _:
                    blocks.append((buffers.load(access, point, k, depth), loops))
        return contract(self._b, self._fused, blocks, sums, [self._along]).result

    def _shuffle(self, sums: SSAValue, lanes: int) -> SSAValue:
        """Adds up the sums of that many lanes, in a butterfly."""
        if lanes == 1:
            return sums
        b, element, count = self._b, self._fused.accumulator, self._outputs
        width = b.constant(IntegerAttr(self._group.chip.subgroup_size, i32))
        totals: list[SSAValue] = []
        for output in range(count):
            total = b.add(vector.ExtractOp(sums, [output], element)).result
            for bit in range(lanes.bit_length() - 1):
                offset = b.constant(IntegerAttr(self._stride << bit, i32))
                other = b.add(ShuffleOp(total, offset, width, ShuffleMode.XOR)).shuffle_result
                total = added(b, total, other)
            totals.append(total)
        return b.add(FromElementsOp(totals, vector_type(element, count))).dest

    def _finish(self, sums: SSAValue, shuffled: int) -> None:
        """What shuffles cannot reach meets in workgroup memory. A thread finishes each output."""
        b, group, element = self._b, self._group, self._fused.accumulator
        parts, outputs = self._lanes // shuffled, prod(self._tile.values())
        with group.allocated(element, (parts, outputs)) as partial_sums:
            with b.only_if(b.equal(self._lane % shuffled, 0) if shuffled > 1 else None):
                alignment = self._outputs * ACCUMULATOR_BYTES
                b.store(sums, partial_sums, [self._lane // shuffled, self._first], alignment)
            b.barrier()

            def take(output: Number) -> None:
                def part(number: Number) -> SSAValue:
                    type = vector_type(element, 1)
                    return b.load(partial_sums, [number, output], type, ACCUMULATOR_BYTES)

                (total,) = b.loop(1, parts, 1, lambda i, x: [added(b, x, part(i))], [part(0)])
                point = moved(group.origin, digits(output, self._tile))
                finish(group.buffers, total, point, _NO_LOOP, 1)

            group.in_turns(outputs, take)
