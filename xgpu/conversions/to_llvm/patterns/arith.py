"""The arith dialect. LLVM has one-dimensional vectors, so each op is repeated for each row."""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects import arith, llvm, ub
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    Signedness,
    UnrealizedConversionCastOp,
    VectorType,
    f32,
    i8,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.conversions.to_llvm import fp8
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.types import element_bits, member_types, row_type
from xgpu.dialects import llvm as llvm_extras
from xgpu.dialects.arith import IndexCastUIOp
from xgpu.dialects.index import CastSOp, CastUOp
from xgpu.transforms.widen_fp8 import is_fp8
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type
from xgpu.xdsl_extras.splats import splat_value

PATTERNS = Patterns()

ONE_TO_ONE: dict[type[Operation], type[Operation]] = {
    arith.AddfOp: llvm.FAddOp,
    arith.AddiOp: llvm.AddOp,
    arith.AndIOp: llvm.AndOp,
    arith.DivfOp: llvm.FDivOp,
    arith.DivSIOp: llvm.SDivOp,
    arith.DivUIOp: llvm.UDivOp,
    arith.FPToSIOp: llvm_extras.FPToSIOp,
    arith.FPToUIOp: llvm_extras.FPToUIOp,
    arith.MaximumfOp: llvm_extras.MaximumOp,
    arith.MaxnumfOp: llvm.VectorFMaxOp,
    arith.MaxSIOp: llvm_extras.SMaxOp,
    arith.MaxUIOp: llvm_extras.UMaxOp,
    arith.MinimumfOp: llvm_extras.MinimumOp,
    arith.MinnumfOp: llvm.VectorFMinOp,
    arith.MinSIOp: llvm_extras.SMinOp,
    arith.MinUIOp: llvm_extras.UMinOp,
    arith.MulfOp: llvm.FMulOp,
    arith.MuliOp: llvm.MulOp,
    arith.NegfOp: llvm.FNegOp,
    arith.OrIOp: llvm.OrOp,
    arith.RemSIOp: llvm.SRemOp,
    arith.RemUIOp: llvm.URemOp,
    arith.ShLIOp: llvm.ShlOp,
    arith.ShRSIOp: llvm.AShrOp,
    arith.ShRUIOp: llvm.LShrOp,
    arith.SIToFPOp: llvm.SIToFPOp,
    arith.SubfOp: llvm.FSubOp,
    arith.SubiOp: llvm.SubOp,
    arith.UIToFPOp: llvm_extras.UIToFPOp,
    arith.XOrIOp: llvm.XOrOp,
}


def by_rows(b: Lowering, op: Operation, build: Callable[..., SSAValue], index: int = 0) -> SSAValue:
    """Result `index` of an elementwise op, given what builds a row from the operands' rows."""
    rows = [b.rows(operand) for operand in b.values(op.operands)]
    return b.from_rows(b.type_of(op.results[index]), map(build, *rows))


def result_row(b: Lowering, op: Operation) -> Attribute:
    return row_type(b.type_of(op.results[0]))


def one_to_one(new: type[Operation]) -> Callable[[Lowering, Operation], SSAValue]:
    def pattern(b: Lowering, op: Operation) -> SSAValue:
        type, flags = result_row(b, op), _flags(op)
        return by_rows(b, op, lambda *rows: b.pure(new, *rows, type=type, **flags))

    return pattern


def _flags(op: Operation) -> dict[str, Attribute]:
    fastmath, overflow = op.properties.get("fastmath"), op.properties.get("overflowFlags")
    if isinstance(fastmath, arith.FastMathFlagsAttr) and fastmath.data:
        return {"fastmathFlags": llvm.FastMathAttr(tuple(fastmath.data))}
    if isinstance(overflow, arith.IntegerOverflowAttr) and overflow.data:
        flags = llvm.OverflowAttr(tuple(llvm.OverflowFlag(flag) for flag in overflow.data))
        return {"overflowFlags": IntegerAttr(flags.to_int(), i32)}
    return {}


PATTERNS.update({old.name: one_to_one(new) for old, new in ONE_TO_ONE.items()})


@PATTERNS.lowers(arith.ConstantOp)
def _constant(b: Lowering, op: arith.ConstantOp) -> SSAValue:
    type, value = b.type_of(op.result), op.value
    if isinstance(value, IntegerAttr | FloatAttr):
        _check_indices(b, op.result.type, [value.value.data])
        return b.literal(value, type, hoist=True)
    if not isinstance(op.result.type, VectorType) or not isinstance(
        value, DenseIntOrFPElementsAttr
    ):
        raise Unsupported("only scalars and dense vectors are constants in LLVM")
    row = cast(VectorType, row_type(type))
    length, count = row.element_count(), op.result.type.element_count()
    splat = splat_value(value)
    numbers = cast(Sequence[float], value.get_values() if splat is None else [splat.value.data])
    _check_indices(b, op.result.type, numbers)
    if is_fp8(element := op.result.type.element_type):
        numbers = i8.unpack(element.pack(numbers), len(numbers))
    if splat is not None:
        return b.from_rows(type, [b.constant_row(numbers, row)] * (count // length))
    rows = (b.constant_row(numbers[at : at + length], row) for at in range(0, count, length))
    return b.from_rows(type, rows)


def _check_indices(b: Lowering, type: Attribute, numbers: Sequence[float]) -> None:
    if isinstance(element_type_of(type), IndexType):
        for number in (min(numbers), max(numbers)):
            b.types.check_fits_index(int(number), str(number))


@PATTERNS.lowers(ub.PoisonOp)
def _poison(b: Lowering, op: ub.PoisonOp) -> SSAValue:
    return b.poison(b.type_of(op.result))


@PATTERNS.lowers(
    *(arith.ExtFOp, arith.ExtSIOp, arith.ExtUIOp, arith.TruncFOp, arith.TruncIOp),
    *(arith.IndexCastOp, IndexCastUIOp, CastSOp, CastUOp),
)
def _resize(b: Lowering, op: Operation) -> SSAValue:
    rounding = op.get_attr_or_prop("roundingmode")
    if isinstance(rounding, IntegerAttr) and rounding.value.data != 0:
        raise Unsupported("only rounding to the nearest even value is supported")
    type, signed = result_row(b, op), not isinstance(op, arith.ExtUIOp | IndexCastUIOp | CastUOp)
    if is_fp8(target := element_type_of(op.results[0].type)):
        chip = b.backend.fp8_conversions(target)
        return by_rows(
            b, op, lambda x: fp8.narrow(b, b.resize(x, at_least_f32(x.type)), target, chip)
        )
    return by_rows(b, op, lambda x: b.resize(as_float(b, x, op.operands[0]), type, signed=signed))


def as_float(b: Lowering, row: SSAValue, old: SSAValue) -> SSAValue:
    """The row of an old value as it is or, if it holds floats of eight bits, as f32s."""
    source = element_type_of(old.type)
    return fp8.widen(b, row, source, b.backend.fp8_conversions(source)) if is_fp8(source) else row


def at_least_f32(type: Attribute) -> Attribute:
    return with_element_type(type, f32) if element_bits(type) < 32 else type


@PATTERNS.lowers(arith.BitcastOp)
def _bitcast(b: Lowering, op: arith.BitcastOp) -> SSAValue:
    type = result_row(b, op)
    if isinstance(type, llvm.LLVMStructType):
        return b.value(op.input)
    if element_bits(type) != element_bits(b.type_of(op.input)):
        raise Unsupported("the index type has another width than the other type")
    return by_rows(b, op, lambda row: b.bitcast(row, type))


@PATTERNS.lowers(arith.CmpiOp)
def _cmpi(b: Lowering, op: arith.CmpiOp) -> SSAValue:
    predicate = llvm.ICmpPredicateFlag.from_int(op.predicate.value.data)
    return by_rows(b, op, lambda x, y: b.icmp(predicate, x, y))


@PATTERNS.lowers(arith.CmpfOp)
def _cmpf(b: Lowering, op: arith.CmpfOp) -> SSAValue:
    predicate = llvm.FCmpPredicateFlag.from_int(op.predicate.value.data)
    return by_rows(b, op, lambda x, y: b.fcmp(predicate, x, y))


@PATTERNS.lowers(arith.SelectOp)
def _select(b: Lowering, op: arith.SelectOp) -> SSAValue:
    if isinstance(op.cond.type, VectorType):
        return by_rows(b, op, b.select)
    return b.select_rows(*b.values(op.operands))


@PATTERNS.lowers(arith.FloorDivSIOp, arith.CeilDivSIOp, arith.CeilDivUIOp)
def _rounded_division(b: Lowering, op: Operation) -> SSAValue:
    rounds_down = isinstance(op, arith.FloorDivSIOp)
    signed = not isinstance(op, arith.CeilDivUIOp)

    def divide(x: SSAValue, y: SSAValue) -> SSAValue:
        quotient = b.pure(llvm.SDivOp if signed else llvm.UDivOp, x, y)
        needs_step = b.icmp("ne", b.pure(llvm.MulOp, quotient, y), x)
        if signed:
            signs = b.pure(llvm.XOrOp, x, y)
            cut_the_other_way = b.icmp(
                "slt" if rounds_down else "sge", signs, b.constant(0, x.type)
            )
            needs_step = b.pure(llvm.AndOp, needs_step, cut_the_other_way)
        stepped = b.add(quotient, b.constant(-1 if rounds_down else 1, x.type))
        return b.select(needs_step, stepped, quotient)

    return by_rows(b, op, divide)


@PATTERNS.lowers(arith.AddUIExtendedOp)
def _add_with_carry(b: Lowering, op: arith.AddUIExtendedOp) -> Sequence[SSAValue]:
    return by_rows(b, op, b.add), by_rows(b, op, lambda x, y: b.icmp("ult", b.add(x, y), x), 1)


@PATTERNS.lowers(arith.MulSIExtendedOp, arith.MulUIExtendedOp)
def _wide_product(b: Lowering, op: Operation) -> Sequence[SSAValue]:
    type = result_row(b, op)
    wide = with_element_type(type, IntegerType(2 * element_bits(type)))

    def high_half(*factors: SSAValue) -> SSAValue:
        signed = isinstance(op, arith.MulSIExtendedOp)
        product = b.pure(llvm.MulOp, *(b.resize(x, wide, signed=signed) for x in factors))
        return b.resize(b.pure(llvm.LShrOp, product, b.constant(element_bits(type), wide)), type)

    return by_rows(b, op, lambda x, y: b.pure(llvm.MulOp, x, y)), by_rows(b, op, high_half)


def _is_signless(type: Attribute) -> bool:
    return isinstance(type, IntegerType) and type.signedness.data is Signedness.SIGNLESS


@PATTERNS.lowers(UnrealizedConversionCastOp)
def _cast(b: Lowering, op: UnrealizedConversionCastOp) -> Sequence[SSAValue]:
    """Resolves what a partial conversion left, even if that had another width of index."""

    def coerced(value: SSAValue, type: Attribute) -> SSAValue:
        if value.type == type or all(map(_is_signless, (value.type, type))):
            return b.resize(value, type)
        if all(isinstance(t, llvm.LLVMStructType | llvm.LLVMArrayType) for t in (value.type, type)):
            members, types = b.members(value), member_types(type)
            if len(members) == len(types):
                return b.aggregate(type, map(coerced, members, types))
        raise Unsupported(f"'{value.type}' cannot stand for '{type}'")

    if len(op.inputs) != len(op.outputs):
        raise Unsupported("it must have as many results as operands")
    return list(map(coerced, b.values(op.inputs), map(b.type_of, op.outputs)))
