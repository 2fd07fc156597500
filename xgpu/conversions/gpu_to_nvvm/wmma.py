"""`gpu.subgroup_mma_*` as PTX's wmma."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import cast

from xdsl.dialects.builtin import (
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    Signedness,
    VectorType,
    f16,
    f32,
    f64,
    i8,
    i32,
)
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.gpu_to_nvvm.tf32 import allowing_tf32, multiply_in_f32
from xgpu.conversions.to_llvm import Buffer, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.patterns.matrix import elementwise, thread_local
from xgpu.conversions.to_llvm.types import (
    GLOBAL_SPACE,
    WORKGROUP_SPACE,
    Float,
    address_space_of,
    byte_size,
    element_bits,
    member_types,
)
from xgpu.dialects import gpu, nvvm
from xgpu.dialects.gpu.thread_local import ThreadLocalOp
from xgpu.dialects.nvvm import MMAFrag, MMALayout, MMAType
from xgpu.transforms.legalization import InstructionShapes
from xgpu.xdsl_extras.shapes import element_type_of

PATTERNS = Patterns()

WIDENED = "xgpu.widened"
"""Marks a load whose elements were narrower floats. f32 ones then fit in tf32."""

_FRAGS = {"AOp": MMAFrag.A, "BOp": MMAFrag.B, "COp": MMAFrag.C}
_MULTIPLICANDS: dict[Attribute, MMAType] = {
    f16: MMAType.F16,
    f32: MMAType.TF32,
    f64: MMAType.F64,
    IntegerType(8, Signedness.SIGNED): MMAType.S8,
    IntegerType(8, Signedness.UNSIGNED): MMAType.U8,
}
_ACCUMULATORS: dict[Attribute, MMAType] = {
    f16: MMAType.F16,
    f32: MMAType.F32,
    f64: MMAType.F64,
    **{IntegerType(32, signedness): MMAType.S32 for signedness in Signedness},
}
# What a 32-bit integer register holds, where that is not an i32.
_PACKED = {MMAType.TF32: f32, MMAType.S8: VectorType(i8, [4]), MMAType.U8: VectorType(i8, [4])}

SHAPES = InstructionShapes(
    (*shape, [str(element) for element, each in _MULTIPLICANDS.items() if each is eltype])
    for shape, eltype, _ in nvvm.WMMA_FORMS
)


@dataclass(frozen=True)
class Fragment:
    """A `gpu.mma_matrix` type in PTX's terms."""

    shape: tuple[int, int, int]
    frag: MMAFrag
    eltype: MMAType

    @staticmethod
    def of(type: Attribute) -> Fragment:
        type = cast(gpu.MMAMatrixType, type)
        frag = _FRAGS[type.get_operand()]
        eltype = (_ACCUMULATORS if frag is MMAFrag.C else _MULTIPLICANDS).get(type.element_type)
        for (m, n, k), multiplicand, accumulator in nvvm.WMMA_FORMS:
            held = {
                MMAFrag.A: ((m, k), multiplicand),
                MMAFrag.B: ((k, n), multiplicand),
                MMAFrag.C: ((m, n), accumulator),
            }
            if eltype is not None and held[frag] == (type.get_shape(), eltype):
                return Fragment((m, n, k), frag, eltype)
        raise Unsupported(f"no wmma instruction has an operand of type '{type}'")

    @property
    def registers(self) -> Sequence[Attribute]:
        return nvvm.wmma_registers(self.shape, self.frag, self.eltype)

    @property
    def contents(self) -> Attribute:
        """The type of the elements in one register."""
        return _PACKED.get(self.eltype, self.registers[0])

    @property
    def size(self) -> int:
        """Of an element, in bytes."""
        return element_bits(self.contents) // 8

    def start_alignment(self, line: int) -> int:
        """In bytes, for lines of that many elements.

        The PTX ISA asks for the size of a lane's fragment, and the CUDA guide for 32 bytes, which
        tiles with shorter lines cannot all have.
        """
        return max(sum(map(byte_size, self.registers)), min(32, line * self.size))

    def takes_stride(self, stride: int, line: int) -> bool:
        """The ISA leaves less than a line undefined. The CUDA guide asks for units of 16 bytes."""
        return stride >= line and stride * self.size % min(16, line * self.size) == 0


def _registers(b: Lowering, matrix: SSAValue) -> Iterator[SSAValue]:
    value = b.value(matrix)
    if value.type == f64:
        return iter([value])
    return (b.member(value, index) for index in range(len(member_types(value.type))))


def _from_registers(b: Lowering, matrix: SSAValue, registers: Iterable[SSAValue]) -> SSAValue:
    type = b.type_of(matrix)
    return next(iter(registers)) if type == f64 else b.aggregate(type, registers)


def _layout(transposed: Attribute | None) -> MMALayout:
    return MMALayout.ROW if transposed is None else MMALayout.COL


def _place(
    b: Lowering,
    op: gpu.SubgroupMmaLoadMatrixOp | gpu.SubgroupMmaStoreMatrixOp,
    memref: SSAValue,
    matrix: SSAValue,
) -> tuple[SSAValue, SSAValue]:
    """The address of the matrix, and its stride."""
    buffer, stride = Buffer(b, memref), op.lead_dimension.value.data
    type = cast(gpu.MMAMatrixType, matrix.type)
    element, line = b.types.convert(type.element_type), type.get_shape()[op.transpose is None]
    if len(op.indices) != buffer.rank:
        raise Unsupported(f"the memref needs {buffer.rank} indices")
    if not 0 <= stride < 2**31:
        raise Unsupported("leadDimension must be from 0 to 2^31 - 1")
    if element_bits(buffer.element) != element_bits(element):
        raise Unsupported("the memref and the matrix must have elements of one width")
    if stride < line:
        raise Unsupported(f"wmma needs a leadDimension of at least {line}, or rows would overlap")
    if not Fragment.of(type).takes_stride(stride, line):
        raise Unsupported("wmma needs a leadDimension that is a multiple of 16 bytes")
    address = buffer.address(b.values(op.indices))
    if address_space_of(address.type) not in (0, GLOBAL_SPACE, WORKGROUP_SPACE):
        raise Unsupported("wmma reaches only global and workgroup memory")
    return address, b.literal(IntegerAttr(stride, IndexType()), i32)


@PATTERNS.lowers(gpu.SubgroupMmaLoadMatrixOp)
def _load(b: Lowering, op: gpu.SubgroupMmaLoadMatrixOp) -> SSAValue:
    fragment = Fragment.of(op.res.type)
    address, stride = _place(b, op, op.src_memref, op.res)
    form = fragment.shape, _layout(op.transpose), fragment.eltype, fragment.frag
    return b.emit(nvvm.WMMALoadOp(address, stride, *form)).res


@PATTERNS.lowers(gpu.SubgroupMmaStoreMatrixOp)
def _store(b: Lowering, op: gpu.SubgroupMmaStoreMatrixOp) -> None:
    fragment, registers = Fragment.of(op.src.type), list(_registers(b, op.src))
    address, stride = _place(b, op, op.dst_memref, op.src)
    form = fragment.shape, _layout(op.transpose), fragment.eltype
    b.emit(nvvm.WMMAStoreOp(address, registers, stride, *form))


@PATTERNS.lowers(gpu.SubgroupMmaComputeOp)
def _compute(b: Lowering, op: gpu.SubgroupMmaComputeOp) -> SSAValue:
    lhs, rhs, acc = (Fragment.of(matrix.type) for matrix in op.operands)
    if lhs.eltype is not rhs.eltype or (lhs.shape, lhs.eltype, acc.eltype) not in nvvm.WMMA_FORMS:
        raise Unsupported(f"wmma cannot multiply {lhs.eltype} by {rhs.eltype} into {acc.eltype}")
    layouts = _layout(op.a_transpose), _layout(op.b_transpose)

    def multiply(*operands: Iterable[SSAValue]) -> nvvm.WMMAMmaOp:
        registers = [register for operand in operands for register in operand]
        return b.emit(nvvm.WMMAMmaOp(registers, lhs.shape, layouts, lhs.eltype, acc.eltype))

    operands = [list(_registers(b, matrix)) for matrix in op.operands]
    is_exact = all(WIDENED in getattr(each.owner, "attributes", ()) for each in (op.op_a, op.op_b))
    if lhs.eltype is not MMAType.TF32 or is_exact:
        return multiply(*operands).res
    if gpu.ALLOW_TF32 in op.attributes:
        return allowing_tf32(multiply(*operands)).res
    accumulators = multiply_in_f32(b, lambda *each: b.members(multiply(*each).res), *operands)
    return _from_registers(b, op.res, accumulators)


@PATTERNS.lowers(gpu.SubgroupMmaConstantMatrixOp)
def _constant(b: Lowering, op: gpu.SubgroupMmaConstantMatrixOp) -> SSAValue:
    fragment = Fragment.of(op.res.type)
    contents = b.from_elements(fragment.contents, repeat(b.value(op.value)))
    register = b.bitcast(contents, fragment.registers[0])
    return _from_registers(b, op.res, [register] * len(fragment.registers))


@PATTERNS.lowers(gpu.SubgroupMmaExtractThreadLocalOp, gpu.SubgroupMmaInsertThreadLocalOp)
def _thread_local(b: Lowering, op: ThreadLocalOp) -> SSAValue:
    fragment = Fragment.of(op.matrix.type)
    contents = (b.bitcast(each, fragment.contents) for each in _registers(b, op.matrix))
    elements = [element for each in contents for element in b.elements(each)]
    result = thread_local(
        b, op, b.aggregate(VectorType(elements[0].type, [len(elements)]), elements)
    )
    if isinstance(op, gpu.SubgroupMmaExtractThreadLocalOp):
        return result
    changed = iter(b.elements(result))
    registers = (
        b.bitcast(b.from_elements(fragment.contents, changed), x) for x in fragment.registers
    )
    return _from_registers(b, op.res, registers)


def _on_registers(b: Lowering, kind: gpu.MMAElementwiseOp, *operands: SSAValue) -> SSAValue:
    """Op for op, `maxf` and `minf` take MLIR's form, which orders -0 and +0 by position."""
    predicate = {gpu.MMAElementwiseOp.MAXF: "ogt", gpu.MMAElementwiseOp.MINF: "olt"}.get(kind)
    type, element = operands[0].type, element_type_of(operands[0].type)
    if b.simplify or predicate is None or len(operands) != 2 or not isinstance(element, Float):
        return elementwise(b, kind, *operands)
    chosen = b.select(b.fcmp(predicate, *operands), *operands)
    unordered = b.fcmp("uno", *operands)
    return b.select(unordered, b.literal(FloatAttr(float("nan"), element), type), chosen)


@PATTERNS.lowers(gpu.SubgroupMmaElementwiseOp)
def _elementwise(b: Lowering, op: gpu.SubgroupMmaElementwiseOp) -> SSAValue:
    if not op.args:
        raise Unsupported("it has no operands")
    source, result = Fragment.of(op.args[0].type), Fragment.of(op.res.type)
    if op.op_type.data is gpu.MMAElementwiseOp.EXTF:
        raise Unsupported("'extf' takes an f16 accumulator to an f32 one of its shape")
    if source != result:
        raise Unsupported("the result must have the type of the operands")

    def apply(*registers: SSAValue) -> SSAValue:
        contents = (b.bitcast(register, source.contents) for register in registers)
        return b.bitcast(_on_registers(b, op.op_type.data, *contents), registers[0].type)

    return _from_registers(b, op.res, map(apply, *(_registers(b, matrix) for matrix in op.args)))
