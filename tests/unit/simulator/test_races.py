"""Races on global memory, and those of matrix ops on either kind of memory."""

import numpy as np
import pytest
from simulation import WORKGROUP, kernel, parse

from xgpu.simulator import Fault, check, run
from xgpu.xdsl_extras.diagnostics import collect_diagnostics

BUFFER = "memref<256xf32>"
SETUP = """%other = arith.xori %t, %c1 : index
    %far = arith.xori %t, %c32 : index %whole = arith.index_cast %t : index to i32
    %mine = arith.sitofp %whole : i32 to f32 %all = arith.constant -1 : i32
    %one = arith.constant 1.0 : f32 %next = arith.addi %b, %c1 : index
"""
STATEMENTS = {
    "write own": f"memref.store %mine, %m[%t] : {BUFFER}",
    "write other": f"memref.store %mine, %m[%other] : {BUFFER}",
    "write block": f"memref.store %one, %m[%b] : {BUFFER}",
    "fill first": f"memref.store %one, %m[%c0] : {BUFFER}",
    "add first": f"memref.atomic_rmw addf %one, %m[%c0] : (f32, {BUFFER}) -> f32",
    "take a turn": f"%turn = memref.atomic_rmw addf %one, %n[%c0] : (f32, {BUFFER}) -> f32 "
    "%used = arith.negf %turn : f32",
    "read own": f"memref.load %m[%t] : {BUFFER}",
    "read other": f"memref.load %m[%other] : {BUFFER}",
    "read far": f"memref.load %m[%far] : {BUFFER}",
    "read first": f"memref.load %m[%c0] : {BUFFER}",
    "read next block": f"memref.load %m[%next] : {BUFFER}",
    "barrier": "gpu.barrier",
    "sync warp": "nvvm.bar.warp.sync %all : i32",
}


def program(script):
    body = "\n".join(STATEMENTS[name] for name in script.split(", "))
    return kernel(f"%m: {BUFFER}, %n: {BUFFER}", SETUP + body)


def warnings_of(module, workgroups):
    with collect_diagnostics() as warnings:
        run(module, [np.full(256, -1, np.float32)] * 2, grid=[workgroups], block=[64])
    return [str(each) for each in warnings]


@pytest.mark.parametrize(
    "script",
    [
        "write own, read other",
        "read other, write own",
        "write own, write other",
        "write own, sync warp, read far",
        "read far, sync warp, write own",
        "read first, fill first",
        "fill first, add first",
    ],
)
def test_a_race_within_a_workgroup_is_a_fault(script):
    with pytest.raises(Fault, match=r"(?s)of global memory .* in a race .* note: the \w+ is here"):
        warnings_of(program(script), 1)


@pytest.mark.parametrize(
    ("script", "workgroups"),
    [
        ("read own, write own, read own", 1),
        ("read far, barrier, write own, barrier, read far", 1),
        ("write own, sync warp, read other, sync warp, read own, write own", 1),
        ("write own, barrier, read far", 100),
        ("fill first, read first", 100),
        ("add first, add first", 100),
        ("add first, barrier, read first, barrier, add first", 1),
        ("write block, take a turn, read next block", 2),
    ],
)
def test_ordered_accesses_equal_values_and_atomics_are_no_race(script, workgroups):
    assert not warnings_of(program(script), workgroups)


@pytest.mark.parametrize(
    "script", ["write block, barrier, read next block", "read next block, barrier, write block"]
)
def test_a_race_between_workgroups_is_a_warning(script):
    (warning,) = warnings_of(program(script), 2)
    assert "warning: " in warning
    assert "of workgroup (1, 0, 0)" in warning


@pytest.mark.parametrize(
    "script", ["add first, barrier, read first", "read first, barrier, add first"]
)
def test_a_read_beside_an_atomic_update_is_a_warning_and_a_lost_barrier(script):
    unordered = program(script.replace("barrier, ", ""))
    (warning,) = warnings_of(unordered, 1)
    assert "in a race with" in warning
    assert not check(program(script), unordered, block=[64]).equal


def test_workgroups_race_across_batches():
    module = kernel(
        f"%m: {BUFFER}, %n: {BUFFER}",
        f"""%c128 = arith.constant 128 : index %cell = arith.remui %b, %c128 : index
        %whole = arith.index_cast %b : index to i32 %mine = arith.sitofp %whole : i32 to f32
        memref.store %mine, %m[%cell] : {BUFFER}""",
    )
    assert not warnings_of(module, 128)
    assert "race with a write" in warnings_of(module, 129)[0]


REVERSE = """module attributes {gpu.container_module} {
  gpu.module @m {
    func.func private @put(%v: f32, %to: memref<64xf32>, %t: index) {
      memref.store %v, %to[%t] : memref<64xf32>
      return
    }
    gpu.func @reverse(%from: memref<64xf32>, %to: memref<64xf32>) kernel {
      %t = gpu.thread_id x  %last = arith.constant 63 : index  %u = arith.subi %last, %t : index
      %v = memref.load %from[%u] : memref<64xf32>
      gpu.barrier
      func.call @put(%v, %to, %t) : (f32, memref<64xf32>, index) -> ()
      gpu.return
    }
  }
  func.func @main(%x: memref<64xf32>) {
    %c1 = arith.constant 1 : index  %c64 = arith.constant 64 : index
    affine.for %i = 0 to 3 {
      gpu.launch_func @m::@reverse blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
          args(%x : memref<64xf32>, %x : memref<64xf32>)
    }
    return
  }
}"""


def test_check_sees_a_lost_barrier_on_a_buffer_that_is_passed_twice():
    assert check(parse(REVERSE), parse(REVERSE)).equal
    report = check(parse(REVERSE), parse(REVERSE.replace("gpu.barrier", "")))
    assert [each.function for each in report.differences] == ["main"]
    assert "in a race with a read" in str(report)


def test_each_workgroup_has_its_own_copy_of_what_the_host_allocates():
    tile, row = f"memref<4xf32, {WORKGROUP}>", "memref<4xf32, strided<[1], offset: ?>>"
    module = parse(f"""func.func @main(%x: memref<70x4xf32>) {{
      %c1 = arith.constant 1 : index  %c64 = arith.constant 64 : index
      %c70 = arith.constant 70 : index  %tile = memref.alloc() : {tile}
      gpu.launch blocks(%b, %by, %bz) in (%gx = %c70, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {{
        %row = memref.subview %x[%b, 0] [1, 4] [1, 1] : memref<70x4xf32> to {row}
        memref.copy %row, %tile : {row} to {tile}
        %v = memref.load %tile[%ty] : {tile}
        gpu.barrier
        memref.store %v, %row[%c1] : {row}
        gpu.terminator
      }}
      return
    }}""")
    x = np.arange(280, dtype=np.float32).reshape(70, 4)
    assert np.array_equal(run(module, [x]).arguments[0], x[:, [0, 0, 2, 3]])


def tiles(script, space):
    """Each statement is a verb, a role, a first row, and maybe `transposed`."""
    buffer = f"memref<32x16xf16{space}>"
    lines = ['%x = gpu.subgroup_mma_constant_matrix %h : !gpu.mma_matrix<16x16xf16, "COp">']
    for statement in script.split(", "):
        if statement in STATEMENTS:
            lines.append(STATEMENTS[statement])
            continue
        verb, role, row, *transposed = statement.split()
        place = f"%m[%c{row}, %c0] {{leadDimension = 16 : index{', transpose' * len(transposed)}}}"
        matrix = f'!gpu.mma_matrix<16x16xf16, "{role}Op">'
        if verb == "load":
            lines.append(f"gpu.subgroup_mma_load_matrix {place} : {buffer} -> {matrix}")
        else:
            lines.append(f"gpu.subgroup_mma_store_matrix %x, {place} : {matrix}, {buffer}")
    setup = "%all = arith.constant -1 : i32 %h = arith.constant 0.5 : f16\n"
    run(kernel(f"%m: {buffer}", setup + "\n".join(lines)), [np.zeros((32, 16), np.float16)])


@pytest.mark.parametrize("space", ["", f", {WORKGROUP}"], ids=["global", "workgroup"])
class TestTiles:
    @pytest.mark.parametrize(
        "script",
        [
            "store C 0, load C 4",
            "store C 0, load A 0",
            "load C 4, store C 0",
            "load B 0, store C 0",
            "load C 0 transposed, store C 0",
        ],
    )
    def test_another_spread_over_the_lanes_needs_a_barrier(self, script, space):
        with pytest.raises(Fault, match=r"in a race with a \w+ by a lane of subgroup 0"):
            tiles(script, space)
        tiles(script.replace(", ", ", sync warp, "), space)

    def test_an_accumulator_may_be_stored_over_its_own_tile(self, space):
        tiles("load C 4, store C 4, store C 4", space)
