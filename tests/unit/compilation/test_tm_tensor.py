"""Scans, scatters and sorts give what NumPy does, in the simulator and when compiled."""

from functools import cache

import numpy as np
import pytest

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator import run

RANDOM = np.random.default_rng(0)


def scan(shape, dim, element="i32", combine="addi", inclusive="true"):
    sizes = shape.split("x")
    whole = f"tensor<{shape}x{element}>"
    row = f"tensor<{'x'.join([*sizes[:dim], *sizes[dim + 1 :], element])}>"
    return f"""
    func.func @main(%x: {whole}, %start: {row}) -> ({whole}, {row}) {{
      %y:2 = tm_tensor.scan dimension({dim}) inclusive({inclusive}) ins(%x : {whole})
          outs(%x, %start : {whole}, {row}) {{
      ^bb0(%a: {element}, %b: {element}):
        %c = arith.{combine} %a, %b : {element}
        tm_tensor.yield %c : {element}
      }} -> {whole}, {row}
      return %y#0, %y#1 : {whole}, {row}
    }}"""


def scatter(combine, unique="false"):
    return f"""
    func.func @main(%x: tensor<5x3xf32>, %i: tensor<?x1xi64>, %u: tensor<?x3xf32>)
        -> tensor<5x3xf32> {{
      %y = tm_tensor.scatter {{dimension_map = array<i64: 0>}} unique_indices({unique})
          ins(%u, %i : tensor<?x3xf32>, tensor<?x1xi64>) outs(%x : tensor<5x3xf32>) {{
      ^bb0(%update: f32, %old: f32):
        {f"%new = arith.{combine} %old, %update : f32" if combine else ""}
        tm_tensor.yield {"%new" if combine else "%update"} : f32
      }} -> tensor<5x3xf32>
      return %y : tensor<5x3xf32>
    }}"""


def sort(shape, predicate):
    keys, values = f"tensor<{shape}xf32>", f"tensor<{shape}xi32>"
    return f"""
    func.func @main(%x: {keys}, %i: {values}) -> ({keys}, {values}) {{
      %y:2 = tm_tensor.sort dimension(1) outs(%x, %i : {keys}, {values}) {{
      ^bb0(%a: f32, %b: f32, %c: i32, %d: i32):
        %first = arith.cmpf {predicate}, %a, %b : f32
        tm_tensor.yield %first : i1
      }} -> {keys}, {values}
      return %y#0, %y#1 : {keys}, {values}
    }}"""


compiled = cache(xgpu.compile)


@pytest.fixture(params=["source", "simulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def call(request):
    def call(source, *arguments):
        if request.param == "source":
            return run(xgpu.parse(source), arguments).results
        chip = installed_chip().name if request.param == "cuda" else "sm_80"
        results = compiled(source, chip)(*arguments, device=request.param)
        return results if isinstance(results, tuple) else [results]

    return call


def numbers(shape, dtype=np.int32):
    return RANDOM.integers(-9, 10, shape).astype(dtype)


def assert_equal(actual, expected):
    for pair in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize(
    ("shape", "dim", "calls"),
    [
        ("3x20", 1, [(3, 20)]),
        ("161x2", 0, [(161, 2)]),
        pytest.param("2x?", 1, [(2, 1), (2, 32), (2, 33), (2, 2100)], marks=pytest.mark.slow),
    ],
)
def test_running_sums(call, shape, dim, calls):
    for x in map(numbers, calls):
        sums = x.cumsum(dim, np.int32)
        assert_equal(call(scan(shape, dim), x, x.sum(dim, np.int32)), [sums, sums.take(-1, dim)])


def test_a_scan_that_is_not_inclusive_starts_from_the_accumulator(call):
    x, start = numbers((2, 9), np.float32), np.float32([-20, 3])
    x[0, 6] = np.nan
    maxima = np.maximum.accumulate(np.c_[start, x[:, :-1]], 1)
    assert_equal(
        call(scan("2x9", 1, "f32", "maximumf", "false"), x, start), [maxima, maxima[:, -1]]
    )


def test_a_sum_in_half_precision_is_rounded_once():
    x = np.float16([[2048] + [1] * 8])
    sums, _ = compiled(scan("1x9", 1, "f16", "addf"), "sm_80")(x, x[0, :1])
    assert_equal(sums, x.cumsum(1, np.float32).astype(np.float16))


@pytest.mark.slow
def test_one_long_row_is_spread_over_the_grid():
    launches = compiled(scan("1x100000", 1), "sm_80").launches()
    assert max(each.grid[0] for each in launches) > 1000
    assert len(launches) < 8


@pytest.mark.parametrize(
    ("combine", "unique", "rows", "reference"),
    [
        ("addf", "false", [4, 0, 4, 4], np.add.at),
        ("maximumf", "false", [1, 1, 3], np.maximum.at),
        ("mulf", "true", [2, 0], np.multiply.at),
        (None, "false", [3, 1], np.ndarray.__setitem__),
    ],
)
def test_scatters(call, combine, unique, rows, reference):
    x, updates = numbers((5, 3), np.float32), numbers((len(rows), 3), np.float32)
    before, expected = x.copy(), x.copy()
    reference(expected, rows, updates)
    results = call(scatter(combine, unique), x, np.int64(rows)[:, None], updates)
    assert_equal([*results, x], [expected, before])


@pytest.mark.parametrize("row", [-1, 5])
def test_a_scatter_out_of_bounds_is_caught(row):
    x = numbers((5, 3), np.float32)
    with pytest.raises(Exception, match="out of bounds"):
        compiled(scatter("addf"), "sm_80")(x, np.int64([[row]]), x[:1])


@pytest.mark.parametrize(
    ("shape", "predicate", "lengths"), [("2x13", "oge", [13]), ("2x?", "olt", [1, 8, 21])]
)
def test_sorts_are_stable(call, shape, predicate, lengths):
    for length in lengths:
        x, places = numbers((2, length), np.float32) // 3, np.indices((2, length), np.int32)[1]
        order = np.argsort(-x if predicate == "oge" else x, 1, kind="stable").astype(np.int32)
        expected = [np.take_along_axis(x, order, 1), order]
        assert_equal(call(sort(shape, predicate), x, places), expected)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (scan("2x3", 1, combine="subi"), "must be one associative"),
        (scatter("mulf"), "its indices may repeat"),
        (scan("2x3", 1).replace("dimension(1)", "dimension(2)"), "incorrect dimension"),
        (scan("2x3", 1).replace("dimension(1)", "dimension(0)"), "accumulator to be a"),
        (scatter(None).replace("i64: 0", "i64: 1"), "to cover the original's rank"),
        (sort("2x3", "olt").replace(", %d: i32", ""), "expected the body to take"),
    ],
    ids=lambda x: "" if "func" in x else x,
)
def test_errors(source, message):
    with pytest.raises(xgpu.LocatedError, match=message):
        xgpu.compile(source, "sm_80")


@pytest.mark.parametrize("source", [scan("2x3", 1), scatter("addf"), sort("2x3", "olt")], ids=len)
def test_what_is_printed_is_read_again(source):
    text = xgpu.to_mlir(xgpu.parse(source))
    assert xgpu.to_mlir(xgpu.parse(text)) == text
    assert '"tm_tensor' not in text
