"""Indices and counters do not wrap in silence, and what LLVM would take long over is refused."""

import numpy as np
import pytest
from kernel_programs import lowered, module, pipeline
from on_device import ON_CPU_AND_GPU

from xgpu.simulator import run
from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.ptx import to_ptx
from xgpu.xdsl_extras.diagnostics import LocatedError

STRIDED = "memref<?x?xi8, strided<[?, ?], offset: ?>>"


def launch(type, numbers, passes):
    """Runs an empty kernel as any launcher could: with whatever extents it likes."""
    kernels = lowered(module([f"gpu.func @k(%a: {type}) kernel {{ gpu.return }}"]), passes)
    count = len(kernels.ops.first.body.block.first_op.function_type.inputs) - len(numbers)
    words = np.array(numbers).astype(np.int32)
    run(kernels, [*[np.zeros(1, np.int8)] * count, *words], block=(1, 1, 1))


BARE = pipeline("sm_80", " index-bitwidth=32 kernel-bare-ptr-calling-convention=true")
DESCRIPTORS = pipeline("gfx942", " index-bitwidth=32")
OP_FOR_OP = "convert-gpu-to-nvvm{index-bitwidth=32}"


@pytest.mark.parametrize(
    ("type", "passes", "fitting", "wrapping"),
    [
        ("memref<?x4096xi8>", BARE, [2**19 - 1], [2**19]),
        ("memref<?xi8>", BARE, [2**31 - 1], [2**31]),
        ("memref<?x?x?xi8>", BARE, [2**30, 2**30, 0], [2**30, 2**30, 2**4]),
        ("memref<?x8xi8, strided<[4096, 1]>>", BARE, [2**19], [2**19 + 1]),
        ("memref<?x?xi8>", DESCRIPTORS, [0, 2**15, 2**15, 2**15, 1], [0, 2**16, 2**16, 2**16, 1]),
        (STRIDED, DESCRIPTORS, [2**30, 2, 2, 2**29, 1], [2**30, 2, 2, 2**30, 1]),
        (STRIDED, OP_FOR_OP, [0, 2**30, 2**30, 0, 1], [0, 5, 1, -(2**30), 1]),
        (STRIDED, OP_FOR_OP, [0, 0, 9, 2**30, 2**30], [0, 1, 9, 2**30, 2**30]),
    ],
)
def test_short_indices_trap_on_a_buffer_that_they_cannot_address(type, passes, fitting, wrapping):
    launch(type, fitting, passes)
    with pytest.raises(LocatedError, match=r":2:1: .*'llvm.intr.trap' op is reached"):
        launch(type, wrapping, passes)


@pytest.mark.parametrize("type", ["memref<65536x32769xi8>", f"memref<{2**31}xi8, strided<[0]>>"])
def test_a_static_buffer_that_short_indices_cannot_address_is_refused(type):
    with pytest.raises(LocatedError, match=r":2:1: .*does not fit in an index of 32 bits"):
        launch(type, [], BARE)


def counting(name, type, loop="scf.for", step=None):
    """Counts the iterations of a loop whose bounds are in memory."""
    bounds = "\n".join(
        f"%w{i} = memref.load %bounds[%c{i}] : memref<4xi64>\n"
        f"%b{i} = arith.{'index_cast' if type == 'index' else 'trunci'} %w{i} : i64 to {type}"
        for i in range(3)
    )
    return f"""
      func.func @{name}(%bounds: memref<4xi64>) {{
        {" ".join(f"%c{i} = arith.constant {i} : index" for i in range(4))}
        %zero = arith.constant 0 : i64
        %one = arith.constant 1 : i64
        %step = arith.constant {step or 1} : {type}
        {bounds}
        %n = {loop} %i = %b0 to %b1 step {"%step" if step else "%b2"}
            iter_args(%count = %zero) -> i64 {"" if type == "index" else f": {type}"} {{
          %more = arith.addi %count, %one : i64
          scf.yield %more : i64
        }}
        memref.store %n, %bounds[%c3] : memref<4xi64>
        return
      }}"""


@pytest.mark.parametrize("target", ON_CPU_AND_GPU)
@pytest.mark.parametrize("bits", [32, 64])
def test_the_last_step_of_a_loop_does_not_wrap(target, bits):
    most = 2 ** (bits - 1) - 1
    functions = [counting("f", "index"), counting("i8", "i8", step=100)]
    functions += [counting("u8", "i8", "scf.for unsigned")]
    code = target(module(functions), index_bitwidth=bits)
    for name, bounds in [
        ("f", (most - 9, most, 4)),
        ("f", (-most - 1, most, most)),
        ("f", (-most - 1, -most, 5)),
        ("f", (most, -most, 2)),
        ("i8", (-120, 127, 100)),
        ("u8", (100, 255, 100)),
        ("u8", (0, 3, 100)),
    ]:
        code.call(name, array := np.array([*bounds, -1]))
        assert array[3] == len(range(*bounds))


def test_with_short_indices_a_tiled_loop_traps_instead():
    kernels = lowered(module([counting("f", "index", step=32)]), DESCRIPTORS)
    last = 2**31 - 32
    assert run(kernels, [np.array([last - 33, last, 0, 0])]).arguments[0][3] == 2
    with pytest.raises(LocatedError, match="trap"):
        run(kernels, [np.array([last - 33, last + 1, 0, 0])])


@pytest.mark.slow
@pytest.mark.parametrize(("chip", "emit"), [("sm_80", to_ptx), ("gfx942", to_amdgcn)])
@pytest.mark.parametrize("shape", ["16384", "128x128"])
def test_assembly_refuses_more_values_than_a_thread_can_hold(chip, emit, shape):
    data, vector = "memref<?x?xf32>", f"vector<{shape}xf32>"
    kernel = f"""gpu.func @k(%a: {data}, %b: {data}, %i: index) kernel {{
      %v = vector.load %a[%i, %i] : {data}, {vector}
      vector.store %v, %b[%i, %i] : {data}, {vector}
      gpu.return
    }}"""
    with pytest.raises(LocatedError, match=r":[34]:\d+: .*a thread holds 6\d{4} bytes"):
        emit(lowered(module([kernel]), pipeline(chip)))


def test_short_indices_trap_on_a_view_that_they_cannot_address():
    kernel = """gpu.func @k(%a: memref<i8>, %n: index) kernel {
      %v = memref.reinterpret_cast %a to offset: [0], sizes: [%n, 4096], strides: [4096, 1]
          : memref<i8> to memref<?x4096xi8>
      gpu.return
    }"""
    kernels, data = lowered(module([kernel]), BARE), np.zeros((), np.int8)
    run(kernels, [data, np.int32(2**19 - 1)], block=(1, 1, 1))
    with pytest.raises(LocatedError, match=r":3:\d+: .*trap"):
        run(kernels, [data, np.int32(2**19)], block=(1, 1, 1))
