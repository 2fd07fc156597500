"""Rounding raises no alarm in `check`, and hides no fault from it."""

import pytest
from simulation import contract, function, kernel, on_vectors, parse

from xgpu.simulator import check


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
