"""Targets, and the layout of an entry point's buffers."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntAttr, NoneAttr, StringAttr
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.iree.gpu import MMAAttr, MMAIntrinsic, TargetAttr
from xgpu.dialects.iree.syntax import (
    parse_int,
    parse_key,
    parse_nested,
    parse_optional_key,
    print_list,
    verified,
)
from xgpu.xdsl_extras.aliases import AliasedAttribute

EXECUTABLE_TARGET = "hal.executable.target"
"""The name under which an op carries the target of the functions inside it."""

DESCRIPTOR_TYPES = ("storage_buffer", "uniform_buffer")
DESCRIPTOR_FLAGS = ("None", "ReadOnly", "Indirect")

_TARGET_KEYS = ("iree_codegen.target_info", "iree.gpu.target")


def are_flags(text: str) -> bool:
    return set(text.split("|")) <= set(DESCRIPTOR_FLAGS)


def parse_flags(parser: AttrParser) -> str:
    """`ReadOnly` or `"ReadOnly|Indirect"`"""
    start = parser.pos
    if not are_flags(text := parser.parse_identifier_or_str_literal()):
        parser.raise_error(f"expected the flags to be of: {', '.join(DESCRIPTOR_FLAGS)}", start)
    return text


def flags_text(flags: str) -> str:
    return f'"{flags}"' if "|" in flags else flags


@irdl_attr_definition
class DeviceType(ParametrizedAttribute, TypeAttribute):
    """The device that a workgroup count is computed for."""

    name = "hal.device"


@irdl_attr_definition
class ExecutableTargetAttr(ParametrizedAttribute, AliasedAttribute):
    """A back end, its binary format, and settings such as `iree_codegen.target_info`."""

    name = "hal.executable.target"

    backend: StringAttr
    format: StringAttr
    configuration: DictionaryAttr

    def __init__(
        self, backend: str, format: str, configuration: Mapping[str, Attribute] | None = None
    ):
        settings = DictionaryAttr(dict(sorted((configuration or {}).items())))
        super().__init__(StringAttr(backend), StringAttr(format), settings)

    def alias_name(self) -> str:
        return f"executable_target_{self.format.data}"

    @property
    def gpu(self) -> TargetAttr | None:
        """It took the place of `target_arch` and `mma_intrinsics`."""
        stated = map(self.configuration.data.get, _TARGET_KEYS)
        return next((each for each in stated if isinstance(each, TargetAttr)), None)

    @property
    def target_arch(self) -> str | None:
        if (arch := self.configuration.data.get("target_arch")) is None and self.gpu:
            return self.gpu.arch
        return arch.data if isinstance(arch, StringAttr) else None

    @property
    def mma_intrinsics(self) -> tuple[MMAIntrinsic, ...]:
        """Those that IREE had in April 2024."""
        layouts = self.configuration.data.get("mma_intrinsics")
        if not isa(layouts, ArrayAttr[MMAAttr]):
            layouts = self.gpu.intrinsics if self.gpu else ()
        return tuple(filter(None, (each.intrinsic for each in layouts)))

    def verify(self) -> None:
        settings = self.configuration.data
        if "target_arch" in settings and self.target_arch is None:
            raise VerifyException("expected target_arch to be a string")
        if "mma_intrinsics" in settings and not isa(settings["mma_intrinsics"], ArrayAttr[MMAAttr]):
            raise VerifyException("expected mma_intrinsics to be an array of #iree_gpu.mma_layout")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start, settings = parser.pos, {}
        with parser.in_angle_brackets():
            backend = parser.parse_str_literal()
            parser.parse_punctuation(",")
            format = parser.parse_str_literal()
            if parser.parse_optional_punctuation(","):
                settings = parser.parse_optional_dictionary_attr_dict()
        return verified(parser, start, lambda: cls(backend, format, settings))

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            shown = self.parameters if self.configuration.data else (self.backend, self.format)
            printer.print_list(shown, printer.print_attribute)


@irdl_attr_definition
class DescriptorSetBindingAttr(ParametrizedAttribute):
    """One buffer of a set: `<0, storage_buffer, ReadOnly>`."""

    name = "hal.descriptor_set.binding"

    ordinal: IntAttr
    descriptor_type: StringAttr
    flags: StringAttr

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            ordinal = parse_int(parser)
            parser.parse_punctuation(",")
            descriptor_type = parser.parse_keyword_in(DESCRIPTOR_TYPES)
            has_flags = parser.parse_optional_punctuation(",")
            flags = parser.parse_keyword_in(DESCRIPTOR_FLAGS) if has_flags else "None"
        return IntAttr(ordinal), StringAttr(descriptor_type), StringAttr(flags)

    def print_parameters(self, printer: Printer) -> None:
        flags = "" if self.flags.data == "None" else f", {self.flags.data}"
        printer.print_string(f"<{self.ordinal.data}, {self.descriptor_type.data}{flags}>")


@irdl_attr_definition
class DescriptorSetLayoutAttr(ParametrizedAttribute):
    """A set of buffers: `<0, bindings = [...]>`."""

    name = "hal.descriptor_set.layout"

    ordinal: IntAttr
    bindings: ArrayAttr[DescriptorSetBindingAttr]

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            ordinal = parse_int(parser)
            parser.parse_punctuation(",")
            parse_key(parser, "bindings")
            bindings = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: parse_nested(parser, DescriptorSetBindingAttr)
            )
        return IntAttr(ordinal), ArrayAttr(bindings)

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(f"{self.ordinal.data}, bindings = ")
            print_list(printer, self.bindings, lambda binding: binding.print_parameters(printer))


@irdl_attr_definition
class DescriptorTypeAttr(ParametrizedAttribute):
    """The memory space of a binding: `#hal.descriptor_type<storage_buffer>`."""

    name = "hal.descriptor_type"

    descriptor_type: StringAttr

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return [StringAttr(parser.parse_keyword_in(DESCRIPTOR_TYPES))]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.descriptor_type.data}>")


@irdl_attr_definition
class PipelineBindingAttr(ParametrizedAttribute):
    """One buffer of an entry point: `<storage_buffer, "ReadOnly|Indirect">`."""

    name = "hal.pipeline.binding"

    descriptor_type: StringAttr
    flags: StringAttr

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            descriptor_type = parser.parse_keyword_in(DESCRIPTOR_TYPES)
            flags = parse_flags(parser) if parser.parse_optional_punctuation(",") else "None"
        return StringAttr(descriptor_type), StringAttr(flags)

    def print_parameters(self, printer: Printer) -> None:
        flags = "" if self.flags.data == "None" else f", {flags_text(self.flags.data)}"
        printer.print_string(f"<{self.descriptor_type.data}{flags}>")


@irdl_attr_definition
class PipelineLayoutAttr(ParametrizedAttribute, AliasedAttribute):
    """The constants and buffers of an entry point: `<constants = 2, bindings = [...]>`.

    In April 2024 it was `<push_constants = 2, sets = [...]>`. One of the two lists is there.
    """

    name = "hal.pipeline.layout"

    push_constants: IntAttr
    sets: ArrayAttr[DescriptorSetLayoutAttr] | NoneAttr
    bindings: ArrayAttr[PipelineBindingAttr] | NoneAttr
    flags: StringAttr

    def alias_name(self) -> str:
        return "pipeline_layout"

    @property
    def has_sets(self) -> bool:
        return not isinstance(self.sets, NoneAttr)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def parse_list(kind: type[ParametrizedAttribute]) -> Attribute:
            square = parser.Delimiter.SQUARE
            return ArrayAttr(
                parser.parse_comma_separated_list(square, lambda: parse_nested(parser, kind))
            )

        with parser.in_angle_brackets():
            if parse_optional_key(parser, "push_constants"):
                count, sets = parse_int(parser), ArrayAttr(())
                if parser.parse_optional_punctuation(",") and parse_optional_key(parser, "sets"):
                    sets = parse_list(DescriptorSetLayoutAttr)
                return IntAttr(count), sets, NoneAttr(), StringAttr("None")
            count, flags = 0, "None"
            if parse_optional_key(parser, "constants"):
                count = parse_int(parser)
                parser.parse_punctuation(",")
            parse_key(parser, "bindings")
            bindings = parse_list(PipelineBindingAttr)
            if parser.parse_optional_punctuation(","):
                parse_key(parser, "flags")
                flags = parser.parse_keyword_in(("None", "Indirect"))
        return IntAttr(count), NoneAttr(), bindings, StringAttr(flags)

    def print_parameters(self, printer: Printer) -> None:
        count = self.push_constants.data
        with printer.in_angle_brackets():
            if not isinstance(self.sets, NoneAttr):
                printer.print_string(f"push_constants = {count}, sets = ")
                print_list(printer, self.sets, lambda layout: layout.print_parameters(printer))
                return
            printer.print_string(f"constants = {count}, " * (count != 0) + "bindings = ")
            printer.print_attribute(self.bindings)
            if self.flags.data != "None":
                printer.print_string(f", flags = {self.flags.data}")


@irdl_attr_definition
class InterfaceBindingAttr(ParametrizedAttribute):
    """The set and binding of one of an entry point's buffers: `#hal.interface.binding<0, 1>`."""

    name = "hal.interface.binding"

    set: IntAttr
    binding: IntAttr

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            set = parse_int(parser)
            parser.parse_punctuation(",")
            return IntAttr(set), IntAttr(parse_int(parser))

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.set.data}, {self.binding.data}>")
