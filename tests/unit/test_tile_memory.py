"""How tile kernels meet memory: results against the source, and the simulator's counts."""

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects import vector

import xgpu
from xgpu.conversions.compilation.pipeline import CompilePipeline
from xgpu.conversions.lower_affine import LowerAffinePass
from xgpu.dialects.alignment import alignment_of
from xgpu.hardware.chips import CHIPS
from xgpu.simulator import run

SECTOR = 32


def tile_kernel(parameters, body, blocks=1):
    return f"""func.func @main({parameters}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %blocks = arith.constant {blocks} : index
      gpu.launch blocks(%b, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
          threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
        {body}
        gpu.terminator
      }}
      return
    }}"""


def distributed(text, chip):
    module = xgpu.parse(text)
    for step in CompilePipeline(chip=chip).steps(module):
        if isinstance(step, LowerAffinePass):
            break
        step.apply(Context(), module)
    module.verify()
    return module


def checked_stats(text, module, chip, inputs):
    """The simulator faults on a race, and on an alignment that does not hold."""
    outcome = run(module, inputs, entry="main", stats=True, subgroup_size=CHIPS[chip].subgroup_size)
    wanted = run(xgpu.parse(text), inputs).arguments
    for got, expected in zip(outcome.arguments, wanted, strict=True):
        np.testing.assert_array_equal(got, expected)
    return outcome.stats


def sectors(stats, kind):
    return sum(each.global_sectors for op, each in stats.by_op.items() if isinstance(op, kind))


def numbers(*shape, dtype=np.float16):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(dtype)


def centred_rows(buffer, mask=""):
    """Like a softmax, it uses each row before and after reducing it."""
    return tile_kernel(
        f"%x: {buffer}, %y: {buffer}, %n: index",
        f"""%pad = arith.constant 0.0 : f16
        %zero = arith.constant dense<0.0> : vector<4xf16>
        %c4 = arith.constant 4 : index
        %i = arith.muli %b, %c4 : index
        %box = vector.create_mask %c4, %n : vector<4x256xi1>
        %step = vector.step : vector<256xindex>
        %ends = vector.broadcast %n : index to vector<256xindex>
        %below = arith.cmpi slt, %step, %ends : vector<256xindex>
        %compared = vector.broadcast %below : vector<256xi1> to vector<4x256xi1>
        %v = vector.transfer_read %x[%i, %c0], %pad {mask} : {buffer}, vector<4x256xf16>
        %max = vector.multi_reduction <maximumf>, %v, %zero [1] : vector<4x256xf16> to vector<4xf16>
        %wide = vector.broadcast %max : vector<4xf16> to vector<256x4xf16>
        %all = vector.transpose %wide, [1, 0] : vector<256x4xf16> to vector<4x256xf16>
        %w = arith.subf %v, %all : vector<4x256xf16>
        vector.transfer_write %w, %y[%i, %c0] {mask} : vector<4x256xf16>, {buffer}""",
        blocks=2,
    )


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
@pytest.mark.parametrize(
    ("buffer", "mask"),
    [
        ("memref<7x208xf16>", ""),
        ("memref<?x?xf16>", ""),
        ("memref<7x208xf16>", ", %box"),
        ("memref<?x?xf16>", ", %compared"),
    ],
)
def test_rows_are_read_once_with_wide_loads(chip, buffer, mask):
    text = centred_rows(buffer, mask)
    module, x = distributed(text, chip), numbers(7, 208)
    stats = checked_stats(text, module, chip, [x, x, 208])
    loads = [op for op in module.walk() if isinstance(op, vector.LoadOp)]
    assert {op.result.type.get_shape() for op in loads} == {(8,)}
    assert chip == "gfx942" or {alignment_of(op) for op in loads} == {16}
    assert sectors(stats, vector.LoadOp) == sectors(stats, vector.StoreOp) == x.nbytes // SECTOR
    assert stats.total.global_sectors == 2 * x.nbytes // SECTOR
    # The narrow path takes rows that are not aligned, and a mask that ends within a run.
    x = numbers(7, 203) if "?" in buffer else x
    checked_stats(text, module, chip, [x, x, 93])


@pytest.mark.slow
@pytest.mark.parametrize("element", ["f16", "i8", "i1", "i4", "index"])
def test_no_alignment_is_claimed_of_a_view_that_lacks_it(element):
    whole, view = (
        f"memref<8x160x{element}>",
        f"memref<4x128x{element}, strided<[160, 1], offset: ?>>",
    )
    zero = "0.0" if element == "f16" else "0"
    text = tile_kernel(
        f"%x: {whole}, %y: {whole}, %at: index, %from: index",
        f"""%pad = arith.constant {zero} : {element}
        %in = memref.subview %x[1, %at] [4, 128] [1, 1] : {whole} to {view}
        %out = memref.subview %y[2, %at] [4, 128] [1, 1] : {whole} to {view}
        %v = vector.transfer_read %in[%c0, %from], %pad : {view}, vector<4x128x{element}>
        vector.transfer_write %v, %out[%c0, %c0] : vector<4x128x{element}>, {view}""",
    )
    module = distributed(text, "sm_80")
    dtype = {"f16": np.float16, "i1": np.bool_, "index": np.int64}.get(element, np.int8)
    x = numbers(8, 160, dtype=dtype)
    for at, start in (0, 0), (3, 0), (16, 5), (3, 13):
        checked_stats(text, module, "sm_80", [x, np.zeros_like(x), at, start])


@pytest.mark.parametrize("chip", ["sm_80", "gfx942", "gfx1100"])
@pytest.mark.parametrize("element", ["f32", "f16"])
def test_a_transpose_is_coalesced_on_both_sides(chip, element):
    buffer, tile = f"memref<64x64x{element}>", f"vector<64x64x{element}>"
    text = tile_kernel(
        f"%x: {buffer}, %y: {buffer}",
        f"""%v = vector.load %x[%c0, %c0] : {buffer}, {tile}
        %t = vector.transpose %v, [1, 0] : {tile} to {tile}
        vector.store %t, %y[%c0, %c0] : {buffer}, {tile}""",
    )
    x = numbers(64, 64, dtype=np.float32 if element == "f32" else np.float16)
    total = checked_stats(text, distributed(text, chip), chip, [x, x]).total
    assert (total.global_sectors, total.bank_conflicts) == (2 * x.nbytes // SECTOR, 0)


def test_a_row_that_is_broadcast_is_read_once():
    text = tile_kernel(
        "%x: memref<4x384xf32>, %g: memref<384xf32>",
        """%v = vector.load %x[%c0, %c0] : memref<4x384xf32>, vector<4x384xf32>
        %row = vector.load %g[%c0] : memref<384xf32>, vector<384xf32>
        %rows = vector.broadcast %row : vector<384xf32> to vector<4x384xf32>
        %w = arith.mulf %v, %rows : vector<4x384xf32>
        vector.store %w, %x[%c0, %c0] : memref<4x384xf32>, vector<4x384xf32>""",
    )
    x, g = numbers(4, 384, dtype=np.float32), numbers(384, dtype=np.float32)
    stats = checked_stats(text, distributed(text, "sm_80"), "sm_80", [x, g])
    assert sectors(stats, vector.LoadOp) == (x.nbytes + g.nbytes) // SECTOR


@pytest.mark.parametrize("chip", ["sm_80", "gfx942", "gfx1100"])
def test_a_product_has_no_bank_conflicts_and_a_coalesced_store(chip):
    maps = ", ".join(f"affine_map<(m, n, k) -> ({x})>" for x in ("m, k", "k, n", "m, n"))
    text = tile_kernel(
        "%x: memref<64x192xf16>, %w: memref<192x64xf16>, %y: memref<64x64xf16>",
        f"""%c64 = arith.constant 64 : index
        %c192 = arith.constant 192 : index
        %zero = arith.constant dense<0.0> : vector<64x64xf32>
        %sum = scf.for %k = %c0 to %c192 step %c64 iter_args(%acc = %zero) -> vector<64x64xf32> {{
          %l = vector.load %x[%c0, %k] : memref<64x192xf16>, vector<64x64xf16>
          %r = vector.load %w[%k, %c0] : memref<192x64xf16>, vector<64x64xf16>
          %next = vector.contract {{indexing_maps = [{maps}],
              iterator_types = ["parallel", "parallel", "reduction"]}} %l, %r, %acc
              : vector<64x64xf16>, vector<64x64xf16> into vector<64x64xf32>
          scf.yield %next : vector<64x64xf32>
        }}
        %half = arith.truncf %sum : vector<64x64xf32> to vector<64x64xf16>
        vector.store %half, %y[%c0, %c0] : memref<64x64xf16>, vector<64x64xf16>""",
    )
    inputs = [numbers(64, 192), numbers(192, 64), numbers(64, 64)]
    stats = checked_stats(text, distributed(text, chip), chip, inputs)
    assert stats.total.bank_conflicts == 0
    assert sectors(stats, vector.StoreOp) == inputs[2].nbytes // SECTOR
