"""A swizzle keeps what a kernel computes, however its accesses lie across the units."""

import numpy as np
import pytest
from xdsl.dialects import gpu, memref

import xgpu
from xgpu.analysis.congruence import Congruences
from xgpu.analysis.value_flow import ValueFlow
from xgpu.hardware.banks import Swizzle
from xgpu.simulator import run
from xgpu.transforms.workgroup_memory.accesses import thread_accesses
from xgpu.transforms.workgroup_memory.swizzling import Swizzler

TILE = "memref<40x128xi16, 3>"

# Each thread stores a row in aligned runs, and loads from another row at any column.
KERNEL = f"""gpu.module @m {{
  gpu.func @k(%x: memref<32x128xi16>, %y: memref<32x12xi16>, %at: index) kernel {{
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %c128 = arith.constant 128 : index
    %t = gpu.thread_id x
    %tile = memref.alloc() : {TILE}
    %own = affine.apply affine_map<(t) -> (t + 5)>(%t)
    scf.for %i = %c0 to %c128 step %c8 {{
      %run = vector.load %x[%t, %i] : memref<32x128xi16>, vector<8xi16>
      vector.store %run, %tile[%own, %i] {{alignment = 16}} : {TILE}, vector<8xi16>
    }}
    gpu.barrier
    %other = affine.apply affine_map<(t) -> (36 - t)>(%t)
    %even = affine.apply affine_map<(t) -> (t * 2 + 54)>(%t)
    %first = vector.load %tile[%other, %even] {{alignment = 4}} : {TILE}, vector<8xi16>
    %second = vector.load %tile[%other, %at] : {TILE}, vector<4xi16>
    vector.store %first, %y[%t, %c0] : memref<32x12xi16>, vector<8xi16>
    vector.store %second, %y[%t, %c8] : memref<32x12xi16>, vector<4xi16>
    gpu.return
  }}
}}"""


@pytest.mark.parametrize(
    "swizzle", [(16, 1, 8), (8, 2, 8), (4, 1, 32), (64, 4, 2), (16, 0, 2), (4, 0, 4)], ids=str
)
def test_results_are_kept(swizzle):
    module = xgpu.parse(KERNEL)
    x = np.arange(32 * 128, dtype=np.int16).reshape(32, 128)
    inputs = [x, np.zeros((32, 12), np.int16), 61]
    wanted = run(module, inputs, block=[32]).arguments[1]

    ops = list(module.walk())
    kernel = next(op for op in ops if isinstance(op, gpu.FuncOp))
    tile = next(op for op in ops if isinstance(op, memref.AllocOp)).memref
    accesses = sorted(thread_accesses(tile), key=lambda each: ops.index(each.op))
    congruences = Congruences(ValueFlow(module))
    divisors = [congruences.of(each.indices[-1]).divisor for each in accesses]
    swizzler = Swizzler(kernel.body.block, Swizzle(*swizzle), element_bytes=2)
    for access, divisor in zip(accesses, divisors, strict=True):
        swizzler.rewrite(access, divisor)

    xgpu.verify(module)
    assert "arith.xori" in str(module)
    np.testing.assert_array_equal(run(module, inputs, block=[32]).arguments[1], wanted)
