"""What `iree_tensor_ext` and the earlier `flow` share: a dispatch's tensors, and access to them."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    ShapedType,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.dialects.utils import (
    DynamicIndexList,
    get_dynamic_index_list,
)
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.iree.syntax import verified
from xgpu.dialects.slices import BOX_FIELDS, Indices, split_box, static_box


class TensorAccess(StrEnum):
    READ_ONLY = "readonly"
    WRITE_ONLY = "writeonly"
    READ_WRITE = "readwrite"


@dataclass(frozen=True, init=False)
class DispatchTensor(ParametrizedAttribute, TypeAttribute, ShapedType, ABC):
    access: StringAttr
    tensor_type: TensorType

    def __init__(self, access: str, tensor_type: TensorType):
        super().__init__(StringAttr(str(access)), tensor_type)

    def get_num_dims(self) -> int:
        return self.tensor_type.get_num_dims()

    def get_shape(self) -> tuple[int, ...]:
        return self.tensor_type.get_shape()

    def verify(self) -> None:
        if self.access.data not in list(TensorAccess):
            raise VerifyException(f"expected the access to be one of: {', '.join(TensorAccess)}")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        with parser.in_angle_brackets():
            access = parser.parse_identifier()
            parser.parse_punctuation(":")
            tensor_type = parser.parse_type()
        if not isa(tensor_type, TensorType):
            parser.raise_error(f"expected a ranked tensor type, but found {tensor_type}", start)
        return verified(parser, start, lambda: cls(access, tensor_type))

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(f"{self.access.data}:")
            printer.print_attribute(self.tensor_type)


def verify_dynamic_dims(type: ShapedType, dims: Sequence[SSAValue]) -> None:
    if (expected := type.get_shape().count(DYNAMIC_INDEX)) != len(dims):
        raise VerifyException(
            f"value set has {expected} dynamic dimensions but {len(dims)} dimension values are "
            "attached"
        )


_SLICE_FORMAT = " ".join(
    f"`,` `{key}` `=` custom<DynamicIndexList>(${key}, $static_{key})" for key in BOX_FIELDS
)


class _SliceOperation(IRDLOperation, ABC):
    """An access to a strided window of a dispatch tensor."""

    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    static_strides = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    custom_directives = (DynamicIndexList,)

    def __init__(
        self,
        operands: Sequence[SSAValue | Sequence[SSAValue]],
        result_types: Sequence[Attribute],
        *box: Indices,
    ):
        dynamic, properties = split_box(*box)
        super().__init__(
            operands=[*operands, *dynamic], result_types=result_types, properties=properties
        )

    def _mixed(self, field: str) -> Indices:
        static = getattr(self, f"static_{field}").get_values()
        return get_dynamic_index_list(static, getattr(self, field), DYNAMIC_INDEX)

    @property
    def mixed_offsets(self) -> Indices:
        return self._mixed("offsets")

    @property
    def mixed_sizes(self) -> Indices:
        return self._mixed("sizes")

    @property
    def mixed_strides(self) -> Indices:
        return self._mixed("strides")

    def _verify_window(
        self, buffer: Attribute, tensor: Attribute, dims: Sequence[SSAValue]
    ) -> None:
        assert isinstance(buffer, DispatchTensor)
        assert isa(tensor, TensorType)
        verify_dynamic_dims(buffer, dims)
        static_box(self, buffer.get_num_dims())
        if tensor.element_type != buffer.tensor_type.element_type:
            raise VerifyException(f"expected {tensor} to have the element type of {buffer}")
        if not _drops_only_ones(self.static_sizes.get_values(), tensor.get_shape()):
            raise VerifyException(f"expected the sizes to match the shape of {tensor}")


def _drops_only_ones(sizes: Sequence[int], shape: Sequence[int]) -> bool:
    """Whether the shape can be the sizes with some ones left out. A dynamic size can be any."""
    matched = {0}  # how many dimensions of the shape the sizes so far may stand for
    for size in sizes:
        kept = {
            count + 1
            for count in matched
            if count < len(shape)
            and (size == shape[count] or DYNAMIC_INDEX in (size, shape[count]))
        }
        matched = kept | matched if size == 1 else kept
    return len(shape) in matched


class TensorLoad(_SliceOperation, ABC):
    source = operand_def(DispatchTensor)
    source_dims = var_operand_def(IndexType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    result = result_def(TensorType)

    traits = traits_def(MemoryReadEffect())

    assembly_format = (
        f"$source {_SLICE_FORMAT} attr-dict `:` type($source) (`` `{{` $source_dims^ `}}`)? "
        "`->` type($result)"
    )

    def __init__(
        self,
        source: SSAValue,
        source_dims: Sequence[SSAValue],
        offsets: Indices,
        sizes: Indices,
        strides: Indices,
        result_type: TensorType,
    ):
        super().__init__([source, source_dims], [result_type], offsets, sizes, strides)

    def verify_(self) -> None:
        self._verify_window(self.source.type, self.result.type, self.source_dims)


class TensorStore(_SliceOperation, ABC):
    value = operand_def(TensorType)
    target = operand_def(DispatchTensor)
    target_dims = var_operand_def(IndexType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)

    traits = traits_def(MemoryWriteEffect())

    assembly_format = (
        f"$value `,` $target {_SLICE_FORMAT} attr-dict `:` type($value) `->` type($target) "
        "(`` `{` $target_dims^ `}`)?"
    )

    def __init__(
        self,
        value: SSAValue,
        target: SSAValue,
        target_dims: Sequence[SSAValue],
        offsets: Indices,
        sizes: Indices,
        strides: Indices,
    ):
        super().__init__([value, target, target_dims], [], offsets, sizes, strides)

    def verify_(self) -> None:
        target = self.target.type
        self._verify_window(target, self.value.type, self.target_dims)
        if isinstance(target, DispatchTensor) and target.access.data == TensorAccess.READ_ONLY:
            raise VerifyException(f"cannot store to {target}")


class WorkloadOrdinal(IRDLOperation, ABC):
    operand = operand_def(IndexType)
    ordinal = prop_def(IntegerAttr[IndexType])
    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict $operand `,` $ordinal `:` type($operand)"

    def __init__(self, operand: SSAValue, ordinal: int):
        super().__init__(
            operands=[operand],
            result_types=[IndexType()],
            properties={"ordinal": IntegerAttr(ordinal, IndexType())},
        )

    def verify_(self) -> None:
        if self.ordinal.value.data < 0:
            raise VerifyException("expected a non-negative ordinal")


class WorkgroupCount(IRDLOperation, ABC):
    workload = var_operand_def(IndexType)
    x = result_def(IndexType)
    y = result_def(IndexType)
    z = result_def(IndexType)

    traits = traits_def(Pure())

    def __init__(self, workload: Sequence[SSAValue]):
        super().__init__(operands=[workload], result_types=[IndexType()] * 3)
