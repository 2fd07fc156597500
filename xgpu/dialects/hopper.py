"""The `hopper` dialect: what generated kernels need of sm_90, and `nvgpu` lacks.

Its ops take memrefs and each thread's own vectors, as `nvgpu.mma.sync` and `nvgpu.ldmatrix` do.
"""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import (
    BoolAttr,
    IndexType,
    IntAttr,
    MemRefType,
    UnitAttr,
    VectorType,
    i64,
)
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.nvgpu.mbarrier import BARRIER, GROUP_TYPE
from xgpu.dialects.nvgpu.memory import element_bits, verify_workgroup_memory
from xgpu.dialects.nvgpu.types import MBarrierGroupType
from xgpu.dialects.nvvm.wgmma import WGMMATypes, has_wgmma_n, wgmma_types
from xgpu.xdsl_extras.definition.struct_syntax import ShortType
from xgpu.xdsl_extras.shapes import element_type_of

__all__ = [
    "DescriptorOp",
    "Hopper",
    "MBarrierArriveOp",
    "MatrixLayoutAttr",
    "MultiprocessorCountOp",
    "StMatrixOp",
    "WgmmaOp",
]

_SWIZZLES = (0, 32, 64, 128)
_OFFSET_UNIT, _OFFSET_LIMIT = 16, 2**18
_A_FRAGMENT_BITS = 128


@irdl_attr_definition
class MatrixLayoutAttr(ParametrizedAttribute):
    """How an operand of wgmma lies in workgroup memory: the fields of its descriptor, in bytes.

    `#hopper.matrix<leading = 8192, stride = 1024, swizzle = 128, transposed>`. Rows run along K,
    or along M or N if it is transposed. The PTX ISA defines the leading and stride offsets.
    """

    name = "hopper.matrix"

    leading: IntAttr
    stride: IntAttr
    swizzle: IntAttr
    transposed: BoolAttr

    def __init__(self, leading: int, stride: int, swizzle: int, transposed: bool = False):
        super().__init__(*map(IntAttr, (leading, stride, swizzle)), BoolAttr.from_bool(transposed))

    @property
    def is_transposed(self) -> bool:
        return bool(self.transposed.value.data)

    def verify(self) -> None:
        if self.swizzle.data not in _SWIZZLES:
            raise VerifyException("the swizzle must be 0, 32, 64 or 128")
        for offset in (self.leading.data, self.stride.data):
            if offset % _OFFSET_UNIT or not 0 <= offset < _OFFSET_LIMIT:
                raise VerifyException(f"an offset must be a multiple of 16 below 2^18: {offset}")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        numbers: list[Attribute] = []
        with parser.in_angle_brackets():
            for name in ("leading", "stride", "swizzle"):
                if numbers:
                    parser.parse_punctuation(",")
                parser.parse_keyword(name)
                parser.parse_punctuation("=")
                numbers.append(IntAttr(parser.parse_integer()))
            if is_transposed := bool(parser.parse_optional_punctuation(",")):
                parser.parse_keyword("transposed")
        return [*numbers, BoolAttr.from_bool(is_transposed)]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(
            f"<leading = {self.leading.data}, stride = {self.stride.data}, "
            f"swizzle = {self.swizzle.data}{', transposed' if self.is_transposed else ''}>"
        )


def _verify_place(buffer: SSAValue, indices: Sequence[SSAValue], subject: str) -> None:
    verify_workgroup_memory(type := cast(MemRefType, buffer.type), subject)
    if len(indices) != type.get_num_dims():
        raise VerifyException(f"expected {type.get_num_dims()} indices for {subject}")


@irdl_op_definition
class WgmmaOp(IRDLOperation):
    """Starts one `wgmma`: 64 rows of A times N columns of B, over 32 bytes of K, plus `acc`.

    An operand in memory is given by its first element and its layout. A may be a vector instead.
    `acc` holds a thread's N / 2 elements, in the order of the registers. It needs the fence, the
    commit and the wait of `nvvm` around it.
    """

    name = "hopper.wgmma"

    a = operand_def(MemRefType | VectorType)
    a_indices = var_operand_def(IndexType)
    b = operand_def(MemRefType)
    b_indices = var_operand_def(IndexType)
    acc = operand_def(VectorType)
    res = result_def(VectorType)
    a_layout = opt_prop_def(MatrixLayoutAttr)
    b_layout = prop_def(MatrixLayoutAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    assembly_format = (
        "$a (`` `[` $a_indices^ `]`)? `,` $b `` `[` $b_indices `]` `,` $acc attr-dict "
        "`:` type($a) `,` type($b) `,` type($acc) `->` type($res)"
    )

    def __init__(
        self,
        a: SSAValue,
        a_indices: Sequence[SSAValue],
        a_layout: MatrixLayoutAttr | None,
        b: SSAValue,
        b_indices: Sequence[SSAValue],
        b_layout: MatrixLayoutAttr,
        acc: SSAValue,
    ):
        super().__init__(
            operands=[a, a_indices, b, b_indices, acc],
            result_types=[acc.type],
            properties={"a_layout": a_layout, "b_layout": b_layout},
        )

    @property
    def n(self) -> int:
        return 2 * self.res.type.element_count()

    @property
    def types(self) -> WGMMATypes:
        a, b, d = (element_type_of(each.type) for each in (self.a, self.b, self.acc))
        if (types := wgmma_types(a, b, d)) is None:
            raise VerifyException(f"wgmma has no '{d}' += '{a}' * '{b}'")
        return types

    def verify_(self) -> None:
        if self.res.type != self.acc.type:
            raise VerifyException("expected the result to have the type of the accumulator")
        layouts = [each for each in (self.a_layout, self.b_layout) if each is not None]
        if not self.types.can_transpose and any(each.is_transposed for each in layouts):
            raise VerifyException("only operands of f16 and bf16 can be transposed")
        if not has_wgmma_n(self.n, self.res.type.element_type):
            raise VerifyException(f"wgmma has no N of {self.n} for '{self.res.type.element_type}'")
        _verify_place(self.b, self.b_indices, "B")
        if isinstance(type := self.a.type, MemRefType) != (self.a_layout is not None):
            raise VerifyException("A must have a layout if it is in memory, and only then")
        if self.a_layout is not None:
            _verify_place(self.a, self.a_indices, "A")
        elif self.a_indices or _bits_in(cast(VectorType, type)) != _A_FRAGMENT_BITS:
            raise VerifyException(f"an A in registers has {_A_FRAGMENT_BITS} bits, and no indices")


def _bits_in(type: VectorType) -> int:
    return type.element_count() * element_bits(type)


@irdl_op_definition
class DescriptorOp(IRDLOperation):
    """The 64 bits by which a matrix instruction finds an operand that starts at this element."""

    name = "hopper.descriptor"

    buffer = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    layout = prop_def(MatrixLayoutAttr)
    res = result_def(i64)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$buffer `` `[` $indices `]` attr-dict `:` type($buffer)"

    def __init__(self, buffer: SSAValue, indices: Sequence[SSAValue], layout: MatrixLayoutAttr):
        super().__init__(
            operands=[buffer, indices], result_types=[i64], properties={"layout": layout}
        )

    def verify_(self) -> None:
        _verify_place(self.buffer, self.indices, "the operand")


@irdl_op_definition
class StMatrixOp(IRDLOperation):
    """The reverse of `nvgpu.ldmatrix`: each row of the vector is a lane's 32 bits of one tile."""

    name = "hopper.stmatrix"

    value = operand_def(VectorType)
    dst_memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    transpose = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(MemoryWriteEffect())
    assembly_format = (
        "$value `,` $dst_memref `` `[` $indices `]` attr-dict "
        "`:` type($value) `,` type($dst_memref)"
    )

    def __init__(
        self,
        value: SSAValue,
        dst_memref: SSAValue,
        indices: Sequence[SSAValue],
        transpose: bool = False,
    ):
        super().__init__(
            operands=[value, dst_memref, indices],
            properties={"transpose": UnitAttr() if transpose else None},
        )

    def verify_(self) -> None:
        type = cast(VectorType, self.value.type)
        _verify_place(self.dst_memref, self.indices, "the destination")
        if type.element_type != element_type_of(self.dst_memref.type):
            raise VerifyException("the vector and the memref must have one element type")
        shape = type.get_shape()
        if len(shape) != 2 or shape[0] not in (1, 2, 4) or _bits_in(type) != 32 * shape[0]:
            raise VerifyException("expected a vector of 1, 2 or 4 rows of 32 bits")
        if self.transpose is not None and element_bits(type) != 16:
            raise VerifyException("only elements of 16 bits can be transposed")


@irdl_op_definition
class MBarrierArriveOp(IRDLOperation):
    """Counts one arrival, on this block's barrier or on that of a block in its cluster."""

    name = "hopper.mbarrier.arrive"

    barriers = operand_def(MBarrierGroupType)
    mbar_id = operand_def(IndexType)
    block_rank = opt_operand_def(IndexType)

    custom_directives = (ShortType,)
    assembly_format = f"{BARRIER} (`block` $block_rank^)? attr-dict `:` {GROUP_TYPE}"

    def __init__(self, barriers: SSAValue, mbar_id: SSAValue, block_rank: SSAValue | None = None):
        super().__init__(operands=[barriers, mbar_id, block_rank])


@irdl_op_definition
class MultiprocessorCountOp(IRDLOperation):
    """On the host, the number of multiprocessors of the device, for a grid that just fills it."""

    name = "hopper.multiprocessor_count"

    result = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($result)"

    def __init__(self) -> None:
        super().__init__(result_types=[IndexType()])


Hopper = Dialect(
    "hopper",
    [DescriptorOp, MBarrierArriveOp, MultiprocessorCountOp, StMatrixOp, WgmmaOp],
    [MatrixLayoutAttr],
)
