"""How `memref.atomic_rmw` and `affine.parallel` combine two values."""

from enum import IntEnum


class AtomicRMWKind(IntEnum):
    """MLIR's `arith::AtomicRMWKind`. The IR holds the number, and custom syntax the name."""

    addf = 0
    addi = 1
    andi = 2
    assign = 3
    maximumf = 4
    maxnumf = 5
    maxs = 6
    maxu = 7
    minimumf = 8
    minnumf = 9
    mins = 10
    minu = 11
    mulf = 12
    muli = 13
    ori = 14
    xori = 15

    @property
    def is_for_floats(self) -> bool:
        return self.name.endswith("f")
