"""Fragments that are plain vectors in each lane."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.masks import guard_of
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.backend import Fragments, Splat
from xgpu.conversions.vector_to_gpu.guards import cleared, guarded_load, guarded_store
from xgpu.conversions.vector_to_gpu.lane_access import LaneAccesses, register_type
from xgpu.conversions.vector_to_gpu.pieces import Build, Clearing, Fragment, Step
from xgpu.xdsl_extras.splats import dense_attr, splat_bytes


class LaneBackend(Fragments):
    def __init__(self, shares_indices: bool = True):
        self._lanes = LaneAccesses(shares_indices)

    def type_of(self, op: Operation, fragment: Fragment) -> VectorType:
        return register_type(fragment)

    def load(self, read: Transfer, window: Window, fragment: Fragment) -> Step:
        if guard := guard_of(read, window, fragment.shape):
            return Step(read.op, (), lambda b, _: guarded_load(b, read, window, guard, fragment))
        place = read.view.pull(window)
        return Step(read.op, (), lambda b, _: self._lanes.load(b, read, place, fragment))

    def store(self, write: Transfer, window: Window, fragment: Fragment) -> Build:
        if guard := guard_of(write, window, fragment.shape):
            return lambda b, inputs: guarded_store(b, inputs[0], write, window, guard, fragment)
        place = write.view.pull(window)
        return lambda b, inputs: self._lanes.store(b, inputs[0], write, place, fragment)

    def clear(self, clearing: Clearing, fragment: Fragment) -> Build:
        return lambda builder, inputs: cleared(builder, inputs[0], clearing.limits, fragment)

    def splat(self, op: Splat, fragment: Fragment) -> Build:
        type = register_type(fragment)
        if isinstance(op, vector.BroadcastOp):
            return lambda builder, _: builder.insert(vector.BroadcastOp(op.source, type)).vector
        element = splat_bytes(op.value)
        assert element is not None
        return lambda builder, _: builder.insert(arith.ConstantOp(dense_attr(type, element))).result

    def elementwise(self, op: Operation, fragment: Fragment) -> Build:
        def build(builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue:
            registers = iter(inputs)
            copy = op.create(
                operands=[
                    next(registers) if isinstance(operand.type, VectorType) else operand
                    for operand in op.operands
                ],
                result_types=[register_type(fragment)],
                properties=dict(op.properties),
                attributes=dict(op.attributes),
            )
            return builder.insert(copy).results[0]

        return build
