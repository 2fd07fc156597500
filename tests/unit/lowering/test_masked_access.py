"""Masked accesses keep their results, whether they are unrolled or become a loop."""

import numpy as np
import pytest
from kernel_programs import assembled, assembles, lowered, module, pipeline
from on_device import ON_CPU_AND_GPU

from xgpu.simulator import run
from xgpu.targets.ptx import to_ptx


def function(name, rows, columns, element="i32"):
    data, shape = f"memref<?x?x{element}>", f"{rows}x{columns}"
    tile, picks, mask = (f"vector<{shape}x{each}>" for each in (element, "i8", "i1"))
    row, row_mask = f"vector<{rows * columns}x{element}>", f"vector<{rows * columns}xi1>"
    flipped = "{permutation_map = affine_map<(i, j) -> (j, i)>}"
    accesses = {
        "transfer": f"""
          %v = vector.transfer_read %a[%one, %one], %pad : {data}, {tile}
          vector.transfer_write %v, %b[%zero, %one] {flipped} : {tile}, {data}""",
        "masked_transfer": f"""
          %v = vector.transfer_read %a[%zero, %one], %pad {flipped} : {data}, {tile}
          %w = vector.transfer_read %a[%one, %zero], %pad, %mask : {data}, {tile}
          %sum = arith.xori %v, %w : {tile}
          vector.transfer_write %sum, %b[%one, %zero], %mask : {tile}, {data}""",
        "masked_load": f"""
          %flat = vector.shape_cast %mask : {mask} to {row_mask}
          %few = vector.create_mask %width : {row_mask}
          %both = arith.andi %flat, %few : {row_mask}
          %pads = vector.broadcast %pad : {element} to {row}
          %v = vector.maskedload %a[%one, %zero], %both, %pads
              : {data}, {row_mask}, {row} into {row}
          vector.maskedstore %b[%one, %zero], %few, %v : {data}, {row_mask}, {row}""",
        "gather": f"""
          %others = vector.transfer_read %a[%zero, %zero], %pad : {data}, {tile}
          %v = vector.gather %a[%one, %one][%picks], %mask, %others
              : {data}, {picks}, {mask}, {tile} into {tile}
          vector.transfer_write %v, %b[%zero, %zero] : {tile}, {data}
          %pads = vector.broadcast %pad : {element} to {tile}
          vector.scatter %b[%one, %zero][%picks], %mask, %pads : {data}, {picks}, {mask}, {tile}""",
    }
    return f"""
      func.func @{name}_{shape}(%a: {data}, %b: {data}, %c: memref<{shape}xi8>) {{
        %zero = arith.constant 0 : index
        %one = arith.constant 1 : index
        %pad = arith.constant -1 : {element}
        %width = memref.dim %a, %one : {data}
        %picks = vector.load %c[%zero, %zero] : memref<{shape}xi8>, {picks}
        %least = arith.constant dense<0> : {picks}
        %mask = arith.cmpi sge, %picks, %least : {picks}
        {accesses[name]}
        return
      }}"""


KINDS = ["transfer", "masked_transfer", "masked_load", "gather"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ON_CPU_AND_GPU)
@pytest.mark.parametrize(
    ("rows", "columns", "element", "dtype"),
    [(2, 19, "i4", np.int8), (7, 19, "i32", np.int32), (19, 7, "i1", bool)],
)
def test_results(target, rows, columns, element, dtype):
    text = module(function(name, rows, columns, element) for name in KINDS)
    code, source, random = target(text), lowered(text), np.random.default_rng(0)
    after = lowered(text, "convert-gpu-to-rocdl")
    for name in (f"{kind}_{rows}x{columns}" for kind in KINDS):
        arrays = [random.integers(-8, 8, (6, 18)).astype(dtype) for _ in "ab"]
        arrays.append(random.integers(-16, 16, (rows, columns)).astype(np.int8))
        expected = run(source, arrays, entry=name).arguments[1]
        np.testing.assert_array_equal(run(after, arrays, entry=name).arguments[1], expected)
        assert (expected != arrays[1]).any()
        code.call(name, *arrays)
        np.testing.assert_array_equal(arrays[1], expected)


@assembles
@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_the_loops_assemble(chip):
    assert assembled(lowered(module([function("gather", 9, 16)]), pipeline(chip)), chip)


def test_a_longer_access_has_no_more_branches():
    modules = (module([function("transfer", rows, 32)]) for rows in (8, 16))
    short, long = (to_ptx(lowered(text, pipeline("sm_80"))).count("bra") for text in modules)
    assert long <= short < 64
