"""Compiles the llvm and rocdl dialects to AMDGCN assembly, or to a code object."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from xdsl.context import Context
from xdsl.dialects import gpu, llvm
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from xgpu.conversions.to_llvm.types import member_types
from xgpu.dialects.llvm import MaskedLoadOp
from xgpu.dialects.rocdl import check_suits_chip
from xgpu.dialects.rocdl.matrix import MFMAOp
from xgpu.hardware.chips import Chip, Vendor
from xgpu.targets.codegen import generate, run_tool
from xgpu.targets.device_code import DeviceCode
from xgpu.targets.pressure import checked_live_bytes
from xgpu.xdsl_extras.diagnostics import LocatedError

__all__ = ["AMDGCNTarget", "to_amdgcn", "to_hsaco"]

_LINKERS = ("ld.lld", "ld.lld-22")
_SURELY_SPILLED_BYTES = 3072
"""A lane has at most 2048 bytes of registers."""
_MANY_BRANCHES = 1024
_FOR_MFMA = ("-amdgpu-sched-strategy=max-ilp", "-misched-prera-direction=topdown")
"""The default scheduler saves registers, and so waits for each operand in turn.

From the bottom up, this one would start all of an epilogue's comparisons at once, and spill them.
"""


def _checked_chip(code: DeviceCode, name: str | None) -> Chip:
    chip = code.chip(Vendor.AMD, name)
    code.check_limits(chip)
    for module in code.modules:
        check_suits_chip(module, chip)
    return chip


def _options(code: DeviceCode, chip: Chip) -> Sequence[str]:
    """Leaves out the passes whose time is quadratic, for code that is slow with them too."""
    multiplies = any(isinstance(op, MFMAOp) for op in code.ops)
    spills = checked_live_bytes(code, chip) > _SURELY_SPILLED_BYTES
    masks = (op.mask.type for op in code.ops if isinstance(op, MaskedLoadOp | llvm.MaskedStoreOp))
    branches = sum(len(member_types(mask)) for mask in masks)
    return [
        *(_FOR_MFMA if multiplies else []),
        *(["-enable-misched=false", "-enable-post-misched=false"] if spills else []),
        *(["-disable-cgp"] if branches > _MANY_BRANCHES else []),
    ]


def to_amdgcn(module: ModuleOp | gpu.ModuleOp, chip: str | None = None) -> str:
    """Assembly for the lowered kernels of `module`; by default for the chip that it records."""
    code = DeviceCode.of(module)
    record = _checked_chip(code, chip)
    return generate(code, record, "assembly", options=_options(code, record)).decode()


def to_hsaco(module: ModuleOp | gpu.ModuleOp, chip: str | None = None) -> bytes:
    """A code object that HIP can load. It needs `ld.lld` on the PATH."""
    code = DeviceCode.of(module)
    record = _checked_chip(code, chip)
    if (linker := next(filter(None, map(shutil.which, _LINKERS)), None)) is None:
        raise LocatedError.at(module, "an hsaco needs LLVM's linker, and ld.lld is not on the PATH")
    with TemporaryDirectory() as folder:
        unlinked, linked = Path(folder, "kernels.o"), Path(folder, "kernels.hsaco")
        unlinked.write_bytes(generate(code, record, "object", options=_options(code, record)))
        run_tool(code, "ld.lld", [linker, "-shared", "--no-undefined", unlinked, "-o", linked])
        return linked.read_bytes()


@dataclass(frozen=True)
class AMDGCNTarget(Target):
    """Prints the lowered kernels as AMDGCN assembly. It needs the extra `llvm`.

    Options:
    - `chip`: by default the one that `gpu-lower-to-rocdl-pipeline` recorded.
    """

    name = "amdgcn"

    chip: str | None = None

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.write(to_amdgcn(module, self.chip))
