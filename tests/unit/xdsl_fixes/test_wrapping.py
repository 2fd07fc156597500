"""On an unsigned loop, the fixes hold however xDSL's passes are reached."""

import subprocess
import sys
from pkgutil import resolve_name

import pytest
from xdsl.transforms import get_all_passes

import xgpu
from xgpu.xdsl_fixes import FIXES, fixes

NESTED_LOOPS = """
func.func @f(%n: i8, %m: memref<i8>) {
  scf.for %signed = %n to %n step %n : i8 {
    scf.for unsigned %unsigned = %n to %n step %n : i8 {
      memref.store %n, %m[] : memref<i8>
    }
  }
  return
}
"""

IMPORTS = [
    "from xdsl.transforms.convert_scf_to_cf import ConvertScfToCf",
    "from xgpu.dialects.scf import ForOp",
]

BUILT_WITH_NO_CONTEXT = """
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, scf, test
from xdsl.ir import Block
n = arith.ConstantOp.from_int_and_width(1, 8)
body = Block([test.TestOp(), scf.YieldOp()], arg_types=[builtin.i8])
function = func.FuncOp("f", ((), ()))
function.body.block.add_ops([n, ForOp(n, n, n, [], body, unsigned=True), func.ReturnOp()])
ConvertScfToCf().apply(Context(), builtin.ModuleOp([function]))
print(function)
"""


def run(name):
    module = xgpu.parse(NESTED_LOOPS, "loops.mlir")
    get_all_passes()[name]()().apply(xgpu.context(), module)
    module.verify()
    return str(module)


def test_branches_compare_each_bound_with_its_own_sign():
    text = run("convert-scf-to-cf")
    assert "arith.cmpi slt, %signed, %n" in text
    assert "arith.cmpi ult, %unsigned, %n" in text


@pytest.mark.parametrize(
    "name",
    [
        "convert-scf-to-riscv-scf",
        "convert-scf-to-x86-scf",
        "loop-hoist-memref",
        "scf-for-loop-flatten",
        "scf-for-loop-range-folding",
        "scf-for-loop-unroll",
    ],
)
def test_other_loop_passes_refuse(name):
    with pytest.raises(xgpu.LocatedError, match=r"loops.mlir:4:5: .* support unsigned loops"):
        run(name)


@pytest.mark.parametrize("imports", [IMPORTS, IMPORTS[::-1]], ids=["xdsl first", "xgpu first"])
def test_the_order_of_imports_does_not_matter(imports):
    command = [sys.executable, "-c", "\n".join([*imports, BUILT_WITH_NO_CONTEXT])]
    assert "arith.cmpi ult" in subprocess.run(command, capture_output=True, text=True).stdout


def test_every_fix_is_in_place():
    for module, wrappers in FIXES.items():
        for name, fix in wrappers.items():
            with fixes:
                assert resolve_name(f"{module}:{name}").__code__.co_name == "call"
            assert callable(resolve_name(fix))
