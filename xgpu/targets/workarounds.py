"""Respells the ops that LLVM 22's GPU back ends get wrong, or cannot compile."""

from collections.abc import Callable

from xdsl.dialects import llvm
from xdsl.dialects.builtin import VectorType, bf16, f32, f64, i16, i32, i64
from xdsl.ir import Block, Operation, SSAValue

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.elementary.numbers import Real, choose
from xgpu.conversions.to_llvm.types import WORKGROUP_SPACE, address_space_of, element_bits
from xgpu.dialects import llvm as llvm_extras
from xgpu.hardware.chips import ALIASES, CHIPS, Vendor
from xgpu.targets.device_code import DeviceCode
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type

_Workaround = Callable[[LLVMBuilder, Operation], SSAValue]

_F32_PRECISION = 24
_ABSORBS_SUBNORMALS = 2.0**-100
"""An f32 sum with a term this large is not subnormal, and a subnormal term does not change it."""
_NOT_ELEMENTWISE = ("llvm.call", "llvm.call_intrinsic", "llvm.inline_asm", "llvm.shufflevector")
_FAIL_ON_AMD_BF16 = {
    op.name
    for op in (
        *(llvm_extras.MaximumOp, llvm_extras.MinimumOp, llvm.VectorFMaxOp, llvm.VectorFMinOp),
        *(llvm_extras.FPToSIOp, llvm_extras.FPToUIOp),
    )
}


def with_workarounds(code: DeviceCode, vendor: Vendor | None, chip: str | None) -> DeviceCode:
    """The code itself, or a copy in which those ops are replaced."""
    record = CHIPS.get(ALIASES.get(chip or "", chip or ""))
    has_bf16_fma = record is not None and record.has_bf16_fma

    def workaround(op: Operation) -> _Workaround | None:
        is_single = vendor is Vendor.AMD and _is_on_single_elements(op)
        return of_kind(op) or (_on_scalars if is_single else None)

    def of_kind(op: Operation) -> _Workaround | None:
        if op.name in _FAIL_ON_AMD_BF16:
            return _in_f32 if vendor is Vendor.AMD and _is_bf16(op.operands[0]) else None
        if op.name == llvm.FMAOp.name:
            return _bf16_fma if not has_bf16_fma and _is_bf16(op.results[0]) else None
        if op.name in (llvm.SIToFPOp.name, llvm_extras.UIToFPOp.name):
            is_wide = element_bits(op.operands[0].type) > _F32_PRECISION
            return _integer_to_bf16 if is_wide and _is_bf16(op.results[0]) else None
        if op.name == llvm_extras.AtomicRMWOp.name:
            return _nvidia_atomic if vendor is Vendor.NVIDIA else None
        return None

    has_wgmma = any(op.name.startswith("nvvm.wgmma.mma_async") for op in code.ops)
    if not has_wgmma and not any(map(workaround, code.ops)):
        return code
    copy = DeviceCode([module.clone() for module in code.modules])
    for block in [block for symbol in copy.symbols() for block in symbol.body.blocks]:
        b = LLVMBuilder(block, copy.modules[0], i64, simplify=False)
        for op in [block.detach_op(op) for op in list(block.ops)]:
            if (build := workaround(op)) is None:
                b.block.add_op(op)
            else:
                b.origin = op
                op.results[0].replace_all_uses_with(build(b, op))
                op.erase()
    if has_wgmma:
        # NVIDIA's dialect takes a while to import.
        from xgpu.targets.wgmma_registers import pin_wgmma_registers

        pin_wgmma_registers(copy.ops)
    return copy


def _is_bf16(value: SSAValue) -> bool:
    return element_type_of(value.type) == bf16


def _is_on_single_elements(op: Operation) -> bool:
    """Whether it is an elementwise op on vectors of one element."""
    types = (*op.result_types, *op.operand_types)
    if (
        len(op.results) != 1
        or not op.operands
        or op.name in _NOT_ELEMENTWISE
        or op.dialect_name() != "llvm"
    ):
        return False
    return all(isinstance(each, VectorType) and each.element_count() == 1 for each in types)


def _on_scalars(b: LLVMBuilder, op: Operation) -> SSAValue:
    """On such vectors, LLVM may fail an assertion or never end."""
    operands = [b.elements(x)[0] for x in op.operands]
    type = op.results[0].type
    scalar = op.create(
        operands=operands, result_types=[element_type_of(type)], properties=dict(op.properties)
    )
    return b.from_elements(type, b.emit(scalar).results)


def _in_f32(b: LLVMBuilder, op: Operation) -> SSAValue:
    """For an op that does not round. It widens by shifts, since LLVM would undo an `fpext`."""
    halves, words, floats = (with_element_type(op.operands[0].type, t) for t in (i16, i32, f32))
    shift, type = b.constant(16, words), op.results[0].type
    bits = (b.resize(b.bitcast(x, halves), words, signed=False) for x in op.operands)
    operands = [b.bitcast(b.pure(llvm.ShlOp, x, shift), floats) for x in bits]
    if not _is_bf16(op.results[0]):
        return b.pure(op.__class__, *operands, type=type)
    result = b.bitcast(b.pure(op.__class__, *operands, **op.properties), words)
    return b.bitcast(b.resize(b.pure(llvm.LShrOp, result, shift), halves), type)


def _bf16_fma(b: LLVMBuilder, op: Operation) -> SSAValue:
    """LLVM rounds to f32 and again to bf16. A first rounding to an odd number does no harm."""
    type = op.results[0].type
    x, y, addend = (Real(b, b.resize(each, with_element_type(type, f64))) for each in op.operands)
    total, error = (x * y).plus_exactly(addend)
    signs_differ = total.bits().apply(llvm.XOrOp, error.bits()).test("slt", 0)
    odd = choose(signs_differ, total.bits() - 1, total.bits()) | 1
    return b.resize(error.where("one", 0, odd.as_real(f64), total).value, type)


def _integer_to_bf16(b: LLVMBuilder, op: Operation) -> SSAValue:
    """LLVM rounds to f32 first, so the bits that an f32 lacks are folded into the last it has."""
    (x,), width = op.operands, element_bits(op.operands[0].type)
    magnitude = x
    if op.name == llvm.SIToFPOp.name:
        magnitude = b.pure(llvm.XOrOp, x, b.pure(llvm.AShrOp, x, b.constant(width - 1, x.type)))
    lost = b.pure(llvm.LShrOp, magnitude, b.constant(_F32_PRECISION, x.type))
    for power in range((width - _F32_PRECISION).bit_length()):
        lost = b.pure(llvm.OrOp, lost, b.pure(llvm.LShrOp, lost, b.constant(2**power, x.type)))
    carried = b.pure(llvm.OrOp, x, b.add(b.pure(llvm.AndOp, x, lost), lost))
    odd = b.pure(llvm.AndOp, carried, b.pure(llvm.XOrOp, lost, b.constant(-1, x.type)))
    return b.pure(op.__class__, odd, type=op.results[0].type)


def _nvidia_atomic(b: LLVMBuilder, op: Operation) -> SSAValue:
    """LLVM writes a relaxed `atom` whatever the ordering, so fences stand around it."""
    assert isinstance(op, llvm_extras.AtomicRMWOp)
    ordering = llvm.ATOMIC_ORDERING_KEYWORDS[op.ordering.value.data]
    is_shared = address_space_of(op.ptr.type) == WORKGROUP_SPACE
    scope = "block" if is_shared else "device"
    if ordering in ("release", "acq_rel", "seq_cst"):
        b.emit(llvm_extras.FenceOp("seq_cst" if ordering == "seq_cst" else "release", scope))
    if op.operation == "fadd" and op.val.type == f32 and not is_shared:
        old = _exact_atomic_sum(b, op, ordering)
    else:
        old = b.emit(op.clone()).res
    if ordering in ("acquire", "acq_rel", "seq_cst"):
        b.emit(llvm_extras.FenceOp("acquire", scope))
    return old


def _exact_atomic_sum(b: LLVMBuilder, op: llvm_extras.AtomicRMWOp, ordering: str) -> SSAValue:
    """`atom.add.f32` flushes subnormals in global memory. LLVM subtracts in an exact loop."""
    large, small, (end, (old,)) = Block(), Block(), b.new_block([f32])
    magnitude = b.pure(llvm.FAbsOp, op.val)
    b.branch_if(b.fcmp("olt", magnitude, b.constant(_ABSORBS_SUBNORMALS, f32)), small, large)
    b.enter(large)
    b.branch(end, b.emit(op.clone()).results)
    b.enter(small)
    negated = b.pure(llvm.FNegOp, op.val)
    b.branch(end, b.emit(llvm_extras.AtomicRMWOp("fsub", op.ptr, negated, ordering)).results)
    b.enter(end)
    return old
