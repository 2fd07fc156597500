"""How a linalg op is divided among workgroups and subgroups."""

from dataclasses import dataclass

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

SCHEDULE = "xgpu.schedule"
"""The key of the attribute on a linalg op."""

_LARGEST_NUMBER = 2**20
_LARGEST_CLUSTER = 2


@dataclass(frozen=True)
class Schedule:
    tile: tuple[int, ...]
    """For each loop, what a workgroup covers: in all if it is parallel, else in one iteration."""
    subgroups: tuple[int, ...] = ()
    """How many share the tile along each loop, or one number for all. Empty leaves it open."""
    instruction: str | None = None
    stages: int | None = None
    cluster: int | None = None
    """With wgmma, how many workgroups share their loads."""
    persistent: bool | None = None
    """With wgmma, whether a workgroup takes one tile after another."""


@irdl_attr_definition
class ScheduleAttr(Data[Schedule]):
    """`#tile.schedule<tile = [64, 64, 32], subgroups = [2, 2, 1], instruction = "fma", stages = 2>`

    The lists go by the numbers of the op's loops. Only `tile` is required. A product on wgmma may
    also have `cluster = 2` and `persistent = true`.
    """

    name = "tile.schedule"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Schedule:
        def number(largest: int = _LARGEST_NUMBER) -> int:
            start, value = parser.pos, parser.parse_integer(allow_boolean=False)
            if not 1 <= value <= largest:
                parser.raise_error(f"expected a number from 1 to {largest}", start)
            return value

        def numbers() -> tuple[int, ...]:
            listed = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, number)
            return (number(),) if listed is None else tuple(listed)

        readers = {
            "tile": numbers,
            "subgroups": numbers,
            "instruction": parser.parse_str_literal,
            "stages": number,
            "cluster": lambda: number(_LARGEST_CLUSTER),
            "persistent": parser.parse_boolean,
        }
        fields: dict[str, object] = {}

        def field() -> None:
            start, name = parser.pos, parser.parse_identifier()
            if name not in readers or name in fields:
                parser.raise_error(f"expected each of {', '.join(readers)} at most once", start)
            parser.parse_punctuation("=")
            fields[name] = readers[name]()

        start = parser.pos
        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, field)
        if "tile" not in fields:
            parser.raise_error("expected a 'tile', with a size for each loop", start)
        return Schedule(**fields)  # pyright: ignore[reportArgumentType]

    def print_parameter(self, printer: Printer) -> None:
        schedule = self.data
        parts = [f"tile = {list(schedule.tile)}"]
        if counts := list(schedule.subgroups):
            parts.append(f"subgroups = {counts if counts[1:] else counts[0]}")
        if schedule.instruction is not None:
            parts.append(f"instruction = {StringAttr(schedule.instruction)}")
        if schedule.stages is not None:
            parts.append(f"stages = {schedule.stages}")
        if schedule.cluster is not None:
            parts.append(f"cluster = {schedule.cluster}")
        if schedule.persistent is not None:
            parts.append(f"persistent = {str(schedule.persistent).lower()}")
        printer.print_string(f"<{', '.join(parts)}>")
