import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from simulation import WORKGROUP, contract, function, kernel, parse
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


def on_vectors(element, body, result=None):
    vector = f"vector<256x{element}>"
    returned = f"vector<256x{result or element}>"
    body = body.replace("$T", vector).replace("$", "vector<256x")
    return function(f"%a: {vector}, %b: {vector}, %c: {vector}", body, f"%r : {returned}")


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


def test_an_f16_output_does_not_excuse_an_f16_sum():
    half, full = "vector<16x16xf16>", "vector<16x16xf32>"

    def product(body):
        return function(f"%a: {half}, %b: {half}, %c: {full}", body, f"%r : {half}")

    wide = contract("%d", "%a, %b, %c", f"{half}, {half} into {full}")
    narrow = contract("%r", "%a, %b, %d", f"{half}, {half} into {half}")
    before = product(f"{wide} %r = arith.truncf %d : {full} to {half}")
    after = product(f"%d = arith.truncf %c : {full} to {half} {narrow}")
    assert not check(before, after).equal
    unrolled = parse(f"gpu.module @m {{ {before.body.block.first_op!s} }}")
    assert check(unrolled, "gpu-lower-to-nvvm-pipeline").equal


def test_a_load_that_trusts_an_argument_to_be_aligned_is_caught():
    def lowered(hint):
        body = f"%v = vector.load %m[%at] {hint} : memref<64xf32>, vector<4xf32>"
        return kernel("%m: memref<64xf32>, %at: index", body)

    assert "misaligned" in str(check(lowered(""), lowered("{alignment = 16}")))


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
@pytest.mark.parametrize(
    "epilogue",
    [
        "%r = arith.mulf %s, %s : $T",
        "%r = arith.divf %a, %s : $T",
        "%r = math.floor %s : $T",
        "%r = math.exp %s : $T",
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_reassociation_raises_no_alarm(element, epilogue, seed):
    before = f"%t = arith.addf %a, %b : $T %s = arith.addf %t, %c : $T {epilogue}"
    after = f"%t = arith.addf %b, %c : $T %s = arith.addf %a, %t : $T {epilogue}"
    assert check(on_vectors(element, before), on_vectors(element, after), seed=seed).equal


def long_matmul(element, step, end=1024):
    a, b, c = f"16x{step}x{element}", f"{step}x16x{element}", f"vector<16x16x{element}>"
    return function(
        f"%x: memref<16x1024x{element}>, %y: memref<1024x16x{element}>, %init: {c}",
        f"""%r = affine.for %k = 0 to {end} step {step} iter_args(%acc = %init) -> {c} {{
          %a = vector.load %x[%c0, %k] : memref<16x1024x{element}>, vector<{a}>
          %b = vector.load %y[%k, %c0] : memref<1024x16x{element}>, vector<{b}>
          {contract("%d", "%a, %b, %acc", f"vector<{a}>, vector<{b}> into {c}")}
          affine.yield %d : {c}
        }}""",
        f"%r : {c}",
    )


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_a_long_sum_may_be_split_but_not_cut_short(element):
    whole = long_matmul(element, 1024)
    assert check(whole, long_matmul(element, 4)).equal
    assert not check(whole, long_matmul(element, 4, end=1020)).equal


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


def offset_product(element, offset, split):
    """A product added to a large offset, which is then taken away."""
    a, b, c = (f"vector<{shape}x{element}>" for shape in ("8x32", "32x8", "8x8"))
    parts = "\n".join(
        f"""%a{n} = vector.extract_strided_slice %a
            {{offsets = [0, {k}], sizes = [8, {split}], strides = [1, 1]}}
            : {a} to vector<8x{split}x{element}>
        %b{n} = vector.extract_strided_slice %b
            {{offsets = [{k}], sizes = [{split}], strides = [1]}}
            : {b} to vector<{split}x8x{element}>
        """
        + contract(
            f"%s{n + 1}",
            f"%a{n}, %b{n}, %s{n}",
            f"vector<8x{split}x{element}>, vector<{split}x8x{element}> into {c}",
        )
        for n, k in enumerate(range(0, 32 - split + 1, split))
    )
    body = f"""%s0 = arith.constant dense<{offset}> : {c} {parts}
    %r = arith.subf %s{32 // split}, %s0 : {c}"""
    return function(f"%a: {a}, %b: {b}", body, f"%r : {c}")


@pytest.mark.parametrize(("element", "offset"), [("f16", 300.0), ("f16", 2500.0), ("f32", 1000.0)])
def test_sums_that_cancel_raise_no_alarm(element, offset):
    whole = offset_product(element, offset, split=32)
    assert check(whole, offset_product(element, offset, split=2)).equal


@pytest.mark.parametrize(("element", "offset"), [("f16", 300.0), ("f32", 1000.0), ("f32", 1e5)])
def test_sums_that_cancel_hide_no_lost_term(element, offset):
    whole = offset_product(element, offset, split=32)
    assert not check(whole, offset_product(element, offset, split=31)).equal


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


def scaled(element, factor, epilogue="%r = arith.mulf %x, %s : $T"):
    vector = f"vector<4096x{element}>"
    body = f"%s = arith.constant dense<{factor}> : $T {epilogue}".replace("$T", vector)
    return function(f"%x: {vector}, %y: {vector}", body, f"%r : {vector}")


@pytest.mark.parametrize(
    ("element", "right", "wrong"),
    [
        ("bf16", 0.1, 0.0),
        ("bf16", 0.1, 0.1005),
        ("f16", 0.1, 0.10004),
        ("f8E5M2", 0.5, 0.625),
        ("f8E4M3FN", 0.25, 0.28),
        ("f32", 0.1, 0.10000001),
    ],
)
def test_a_lone_product_has_one_right_result(element, right, wrong):
    assert not check(scaled(element, right), scaled(element, wrong)).equal


@pytest.mark.parametrize(("element", "wrong"), [("bf16", 0.106), ("f16", 0.101), ("f32", 0.100002)])
def test_a_product_may_be_fused_into_a_sum_but_not_scaled(element, wrong):
    apart = "%p = arith.mulf %x, %s : $T %r = arith.addf %p, %y : $T"
    right = scaled(element, 0.1, apart)
    assert check(right, scaled(element, 0.1, "%r = math.fma %x, %s, %y : $T")).equal
    assert not check(right, scaled(element, wrong, apart)).equal


@pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
def test_large_outputs_hide_no_small_one(element):
    def rows(small):
        vector = f"vector<8x{element}>"
        body = f"""%s = arith.constant dense<[{"1000.5, " * 7}{small}]> : {vector}
        %t = math.tanh %x : {vector} %r = arith.mulf %t, %s : {vector}"""
        return function(f"%x: {vector}", body, f"%r : {vector}")

    assert not check(rows("1.0e-3"), rows("1.2e-3")).equal


def test_narrow_arithmetic_excuses_only_what_it_feeds():
    def both(narrowing):
        body = f"""%h = arith.addf %x, %x : vector<8xbf16> {narrowing}"""
        types = "vector<8xbf16>, vector<8xf32>"
        return function("%x: vector<8xbf16>, %y: vector<8xf32>", body, f"%h, %r : {types}")

    through_f16 = """%n = arith.truncf %y : vector<8xf32> to vector<8xf16>
    %r = arith.extf %n : vector<8xf16> to vector<8xf32>"""
    assert not check(both("%r = arith.maximumf %y, %y : vector<8xf32>"), both(through_f16)).equal


def test_atomic_sums_may_come_in_any_order():
    def total(thread):
        body = f"""%u = arith.subi %c63, %t : index
        %x = memref.load %m[{thread}] : memref<64xf16>
        %old = memref.atomic_rmw addf %x, %out[%c0] : (f16, memref<1xf16>) -> f16"""
        return kernel("%m: memref<64xf16>, %out: memref<1xf16>", body)

    assert check(total("%t"), total("%u")).equal
    assert not check(total("%t"), total("%c0")).equal


def test_masked_sums_may_be_reordered():
    def total(first, second):
        part = "vector.mask %k {{ vector.reduction <add>, {}, {} : $T into f16 }} : $K -> f16"
        body = f"""%k = vector.create_mask %c63 : $K
        %s = {part.format(first, "%z")} %r = {part.format(second, "%s")}"""
        body = body.replace("$T", "vector<64xf16>").replace("$K", "vector<64xi1>")
        return function("%a: vector<64xf16>, %b: vector<64xf16>, %z: f16", body, "%r : f16")

    assert check(total("%a", "%b"), total("%b", "%a")).equal


@pytest.mark.parametrize(("mark", "equal"), [("", False), ("{xgpu.allow_tf32}", True)])
@pytest.mark.parametrize("k", [8, 512])
def test_tf32_passes_only_where_it_was_asked_for(mark, equal, k):
    a, b, c = f"vector<16x{k}xf32>", f"vector<{k}x16xf32>", "vector<16x16xf32>"
    bits = a.replace("f32", "i32")
    cut = f"""%keep = arith.constant {mark} dense<-8192> : {bits}
    %i = arith.bitcast %a : {a} to {bits} %j = arith.andi %i, %keep : {bits}
    %cut = arith.bitcast %j : {bits} to {a}"""
    before, after = (
        function(
            f"%a: {a}, %b: {b}, %c: {c}",
            start + contract("%r", f"{lhs}, %b, %c", f"{a}, {b} into {c}"),
            f"%r : {c}",
        )
        for start, lhs in (("", "%a"), (cut, "%cut"))
    )
    assert check(before, after).equal == equal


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


@pytest.mark.parametrize(("element", "size"), [("bf16", 16384), ("f16", 65536), ("f8E4M3FN", 256)])
@pytest.mark.parametrize("kept", ["%c0", "%last"])
def test_one_long_sum_hides_no_lost_term(element, size, kept):
    def total(count):
        body = f"""%all = arith.constant {size} : index %last = arith.subi %all, %c1 : index
        %k = vector.create_mask {count} : $K
        %r = vector.mask %k {{ vector.reduction <add>, %a : $T into {element} }}
            : $K -> {element}"""
        vector = f"vector<{size}x{element}>"
        body = body.replace("$T", vector).replace("$K", f"vector<{size}xi1>")
        return function(f"%a: {vector}", body, f"%r : {element}")

    assert not check(total("%all"), total(kept)).equal


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_a_fraction_may_join_an_exact_sum_at_its_start(element):
    start = "%tenth = arith.constant dense<0.001> : $T %f = arith.mulf %c, %tenth : $T"
    before = f"{start} %t = arith.addf %a, %b : $T %r = arith.addf %t, %f : $T"
    after = f"{start} %t = arith.addf %a, %f : $T %r = arith.addf %t, %b : $T"
    assert check(on_vectors(element, before), on_vectors(element, after)).equal


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_a_long_softmax_is_not_all_rounding(element):
    softmax = f"""%e = math.exp %x : $T %t = vector.reduction <add>, %e : $T into {element}
    %u = vector.broadcast %t : {element} to $T %d = arith.divf %e, %u : $T
    %r = arith.mulf %d, %s : $T"""
    assert not check(scaled(element, 1.0, softmax), scaled(element, 0.5, softmax)).equal


def test_a_global_that_is_no_longer_used_must_not_have_been_changed():
    def with_global(body):
        return function("%x: i32", body, preamble="memref.global @g : memref<i32> = dense<5>")

    get = "%g = memref.get_global @g : memref<i32>"
    assert check(with_global(f"{get} %y = memref.load %g[] : memref<i32>"), with_global("")).equal
    store = with_global(f"{get} memref.store %x, %g[] : memref<i32>")
    assert "global @g is changed only by" in str(check(store, with_global("")))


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
