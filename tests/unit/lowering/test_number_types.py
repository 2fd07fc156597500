"""Half-precision floats and integers of odd widths compile for every chip, and are right."""

import re
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from host_jit import HostModule
from kernel_programs import SHARED, assembled, assembles, lowered, module, pipeline
from ml_dtypes import bfloat16
from on_device import ON_CPU_AND_GPU, DeviceModule
from xdsl.dialects import llvm
from xdsl.dialects.builtin import ModuleOp

from xgpu.hardware.chips import CHIPS
from xgpu.simulator import run, scalars
from xgpu.targets.device_code import DeviceCode
from xgpu.targets.ptx import to_ptx
from xgpu.targets.workarounds import with_workarounds
from xgpu.xdsl_extras.diagnostics import LocatedError

DTYPES = {"bf16": bfloat16, "f16": np.float16, "f32": np.float32, "f64": np.float64}
PRECISIONS = {"bf16": (8, -133), "f16": (11, -24), "f32": (24, -149), "f64": (53, -1074)}


def elementwise(name, ops, source, result, length=0, header="func.func"):
    """A function over four buffers. In `ops`, <T> is a T, or a vector if there is a length."""

    def of(element):
        return f"vector<{length}x{element}>" if length else element

    def access(kind, buffer, element):
        tail = f", {of(element)}" if length else ""
        return f"{'vector' if length else 'memref'}.{kind} {buffer}[%i] : memref<?x{element}>{tail}"

    is_kernel = header == "gpu.func"
    loads = "\n".join(f"%{x} = {access('load', f'%in_{x}', source)}" for x in "xyz")
    inputs = ", ".join(f"%in_{x}: memref<?x{source}>" for x in "xyz")
    body = re.sub(r"(?<!\w)<(\w+)>", lambda match: of(match[1]), ops)
    return f"""
      {header} @{name}({inputs}, %out: memref<?x{result}>) {"kernel" * is_kernel} {{
        %c0 = arith.constant 0 : index
        %step = arith.constant {length or 1} : index
        %n = memref.dim %out, %c0 : memref<?x{result}>
        scf.for %i = %c0 to %n step %step {{
          {loads}
          {body}
          {access("store %r,", "%out", result)}
        }}
        {"gpu." * is_kernel}return
      }}"""


def nearest(exact, type):
    """The reference: one rounding of a fraction, ties to even."""
    if exact == 0:
        return 0.0
    precision, lowest = PRECISIONS[type]
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent += abs(exact) >= Fraction(2) ** exponent
    unit = Fraction(2) ** max(exponent - precision, lowest)
    rounded = round(exact / unit) * unit
    return float(rounded) if abs(rounded) < 2**1024 else np.inf * (1 if exact > 0 else -1)


def fma_case(type, least=None):
    """Products that are ties, with addends too small for any wider type to see; and any others."""
    random, (precision, lowest) = np.random.default_rng(0), PRECISIONS[type]
    ties = 1 + (2 * random.integers(0, 16, 64) + 1) * 2.0 ** (1 - precision), np.full(64, 1.5)
    tiny = random.choice([-1, 0, 1], 64) * 2.0 ** random.integers(
        least or lowest, -precision - 2, 64
    )
    x, y = random.normal(size=(2, 192)) * 2.0 ** random.integers(
        lowest // 2, -lowest // 4, (2, 192)
    )
    z = x * y * random.choice([-1, 1e-3, 1, 1e3], 192)
    parts = zip((*ties, tiny), (x, y, np.clip(z, -(2.0 ** (-lowest // 2)), 2.0**15)), strict=True)
    inputs = [np.concatenate(pair).astype(DTYPES[type]) for pair in parts]
    rows = zip(*(map(Fraction, each.astype(np.float64)) for each in inputs), strict=True)
    exact = [a * b + c for a, b, c in rows]
    return f"%r = math.fma %x, %y, %z : <{type}>", type, type, inputs, exact


def narrowing_case(op, source):
    """Numbers beside a tie of bf16, by less than an f32 can tell."""
    bits = 62 if source == "i64" else 30
    ties = [(256 + odd) << bits - 8 for odd in range(1, 64, 2)]
    signs = (1,) if op == "uitofp" else (1, -1)
    numbers = [sign * (tie + off) for tie in ties for off in (-1, 0, 1) for sign in signs]
    numbers += [0, 1, 257, 2 ** (bits + 1) - (op != "uitofp")]
    x = np.array(numbers, object)
    x = x.astype(np.float64) if source == "f64" else (x % 2**64).astype(np.uint64)
    x = x if source == "f64" else x.astype(f"int{source[1:]}")
    ops = f"%r = arith.{op} %x : <{source}> to <bf16>"
    return ops, source, "bf16", [x] * 3, [*map(Fraction, numbers)]


ROUNDINGS = {
    **{f"fma_{type}": fma_case(type) for type in DTYPES},
    "fma_bf16_within_f64": fma_case("bf16", least=-50),
    **{f"{op}_{t}": narrowing_case(op, t) for op in ("sitofp", "uitofp") for t in ("i32", "i64")},
    "truncf": narrowing_case("truncf", "f64"),
}


def rounding_function(name, length=0):
    return elementwise(name, *ROUNDINGS[name][:3], length)


def assert_rounded_once(name, call):
    *_, type, inputs, exact = ROUNDINGS[name]
    expected = np.array([nearest(each, type) for each in exact]).astype(DTYPES[type])
    actual = call([*inputs, np.zeros_like(expected)])
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize("name", ROUNDINGS)
def test_the_simulator_rounds_once(name):
    source = lowered(module([rounding_function(name, 4)]))
    assert_rounded_once(name, lambda arrays: run(source, arrays).arguments[3])


def as_llvm_gets_it(functions, chip):
    kernels = lowered(module(functions), pipeline(chip))
    (given,) = with_workarounds(DeviceCode.of(kernels), CHIPS[chip].vendor, chip).modules
    return ModuleOp([given])


@pytest.mark.parametrize("name", [name for name in ROUNDINGS if "tofp" in name])
def test_an_integer_may_then_go_through_f32(name, monkeypatch):
    monkeypatch.setattr(scalars, "odd_f32", lambda x: x.astype(np.float32))
    given = as_llvm_gets_it([rounding_function(name, 2)], "gfx942")
    assert_rounded_once(name, lambda arrays: run(given, arrays).arguments[3])


@pytest.mark.parametrize("chip", ["sm_75", "gfx942"])
def test_a_chip_without_a_bf16_fma_gets_an_exact_one(chip):
    given = as_llvm_gets_it([rounding_function("fma_bf16", 2)], chip)
    assert "llvm.intr.fma" not in {op.name for op in given.walk()}
    assert_rounded_once("fma_bf16", lambda arrays: run(given, arrays).arguments[3])


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in ROUNDINGS if name != "fma_bf16"])
@pytest.mark.parametrize("length", [0, 2])
def test_a_gpu_rounds_once(name, length):
    """An emulator may compute `fma.rn.bf16` in f64, so the least addends are left out."""
    device = DeviceModule(module([rounding_function(name, length)]))
    assert_rounded_once(name, lambda arrays: device.call(name, *arrays) or arrays[3])


EXTREMES = ["maximumf", "minimumf", "maxnumf", "minnumf"]


def test_bf16_keeps_its_extremes_and_integers_on_amd():
    cases = [(f"%r = arith.{op} %x, %y : <bf16>", "bf16") for op in EXTREMES]
    cases += [("%a = math.absf %z : <bf16>\n%r = arith.fptoui %a : <bf16> to <i32>", "i32")]
    cases += [("%r = arith.fptosi %z : <bf16> to <i32>", "i32")]
    values = np.array([-np.inf, -1.5, -1e-40, 0, 3e38, np.nan], bfloat16)
    inputs = [np.repeat(values, 6), np.tile(values, 6), np.linspace(-300, 300, 36).astype(bfloat16)]
    for ops, result in cases:
        function = elementwise("f", ops, "bf16", result, 2)
        arrays = [*inputs, np.zeros(36, DTYPES.get(result, np.int32))]
        expected = run(lowered(module([function])), arrays).arguments[3]
        actual = run(as_llvm_gets_it([function], "gfx942"), arrays).arguments[3]
        np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


def float_ops(type, flags):
    """Pairs of ops and the element type of their result."""
    binary = [f"arith.{op}" for op in ("addf", "subf", "mulf", "divf", "remf", *EXTREMES)]
    unary = ["absf", "sqrt", "rsqrt", "round", "roundeven", "trunc", "floor", "ceil", "exp", "log"]
    yield from ((f"%r = {op} %x, %y {flags} : <{type}>", type) for op in (*binary, "math.copysign"))
    yield from ((f"%r = math.{op} %x {flags} : <{type}>", type) for op in unary)
    yield f"%r = arith.negf %x {flags} : <{type}>", type
    yield f"%r = math.fma %x, %y, %z {flags} : <{type}>", type
    yield f"%r = math.clampf %x to [%y, %z] {flags} : <{type}>", type
    yield f"%r = arith.cmpf ult, %x, %y {flags} : <{type}>", "i1"
    yield f"%r = math.isinf %x : <{type}>", "i1"
    for integer, sign in product(("i1", "i4", "i32", "i64"), "su"):
        there = f"%n{sign} = arith.fpto{sign}i %x : <{type}> to <{integer}>"
        back = f"%f = arith.{sign}itofp %n{sign} : <{integer}> to <{type}>"
        yield f"{there}\n{back}\n%r = arith.maximumf %f, %y {flags} : <{type}>", type


def float_kernels(types, flags, lengths):
    cases = [
        (t, n, *case) for t, n, f in product(types, lengths, flags) for case in float_ops(t, f)
    ]
    return [
        elementwise(f"k{number}", ops, type, result, length, "gpu.func")
        for number, (type, length, ops, result) in enumerate(cases)
    ]


@pytest.mark.slow
@assembles
@pytest.mark.parametrize("chip", ["sm_75", "gfx942"])
def test_every_bf16_op_compiles(chip):
    kernels = float_kernels(["bf16"], ["fastmath<nnan>"], [0])
    assert len(assembled(lowered(module(kernels), pipeline(chip)), chip)) == len(kernels)


@assembles
@pytest.mark.slow
@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100"])
def test_every_half_precision_op_compiles_on_vectors(chip):
    kernels = float_kernels(["bf16", "f16"], ["fastmath<fast>"], [3])
    assert len(assembled(lowered(module(kernels), pipeline(chip)), chip)) == len(kernels)


def odd_width_functions(number, type):
    """The type in parameters, results, and buffers of each kind."""
    shared, data = f"memref<2x{type}, {SHARED}>", f"memref<2x{type}>"
    return f"""
      memref.global @variable{number} : {data} = uninitialized
      func.func @identity{number}(%x: {type}) -> ({type}, {type}) {{
        return %x, %x : {type}, {type}
      }}
      gpu.func @k{number}(%x: {type}, %out: {data}) workgroup(%w: {shared}) kernel {{
        %zero = arith.constant 0 : index
        %i = gpu.thread_id x
        %y:2 = func.call @identity{number}(%x) : ({type}) -> ({type}, {type})
        %variable = memref.get_global @variable{number} : {data}
        %stack = memref.alloca() : {data}
        memref.store %y#1, %w[%zero] : {shared}
        memref.store %y#0, %stack[%i] : {data}
        gpu.barrier
        %z = memref.load %w[%zero] : {shared}
        memref.store %z, %variable[%i] : {data}
        memref.copy %stack, %out : {data} to {data}
        gpu.return
      }}"""


@assembles
@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_odd_widths_assemble(chip):
    types = ["i1", "i2", "i4", "ui4", "i12", "i24", "i48", "i65", "i128"]
    types += ["vector<3xi1>", "vector<8xi4>", "vector<2x3xi4>", "vector<2xi24>"]
    functions = [odd_width_functions(*each) for each in enumerate(types)]
    assert len(assembled(lowered(module(functions), pipeline(chip)), chip)) == 2 * len(types)


@pytest.mark.parametrize("target", ON_CPU_AND_GPU)
@pytest.mark.parametrize(("bits", "dtype"), [(4, np.int8), (12, np.int16), (48, np.int64)])
def test_odd_widths_lie_in_memory_as_numpy_holds_them(target, bits, dtype):
    ops = f"%q = arith.divui %x, %y : <i{bits}>\n%r = arith.subi %z, %q : <i{bits}>"
    code = target(module(elementwise(f"f{n}", ops, f"i{bits}", f"i{bits}", n) for n in (0, 3)))
    inputs = [[-2, 7, -1], [-3, 2, -1], [-1, 1, 5]]
    for length in (0, 3):
        code.call(f"f{length}", *(np.array(x, dtype) for x in inputs), out := np.zeros(3, dtype))
        assert list(out) == [-2, -2, 4]


@pytest.mark.parametrize("target", ON_CPU_AND_GPU)
@pytest.mark.parametrize(("bits", "dtype"), [(1, bool), (4, np.int8)])
def test_a_call_passes_and_returns_vectors_of_narrow_integers(target, bits, dtype):
    vector, buffer = f"vector<2x16xi{bits}>", f"memref<2x16xi{bits}>"
    text = f"""
      func.func private @swap(%x: {vector}, %y: {vector}) -> ({vector}, {vector}) {{
        return %y, %x : {vector}, {vector}
      }}
      func.func @f(%a: {buffer}, %b: {buffer}) {{
        %i = arith.constant 0 : index
        %x = vector.load %a[%i, %i] : {buffer}, {vector}
        %y = vector.load %b[%i, %i] : {buffer}, {vector}
        %r:2 = func.call @swap(%x, %y) : ({vector}, {vector}) -> ({vector}, {vector})
        vector.store %r#0, %a[%i, %i] : {buffer}, {vector}
        vector.store %r#1, %b[%i, %i] : {buffer}, {vector}
        return
      }}"""
    given = np.random.default_rng(0).integers(-1, 1 if bits == 1 else 8, (2, 2, 16)).astype(dtype)
    swapped = given.copy()
    target(module([text])).call("f", *swapped)
    np.testing.assert_array_equal(swapped, given[::-1])
    # LLVM inlines so small a function, and miscompiles packed vectors only where it does not.
    code = lowered(module([text]), pipeline("sm_80"))
    swap = next(op for op in code.walk() if isinstance(op, llvm.FuncOp))
    assert set(re.findall(r"vector<\w+>", str(swap.function_type))) == {"vector<16xi8>"}


def test_a_constant_of_odd_width_and_an_unsigned_one_keep_their_values():
    code = HostModule("""gpu.module @m {
      memref.global constant @signed : memref<2xi4> = dense<[-2, 7]>
      memref.global constant @unsigned : memref<2xui4> = dense<[14, 7]>
      func.func @f(%a: memref<2xi4>, %b: memref<2xui4>) {
        %i = arith.constant 0 : index
        %signed = memref.get_global @signed : memref<2xi4>
        memref.copy %signed, %a : memref<2xi4> to memref<2xi4>
        %unsigned = memref.get_global @unsigned : memref<2xui4>
        %row = vector.load %unsigned[%i] : memref<2xui4>, vector<2xui4>
        vector.store %row, %b[%i] : memref<2xui4>, vector<2xui4>
        return
      }
    }""")
    code.call("f", signed := np.zeros(2, np.int8), unsigned := np.zeros(2, np.uint8))
    assert [*signed, *unsigned] == [-2, 7, 14, 7]


@pytest.mark.parametrize(
    "symbol",
    [
        "llvm.func @k(%x: i4) attributes {nvvm.kernel} { llvm.return }",
        "llvm.func @f(%x: vector<4xi4>) { llvm.return }",
        "llvm.mlir.global internal @g() {addr_space = 3 : i32} : !llvm.array<2 x i4>",
    ],
)
def test_an_odd_width_in_the_llvm_dialect_is_refused(symbol):
    with pytest.raises(LocatedError, match=r":2:1: .*PTX cannot declare '.*i4.*'; use '.*i8"):
        to_ptx(lowered(module([symbol])), "sm_80")
