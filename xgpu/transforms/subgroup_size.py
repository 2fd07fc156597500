"""Records which code is right for one subgroup size only, so that it is never run with another."""

from collections.abc import Iterable
from functools import cache

from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Operation

from xgpu.analysis.launches import Launches, code_of
from xgpu.analysis.uniformity import Uniformity
from xgpu.dialects.chip_targets import SUBGROUP_SIZE, marked_subgroup_size, target_subgroup_size

_NARROW, _WIDE = 32, 64


def default_subgroup_size(launches: Launches) -> int:
    """64 if that is all that the module's targets and marks say, or else 32."""
    stated = {marked_subgroup_size(code) or target_subgroup_size(code) for code in launches.code}
    return _WIDE if stated - {None} == {_WIDE} else _NARROW


def code_for_one_size(uniformity: Uniformity, ops: Iterable[Operation]) -> set[Operation]:
    """The functions and launches of those ops that are not proven as uniform with the other size.

    No proof is sought for code whose module names its target.
    """
    if not uniformity.depends_on_size:
        return set()
    lanes = _NARROW if uniformity.subgroup_size == _WIDE else _WIDE
    other = cache(lambda: Uniformity(uniformity.flow, lanes))
    sized = set[Operation]()
    for op in set(ops):
        if (code := code_of(op)) and code not in sized:
            alike = (each for each in op.operands if not uniformity.varies(each))
            if target_subgroup_size(code) or other().obstacle(op, alike):
                sized.add(code)
    return sized


def mark_subgroup_size(code: Iterable[Operation], lanes: int) -> None:
    """Of functions and launches. The lowerings refuse them for another size."""
    for each in code:
        each.attributes[SUBGROUP_SIZE] = IntegerAttr(lanes, i32)
