"""What the strategies know of the GPU that a function is for."""

import re
from dataclasses import dataclass, replace

from xdsl.ir import Operation

from xgpu.dialects.iree.gpu import MMAIntrinsic
from xgpu.dialects.iree.hal import EXECUTABLE_TARGET, ExecutableTargetAttr, ExecutableVariantOp
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.instructions import INSTRUCTIONS, MatrixInstruction
from xgpu.transforms.configuration.dispatch import attribute_of
from xgpu.xdsl_extras.diagnostics import Diagnostic, report

MAX_THREADS = 1024
"""In a workgroup, on every target."""

INSTRUCTION_OF = {
    MMAIntrinsic.MFMA_F16_16x16x16_F32: INSTRUCTIONS["v_mfma_f32_16x16x16_f16"],
    MMAIntrinsic.MFMA_F16_32x32x8_F32: INSTRUCTIONS["v_mfma_f32_32x32x8_f16"],
    MMAIntrinsic.WMMA_F16_16x16x16_F32: INSTRUCTIONS["v_wmma_f32_16x16x16_f16"],
}
INTRINSIC_OF = {instruction: intrinsic for intrinsic, instruction in INSTRUCTION_OF.items()}


@dataclass(frozen=True)
class Target:
    """The defaults stand for a GPU of which nothing is known."""

    vendor: Vendor | None = None
    subgroup_sizes: tuple[int, ...] = (32,)
    has_shuffles: bool = False
    has_tensor_cores: bool = False
    shared_memory_bytes: int = 64 * 1024
    instructions: tuple[MatrixInstruction, ...] = ()
    """Those that vector distribution may use, in order of preference."""

    @property
    def subgroup_size(self) -> int:
        return self.subgroup_sizes[0]


_VENDOR_OF = {"cuda": Vendor.NVIDIA, "rocm": Vendor.AMD}
_ARCH_PATTERNS = {Vendor.NVIDIA: r"sm_([0-9]{1,9})[af]?", Vendor.AMD: r"gfx(.*)"}


def _version(vendor: Vendor, arch: str) -> str | None:
    """`80` for `sm_80`, and `90a` for `gfx90a`."""
    match = re.fullmatch(_ARCH_PATTERNS[vendor], arch)
    return match and match[1]


def _family(vendor: Vendor | None, version: str | None) -> Target:
    if vendor is Vendor.NVIDIA:
        return Target(
            vendor,
            has_shuffles=True,
            has_tensor_cores=int(version or 0) >= 80,
            shared_memory_bytes=163 * 1024,
        )
    if vendor is Vendor.AMD and version is not None:
        sizes = (32, 64) if version.startswith(("10", "11", "12")) else (64,)
        return Target(vendor, sizes, has_shuffles=True)
    return Target(vendor)


def chip_target(chip: Chip) -> Target:
    return replace(
        _family(chip.vendor, _version(chip.vendor, chip.name)),
        shared_memory_bytes=chip.shared_memory_bytes,
        instructions=tuple(each for each in chip.instructions if each in INTRINSIC_OF),
    )


def declared_target(function: Operation) -> Target | None:
    """The target that the function, or the nearest op around it, names."""
    attribute = _nearest_target_attribute(function)
    if attribute is None:
        return None
    vendor, arch = _VENDOR_OF.get(attribute.backend.data), attribute.target_arch
    version = None
    if vendor is not None and arch is not None and (version := _version(vendor, arch)) is None:
        message = f"unknown target '{arch}' for the {attribute.backend.data} backend"
        report(Diagnostic.at(function, "error", message))
    instructions = tuple(INSTRUCTION_OF[intrinsic] for intrinsic in attribute.mma_intrinsics)
    return replace(_family(vendor, version), instructions=instructions)


def _nearest_target_attribute(op: Operation | None) -> ExecutableTargetAttr | None:
    while op is not None:
        if isinstance(op, ExecutableVariantOp):
            return op.target
        if attribute := attribute_of(op, EXECUTABLE_TARGET, ExecutableTargetAttr):
            return attribute
        op = op.parent_op()
    return None
