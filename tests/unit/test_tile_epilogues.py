"""What follows the loop of a large tile matmul fits into the registers too."""

import re
from pathlib import Path

import pytest

import xgpu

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
