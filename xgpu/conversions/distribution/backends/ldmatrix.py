"""Loads from workgroup memory with `nvgpu.ldmatrix`.

It fills each register from a block of eight 16-byte lines. Lanes 8i to 8i+7 give the addresses of
the lines of block i, so listing the blocks in the fragment's own order suits any fragment.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.access import Access, address
from xgpu.conversions.distribution.pieces import Piece, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.nvgpu import LdMatrixOp
from xgpu.dialects.vector import ExtractStridedSliceOp
from xgpu.hardware.layouts import Digit, Layout, count, merged
from xgpu.xdsl_extras.shapes import element_bits
from xgpu.xdsl_extras.strides import has_unit_minor_stride, strides_and_offset

_REGISTER_BITS = 32
_LINE_BITS = 128
_LINES = 8
_MAX_BLOCKS = 4
_TRANSPOSABLE_BITS = 16


class LdMatrix(NamedTuple):
    read: Transfer
    lines: Access
    """Where each lane points. It starts before the piece where that is the second of a pair."""
    blocks: int
    transposed: bool
    first_register: int


def plan_ldmatrix(read: Transfer, piece: Piece, wrap_spare_lanes: bool) -> LdMatrix | None:
    type, bits = read.memref_type, element_bits(piece.fragment.element)
    if not (is_workgroup_memory(type) and has_unit_minor_stride(type)):
        return None
    if (dims := _block_dims(piece.layout, _REGISTER_BITS // bits)) is None:
        return None
    (along, across), last = (read.view.dims[dim] for dim in dims), type.get_num_dims() - 1
    transposed = along != last
    if None in (along, across) or (transposed and (across != last or bits != _TRANSPOSABLE_BITS)):
        return None

    blocks = [digit for digit in piece.layout.registers[1:] if digit.size > 1]
    registers, origin, first_register = count(blocks), list(piece.origin), 0
    if registers not in (1, 2, _MAX_BLOCKS):
        return None
    # Two small fragments side by side in the read vector share one load.
    side = dims[0] if any(digit.dim == dims[1] for digit in blocks) else dims[1]
    width = piece.layout._replace(subgroups=()).shape[side]
    place = origin[side] // width % 2
    end = origin[side] + (1 - place) * width + piece.layout.shape[side]
    if 2 * registers <= _MAX_BLOCKS and end <= shape_of(read.vector)[side]:
        blocks.append(Digit(2, side, width))
        origin[side], first_register = origin[side] - place * width, place * registers

    lines, contiguous = dims if transposed else dims[::-1]
    lanes = merged([Digit(_LINES, lines, 1), *blocks])
    # The addresses of any other lanes go unused. MLIR lets them run on along the lines.
    if (spare := _MAX_BLOCKS // count(blocks)) > 1 and wrap_spare_lanes:
        lanes += (Digit(spare),)
    elif spare > 1 and lanes[-1].dim != contiguous:
        lanes += (Digit(spare, contiguous, _LINE_BITS // bits),)
    layout = Layout(len(origin), (), lanes, piece.layout.subgroups).remap(read.view.dims, last + 1)
    return LdMatrix(
        read, Access(read.view.pull(origin), layout), count(blocks), transposed, first_register
    )


def is_aligned(load: LdMatrix, congruences: Congruences) -> bool:
    """Whether each line starts on a multiple of 16 bytes."""
    read, type = load.read, load.read.memref_type
    strides, _ = strides_and_offset(type) or ((), 0)
    line = _LINE_BITS // element_bits(type.element_type)
    moves = (
        x.stride * (strides[x.dim] or 1) for x in load.lines.layout.threads if x.dim is not None
    )
    first = congruences.of_element(read.buffer, read.indices, load.lines.origin)
    return first.is_multiple_of(line) and all(move % line == 0 for move in moves)


class LoadByLdMatrix(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: tuple[LdMatrix, bool],
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        (load, shared), type = choice, register_type(piece.fragment)
        registers, run = type.get_shape()

        def ldmatrix() -> Operation:
            indices = address(threads, load.read.indices, load.lines, 0, shared)
            loaded = VectorType(type.element_type, [load.blocks, run])
            return LdMatrixOp(loaded, load.read.buffer, indices, load.blocks, load.transposed)

        loaded = threads.remembered((LdMatrixOp, load.lines, load.transposed), ldmatrix)
        if registers == load.blocks:
            return loaded
        return threads.emit(
            ExtractStridedSliceOp(loaded, [load.first_register, 0], [registers, run])
        )


def _block_dims(layout: Layout, run: int) -> tuple[int, int] | None:
    """Along and across the runs, if four lanes share each of eight lines with one register each."""
    match layout.registers[:1] + layout.lanes:
        case (Digit(size, int(along), 1), Digit(4, dim, stride), Digit(8, int(across), 1)):
            return (along, across) if size == stride == run and dim == along else None
        case _:
            return None
