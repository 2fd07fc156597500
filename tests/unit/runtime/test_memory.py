"""The arena, constants, and the host's reads of the device's memory."""

import gc
from itertools import combinations

import ml_dtypes
import numpy as np
import pytest
from fake_cuda import array_at
from host_programs import DOUBLING, PROGRAMS, ROW, function, launch, numbers, with_axpy
from hypothesis import given
from hypothesis import strategies as st

import xgpu
from xgpu.host.arena import placed, room_for
from xgpu.host.plan import Address, Copy, Occupy, Storage, Vacate
from xgpu.runtime.cuda.launcher import installed_chip

DEVICES = ["simulator", pytest.param("cuda", marks=pytest.mark.gpu)]


def compiled(source, device="simulator"):
    return xgpu.compile(source, installed_chip().name if device == "cuda" else "sm_80")


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=30), st.randoms(use_true_random=False))
def test_temporaries_that_live_together_do_not_overlap(sizes, random):
    storages = [Storage("", size) for size in sizes]
    steps = [Copy(*(Address(x, 0) for x in random.choices(storages, k=2)), 0) for _ in sizes]
    result, size = placed(steps, set(storages))
    live = {}
    for step in result:
        if isinstance(step, Occupy):
            assert step.offset % 256 == 0
            live[step.storage] = (step.offset, step.offset + step.storage.size)
        elif isinstance(step, Vacate):
            assert live.pop(step.storage)[1] <= size
        else:
            assert {step.source.storage, step.target.storage} <= live.keys()
            assert all(x[1] <= y[0] for x, y in combinations(sorted(live.values()), 2))
    assert [step for step in result if isinstance(step, Copy)] == steps
    assert not live


def test_holes_are_joined_and_reused():
    a, b, c, both = (Storage("", size) for size in (256, 256, 1, 512))
    pairs = [(a, b), (c, c), (a, b), (both, c)]
    steps = [Copy(Address(x, 0), Address(y, 0), 0) for x, y in pairs]
    assert placed(steps, {a, b, c, both})[1] == 512 + room_for(1)


def test_a_call_makes_one_allocation_for_all_its_temporaries(fake):
    source, inputs = PROGRAMS["a chain of temporaries"]
    sizes = []
    fake.on_launch = lambda _: sizes.append(sorted(size for _, size, _ in fake.memory.values()))
    compiled(source)(*inputs, device="cuda")
    assert sizes == [[400, 400, 2 * 512]] * 6
    assert (fake.calls.count("cuMemAllocAsync"), fake.memory) == (3, {})


def test_the_simulator_keeps_the_temporaries_in_an_arena_apart():
    body = f"""%n = memref.dim %x, %c0 : {ROW}
      COPY(%old, %x)  AXPY(%a, %old, %x)
      %stale = memref.alloc(%n) : {ROW}  AXPY(%a, %stale, %x)"""
    x = numbers(3)
    compiled(with_axpy(f"(%x: {ROW}, %a: f32)", body))(x, 1)
    assert np.isnan(x).all()
    too_short = with_axpy(f"(%x: {ROW}, %a: f32)", body.replace("alloc(%n)", "alloc(%c2)"))
    with pytest.raises(xgpu.LocatedError, match="byte 8 of a buffer of 8 bytes"):
        compiled(too_short.replace("%a, %stale, %x", "%a, %x, %stale"))(x, 1)


def test_a_loop_that_reads_the_device_frees_what_it_no_longer_needs(fake):
    allocations = []

    def double(launch):
        array_at(launch.arguments[1], 3, "f4")[...] += array_at(launch.arguments[0], 3, "f4")
        allocations.append(len(fake.memory))

    fake.on_launch = double
    result, top = compiled(DOUBLING)(numbers(3), 2.0**20, device="cuda")
    np.testing.assert_array_equal(result, numbers(3) * (top + 1))
    assert (top, len(allocations), fake.memory) == (2**20, 21, {})
    assert max(allocations) == max(allocations[:3])


def test_a_call_that_reads_the_device_is_planned_anew_and_checked():
    source, (x, bounds) = PROGRAMS["a slice whose place and size are data"]
    kernel, out = compiled(source), np.zeros(2, np.float32)
    assert kernel(x, bounds).tolist() == [12, 16, 20]
    assert kernel(x, np.int32([0, 2]), out) is out
    assert out.tolist() == [2, 4]
    with pytest.raises(ValueError, match=r"result 0 has the shape \(3,\), but its array has \(2"):
        kernel(x, bounds, out)
    with pytest.raises(ValueError, match="it takes indices 6 to 8 of dimension 0, whose size is 7"):
        kernel(x, np.int32([6, 3]))
    with pytest.raises(ValueError, match="the launches depend on the contents of a buffer"):
        kernel.launches(x, bounds)


CONSTANTS = {
    "i1": ("dense<[true, false, true]>", np.array([1, 0, 1], bool)),
    "i4": ("dense_resource<nibbles>", np.int8([7, -1, -8])),
    "ui4": ("dense<[15, 1, 8]>", np.uint8([15, 1, 8])),
    "i64": ("dense<-81985529216486896>", np.int64([-81985529216486896] * 3)),
    "f16": ("dense<1.5>", np.float16([1.5] * 3)),
    "bf16": ("dense_resource<halves>", np.array([1, -2.5, 0], ml_dtypes.bfloat16)),
    "f8E4M3FN": ("dense<[1.0, -2.5, 448.0]>", np.array([1, -2.5, 448], ml_dtypes.float8_e4m3fn)),
}
BLOBS = """{-# dialect_resources: { builtin: {
  nibbles: "0x01000000070F08", halves: "0x02000000803F20C00000" } } #-}"""


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("element", CONSTANTS)
def test_a_constant_of_any_type_is_read_by_the_host_and_the_device(element, device):
    (value, expected), type = CONSTANTS[element], f"memref<3x{element}>"
    body = f"""%w = memref.get_global @w : {type}  {launch()}
      %last = memref.load %w[%c2] : {type}  return %w, %last : {type}, {element}"""
    source = f"memref.global constant @w : {type} = {value}\n"
    kernel = compiled(source + function(f"() -> ({type}, {element})", body) + BLOBS, device)
    for _ in range(2):
        whole, last = kernel(device=device)
        assert (whole.dtype, whole.tobytes()) == (expected.dtype, expected.tobytes())
        assert last == expected[2]


def weights(value):
    type = "memref<4096xi8>"
    copy = f"%x = memref.load %w[%i] : {type}  memref.store %x, %y[%i] : {type}"
    host = f"%w = memref.get_global @w : {type}\n{launch(copy, '%c3')}"
    return f"memref.global constant @w : {type} = {value}\n" + function(f"(%y: {type})", host)


def test_weights_are_uploaded_once_stay_out_of_the_ptx_and_go_with_their_kernel(fake):
    blob = f'{{-# dialect_resources: {{ builtin: {{ w: "0x01000000{"2A07" * 2048}" }} }} #-}}'
    kernel, y = compiled(weights("dense_resource<w>") + blob), np.zeros(4096, np.int8)
    for _ in range(3):
        kernel(y, device="cuda")
    ((memory, size, _),) = fake.memory.values()
    assert (fake.calls.count("cuMemAlloc"), size) == (1, 4096)
    assert b"\x2a\x07" * 2048 in memory.tobytes()
    assert len(kernel.assembly) < 2048
    assert "constants:     4096 bytes" in kernel.explanation
    del kernel
    gc.collect()
    assert fake.memory == {}


@pytest.mark.parametrize(("key", "cause"), [("__elided__", "was elided"), ("w", "is not in the")])
def test_weights_without_their_data_are_a_located_error(key, cause):
    with pytest.raises(xgpu.LocatedError, match=f"<input>:1:1: error: the data of .*{cause}"):
        compiled(weights(f"dense_resource<{key}>"))
