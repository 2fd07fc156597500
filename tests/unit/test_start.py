"""What keeps starts quick: few imports, and assembly formats that are read when they are used."""

import subprocess
import sys
from pathlib import Path

import pytest
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.irdl.declarative_assembly_format import FormatProgram
from xdsl.utils.exceptions import PyRDLOpDefinitionError

import xgpu
from xgpu.universe import DIALECTS

MATMUL = """
!in = memref<64x64xf16>
func.func @matmul(%a: !in, %b: !in, %c: memref<64x64xf32>) {
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : memref<64x64xf32>)
  return
}
"""


def imported_by(code, *arguments, input=""):
    script = f"import sys; {code}; print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, input=input, capture_output=True, text=True, check=True)
    return set(done.stderr.split())


def test_compiling_needs_neither_numpy_nor_the_simulator():
    code = "from xgpu.tools.cli import main; assert main() == 0"
    modules = imported_by(code, "compile", "-", "--chip=gfx942", "--emit=llvm", input=MATMUL)
    assert "xgpu.conversions.gpu_to_rocdl" in modules
    assert not modules & {"numpy", "xgpu.simulator", "xgpu.dialects.nvvm"}


def test_the_entry_point_loads_no_dialect_of_ours():
    modules = imported_by("import xgpu.universe")
    assert "xgpu.universe" in modules
    assert not modules & {"numpy", "xgpu.dialects", "xgpu.xdsl_extras.parser.operations"}


@pytest.mark.parametrize("name", DIALECTS)
def test_every_assembly_format_is_valid(name):
    for op in xgpu.context().get_dialect(name).operations:
        definition = op.get_irdl_definition() if issubclass(op, IRDLOperation) else None
        if definition is not None and definition.assembly_format is not None:
            assert FormatProgram.from_str(definition.assembly_format, definition).stmts


def test_a_users_faulty_format_still_fails_at_its_definition():
    xgpu.context().get_dialect("gpu")
    with pytest.raises(PyRDLOpDefinitionError):

        @irdl_op_definition
        class FaultyOp(IRDLOperation):
            name = "test.faulty"
            assembly_format = "$missing attr-dict"


SHORTCUTS = """
import sys, typing, xgpu
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation
from xgpu.xdsl_extras.shortcuts import take_shortcuts

def observe(module):
    ops = list(module.walk())
    things = [*ops, *(type for op in ops for type in op.result_types)]
    classes = dict.fromkeys(base for each in things for base in type(each).__mro__)
    answers = [isinstance(each, kind) for each in things for kind in classes]
    return ops, list(module.walk(reverse=True)), list(module.walk(region_first=True)), answers

module = xgpu.parse(open(sys.argv[1]).read())
before = observe(module)
take_shortcuts()
assert observe(module) == before

class Sized(typing.Protocol): ...
class PluginOp(IRDLOperation, Sized): ...
assert not isinstance(1, Attribute)
Attribute.register(int)
assert isinstance(1, Attribute)
"""


def test_the_commands_shortcuts_change_no_answer():
    example = Path(__file__).parents[2] / "examples/tile_matmul.mlir"
    subprocess.run([sys.executable, "-c", SHORTCUTS, example], check=True)
