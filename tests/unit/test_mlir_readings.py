"""Types and properties that MLIR reads in another way than xDSL. xdsl-opt keeps xDSL's way."""

import subprocess

import pytest
from parsing import load
from xdsl.xdsl_opt_main import xDSLOptMain

from xgpu.xdsl_extras.printer import to_mlir


def xdsl_opt(source, tmp_path, capsys):
    (path := tmp_path / "k.mlir").write_text(source)
    xDSLOptMain(args=[str(path)]).run()
    return capsys.readouterr().out


PROPERTY_AS_ATTRIBUTE = """func.func @f(%a: f32) {
  %0 = arith.addf %a, %a {fastmath = #arith.fastmath<fast>} : f32
  %1 = "arith.constant"() <{value = 1 : i8}> {value = 2 : i8} : () -> i8
  return
}"""


DEFAULTS_SPELT_OUT = """func.func private @g(memref<4xf32>, memref<*xf32>)
func.func @f(%a: memref<4xf32, affine_map<(i) -> (i)>, 0>, %b: memref<*xf32, 0>) {
  call @g(%a, %b) : (memref<4xf32>, memref<*xf32, 0 : i32>) -> ()
  return
}"""


def test_an_attribute_sets_a_property_as_in_mlir():
    text = to_mlir(load(PROPERTY_AS_ATTRIBUTE))
    assert "%arg0 fastmath<fast> : f32" in text
    assert "arith.constant 1 : i8" in text


def test_a_memref_is_the_same_type_with_its_defaults_spelt_out():
    assert "@f(%arg0: memref<4xf32>, %arg1: memref<*xf32>)" in to_mlir(load(DEFAULTS_SPELT_OUT))


def test_a_pointer_is_the_same_type_with_address_space_zero_spelt_out():
    spelt = "llvm.func @f(!llvm.ptr<0>, !llvm.struct<(ptr<3>, array<0 x ptr<0>>, vector<2xi8>)>)"
    assert load(spelt).is_structurally_equivalent(load(spelt.replace("<0>", "")))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "shl"])
def test_only_a_property_sets_the_overflow_flags_of_an_llvm_op(name):
    flags = "{overflowFlags = #llvm.overflow<nsw>}"
    text = to_mlir(
        load(f"""func.func @f(%a: i32) {{
          %0 = llvm.{name} %a, %a {flags} : i32
          %1 = llvm.{name} %a, %a {{overflowFlags = 1 : i32}} : i32
          %2 = "llvm.{name}"(%a, %a) <{flags}> : (i32, i32) -> i32
          return
        }}""")
    )
    assert f"%0 = llvm.{name} %arg0, %arg0 {flags} : i32" in text
    assert f"%1 = llvm.{name} %arg0, %arg0 {{overflowFlags = 1 : i32}} : i32" in text
    assert f"%2 = llvm.{name} %arg0, %arg0 overflow<nsw> : i32" in text
    assert to_mlir(load(to_mlir(load(text), generic=True))) == text


def test_xdsl_opt_reads_those_as_it_does_without_xgpu(tmp_path, capsys):
    source = PROPERTY_AS_ATTRIBUTE + "\nfunc.func private @g(memref<4xf32, 0>, !llvm.ptr<0>)"
    text = xdsl_opt(source, tmp_path, capsys)
    assert "{fastmath = #arith.fastmath<fast>} : f32" in text
    assert "4xf32, 0 : i64>, !llvm.ptr<0>" in text


def test_xdsl_opt_prints_wide_floats():
    source = "module attributes {a = 1.5 : f80, b = -2.0 : f128} {}"
    text = subprocess.check_output("xdsl-opt", input=source, text=True)
    assert "a = 1.500000e+00 : f80, b = -2.000000e+00 : f128" in text
