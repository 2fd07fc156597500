"""What `#nvvm.target` and `#rocdl.target` have in common."""

from abc import ABC
from collections.abc import Iterable, Sequence
from typing import Self

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from xgpu.xdsl_extras.diagnostics import LocatedError

INDEX_BITWIDTH = "xgpu.index_bitwidth"
"""Marks a function whose memrefs of `index` hold fewer than 64 bits. Its pointers do not tell."""

SUBGROUP_SIZE = "xgpu.subgroup_size"
"""Marks a function or a launch whose code is right only for subgroups of that many lanes."""


class ChipTargetAttr(ParametrizedAttribute, ABC):
    """An optional list of settings, `<O = 3, chip = "sm_80">`, of which xgpu reads a few."""

    settings: DictionaryAttr

    @classmethod
    def for_chip(cls, chip: str, **others: Attribute | None) -> Self:
        stated = {key: value for key, value in others.items() if value is not None}
        return cls.new([DictionaryAttr({"chip": StringAttr(chip), **stated})])

    @classmethod
    def all_on(cls, module: Operation) -> Sequence[Self]:
        """The targets of this class that a `gpu.module` records."""
        targets = module.properties.get("targets")
        listed = targets.data if isinstance(targets, ArrayAttr) else ()
        return [target for target in listed if isinstance(target, cls)]

    @classmethod
    def only_chip(cls, modules: Iterable[Operation], option: str) -> str | None:
        """The chip that these targets name. If there are several, the error suggests `option`."""
        found: str | None = None
        for module in modules:
            for chip in filter(None, (target.chip for target in cls.all_on(module))):
                if found not in (None, chip):
                    message = f"the code is for {found} and {chip}; choose one with {option}="
                    raise LocatedError.at(module, message)
                found = chip
        return found

    @property
    def chip(self) -> str | None:
        chip = self.settings.data.get("chip")
        return chip.data if isinstance(chip, StringAttr) else None

    @property
    def features(self) -> list[str]:
        features = self.settings.data.get("features")
        return features.data.split(",") if isinstance(features, StringAttr) else []

    @property
    def subgroup_size(self) -> int:
        return 32

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def setting() -> tuple[str, Attribute]:
            key = parser.parse_identifier()
            parser.parse_punctuation("=")
            return key, parser.parse_attribute()

        settings = parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, setting)
        return [DictionaryAttr(dict(settings or ()))]

    def print_parameters(self, printer: Printer) -> None:
        def setting(key: str) -> None:
            printer.print_string(f"{key} = ")
            if isinstance(value := self.settings.data[key], IntegerAttr):
                value.print_without_type(printer)
            else:
                printer.print_attribute(value)

        if self.settings.data:
            with printer.in_angle_brackets():
                printer.print_list(self.settings.data, setting)


def target_subgroup_size(op: Operation | None) -> int | None:
    """That of the first target of the `gpu.module` around an op."""
    while op is not None:
        if targets := ChipTargetAttr.all_on(op):
            return targets[0].subgroup_size
        op = op.parent_op()
    return None


def marked_subgroup_size(op: Operation) -> int | None:
    size = op.attributes.get(SUBGROUP_SIZE)
    return size.value.data if isinstance(size, IntegerAttr) else None
