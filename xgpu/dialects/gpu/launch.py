"""Starting a kernel, written in place or in a `gpu.func`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self, TypeVar

from xdsl.dialects import builtin, gpu
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    SymbolRefAttr,
    i32,
    i64,
)
from xdsl.dialects.utils.format import parse_assignment
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.irdl import opt_prop_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.gpu.attributions import (
    WORKGROUP_COUNT,
    ArgumentList,
    has_attributions,
    insert_workgroup_argument,
    leading_argument_count,
    print_attributions,
    verify_attributions,
)
from xgpu.dialects.gpu.host import parse_async, print_async
from xgpu.dialects.gpu.kernel import FuncOp, is_kernel
from xgpu.dialects.loop_syntax import print_assignments
from xgpu.xdsl_extras.definition.op_extension import op_extension, widen
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError
from xgpu.xdsl_extras.symbols import lookup_symbol

CONTAINER_MODULE = "gpu.container_module"

_T = TypeVar("_T")

_SHARED_SIZE = "dynamic_shared_memory_size"
# Where the three ids and the three sizes of each level start among the body's arguments.
_ARGUMENT_POSITIONS = {"clusters": (12, 15), "blocks": (0, 6), "threads": (3, 9)}


def launch_sizes(op: gpu.LaunchOp | gpu.LaunchFuncOp) -> dict[str, tuple[SSAValue, ...]]:
    """The x, y and z sizes under `clusters` (empty without them), `blocks` and `threads`."""
    cluster = (op.clusterSizeX, op.clusterSizeY, op.clusterSizeZ)
    return {
        "clusters": tuple(size for size in cluster if size is not None),
        "blocks": (op.gridSizeX, op.gridSizeY, op.gridSizeZ),
        "threads": (op.blockSizeX, op.blockSizeY, op.blockSizeZ),
    }


def _verify_cluster_size(op: gpu.LaunchOp | gpu.LaunchFuncOp) -> None:
    if len(launch_sizes(op)["clusters"]) not in (0, 3):
        raise VerifyException("cluster size must be all present")


def _parse_dependencies(parser: Parser) -> tuple[bool, list[SSAValue]]:
    is_async, tokens = parse_async(parser)
    return is_async, [parser.resolve_operand(token, gpu.AsyncTokenType()) for token in tokens]


def _parse_levels(parser: Parser) -> Iterator[str]:
    """Reads the keyword of each level in turn, and leaves what follows it to the caller."""
    if parser.parse_optional_keyword("clusters"):
        yield "clusters"
    yield parser.parse_keyword("blocks")
    yield parser.parse_keyword("threads")


def _parse_triple(parser: Parser, parse_one: Callable[[], _T]) -> list[_T]:
    start = parser.pos
    triple = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_one)
    if len(triple) != 3:
        parser.raise_error(f"expected 3 entries, for x, y and z, but got {len(triple)}", start)
    return triple


def _parse_shared_size(parser: Parser) -> SSAValue | None:
    return parser.parse_operand(i32) if parser.parse_optional_keyword(_SHARED_SIZE) else None


def _print_shared_size(printer: Printer, size: SSAValue | None) -> None:
    if size is not None:
        printer.print_string(f" {_SHARED_SIZE} ")
        printer.print_operand(size)


@op_extension
class LaunchOp(gpu.LaunchOp):
    """Runs its body on a grid. `module` and `function` name the kernel once it is outlined."""

    module = opt_prop_def(SymbolRefAttr)
    function = opt_prop_def(SymbolRefAttr)

    def needs_extension(self) -> bool:
        return has_attributions(self) or len(self.body.blocks[0].args) == 18

    def verify_(self) -> None:
        _verify_cluster_size(self)
        count = leading_argument_count(self)
        leading = self.body.blocks[0].arg_types[:count] if self.body.blocks else ()
        if leading != (IndexType(),) * count:
            raise VerifyException("unexpected number of region arguments")
        verify_attributions(self)
        for block in self.body.blocks:
            end = block.last_op
            if end and not end.successors and not isinstance(end, gpu.TerminatorOp):
                note = Diagnostic.at(self, "note", "in 'gpu.launch' body region")
                message = "expected 'gpu.terminator' or a terminator with successors"
                raise LocatedError.at(end, message, [note])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        is_async, dependencies = _parse_dependencies(parser)
        arguments: dict[int, Parser.UnresolvedArgument] = {}
        sizes: dict[str, list[SSAValue]] = {"clusters": []}
        for level in _parse_levels(parser):
            ids = _parse_triple(parser, lambda: parser.parse_argument(expect_type=False))
            parser.parse_keyword("in")
            assignments = _parse_triple(parser, lambda: parse_assignment(parser))
            ids_at, sizes_at = _ARGUMENT_POSITIONS[level]
            arguments.update(enumerate(ids, ids_at))
            arguments.update(enumerate((name for name, _ in assignments), sizes_at))
            sizes[level] = [parser.resolve_operand(size, IndexType()) for _, size in assignments]
        shared_size = _parse_shared_size(parser)
        names: dict[str, Attribute] = {}
        for keyword in ("module", "function"):
            if parser.parse_optional_keyword(keyword):
                with parser.in_parens():
                    names[keyword] = SymbolRefAttr(parser.parse_symbol_name())
        workgroup = ArgumentList.parse_after(parser, "workgroup").arguments
        private = ArgumentList.parse_after(parser, "private").arguments
        indices = [arguments[position].resolve(IndexType()) for position in sorted(arguments)]
        op = cls(
            parser.parse_region(indices + workgroup + private),
            sizes["blocks"],
            sizes["threads"],
            sizes["clusters"],
            is_async,
            dependencies,
            shared_size,
        )
        op.properties |= names
        op.attributes |= parser.parse_optional_attr_dict()
        op.attributes[WORKGROUP_COUNT] = IntegerAttr(len(workgroup), i64)
        return op

    def print(self, printer: Printer) -> None:
        print_async(printer, self.asyncToken is not None, self.asyncDependencies)
        for level, sizes in launch_sizes(self).items():
            if sizes:
                self._print_level(printer, level, sizes)
        _print_shared_size(printer, self.dynamicSharedMemorySize)
        for keyword, name in (("module", self.module), ("function", self.function)):
            if name is not None:
                printer.print_string(f" {keyword}")
                with printer.in_parens():
                    printer.print_attribute(name)
        print_attributions(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)
        printer.print_op_attributes(self.attributes, reserved_attr_names=(WORKGROUP_COUNT,))

    def _print_level(self, printer: Printer, level: str, sizes: Sequence[SSAValue]) -> None:
        arguments = self.body.blocks[0].args
        ids, names = (arguments[start : start + 3] for start in _ARGUMENT_POSITIONS[level])
        printer.print_string(f" {level}")
        printer.print_operands(ids)
        printer.print_string(" in ")
        print_assignments(printer, names, sizes)


@op_extension
class TerminatorOp(gpu.TerminatorOp):
    """Ends a `gpu.launch`."""

    assembly_format = "attr-dict"


def _parse_typed_operand(parser: Parser) -> SSAValue:
    operand = parser.parse_unresolved_operand()
    parser.parse_punctuation(":")
    return parser.resolve_operand(operand, parser.parse_type())


def _print_typed_operand(printer: Printer, operand: SSAValue) -> None:
    printer.print_operand(operand)
    printer.print_string(" : ")
    printer.print_attribute(operand.type)


@op_extension
class LaunchFuncOp(gpu.LaunchFuncOp):
    """Runs the kernel `@module::@function` on a grid."""

    def verify_(self) -> None:
        _verify_cluster_size(self)
        if len({size.type for sizes in launch_sizes(self).values() for size in sizes}) > 1:
            raise VerifyException("expects all grid, block and cluster sizes to have one type")
        module = self.parent_op()
        while module is not None and not isinstance(module, builtin.ModuleOp):
            module = module.parent_op()
        if module is None:
            return
        if CONTAINER_MODULE not in module.attributes:
            raise VerifyException(
                "expected the closest surrounding module to have the "
                f"'{CONTAINER_MODULE}' attribute"
            )
        self._verify_kernel(self._find_kernel(module))

    def _find_kernel(self, module: builtin.ModuleOp) -> Operation:
        name = self.kernel.root_reference.data
        if (container := lookup_symbol(module, name)) is None:
            raise VerifyException(f"kernel container '{name}' is undefined")
        if not isinstance(container, gpu.ModuleOp):
            raise VerifyException(f"kernel module '{name}' is undefined")
        nested = self.kernel.nested_references.data
        if len(nested) != 1 or (kernel := lookup_symbol(container, nested[0].data)) is None:
            raise VerifyException(f"kernel function '{self.kernel}' is undefined")
        return kernel

    def _verify_kernel(self, kernel: Operation) -> None:
        if "function_type" not in kernel.properties:
            note = Diagnostic.at(kernel, "note", "see the kernel definition here")
            message = f"'{self.name}' op referenced kernel '{self.kernel}' is not a function"
            raise LocatedError.at(self, message, [note])
        if not is_kernel(kernel):
            raise VerifyException("kernel function is missing the 'gpu.kernel' attribute")
        # Once lowered, a kernel no longer has the types that the host passes.
        if not isinstance(kernel, gpu.FuncOp):
            return
        actual, expected = self.kernelOperands.types, kernel.function_type.inputs.data
        if len(actual) != len(expected):
            raise VerifyException(f"got {len(actual)} kernel operands but expected {len(expected)}")
        for index, (given, wanted) in enumerate(zip(actual, expected, strict=True)):
            if given != wanted:
                raise VerifyException(f"type of function argument {index} does not match")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        is_async, dependencies = _parse_dependencies(parser)
        stream = None
        if parser.parse_optional_punctuation("<"):
            stream = _parse_typed_operand(parser)
            parser.parse_punctuation(">")
        start, kernel = parser.pos, parser.parse_attribute()
        if not isinstance(kernel, SymbolRefAttr):
            parser.raise_error("invalid kind of attribute specified", start)
        sizes = _parse_sizes(parser)
        shared_size = _parse_shared_size(parser)
        arguments: list[SSAValue] = []
        if parser.parse_optional_keyword("args"):
            arguments = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: _parse_typed_operand(parser), " in argument list"
            )
        return cls.build(
            operands=[
                dependencies,
                *sizes["blocks"],
                *sizes["threads"],
                *sizes.get("clusters", (None,) * 3),
                shared_size,
                arguments,
                stream,
            ],
            result_types=[[gpu.AsyncTokenType()] if is_async else []],
            properties={"kernel": kernel},
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_async(printer, self.asyncToken is not None, self.asyncDependencies)
        printer.print_string(" ")
        if self.asyncObject is not None:
            with printer.in_angle_brackets():
                _print_typed_operand(printer, self.asyncObject)
            printer.print_string(" ")
        printer.print_attribute(self.kernel)
        for level, sizes in launch_sizes(self).items():
            if sizes:
                printer.print_string(f" {level} in ")
                printer.print_operands(sizes)
        if self.gridSizeX.type != IndexType():
            printer.print_string(" : ")
            printer.print_attribute(self.gridSizeX.type)
        _print_shared_size(printer, self.dynamicSharedMemorySize)
        if self.kernelOperands:
            printer.print_string(" args")
            with printer.in_parens():
                printer.print_list(self.kernelOperands, partial(_print_typed_operand, printer))
        printer.print_op_attributes(self.attributes)


def _parse_sizes(parser: Parser) -> dict[str, list[SSAValue]]:
    """The syntax `blocks in (%x, %y, %z) threads in (%x, %y, %z) : type`."""
    sizes: dict[str, list[UnresolvedOperand]] = {}
    for level in _parse_levels(parser):
        parser.parse_keyword("in")
        sizes[level] = _parse_triple(parser, parser.parse_unresolved_operand)
    type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
    return {
        level: [parser.resolve_operand(size, type) for size in triple]
        for level, triple in sizes.items()
    }


def add_workgroup_attribution(op: gpu.FuncOp | gpu.LaunchOp, type: MemRefType) -> BlockArgument:
    """Declares one more buffer in workgroup memory."""
    widen(op)  # xDSL's own classes refuse attributions.
    if isinstance(op, FuncOp) and op.workgroup_attrib_attrs is not None:
        op.workgroup_attrib_attrs = ArrayAttr((*op.workgroup_attrib_attrs, DictionaryAttr({})))
    return insert_workgroup_argument(op, type)
