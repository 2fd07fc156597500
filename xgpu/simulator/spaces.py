"""The memories of a GPU, by who shares them."""

from enum import StrEnum, auto


class Space(StrEnum):
    GLOBAL = auto()
    WORKGROUP = auto()
    PRIVATE = auto()
