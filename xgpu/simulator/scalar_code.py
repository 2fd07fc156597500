"""Runs the scalar code of a region for many elements at once, which it sees as vector axes."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation, Region

from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.symbols import lookup
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    EVERYONE,
    Array,
    concatenated,
    from_index,
    positions,
    spread,
    with_shape,
)

_WITH_EFFECTS = (
    *("memref.alloc", "memref.store", "memref.atomic_rmw", "memref.generic_atomic_rmw"),
    *("memref.copy", "affine.store"),
)


def is_scalar_code(region: Region, callers: tuple[Operation, ...] = ()) -> bool:
    """Whether it neither writes memory nor makes a value with dimensions.

    Writes must come in order, and dimensions would clash with the elements' axes.
    """
    for op in region.walk():
        if op.name.startswith(_WITH_EFFECTS) or any(map(static_shape, op.results)):
            return False
        callee = lookup(op, attribute(op, "callee")) if op.name == "func.call" else None
        if callee and not (
            callee in callers or is_scalar_code(callee.regions[0], (*callers, callee))
        ):
            return False
    return True


def indices_of(shape: Sequence[int]) -> list[Array]:
    return [positions(size, axis, len(shape)) for axis, size in enumerate(shape)]


def tabulate(threads: Threads, shape: Sequence[int], where: Array = EVERYONE) -> Array:
    """What the current op's region yields for the indices of each element that is wanted."""
    region = threads.op.regions[0]
    unwanted = EVERYONE.astype(scalar_of(threads.op.results[0]).dtype)
    if 0 in shape or (mask := threads.branch(where)) is None:
        return spread(unwanted, shape)
    if is_scalar_code(region):
        return spread(threads.run(region, indices_of(shape), mask)[0], shape)
    wanted = spread(where, shape)
    elements = [
        threads.run(region, [*map(from_index, index)])[0] if wanted[index].any() else unwanted
        for index in np.ndindex(*shape)
    ]
    return with_shape(concatenated([element[None] for element in elements]), shape)
