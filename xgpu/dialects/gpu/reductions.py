"""Reductions across a subgroup or a block."""

from enum import auto
from typing import Any, Self

from xdsl.dialects import gpu
from xdsl.dialects.builtin import (
    I32,
    AnyFloat,
    IntegerAttr,
    UnitAttr,
    i32,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, Operation, Region, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.alignment import is_power_of_two
from xgpu.dialects.gpu.payloads import NUMBER, NUMBERS, payload_element
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import with_attr_dict


class AllReduceOperation(StrEnum):
    """MLIR 22's reductions. xDSL's own list has `min` and `max`, which do not say which."""

    ADD = auto()
    MUL = auto()
    MINUI = auto()
    MINSI = auto()
    MINNUMF = auto()
    MAXUI = auto()
    MAXSI = auto()
    MAXNUMF = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    MINIMUMF = auto()
    MAXIMUMF = auto()

    def accepts(self, element_type: Attribute) -> bool:
        if self in ("add", "mul"):
            return True
        return self.endswith("f") == isinstance(element_type, AnyFloat)


# xDSL's member wins where both have one, since its users compare them by identity.
_KINDS: dict[str, Any] = {str(kind): kind for kind in (*AllReduceOperation, *gpu.AllReduceOpEnum)}


class AllReduceOpAttrSyntax(EnumAttribute[AllReduceOperation], SpacedOpaqueSyntaxAttribute):
    """Reads `#gpu<all_reduce_op KIND>`, with any of MLIR's kinds, into xDSL's attribute."""

    name = gpu.AllReduceOpAttr.name

    def __new__(cls, kind: str) -> gpu.AllReduceOpAttr:
        return _kind_attr(kind)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        kinds = (parser.parse_optional_keyword(kind) for kind in AllReduceOperation)
        return next(filter(None, kinds), None) or gpu.AllReduceOpAttr.parse_parameter(parser)


def _kind_attr(kind: str) -> gpu.AllReduceOpAttr:
    return gpu.AllReduceOpAttr(_KINDS[kind])


def reduction_kind(attr: gpu.AllReduceOpAttr, type: Attribute) -> AllReduceOperation:
    """The kind that the attribute names. Raises `VerifyException` unless it fits the type."""
    try:
        kind = AllReduceOperation(attr.data)
    except ValueError:
        raise VerifyException(
            f"`{attr.data}` is ambiguous: use `{attr.data}si`, `{attr.data}ui`, "
            f"`{attr.data}numf` or `{attr.data}imumf`"
        ) from None
    if not kind.accepts(payload_element(type)):
        raise VerifyException(f"`{kind}` reduction operation is not compatible with type '{type}'")
    return kind


def _parse_optional_kind(parser: Parser) -> AllReduceOperation | None:
    start, name = parser.pos, parser.parse_optional_identifier()
    try:
        return None if name is None else AllReduceOperation(name)
    except ValueError:
        parser.raise_error("invalid op kind", start)


def _parse_signature(parser: Parser) -> tuple[dict[str, Attribute], Attribute, Attribute]:
    """The syntax `{attributes} : (operand type) -> result type`."""
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    start, signature = parser.pos, parser.parse_function_type()
    if len(signature.inputs) != 1 or len(signature.outputs) != 1:
        parser.raise_error("expected one operand type and one result type", start)
    return attributes, signature.inputs.data[0], signature.outputs.data[0]


def _print_operation(printer: Printer, op: "AllReduceOp | SubgroupReduceOp") -> None:
    printer.print_string(" " if op.op is None else f" {op.op.data} ")
    printer.print_operand(op.operands[0])
    if op.uniform is not None:
        printer.print_string(" uniform")


def _print_signature(printer: Printer, op: Operation) -> None:
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_operation_type(op)


def _verify_same_type(op: Operation) -> None:
    if op.operand_types != op.result_types:
        raise VerifyException("requires the same type for all operands and results")


@op_extension
class AllReduceOp(gpu.AllReduceOp):
    """Combines a value across the block, by a named kind or by a region, for every thread."""

    def __init__(
        self,
        value: SSAValue | Operation,
        combiner: AllReduceOperation | Region,
        uniform: bool = False,
    ):
        has_body = isinstance(combiner, Region)
        super().__init__(
            operands=[value],
            properties={
                "op": None if has_body else _kind_attr(combiner),
                "uniform": UnitAttr() if uniform else None,
            },
            result_types=[SSAValue.get(value).type],
            regions=[combiner if has_body else Region()],
        )

    def verify_(self) -> None:
        NUMBER.verify_operand(self, 0)
        _verify_same_type(self)
        if (self.op is None) == (not self.body.blocks):
            raise VerifyException("expected either an op attribute or a non-empty body")
        if self.op is None:
            self._verify_body()
        else:
            reduction_kind(self.op, self.result.type)

    def _verify_body(self) -> None:
        type, arguments = self.result.type, self.body.blocks[0].arg_types
        if len(arguments) != 2:
            raise VerifyException("expected two region arguments")
        if arguments != (type, type):
            raise VerifyException("incorrect region argument type")
        ends = [block.last_op for block in self.body.blocks]
        if not (yields := [op for op in ends if isinstance(op, gpu.YieldOp)]):
            raise VerifyException("expected gpu.yield op in region")
        for yield_op in yields:
            if len(yield_op.values) != 1:
                raise VerifyException("expected one gpu.yield operand")
            if yield_op.values[0].type != type:
                raise VerifyException("incorrect gpu.yield type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = _parse_optional_kind(parser)
        value = parser.parse_unresolved_operand()
        properties: dict[str, Attribute] = {} if kind is None else {"op": _kind_attr(kind)}
        if parser.parse_optional_keyword("uniform"):
            properties["uniform"] = UnitAttr()
        body = parser.parse_region()
        attributes, value_type, result_type = _parse_signature(parser)
        return cls.create(
            operands=[parser.resolve_operand(value, value_type)],
            result_types=[result_type],
            properties=properties,
            attributes=attributes,
            regions=[body],
        )

    def print(self, printer: Printer) -> None:
        _print_operation(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body)
        _print_signature(printer, self)


@op_extension
class YieldOp(gpu.YieldOp):
    """Ends the region of a `gpu.all_reduce` or a `gpu.warp_execute_on_lane_0`."""

    assembly_format = "attr-dict ($values^ `:` type($values))?"

    def verify_(self) -> None:
        """Leaves the check of the yielded type to the parent, as MLIR does."""


@irdl_op_definition
class SubgroupReduceOp(IRDLOperation):
    """Combines a value across the subgroup, for every lane; vectors element by element.

    With `cluster(size = n, stride = s)`, each set of n lanes that lie s apart is reduced alone.
    """

    name = "gpu.subgroup_reduce"

    value = operand_def()
    op = prop_def(gpu.AllReduceOpAttr)
    uniform = opt_prop_def(UnitAttr)
    cluster_size = opt_prop_def(IntegerAttr[I32])
    cluster_stride = prop_def(IntegerAttr[I32], default_value=IntegerAttr(1, i32))
    result = result_def()

    def __init__(
        self,
        value: SSAValue | Operation,
        kind: AllReduceOperation,
        uniform: bool = False,
        cluster_size: int | None = None,
        cluster_stride: int = 1,
    ):
        super().__init__(
            operands=[value],
            properties={
                "op": _kind_attr(kind),
                "uniform": UnitAttr() if uniform else None,
                "cluster_size": None if cluster_size is None else IntegerAttr(cluster_size, i32),
                "cluster_stride": IntegerAttr(cluster_stride, i32),
            },
            result_types=[SSAValue.get(value).type],
        )

    def verify_(self) -> None:
        NUMBERS.verify_operand(self, 0)
        _verify_same_type(self)
        reduction_kind(self.op, self.value.type)
        if self.cluster_size is None and self.cluster_stride.value.data != 1:
            raise VerifyException(
                "cluster stride can only be specified if cluster size is specified"
            )
        for what, attr in (("size", self.cluster_size), ("stride", self.cluster_stride)):
            if attr is not None and not is_power_of_two(attr):
                raise VerifyException(f"cluster {what} {attr.value.data} is not a power of two")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = parser.expect(lambda: _parse_optional_kind(parser), "invalid op kind")
        value = parser.parse_unresolved_operand()
        properties: dict[str, Attribute] = {"op": _kind_attr(kind)}
        if parser.parse_optional_keyword("uniform"):
            properties["uniform"] = UnitAttr()
        if parser.parse_optional_keyword("cluster"):
            with parser.in_parens():
                properties["cluster_size"] = _parse_cluster_field(parser, "size")
                if parser.parse_optional_punctuation(","):
                    properties["cluster_stride"] = _parse_cluster_field(parser, "stride")
        attributes, value_type, result_type = _parse_signature(parser)
        op = cls.create(
            operands=[parser.resolve_operand(value, value_type)],
            result_types=[result_type],
            properties=properties,
        )
        return with_attr_dict(op, attributes)

    def print(self, printer: Printer) -> None:
        _print_operation(printer, self)
        if self.cluster_size is not None:
            printer.print_string(f" cluster(size = {self.cluster_size.value.data}")
            stride = self.cluster_stride.value.data
            printer.print_string(")" if stride == 1 else f", stride = {stride})")
        _print_signature(printer, self)


def _parse_cluster_field(parser: Parser, keyword: str) -> IntegerAttr:
    parser.parse_keyword(keyword)
    parser.parse_punctuation("=")
    start, value = parser.pos, parser.parse_integer(allow_boolean=False)
    if value.bit_length() > i32.bitwidth - 1:
        parser.raise_error("integer constant out of range for attribute", start)
    return IntegerAttr(value, i32)
