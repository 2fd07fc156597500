"""PTX's wmma, whose fragments are opaque.

Any spread of a matrix over the lanes is a valid model. This one is not the hardware's. For A and B
it depends on the layout of the load, and for C on the element type, so code that relies on any of
that gets wrong results.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.ir import Operation, OpResult, SSAValue

from xgpu.dialects import nvvm
from xgpu.dialects.nvvm import MMAFrag, MMALayout, MMAType
from xgpu.simulator.memory import Buffer
from xgpu.simulator.ops.fragments import (
    Registers,
    gather_matrix,
    require_lanes,
    scatter_matrix,
    unpack,
)
from xgpu.simulator.ops.nvgpu import WARP, to_tf32
from xgpu.simulator.ops.nvvm import ELEMENTS
from xgpu.simulator.ops.subgroup_mma import same_in_all_lanes, tile_offsets
from xgpu.simulator.pointers import Pointer, dereference
from xgpu.simulator.registry import Step, model
from xgpu.simulator.scalars import Scalar
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.timeline import unnamed_lanes
from xgpu.simulator.values import Array, Value
from xgpu.xdsl_extras.diagnostics import Diagnostic

# The CUDA guide's rules for `load_matrix_sync`. A row of fewer bytes needs only its own size, or
# what the PTX ISA asks, which is that of a lane's fragment.
_START_ALIGNMENT = 32
_STRIDE_ALIGNMENT = 16


@dataclass(frozen=True)
class _Matrix:
    mnk: tuple[int, int, int]
    frag: MMAFrag
    layout: MMALayout
    element: Scalar

    @property
    def shape(self) -> tuple[int, int]:
        m, n, k = self.mnk
        return {MMAFrag.A: (m, k), MMAFrag.B: (k, n), MMAFrag.C: (m, n)}[self.frag]

    @property
    def lanes(self) -> Array:
        return unnamed_lanes(self.frag, self.shape)

    @property
    def fragment_bytes(self) -> int:
        """Of a lane's registers. Those of an f16 operand hold 16 elements, whatever its shape."""
        repeats = self.frag is not MMAFrag.C and self.element.bits == 16
        return (16 if repeats else prod(self.shape) // WARP) * self.element.dtype.itemsize

    def places(self, per_lane: int) -> Array:
        """Where each element of each lane is in the row-major matrix. They may repeat."""
        order = np.arange(self.shape[0] * self.shape[1]).reshape(self.shape)
        if self.element.bits == 16 if self.frag is MMAFrag.C else self.layout is MMALayout.COL:
            order = order.T
        return np.resize(order.ravel()[::-1], (per_lane, WARP))

    def gather(self, elements: Array) -> Array:
        """To (workgroup, subgroup, row, column)."""
        distinct = self.shape[0] * self.shape[1] // WARP
        return gather_matrix(elements[:distinct], self.places(distinct), self.shape[0])

    def locate(self, threads: Threads, pointer: Pointer, stride: Array) -> tuple[Buffer, Array]:
        require_lanes(threads, WARP)
        is_transposed, size = self.layout is MMALayout.COL, self.element.dtype.itemsize
        line = self.shape[not is_transposed]
        alignment = max(self.fragment_bytes, min(_START_ALIGNMENT, line * size))
        buffer, offset, _ = dereference(threads, pointer, alignment)
        if buffer.space is Space.PRIVATE:
            raise threads.fault("accesses memory that is private to each lane")
        offset = same_in_all_lanes(threads, offset, "an address")
        stride = same_in_all_lanes(threads, stride, "a stride").astype(np.int64)
        unit = min(_STRIDE_ALIGNMENT // size, line)
        for wrong, rule in (
            (stride % unit != 0, f"is not a multiple of {unit * size} bytes"),
            (stride < line, f"is less than {line}"),
        ):
            if (wrong := threads.active(wrong)).any():
                message = f"has a stride of {first_where(stride, wrong)} elements, which {rule}"
                raise threads.fault(message, wrong)
        return buffer, offset // size + tile_offsets(self.shape, stride, is_transposed)


@model("nvvm.wmma.load", lanes=WARP)
def _load(op: nvvm.WMMALoadOp) -> Step:
    element, registers = ELEMENTS[op.eltype.data], Registers(op)
    matrix = _Matrix(op.shape, op.frag.data, op.layout.data, element)
    places = matrix.places(registers.bits // element.bits)

    def load(threads: Threads, pointer: Pointer, stride: Array) -> Value:
        buffer, offsets = matrix.locate(threads, pointer, stride)
        tile = buffer.load(threads, element.dtype, offsets, lanes=matrix.lanes)
        tile = tile[..., 0].transpose(2, 3, 0, 1)
        return registers.pack(scatter_matrix(tile, places), element)

    return load


@model("nvvm.wmma.store", lanes=WARP)
def _store(op: nvvm.WMMAStoreOp) -> Step:
    matrix = _Matrix(op.shape, MMAFrag.C, op.layout.data, ELEMENTS[op.eltype.data])

    def store(threads: Threads, pointer: Value, *operands: Array) -> None:
        *registers, stride = operands
        buffer, offsets = matrix.locate(threads, pointer, stride)
        tile = matrix.gather(unpack(registers, matrix.element))
        buffer.store(threads, offsets, tile.transpose(2, 3, 0, 1)[..., None], lanes=matrix.lanes)

    return store


def _load_of(register: SSAValue) -> nvvm.WMMALoadOp | None:
    """The load that a register comes straight from."""
    while isinstance(register, OpResult) and register.op.name == "llvm.extractvalue":
        register = register.op.operands[0]
    return register.owner if isinstance(register.owner, nvvm.WMMALoadOp) else None


def _refusal(load: Operation, frag: MMAFrag, layout: MMALayout) -> Step:
    def refuse(threads: Threads, *_: Array) -> None:
        note = Diagnostic.at(load, "note", "the load is here")
        message = f"takes {frag.upper()} in the layout '{layout}', but it was not loaded as that"
        raise threads.fault(message, None, note)

    return refuse


@model("nvvm.wmma.mma", lanes=WARP, rounds=True)
def _mma(op: nvvm.WMMAMmaOp) -> Step:
    element, result = ELEMENTS[op.eltype_a.data], ELEMENTS[op.eltype_b.data]
    a = _Matrix(op.shape, MMAFrag.A, op.layout_a.data, element)
    b = _Matrix(op.shape, MMAFrag.B, op.layout_b.data, element)
    frags = [op.frag_of_operand(index) for index in range(len(op.args))]
    b_start, c_start = frags.index(MMAFrag.B), frags.index(MMAFrag.C)
    for matrix, register in ((a, op.args[0]), (b, op.args[b_start])):
        load = _load_of(register)
        if load is not None and (load.frag.data, load.layout.data) != (matrix.frag, matrix.layout):
            return _refusal(load, matrix.frag, matrix.layout)
    registers = Registers(op)
    places = _Matrix(op.shape, MMAFrag.C, MMALayout.ROW, result).places(
        registers.bits // result.bits
    )

    def multiply(threads: Threads, *operands: Array) -> Value:
        require_lanes(threads, WARP)
        threads.count_matrix_instruction()
        lhs, rhs = unpack(operands[:b_start], element), unpack(operands[b_start:c_start], element)
        if op.eltype_a.data is MMAType.TF32:
            lhs, rhs = to_tf32(lhs), to_tf32(rhs)
        product = a.gather(element.widened(lhs)) @ b.gather(element.widened(rhs))
        total = scatter_matrix(product, places) + result.widened(unpack(operands[c_start:], result))
        return registers.pack(result.convert(total), result)

    return multiply
