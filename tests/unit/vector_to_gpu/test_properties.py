"""Random programs keep their results, and convert exactly when they should.

`pytest --hypothesis-profile=thorough` runs 5,000 of each.
"""

from random import Random

import pytest
from hypothesis import example, given, note
from hypothesis import strategies as st
from matmul_programs import MMA_SYNC_TARGETS, SUBGROUP_MMA_TARGETS, Program

import xgpu
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.simulator import check
from xgpu.xdsl_extras.diagnostics import collect_diagnostics
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.verification.verifier import verify

CONTEXT = xgpu.context()
MATRIX_OPS = ("gpu.subgroup_mma_compute", "nvgpu.mma.sync", "rocdl.mfma", "rocdl.wmma")
VECTOR_OPS = ("vector.contract", "vector.multi_reduction", "vector.transfer_read", "vector.mask")


@pytest.mark.slow
@pytest.mark.parametrize(
    "targets", [SUBGROUP_MMA_TARGETS, MMA_SYNC_TARGETS], ids=["subgroup_mma", "mma_sync"]
)
@given(seed=st.integers(0, 2**32))
@example(seed=704459755)  # f64 sums that cancel.
def test_conversion_keeps_results(targets, seed):
    random = Random(seed)
    target = random.choice(targets)
    program = Program(random, target)
    note(f"// {target.options}\n{program.text}")
    before = parse_module(CONTEXT, program.text, "random.mlir")
    verify(before)

    with collect_diagnostics() as remarks:
        _, after = ConvertVectorToGPUPass(**target.options).apply_to_clone(CONTEXT, before)
    verify(after)

    refusals = [each.message for each in remarks if each.message.startswith("not converted")]
    assert len(refusals) == program.refused, refusals
    names = {op.name for op in after.walk()}
    matrix_ops = {name for name in names if name.startswith(MATRIX_OPS)}
    assert bool(matrix_ops) != program.refused
    if not refusals:
        assert names.isdisjoint(VECTOR_OPS)
    report = check(before, after)
    assert report.equal, str(report)
