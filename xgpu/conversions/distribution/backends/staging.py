"""The back end for `gpu.subgroup_mma_*` where those ops alone do not suffice.

An opaque fragment cannot be masked, narrowed or loaded with a dynamic stride. Lanes can do all
that to plain vectors, so a piece changes between the two forms, through a scratch tile.
"""

from collections.abc import Sequence
from functools import partial
from math import gcd, prod
from typing import cast

from xdsl.dialects.builtin import MemRefType, bf16, f16, f32
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.transfers import Transfer
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.distribution.access import load, plan_access, store
from xgpu.conversions.distribution.analysis import Analysis, Multiply, Problem
from xgpu.conversions.distribution.backends.subgroup_mma import (
    SubgroupMmaBackend,
    matrix_shape,
    of_any_shape,
)
from xgpu.conversions.distribution.ops.opaque import is_wmma
from xgpu.conversions.distribution.pieces import (
    Cast,
    Fragment,
    Piece,
    Step,
    element_of,
    register_type,
    signless,
)
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.gpu import MMAMatrixType, SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import Digit, Layout, row_major
from xgpu.transforms.subgroup_barriers import subgroup_barrier
from xgpu.transforms.subgroup_scratch import ScratchTile, SubgroupScratch
from xgpu.xdsl_extras.refusals import Refusal

_MAX_ELEMENTS = 1024
"""Of a tile that is staged. Each subgroup of a block needs room for one."""
_LANES = 32


class StagingBackend(SubgroupMmaBackend):
    def __init__(self, chip: Chip | None, flow: ValueFlow, allow_tf32: bool):
        super().__init__(chip, allow_tf32)
        self._scratch = SubgroupScratch(flow.launches)

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        if self._chip:
            return super().multiplies(op, problem)
        # Small tiles of narrow inputs take the least scratch memory.
        inputs = (f16, f16) if problem.narrow_inputs == (f16, f16) else problem.inputs
        steps = 16, 16, 8 if f32 in inputs else 16
        m, n, k = (size if size % x else x for size, x in zip(problem[:3], steps, strict=True))
        tf32 = self._allow_tf32 or problem.narrow_inputs == (bf16, bf16)  # It holds bf16 exactly.
        return [of_any_shape(op, problem._replace(m=m, n=n, k=k, inputs=inputs), tf32)]

    def store(self, analysis: Analysis, write: Transfer, piece: Piece) -> Step | Piece:
        try:
            return super().store(analysis, write, piece)
        except Refusal:
            if piece.fragment.role is None or (in_lanes := _in_lanes(piece)) is None:
                raise
            return in_lanes

    def to_opaque(self, analysis: Analysis, piece: Piece) -> Cast | None:
        op = piece.clearing.op if piece.clearing else analysis.place_of(piece.value)
        type, source = self._type_or_none(op, piece.fragment), _in_lanes(piece)
        if type is None or source is None:
            return None
        order = "rows" if is_wmma(analysis) and piece.fragment.role is not Role.C else None
        return Cast(partial(self._load_matrix, op, type), op, [source], order)

    def from_opaque(self, analysis: Analysis, piece: Piece) -> Cast | None:
        op, (cols, rows) = analysis.place_of(piece.value), piece.layout.registers
        lanes = piece.layout.lanes
        shape = rows.size * lanes[1].size, cols.size * lanes[0].size
        layout = Layout(2, row_major(shape)).remap((rows.dim, cols.dim), piece.layout.rank)
        fragment = Fragment(layout, element_of(piece.value), Role.C)
        if piece.is_narrow() or (type := self._type_or_none(op, fragment)) is None:
            return None
        return Cast(partial(self._store_matrix, op, type), op, [piece._replace(fragment=fragment)])

    def _type_or_none(self, op: Operation, fragment: Fragment) -> MMAMatrixType | None:
        try:
            return cast(MMAMatrixType, self.type_of(op, fragment))
        except Refusal:
            return None

    def _load_matrix(
        self, op: Operation, type: MMAMatrixType, threads: Threads, inputs: Sequence[SSAValue]
    ) -> SSAValue:
        tile = self._free_tile(threads, op, type)
        access = plan_access(
            cast(MemRefType, tile.memref.type), (0, 0), _blocked(*type.get_shape())
        )
        store(threads, inputs[0], tile.memref, [None] * 2, access)
        self._meet(threads)
        return threads.emit(
            SubgroupMmaLoadMatrixOp(type, tile.memref, tile.indices, tile.lead_dimension)
        )

    def _store_matrix(
        self, op: Operation, type: MMAMatrixType, threads: Threads, inputs: Sequence[SSAValue]
    ) -> SSAValue:
        tile, layout = self._free_tile(threads, op, type), _blocked(*type.get_shape())
        threads.builder.insert(
            SubgroupMmaStoreMatrixOp(inputs[0], tile.memref, tile.indices, tile.lead_dimension)
        )
        self._meet(threads)
        access = plan_access(cast(MemRefType, tile.memref.type), (0, 0), layout)
        return load(
            threads,
            tile.memref,
            [None] * 2,
            access,
            register_type(Fragment(layout, type.element_type)),
        )

    def _free_tile(self, threads: Threads, op: Operation, type: MMAMatrixType) -> ScratchTile:
        """The scratch tile, once all lanes are done with what it held."""
        self._meet(threads)
        return self._scratch.tile(threads.builder, op, type.get_shape(), type.element_type)

    def _meet(self, threads: Threads) -> None:
        threads.builder.insert(subgroup_barrier(self._chip and self._chip.vendor))


def _in_lanes(piece: Piece) -> Piece | None:
    """The same elements as plain vectors, if the opaque piece is small enough to stage."""
    (cols, rows), shape = piece.layout.registers, matrix_shape(piece.layout)
    layout = _blocked(*shape).remap((rows.dim, cols.dim), piece.layout.rank)
    fragment = Fragment(layout, signless(piece.fragment.element))
    return piece._replace(fragment=fragment) if prod(shape) <= _MAX_ELEMENTS else None


def _blocked(rows: int, cols: int) -> Layout:
    """A box for each of up to 32 lanes, in row-major order. Further lanes hold copies."""
    down = gcd(rows, _LANES)
    across = gcd(cols, _LANES // down)
    box = Layout(2, row_major((rows // down, cols // across)))
    return box.compose(Layout(2, lanes=(*row_major((down, across)), Digit(2))))
