"""The ops that come to a wgmma, at every level. `warpgroups` has the instruction itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import prod
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from xgpu.simulator.accumulators import WGMMA_OPS, Accumulators, only_moves
from xgpu.simulator.async_proxy import CHUNK
from xgpu.simulator.attributes import attribute, operand_groups, static_shape
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.fragments import WARP, Registers, unpack
from xgpu.simulator.ops.nvgpu import fragment
from xgpu.simulator.ops.tma import swizzle_of
from xgpu.simulator.ops.warpgroups import (
    K_BYTES,
    ROWS,
    WARPGROUP,
    MatrixLayout,
    SharedMatrix,
    Warpgroups,
    Wgmma,
)
from xgpu.simulator.pointers import Pointer, address_of, in_workgroup_memory, pointer_to
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import integer, scalar_for, scalar_of
from xgpu.simulator.scheduler import split_off
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import UNIFORM, Array, Value, as_index, positions, with_shape
from xgpu.xdsl_extras.diagnostics import Diagnostic
from xgpu.xdsl_extras.refusals import Unsupported

_FENCE = "nvvm.wgmma.fence.aligned"
_CONSTANTS = ("arith.constant", "llvm.mlir.", "ub.poison")

_TYPES = {
    **{name: scalar_for(name) for name in ("f16", "bf16", "f32")},
    **{"tf32": scalar_for("f32"), "e4m3": scalar_for("f8E4M3FN"), "e5m2": scalar_for("f8E5M2")},
    **{"s8": integer(8), "u8": integer(8, unsigned=True), "s32": integer(32)},
}
_SWIZZLES = (0, 128, 64, 32)
"""By the two highest bits of a descriptor."""


@step(_FENCE, lanes=WARP, waits=True)
def _fence(threads: Threads) -> None:
    threads.shared(Warpgroups).fence(threads)


@step("nvvm.wgmma.commit.group.sync.aligned", lanes=WARP, waits=True)
def _commit(threads: Threads) -> None:
    threads.shared(Warpgroups).commit(threads)


@model("nvvm.wgmma.wait.group.sync.aligned", lanes=WARP, waits=True)
def _wait(op: Operation) -> Step:
    groups_left = attribute(op, "group").value.data
    return lambda threads: threads.shared(Warpgroups).wait(threads, groups_left)


def _issuing(op: Operation, registers: Sequence[SSAValue], multiply: Step) -> Step:
    """The step of an op that multiplies, and reads or adds to these registers."""
    writer = _unfenced_writer(op, registers)

    def issue(threads: Threads, *operands: Value) -> Value:
        split_off(threads, issue)
        if writer is not None:
            note = Diagnostic.at(writer, "note", "they are written here")
            message = "has registers that are written with no wgmma.fence after it"
            threads.tolerate(threads.fault(message, None, note))
        return multiply(threads, *operands)

    return issue


def _unfenced_writer(op: Operation, registers: Sequence[SSAValue]) -> Operation | None:
    """An op of the block, since its last fence, that computes one of the registers."""
    recent = set(takewhile(lambda each: each.name != _FENCE, _ops_before(op)))
    sources = [value.owner for value in registers]
    for source in sources:
        if not isinstance(source, Operation) or source not in recent:
            continue
        recent.remove(source)
        if source.regions or source.name in WGMMA_OPS or source.name.startswith(_CONSTANTS):
            continue
        if not only_moves(source):
            return source
        sources += (operand.owner for operand in source.operands)
    return None


def _ops_before(op: Operation) -> Iterator[Operation]:
    while (previous := op.prev_op) is not None:
        yield (op := previous)


def _decoded(threads: Threads, descriptor: Array, is_transposed: bool) -> SharedMatrix:
    """The ISA's "Matrix Descriptor Format": each offset is 14 bits, in units of 16 bytes."""
    if (fields := threads.agreed(descriptor >> 16)) is None:
        raise Unsupported("the simulator needs the descriptors of one wgmma to have one layout")
    if fields >> 33 & 7:
        raise Unsupported("the simulator does not model a descriptor with a base offset")
    leading, stride = ((fields >> shift & 0x3FFF) * CHUNK for shift in (0, 16))
    layout = MatrixLayout(leading, stride, _SWIZZLES[fields >> 46 & 3], is_transposed)
    return SharedMatrix(in_workgroup_memory(threads, (descriptor & 0x3FFF) * CHUNK), layout)


@model("nvvm.wgmma.mma_async", "nvvm.wgmma.mma_async.rs", lanes=WARP, waits=True)
def _nvvm_wgmma(op: Operation) -> Step:
    def setting(name: str) -> str | None:
        return None if (attr := attribute(op, name)) is None else str(attr.data)

    names = [str(setting(f"type{each}")) for each in "ABD"]
    if not _TYPES.keys() >= set(names):
        raise Unsupported("the simulator does not model a wgmma on single bits")
    lhs, rhs, result = map(_TYPES.__getitem__, names)
    sign = 1 if setting("scaleA") == setting("scaleB") else -1
    columns, saturates = attribute(op, "shape").n.data, setting("satfinite") == "satfinite"
    instruction, registers = Wgmma(columns, lhs, rhs, result, sign, saturates), Registers(op)
    adds, has_a_in_registers = setting("scaleD") == "one", op.name.endswith(".rs")
    transposes_a, transposes_b = setting("layoutA") == "col", setting("layoutB") == "row"

    def multiply(threads: Threads, total: Sequence[Array], a: Value, b: Array) -> Value:
        left = unpack(a, lhs) if has_a_in_registers else _decoded(threads, a, transposes_a)
        matrices = left, _decoded(threads, b, transposes_b)
        accumulators = instruction.run(threads, *matrices, unpack(total, result) if adds else None)
        return registers.pack(accumulators, result)

    return _issuing(op, op.operands[not adds : 1 + has_a_in_registers], multiply)


@model("hopper.wgmma", lanes=WARP, waits=True)
def _hopper_wgmma(op: Operation) -> Step:
    lhs, lhs_indices, rhs, rhs_indices, _ = operand_groups(op)
    a, b, total = op.operands[lhs.start], op.operands[rhs.start], op.operands[-1]
    shape = static_shape(total)
    instruction = Wgmma(2 * prod(shape), scalar_of(a), scalar_of(b), scalar_of(total))
    a_layout, b_layout = (_layout(attribute(op, name)) for name in ("a_layout", "b_layout"))

    def matrix(threads: Threads, layout: MatrixLayout, memref: MemRef, *at: Array) -> SharedMatrix:
        return SharedMatrix(
            pointer_to(memref, memref.address(threads, [*map(as_index, at)])), layout
        )

    def multiply(threads: Threads, *operands: Value) -> Array:
        assert b_layout is not None
        right = matrix(threads, b_layout, operands[rhs.start], *operands[rhs_indices])
        if a_layout is None:
            left = with_shape(operands[0], [-1])
        else:
            left = matrix(threads, a_layout, operands[0], *operands[lhs_indices])
        return with_shape(
            instruction.run(threads, left, right, with_shape(operands[-1], [-1])), shape
        )

    return _issuing(op, [total] if a_layout else [a, total], multiply)


@model("hopper.descriptor")
def _descriptor(op: Operation) -> Step:
    leading, stride, swizzle, _ = _layout(attribute(op, "layout")) or (0, 0, 0, False)
    fields = leading // CHUNK << 16 | stride // CHUNK << 32 | _SWIZZLES.index(swizzle) << 62

    def describe(threads: Threads, memref: MemRef, *at: Array) -> Array:
        start = pointer_to(memref, memref.address(threads, [*map(as_index, at)]))
        return address_of(threads, start) // CHUNK & 0x3FFF | np.uint64(fields).view(np.int64)

    return describe


def _layout(attr: Any) -> MatrixLayout | None:
    return attr and MatrixLayout(
        attr.leading.data, attr.stride.data, attr.swizzle.data, attr.is_transposed
    )


@dataclass(frozen=True)
class _Tile:
    """An operand of `nvgpu.warpgroup.mma`, as TMA leaves it.

    Its contiguous dimension is cut into panels as wide as the swizzle, which lie one after another.
    """

    start: Pointer
    swizzle: int

    def part(
        self, rows: int, k_bytes: int, row: int, k_byte: int, is_transposed: bool
    ) -> SharedMatrix:
        """What one instruction reads, from this row along M or N and this byte along K."""
        width = self.swizzle or CHUNK
        # Only elements of two bytes are ever transposed.
        lines, line, byte = (
            (k_bytes // 2, k_byte // 2, 2 * row) if is_transposed else (rows, row, k_byte)
        )
        panel = lines * width
        start = self.start.plus(byte // width * panel + line * width + byte % width)
        offsets = (8 * width, panel) if is_transposed and not self.swizzle else (panel, 8 * width)
        return SharedMatrix(start, MatrixLayout(*offsets, self.swizzle, is_transposed))


@model("nvgpu.warpgroup.generate.descriptor", lanes=WARP)
def _generate_descriptor(op: Operation) -> Step:
    swizzle = swizzle_of(op.operands[1].type)
    return lambda _, memref, __: _Tile(pointer_to(memref), swizzle)


def _fragmented(value: SSAValue) -> Any:
    type_: Any = value.type
    return type_.fragmented


@model("nvgpu.warpgroup.mma.init.accumulator", lanes=WARP)
def _init_accumulator(op: Operation) -> Step:
    """An accumulator is a lane's registers for each 64 rows."""
    rows, columns = static_shape(vector := _fragmented(op.results[0]))
    zeros = np.zeros((rows // ROWS, columns // 2, *UNIFORM), scalar_of(vector).dtype)
    return lambda _: zeros


@model("nvgpu.warpgroup.mma", lanes=WARP, waits=True)
def _warpgroup_mma(op: Operation) -> Step:
    types: list[Any] = list(op.operand_types)
    (rows, columns), (_, depth) = (
        static_shape(_fragmented(op.results[0])),
        static_shape(types[0].tensor),
    )
    lhs, rhs = scalar_of(types[0].tensor), scalar_of(types[1].tensor)
    instruction = Wgmma(columns, lhs, rhs, scalar_of(_fragmented(op.results[0])))
    k_bytes, attr = depth * lhs.bits // 8, attribute(op, "waitGroup")
    groups_left = 1 if attr is None else attr.value.data
    transposes_a, transposes_b = (attribute(op, f"transpose{each}") is not None for each in "AB")

    def multiply(threads: Threads, a: _Tile, b: _Tile, total: Array) -> Array:
        (warpgroups := threads.shared(Warpgroups)).fence(threads)
        result = np.zeros((*total.shape[:2], *threads.shape), total.dtype)
        for block, accumulators in enumerate(total):
            for k in range(0, k_bytes, K_BYTES):
                left = a.part(rows, k_bytes, block * ROWS, k, transposes_a)
                accumulators = instruction.run(
                    threads, left, b.part(columns, k_bytes, 0, k, transposes_b), accumulators
                )
            result[block] = accumulators
        threads.shared(Accumulators).hold(threads, result)
        warpgroups.commit(threads)
        return warpgroups.wait(threads, groups_left, result)

    return _issuing(op, (), multiply)


@model("nvgpu.warpgroup.mma.store", lanes=WARP)
def _store_accumulator(op: Operation) -> Step:
    rows, columns = static_shape(_fragmented(op.operands[0]))
    row, column = np.divmod(fragment("C", 16, columns, 32)[:, None, None], columns)
    row = row + positions(rows // ROWS, 0, 2) * ROWS

    def store(threads: Threads, total: Array, memref: MemRef) -> None:
        indices = row + threads.subgroup % WARPGROUP * 16, column
        memref.store(threads, memref.address(threads, indices), total)

    return store
