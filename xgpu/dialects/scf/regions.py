"""Checks the values that pass into and out of regions."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Attribute, Operation, Region
from xdsl.utils.exceptions import VerifyException


def verify_flow(
    source: str, given: Sequence[Attribute], target: str, taken: Sequence[Attribute]
) -> None:
    """Checks the values that pass along one edge of the control flow."""
    edge = f"along control flow edge from {source} to {target}"
    if len(given) != len(taken):
        raise VerifyException(
            f"{edge}: source has {len(given)} operands, but target successor needs {len(taken)}"
        )
    for index, (actual, expected) in enumerate(zip(given, taken, strict=True)):
        if actual != expected:
            raise VerifyException(
                f"{edge}: source type #{index} '{actual}' should match input type #{index} "
                f"'{expected}'"
            )


def verify_yields(op: Operation, region: Region) -> None:
    """Checks that each `scf.yield` of the region gives the results of the op."""
    for block in region.blocks:
        if isinstance(last := block.last_op, scf.YieldOp):
            source = f"Region #{op.get_region_index(region)}"
            verify_flow(source, last.operand_types, "parent results", op.result_types)
