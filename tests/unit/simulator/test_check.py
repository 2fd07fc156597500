"""What `check` compares, and what it reports."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from simulation import function, kernel, parse
from xdsl.dialects import arith
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

from xgpu.simulator import Fault, SimulationError, check, register_op, run
from xgpu.xdsl_extras.diagnostics import LocatedError

CASES = Path(__file__).parents[2] / "filecheck/Conversion/VectorToGPU/cases"


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize("path", sorted(CASES.glob("*.mlir")), ids=lambda path: path.stem)
def test_flags_exactly_what_mlir_miscompiles(path):
    text = path.read_text()
    verdict = re.search(r"MLIR[- ]22: ([\w-]+)", text)[1]
    flag = "--convert-vector-to-gpu" + "=use-nvgpu=true" * path.name.startswith("nv_")
    output = subprocess.run(["mlir-opt-22", flag, path], capture_output=True, text=True)
    try:
        flagged = output.returncode == 0 and not check(parse(text), parse(output.stdout)).equal
    except LocatedError:
        if verdict not in ("invalid-ir", "crash"):
            raise
        flagged = False
    assert flagged == (verdict == "miscompile")


@dataclass(frozen=True)
class AddToSubtract(ModulePass):
    name = "add-to-subtract"

    def apply(self, ctx, op):
        for add in [each for each in op.walk() if isinstance(each, arith.AddiOp)]:
            Rewriter.replace_op(add, arith.SubiOp(add.lhs, add.rhs))


def test_a_difference_names_the_place_the_values_and_the_pass():
    module = function(
        "%m: memref<2x3xi32>, %x: i32",
        "%y = arith.addi %x, %x : i32 memref.store %y, %m[%c1, %c2] : memref<2x3xi32>",
    )
    original, cse = module.clone(), CommonSubexpressionElimination()
    report = check(module, [cse, AddToSubtract(), cse], [np.zeros((2, 3), np.int32), 4])
    assert str(report).splitlines() == [
        "@f: argument 0 (%m) differs at [1, 2]: 8 before, 0 after (1 of 6 elements)",
        "  first caused by the pass 'add-to-subtract'",
        "different: 1 of 1 function",
    ]
    assert module.is_structurally_equivalent(original)
    assert check(module, "cse,canonicalize").equal


def test_every_function_is_checked_or_the_check_fails():
    good = "func.func @a(%x: i32) -> i32 { return %x : i32 }"
    other = "gpu.module @m { func.func @a() { return } }"
    assert check(parse(good + other), parse(good + other)).checked == ["a", "m::a"]
    with pytest.raises(SimulationError, match="the second program has no @m::a"):
        check(parse(good + other), parse(good))
    with pytest.raises(SimulationError, match="@a has another type"):
        check(parse(good), parse(good.replace("i32", "i64")))
    with pytest.raises(SimulationError, match=r"does not model 'mine\.op'"):
        check(function("", ""), function("", '"mine.op"() : () -> ()'))


def test_a_helper_that_cannot_run_alone_runs_through_its_caller():
    module = parse(
        """func.func private @helper(%n: index) {
          %wanted = arith.constant 1234 : index
          %ok = arith.cmpi eq, %n, %wanted : index
          cf.assert %ok, "wrong"
          return
        }
        func.func @caller() {
          %n = arith.constant 1234 : index
          call @helper(%n) : (index) -> ()
          return
        }"""
    )
    assert check(module, "cse").checked == ["caller"]


def test_ops_of_ones_own():
    @register_op("test_check.rotate", subgroup=True)
    def rotate(op, x):
        return np.roll(x, 1, axis=-1)

    @register_op("test_check.double")
    def double(op, buffer):
        buffer *= 2

    module = function(
        "%m: memref<2xi32>",
        """%lane = gpu.lane_id
        %r = "test_check.rotate"(%lane) : (index) -> index
        "test_check.double"(%m) : (memref<2xi32>) -> ()""",
        "%r : index",
    )
    outcome = run(module, [np.array([3, 4], np.int32)])
    assert outcome.results[0].tolist() == [31, *range(31)]
    assert outcome.arguments[0].tolist() == [6, 8]


@pytest.mark.parametrize(
    ("parameters", "body", "returned", "message"),
    [
        (", ".join(f"%m{n}: memref<{2**26}xf32>" for n in range(8)), "", "", "limit of 512 MiB"),
        ("", "%r = memref.get_global @g : $M", "", "limit of 67108864 elements"),
        ("", "%r = memref.alloc() : $M", "%r : $M", "limit of 67108864 elements"),
    ],
    ids=["inputs", "global", "result"],
)
def test_what_is_too_large_to_compare_is_refused(parameters, body, returned, message):
    parts = (parameters, body, returned, "memref.global @g : $M = dense<1>")
    module = function(*(part.replace("$M", f"memref<{2**26 + 1}xi8>") for part in parts))
    with pytest.raises(SimulationError, match=message):
        check(module, "cse")


def reversal(barrier, last="%c63"):
    body = f"""%u = arith.subi {last}, %t : index %v = memref.load %x[%u] : memref<64xf32>
    {barrier} memref.store %v, %x[%t] : memref<64xf32>"""
    return kernel("%x: memref<64xf32>", body)


def test_a_lost_barrier_around_global_memory_is_caught():
    assert "race" in str(check(reversal("gpu.barrier"), reversal("")))


@pytest.mark.parametrize("inputs", [None, [np.arange(64, dtype=np.float32)]])
def test_a_first_program_that_races_on_global_memory_gets_a_warning(inputs, capsys):
    assert check(reversal(""), "cse", inputs, block=[64]).equal
    assert "races on global memory are not checked" in capsys.readouterr().err


def test_a_global_that_is_no_longer_used_must_not_have_been_changed():
    def with_global(body):
        return function("%x: i32", body, preamble="memref.global @g : memref<i32> = dense<5>")

    get = "%g = memref.get_global @g : memref<i32>"
    assert check(with_global(f"{get} %y = memref.load %g[] : memref<i32>"), with_global("")).equal
    store = with_global(f"{get} memref.store %x, %g[] : memref<i32>")
    assert "global @g is changed only by" in str(check(store, with_global("")))


def test_a_reduction_may_use_a_value_of_its_loop():
    body = """%r = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init (%c0) -> index {
      %twice = arith.addi %i, %i : index
      scf.reduce(%i : index) { ^bb0(%a: index, %b: index):
        %sum = arith.addi %a, %twice : index scf.reduce.return %sum : index } }"""
    assert run(function("", body, "%r : index")).results[0] == 12


def test_an_offset_past_64_bits_is_a_fault():
    body = """%l = gpu.lane_id %v = memref.subview %m[%n, %l] [0, 0] [1, 1]
        : memref<8x32xf32> to memref<0x0xf32, strided<[32, 1], offset: ?>>"""
    with pytest.raises(Fault, match=r"64 bits|out of bounds"):
        run(function("%m: memref<8x32xf32>, %n: index", body), [np.zeros((8, 32), "f4"), 2**62])
