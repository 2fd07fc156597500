"""Atomics keep their ordering and their subnormals on the way to assembly."""

import re

import numpy as np
import pytest
from kernel_programs import SHARED, assembled, assembles, lowered, module, pipeline
from on_device import DeviceModule

from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.ptx import to_ptx

pytest.importorskip("llvmlite")


def with_ordering(ordering, space=1):
    pointer = f"!llvm.ptr<{space}>"
    return module([f"""llvm.func @f(%p: {pointer}, %x: i32) -> i32 {{
      %old = llvm.atomicrmw add %p, %x {ordering} : {pointer}, i32
      llvm.return %old : i32
    }}"""])  # fmt: skip


@pytest.mark.parametrize(
    ("ordering", "space", "expected"),
    [
        ("monotonic", 1, "atom"),
        ("acquire", 1, "atom fence.acq_rel.gpu"),
        ("release", 1, "fence.acq_rel.gpu atom"),
        ("acq_rel", 3, "fence.acq_rel.cta atom fence.acq_rel.cta"),
        ("seq_cst", 0, "fence.sc.gpu atom fence.acq_rel.gpu"),
    ],
)
def test_fences_order_nvidias_atomics(ordering, space, expected):
    ptx = to_ptx(lowered(with_ordering(ordering, space), pipeline("sm_75")))
    assert re.findall(r"\t(atom|fence[\w.]+)", ptx) == expected.split()


def test_amds_atomics_write_back_before_and_invalidate_after():
    assembly = to_amdgcn(lowered(with_ordering("acq_rel"), pipeline("gfx942")))
    found = re.findall(r"\t(buffer_\w+|global_atomic)", assembly)
    assert found == ["buffer_wbl2", "global_atomic", "buffer_inv"]


def update(kind, type, space=""):
    data = f"memref<8x{type}{space}>"
    return f"""
      func.func @{kind}_{type}_{len(space)}(%data: {data}, %values: memref<8x{type}>) {{
        %i = gpu.thread_id x
        %x = memref.load %values[%i] : memref<8x{type}>
        %old = memref.atomic_rmw {kind} %x, %data[%i] : ({type}, {data}) -> {type}
        memref.store %old, %values[%i] : memref<8x{type}>
        return
      }}"""


@pytest.mark.slow
@assembles
@pytest.mark.parametrize("chip", ["sm_75", "sm_90", "gfx90a", "gfx1100"])
def test_each_kind_assembles(chip):
    forms = [(k, t) for k in ("addf", "maximumf", "minnumf") for t in ("bf16", "f16", "f32", "f64")]
    forms += [("assign", "bf16"), ("addi", "i8"), ("maxu", "i16"), ("xori", "i64")]
    functions = [update(*form, space) for form in forms for space in ("", f", {SHARED}")]
    assert len(assembled(lowered(module(functions), pipeline(chip)), chip)) == len(functions)


def test_only_a_small_term_takes_the_slow_sum():
    ptx = to_ptx(lowered(module([update("addf", "f32")]), pipeline("sm_80")))
    assert sorted(re.findall(r"\tatom\S*\.(add|cas)", ptx)) == ["add", "cas"]


@pytest.mark.gpu
def test_a_sum_keeps_subnormals():
    data = np.array([1e-40, 1e-40, 0, 1.5e-38, 1e-40, 1, -0.0, 1], np.float32)
    values = np.array([1e-40, 0, 1e-42, -1.4e-38, 1, 1e-40, -0.0, 2], np.float32)
    expected = (data + values).tobytes(), data.tobytes()
    DeviceModule(module([update("addf", "f32")])).call("addf_f32_0", data, values, block=(8, 1, 1))
    assert (data.tobytes(), values.tobytes()) == expected
