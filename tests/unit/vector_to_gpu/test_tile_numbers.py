"""The rarer elementwise ops and element types are spread over threads like any other."""

import re

import pytest
from tile_trials import CONTEXT, assert_same_results

import xgpu
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import chip_named
from xgpu.simulator import run

CAST = "builtin.unrealized_conversion_cast"
CASES = {
    "f32": "%s, %c = math.sincos %x : <f32> %r = arith.subf %s, %c : <f32>",
    "i32": "%l, %h = arith.mului_extended %x, %x : <i32> %r = arith.subi %l, %h : <i32>",
    "i16": """%l, %h = arith.mulsi_extended %x, %x : <i16>
        %s, %c = arith.addui_extended %x, %x : <i16>, <i1>
        %r = arith.select %c, %s, %h : <i1>, <i16>""",
    "ui8": f"""%s = {CAST} %x : <ui8> to <i8> %t = arith.muli %s, %s : <i8>
        %r = {CAST} %t : <i8> to <ui8>""",
    "f8E4M3FN": "%r = arith.mulf %x, %x : <f8E4M3FN>",
}


@pytest.mark.parametrize("element", CASES)
def test_no_thread_holds_the_whole_tile(element):
    buffer = f"memref<8x40x{element}>"
    text = f"""func.func @main(%a: {buffer}, %b: {buffer}) {{
      %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
          threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
        %x = vector.load %a[%c0, %c0] : {buffer}, <{element}>
        {CASES[element]}
        vector.store %r, %b[%c0, %c0] : {buffer}, <{element}>
        gpu.terminator
      }}
      return
    }}"""
    module = xgpu.parse(re.sub(r" <(\w+)>", r" vector<8x40x\1>", text), ctx=CONTEXT)
    inputs = run(module).arguments
    assert_same_results(module.clone(), inputs, chip_named("sm_90"), "compile", tolerance=1e-6)
    ConvertVectorToGPUPass(chip="sm_90", strict=True).apply(CONTEXT, module)
    assert "vector<8x40x" not in str(module)
