"""`tile.tmem_mma`, the waits for it, and the kernel's tensor memory. One thread starts products."""

from collections.abc import Generator
from contextlib import contextmanager
from itertools import product
from typing import cast

from xdsl.dialects import arith, llvm, memref
from xdsl.dialects.builtin import IntegerAttr, IntegerType, i1, i32, i64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from xgpu.conversions.distribution.hopper.panels import Panels
from xgpu.conversions.distribution.hopper.tensor_memory import pointer_from
from xgpu.dialects import hopper, nvgpu, nvvm
from xgpu.dialects.nvvm import tcgen05
from xgpu.dialects.tile.products import MmaOperand, MmaWaitOp
from xgpu.dialects.tile.tensor_memory import TmemMmaOp, TmemOp, matrix_in
from xgpu.hardware import tensor_memory
from xgpu.hardware.instructions import Family
from xgpu.hardware.tensor_memory import QUARTER_LANES, QUARTERS, SUBGROUP_ROWS, column_of
from xgpu.hardware.wgmma import kind_of, wgmma_named
from xgpu.transforms.kernel_builder import Index, KernelBuilder
from xgpu.transforms.tile.hopper.tensor_memory import columns_in
from xgpu.transforms.tile.loops import builder_before
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.shapes import element_type_of

_KINDS = {
    **dict.fromkeys(("f16", "bf16"), tcgen05.MmaKind.F16),
    "tf32": tcgen05.MmaKind.TF32,
    "fp8": tcgen05.MmaKind.F8F6F4,
    "s8": tcgen05.MmaKind.I8,
}
_FINISHED, _ADDRESS = range(2)
"""The kernel keeps the address of its tensor memory in the place of a second mbarrier."""


class TensorMemory:
    """That of a consumer whose vectors have been spread over so many subgroups."""

    def __init__(self, consumer: Block, subgroup: SSAValue, lane: SSAValue, subgroups: int):
        self._consumer, self._subgroups = consumer, subgroups
        self._subgroup, self._lane = subgroup, lane

    def lower(self) -> None:
        ops = list(self._consumer.walk())
        if not (places := [op for op in ops if isinstance(op, TmemOp)]):
            return
        ends = (
            x.column.value.data + columns_in(matrix_in(x.place), self._subgroups) for x in places
        )
        columns = 1 << (max(tensor_memory.FEWEST_COLUMNS, *ends) - 1).bit_length()
        b = builder_before(ops[0])
        barriers = b.add(nvgpu.MBarrierCreateOp(2)).results[0]
        phase = b.add(memref.AllocaOp.get(i1, shape=[])).memref
        b.add(memref.StoreOp.get(_number(b, 0, i1), phase, []))
        base = self._allocate(b, barriers, columns)
        subgroup = Index(b, self._subgroup)
        lane = subgroup % QUARTERS * QUARTER_LANES + subgroup // QUARTERS * SUBGROUP_ROWS
        shifted = b.add(arith.IndexCastOp(b.value(lane * 2**tensor_memory.LANE_SHIFT), i32))
        own = b.pure(arith.AddiOp, base, shifted.result)
        for op in ops:
            if isinstance(op, TmemMmaOp):
                self._multiply(builder_before(op), op, base)
                Rewriter.erase_op(op)
            elif isinstance(op, MmaWaitOp):
                self._wait(builder_before(op), barriers, phase)
                Rewriter.erase_op(op)
        for place in places:
            address = b.pure(arith.AddiOp, own, _number(b, place.column.value.data))
            for use in list(place.place.uses):
                Rewriter.replace_op(use.operation, [], [address])
        for place in places:
            Rewriter.erase_op(place)
        self._free(base, columns)

    def arrive_after_products(self, b: KernelBuilder, barriers: SSAValue, index: SSAValue) -> None:
        """Each subgroup arrives once, so none falls a phase behind. Only the first has products."""

        def commit() -> None:
            with b.only_if(b.add(nvvm.ElectSyncOp()).pred):
                b.add(tcgen05.CommitOp(_pointer_to(b, barriers, index)))

        def arrive() -> None:
            with b.only_if(b.equal(Index(b, self._lane), 0)):
                b.add(hopper.MBarrierArriveOp(barriers, index))

        b.branch(self._is_first(b), commit, arrive)

    def _allocate(self, b: KernelBuilder, barriers: SSAValue, columns: int) -> SSAValue:
        slot = _pointer_to(b, barriers, b.value(_ADDRESS))
        with b.only_if(self._is_first(b)):
            b.add(tcgen05.AllocOp(slot, _number(b, columns)))
            b.add(tcgen05.RelinquishOp())
        with self._leading(b):
            b.add(nvgpu.MBarrierInitOp(barriers, *b.values([_FINISHED, self._subgroups])))
            b.add(nvvm.FenceMBarrierInitOp())
        b.add(tcgen05.FenceOp(tcgen05.FenceKind.BEFORE))
        b.barrier()
        b.add(tcgen05.FenceOp(tcgen05.FenceKind.AFTER))
        return b.add(llvm.LoadOp(slot, i32)).results[0]

    def _free(self, base: SSAValue, columns: int) -> None:
        self._consumer.add_op(fence := tcgen05.FenceOp(tcgen05.FenceKind.AFTER))
        (b := builder_before(fence)).barrier()
        with b.only_if(self._is_first(b)):
            b.add(fence.clone())
            b.add(tcgen05.DeallocOp(_in_tensor_memory(b, base, 0), _number(b, columns)))
        Rewriter.erase_op(fence)

    def _multiply(self, b: KernelBuilder, op: TmemMmaOp, base: SSAValue) -> None:
        instruction, (lhs, rhs) = wgmma_named(op.instruction.data), op.inputs
        (m, n), depth = matrix_in(op.acc).get_shape(), rhs.shape[0]
        if (
            instruction is None
            or (instruction.family, instruction.m) != (Family.TCGEN05, self._rows)
            or m % instruction.m
            or n % instruction.n
            or depth % instruction.k
        ):
            raise LocatedError.at(op, f"cannot be cut into {op.instruction} for its subgroups")
        kind, a = kind_of(instruction), op.a.type if lhs.stage else matrix_in(op.a)
        a, b_type, d = (str(element_type_of(x)) for x in (a, op.b.type, matrix_in(op.acc)))
        are_k_major = not lhs.is_transposed, rhs.is_transposed
        form = tensor_memory.instruction_descriptor(
            instruction.m, instruction.n, (a, b_type, d), are_k_major
        )

        def address(place: SSAValue, row: int, column: int, size: int) -> SSAValue:
            first, width = (
                cast(TmemOp, place.owner).column.value.data,
                matrix_in(place).get_shape()[1],
            )
            within = column_of(row, column, width, size, self._subgroups)
            return _in_tensor_memory(b, base, first + within)

        steps = (depth, instruction.k), (m, instruction.m), (n, instruction.n)
        with self._leading(b):
            b.add(tcgen05.FenceOp(tcgen05.FenceKind.AFTER))
            for k, row, column in product(*(range(0, *each) for each in steps)):
                if lhs.stage is None:
                    left = address(op.a, row, k, kind.input_bytes)
                else:
                    left = _descriptor(b, lhs, row, k, are_k_major[0])
                right = _descriptor(b, rhs, column, k, are_k_major[1])
                total = address(op.acc, row, column, kind.accumulator_bytes)
                adds = _number(b, k > 0 or op.overwrites is None, i1)
                b.add(tcgen05.MmaOp(_KINDS[kind.name], total, left, right, _number(b, form), adds))

    def _wait(self, b: KernelBuilder, barriers: SSAValue, phase: SSAValue) -> None:
        self.arrive_after_products(b, barriers, index := b.value(_FINISHED))
        parity = b.add(memref.LoadOp.get(phase, [])).res
        b.add(nvgpu.MBarrierTryWaitParityOp(barriers, index, parity, b.value(0)))
        b.add(memref.StoreOp.get(b.pure(arith.XOrIOp, parity, _number(b, 1, i1)), phase, []))
        b.add(tcgen05.FenceOp(tcgen05.FenceKind.AFTER))

    @property
    def _rows(self) -> int:
        return self._subgroups * SUBGROUP_ROWS

    def _is_first(self, b: KernelBuilder) -> SSAValue:
        return b.equal(Index(b, self._subgroup), 0)

    @contextmanager
    def _leading(self, b: KernelBuilder) -> Generator[None]:
        """A subgroup elects the same lane each time, as a commit needs."""
        with b.only_if(self._is_first(b)), b.only_if(b.add(nvvm.ElectSyncOp()).pred):
            yield


def _number(b: KernelBuilder, value: int, type: IntegerType = i32) -> SSAValue:
    return b.constant(IntegerAttr(int(value), type, truncate_bits=True))


def _pointer_to(b: KernelBuilder, barriers: SSAValue, index: SSAValue) -> SSAValue:
    address = b.add(nvgpu.MBarrierGetOp(barriers, index, i32)).results[0]
    return b.add(pointer_from(address, nvvm.SHARED_POINTER)).results[0]


def _in_tensor_memory(b: KernelBuilder, base: SSAValue, column: int) -> SSAValue:
    address = b.pure(arith.AddiOp, base, _number(b, column))
    return b.add(pointer_from(address)).results[0]


def _descriptor(
    b: KernelBuilder, operand: MmaOperand, first: int, k: int, is_k_major: bool
) -> SSAValue:
    """Of the rows of A, or the columns of B, from `first` and `k` on."""
    panels = Panels.of(operand.value)
    indices = [cast(SSAValue, operand.stage), *b.values(panels.start(first, k, is_k_major))]
    op: Operation = hopper.DescriptorOp(operand.value, indices, panels.layout(is_k_major))
    version = _number(b, tensor_memory.DESCRIPTOR_VERSION, i64)
    return b.pure(arith.AddiOp, b.add(op).results[0], version)
