"""What the patterns ask of the chip."""

from typing import TypeVar

from xgpu.conversions.to_llvm import Lowering, Unsupported
from xgpu.dialects import rocdl
from xgpu.hardware.chips import Chip

_OpT = TypeVar("_OpT", bound=rocdl.ROCDLOp)


def chip_of(b: Lowering) -> Chip:
    if b.backend.chip is None:
        raise Unsupported("it differs between chips; name one with chipset=")
    return b.backend.chip


def emit_for_chip(b: Lowering, op: _OpT) -> _OpT:
    """Raises unless the chip, if one is named, has the instruction."""
    b.emit(op)
    if b.backend.chip is not None:
        rocdl.check_suits_chip(op, b.backend.chip)
    return op
