"""The chips that xgpu knows. A new chip is a new row."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from xgpu.hardware.instructions import (
    AMPERE,
    CDNA2,
    CDNA3,
    CDNA4,
    CONSUMER_BLACKWELL,
    FNUZ_FP8,
    OCP_FP8,
    RDNA3,
    RDNA4,
    TURING,
    Family,
    MatrixInstruction,
)


class Vendor(StrEnum):
    NVIDIA = "NVIDIA"
    AMD = "AMD"


@dataclass(frozen=True, eq=False)
class Chip:
    name: str
    vendor: Vendor
    subgroup_size: int
    instructions: tuple[MatrixInstruction, ...]
    shared_memory_bytes: int
    """The most workgroup memory that one workgroup can have."""
    compute_units: int
    """Of a typical card. Schedules use it to fill the chip; results never depend on it."""
    has_async_copy: bool = False
    has_unaligned_loads: bool = False
    """Whether a wide load from global memory may start at any byte."""
    max_threads: int = 1024
    register_bytes: int = 256 * 1024
    """What all the threads of a workgroup can have together, at least."""
    fp8_types: tuple[str, ...] = ()
    """The floats of eight bits that it has instructions to convert."""
    ptx_version: int = 80
    """The first that knows an NVIDIA chip, from 8.0 on."""
    tma_family: Family | None = None
    """The instructions that multiply what TMA has loaded where it lies. No other chip has them."""

    @property
    def has_bf16_fma(self) -> bool:
        """NVIDIA's chips got it with the matrix instructions for bf16."""
        has_bf16 = any("bf16" in instruction.inputs for instruction in self.instructions)
        return self.vendor is Vendor.NVIDIA and has_bf16

    @property
    def has_tma(self) -> bool:
        """With it come clusters and `setmaxnreg`."""
        return self.tma_family is not None

    @property
    def max_block_depth(self) -> int:
        """The most threads that a workgroup can have along z."""
        return 64 if self.vendor is Vendor.NVIDIA else self.max_threads

    @property
    def generation(self) -> int:
        """9 for gfx942 and for sm_90, and 12 for gfx1201."""
        return int(self.name[3 : -1 if self.vendor is Vendor.NVIDIA else -2])

    @property
    def static_shared_bytes(self) -> int:
        """A kernel that needs more than this must ask for it at its launch."""
        return 48 * _KIB if self.vendor is Vendor.NVIDIA else self.shared_memory_bytes


_KIB = 1024
_since_ampere = partial(Chip, has_async_copy=True)
_since_ada = partial(_since_ampere, fp8_types=OCP_FP8)
_hopper = partial(_since_ada, tma_family=Family.WGMMA)
_blackwell = partial(_since_ada, tma_family=Family.TCGEN05, ptx_version=86)
_amd = partial(Chip, has_unaligned_loads=True)

CHIPS = {
    chip.name: chip
    for chip in [
        Chip("sm_75", Vendor.NVIDIA, 32, TURING, 64 * _KIB, 40),
        _since_ampere("sm_80", Vendor.NVIDIA, 32, AMPERE, 163 * _KIB, 108),
        _since_ampere("sm_86", Vendor.NVIDIA, 32, AMPERE, 99 * _KIB, 82),
        _since_ampere("sm_87", Vendor.NVIDIA, 32, AMPERE, 163 * _KIB, 16),
        _since_ada("sm_89", Vendor.NVIDIA, 32, AMPERE, 99 * _KIB, 128),
        _hopper("sm_90", Vendor.NVIDIA, 32, AMPERE, 227 * _KIB, 132),
        _blackwell("sm_100", Vendor.NVIDIA, 32, AMPERE, 227 * _KIB, 148),
        _since_ada("sm_120", Vendor.NVIDIA, 32, CONSUMER_BLACKWELL, 99 * _KIB, 170, ptx_version=87),
        _amd("gfx90a", Vendor.AMD, 64, CDNA2, 64 * _KIB, 104),
        _amd("gfx942", Vendor.AMD, 64, CDNA3, 64 * _KIB, 304, fp8_types=FNUZ_FP8),
        _amd("gfx950", Vendor.AMD, 64, CDNA4, 160 * _KIB, 256, fp8_types=OCP_FP8),
        _amd("gfx1100", Vendor.AMD, 32, RDNA3, 64 * _KIB, 96),
        _amd("gfx1201", Vendor.AMD, 32, RDNA4, 64 * _KIB, 64, fp8_types=OCP_FP8),
    ]
}

ALIASES = {"sm_90a": "sm_90", "sm_100a": "sm_100", "sm_120a": "sm_120"}
"""The PTX itself says whether it uses the instructions that later chips lack."""


def chip_named(name: str, vendor: Vendor | None = None) -> Chip:
    name = ALIASES.get(name, name)
    known = [chip.name for chip in CHIPS.values() if vendor in (None, chip.vendor)]
    if name not in known:
        kind = f"{vendor} chip" if vendor else "chip"
        raise ValueError(f"unknown {kind} '{name}'; xgpu knows {', '.join(known)}")
    return CHIPS[name]
