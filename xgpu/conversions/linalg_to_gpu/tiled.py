"""The body of a kernel that stages tiles in workgroup memory, for matrix units or for threads."""

from collections.abc import Sequence
from functools import partial, reduce
from math import gcd, lcm

from xdsl.dialects import vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    IntegerAttr,
    StringAttr,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineMap

from xgpu.analysis.fusion.model import bytes_of
from xgpu.conversions.linalg_to_gpu.buffers import Buffers, Point, moved
from xgpu.conversions.linalg_to_gpu.copies import Tile, copy_tile
from xgpu.conversions.linalg_to_gpu.epilogue import finish
from xgpu.conversions.linalg_to_gpu.phases import staged_phases
from xgpu.conversions.linalg_to_gpu.products import added, contract
from xgpu.conversions.linalg_to_gpu.workgroup import Phase, Workgroup
from xgpu.dialects import gpu
from xgpu.dialects.tile import INSTRUCTION
from xgpu.dialects.vector import ExtractStridedSliceOp
from xgpu.hardware.layouts import position
from xgpu.hardware.tiling import ACCUMULATOR_BYTES, Tiling
from xgpu.transforms.kernel_builder import Index, Number, vector_type
from xgpu.transforms.planning import problem_of
from xgpu.transforms.staged_loops import STAGES

_IN_BOUNDS = ArrayAttr([BoolAttr.from_bool(True)] * 2)
_IDENTITY = AffineMapAttr(AffineMap.identity(2))

_FREE_BYTES = 16 * 1024
"""Workgroup memory that is too little to limit how many workgroups run at once."""


class TiledBody:
    def __init__(self, group: Workgroup, tiling: Tiling):
        b, fused = group.b, group.fused
        assert fused.m is not None
        assert fused.n is not None
        self._b, self._group, self._fused, self._tiling = b, group, fused, tiling
        self._m, self._n = fused.m, fused.n
        self._problem = problem_of(fused, fused.m, fused.n)
        sides = (fused.lhs, fused.m, tiling.m), (fused.rhs, fused.n, tiling.n)
        self._tiles = [
            Tile(factor.access, (loop, fused.k), (size, tiling.k))
            if along_k
            else Tile(factor.access, (fused.k, loop), (tiling.k, size))
            for (factor, loop, size), along_k in zip(
                sides, tiling.staged_along_k(self._problem), strict=True
            )
        ]
        worker = group.thread
        if tiling.instruction is not None:
            worker = Index(b, b.add(gpu.SubgroupIdOp()).result)
        self._row, self._column, self._layer = position(tiling.workers.threads, worker, 3)
        self._rows, _, self._layers = tiling.workers.shape

    def build(self) -> None:
        sums = self._b.zeros(self._fused.accumulator, *self._tiling.worker_tile)
        for phase in staged_phases(self._group, self._tiling.k, self._tiles):
            sums = self._add_phase(phase, sums)
        self._finish(sums)

    def _add_phase(self, phase: Phase, sums: SSAValue) -> SSAValue:
        b, group, (lhs, rhs) = self._b, self._group, self._tiles
        stages = self._tiling.stages if phase.is_main else 1
        mark: dict[str, Attribute] = {STAGES: IntegerAttr(stages, i64)} if stages > 1 else {}
        with (
            group.allocated(lhs.access.element, lhs.shape) as left,
            group.allocated(rhs.access.element, rhs.shape) as right,
        ):

            def add_step(point: Point, sums: SSAValue) -> SSAValue:
                for tile, target in ((lhs, left), (rhs, right)):
                    copy_tile(group, phase.buffers, tile, point, target, rolled=not phase.is_main)
                b.barrier()
                sums = self._multiply((left, right), sums)
                b.barrier()
                return sums

            return group.along_k(phase, sums, add_step, mark)

    def _multiply(self, staged: Sequence[SSAValue], sums: SSAValue) -> SSAValue:
        """Goes through the step in slices, so that few of its elements are in registers."""
        tiling, instruction, k = self._tiling, self._tiling.instruction, self._fused.k
        share = tiling.k // self._layers
        depth = lcm(instruction.k, gcd(share, 16)) if instruction else gcd(share, 4)
        rows, columns = tiling.worker_tile
        sizes = {self._m: rows, self._n: columns, k: depth}
        origin = {
            self._m: self._row * rows,
            self._n: self._column * columns,
            k: self._layer * share,
        }

        def add_slice(start: Number, sums: SSAValue) -> list[SSAValue]:
            starts = moved(origin, {k: start})
            factors = [
                (self._read(tile, buffer, starts, sizes), tile.loops)
                for tile, buffer in zip(self._tiles, staged, strict=True)
            ]
            op = contract(self._b, self._fused, factors, sums, (self._m, self._n))
            if instruction is not None:
                op.attributes[INSTRUCTION] = StringAttr(instruction.name)
            return [op.result]

        if instruction is None:
            return self._b.loop(0, share, depth, add_slice, [sums])[0]
        for start in range(0, share, depth):
            (sums,) = add_slice(start, sums)
        return sums

    def _read(self, tile: Tile, buffer: SSAValue, starts: Point, sizes: dict[int, int]) -> SSAValue:
        b, element = self._b, tile.access.element
        indices, shape = [starts[x] for x in tile.loops], [sizes[x] for x in tile.loops]
        type = vector_type(element, *shape)
        if self._tiling.instruction is None:
            return b.load(buffer, indices, type, shape[1] * bytes_of(element))
        padding = b.zero(element)
        read = vector.TransferReadOp(
            buffer, b.values(indices), padding, type, _IN_BOUNDS, _IDENTITY
        )
        return b.add(read).result

    def _finish(self, sums: SSAValue) -> None:
        """The sums pass through workgroup memory, a strip of each worker's rows at a time.

        There any thread can take a run of neighbours, check it against the edges, and store it
        in one access.
        """
        b, tiling, height = self._b, self._tiling, self._strip_height()
        rows, columns = tiling.worker_tile
        shape = self._layers * self._rows * height, tiling.n
        place = self._layer * self._rows + self._row
        with self._group.allocated(self._fused.accumulator, shape) as strips:
            for top in range(0, rows, height):
                strip = sums
                if height < rows:
                    strip = b.add(ExtractStridedSliceOp(sums, [top, 0], [height, columns])).result
                indices = b.values([place * height, self._column * columns])
                if top:
                    b.barrier()
                if tiling.instruction is None:
                    b.store(strip, strips, [*map(b.number, indices)], columns * ACCUMULATOR_BYTES)
                else:
                    b.add(
                        vector.TransferWriteOp(strip, strips, indices, _IN_BOUNDS, None, _IDENTITY)
                    )
                b.barrier()
                self._finish_strips(strips, top, height)

    def _strip_height(self) -> int:
        """As many rows as fit in the memory that the main loop had."""
        tiling, chip, rows = self._tiling, self._group.chip, self._tiling.worker_tile[0]
        least = tiling.instruction.m if tiling.instruction else 1
        room = max(tiling.staging_bytes(self._problem, chip, padded=False), _FREE_BYTES)
        heights = [height for height in range(least, rows + 1, least) if rows % height == 0]
        return max((each for each in heights if tiling.strip_bytes(each) <= room), default=least)

    def _finish_strips(self, strips: SSAValue, top: int, height: int) -> None:
        b, group, tiling, n = self._b, self._group, self._tiling, self._n
        widest = gcd(tiling.n, max(access.widest(n) for access, _ in self._fused.stores))
        layer_rows = self._rows * height

        def finish_runs(buffers: Buffers) -> None:
            width = gcd(widest, buffers.divisors[n])
            runs_per_row, type = tiling.n // width, vector_type(self._fused.accumulator, width)

            def take(run: Number) -> None:
                row, column = run // runs_per_row, run % runs_per_row * width
                parts = (
                    b.load(strips, [row + first, column], type, width * ACCUMULATOR_BYTES)
                    for first in range(0, self._layers * layer_rows, layer_rows)
                )
                sums = reduce(partial(added, b), parts)
                if height < tiling.worker_tile[0]:
                    row = row // height * tiling.worker_tile[0] + row % height + top
                finish(buffers, sums, moved(group.origin, {self._m: row, n: column}), n, width)

            group.in_turns(layer_rows * runs_per_row, take)

        is_aligned, aligned = group.buffers.hoping([(n, widest)])
        if is_aligned is None:
            finish_runs(aligned)
        else:
            b.branch(is_aligned, lambda: finish_runs(aligned), lambda: finish_runs(group.buffers))
