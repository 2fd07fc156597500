"""The variants of `kernels_tma`. They can be listed where Triton is not installed."""

from typing import Literal, NamedTuple


class TmaTiling(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int
    kind: Literal["plain", "persistent", "specialised"]
    """A specialised kernel is persistent, and has a producer and two consumers of so many warps."""

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}, {self.warps} warps, {self.stages} stages, {self.kind}"


TMA_TILINGS = [
    TmaTiling(128, 256, 64, 8, 4, "plain"),
    TmaTiling(128, 256, 64, 8, 3, "persistent"),
    TmaTiling(128, 256, 64, 4, 3, "specialised"),
    TmaTiling(128, 128, 64, 4, 3, "plain"),
    TmaTiling(128, 128, 64, 8, 5, "persistent"),
    TmaTiling(64, 128, 128, 4, 4, "plain"),
    TmaTiling(64, 64, 128, 4, 5, "plain"),
]
