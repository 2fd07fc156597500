"""What `Congruences` proves of an address holds, and it assumes only the callers' promise."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xgpu
from xgpu.analysis.congruence import Congruences
from xgpu.analysis.value_flow import ValueFlow
from xgpu.simulator import run

FLAT, MOVED = "memref<256xf16>", "memref<64xf16, strided<[1], offset: ?>>"
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 4, 8, 32))


def alignment(text):
    """In bytes, up to 32, of the element that the only `memref.load` reads."""
    module = xgpu.parse(text, ctx=xgpu.context(allow_unregistered=True))
    (load,) = (op for op in module.walk() if op.name == "memref.load")
    address = Congruences(ValueFlow(module)).of_address(load.memref, load.indices)
    return max(size for size in (1, 2, 4, 8, 16, 32) if address.is_multiple_of(size))


def function(body, others=""):
    parameters = f"%x: {FLAT}, %moved: {MOVED}, %pool: memref<1024xi8>, %n: index"
    return f"func.func @f({parameters}) {{ {CONSTANTS} {body} return }} {others}"


def read(index="%i", buffer="%x", type=FLAT):
    return f" %v = memref.load {buffer}[{index}] : {type} "


def helper(visibility):
    return f"func.func {visibility} @g(%x: {FLAT}, %i: index) {{ {read()} return }}"


CALL = f"func.call @g(%x, %c8) : ({FLAT}, index) -> ()"
VIEW = f"%y = memref.view %pool[%c4][] : memref<1024xi8> to {FLAT}"
UNKNOWN = f'%y = "other.op"() : () -> {FLAT}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (function(read("%c0")), 32),
        (function(read("%n")), 2),
        (function(read("%c0", "%moved", MOVED)), 2),
        (function(VIEW + read("%c0", "%y")), 4),
        (function(VIEW + read("%c2", "%y")), 8),
        (function(UNKNOWN + read("%c0", "%y")), 1),
        (
            function(f"{UNKNOWN} %z = memref.assume_alignment %y, 16 : {FLAT}" + read("%c0", "%z")),
            16,
        ),
        (function(f"%y = memref.alloca() {{alignment = 8}} : {FLAT}" + read("%c0", "%y")), 8),
        (
            function(
                "%y = memref.alloc(%n) : memref<4x?x4xf16>"
                + read("%c1, %n, %c0", "%y", "memref<4x?x4xf16>")
            ),
            8,
        ),
        (
            function(
                "%t = gpu.thread_id x %i = affine.apply affine_map<(t) -> (t floordiv 32 * 8)>(%t)"
                + read()
            ),
            16,
        ),
        (function(CALL, helper("private")), 16),
        (function(CALL, helper("")), 2),
        (function(f"{VIEW} {CALL.replace('%x', '%y')}", helper("private")), 4),
        (function(f"{CALL} %g = func.constant @g : ({FLAT}, index) -> ()", helper("private")), 1),
    ],
    ids=range(14),
)
def test_only_what_is_proved_counts(text, expected):
    assert alignment(text) == expected


@pytest.mark.parametrize(
    ("buffer", "index", "expected"), [("%x", "%c8", 16), ("%y", "%c8", 4), ("%x", "%n", 2)]
)
def test_a_kernel_gets_what_its_launches_pass(buffer, index, expected):
    launch = f"""{VIEW} gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1)
        args({buffer} : {FLAT}, {index} : index)"""
    kernel = (
        f"gpu.module @m {{ gpu.func @k(%x: {FLAT}, %i: index) kernel {{ {read()} gpu.return }} }}"
    )
    text = f"module attributes {{gpu.container_module}} {{ {function(launch, kernel)} }}"
    assert alignment(text) == expected


def test_a_proof_has_no_greatest_length():
    steps = "".join(f"%i{n + 1} = arith.addi %i{n}, %c8 : index\n" for n in range(501))
    assert alignment(function(f"%i0 = arith.muli %n, %c32 : index {steps}" + read("%i501"))) == 16


OPS = ["addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxui"]
BY_CONSTANT = [
    "divsi",
    "divui",
    "floordivsi",
    "ceildivsi",
    "remsi",
    "remui",
    "shli",
    "shrsi",
    "shrui",
]


@given(
    st.lists(
        st.tuples(st.sampled_from(OPS + BY_CONSTANT), st.integers(0, 9), st.integers(2, 7)),
        min_size=6,
        max_size=10,
    ),
    st.integers(-128, 127),
    st.integers(-128, 127),
)
def test_arithmetic_that_wraps(steps, argument, constant):
    lines = [f"%k{n} = arith.constant {n} : i8" for n in range(2, 8)]
    lines += [f"%v0 = arith.constant {constant} : i8", "%v1 = arith.muli %x, %k4 : i8"]
    for number, (name, a, b) in enumerate(steps, 2):
        second = f"%k{b}" if name in BY_CONSTANT else f"%v{b % number}"
        lines.append(f"%v{number} = arith.{name} %v{a % number}, {second} : i8")
    names, types = zip(*((f"%v{n}", "i8") for n in range(len(steps) + 2)), strict=True)
    end = f"return {', '.join(names)} : {', '.join(types)}"
    module = xgpu.parse(
        f"func.func @f(%x: i8) -> ({', '.join(types)}) {{ {' '.join(lines)} {end} }}"
    )
    congruences, (*_, returned) = Congruences(ValueFlow(module)), module.walk()
    for value, number in zip(returned.operands, run(module, [argument]).results, strict=True):
        known = congruences.of(value)
        assert (int(number) - known.offset) % known.modulus == 0


def test_the_simulator_gives_a_buffer_an_address_that_its_views_move():
    def address(name, buffer, type):
        return f"{name} = memref.extract_aligned_pointer_as_index {buffer} : {type} -> index"

    module = xgpu.parse(f"""func.func @f() -> (index, index, index) {{ {CONSTANTS}
        %pool = memref.alloc() : memref<1024xi8> %x = memref.alloc() : {FLAT} {VIEW}
        {address("%a", "%pool", "memref<1024xi8>")}
        {address("%b", "%y", FLAT)} {address("%c", "%x", FLAT)}
        return %a, %b, %c : index, index, index }}""")
    pool, view, other = run(module).results
    assert (pool % 32, view - pool) == (0, 4)
    assert abs(other - pool) >= 1024
