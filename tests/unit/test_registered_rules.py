"""Rules for the ops of other packages. docs/extending.md has a whole example."""

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import VectorType
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import Pure

import xgpu
from xgpu.conversions.distribution.extending import DistributionPattern, Rule, Step, register_rule
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.dialects.vector import StoreOp
from xgpu.simulator import check, register_op

KERNEL = """
func.func @f(%x: memref<TILE>, %y: memref<TILE>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %0 = vector.load %x[%c0] : memref<TILE>, vector<TILE>
    %1 = "own.square"(%0) : (vector<TILE>) -> vector<TILE>
    vector.store %1, %y[%c0] : memref<TILE>, vector<TILE>
    gpu.terminator
  }
  return
}"""


@irdl_op_definition
class SquareOp(IRDLOperation):
    name = "own.square"
    source = operand_def(VectorType)
    result = result_def(VectorType)
    traits = traits_def(Pure())


@register_rule(SquareOp)
class Square(Rule):
    def accepts(self, op):
        return op.result.type.element_count() > 10

    def step(self, op, piece):
        return Step(DistributeSquare, op, [piece.of(op.source)])


class DistributeSquare(DistributionPattern):
    def build(self, threads, op, piece, choice, inputs):
        return threads.emit(arith.MulfOp(inputs[0], inputs[0]))


register_op(SquareOp)(lambda op, x: np.square(x))


@pytest.mark.parametrize(("size", "is_spread"), [(300, True), (6, False)])
def test_an_op_is_spread_by_its_rule_or_else_run_whole(size, is_spread):
    (ctx := xgpu.context()).load_op(SquareOp)
    before = xgpu.parse(KERNEL.replace("TILE", f"{size}xf32"), ctx=ctx)
    ConvertVectorToGPUPass(chip="sm_80").apply(ctx, after := before.clone())
    xgpu.verify(after)
    names = {op.name for op in after.walk()}
    assert "gpu.thread_id" in names
    assert ("arith.mulf" in names, "own.square" in names) == (is_spread, not is_spread)
    assert check(before, after).equal


def test_an_op_with_effects_cannot_have_a_rule():
    with pytest.raises(ValueError, match=r"'vector\.store' needs the trait Pure"):
        register_rule(StoreOp)
