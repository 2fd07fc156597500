"""The expansions of `gpu-rewrite` give what the simulator gives for the original ops."""

from math import prod

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xgpu
from xgpu.dialects.gpu import AllReduceOperation, ShuffleMode, ShuffleOp
from xgpu.simulator import run
from xgpu.tools.pipeline import parse_pipeline
from xgpu.transforms.gpu_rewrite import GPURewritePass
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.verification.verifier import verify

DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
SUBGROUP_SIZES = st.sampled_from([32, 64])
BLOCKS = st.sampled_from([(1, 1, 1), (3, 1, 1), (33, 1, 1), (64, 2, 1), (5, 7, 3), (1000, 1, 1)])
SEEDS = st.integers(0, 2**16)


def kernel(element, length, block, body, known=False):
    """Each thread turns `%x`, its row of `%data`, into `%y`."""
    row = f"memref<{prod(block)}x{length or 1}x{element}>"
    type = f"vector<{length}x{element}>" if length else element
    dialect, suffix = ("vector", f", {type}") if length else ("memref", "")
    size = f"attributes {{known_block_size = array<i32: {str(block)[1:-1]}>}}" if known else ""
    return f"""
    !t = {type}
    gpu.module @device {{
      gpu.func @work(%data: {row}) kernel {size} {{
        %zero = arith.constant 0 : index
        %tx = gpu.thread_id x
        %ty = gpu.thread_id y
        %tz = gpu.thread_id z
        %id = affine.apply affine_map<(x, y, z) -> ((z * {block[1]} + y) * {block[0]} + x)>(%tx, %ty, %tz)
        %x = {dialect}.load %data[%id, %zero] : {row}{suffix}
        {body}
        {dialect}.store %y, %data[%id, %zero] : {row}{suffix}
        gpu.return
      }}
    }}"""  # noqa: E501


def random_data(element, shape, seed):
    """Floats are ±1 but for a few, so that sums and products are exact in any order."""
    rng, dtype = np.random.default_rng(seed), DTYPES[element]
    if "f" not in element:
        bits = rng.integers(-(2**63), 2**63, shape)
        return (bits & 1 if element == "i1" else bits).astype(dtype)
    values = rng.choice([-1.0, 1.0], shape)
    values.flat[rng.integers(values.size, size=3)] = [-3, 2, 5]
    return values.astype(dtype)


def rewrite_and_compare(text, data, block, lanes):
    ctx = xgpu.context()
    module = parse_module(ctx, text, "k.mlir")
    (expected,) = run(module, [data], block=block, subgroup_size=lanes).arguments
    GPURewritePass(subgroup_size=lanes, expand_subgroup_reduce=True, pack_shuffles=True).apply(
        ctx, module
    )
    verify(module)
    assert not [op for op in module.walk() if op.name.endswith("_reduce")]
    payloads = {str(op.value.type) for op in module.walk() if isinstance(op, ShuffleOp)}
    assert payloads <= {"i32", "f32"}
    (actual,) = run(module, [data], block=block, subgroup_size=lanes).arguments
    assert actual.tobytes() == expected.tobytes()


SUM = kernel("i32", 0, (128, 1, 1), "%y = gpu.all_reduce add %x {} : (!t) -> !t", known=True)


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_the_subgroup_size_is_the_targets(chip):
    module = xgpu.parse(SUM.replace("@device", f'@device [#rocdl.target<chip = "{chip}">]'))
    GPURewritePass().apply(xgpu.context(), module)
    (sums,) = run(module, [np.arange(128, dtype=np.int32)[:, None]]).arguments
    assert (sums == sum(range(128))).all()


LAUNCHED_SUM = """func.func @f(%n: index, %x: i32) {
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
             threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    %y = gpu.subgroup_reduce add %x : (i32) -> i32
    gpu.terminator
  }
  return
}"""


def after(pipeline, text):
    module = xgpu.parse(text)
    parse_pipeline(pipeline).apply(xgpu.context(), module)
    return module


@pytest.mark.parametrize("text", [SUM, LAUNCHED_SUM], ids=["function", "launch"])
@pytest.mark.parametrize(
    ("option", "lowering", "message"),
    [
        ("", "convert-gpu-to-rocdl{chipset=gfx942}", "32 lanes, not 64"),
        ("", "convert-gpu-to-rocdl", "32 lanes, not 64"),
        ("subgroup-size=64", "gpu-lower-to-nvvm-pipeline", "64 lanes, not 32"),
    ],
)
def test_lowering_for_another_subgroup_size_is_an_error(text, option, lowering, message):
    rewrite = f"gpu-rewrite{{expand-subgroup-reduce=true {option}}}"
    with pytest.raises(xgpu.LocatedError, match=message):
        after(f"{rewrite},gpu-kernel-outlining,{lowering}", text)


def test_one_function_is_not_expanded_for_two_sizes():
    text = SUM.replace("%y =", "%z = gpu.subgroup_reduce add %x : (!t) -> !t\n%y =")
    with pytest.raises(xgpu.LocatedError, match="for subgroups of 32 lanes, not 64"):
        after("gpu-rewrite,convert-gpu-to-rocdl{chipset=gfx942}", text)


CALLED_SUM = """gpu.module @m {
  func.func private @sum(%x: i32) { %y = gpu.all_reduce add %x {} : (i32) -> i32 return }
  func.func private @middle(%x: i32) { func.call @sum(%x) : (i32) -> () return }
  gpu.func @k(%x: i32, %n: index) kernel {
    %id = gpu.ID x
    %if = arith.cmpi ult, %id, %n : index
    scf.if %if { func.call @middle(%x) : (i32) -> () }
    gpu.return
  }
}"""


def test_all_threads_must_reach_each_call_of_a_reduction():
    after("convert-gpu-to-nvvm", CALLED_SUM.replace("ID", "block_id"))
    with pytest.raises(xgpu.LocatedError, match="some threads may not reach it"):
        after("convert-gpu-to-nvvm", CALLED_SUM.replace("ID", "thread_id"))


@pytest.mark.parametrize("lowering", ["", ",gpu-lower-to-rocdl-pipeline{chip=gfx942}"])
def test_the_simulator_takes_the_size_that_was_expanded_for(lowering):
    module = after("gpu-rewrite{subgroup-size=64}" + lowering, SUM)
    (sums,) = run(module, [np.arange(128, dtype=np.int32)[:, None]]).arguments
    assert (sums == sum(range(128))).all()


@pytest.mark.slow
@pytest.mark.parametrize("element", DTYPES)
@settings(max_examples=settings().max_examples // 6)
@given(st.sampled_from([0, 1, 3, 5, 33]), st.sampled_from(ShuffleMode), st.integers(1, 31), SEEDS)
def test_packed_shuffle(element, length, mode, offset, seed):
    body = f"""
        %offset = arith.constant {offset} : i32
        %width = arith.constant 32 : i32
        %got, %valid = gpu.shuffle {mode} %x, %offset, %width : !t
        %y = arith.select %valid, %got, %x : !t"""
    shape = (32, length or 1)
    data = random_data(element, shape, seed)
    if "f" in element:
        data = np.random.default_rng(seed).standard_normal(shape).astype(data.dtype)
    rewrite_and_compare(kernel(element, length, (32, 1, 1), body), data, (32, 1, 1), 32)


@st.composite
def reductions(draw):
    kind = draw(st.sampled_from(AllReduceOperation))
    integers, floats = ["i8", "i32", "i64"], ["f16", "f32", "f64"]
    elements = floats if kind.endswith("f") else integers + floats * (kind in ("add", "mul"))
    return kind, draw(st.sampled_from(elements))


@given(reductions(), st.sampled_from([0, 3]), BLOCKS, st.booleans(), SUBGROUP_SIZES, st.data())
def test_subgroup_reduce(reduction, length, block, known, lanes, data):
    kind, element = reduction
    cluster = ""
    if size := data.draw(st.sampled_from([0, 1, 2, 8, lanes])):
        stride = data.draw(st.sampled_from([s for s in (1, 2, 4) if s * size <= lanes]))
        cluster = f"cluster(size = {size}, stride = {stride})"
    body = f"%y = gpu.subgroup_reduce {kind} %x {cluster} : (!t) -> !t"
    values = random_data(element, (prod(block), length or 1), data.draw(SEEDS))
    rewrite_and_compare(kernel(element, length, block, body, known), values, block, lanes)


@pytest.mark.parametrize("cluster", ["", "cluster(size = 4, stride = 2)"])
@pytest.mark.parametrize("lanes", [32, 64])
def test_every_lane_of_a_partial_subgroup_gets_the_total(cluster, lanes):
    body = f"%y = gpu.subgroup_reduce add %x {cluster} : (!t) -> !t"
    block = (23, 3, 1)
    rewrite_and_compare(kernel("i32", 0, block, body), random_data("i32", (69, 1), 0), block, lanes)


@given(reductions(), BLOCKS, st.booleans(), SUBGROUP_SIZES, SEEDS)
def test_all_reduce(reduction, block, known, lanes, seed):
    kind, element = reduction
    body = f"%y = gpu.all_reduce {kind} %x {{}} : (!t) -> !t"
    data = random_data(element, (prod(block), 1), seed)
    rewrite_and_compare(kernel(element, 0, block, body, known), data, block, lanes)


def test_all_reduce_with_a_region_in_a_loop_has_no_race():
    body = """
        %one = arith.constant 1 : index
        %three = arith.constant 3 : index
        %y = scf.for %i = %zero to %three step %one iter_args(%v = %x) -> (i32) {
          %total = gpu.all_reduce %v {
          ^bb0(%a: i32, %b: i32):
            %sum = arith.addi %a, %b : i32
            gpu.yield %sum : i32
          } : (i32) -> i32
          %next = arith.xori %total, %x : i32
          scf.yield %next : i32
        }"""
    block = (100, 1, 1)
    rewrite_and_compare(kernel("i32", 0, block, body), random_data("i32", (100, 1), 0), block, 32)


def test_a_reduction_under_a_vendors_thread_id_stays():
    body = """
        %raw = nvvm.read.ptx.sreg.tid.x : i32
        %odd = arith.trunci %raw : i32 to i1
        %y = scf.if %odd -> i32 {
          %sum = gpu.all_reduce add %x {} : (i32) -> i32
          scf.yield %sum : i32
        } else {
          scf.yield %x : i32
        }"""
    module = xgpu.parse(kernel("i32", 0, (64, 1, 1), body))
    with xgpu.collect_diagnostics() as remarks:
        GPURewritePass().apply(xgpu.context(), module)
    assert len(remarks) == 1
    assert "gpu.all_reduce" in {op.name for op in module.walk()}


def test_outlined_launch_computes_the_same():
    text = """
    func.func @main(%out: memref<6x4xindex>) {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c3, %gy = %c1, %gz = %c1)
                 threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c4, %sz = %c1) {
        %row = gpu.global_id x
        %value = affine.apply affine_map<(b, t)[g, s] -> (b * 1000 + t * 100 + g * 10 + s)>(%bx, %ty)[%gx, %sy]
        memref.store %value, %out[%row, %ty] : memref<6x4xindex>
        gpu.terminator
      }
      return
    }"""  # noqa: E501
    ctx = xgpu.context()
    module = parse_module(ctx, text, "k.mlir")
    GPUKernelOutliningPass().apply(ctx, module)
    GPURewritePass().apply(ctx, module)
    verify(module)
    (out,) = run(module, [np.zeros((6, 4), np.int64)]).arguments
    assert out.tolist() == [[r // 2 * 1000 + c * 100 + 34 for c in range(4)] for r in range(6)]
