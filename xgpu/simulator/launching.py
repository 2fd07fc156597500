"""Chooses the threads that run a function when no launch op says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import mul

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation, SSAValue

from xgpu.dialects.chip_targets import marked_subgroup_size, target_subgroup_size
from xgpu.simulator.attributes import attribute, operand_groups
from xgpu.simulator.errors import SimulationError
from xgpu.simulator.functions import Function
from xgpu.simulator.ops.gpu import IDS, dimension_of
from xgpu.simulator.registry import find_model
from xgpu.simulator.symbols import lookup
from xgpu.simulator.threads import Dim3, Launch
from xgpu.xdsl_extras.constants import integer_constant

SUBGROUP_SIZES = (32, 64)

_THREAD_IDS = re.compile(r"thread_id|subgroup_id|\.tid\.|workitem\.id")


@dataclass(frozen=True)
class Sizes:
    """What the caller asks for. None leaves the choice to the function."""

    grid: Sequence[int] | None = None
    block: Sequence[int] | None = None
    subgroup_size: int | None = None
    cluster: Dim3 | None = None


def _lanes(op: Operation) -> int:
    model = find_model(op)
    return 0 if model is None else model.lanes_for(op)


def _marked_lanes(op: Operation) -> int:
    """The only size for which the op is right, or the function that it calls or launches."""
    name = attribute(op, "callee") or attribute(op, "kernel")
    function = lookup(op, name) if isinstance(name, SymbolRefAttr) else None
    return marked_subgroup_size(function or op) or 0


def _declared_lanes(op: Operation) -> int:
    """The subgroup size of a function in a `gpu.module` that is lowered for AMD or has a target."""
    if op.name == "gpu.launch_func" and (kernel := lookup(op, attribute(op, "kernel"))):
        op = kernel
    if (module := op.parent_op()) is None or module.name != "gpu.module":
        return 0
    if (size := attribute(module, "rocdl.wavefront_size")) is not None:
        return size.value.data
    return target_subgroup_size(module) or 0


def subgroup_size_of(*versions: Function, asked: int | None = None) -> int:
    """The size that is asked for, else that a target or a mark states, else that the ops need.

    The last version leads, and the default is 32. Code that is marked for another size is an error.
    """
    code = [[function.op, *function.all_ops()] for function in reversed(versions)]
    stated = (
        max(set(map(lanes_of, ops)).intersection(SUBGROUP_SIZES), default=0)
        for lanes_of in (_declared_lanes, _marked_lanes, _lanes)
        for ops in code
    )
    lanes = asked or next(filter(None, stated), 32)
    for op in (op for ops in code for op in ops):
        if (marked := _marked_lanes(op)) not in (0, lanes):
            message = f"'{op.name}' is right only for subgroups of {marked} lanes, not {lanes}"
            raise SimulationError.at(op, message)
    return lanes


def choose_launch(
    function: Function, sizes: Sizes, lanes: int, as_subgroup: bool = False
) -> Launch:
    """A kernel, or a function with ops that need lanes, runs as one subgroup by default."""
    if sizes.subgroup_size not in (None, *SUBGROUP_SIZES):
        message = f"a subgroup has 32 or 64 lanes, not {sizes.subgroup_size}"
        raise SimulationError.at(function.op, message)
    is_kernel = function.is_kernel or sizes.grid is not None or sizes.block is not None
    if not (is_kernel or as_subgroup or needs_lanes(function)):
        return Launch()
    cluster = sizes.cluster or function.cluster or (1, 1, 1)
    grid = _size(function, "grid", sizes.grid) or cluster
    block = _size(function, "block", sizes.block) or (lanes, 1, 1)
    return Launch(grid, block, lanes, is_kernel, cluster=cluster)


def needs_lanes(function: Function) -> bool:
    return any(map(_lanes, function.reachable_ops()))


def _size(function: Function, what: str, asked: Sequence[int] | None) -> Dim3 | None:
    known = function.known_size(what)
    if asked is None:
        return known
    if not 1 <= len(asked) <= 3 or min(asked) < 1:
        message = f"a {what} has one to three positive sizes, not {tuple(asked)}"
        raise SimulationError.at(function.op, message)
    x, y, z = (*map(int, asked), 1, 1)[:3]
    if known not in (None, (x, y, z)):
        message = f"@{function.name} declares a {what} of {known}, not {(x, y, z)}"
        raise SimulationError.at(function.op, message)
    return x, y, z


def launched_sizes(module: Operation) -> dict[Operation | None, Sizes]:
    """The sizes of each kernel's last `gpu.launch_func`, as far as they are constants."""
    found: dict[Operation | None, Sizes] = {}
    for op in module.walk():
        if op.name == "gpu.launch_func":
            groups = operand_groups(op)
            grid, block, cluster = (
                _constants(op.operands[groups[first].start : groups[first + 2].stop])
                for first in (1, 4, 7)
            )
            found[lookup(op, attribute(op, "kernel"))] = Sizes(grid, block, cluster=cluster)
    return found


def _constants(sizes: Sequence[SSAValue]) -> Dim3 | None:
    x, y, z = [integer_constant(size) for size in sizes] or [None] * 3
    return (x, y, z) if x and y and z else None


def candidate_launches(
    function: Function, sizes: Sizes, lanes: int, as_subgroup: bool
) -> list[Launch]:
    """Launches to try, largest first, with more than one of each id that the function reads."""
    default = choose_launch(function, sizes, lanes, as_subgroup)
    if default == Launch():
        return [default]
    read = {(op.name, dimension_of(op)) for op in function.reachable_ops() if op.name in IDS}

    def doubled(name: str) -> Dim3:
        x, y, z = (1 + bool({(name, d), ("gpu.global_id", d)} & read) for d in range(3))
        return x, y, z

    grids, blocks = [default.grid], [default.block]
    if sizes.grid is None and function.known_size("grid") is None:
        x, y, z = map(mul, doubled("gpu.block_id"), default.cluster)
        grids.insert(0, (x, y, z))
    if sizes.block is None and function.known_size("block") is None:
        x, y, z = doubled("gpu.thread_id")
        reduces = any(op.name == "gpu.all_reduce" for op in function.reachable_ops())
        subgroups = max(x, doubled("gpu.subgroup_id")[0], 1 + reduces)
        blocks = [(subgroups * lanes, y, z), (lanes, y, z), default.block]
        blocks += [(n, 1, 1) for n in (32, 16, 4, 1) if x > 1 or ("gpu.lane_id", 0) in read]
    return list(dict.fromkeys(replace(default, grid=g, block=b) for b in blocks for g in grids))


def wider_launches(before: Function, after: Function, sizes: Sizes, first: Launch) -> list[Launch]:
    """Blocks of several subgroups, if none is stated and the second program tells them apart."""
    if first == Launch() or sizes.block or before.known_size("block") or after.known_size("block"):
        return []
    if not any(_THREAD_IDS.search(op.name) for op in after.reachable_ops()):
        return []
    lanes = first.subgroup_size
    return [replace(first, block=block) for block in ((3 * lanes, 2, 2), (2 * lanes, 1, 1))]
