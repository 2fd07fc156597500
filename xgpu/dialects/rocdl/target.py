"""The chip that code is for, and whether the code suits it."""

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation
from xdsl.irdl import irdl_attr_definition

from xgpu.dialects.llvm import ChipTargetAttr
from xgpu.dialects.rocdl.fp8 import FP8_FORMATS, fp8_formats
from xgpu.dialects.rocdl.threads import ROCDLOp
from xgpu.hardware.chips import CHIPS, Chip
from xgpu.xdsl_extras.diagnostics import LocatedError

WAVEFRONT_SIZE = "rocdl.wavefront_size"
"""An attribute of a `gpu.module` whose code is right for one size of wavefront only."""


@irdl_attr_definition
class ROCDLTargetAttr(ChipTargetAttr):
    """The chip that a `gpu.module` is for: `#rocdl.target<chip = "gfx942">`."""

    name = "rocdl.target"

    @property
    def subgroup_size(self) -> int:
        """AMD's chips have wavefronts of 32 from gfx10 on, and its default is gfx900."""
        return 32 if (self.chip or "").startswith("gfx1") else 64


def check_suits_chip(root: Operation, chip: Chip) -> None:
    """Raises a `LocatedError` at the first op in `root` that an AMD chip cannot run."""
    for op in root.walk():
        if isinstance(op, ROCDLOp) and not op.runs_on(chip):
            others = [x.name for x in CHIPS.values() if x.vendor is chip.vendor and op.runs_on(x)]
            needs = f", which needs {' or '.join(others)}" if others else ""
            raise LocatedError.at(op, f"{chip.name} lacks {op.instruction_name}{needs}")
        formats = op.attributes.get(FP8_FORMATS)
        if formats is not None and formats not in [*map(fp8_formats, chip.fp8_types)]:
            message = f"it takes the {formats} floats of 8 bits, which {chip.name} does not have"
            raise LocatedError.at(op, f"{message}; convert it for this chip")
    size = root.attributes.get(WAVEFRONT_SIZE)
    if isinstance(size, IntegerAttr) and size.value.data != chip.subgroup_size:
        raise LocatedError.at(
            root,
            f"the code was lowered for wavefronts of {size.value.data} lanes, "
            f"and those of {chip.name} have {chip.subgroup_size}; lower it for this chip",
        )
