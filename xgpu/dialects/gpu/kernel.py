"""Device code: modules, functions, and the ops that only make sense inside them."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import gpu
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    FunctionType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    UnitAttr,
    i8,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.func import print_results
from xgpu.dialects.gpu.attributions import (
    WORKGROUP_COUNT,
    ArgumentAttrs,
    ArgumentList,
    argument_attrs,
    has_attributions,
    print_arguments,
    print_attributions,
    verify_attributions,
)
from xgpu.dialects.gpu.memory_space import AddressSpace, AddressSpaceAttr
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.type_checks import TypeCheck
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError

_KERNEL = "gpu.kernel"
_KNOWN_SIZES = ("known_block_size", "known_grid_size", "known_cluster_size")


def is_kernel(function: Operation) -> bool:
    """Whether a function is a kernel, by MLIR's `gpu.kernel` or xDSL's `kernel` property."""
    in_xdsl_spelling = isinstance(function, gpu.FuncOp) and function.kernel is not None
    return in_xdsl_spelling or _KERNEL in function.attributes


def _known_size(function: Operation, name: str) -> tuple[int, ...] | None:
    size = function.properties.get(name, function.attributes.get(f"gpu.{name}"))
    return tuple(map(int, size.get_values())) if isinstance(size, DenseArrayBase) else None


def known_block_size(function: Operation) -> tuple[int, ...] | None:
    """The block size that a function promises to run with, in either spelling."""
    return _known_size(function, "known_block_size")


def known_grid_size(function: Operation) -> tuple[int, ...] | None:
    """The grid size that a function promises to run with, in either spelling."""
    return _known_size(function, "known_grid_size")


def known_cluster_size(function: Operation) -> tuple[int, ...] | None:
    """The size of the clusters that a function promises to run in, in either spelling."""
    return _known_size(function, "known_cluster_size")


@op_extension
class ModuleOp(gpu.ModuleOp):
    """Code that is compiled for a device, optionally with the chips that it is meant for."""

    targets = opt_prop_def(ArrayAttr)
    offloading_handler = opt_prop_def(Attribute, prop_name="offloadingHandler")

    def __init__(
        self, name: str, body: Region | Sequence[Operation], targets: Sequence[Attribute] = ()
    ):
        IRDLOperation.__init__(
            self,
            properties={
                "sym_name": StringAttr(name),
                "targets": ArrayAttr(targets) if targets else None,
            },
            regions=[body if isinstance(body, Region) else Region(Block(body))],
        )

    def verify_(self) -> None:
        if self.targets is None:
            return
        # A target comes from a vendor's dialect, so its name has a dot.
        if not self.targets.data or any("." not in target.name for target in self.targets):
            raise VerifyException(
                "attribute 'targets' failed to satisfy constraint: array of GPU target "
                "attributes with at least 1 elements"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        if parser.parse_optional_punctuation("<"):
            properties["offloadingHandler"] = parser.parse_attribute()
            parser.parse_punctuation(">")
        targets = parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, parser.parse_attribute
        )
        if targets is not None:
            properties["targets"] = ArrayAttr(targets)
        attributes = _parse_attributes(parser)
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        if self.offloading_handler is not None:
            printer.print_string(" ")
            with printer.in_angle_brackets():
                printer.print_attribute(self.offloading_handler)
        if self.targets is not None:
            printer.print_string(" ")
            printer.print_attribute(self.targets)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)


def _parse_attributes(parser: Parser, reserved: Sequence[str] = ()) -> dict[str, Attribute]:
    attributes = parser.parse_optional_attr_dict_with_keyword(("sym_name", *reserved))
    return {} if attributes is None else dict(attributes.data)


def _parse_results(parser: Parser) -> tuple[list[Attribute], ArgumentAttrs | None]:
    if not parser.parse_optional_punctuation("->"):
        return [], None
    results = parser.parse_optional_comma_separated_list(
        parser.Delimiter.PAREN, lambda: (parser.parse_type(), parser.parse_optional_attr_dict())
    )
    if results is None:
        return [parser.parse_type()], None
    return [type for type, _ in results], argument_attrs([attrs for _, attrs in results])


@op_extension
class FuncOp(gpu.FuncOp):
    """A function on the device; with `kernel`, one that the host can launch."""

    arg_attrs = opt_prop_def(ArgumentAttrs)
    res_attrs = opt_prop_def(ArgumentAttrs)
    workgroup_attrib_attrs = opt_prop_def(ArgumentAttrs)
    private_attrib_attrs = opt_prop_def(ArgumentAttrs)
    known_block_size = opt_prop_def(DenseArrayBase.constr(i32))
    known_grid_size = opt_prop_def(DenseArrayBase.constr(i32))
    known_cluster_size = opt_prop_def(DenseArrayBase.constr(i32))

    def __init__(
        self,
        name: str,
        function_type: FunctionType | tuple[Sequence[Attribute], Sequence[Attribute]],
        region: Region | type[Region.DEFAULT] = Region.DEFAULT,
        kernel: bool | None = None,
        known_block_size: Sequence[int] | None = None,
        known_grid_size: Sequence[int] | None = None,
        workgroup: Sequence[Attribute] = (),
        private: Sequence[Attribute] = (),
    ):
        """A given region ends its arguments with the `workgroup` and `private` buffers."""
        super().__init__(name, function_type, region)
        if not isinstance(region, Region):
            for buffer in (*workgroup, *private):
                self.body.block.insert_arg(buffer, len(self.body.block.args))
        self.attributes[WORKGROUP_COUNT] = IntegerAttr(len(workgroup), i64)
        if kernel:
            self.attributes[_KERNEL] = UnitAttr()
        for key, size in zip(_KNOWN_SIZES, (known_block_size, known_grid_size), strict=False):
            if size is not None:
                self.properties[key] = DenseArrayBase.from_list(i32, size)

    def needs_extension(self) -> bool:
        return has_attributions(self)

    def verify_(self) -> None:
        for key in _KNOWN_SIZES:
            if (size := _known_size(self, key)) is not None and len(size) != 3:
                raise VerifyException(
                    f"attribute '{key}' failed to satisfy constraint: i32 dense array attribute "
                    "with 3 elements (if present)"
                )
        inputs, outputs = self.function_type.inputs, self.function_type.outputs
        for what, attrs, types in (
            ("argument", self.arg_attrs, inputs),
            ("result", self.res_attrs, outputs),
        ):
            if attrs is not None and len(attrs) != len(types):
                raise VerifyException(
                    f"expects {what} attribute array to have the same number of elements as the "
                    f"number of function {what}s, got {len(attrs)}, but expected {len(types)}"
                )
        if is_kernel(self) and outputs.data:
            raise VerifyException("expected void return type for kernel function")
        if not self.body.blocks:
            raise VerifyException("expected body with at least one block")
        verify_attributions(self)
        for argument, expected in zip(self.body.blocks[0].args, inputs, strict=False):
            if argument.type != expected:
                raise VerifyException(
                    f"expected body region argument #{argument.index} to be of type "
                    f"'{expected}', got '{argument.type}'"
                )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name().data
        inputs = ArgumentList.parse(parser)
        outputs, res_attrs = _parse_results(parser)
        workgroup = ArgumentList.parse_after(parser, "workgroup")
        private = ArgumentList.parse_after(parser, "private")
        kernel = parser.parse_optional_keyword("kernel") is not None
        attributes = _parse_attributes(parser, ("function_type", WORKGROUP_COUNT))
        body = parser.parse_region(inputs.arguments + workgroup.arguments + private.arguments)
        op = cls(name, (inputs.types, outputs), body, kernel, workgroup=workgroup.types)
        properties = {
            "arg_attrs": inputs.attrs,
            "res_attrs": res_attrs,
            "workgroup_attrib_attrs": workgroup.attrs,
            "private_attrib_attrs": private.attrs,
        } | {key: attributes.pop(key, None) for key in _KNOWN_SIZES}
        op.properties |= {key: value for key, value in properties.items() if value is not None}
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        inputs = self.body.blocks[0].args[: len(self.function_type.inputs)]
        print_arguments(printer, inputs, self.arg_attrs)
        print_results(printer, self.function_type, self.res_attrs)
        print_attributions(printer, self, self.workgroup_attrib_attrs, self.private_attrib_attrs)
        if is_kernel(self):
            printer.print_string(" kernel")
        sizes = {key: self.properties[key] for key in _KNOWN_SIZES if key in self.properties}
        printer.print_op_attributes(
            sizes | self.attributes,
            reserved_attr_names=("sym_name", _KERNEL, WORKGROUP_COUNT),
            print_keyword=True,
        )
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)


@op_extension
class ReturnOp(gpu.ReturnOp):
    """Ends a `gpu.func`."""

    assembly_format = "attr-dict ($args^ `:` type($args))?"

    def __init__(self, operands: Sequence[SSAValue | Operation] = ()):
        super().__init__(operands)

    def verify_(self) -> None:
        if not isinstance(function := self.parent_op(), gpu.FuncOp):
            return
        outputs = function.function_type.outputs.data
        if len(self.args) != len(outputs):
            note = Diagnostic.at(function, "note", "return type declared here")
            message = f"'{self.name}' op expected {len(outputs)} result operands"
            raise LocatedError.at(self, message, [note])
        for index, (type, expected) in enumerate(zip(self.args.types, outputs, strict=True)):
            if type != expected:
                raise VerifyException(f"unexpected type `'{type}'' for operand #{index}")


@op_extension
class BarrierOp(gpu.BarrierOp):
    """Waits for every thread of the block, and makes their writes visible to each other."""

    assembly_format = "attr-dict"


_BYTES = TypeCheck(
    "1D memref of 8-bit signless integer values",
    lambda type: isa(type, MemRefType) and type.get_num_dims() == 1 and type.element_type == i8,
)


@irdl_op_definition
class DynamicSharedMemoryOp(IRDLOperation):
    """The workgroup memory whose size the launch gives, as bytes for `memref.view` to divide."""

    name = "gpu.dynamic_shared_memory"

    result_memref = result_def(MemRefType)

    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($result_memref)"

    def __init__(self) -> None:
        space = AddressSpaceAttr(AddressSpace.WORKGROUP)
        super().__init__(result_types=[MemRefType(i8, [DYNAMIC_INDEX], memory_space=space)])

    def verify_(self) -> None:
        _BYTES.verify_result(self)
        type = self.result_memref.type
        if type.memory_space != AddressSpaceAttr(AddressSpace.WORKGROUP):
            raise VerifyException("address space must be address_space<workgroup>")
        if type.get_shape() != (DYNAMIC_INDEX,):
            raise VerifyException(
                "result memref type must be memref<?xi8, #gpu.address_space<workgroup>>"
            )


@irdl_op_definition
class PrintfOp(IRDLOperation):
    """Prints scalars from the device, with a format as in C."""

    name = "gpu.printf"

    args = var_operand_def()
    format = prop_def(StringAttr)

    traits = traits_def(MemoryWriteEffect())
    assembly_format = "$format attr-dict (`,` $args^ `:` type($args))?"

    def __init__(self, format: str, args: Sequence[SSAValue | Operation] = ()):
        super().__init__(operands=[args], properties={"format": StringAttr(format)})
