"""Each subgroup has its own scratch tile, wherever the code is and whoever runs it."""

import re
import subprocess

import numpy as np
import pytest
from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.rewriter import InsertPoint, Rewriter

import xgpu
from xgpu import simulator
from xgpu.analysis.launches import Launches
from xgpu.conversions.gpu_to_nvvm import GPULowerToNVVMPipeline
from xgpu.conversions.gpu_to_rocdl import GPULowerToROCDLPipeline
from xgpu.hardware.chips import Vendor
from xgpu.transforms.subgroup_barriers import subgroup_barrier
from xgpu.transforms.subgroup_scratch import SubgroupScratch, for_each_element

ARGUMENTS = "%x: memref<4x16x8xf16>, %y: memref<4x16x16xf32>"
BODY = """
    %id = gpu.subgroup_id : index
    "test.op"(%x, %id) : (memref<4x16x8xf16>, index) -> ()
    "test.op"(%y, %id) : (memref<4x16x16xf32>, index) -> ()
"""
PROGRAMS = {
    "kernel": f"gpu.module @m {{ gpu.func @f({ARGUMENTS}) kernel {{ {BODY} gpu.return }} }}",
    "function": f"func.func @f({ARGUMENTS}) {{ {BODY} return }}",
    "launch": f"""func.func @f({ARGUMENTS}) {{
        %1 = arith.constant 1 : index
        %64 = arith.constant 64 : index
        %2 = arith.constant 2 : index
        gpu.launch blocks(%a, %b, %c) in (%d = %1, %e = %1, %f = %1)
                   threads(%g, %h, %i) in (%j = %64, %k = %2, %l = %1) {{ {BODY} gpu.terminator }}
        return }}""",
}


def repeat_first_row(op, scratch, vendor):
    buffer, subgroup = op.operands
    shape, builder = buffer.type.get_shape()[1:], Builder(InsertPoint.before(op))
    tile = scratch.tile(builder, op, shape, buffer.type.element_type)

    def fill(inner, row, column):
        value = inner.insert(memref.LoadOp.get(buffer, [subgroup, row, column]))
        inner.insert(memref.StoreOp.get(value, tile.memref, [row, column]))

    def drain(inner, row, column):
        value = inner.insert(memref.LoadOp.get(tile.memref, [tile.indices[0], column]))
        inner.insert(memref.StoreOp.get(value, buffer, [subgroup, row, column]))

    for step in (fill, drain):
        builder.insert(subgroup_barrier(vendor))
        for_each_element(builder, shape, step)
    Rewriter.erase_op(op)


def program(name, vendor=None):
    module = xgpu.parse(PROGRAMS[name])
    scratch = SubgroupScratch(Launches(module))
    for op in [op for op in module.walk() if op.name == "test.op"]:
        repeat_first_row(op, scratch, vendor)
    xgpu.verify(module)
    return module


@pytest.mark.parametrize(("vendor", "lanes"), [(Vendor.NVIDIA, 32), (Vendor.AMD, 64)])
@pytest.mark.parametrize(
    ("name", "lowered"), [*((name, False) for name in PROGRAMS), ("kernel", True), ("launch", True)]
)
def test_subgroups_do_not_share_a_tile(name, lowered, vendor, lanes):
    module = program(name, vendor)
    if lowered:
        pipeline = GPULowerToNVVMPipeline if vendor is Vendor.NVIDIA else GPULowerToROCDLPipeline
        pipeline().apply(xgpu.context(), module)
    x = np.arange(512, dtype=np.float16).reshape(4, 16, 8)
    y = np.arange(1024, dtype=np.float32).reshape(4, 16, 16)
    block = None if name == "launch" else [128]
    outcome = simulator.run(module, [x, y], block=block, subgroup_size=lanes)
    for before, after in zip((x, y), outcome.arguments, strict=True):
        before[: 128 // lanes] = before[: 128 // lanes, :1]
        np.testing.assert_array_equal(after, before)


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize(
    ("name", "size"), [("kernel", 32768), ("function", 32768), ("launch", 4096)]
)
def test_one_buffer_has_a_slot_for_each_subgroup(name, size):
    text = xgpu.to_mlir(program(name))
    assert set(re.findall(r"memref<(\d+)xi8", text)) == {str(size)}
    subprocess.run(["mlir-opt-22"], input=text, text=True, check=True, capture_output=True)
