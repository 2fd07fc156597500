"""`amdgpu.mfma` and `amdgpu.wmma`, whose shape and types name one op of rocdl."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import BoolAttr, IntegerType, Signedness, i32
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.gpu_to_rocdl.chips import chip_of
from xgpu.conversions.to_llvm import Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.words import bits_in
from xgpu.dialects import amdgpu, rocdl
from xgpu.dialects.amdgpu.checks import element_bits, length_of
from xgpu.xdsl_extras.shapes import element_type_of

PATTERNS = Patterns()


@PATTERNS.lowers(amdgpu.MFMAOp)
def _mfma(b: Lowering, op: amdgpu.MFMAOp) -> SSAValue:
    a, c = op.sourceA.type, op.destC.type
    if _is_small_float(a):
        suffixes = ["." + ".".join(_fp8_names(b, op))]
    elif isinstance(element_type_of(a), IntegerType):
        suffixes = ["i8", ".i8"]
    elif op.reducePrecision and length_of(a) == 2:
        suffixes = [".xf32"]
    else:
        suffixes = [each.format(element_type_of(a)) for each in ("{}", ".{}", "{}.1k")]
    negations = op.negateA, op.negateB, op.negateC
    operands = [
        b.pure(llvm.FNegOp, value) if is_negated else value
        for value, is_negated in zip(b.values(op.operands), negations, strict=True)
    ]
    modifiers = op.cbsz.value.data, op.abid.value.data, [*amdgpu.MFMAPermB].index(op.blgp.data)
    operands += (b.constant(each, i32) for each in modifiers)
    return _instruction(b, op, [f"mfma.{_stem(op, c)}{each}" for each in suffixes], operands, {})


@PATTERNS.lowers(amdgpu.WMMAOp)
def _wmma(b: Lowering, op: amdgpu.WMMAOp) -> SSAValue:
    a, c = op.sourceA.type, op.destC.type
    suffix, flags = str(element_type_of(a)), dict[str, bool]()
    if _is_small_float(a):
        suffix = "_".join(_fp8_names(b, op))
    elif isinstance(element_type_of(a), IntegerType):
        suffix = f"iu{element_bits(a)}"
        flags["signA"] = _is_signed(op.sourceA, op.unsignedA)
        flags["signB"] = _is_signed(op.sourceB, op.unsignedB)
        flags["clamp"] = op.clamp is not None
    if element_bits(c) == 16 and length_of(c) == 16:
        flags["opsel"] = op.subwordOffset.value.data == 1
    elif op.subwordOffset.value.data:
        raise Unsupported("subwordOffset needs accumulators of 16 bits that have a word each")
    properties = {name: BoolAttr.from_bool(flag) for name, flag in flags.items()}
    return _instruction(b, op, [f"wmma.{_stem(op, c)}.{suffix}"], b.values(op.operands), properties)


def _stem(op: amdgpu.MatrixOp, accumulator: Attribute) -> str:
    return f"{element_type_of(accumulator)}.{'x'.join(map(str, op.shape))}"


def _is_small_float(type: Attribute) -> bool:
    return not isinstance(element_type_of(type), IntegerType) and element_bits(type) <= 8


def _is_signed(value: SSAValue, is_unsigned: Attribute | None) -> bool:
    element = element_type_of(value.type)
    if isinstance(element, IntegerType) and element.signedness.data is not Signedness.SIGNLESS:
        return element.signedness.data is Signedness.SIGNED
    return is_unsigned is None


def _fp8_names(b: Lowering, op: amdgpu.MatrixOp) -> list[str]:
    chip, elements = chip_of(b), [element_type_of(each).name for each in op.operand_types[:2]]
    if lacking := [each for each in elements if each not in chip.fp8_types]:
        raise Unsupported(f"xgpu knows no matrix instruction of {chip.name} for {lacking[0]}")
    return list(map(rocdl.fp8_name, elements))


def _instruction(
    b: Lowering,
    op: amdgpu.MatrixOp,
    names: Sequence[str],
    operands: Sequence[SSAValue],
    properties: Mapping[str, Attribute],
) -> SSAValue:
    """The first of these ops that the chip has for parts of this size."""
    chip, (lhs, rhs, acc, *modifiers) = chip_of(b), operands
    for kind in filter(None, map(rocdl.MATRIX_OPS.get, names)):
        for input, accumulator, chips, _ in kind.FORMS:
            sizes = [bits_in(each) for each in (input, accumulator, lhs.type, acc.type)]
            if chip.name in chips and sizes[:2] == sizes[2:]:
                parts = b.bitcast(lhs, input), b.bitcast(rhs, input), b.bitcast(acc, accumulator)
                new = kind.build(
                    operands=[*parts, *modifiers], result_types=[accumulator], properties=properties
                )
                if _is_small_float(op.sourceA.type):
                    new.attributes[rocdl.FP8_FORMATS] = rocdl.fp8_formats(chip.fp8_types[0])
                return b.bitcast(b.emit(new).res, acc.type)
    shape, (a, _, c) = "x".join(map(str, op.shape)), op.operand_types
    raise Unsupported(f"xgpu knows no {shape} instruction of {chip.name} for '{a}' into '{c}'")
