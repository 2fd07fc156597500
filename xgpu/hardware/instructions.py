"""Matrix instructions. Each computes C + A x B for an MxK A, a KxN B and an MxN C."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, StrEnum
from functools import cache

from xgpu.hardware.layouts import Layout, count
from xgpu.hardware.operand_layouts import (
    RDNA3_ACCUMULATOR,
    RDNA3_INPUT,
    fma_layouts,
    mfma_layout,
    mma_sync_layout,
    rdna4_layout,
)


class Role(StrEnum):
    A = "A"
    B = "B"
    C = "C"


class Family(Enum):
    NVIDIA_WMMA = "wmma"
    MMA_SYNC = "mma.sync"
    WGMMA = "wgmma"
    TCGEN05 = "tcgen05"
    MFMA = "v_mfma"
    AMD_WMMA = "v_wmma"
    FMA = "fma"


@dataclass(frozen=True, eq=False)
class MatrixInstruction:
    name: str
    """An AMD mnemonic that a later chip gives another meaning has that chip after a dot."""
    family: Family
    m: int
    n: int
    k: int
    inputs: tuple[str, ...]
    """The element types, spelt as in MLIR, that A and B may each have. `tf32` is stored as f32."""
    accumulator: str
    layouts: Mapping[Role, Layout] | None = None
    """None where the vendor keeps the layout of a fragment unspecified."""

    def __post_init__(self) -> None:
        for role, layout in (self.layouts or {}).items():
            if layout.shape != self.shape(role):
                raise ValueError(f"{self.name}: the layout of {role} has another shape")
            if not layout.is_dense():
                raise ValueError(f"{self.name}: the layout of {role} does not cover its matrix")

    @property
    def subgroup_size(self) -> int:
        return count(self.layouts[Role.C].lanes) if self.layouts else 32

    def shape(self, role: Role) -> tuple[int, int]:
        m, n, k = self.m, self.n, self.k
        return {Role.A: (m, k), Role.B: (k, n), Role.C: (m, n)}[role]

    def holds(self, role: Role, element: str) -> bool:
        """Whether a fragment of this element type can serve in the role."""
        if role is not Role.C:
            return element in self.inputs
        # AMD's instructions compute an f16 accumulator in f32, and the lowering rounds it back.
        widens = self.family in (Family.MFMA, Family.AMD_WMMA) and self.inputs == ("f16",)
        return element == self.accumulator or (widens and element == "f16")


OCP_FP8 = ("f8E4M3FN", "f8E5M2")
FNUZ_FP8 = ("f8E4M3FNUZ", "f8E5M2FNUZ")

_PTX_SPELLING = {"si4": "s4", "si8": "s8", "ui8": "u8", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}


def _ptx_name(family: Family, m: int, n: int, k: int, input: str, accumulator: str) -> str:
    suffix = ".f16" if accumulator == "f16" else ""
    return f"{family.value}.m{m}n{n}k{k}.{_PTX_SPELLING.get(input, input)}{suffix}"


def _wmma(m: int, n: int, k: int, input: str, accumulator: str) -> MatrixInstruction:
    name = _ptx_name(Family.NVIDIA_WMMA, m, n, k, input, accumulator)
    return MatrixInstruction(name, Family.NVIDIA_WMMA, m, n, k, (input,), accumulator)


def _mma_sync(m: int, n: int, k: int, input: str, accumulator: str, run: int) -> MatrixInstruction:
    layouts = {
        Role.A: mma_sync_layout(m, k, run),
        Role.B: mma_sync_layout(n, k, run).transpose(),
        Role.C: mma_sync_layout(m, n, 2),
    }
    name = _ptx_name(Family.MMA_SYNC, m, n, k, input, accumulator)
    return MatrixInstruction(name, Family.MMA_SYNC, m, n, k, (input,), accumulator, layouts)


def _mfma(size: int, k: int, input: str, accumulator: str) -> MatrixInstruction:
    a = mfma_layout(size, k, size * k // 64)
    layouts = {Role.A: a, Role.B: a.transpose(), Role.C: mfma_layout(size, size, 4).transpose()}
    name = f"v_mfma_{accumulator}_{size}x{size}x{k}_{input.removeprefix('s')}"
    return MatrixInstruction(name, Family.MFMA, size, size, k, (input,), accumulator, layouts)


def _fp8_mfma(size: int, k: int, formats: tuple[str, ...], suffix: str = "") -> MatrixInstruction:
    plain = _mfma(size, k, "fp8", "f32")
    return replace(plain, name=plain.name + suffix, inputs=formats)


def _rdna3_wmma(suffix: str, inputs: tuple[str, ...], accumulator: str) -> MatrixInstruction:
    layouts = {Role.A: RDNA3_INPUT, Role.B: RDNA3_INPUT.transpose(), Role.C: RDNA3_ACCUMULATOR}
    name = f"v_wmma_{accumulator}_16x16x16_{suffix}"
    return MatrixInstruction(name, Family.AMD_WMMA, 16, 16, 16, inputs, accumulator, layouts)


def _rdna4_wmma(
    suffix: str, inputs: tuple[str, ...], accumulator: str, run: int
) -> MatrixInstruction:
    a, name = rdna4_layout(run), f"v_wmma_{accumulator}_16x16x16_{suffix}.gfx12"
    layouts = {Role.A: a, Role.B: a.transpose(), Role.C: rdna4_layout(8).transpose()}
    return MatrixInstruction(name, Family.AMD_WMMA, 16, 16, 16, inputs, accumulator, layouts)


@cache
def fma_instruction(lanes: int, input: str, accumulator: str) -> MatrixInstruction:
    """What every chip has for every type: no matrix unit, but multiply-adds in each lane."""
    layouts = dict(zip(Role, fma_layouts(lanes, side=4), strict=True))
    (m, k), n = layouts[Role.A].shape, layouts[Role.B].shape[1]
    return MatrixInstruction("fma", Family.FMA, m, n, k, (input,), accumulator, layouts)


# Where several instructions fit a contraction, the first is taken.

_TURING_AND_LATER = (
    *(
        _wmma(m, n, 16, input, accumulator)
        for m, n in [(16, 16), (32, 8), (8, 32)]
        for input, accumulator in [("f16", "f32"), ("f16", "f16"), ("si8", "i32"), ("ui8", "i32")]
    ),
    _mma_sync(16, 8, 8, "f16", "f32", run=2),
    _mma_sync(16, 8, 8, "f16", "f16", run=2),
)

TURING = (*_TURING_AND_LATER, _mma_sync(8, 8, 16, "si8", "i32", run=4))

AMPERE = (
    _mma_sync(16, 8, 16, "f16", "f32", run=2),
    _mma_sync(16, 8, 16, "f16", "f16", run=2),
    *_TURING_AND_LATER,
    _mma_sync(16, 8, 16, "bf16", "f32", run=2),
    _mma_sync(16, 8, 8, "bf16", "f32", run=2),
    _mma_sync(16, 8, 8, "tf32", "f32", run=1),
    _mma_sync(16, 8, 4, "tf32", "f32", run=1),
    _mma_sync(8, 8, 4, "f64", "f64", run=1),
    _mma_sync(16, 8, 32, "si8", "i32", run=4),
    _mma_sync(16, 8, 16, "si8", "i32", run=4),
    _mma_sync(16, 8, 64, "si4", "i32", run=8),
    _mma_sync(16, 8, 32, "si4", "i32", run=8),
    _wmma(8, 8, 4, "f64", "f64"),
)

CONSUMER_BLACKWELL = (*AMPERE, *(_mma_sync(16, 8, 32, each, "f32", run=4) for each in OCP_FP8))

_CDNA_FLOATS = (
    _mfma(16, 16, "f16", "f32"),
    _mfma(32, 8, "f16", "f32"),
    _mfma(16, 16, "bf16", "f32"),
    _mfma(32, 8, "bf16", "f32"),
    _mfma(16, 4, "f32", "f32"),
    _mfma(32, 2, "f32", "f32"),
)
CDNA2 = (*_CDNA_FLOATS, _mfma(16, 16, "si8", "i32"), _mfma(32, 8, "si8", "i32"))
_SINCE_CDNA3 = (*_CDNA_FLOATS, _mfma(16, 32, "si8", "i32"), _mfma(32, 16, "si8", "i32"))
CDNA3 = (*_SINCE_CDNA3, _fp8_mfma(16, 32, FNUZ_FP8), _fp8_mfma(32, 16, FNUZ_FP8))
CDNA4 = (
    _mfma(16, 32, "f16", "f32"),
    _mfma(32, 16, "f16", "f32"),
    _mfma(16, 32, "bf16", "f32"),
    _mfma(32, 16, "bf16", "f32"),
    _mfma(16, 64, "si8", "i32"),
    _mfma(32, 32, "si8", "i32"),
    *_SINCE_CDNA3,
    _fp8_mfma(16, 32, OCP_FP8, ".gfx950"),
    _fp8_mfma(32, 16, OCP_FP8, ".gfx950"),
)

RDNA3 = (
    _rdna3_wmma("f16", ("f16",), "f32"),
    _rdna3_wmma("bf16", ("bf16",), "f32"),
    _rdna3_wmma("iu8", ("si8", "ui8"), "i32"),
)
RDNA4 = (
    _rdna4_wmma("f16", ("f16",), "f32", run=4),
    _rdna4_wmma("bf16", ("bf16",), "f32", run=4),
    _rdna4_wmma("iu8", ("si8", "ui8"), "i32", run=8),
    _rdna4_wmma("fp8", OCP_FP8, "f32", run=8),
)

INSTRUCTIONS = {
    each.name: each
    for each in (*TURING, *CONSUMER_BLACKWELL, *CDNA2, *CDNA3, *CDNA4, *RDNA3, *RDNA4)
}
