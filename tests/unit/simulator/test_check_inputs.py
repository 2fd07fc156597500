"""The inputs, sizes and launches that `check` makes up hide no fault."""

import pytest
from simulation import WORKGROUP, function, kernel, on_vectors, parse

from xgpu.simulator import Fault, check, register_op, run


@pytest.mark.parametrize(
    ("element", "before", "after"),
    [
        ("i8", "%r = arith.maxsi %a, %b : $T", "%r = arith.maxui %a, %b : $T"),
        ("i32", "%r = arith.divsi %a, %b : $T", "%r = arith.floordivsi %a, %b : $T"),
        (
            "i32",
            "%r = arith.addi %a, %b : $T",
            "%s = arith.addi %a, %b : $T %n = arith.trunci %s : $T to $i16> "
            "%r = arith.extsi %n : $i16> to $T",
        ),
        ("f16", "%r = arith.maximumf %a, %b : $T", "%r = arith.maxnumf %a, %b : $T"),
        (
            "i32",
            "%k = arith.cmpi sge, %a, %b : $T %r = arith.extui %k : $i1> to $T",
            "%k = arith.cmpi sgt, %a, %b : $T %r = arith.extui %k : $i1> to $T",
        ),
        (
            "f32",
            "%six = arith.constant dense<6.0> : $T %r = arith.minimumf %a, %six : $T",
            "%r = arith.minimumf %a, %a : $T",
        ),
        (
            "f32",
            "%most = arith.constant dense<448.0> : $T %r = arith.minimumf %a, %most : $T",
            "%most = arith.constant dense<500.0> : $T %r = arith.minimumf %a, %most : $T",
        ),
        (
            "i32",
            "%n = arith.constant dense<-1000> : $T %k = arith.cmpi eq, %a, %n : $T "
            "%r = arith.extui %k : $i1> to $T",
            "%r = arith.constant dense<0> : $T",
        ),
        ("f32", "%r = math.round %a : $T", "%r = math.roundeven %a : $T"),
        ("f16", "%r = math.floor %a : $T", "%r = math.trunc %a : $T"),
        (
            "f32",
            "%r = arith.mulf %a, %b : $T",
            "%p = arith.mulf %a, %b : $T %n = arith.truncf %p : $T to $f16> "
            "%r = arith.extf %n : $f16> to $T",
        ),
    ],
    ids=[
        "sign",
        "division",
        "width",
        "nan",
        "ties",
        "clamp",
        "bound",
        "key",
        "halves",
        "fractions",
        "precision",
    ],
)
def test_inputs_hide_no_fault(element, before, after):
    assert not check(on_vectors(element, before), on_vectors(element, after)).equal


@pytest.mark.parametrize(
    ("type", "before", "after"),
    [
        ("f32", "arith.maximumf %a, %b : f32", "arith.maximumf %a, %a : f32"),
        ("f32", "arith.maximumf %a, %b : f32", "arith.maxnumf %a, %b : f32"),
        ("i32", "arith.maxsi %a, %b : i32", "arith.maxui %a, %b : i32"),
        ("index", "affine.apply affine_map<(d) -> (d mod 4)>(%a)", "arith.remsi %a, %c4 : index"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_scalar_inputs_hide_no_fault(type, before, after, seed):
    versions = (
        function(f"%a: {type}, %b: {type}", f"%r = {op}", f"%r : {type}") for op in (before, after)
    )
    assert not check(*versions, seed=seed).equal


def test_a_count_that_never_ends_when_negative_is_given_up():
    body = """%r = scf.while (%i = %c0) : (index) -> index {
      %more = arith.cmpi ne, %i, %n : index
      scf.condition(%more) %i : index
    } do { ^bb0(%i: index): %j = arith.addi %i, %c1 : index scf.yield %j : index }"""
    assert check(function("%n: index", body, "%r : index"), "cse", max_steps=10**12).equal


def test_reductions_across_lanes_meet_a_nan():
    def reduced(kind):
        body = f"""%x = memref.load %m[%t] : memref<32xf32>
        %y = gpu.subgroup_reduce {kind} %x : (f32) -> f32
        memref.store %y, %m[%t] : memref<32xf32>"""
        return kernel("%m: memref<32xf32>", body)

    assert not check(reduced("maximumf"), reduced("maxnumf")).equal


def test_a_load_that_trusts_an_argument_to_be_aligned_is_caught():
    def lowered(hint):
        body = f"%v = vector.load %m[%at] {hint} : memref<64xf32>, vector<4xf32>"
        return kernel("%m: memref<64xf32>, %at: index", body)

    assert "misaligned" in str(check(lowered(""), lowered("{alignment = 16}")))


def test_index_arguments_are_as_large_as_the_function_allows():
    def fill(value):
        return function(
            "%m: memref<1x20xf32>, %row: index, %count: i32, %step: index",
            f"""%n = arith.index_cast %count : i32 to index %x = arith.constant {value} : f32
            scf.for %i = %c2 to %n step %step {{
              memref.store %x, %m[%row, %i] : memref<1x20xf32>
            }}""",
        )

    assert check(fill(7.0), fill(7.0)).equal
    assert not check(fill(7.0), fill(8.0)).equal


def test_flags_take_both_values():
    def choose(if_true, if_false):
        body = f"%r = arith.select %flag, {if_true}, {if_false} : index"
        return function("%flag: i1", body, "%r : index")

    assert not check(choose("%c1", "%c2"), choose("%c1", "%c1")).equal
    assert not check(choose("%c1", "%c2"), choose("%c2", "%c2")).equal


def test_dynamic_strides_are_not_contiguous():
    strided = "memref<?x?xf32, strided<[?, 1], offset: ?>>"
    before = function(f"%m: {strided}", f"%r = memref.load %m[%c1, %c0] : {strided}", "%r : f32")
    after = function(
        f"%m: {strided}",
        f"""%base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m
            : {strided} -> memref<f32>, index, index, index, index, index
        %v = memref.reinterpret_cast %base to offset: [%offset], sizes: [%sizes#0, %sizes#1],
            strides: [%sizes#1, 1] : memref<f32> to {strided}
        %r = memref.load %v[%c1, %c0] : {strided}""",
        "%r : f32",
    )
    assert not check(before, after).equal


def test_kernels_run_with_several_workgroups():
    def store(row):
        return kernel(
            "%m: memref<2x16xindex>", f"memref.store %t, %m[{row}, %t] : memref<2x16xindex>"
        )

    (difference,) = check(store("%b"), store("%c0")).differences
    assert (difference.function, difference.index[0]) == ("m::k", 1)


def test_a_race_is_not_hidden_by_a_smaller_block():
    store = f"memref.store %t, %shared[%c0] : memref<1xindex, {WORKGROUP}>"
    with pytest.raises(Fault, match="race"):
        check(kernel("%unused: f32", store, shared="1xindex"), "cse")


def test_a_dynamic_size_may_have_to_match_a_static_one():
    types = "memref<?xf32>", "memref<5xf32>"
    module = function(
        f"%a: {types[0]}, %b: {types[1]}", f"memref.copy %a, %b : {' to '.join(types)}"
    )
    assert check(module, "cse").equal


@pytest.mark.parametrize(
    "other", ["%x, %c0", "%x, %c2", "%y, %c0", "%y, %c1"], ids=lambda other: other[1::5]
)
def test_independent_sizes_differ(other):
    def size(which):
        types = {"%x": "memref<?x?x?xi8>", "%y": "memref<?x?xi8>"}
        parameters = ", ".join(f"{name}: {type}" for name, type in types.items())
        return function(parameters, f"%r = memref.dim {which} : {types[which[:2]]}", "%r : index")

    assert not check(size("%x, %c1"), size(other)).equal


def test_sizes_that_must_agree_leave_the_others_free():
    def copy(bound):
        return function(
            "%x: memref<?xf32>, %y: memref<?xf32>, %z: memref<?xf32>",
            f"""memref.copy %x, %y : memref<?xf32> to memref<?xf32>
            %r = memref.dim {bound}, %c0 : memref<?xf32>""",
            "%r : index",
        )

    assert check(copy("%x"), copy("%y")).equal
    assert not check(copy("%x"), copy("%z")).equal


def test_the_runs_of_a_search_do_not_grow_with_the_arguments():
    runs = []

    @register_op("test_check.count")
    def count(op):
        runs.append(op)

    def runs_for(arguments):
        runs.clear()
        parameters = "".join(f", %i{n}: index" for n in range(arguments))
        loads = "".join(f" %v{n} = memref.load %m[%i{n}] : memref<4xf32>" for n in range(arguments))
        run(function(f"%m: memref<4xf32>{parameters}", f'"test_check.count"() : () -> (){loads}'))
        return len(runs)

    assert runs_for(60) < 1.5 * runs_for(20)


def test_a_write_between_the_rows_is_caught():
    rows, flat = "memref<2x3xf32, strided<[4, 1]>>", "memref<7xf32>"
    stray = f"""%v = memref.reinterpret_cast %m to offset: [0], sizes: [7], strides: [1]
        : {rows} to {flat} memref.store %x, %v[%c3] : {flat}"""
    report = check(*(function(f"%m: {rows}, %x: f32", body) for body in ("", stray)))
    assert "the padding of argument 0 (%m) differs at [3]" in str(report)


@pytest.mark.parametrize(("wanted", "warns"), [(12345, True), (48, False)])
def test_code_that_no_input_reaches_gets_a_warning(wanted, warns, capsys):
    body = f"""%w = arith.constant {wanted} : index %is = arith.cmpi eq, %n, %w : index
    scf.if %is {{ memref.store %n, %m[] : memref<index> }}"""
    assert check(function("%n: index, %m: memref<index>", body), "cse").equal
    assert ("test.mlir:3:18: warning: no input" in capsys.readouterr().err) == warns


def test_a_dynamic_size_differs_from_the_static_ones():
    def size(dim):
        body = f"""%rows = memref.dim %x, %c0 : memref<?x64xi8>
        %rest = arith.remui %rows, %c16 : index
        %ok = arith.cmpi eq, %rest, %c0 : index cf.assert %ok, "whole tiles"
        %r = memref.dim %x, {dim} : memref<?x64xi8>"""
        return function("%x: memref<?x64xi8>", body, "%r : index")

    assert not check(size("%c0"), size("%c1")).equal


def test_an_index_is_also_zero():
    def at_least(bound):
        return function(
            "%m: memref<1xi8>, %i: index", f"%r = arith.maxsi %i, {bound} : index", "%r : index"
        )

    assert not check(at_least("%c0"), at_least("%c1")).equal


def test_scratch_memory_must_be_right_for_several_subgroups():
    def copy(body):
        last = "memref.store %v, %m[] : memref<f32>"
        return parse(f"""gpu.module @m {{ gpu.func @k(%m: memref<f32>, %x: f32)
          workgroup(%s: memref<1xf32, {WORKGROUP}>) kernel {{ {body} {last} gpu.return }} }}""")

    staged = f"""%w = gpu.subgroup_id : index memref.store %x, %s[%w] : memref<1xf32, {WORKGROUP}>
    %v = memref.load %s[%w] : memref<1xf32, {WORKGROUP}>"""
    before = copy("%v = arith.maximumf %x, %x : f32")
    assert check(before, copy(staged), block=[32]).equal
    assert "out of bounds" in str(check(before, copy(staged)))
