"""Makes each sum as wrong as it might be in another order, to show what depends on the order.

Terms that cancel leave a small result with the error of the large partial sums.
"""

from math import sqrt

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.registry import Step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import UNIFORM, Array, shape_of

_LANES = 32

_SUMS = {
    "arith.addf",
    "arith.subf",
    "gpu.all_reduce",
    "gpu.subgroup_mma_compute",
    "gpu.subgroup_reduce",
    "math.fma",
    "nvgpu.mma.sync",
    "vector.contract",
    "vector.fma",
    "vector.multi_reduction",
    "vector.outerproduct",
    "vector.reduction",
}


def is_whole(x: Array) -> bool:
    x = x.astype(np.float64, copy=False)
    return bool(((x == np.rint(x)) | np.isnan(x)).all())


def _adds_floats(op: Operation) -> bool:
    if op.name not in _SUMS or any(region.blocks for region in op.regions):
        return False
    kind = attribute(op, "kind") or attribute(op, "op")
    return (kind is None or kind.data == "add") and scalar_of(op.results[0]).is_float


def with_noise(op: Operation, step: Step, rng: np.random.Generator) -> Step:
    """The step itself unless the op adds floats. Small sums of whole numbers stay exact."""
    if not _adds_floats(op):
        return step
    scalar = scalar_of(op.results[0])
    is_one_addition = op.name.endswith(("addf", "subf", "fma", "outerproduct"))
    terms = 1 if is_one_addition else max(static_shape(op.operands[0]), default=_LANES)

    def noisy(threads: Threads, *operands: Array) -> Array:
        total = scalar.widened(step(threads, *operands))
        # Partial sums wander as far as the terms carry them, and are near the total at the end.
        reach = np.abs(total) * sqrt(terms)
        if terms > 1:
            reach = reach + scalar.widened(step(threads, *map(np.abs, operands)))
        if all(map(is_whole, operands)):
            reach = np.where(np.abs(total) * scalar.epsilon < 0.5, 0, reach)
        # The same for all threads, so that those which agreed still do.
        noise = rng.uniform(-1, 1, shape_of(total) + UNIFORM)
        return scalar.convert(total + np.nan_to_num(reach, posinf=0) * scalar.epsilon * noise)

    return noisy
