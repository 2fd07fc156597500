"""What the host does around a launch: allocating, copying and waiting."""

from collections.abc import Sequence

from xdsl.dialects import gpu
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_result_def,
    var_operand_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    TypeDirective,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import print_values
from xgpu.xdsl_extras.definition.type_checks import verify_all_same
from xgpu.xdsl_extras.shapes import are_compatible_shapes

_Values = Sequence[SSAValue | Operation]


def parse_async(parser: Parser) -> tuple[bool, list[UnresolvedOperand]]:
    """The syntax `async [%token, ...]`, of which both parts are optional."""
    is_async = parser.parse_optional_keyword("async") is not None
    dependencies = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, parser.parse_unresolved_operand
    )
    return is_async, dependencies or []


def print_async(printer: Printer, is_async: bool, dependencies: Sequence[SSAValue]) -> None:
    if is_async:
        printer.print_string(" async")
    if dependencies:
        printer.print_string(" ")
        with printer.in_square_brackets():
            print_values(printer, dependencies)


def _token_types(is_async: bool) -> list[gpu.AsyncTokenType]:
    return [gpu.AsyncTokenType()] if is_async else []


@irdl_custom_directive
class Async(CustomDirective):
    dependencies: VariadicOperandVariable
    token: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        is_async, dependencies = parse_async(parser)
        self.dependencies.set(state, dependencies)
        self.token.set(state, _token_types(is_async))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        print_async(printer, bool(self.token.get(op)), self.dependencies.get(op))


_ASYNC = "custom<Async>($asyncDependencies, type($asyncToken))"


def _memref_type(value: SSAValue) -> MemRefType:
    return SSAValue.get(value, type=MemRefType).type


@op_extension
class WaitOp(gpu.WaitOp):
    """Blocks until its dependencies are done or, with `async`, joins them into one token."""

    custom_directives = (Async,)
    assembly_format = f"{_ASYNC} attr-dict"

    def __init__(self, async_dependencies: _Values = (), is_async: bool = True):
        IRDLOperation.__init__(
            self, operands=[async_dependencies], result_types=[_token_types(is_async)]
        )


@op_extension
class AllocOp(gpu.AllocOp):
    """Allocates device memory; with `host_shared`, memory that the host can use too."""

    custom_directives = (Async,)
    assembly_format = (
        f"{_ASYNC} (`host_shared` $hostShared^)? ` ` `(` $dynamicSizes `)` "
        "(`[` $symbolOperands^ `]`)? attr-dict `:` type($result)"
    )

    def verify_(self) -> None:
        type = _memref_type(self.result)
        given, dynamic = len(self.dynamicSizes), type.get_shape().count(DYNAMIC_INDEX)
        if given != dynamic:
            raise VerifyException(
                f"incorrect number of dynamic sizes, has {given}, expected {dynamic}"
            )
        symbols = 0 if isinstance(type.layout, NoneAttr) else type.get_affine_map().num_symbols
        if len(self.symbolOperands) != symbols:
            raise VerifyException("symbol operand count does not equal memref symbol count")


class _UnsegmentedOp(IRDLOperation):
    """An op to which xDSL, unlike MLIR, gives an `operandSegmentSizes` attribute."""

    irdl_options = ()
    custom_directives = (Async,)

    def needs_extension(self) -> bool:
        return "operandSegmentSizes" not in self.attributes


@op_extension
class DeallocOp(_UnsegmentedOp, gpu.DeallocOp):
    """Frees what `gpu.alloc` gave."""

    assembly_format = f"{_ASYNC} $buffer attr-dict `:` type($buffer)"


@op_extension
class MemcpyOp(_UnsegmentedOp, gpu.MemcpyOp):
    """Copies the second memref into the first."""

    assembly_format = f"{_ASYNC} $dst `,` $src `:` type($dst) `,` type($src) attr-dict"

    def verify_(self) -> None:
        dst, src = _memref_type(self.dst), _memref_type(self.src)
        if dst.element_type != src.element_type:
            raise VerifyException("arguments have incompatible element type")
        if not are_compatible_shapes(dst.get_shape(), src.get_shape()):
            raise VerifyException("arguments have incompatible shape")


@irdl_op_definition
class MemsetOp(IRDLOperation):
    """Fills a memref with one value."""

    name = "gpu.memset"

    # Named like the fields of xDSL's own asynchronous ops.
    asyncDependencies = var_operand_def(gpu.AsyncTokenType)
    dst = operand_def(MemRefType)
    value = operand_def()
    asyncToken = opt_result_def(gpu.AsyncTokenType)

    custom_directives = (Async,)
    assembly_format = f"{_ASYNC} $dst `,` $value `:` type($dst) `,` type($value) attr-dict"

    def __init__(
        self,
        dst: SSAValue | Operation,
        value: SSAValue | Operation,
        async_dependencies: _Values = (),
        is_async: bool = False,
    ):
        super().__init__(
            operands=[async_dependencies, dst, value], result_types=[_token_types(is_async)]
        )

    def verify_(self) -> None:
        element_types = {"dst": _memref_type(self.dst).element_type, "value": self.value.type}
        verify_all_same("element type", element_types)


@op_extension
class HostRegisterOp(gpu.HostRegisterOp):
    """Lets kernels use a buffer of the host."""

    assembly_format = "$value attr-dict `:` type($value)"


@op_extension
class HostUnregisterOp(gpu.HostUnregisterOp):
    """Undoes `gpu.host_register`."""

    assembly_format = "$value attr-dict `:` type($value)"


@op_extension
class SetDefaultDeviceOp(gpu.SetDefaultDeviceOp):
    """Chooses the device for the ops that follow."""

    assembly_format = "attr-dict $devIndex"
