"""Which chips have an instruction."""

from collections.abc import Iterable

from xdsl.dialects.llvm import InlineAsmOp
from xdsl.ir import Operation

from xgpu.dialects.nvvm.threads import NVVMOp
from xgpu.hardware.chips import Chip
from xgpu.xdsl_extras.diagnostics import LocatedError


def check_chip_has_instructions(root: Operation, chip: Chip) -> None:
    """Raises a `LocatedError` at the first op in `root` that an NVIDIA chip lacks."""
    capability = int(chip.name.removeprefix("sm_"))
    for op in root.walk():
        if isinstance(op, NVVMOp) and not _runs_on(op, capability):
            instruction = op.intrinsic().name.removeprefix("llvm.nvvm.")
            needs = f"sm_{op.since_sm()}{'a' if op.is_architecture_specific() else ' or later'}"
            raise LocatedError.at(op, f"{chip.name} lacks {instruction}, which needs {needs}")
        is_sparse = isinstance(op, InlineAsmOp) and op.asm_string.data.startswith("mma.sp.")
        if is_sparse and capability < 80:
            raise LocatedError.at(op, f"{chip.name} lacks mma.sp, which needs sm_80 or later")


def _runs_on(op: NVVMOp, capability: int) -> bool:
    since = op.since_sm()
    return (
        capability in (since, *op.ALSO_ON) if op.is_architecture_specific() else capability >= since
    )


def is_architecture_specific(ops: Iterable[Operation]) -> bool:
    """Whether any of them runs on its own chip only, and not on later ones."""
    return any(isinstance(op, NVVMOp) and op.is_architecture_specific() for op in ops)
