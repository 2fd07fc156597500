"""The index dialect's casts."""

from xdsl.ir import Operation

from xgpu.simulator.ops.arith import cast
from xgpu.simulator.registry import Step, model
from xgpu.simulator.scalars import scalar_of

_CASTS = {"index.casts": "index_cast", "index.castu": "index_castui"}


@model(*_CASTS)
def _cast(op: Operation) -> Step:
    return cast(_CASTS[op.name], scalar_of(op.operands[0]), scalar_of(op.results[0]))
