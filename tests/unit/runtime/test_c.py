"""The file that `xgpu compile --emit c` writes. The simulator is the reference."""

import subprocess
from ctypes import byref, c_float, c_int32, c_int64, c_uint64
from itertools import count
from pathlib import Path

import c_programs
import numpy as np
import pytest
from c_programs import DRIVER, WARNINGS, CProgram, Failure, cc
from host_programs import DOUBLING, LOOP, PROGRAMS, function, launch, numbers
from kernel_sources import SCALED, operands, product
from scalar_forms import Form, forms

import xgpu
from xgpu import simulator
from xgpu.host import interpreter
from xgpu.host.arithmetic import SCALAR_OPS, evaluate
from xgpu.host.scalars import FLOAT_FORMATS, as_type, from_bytes, to_bytes
from xgpu.runtime import driver
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.targets.c import functions
from xgpu.tools.cli import main

pytestmark = pytest.mark.requires("cc")

EXAMPLES = Path(__file__).parents[3] / "examples"
ASSERTION_FAILED, INVALID_CALL, OUT_OF_HOST_MEMORY, CUDA_ERROR = range(1, 5)


@pytest.fixture(scope="module")
def on_stub(tmp_path_factory):
    stub = tmp_path_factory.mktemp("stub") / "driver.o"
    cc("-c", "-fPIC", Path(c_programs.__file__).with_name("stub_driver.c"), "-o", stub)
    return lambda source, *options: CProgram(
        source, tmp_path_factory.mktemp("c"), stub=stub, options=options
    )


def assert_as_simulated(program, source, inputs):
    expected = simulator.run(xgpu.parse(source), inputs, entry="main")
    np.testing.assert_equal(program(*inputs), (expected.arguments, expected.results))


def test_it_writes_every_op_that_the_host_runs():
    assert functions.HANDLERS.keys() == interpreter.HANDLERS.keys()


@pytest.mark.gpu
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_what_its_source_does(name, tmp_path):
    source, inputs = PROGRAMS[name]
    with driver.context(), CProgram(source, tmp_path, installed_chip().name) as program:
        assert_as_simulated(program, source, inputs)


@pytest.mark.gpu
def test_a_function_of_linalg_with_dynamic_sizes(tmp_path):
    with driver.context(), CProgram(SCALED, tmp_path, installed_chip().name) as program:
        for rows in (37, 0):
            a, b, _ = operands(rows, 16, 70)
            np.testing.assert_array_equal(program(a, 0.5, b)[1][0], product(a, b) / 2)


@pytest.mark.gpu
def test_the_example(tmp_path):
    source, model, binary = EXAMPLES / "two_kernels.mlir", tmp_path / "model.c", tmp_path / "run"
    options = ["--chip", installed_chip().name, "--emit", "c", "-o", str(model)]
    assert main(["compile", str(source), *options]) == 0
    cc(
        *WARNINGS,
        "-O2",
        f"-I{tmp_path}",
        source.with_suffix(".c"),
        model,
        DRIVER,
        "-lm",
        "-o",
        binary,
    )
    assert subprocess.check_output([binary], text=True) == "48 rows, ending in 0x6C00\n"
    done = subprocess.run([binary, "7"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        f"{source}:24:3: the rows must be a multiple of 16\n",
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["every view", "every kind of control flow"])
def test_the_hosts_own_work(on_stub, name):
    source, inputs = PROGRAMS[name]
    with on_stub(source, "-O2") as program:
        assert_as_simulated(program, source, inputs)


def test_temporaries_take_the_arena_that_python_plans(on_stub):
    source, inputs = PROGRAMS["a chain of temporaries"]
    with on_stub(source) as program:
        assert_as_simulated(program, source, inputs)
        x, out, size = program.upload(inputs[0]), program.upload(inputs[0]), c_int64(100)
        program.counter("allocations").value = 0
        program.run(x, size, c_float(1), byref(out), byref(size))
        assert [program.counter(x).value for x in ("allocations", "last_size")] == [1, 2 * 512]
        np.testing.assert_array_equal(program.download(out, 100, "f4"), 7 * inputs[0])


def test_whatever_fails_nothing_leaks_and_no_result_is_set(on_stub):
    constant = "memref.global constant @c : memref<2xi64> = dense<7>\n"
    program = on_stub(
        constant + DOUBLING.replace("%one =", "%c = memref.get_global @c : memref<2xi64> %one =")
    )
    x, codes = program.upload(numbers(3)), set()
    for calls in count(1):
        program.counter("calls_until_failure").value = calls
        result, size, top = c_uint64(), c_int64(), c_float()
        try:
            with program:
                program.run(x, c_int64(3), c_float(20), byref(result), byref(size), byref(top))
        except Failure as failure:
            codes.add((failure.code, failure.cuda))
            assert (program.counter("live").value, result.value, size.value, top.value) == (
                1,
                0,
                0,
                0,
            )
        else:
            break
    assert codes == {(OUT_OF_HOST_MEMORY, 0), (CUDA_ERROR, 2)}
    assert program.counter("calls_until_failure").value == 1
    program.counter("calls_until_failure").value = 0
    assert (program.download(result, 3, "f4").tolist(), top.value) == ([33, 66, 99], 32)
    assert program.counter("live").value == 1


def test_a_bad_call_is_refused_before_any_launch(on_stub):
    with on_stub(LOOP) as program:
        x = program.upload(numbers(8)).value
        for pointer, size, times, out, code, message in [
            (x, 4, -1, 0, ASSERTION_FAILED, r"<input>:\d+:\d+: the count is negative"),
            (x, -4, 1, 0, INVALID_CALL, "a size is negative"),
            (x, 2**62, 1, 0, INVALID_CALL, "larger than any GPU can address"),
            (x, 2**31, 1, 0, INVALID_CALL, "past the chip's limits"),
            (0, 4, 1, 0, INVALID_CALL, "a pointer is null"),
            (x, 2, 1, x + 16, INVALID_CALL, "the array for result0 does not have its size"),
            (x, 4, 1, x + 20, INVALID_CALL, "not aligned"),
            (x + 4, 4, 1, x + 16, INVALID_CALL, "overlaps another"),
        ]:
            results = [byref(c_int64(each)) for each in (out, 4, 0, 0, 0)]
            with pytest.raises(Failure, match=message) as caught:
                program.run(c_uint64(pointer), c_int64(size), c_float(1), c_int32(times), *results)
            assert (caught.value.code, program.counter("launches").value) == (code, 0)


def test_names_and_messages_stay_text(on_stub):
    text = r"*/ \22); ??/\0A\\ %s\C3\A91"
    source = function("(%is_fine: i1)", f'cf.assert %is_fine, "{text}"\n{launch()}', f'@"1{text}"')
    with on_stub(source) as program:
        assert program.library.f1_2A_2F_20_22_29_3B_20_3F_3F_2F_0A_5C_20_25s_C3_A91_run
        program(True)
        with pytest.raises(Failure) as caught:
            program(False)
    assert str(caught.value) == '<input>:3:1: */ "); ??/\n\\ %sé1'


def conversions():
    """To and from each kind of float, at the places where it rounds or overflows."""
    edges = [
        sign * 2.0**e * m
        for sign in (1, -1)
        for e in range(-26, 18)
        for m in (1, 1.0625, 1.875, 1.9375)
    ]
    for name in FLOAT_FORMATS.keys() - {"f64"}:
        inputs = [(x,) for x in (*edges, 0.0, -0.0, 3.4e38, 1e39, 1e-45, np.inf, np.nan)]
        yield Form("truncf", f"arith.truncf %x0 : f64 to {name}", ["f64"], [name], inputs)
        yield Form("extf", f"arith.extf %x0 : {name} to f64", [name], ["f64"], inputs)
        wide = [(x,) for x in (-(2**63), 2**60 + 2**36 + 1, 2**60 + 2**52 + 1, 0, -300)]
        for op in ("sitofp", "uitofp"):
            yield Form(op, f"arith.{op} %x0 : i64 to {name}", ["i64"], [name], wide)


@pytest.mark.slow
def test_its_arithmetic_is_that_of_python(on_stub):
    """One function has every op. It loads the operands, and stores the results, as their bytes."""
    all_forms, cases = [*forms(), *forms("i64", "f64"), *conversions()], []
    for number, form in enumerate(all_forms):
        lines = []
        for n, type in enumerate([*form.operands, *form.results]):
            at = f"%at{n} = arith.constant {8 * n} : index"
            lines.append(f"{at} %m{n} = memref.view %m[%at{n}][] : memref<40xi8> to memref<{type}>")
        lines += [f"%x{n} = memref.load %m{n}[] : memref<{x}>" for n, x in enumerate(form.operands)]
        results = list(enumerate(form.results, len(form.operands)))
        lines.append(f"{', '.join(f'%r{n}' for n, _ in results)} = {form.text}")
        lines += [f"gpu.memset %m{n}, %r{n} : memref<{type}>, {type}" for n, type in results]
        cases.append(f"case {number} {{ {' '.join(lines)} scf.yield }}\n")
    body = f"{launch()} scf.index_switch %form {''.join(cases)} default {{ scf.yield }}"
    source = function("(%form: index, %m: memref<40xi8>)", body)
    ops = [op for op in xgpu.parse(source).walk() if op.name in SCALAR_OPS]
    memory = np.zeros((5, 8), np.uint8)
    with on_stub(source) as program:
        for number, (form, op) in enumerate(zip(all_forms, ops, strict=True)):
            for inputs in form.inputs:
                inputs = list(map(as_type, inputs, op.operand_types))
                for slot, data in zip(
                    memory, map(to_bytes, inputs, op.operand_types), strict=False
                ):
                    slot[: len(data)] = list(data)
                program.run(c_int64(number), memory.ctypes)
                for n, (result, type) in enumerate(
                    zip(evaluate(op, inputs), op.result_types, strict=True)
                ):
                    data = memory[len(inputs) + n, : len(to_bytes(result, type))].tobytes()
                    assert str(from_bytes(data, type)) == str(result), (form.text, inputs)
