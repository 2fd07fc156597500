"""Where the pass must see that lanes differ."""

from functools import partial
from itertools import count

import numpy as np
import pytest
from squared_tiles import (
    BUFFER,
    CONSTANTS,
    HELPERS,
    SUBGROUP_ROW,
    call,
    converted_module,
    refusals,
    square,
)

import xgpu
from xgpu.simulator import run
from xgpu.tools.pipeline import parse_pipeline
from xgpu.xdsl_extras.diagnostics import collect_diagnostics


def launch(x, y, body):
    return f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c{x}, %sy = %c{y}, %sz = %c1) {{ {body} gpu.terminator }}"""


def guarded(predicate, bound):
    return f"%if = arith.cmpi {predicate}, %id, %c{bound} : index scf.if %if {{ {square()} }}"


BY_ROW = f"{CONSTANTS} %y = gpu.thread_id y %row = arith.muli %y, %c16 : index {square('%row')}"
WRITE = "memref.store %id, %table[%c0] : memref<?xindex> "
READ = "%row = memref.load %table[%c0] : memref<?xindex>" + square("%row")
BY_ONE_THREAD = """%if = arith.cmpi eq, %id, %c0 : index
    scf.if %if { memref.store %c16, %table[%c0] : memref<?xindex> }"""
GLOBAL_ID = """%b = gpu.block_id x %size = gpu.block_dim x
    %first = arith.muli %b, %size : index %all = arith.addi %first, %id : index """
SIGNED_ROW = "%row = arith.divsi %all, %c32 : index" + square("%row")


def shuffled(mode, width=32):
    return f"""%one = arith.constant 1 : i32 %all = arith.constant {width} : i32
        %row, %ok = gpu.shuffle {mode} %id, %one, %all : index {square("%row")}"""


def through_an_alloca(value):
    return f"""%cell = memref.alloca() : memref<index> memref.store {value}, %cell[] : memref<index>
        %row = memref.load %cell[] : memref<index> {square("%row")}"""


DIVERGENT = {
    "one thread": guarded("eq", 4),
    "bound inside a later subgroup": guarded("ult", 200),
    "result of a branch": """%row = scf.if %flag -> index { scf.yield %id : index }
        else { scf.yield %c0 : index }"""
    + square("%row"),
    "carried round a loop": "%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%row = %c0) -> index {"
    + square("%row")
    + "scf.yield %id : index }",
    "affine.if": f"affine.if affine_set<(i) : (7 - i >= 0)>(%id) {{ {square()} }}",
    "affine.for": f"affine.for %i = 0 to %id {{ {square()} }}",
    "scf.while": f"""scf.while : () -> () {{
        %go = arith.cmpi eq, %id, %n : index scf.condition(%go) }} do {{ {square()} scf.yield }}""",
    "cf.cond_br": f"""%if = arith.cmpi eq, %id, %c0 : index cf.cond_br %if, ^then, ^end
        ^then: {square()} cf.br ^end ^end:""",
    "two rows of threads in a subgroup": launch(16, 2, square("%ty")),
    "block of two threads": launch(2, 1, square()),
    "loop over threads": f"scf.forall (%i) in (32) {{ {square()} }} {{mapping = [#gpu.thread<x>]}}",
    "an unknown bound": f"%if = arith.cmpi ult, %id, %n : index scf.if %if {{ {square()} }}",
    "a bound in a later workgroup": f"""%all = gpu.global_id x %far = arith.constant 5000 : index
        %if = arith.cmpi ult, %all, %far : index scf.if %if {{ {square()} }}""",
    "quotient of a loaded value": "%it = memref.load %table[%id] : memref<?xindex>" + SUBGROUP_ROW,
    "three times round a loop": f"""%r:3 = scf.for %i = %c0 to %c4 step %c1
        iter_args(%p = %c0, %q = %c0, %s = %c0) -> (index, index, index) {{
        {square("%p")} scf.yield %q, %s, %id : index, index, index }}""",
    "block argument": f"cf.br ^next(%id : index) ^next(%row: index): {square('%row')}",
    "exchanged with a neighbour": shuffled("xor"),
    "sum of a cluster": "%i = arith.index_cast %id : index to i32"
    " %s = gpu.subgroup_reduce add %i cluster(size = 4) : (i32) -> i32"
    " %row = arith.index_cast %s : i32 to index" + square("%row"),
    "private memory": through_an_alloca("%id"),
    "ticket": "%one = arith.constant 1 : i32 %count = memref.alloc() : memref<i32>"
    " %i = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32"
    " %row = arith.index_cast %i : i32 to index" + square("%row"),
    **{
        name: f"%i = {name} : i32 %row = arith.index_cast %i : i32 to index" + square("%row")
        for name in ("nvvm.read.ptx.sreg.tid.x", "nvvm.read.ptx.sreg.laneid", "rocdl.workitem.id.x")
    },
    "an unknown divisor": "%row = arith.divui %id, %n : index" + square("%row"),
    "an unknown offset": "%it = arith.addi %id, %n : index" + SUBGROUP_ROW,
    "an unknown mask": "%row = arith.andi %id, %n : index" + square("%row"),
    "a loop's counter as the offset": f"""scf.for %i = %c0 to %c32 step %c16 {{
        %it = arith.addi %id, %i : index {SUBGROUP_ROW} }}""",
    "a divisor that is passed": "%row = func.call @divide(%id, %c16) : (index, index) -> index"
    + square("%row"),
    "second choice of a select": "%row = arith.select %flag, %c0, %id : index" + square("%row"),
    "a thread id in one branch only": """%it = scf.if %flag -> index { scf.yield %id : index }
        else { scf.yield %c0 : index } %row = arith.subi %it, %id : index"""
    + square("%row"),
    "a range test that wraps": f"""%it = arith.subi %id, %c16 : index
        %far = arith.constant 2032 : index
        %if = arith.cmpi ult, %it, %far : index scf.if %if {{ {square()} }}""",
    "whether a shuffle had a partner": f"""%one = arith.constant 1 : i32
        %all = arith.constant 32 : i32 %v, %if = gpu.shuffle up %one, %one, %all : i32
        scf.if %if {{ {square()} }}""",
    "choice of a return that one thread also takes": f"""%if = arith.cmpi eq, %id, %c0 : index
        scf.if %if {{ %unused = func.call @choose(%id) : (index) -> index }}
        %row = func.call @choose(%id) : (index) -> index {square("%row")}""",
    "result of an unknown op": '%row = "other.op"(%id) : (index) -> index' + square("%row"),
    "region of an unknown op": f'"other.if"(%id) ({{ {square()} "other.end"() : () -> () }})'
    " : (index) -> ()",
    "a bound that wraps": f"""%half = arith.constant 72 : i8 %sum = arith.addi %half, %half : i8
        %bound = arith.index_castui %sum : i8 to index
        %if = arith.cmpi ult, %id, %bound : index scf.if %if {{ {square()} }}""",
    "a choice that may be negative": """%less = arith.subi %id, %c32 : index
        %it = arith.select %flag, %id, %less : index %row = arith.divsi %it, %c32 : index"""
    + square("%row"),
    "a narrow sum": launch(
        32,
        1,
        """%first = arith.muli %bx, %c200 : index %all = arith.addi %first, %tx : index
        %byte = arith.index_cast %all : index to i8 %it = arith.index_cast %byte : i8 to index
        %row = arith.floordivsi %it, %c200 : index"""
        + square("%row"),
    ),
    "in a function that only calls itself": "func.call @f(%x, %flag, %n, %table)"
    f" : ({BUFFER}, i1, index, memref<?xindex>) -> () %it = arith.addi %id, %n : index"
    + SUBGROUP_ROW,
    "result of a call": "%row = func.call @lane() : () -> index" + square("%row"),
    "choice of a return": "%row = func.call @choose(%id) : (index) -> index" + square("%row"),
    "argument of a call": call("@at_row", "%id"),
    "call by one thread": f"""%if = arith.cmpi eq, %id, %c0 : index
        scf.if %if {{ {call("@at_row", "%c0")} }}""",
    "private tile out of a branch": f"""%own = memref.alloca() : {BUFFER}
        %y = scf.if %flag -> {BUFFER} {{ scf.yield %own : {BUFFER} }}
        else {{ scf.yield %x : {BUFFER} }} {square(buffer="%y")}""",
    "a declared function": "%row = func.call @declared() : () -> index" + square("%row"),
    "an indirect call": """%f = func.constant @lane : () -> index
        %row = func.call_indirect %f() : () -> index"""
    + square("%row"),
    "a function whose address is taken": f"""{call("@pointed_at", "%c0")}
        %f = func.constant @pointed_at : ({BUFFER}, index) -> ()""",
    "a function that an unknown op names": call("@pointed_at", "%c0")
    + '"other.call"() {to = [@pointed_at]} : () -> ()',
    "an unknown op with no operands": '%row = "other.op"() : () -> index' + square("%row"),
    "an op of another dialect": '%row = "test.pureop"() : () -> index' + square("%row"),
    "an unknown buffer": f'%y = "other.op"() : () -> {BUFFER}' + square(buffer="%y"),
    "a cast of nothing": "%row = builtin.unrealized_conversion_cast to index" + square("%row"),
    "region of an unknown op with no operands": f'"other.once"() ({{ {square()}'
    ' "other.end"() : () -> () }) : () -> ()',
    "an unknown branch": f'"other.br"()[^a, ^b] : () -> () ^a: {square()} cf.br ^b ^b:',
    "private memory that an unknown op fills": """%cell = memref.alloca() : memref<index>
        "other.fill"(%cell) : (memref<index>) -> () %row = memref.load %cell[] : memref<index>"""
    + square("%row"),
    "loop over rows of threads": f"scf.forall (%i) in (2) {{ {square()} }}"
    " {mapping = [#gpu.thread<y>]}",
    "loop with an unknown mapping": f"scf.forall (%i) in (2) {{ {square()} }}"
    " {mapping = [#other.lanes<0>]}",
    "a reduction in a parallel loop": """%row = scf.parallel (%i) = (%c0) to (%c2) step (%c1)
        init (%c0) -> index { scf.reduce(%id : index) { ^bb0(%p: index, %q: index):
        %s = arith.addi %p, %q : index scf.reduce.return %s : index } }"""
    + square("%row"),
    "a lane's value in a shuffle of half the lanes": shuffled("idx", 16),
    "an offset that may be below zero": """%first = arith.muli %n, %c32 : index
        %all = arith.addi %first, %id : index"""
    + SIGNED_ROW,
    "a sum that may overflow 32 bits": GLOBAL_ID + SIGNED_ROW,
    "a sum that wraps within a subgroup": """%far = arith.constant 4294967280 : index
        %all = arith.addi %id, %far : index %above = arith.constant 4294967000 : index
        %if = arith.cmpi ugt, %all, %above : index"""
    + f" scf.if %if {{ {square()} }}",
    "a multiple that wrapping spoils": """%c48 = arith.constant 48 : index
        %first = arith.muli %n, %c48 : index %lane = gpu.lane_id
        %it = arith.addi %first, %lane : index %row = arith.divui %it, %c48 : index"""
    + square("%row"),
    "what each lane wrote": WRITE + READ,
    "what one thread wrote": BY_ONE_THREAD + READ,
    "what a callee wrote": "func.call @write(%table, %id) : (memref<?xindex>, index) -> ()" + READ,
    "what was written through a view": """%view = memref.cast %table
        : memref<?xindex> to memref<4xindex> memref.store %id, %view[%c0] : memref<4xindex>"""
    + READ,
    "what was written on the last trip": f"""scf.for %i = %c0 to %n step %c1 {{
        {READ} gpu.barrier {WRITE} }}""",
    "a copy of what each lane wrote": """%own = memref.alloca() : memref<4xindex>
        memref.store %id, %own[%c0] : memref<4xindex>
        memref.copy %own, %table : memref<4xindex> to memref<?xindex>"""
    + READ,
}

UNIFORM = {
    "whole subgroups": guarded("ult", 32),
    "a subgroup for each row of threads": launch(32, 2, square("%ty")),
    "quotient": "%row = arith.divui %id, %c32 : index" + square("%row"),
    "outer digit": "%digits:2 = affine.delinearize_index %id into (2, 32) : index, index"
    + square("%digits#0"),
    "affine.if": f"affine.if affine_set<(i) : (63 - i >= 0)>(%id) {{ {square()} }}",
    "subgroups up to an unknown bound": f"""%w = arith.divui %id, %c32 : index
        %if = arith.cmpi ult, %w, %n : index scf.if %if {{ {square()} }}""",
    "a subgroup of the whole grid": """%b = gpu.block_id x %size = gpu.block_dim x
        %lanes = gpu.subgroup_size : index %first = arith.muli %b, %size : index
        %all = arith.addi %first, %id : index %row = arith.divui %all, %lanes : index"""
    + square("%row"),
    "first lane of a global id": """%all = gpu.global_id x %lane = arith.remui %all, %c32 : index
        %row = arith.subi %all, %lane : index"""
    + square("%row"),
    "an offset of whole subgroups": f"""scf.for %i = %c0 to %n step %c32 {{
        %it = arith.addi %id, %i : index {SUBGROUP_ROW} }}""",
    "a loop over the grid": f"""%b = gpu.block_id x %size = gpu.block_dim x %bs = gpu.grid_dim x
        %first = arith.muli %b, %size : index %step = arith.muli %bs, %size : index
        scf.for %i = %first to %n step %step {{
        %it = arith.addi %id, %i : index {SUBGROUP_ROW} }}""",
    "a divisor that is passed": "%row = func.call @divide(%id, %c32) : (index, index) -> index"
    + square("%row"),
    "NVVM's sizes": """%b = nvvm.read.ptx.sreg.ctaid.x : i32 %size = nvvm.read.ptx.sreg.ntid.x : i32
        %mine = nvvm.read.ptx.sreg.tid.x : i32 %lanes = nvvm.read.ptx.sreg.warpsize : i32
        %first = arith.muli %b, %size : i32 %all = arith.addi %first, %mine : i32
        %w = arith.divui %all, %lanes : i32 %row = arith.index_cast %w : i32 to index"""
    + square("%row"),
    "IREE's sizes": """%b = hal.interface.workgroup.id[0] : index
        %size = hal.interface.workgroup.size[0] : index
        %it = affine.apply affine_map<()[b, s, t] -> (b * s + t)>()[%b, %size, %id]"""
    + SUBGROUP_ROW,
    "beside an integer of no bits": "%all = gpu.global_id x %w = arith.divui %all, %c32 : index"
    " %none = arith.index_cast %w : index to i0" + square(),
    "one lane's value": shuffled("idx"),
    "private memory where all lanes are alike": through_an_alloca("%n"),
    "quotient in a callee": call("@for_thread", "%id"),
    "quotient of a result": "%it = func.call @lane() : () -> index" + SUBGROUP_ROW,
    "beside a block argument that differs": f"""cf.br ^next(%id, %n : index, index)
        ^next(%mine: index, %row: index): {square("%row")}""",
    "a signed quotient in a bounded grid": GLOBAL_ID.replace("_id x", "_id x upper_bound 4096")
    + SIGNED_ROW,
    "an unsigned quotient of a sum below zero": "%it = arith.subi %id, %c32 : index" + SUBGROUP_ROW,
    "a bound of whole subgroups in the grid": GLOBAL_ID
    + f"%if = arith.cmpi ult, %all, %c32 : index scf.if %if {{ {square()} }}",
    "an unknown offset of the first lane": """%it = arith.addi %n, %id : index %lane = gpu.lane_id
        %row = arith.subi %it, %lane : index"""
    + square("%row"),
    "loop over subgroups": f"scf.forall (%i) in (2) {{ {square('%i')} }}"
    " {mapping = [#gpu.warp<x>]}",
    "beside an unknown op": '%other = "other.op"() : () -> index' + square("%n"),
    "what the host got from an unknown op": '%row = "other.op"() : () -> index '
    + launch(32, 1, square("%row")),
    "a launch under an unknown op": f'"other.async"() ({{ {launch(32, 1, square())}'
    ' "other.end"() : () -> () }) : () -> ()',
    "what one thread wrote before a barrier": f"{BY_ONE_THREAD} gpu.barrier {READ}",
    "what is written between barriers": f"""scf.for %i = %c0 to %n step %c1 {{
        gpu.barrier {BY_ONE_THREAD} gpu.barrier {READ} }}""",
    "what all lanes wrote alike": "%unused = arith.addi %id, %n : index "
    + WRITE.replace("%id", "%n")
    + READ,
}


@pytest.mark.parametrize("body", DIVERGENT.values(), ids=DIVERGENT)
def test_divergent_code_stays(body):
    assert "lanes of a subgroup" in refusals(body)


def test_a_block_of_one_thread_stays_without_a_chip():
    assert "is a tile kernel" in refusals(launch(1, 1, square()))


@pytest.mark.parametrize("body", UNIFORM.values(), ids=UNIFORM)
def test_uniform_code_converts(body):
    assert refusals(body) == ""


@pytest.mark.parametrize("axis", "xyz")
def test_an_unstated_block_may_have_any_shape(axis):
    body = f"%it = gpu.thread_id {axis}" + SUBGROUP_ROW
    assert refusals(body, block=None).endswith("state known_block_size")


@pytest.mark.parametrize(
    "body",
    [
        "%it = gpu.lane_id" + SUBGROUP_ROW,
        "%row = gpu.subgroup_id : index" + square("%row"),
        "%it = gpu.thread_id x upper_bound 32" + SUBGROUP_ROW,
        "%y = gpu.thread_id y upper_bound 1 %z = gpu.block_dim z upper_bound 1"
        + UNIFORM["a subgroup of the whole grid"],
    ],
    ids=count(),
)
def test_what_holds_in_every_block_needs_no_size(body):
    assert refusals(body, block=None) == ""


def test_a_stated_grid_bounds_the_block_id():
    assert "state its bounds" in refusals(GLOBAL_ID + SIGNED_ROW)
    assert refusals(GLOBAL_ID + SIGNED_ROW, grid="4096, 1, 1") == ""


def test_a_recursion_may_start_with_any_argument():
    text = f"""func.func @f(%x: {BUFFER}, %n: index)
      attributes {{gpu.known_block_size = array<i32: 64, 1, 1>}} {{ {CONSTANTS}
      %id = gpu.thread_id x %it = arith.addi %id, %n : index {SUBGROUP_ROW}
      {call("@f", "%c32")} return }}"""
    assert "lanes of a subgroup" in converted_module(text)[1]


def kernel(name, block, body, attributions=""):
    size = f"attributes {{known_block_size = array<i32: {block}, 1>}}" if block else ""
    return f"""gpu.func @{name}(%x: {BUFFER}) {attributions} kernel {size} {{
      {CONSTANTS} %id = gpu.thread_id x {body} gpu.return }}"""


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("helper", "blocks"),
    [
        ("%r = gpu.thread_id y", ["16, 2", "32, 2"]),
        ("%id = gpu.thread_id x %r = arith.divui %id, %c200 : index", ["32, 1", ""]),
    ],
)
def test_a_helper_runs_with_the_block_of_each_kernel(helper, blocks, order):
    body = f"""%r = func.call @helper() : () -> index %w = arith.divui %id, %c32 : index
        %row = arith.addi %r, %w : index {square("%row")}"""
    kernels = order([kernel(f"k{number}", each, body) for number, each in enumerate(blocks)])
    module, _ = converted_module(f"""gpu.module @m {{ {" ".join(kernels)}
      func.func private @helper() -> index {{ {CONSTANTS} {helper} return %r : index }} }}""")
    assert sum(op.name == "vector.contract" for op in module.walk()) == 2


@pytest.mark.parametrize(
    ("attributions", "allocation"),
    [(f"private(%own: {BUFFER})", ""), ("", f"%own = memref.alloc() : {BUFFER}")],
)
def test_memory_without_a_space_may_be_private(attributions, allocation):
    text = kernel("k", "32, 1", allocation + square(buffer="%own"), attributions)
    assert "lane" in converted_module(f"gpu.module @m {{ {text} }}")[1]


def launched(x, y):
    return f"""module attributes {{gpu.container_module}} {{
      gpu.module @m {{
        func.func private @work(%x: {BUFFER}) {{ {BY_ROW} return }}
        gpu.func @k(%x: {BUFFER}) kernel {{ func.call @work(%x) : ({BUFFER}) -> () gpu.return }}
      }}
      func.func @main(%x: {BUFFER}, %n: index) {{ {CONSTANTS}
        gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1)
            args(%x : {BUFFER})
        gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c{x}, {y}, %c1)
            args(%x : {BUFFER})
        return
      }} }}"""


def configured(x, body=BY_ROW):
    info = f"#iree_codegen.translation_info<LLVMGPUMatmulTensorCore workgroup_size = [{x}, 2, 1]>"
    return (
        f"func.func @f(%x: {BUFFER}) attributes {{translation_info = {info}}} {{ {body} return }}"
    )


def exported(x):
    layout = "#hal.pipeline.layout<push_constants = 0, sets = []>"
    return f"""hal.executable @e {{
      hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb">) {{
        hal.executable.export @f layout({layout})
            attributes {{workgroup_size = [{x} : index, 2 : index, 1 : index]}}
        builtin.module {{ func.func @f(%x: {BUFFER}) {{ {BY_ROW} return }} }}
      }} }}"""


@pytest.mark.parametrize(
    "text", [partial(launched, y="%c2"), partial(launched, y="%n"), configured, exported]
)
def test_the_block_size_is_found_where_it_is_stated(text):
    assert "lanes of a subgroup" in converted_module(text(16))[1]
    assert converted_module(text(32))[1] == ""
    assert "lanes of a subgroup" in converted_module(text(32), chip="gfx942")[1]


def contractions_after(pipeline, text):
    module = xgpu.parse(text)
    with collect_diagnostics():
        parse_pipeline(f"builtin.module({pipeline})").apply(xgpu.context(), module)
    return sum(op.name == "vector.contract" for op in module.walk())


def test_a_nested_pass_sees_the_launches():
    pipeline = "gpu.module(convert-vector-to-gpu)"
    assert contractions_after(pipeline, launched(16, "%c2")) == 1
    assert contractions_after(pipeline, launched(32, "%c2")) == 0


@pytest.mark.parametrize(("row", "left"), [("%id", 1), ("%c16", 0)])
def test_a_nested_pass_sees_callers_and_callees(row, left):
    in_helper = f"""gpu.module @m {{ func.func @at_row{HELPERS["@at_row"]}
      {kernel("k", "32, 1", call("@at_row", row))} }}"""
    assert contractions_after("gpu.module(func.func(convert-vector-to-gpu))", in_helper) == left
    body = f"%row = func.call @divide({row}, %c1) : (index, index) -> index" + square("%row")
    in_kernel = f"""gpu.module @m {{ func.func @divide{HELPERS["@divide"]}
      {kernel("k", "32, 1", body)} }}"""
    assert contractions_after("gpu.module(gpu.func(convert-vector-to-gpu))", in_kernel) == left


def test_a_dispatch_is_simulated_with_its_workgroup_size():
    ones = np.ones((64, 64), np.float16)
    body = f"""%i = gpu.thread_id y %j = gpu.thread_id x %zero = arith.constant 0.0 : f16
        memref.store %zero, %x[%i, %j] : {BUFFER}"""
    (after,) = run(xgpu.parse(configured(16, body)), [ones]).arguments
    assert (after == 0).sum() == (after[:2, :16] == 0).sum() == 32


def test_a_wider_subgroup_sees_more_divergence():
    assert "lanes of a subgroup" in refusals(UNIFORM["quotient"], chip="gfx942")


def test_lanes_do_not_write_rows_that_overlap():
    view = "memref<16x16xf16, strided<[8, 1]>>"
    cast = f"""%view = memref.reinterpret_cast %x to offset: [0], sizes: [16, 16], strides: [8, 1]
        : {BUFFER} to {view}"""
    assert "rows that overlap" in refusals(cast + square(buffer="%view", type=view), use_nvgpu=True)
