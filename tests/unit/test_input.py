"""Files as people bring them: each gives the module of the clean file, or a short error."""

import random
import re
import subprocess

import pytest
from parsing import error_of, load
from xdsl.dialects.builtin import FileLineColLoc

import xgpu
from xgpu.conversions.gpu_to_nvvm import GPULowerToNVVMPipeline
from xgpu.conversions.lower_affine import LowerAffinePass
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.limits import MAX_FILE_SIZE, MAX_NESTING, MAX_OPS
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.positions import locate, span_of
from xgpu.xdsl_extras.printer import to_mlir
from xgpu.xdsl_extras.scoped import deep_recursion
from xgpu.xdsl_extras.verification.verifier import verify

BITS = ", ".join("true" if i % 3 else "false" for i in range(130))
CLEAN = f"""\
#map = affine_map<(d0) -> (d0 * 2)>
func.func private @"größe"(i32) -> i32
func.func @f(%m: memref<8xf32>, %n: index, %c: i1, %x: i32) -> f32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %low = arith.constant dense<0xFF800000> : vector<4xf32>
  %bits = arith.constant dense<[{BITS}]> : vector<130xi1>
  %ramp = arith.constant dense<{list(range(-60, 60))}> : vector<120xi16>
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (f32) {{
    %j = affine.apply #map(%i)
    %v = memref.load %m[%j] : memref<8xf32>
    %y = func.call @"größe"(%x) : (i32) -> i32
    %next = arith.addf %acc, %v : f32
    scf.yield %next : f32
  }}
  linalg.map ins(%m : memref<8xf32>) outs(%m : memref<8xf32>) (%in: f32, %init: f32) {{
    linalg.yield %sum : f32
  }}
  cf.cond_br %c, ^done(%sum : f32), ^done(%zero : f32)
^done(%r: f32):
  return %r : f32
}}
"""
SCRIPT = "transform.named_sequence @main(%%a: !transform.any_op) {\n%s\n}"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        ("// a comment\n" + CLEAN).replace("\n", "\r").encode(),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.encode("utf-8-sig"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", " // größer → ✓\n").encode(),
        CLEAN.rstrip() + " // no final newline",
    ],
    ids=["crlf", "cr", "tabs", "bom", "bom-in-str", "comments", "unfinished-line"],
)
def test_ways_of_saving(saved):
    assert to_mlir(load(saved)) == to_mlir(load(CLEAN))


@pytest.mark.requires("mlir-opt-22")
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--mlir-print-op-generic",
        "--mlir-print-debuginfo",
        "--mlir-print-debuginfo --mlir-print-op-generic",
        "--mlir-print-debuginfo --mlir-print-local-scope",
        "--mlir-print-value-users --mlir-print-unique-ssa-ids",
        "--mlir-print-elementsattrs-with-hex-if-larger=0",
        "--mlir-print-elementsattrs-with-hex-if-larger=-1",
        "--mlir-use-nameloc-as-prefix --mlir-print-assume-verified",
    ],
)
def test_print_modes_of_mlir_opt(flags):
    printed = subprocess.check_output(["mlir-opt-22", *flags.split()], input=CLEAN.encode())
    assert to_mlir(load(printed)) == to_mlir(load(CLEAN))


@pytest.mark.parametrize("source", [b"", b"\xef\xbb\xbf", "\n// nothing\n", "#a = 1 : i32"])
def test_empty_file_is_an_empty_module(source):
    assert not (module := load(source)).ops
    assert str(locate(span_of(module))).startswith("k.mlir:")


def test_location_aliases_may_follow_their_uses():
    module = load("""
        // #late = loc("comment":9:9)
        func.func private @f() loc(#late)
        func.func private @g() loc(fused<"x">[#late, "a":1, callsite("n"(#late) at "b":1:2 to :5)])
        #file = loc("real.py":3:4 to 5:6)
        #late = loc(#file)
    """)
    location = module.ops.first.location
    assert isinstance(location, FileLineColLoc)
    assert str(location) == 'loc("real.py":3:4)'


LOCATED = """\
#a = loc("a.py":1:2)
func.func @f(%i: index loc("i")) -> index {
  %0 = affine.apply affine_map<(d0) -> (d0 + 1)>(%i) loc(fused[#a, "n"(#a)])
  %1 = arith.addi %0, %0 {from = #a} : index
  scf.while : () -> () { %no = arith.constant false scf.condition(%no) } do { scf.yield }
  return %1 : index loc(unknown)
}
"""


@pytest.mark.parametrize("generic", [False, True])
def test_locations_are_printed_and_read_back(generic):
    text = to_mlir(load(LOCATED), generic=generic, debuginfo=True)
    assert '%arg0: index loc("i")' in text
    assert ' loc(fused["a.py":1:2, "n"("a.py":1:2)])\n' in text
    assert re.search(r'{from = loc\("a.py":1:2\)} .* loc\("k.mlir":4:8\)\n', text)
    assert re.search(r"return.* loc\(unknown\)\n", text)
    assert to_mlir(load(text), generic=generic, debuginfo=True) == text


def test_a_pass_hands_locations_on():
    module = load(LOCATED)
    LowerAffinePass().apply(xgpu.context(), module)
    assert re.search(r"arith.addi %arg0, %c1 : index loc\(fused", to_mlir(module, debuginfo=True))


def test_positions_point_at_the_name_of_the_op():
    module = load("\r\n\t%a = arith.constant 1 : i32\r\n", line_offset=10)
    assert str(locate(span_of(module.ops.first))) == "k.mlir:12:7"


def test_a_clone_keeps_its_positions():
    copy = load("\n%a = arith.constant 1 : i32").clone()
    assert str(locate(span_of(copy.ops.first))) == "k.mlir:2:6"


def test_an_error_shows_its_line_and_a_caret():
    assert error_of("\n\t%a = arith.constant 1 : i32 ?\r\n") == (
        "k.mlir:2:30: error: expected an operation or an alias definition\n"
        "\t%a = arith.constant 1 : i32 ?\n"
        "\t                            ^"
    )


def test_a_long_line_is_cut():
    assert len(error_of("#a = [" + "1, " * 5000 + "?" + ", 1" * 5000 + "]")) < 1000


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "func @f() { return }",
            "1:1: error: 'func' is a spelling from older MLIR; write 'func.func'",
        ),
        ("func.func @f() {\n%0 = constant 0 : index", "2:6: error: 'constant' is a spelling"),
        ("%0 = addf %a, %b : f32", "write 'arith.addf'"),
        ('"std.alloc"() : () -> ()', "write 'memref.alloc'"),
        ("vector.extractelement %v[]", "write 'vector.extract'"),
        ("%0, %1 = gpu.shuffle %a, %b, %c xor : f32", "older MLIR; write it as in 'gpu.shuffle x"),
        ("%0 = vector.extract %v[0] : vector<4xf32>\n", "write it as in 'vector.extract %v[0] : f"),
        ('%0 = vector.reduction "add", %v', "write it as in 'vector.reduction <add>"),
        ("func.func @f(memref<4xf32, offset: 0, strides: [1]>)", "as in 'memref<4xf32, strided<"),
        ("func.func @f(!llvm.ptr<f32>)", "write it as in '!llvm.ptr'"),
        ("func.func @f(!llvm.i32)", "write it as in 'llvm.add %a, %b : i32'"),
        ('"gpu.thread_id"() {dimension = "x"} : () -> index', "older MLIR; write #gpu<dim x>"),
        ("%0 = bufferization.to_memref %t", "write 'bufferization.to_buffer'"),
        ("%0 = bufferization.to_tensor %m : memref<4xf32>\n", "memref<4xf32> to tensor<4xf32>'"),
        ("loop.for %i", "write 'scf.for'"),
        ("%0 = arith.adddf %a", "1:6: error: custom op 'arith.adddf' is unknown (did you mean"),
        ('"new.op"() : () -> ()', "'new.op'; to keep an op that xgpu lacks, pass --allow-unreg"),
        (b"ML\xefR\x0dMLIR22", "1:1: error: xgpu reads text, not MLIR bytecode; convert it"),
        ("// a\n// é".encode("latin-1"), "2:4: error: the input is not UTF-8 text"),
        ("module {}".encode("utf-16"), "1:1: error: the input is not UTF-8 text"),
        ("\x1b[1mmodule {}", "1:1: error: the input holds a terminal's colour codes"),
        ("scf.if %x { %x = arith.constant true }", "1:1: error: operand #0 does not dominate"),
        (
            "func.func @f() { return %x : i1 }\nfunc.func @g(%x: i1) { return }",
            "1:25: error: use of undeclared SSA value name '%x'",
        ),
        ("func.func @f() { cf.br ^a\n^a: return\n^a: return }", "3:1: error: re-declaration"),
        ("?", "1:1: error: expected an operation"),
        ("module {", "1:9: error: expected an operation, a block or '}'"),
        ("!a = vector<²xf32>", "1:13: error: Unexpected character: ²"),
        ("scf.for %i = %i to %i step %i {}", "1:9: error: region entry argument '%i' is already"),
        ("\0", "1:1: error: Unexpected character"),
        ('#a = "' + "x" * 100, "1:6: error: string literal is not closed"),
        ("func.func @f() {\n  return %no : i32\n}", "2:10: error: use of undeclared SSA value"),
        ("#a = 300 : i8", "1:6: error: Integer value 300 is out of range"),
        ("#a = dense<300> : vector<2xi8>", "Integer value 300 is out of range"),
        ("!a = i99999999999", "1:6: error: integer bitwidth is limited"),
        ("module {} loc(#a)\n#a = loc(#a)", "2:12: error: undefined symbol alias '#a'"),
        ("!a = !new.type", "'new.type' is unknown; to keep it, pass --allow-unregistered-dialect"),
        (SCRIPT % "transform.cast %a", "reads 'transform.cast' in generic form only; print it"),
        (SCRIPT % "transform.apply_patterns to %a", "\nk.mlir:1:1: note: xDSL has only a few"),
        ("#a = 1.0e400 : f128", "1:6: error: xDSL holds an f128 as an f64"),
        ("#a = dense<1> : vector<2xi128>", "1:6: error: xDSL cannot hold the bits of a type"),
        ("#a = [1, 2]\nfunc.func private @f(1)", "2:22: error: "),
        ("#a = array<i8: 1>\nfunc.func private @f(array<i8: 1>)", "2:22: error: "),
        (
            "\u00a0module {}",
            "1:1: error: Unexpected character, which is invisible: U+00A0 NO-BREAK",
        ),
        ("import xgpu", "'import' is unknown; an op's name starts with its dialect"),
        ("%a:2 = arith.constant 1 : i32", "1:1: error: Operation has 1 results"),
    ],
)
def test_errors_name_the_place_and_the_cause(source, expected):
    assert expected in error_of(source)


def nested_loops(depth):
    loops = "".join(f"scf.for %i{i} = %n to %n step %n {{\n" for i in range(depth))
    return f"func.func @f(%n: index) {{\n{loops}{'}' * depth}\nreturn\n}}"


@deep_recursion
def test_the_deepest_nesting_survives_printing_and_cloning():
    depth = MAX_NESTING - 6
    module = load(nested_loops(depth)).clone()
    module.verify()
    for text in str(module), to_mlir(module), to_mlir(module, generic=True):
        assert sum(op.name == "scf.for" for op in load(text).walk()) == depth


@pytest.mark.parametrize(
    "source",
    [
        nested_loops(5000),
        "#a = " + "[" * 50000,
        "!a = " + "tuple<" * 50000,
        "#a = dense<" + "[" * 50000 + "> : tensor<1xi8>",
        "#a = affine_map<(d0) -> (" + "(" * 50000,
        "#a = loc(" + '"n"(' * 50000,
        "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(1000)),
        "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(60)),
        "!a = tensor<" + "1x" * 50000 + "f32>",
        " " * (MAX_FILE_SIZE + 1),
        "gpu.barrier\n" * (MAX_OPS + 1),
    ],
    ids=[
        "regions",
        "arrays",
        "types",
        "dense",
        "affine",
        "loc",
        "chain",
        "doubling",
        "rank",
        "size",
        "ops",
    ],
)
def test_input_past_a_limit_is_refused(source):
    assert "limit" in error_of(source).splitlines()[0]


def test_ops_on_one_line_count_too(monkeypatch):
    monkeypatch.setattr("xgpu.xdsl_extras.parser.operations.MAX_OPS", 3)
    assert len(load("module {} " * 3).ops) == 3
    assert "1:31: error: the input has more ops than the limit" in error_of("module {} " * 4)


@pytest.mark.slow
def test_mutated_input_gives_a_module_or_a_located_error():
    ctx, rng = xgpu.context(), random.Random(0)
    tokens = re.findall(r'[%^#@]?(?:[\w.]+|"\w+")|->|\S', re.sub(r".*%(bits|ramp).*", "", CLEAN))
    errors = []
    for _ in range(400):
        mutant = list(tokens)
        at = rng.randrange(len(mutant))
        mutant[at : at + rng.randrange(3)] = rng.sample(tokens, rng.randrange(2))
        try:
            verify(parse_module(ctx, " ".join(mutant), "k.mlir"))
        except LocatedError as error:
            errors.append(str(error))
    assert 200 < len(errors) < 400
    assert [error for error in errors if not re.match(r"k\.mlir:1:\d+: error: \S", error)] == []


def test_a_resource_keeps_its_data_in_a_second_parse():
    for data in "0x0400000001000000", "0x0400000002000000":
        ctx = xgpu.context()
        source = f"""%c = arith.constant dense_resource<blob> : tensor<1xi32>
        {{-# dialect_resources: {{ builtin: {{ blob: "{data}" }} }} #-}}"""
        assert data in to_mlir(parse_module(ctx, source), ctx=ctx)


@pytest.mark.requires("mlir-opt-22")
def test_mlir_reads_subscripts_that_are_results_of_one_op():
    source = """func.func @f(%m: memref<4x4xf32>, %n: index) {
      affine.for %k loc("k.py":1:1) = 0 to 16 {
        %i, %j = affine.delinearize_index %n into (4, 4) : index, index
        %x = affine.load %m[%j, %i] : memref<4x4xf32>
      }
      return
    }"""
    read = [
        subprocess.check_output(["mlir-opt-22"], input=text, text=True)
        for text in (source, to_mlir(load(source)))
    ]
    assert read[0] == read[1]


@pytest.mark.parametrize(
    ("opening", "core", "closing"),
    [("{a = ", "1", "}"), ("!llvm.array<1 x ", "i8", ">"), ("tuple<", "i8", ">")],
)
def test_each_level_of_an_attribute_counts_once(opening, core, closing):
    depth = MAX_NESTING - 6
    module = load(f"module attributes {{a = {opening * depth}{core}{closing * depth}}} {{}}")
    assert to_mlir(load(to_mlir(module))).count(opening.removeprefix("!llvm.")) >= depth


def test_a_symbol_is_found_past_an_unregistered_op():
    source = """func.func private @f()
    "my.op"() ({ func.call @%s() : () -> ()  "my.end"() : () -> () }, {}) : () -> ()"""
    ctx = xgpu.context(allow_unregistered=True)
    xgpu.parse(source % "f", ctx=ctx)
    with pytest.raises(LocatedError, match="'g' does not reference a valid function"):
        xgpu.parse(source % "g", ctx=ctx)


def test_a_global_may_hold_a_resource():
    source = """gpu.module @kernels {
      memref.global "private" constant @w : memref<1xi8> = dense_resource<bias>
      gpu.func @k() kernel {
        %w = memref.get_global @w : memref<1xi8>
        gpu.return
      }
    }
    {-# dialect_resources: { builtin: { bias: "0x0100000007" } } #-}"""
    ctx = xgpu.context()
    module = xgpu.parse(source, ctx=ctx)
    for generic in False, True:
        text = to_mlir(xgpu.parse(to_mlir(module, generic=generic, ctx=ctx), ctx=ctx), ctx=ctx)
        assert re.search(r'memref<1xi8> = dense_resource<(\w+)>.*\1: "0x0100000007"', text, re.S)
    GPULowerToNVVMPipeline().apply(ctx, module)
    assert "dense<7> : tensor<1xi8>" in to_mlir(module)


def test_a_wide_op_may_use_values_from_further_down():
    names = [f"%v{n}" for n in range(100)]
    text = f'"test.op"({", ".join(names)}) : ({", ".join(["i1"] * 100)}) -> ()\n'
    text += "".join(f'{name} = "test.op"() : () -> i1\n' for name in reversed(names))
    user, *definitions = xgpu.parse(text).ops
    assert list(user.operands) == [op.results[0] for op in reversed(definitions)]
    assert [value.get_unique_use().index for value in user.operands] == list(range(100))


def test_too_many_regions_are_refused(monkeypatch):
    monkeypatch.setattr("xgpu.xdsl_extras.parser.operations.MAX_REGIONS", 2)
    xgpu.parse('"test.op"() ({}, {}) : () -> ()')
    with pytest.raises(xgpu.LocatedError, match=r"1:22: error: .* more regions than the limit"):
        xgpu.parse('"test.op"() ({}, {}, {}) : () -> ()')
