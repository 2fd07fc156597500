"""The ops that read and write the elements of a memref."""

from collections.abc import Sequence
from typing import ClassVar, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    I64,
    AnyFloat,
    IntegerAttr,
    MemRefType,
    UnrankedMemRefType,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import operand_def, opt_prop_def
from xdsl.irdl.declarative_assembly_format import AttributeVariable, irdl_custom_directive
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.alignment import verify_alignment
from xgpu.dialects.atomic_kind import AtomicRMWKind
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import KeywordDirective, verify_enum_code
from xgpu.xdsl_extras.shapes import are_compatible_shapes, element_type_of


def _rank(value: SSAValue) -> int:
    return cast(MemRefType, value.type).get_num_dims()


@op_extension
class LoadOp(memref.LoadOp):
    """Reads one element."""

    alignment = opt_prop_def(IntegerAttr[I64])

    def verify_(self) -> None:
        verify_alignment(self.alignment)
        if len(self.indices) != (rank := _rank(self.memref)):
            raise VerifyException(
                f"incorrect number of indices for load, expected {rank} but got {len(self.indices)}"
            )


@op_extension
class StoreOp(memref.StoreOp):
    """Writes one element."""

    alignment = opt_prop_def(IntegerAttr[I64])

    def verify_(self) -> None:
        verify_alignment(self.alignment)
        if len(self.indices) != _rank(self.memref):
            raise VerifyException("store index operand count not equal to memref rank")


@irdl_custom_directive
class AtomicKind(KeywordDirective):
    KEYWORDS: ClassVar = tuple(AtomicRMWKind.__members__)
    TYPE: ClassVar = i64

    code: AttributeVariable


@op_extension
class AtomicRMWOp(memref.AtomicRMWOp):
    """Combines `value` with one element atomically, and gives the element's old value."""

    assembly_format = (
        "custom<AtomicKind>($kind) $value `,` $memref `[` $indices `]` attr-dict "
        "`:` `(` type($value) `,` type($memref) `)` `->` type($result)"
    )
    custom_directives = (AtomicKind,)

    def __init__(
        self,
        kind: str,
        value: SSAValue | Operation,
        memref: SSAValue | Operation,
        indices: Sequence[SSAValue | Operation],
    ):
        super().__init__(
            operands=[value, memref, indices],
            result_types=[SSAValue.get(value).type],
            properties={"kind": IntegerAttr(AtomicRMWKind[kind].value, i64)},
        )

    def verify_(self) -> None:
        verify_enum_code(self, "kind", AtomicKind.KEYWORDS)
        if len(self.indices) != _rank(self.memref):
            raise VerifyException("expects the number of subscripts to be equal to memref rank")
        kind, is_float = AtomicRMWKind(self.kind.value.data), isinstance(self.value.type, AnyFloat)
        if kind is not AtomicRMWKind.assign and kind.is_for_floats != is_float:
            expected = "a floating-point" if kind.is_for_floats else "an integer"
            raise VerifyException(f"with kind '{kind.name}' expects {expected} type")


@op_extension
class CopyOp(memref.CopyOp):
    """Copies all the elements of `source` to `destination`, whose layout may differ."""

    source = operand_def(MemRefType | UnrankedMemRefType)
    destination = operand_def(MemRefType | UnrankedMemRefType)

    assembly_format = "$source `,` $destination attr-dict `:` type($source) `to` type($destination)"

    def _shapes(self) -> list[tuple[int, ...]]:
        return [type.get_shape() for type in self.operand_types if isinstance(type, MemRefType)]

    def needs_extension(self) -> bool:
        shapes = self._shapes()
        return len(shapes) < 2 or (shapes[0] != shapes[1] and are_compatible_shapes(*shapes))

    def verify_(self) -> None:
        if element_type_of(self.source.type) != element_type_of(self.destination.type):
            raise VerifyException("requires the same element type for all operands")
        if len(shapes := self._shapes()) == 2 and not are_compatible_shapes(*shapes):
            raise VerifyException("requires the same shape for all operands")
