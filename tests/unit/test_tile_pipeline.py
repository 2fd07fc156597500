"""The flat pipeline on outlined tile kernels, which share a `gpu.module` and are launched often."""

import numpy as np
import pytest
from xdsl.context import Context

import xgpu
from xgpu.conversions.compilation import compile_kernel
from xgpu.conversions.compilation.pipeline import lowering_for
from xgpu.conversions.tile_preparation import tile_preparation
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import CHIPS
from xgpu.runtime import Kernel
from xgpu.targets.llvm_ir import to_llvm_ir
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass
from xgpu.transforms.pipelining import AsyncCopiesPass, PrefetchPass
from xgpu.transforms.workgroup_memory import PackWorkgroupMemoryPass, PadWorkgroupMemoryPass

BUFFER = "memref<64x64xf16>"

PROGRAM = f"""
#matmul = {{
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                   affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}}
module attributes {{gpu.container_module}} {{
  gpu.module @kernels {{
    gpu.func @product(%a: {BUFFER}, %b: {BUFFER}, %c: {BUFFER}) kernel {{
      %c0 = arith.constant 0 : index
      %c16 = arith.constant 16 : index
      %c32 = arith.constant 32 : index
      %c64 = arith.constant 64 : index
      %pad = arith.constant 0.0 : f16
      %zero = arith.constant dense<0.0> : vector<32x64xf32>
      %block = gpu.block_id x
      %i = arith.muli %block, %c32 : index
      %sum = scf.for %k = %c0 to %c64 step %c16 iter_args(%acc = %zero) -> (vector<32x64xf32>) {{
        %x = vector.transfer_read %a[%i, %k], %pad : {BUFFER}, vector<32x16xf16>
        %y = vector.transfer_read %b[%k, %c0], %pad : {BUFFER}, vector<16x64xf16>
        %next = vector.contract #matmul %x, %y, %acc
            : vector<32x16xf16>, vector<16x64xf16> into vector<32x64xf32>
        scf.yield %next : vector<32x64xf32>
      }}
      %narrow = arith.truncf %sum : vector<32x64xf32> to vector<32x64xf16>
      vector.transfer_write %narrow, %c[%i, %c0] : vector<32x64xf16>, {BUFFER}
      gpu.return
    }}
    gpu.func @transpose(%a: {BUFFER}, %b: {BUFFER}) kernel {{
      %c0 = arith.constant 0 : index
      %pad = arith.constant 0.0 : f16
      %x = vector.transfer_read %a[%c0, %c0], %pad : {BUFFER}, vector<64x64xf16>
      %y = vector.transpose %x, [1, 0] : vector<64x64xf16> to vector<64x64xf16>
      vector.transfer_write %y, %b[%c0, %c0] : vector<64x64xf16>, {BUFFER}
      gpu.return
    }}
  }}
  func.func @main(%a: {BUFFER}, %b: {BUFFER}, %c: {BUFFER}, %d: {BUFFER}) {{
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    gpu.launch_func @kernels::@product blocks in (%c2, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%a : {BUFFER}, %b : {BUFFER}, %c : {BUFFER})
    gpu.launch_func @kernels::@transpose blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%c : {BUFFER}, %d : {BUFFER})
    gpu.launch_func @kernels::@product blocks in (%c2, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%d : {BUFFER}, %b : {BUFFER}, %c : {BUFFER})
    return
  }}
}}
"""


def after(passes, text=PROGRAM):
    module = xgpu.parse(text)
    for each in passes:
        each.apply(Context(), module)
    return module


def documented_steps(chip):
    return [
        *tile_preparation(CHIPS[chip], allow_tf32=False),
        *[AsyncCopiesPass()] * CHIPS[chip].has_async_copy,
        PrefetchPass(),
        PadWorkgroupMemoryPass(chip=chip),
        PackWorkgroupMemoryPass(chip=chip),
        ConvertVectorToGPUPass(use_nvgpu=chip.startswith("sm"), chip=chip),
        lowering_for(CHIPS[chip], 32, bare_pointers=True),
    ]


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_the_documented_steps_give_what_compiling_gives_and_it_is_right(chip):
    program = compile_kernel(xgpu.parse(PROGRAM), chip)
    assert to_llvm_ir(after(documented_steps(chip))) == to_llvm_ir(program.module)
    assert len(program.kernels) == 2

    a, b = np.random.default_rng(0).integers(-1, 2, (2, 64, 64)).astype(np.float16)
    c, d = np.empty_like(a), np.empty_like(a)
    Kernel(program)(a, b, c, d)
    np.testing.assert_array_equal(c, (a @ b).T @ b)


def test_padding_and_packing_wait_until_the_kernel_is_spread():
    *before, pad, pack, spread, _ = documented_steps("sm_80")
    asked = xgpu.to_mlir(after([*before, pad, pack]))
    assert (
        asked.count("xgpu.pad_workgroup_memory") == asked.count("xgpu.pack_workgroup_memory") == 2
    )
    assert "memref.view" not in asked
    done = xgpu.to_mlir(after([spread], asked))
    assert done == xgpu.to_mlir(after([*before, spread, pad, pack]))
    assert "memref.view" in done
    assert "_workgroup_memory" not in done


def test_outlining_keeps_what_steers_a_tile_kernel():
    text = """func.func @main() {
      %c1 = arith.constant 1 : index
      gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
          threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
        gpu.terminator
      } {xgpu.subgroups = 2}
      return
    }"""
    assert "xgpu.subgroups = 2" in xgpu.to_mlir(after([GPUKernelOutliningPass()], text))
