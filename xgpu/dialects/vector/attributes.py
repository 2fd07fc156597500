"""The enumerations of the vector dialect."""

from enum import auto

from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.str_enum import StrEnum

from xgpu.xdsl_extras.definition.op_syntax import BracketedEnum


class IteratorType(StrEnum):
    PARALLEL = auto()
    REDUCTION = auto()


@irdl_attr_definition
class IteratorTypeAttr(BracketedEnum, EnumAttribute[IteratorType]):
    """Whether a loop of a contraction indexes the result or is summed over."""

    name = "vector.iterator_type"


class PrintPunctuation(StrEnum):
    NO_PUNCTUATION = auto()
    NEWLINE = auto()
    COMMA = auto()
    OPEN = auto()
    CLOSE = auto()


@irdl_attr_definition
class PrintPunctuationAttr(BracketedEnum, EnumAttribute[PrintPunctuation]):
    """What `vector.print` writes after its value."""

    name = "vector.punctuation"
