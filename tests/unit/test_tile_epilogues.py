"""What follows the loop of a large tile matmul fits into the registers too."""

import re
from pathlib import Path

import pytest

import xgpu
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.simulator import check

MATMUL = Path(__file__).parents[2] / "examples/tile_matmul.mlir"
RELU_IN_F16 = """
    %relu = arith.maximumf %sum, %zero : vector<256x128xf32>
    %y = arith.truncf %relu : vector<256x128xf32> to vector<256x128xf16>
    vector.transfer_write %y, %C[%i, %j] : vector<256x128xf16>, memref<4096x4096xf16>
"""


@pytest.mark.slow
def test_a_relu_that_is_stored_as_f16_spills_nothing():
    source = re.sub(r".*transfer_write.*", RELU_IN_F16, MATMUL.read_text())
    kernel = xgpu.compile(source.replace("4096xf32", "4096xf16"), "gfx942")
    assert re.findall(r"gpr_spill_count:\s+(\d+)", kernel.assembly) == ["0", "0"]


def updating(read):
    """A kernel that twice adds this tile to the corner of C, which it takes as it was before."""
    return f"""
    !tile = vector<128x128xf32>
    !buffer = memref<144x128xf32>
    func.func @main(%C: !buffer, %R: !buffer) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c16 = arith.constant 16 : index
      gpu.launch blocks(%x, %y, %z) in (%a = %c1, %b = %c1, %c = %c1)
          threads(%i, %j, %k) in (%d = %c1, %e = %c1, %f = %c1) {{
        %pad = arith.constant 0.0 : f32
        scf.for %n = %c0 to %c2 step %c1 {{
          %old = vector.transfer_read %C[%c16, %c0], %pad : !buffer, !tile
          %other = vector.transfer_read {read} : !buffer, !tile
          %new = arith.addf %old, %other : !tile
          vector.transfer_write %new, %C[%c16, %c0] : !tile, !buffer
        }}
        gpu.terminator
      }}
      return
    }}"""


@pytest.mark.parametrize(
    ("read", "is_in_parts"),
    [
        ("%R[%c0, %c0], %pad", True),
        ("%C[%c16, %c0], %pad", True),
        ("%C[%c0, %c0], %pad", False),
        ("%C[%c16, %c0], %pad {permutation_map = affine_map<(i, j) -> (j, i)>}", False),
    ],
)
def test_an_epilogue_goes_part_by_part_unless_it_would_read_its_own_results(read, is_in_parts):
    before = xgpu.parse(updating(read))
    ConvertVectorToGPUPass(chip="gfx942").apply(xgpu.context(), after := before.clone())
    report = check(before, after)
    assert report.equal, str(report)
    accesses = "".join(re.findall(r"\.(load|store) ", xgpu.to_mlir(after)))
    assert ("storeload" in accesses) == is_in_parts
