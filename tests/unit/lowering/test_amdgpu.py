"""The amdgpu ops give NumPy's results as they are and in rocdl, and LLVM compiles them."""

from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from kernel_programs import assembled, assembles, lowered, pipeline
from lane_kernels import lane_kernel, simulated

from xgpu.hardware.chips import CHIPS
from xgpu.xdsl_extras.diagnostics import LocatedError

LANE = np.arange(64)
X = (LANE + 1).astype(np.float32)
FAT = "#amdgpu.address_space<fat_raw_buffer>"
RANDOM = np.random.default_rng(5)
F16, BF16, F32 = np.float16, ml_dtypes.bfloat16, np.float32
FNUZ, OCP = ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2


class Case(NamedTuple):
    instruction: str
    """What the assembly must hold."""
    body: str
    expected: np.ndarray
    rows: dict = {}
    buffer: np.ndarray | None = None
    after: np.ndarray | None = None
    chip: str = "gfx942"

    def kernel(self):
        buffers = {} if self.buffer is None else {"b": self.buffer}
        return lane_kernel(self.body, self.expected, buffers, **self.rows)


def dpp(pattern, sources, flags="", chip="gfx942", missing=-X):
    """A source of -1 is none."""
    body = f"%y = amdgpu.dpp %old %x {pattern} {{{flags}}} : !x"
    expected = np.where(np.asarray(sources) >= 0, X[sources], missing)
    return Case("_dpp", body, expected, {"old": -X, "x": X}, chip=chip)


def in_rows(*sources):
    return [
        -1 if each < 0 else row + each for row in range(0, 64, len(sources)) for each in sources
    ]


LANES = {
    "quad": dpp("quad_perm([1 : i32, 3 : i32, 0 : i32, 0 : i32])", in_rows(1, 3, 0, 0)),
    "shl": dpp("row_shl(3 : i32)", in_rows(*range(3, 16), -1, -1, -1), chip="gfx1100"),
    "shr": dpp("row_shr(1 : i32)", in_rows(*range(-1, 15)), "bound_ctrl = true", missing=0),
    "ror": dpp("row_ror(2 : i32)", in_rows(14, 15, *range(14)), chip="gfx1201"),
    "mirror": dpp("row_mirror", in_rows(*range(15, -1, -1))),
    "half mirror": dpp("row_half_mirror", in_rows(*range(7, -1, -1))),
    "wave shl": dpp("wave_shl", [*range(1, 64), -1]),
    "wave shr": dpp("wave_shr", range(-1, 63)),
    "wave rol": dpp("wave_rol", [*range(1, 64), 0]),
    "wave ror": dpp("wave_ror", [63, *range(63)]),
    "bcast 15": dpp("row_bcast_15", np.repeat([-1, 15, -1, 47], 16), "row_mask = 10 : i32"),
    "bcast 31": dpp("row_bcast_31", np.repeat([-1, 31], 32)),
    "banks": dpp("row_mirror", in_rows(15, 14, 13, 12, *[-1] * 12), "bank_mask = 1 : i32"),
    "swizzle": Case(
        "ds_swizzle_b32",
        "%y = amdgpu.swizzle_bitmode %x 27 2 17 : !x",
        (wide := np.stack([X, -X, 2 * X], 1).astype(F16))[LANE & 32 | (LANE & 27 | 2) ^ 17],
        {"x": wide},
    ),
}

TABLE = np.arange(1, 41, dtype=F16).reshape(5, 8)
PADDED = np.r_[TABLE.ravel(), np.zeros(1000, F16)]
SLOTS = np.arange(8, dtype=np.int32) * 9 - 20
ATOMIC = "%y = arith.addi %l, %l : i32 amdgpu.raw_buffer_atomic_{} %x -> %b[%i] : !x -> !b, i32"
AT = {"i": (LANE % 10).astype(np.int32)}
TWICE = (2 * LANE).astype(np.int32)


def atomic(kind, instruction, buffer, values, combine, chip="gfx942"):
    after, is_inside = buffer.copy(), AT["i"] < len(buffer)
    combine.at(after, AT["i"][is_inside], values[is_inside])
    rows = {"x": values.view(buffer.dtype.name.lstrip("u")), **AT}
    signed = [each.view(rows["x"].dtype) for each in (buffer, after)]
    return Case(instruction, ATOMIC.format(kind), TWICE, rows, *signed, chip)


def gather(size, chip):
    """Each lane fetches from the far end, and reads its neighbour's slot."""
    source, slot = RANDOM.integers(1, 100, (64, 16), np.int8), 4 if size <= 4 else 16
    body = f"""%last = arith.constant 63 : index %one = arith.constant 1 : index
      %slot = arith.constant {slot} : index
      %far = arith.subi %last, %lane : index
      amdgpu.gather_to_lds %b[%far, %c0], %lds[%c0] : vector<{size}xi8>, !b, !lds
      amdgpu.memory_counter_wait load(0)
      amdgpu.sched_barrier allow = <valu|salu>
      amdgpu.lds_barrier
      %next = arith.xori %lane, %one : index
      %at = arith.muli %next, %slot : index
      %y = vector.load %lds[%at] : !lds, !y"""
    expected = np.pad(source[63 - (LANE ^ 1), :size], [(0, 0), (0, max(4 - size, 0))])
    return Case("lds", body, expected, {}, source, source, chip)


BUFFERS = {
    **{
        f"load on {chip}": Case(
            "buffer_load",
            """%two = arith.constant 2 : i32 %row = arith.subi %l, %two : i32
            amdgpu.memory_counter_wait load(1) ds(0)
            %y = amdgpu.raw_buffer_load {indexOffset = 4 : i32} %b[%row, %two]
                : !b, i32, i32 -> !y""",
            np.stack([PADDED[np.arange(4) + (row - 2) * 8 + 6] * (row > 1) for row in LANE]),
            buffer=TABLE,
            chip=chip,
        )
        for chip in ("gfx90a", "gfx1100", "gfx1201")
    },
    "scalar offset": Case(
        "buffer_load",
        """%two = arith.constant 2 : i32
        %half = memref.subview %b[1] [4] [1] : !b to memref<4xi32, strided<[1], offset: 1>>
        %y = amdgpu.raw_buffer_load %half[%l] sgprOffset %two
            : memref<4xi32, strided<[1], offset: 1>>, i32 -> i32""",
        np.pad(SLOTS[3:7], (0, 60)),
        buffer=SLOTS,
    ),
    "store": Case(
        "buffer_store",
        """%any = memref.cast %b : !b to memref<?xi32>
        %y = arith.addi %l, %l : i32
        amdgpu.raw_buffer_store %y -> %any[%l] : i32 -> memref<?xi32>, i32""",
        TWICE,
        buffer=SLOTS,
        after=TWICE[:8],
    ),
    "fadd": atomic("fadd", "buffer_atomic_add_f32", X[:8], X, np.add),
    "fmax": atomic("fmax", "buffer_atomic_max_f32", X[:8] * 9, X, np.maximum, "gfx1100"),
    "fmax of f64": atomic(
        "fmax", "buffer_atomic_max_f64", np.arange(8.0) * 9, LANE * 1.0, np.maximum
    ),
    "smax": atomic("smax", "buffer_atomic_smax", SLOTS, TWICE - 100, np.maximum),
    "umin": atomic("umin", "buffer_atomic_umin", SLOTS.view("u4"), TWICE.view("u4"), np.minimum),
    "cmpswap": Case(
        "buffer_atomic_cmpswap",
        """%new = arith.negf %x : f32
        %y = amdgpu.raw_buffer_atomic_cmpswap %new, %x -> %b[%l] : f32 -> !b, i32""",
        np.pad(np.array([1, 7, 3], F32), (0, 61)),
        {"x": X},
        np.array([1, 7, 3], F32),
        np.array([-1, 7, -3], F32),
    ),
    "fat buffer": Case(
        "buffer_load",
        f"""%bytes = arith.constant 20 : i64
        %tail = memref.subview %b[2] [6] [1] : !b to memref<6xi32, strided<[1], offset: 2>>
        %fat = amdgpu.fat_raw_buffer_cast %tail validBytes(%bytes) resetOffset
            : memref<6xi32, strided<[1], offset: 2>> to memref<6xi32, {FAT}>
        %y = memref.load %fat[%lane] : memref<6xi32, {FAT}>
        memref.store %l, %fat[%lane] : memref<6xi32, {FAT}>""",
        np.pad(SLOTS[2:7], (0, 59)),
        buffer=SLOTS,
        after=np.r_[SLOTS[:2], 0:5, SLOTS[7]],
    ),
    **{
        f"gather {n}": gather(n, chip) for n, chip in [(2, "gfx90a"), (4, "gfx942"), (16, "gfx950")]
    },
}


def conversions(fp8, chip):
    word, x = RANDOM.integers(-8, 8, (64, 4)).astype(fp8), X / 7
    rows, exact = {"w": word, "x": x}, x.astype(fp8).astype(F32)
    bodies = {
        "widen": ("ext_packed_fp8 %w[3] : !w to f32", word[:, 3].astype(F32)),
        "widen a pair": ("ext_packed_fp8 %w[1] : !w to !y", word[:, 2:].astype(F32)),
        "narrow": (
            "packed_trunc_2xfp8 %x, %x into %w[word 1] : f32 to !w into !w",
            np.c_[word[:, :2].astype(F32), exact, exact].astype(fp8),
        ),
        "narrow at random": (
            "packed_stoch_round_fp8 %exact + %l into %w[1] : f32 to !w into !w",
            np.c_[word[:, 0].astype(F32), exact, word[:, 2:].astype(F32)].astype(fp8),
        ),
    }
    return {
        f"{name} on {chip}": Case(
            "v_cvt", f"%y = amdgpu.{op}", y, rows | {"exact": exact}, chip=chip
        )
        for name, (op, y) in bodies.items()
    }


def mfma(size, k, input, sums=F32, blocks=1, chip="gfx942", flags="", blgp="none", change=None):
    """The lanes' parts, as the ISA lists them: a block's row or column, and a run along k."""
    a, b = RANDOM.integers(-3, 4, (2, blocks, size, k))
    c, run = RANDOM.integers(-9, 9, (blocks, size, size)), 1 if sums is np.float64 else 4
    per_lane = size * k * blocks // 64

    def operand(x):
        x = x.reshape(blocks * size, -1, per_lane).swapaxes(0, 1).reshape(64, -1).astype(input)
        return x[:, 0] if per_lane == 1 else x

    def accumulator(x):
        if (size, run) == (4, 1):
            return x.swapaxes(0, 1).ravel().astype(sums)
        x = x.reshape(-1, 64 // size, run, size).transpose(1, 3, 0, 2)
        return x.reshape(64, -1).astype(sums)

    rows = {"a": operand(a), "b": operand(b), "c": accumulator(c)}
    a, b, c = change(a, b, c) if change else (a, b, c)
    body = f"""%y = amdgpu.mfma {size}x{size}x{k} %a * %b + %c
        {{blocks = {blocks} : i32{flags}}} blgp = {blgp} : !a, !b, !c"""
    return Case("v_mfma", body, accumulator(a @ b.mT + c), rows, chip=chip)


def wmma(chip, input, sums=F32, flags=""):
    a, b, c = RANDOM.integers(0 if "unsigned" in flags else -3, 4, (3, 16, 16))
    a = a * 70 if "unsigned" in flags else a
    if chip == "gfx1100":
        operands = [np.tile(x, (2, 1)) for x in (a, b)]
        parts = [x.reshape(8, 32).T for x in (c, a @ b.T + c)]
    else:
        order = np.arange(16).reshape(2, 2, 4).swapaxes(0, 1).ravel() if input is F16 else range(16)
        operands = [np.concatenate(np.split(x[:, order], 2, 1)) for x in (a, b)]
        parts = [np.concatenate(np.split(x.T, 2, 1)) for x in (c, a @ b.T + c)]
    if chip == "gfx1100" and sums is F16:
        parts = [np.stack([0 * x, x], 2).reshape(32, 16) for x in parts]
    rows = dict(
        zip("abc", [*(x.astype(input) for x in operands), parts[0].astype(sums)], strict=True)
    )
    body = f"%y = amdgpu.wmma 16x16x16 %a * %b + %c {{{flags}}} : !a, !b, !c"
    return Case("v_wmma", body, parts[1].astype(sums), rows, chip=chip)


MATRICES = {
    "f16": mfma(32, 8, F16),
    "bf16": mfma(16, 16, BF16),
    "old bf16": mfma(16, 8, BF16, chip="gfx90a"),
    "long bf16": mfma(16, 32, BF16, chip="gfx950"),
    "i8": mfma(16, 32, np.int8, np.int32),
    "fp8": mfma(32, 16, FNUZ),
    "xf32": mfma(16, 8, F32, flags=", reducePrecision"),
    "f64": mfma(16, 4, float, np.float64, flags=", negateB", change=lambda a, b, c: (a, -b, c)),
    "blocks of f64": mfma(4, 4, float, np.float64, 4),
    "2 blocks": mfma(32, 1, F32, blocks=2),
    "16 blocks": mfma(4, 4, F16, blocks=16),
    "one A for two blocks": mfma(
        *(16, 4, np.int8, np.int32, 4),
        flags=", cbsz = 1 : i32, abid = 1 : i32",
        change=lambda a, b, c: (a[[1, 1, 3, 3]], b, c),
    ),
    "one B for all blocks": mfma(
        16, 1, F32, blocks=4, blgp="bcast_third_16", change=lambda a, b, c: (a, b[[2]], c)
    ),
    **{f"{chip} f16": wmma(chip, F16) for chip in ("gfx1100", "gfx1201")},
    "unsigned": wmma("gfx1100", np.int8, np.int32, "unsignedA"),
    "high halves": wmma("gfx1100", F16, F16, "subwordOffset = 1 : i32"),
    "packed halves": wmma("gfx1201", BF16, BF16),
    "gfx1201 fp8": wmma("gfx1201", OCP),
}

CASES = LANES | BUFFERS | conversions(FNUZ, "gfx942") | conversions(OCP, "gfx950") | MATRICES
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@each_case
def test_before_and_after_the_lowering(case):
    in_steps = f"convert-amdgpu-to-rocdl{{chipset={case.chip}}},{pipeline(case.chip)}"
    for passes in ("", pipeline(case.chip), in_steps):
        result, *others = simulated(*case.kernel(), CHIPS[case.chip].subgroup_size, passes)
        np.testing.assert_array_equal(result.astype(float), case.expected.astype(float))
        if case.after is not None:
            np.testing.assert_array_equal(others[-1], case.after)


@pytest.mark.slow
@assembles
@each_case
def test_it_becomes_its_instruction(case):
    (assembly,) = assembled(lowered(case.kernel()[0], pipeline(case.chip)), case.chip)
    assert case.instruction in assembly


def test_rounding_at_random_is_right_on_average():
    noise = np.linspace(-(2**31), 2**31, 64, endpoint=False).astype(np.int32)
    body = "%y = amdgpu.packed_stoch_round_fp8 %x + %noise into undef[0] : f32 to !y"
    kernel = lane_kernel(body, np.zeros((64, 4), FNUZ), x=np.full(64, -1.03125, F32), noise=noise)
    rounded = simulated(*kernel, 64)[0][:, 0].astype(float)
    assert (set(rounded), rounded.mean()) == ({-1.0, -1.125}, -1.03125)


@pytest.mark.parametrize(
    ("name", "chip", "cause"),
    [
        ("wave shl", "gfx1100", "gfx1100 lacks DPP across rows of 16 lanes, which needs gfx90a"),
        ("gather 16", "gfx942", "lacks a load of 16 bytes to workgroup memory, which needs gfx950"),
        ("fmax", "gfx942", "gfx942 lacks an atomic maximum of f32 in a buffer"),
        ("widen on gfx942", "gfx950", "gfx950 has no instructions for f8E4M3FNUZ"),
        ("fp8", "gfx950", "no matrix instruction of gfx950 for f8E4M3FNUZ"),
        ("long bf16", "gfx942", "no 16x16x32 instruction of gfx942"),
        ("store", "sm_80", "'amdgpu.raw_buffer_store': it has no lowering"),
    ],
)
def test_what_a_chip_lacks_is_an_error(name, chip, cause):
    with pytest.raises(LocatedError, match=cause):
        lowered(CASES[name].kernel()[0], pipeline(chip))


def test_an_unchecked_access_past_the_end_is_a_fault():
    body = "%y = amdgpu.raw_buffer_load {boundsCheck = false} %b[%l] : !b, i32 -> i32"
    with pytest.raises(LocatedError, match="out of bounds: byte 32 of a buffer of 32 bytes"):
        simulated(*lane_kernel(body, TWICE, {"b": SLOTS}), 64)
