"""How much a thread holds at once. LLVM's time grows faster than that, so it has a limit."""

from collections.abc import Iterator
from functools import lru_cache

from xdsl.dialects import llvm
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.conversions.to_llvm.types import element_bits
from xgpu.hardware.chips import Chip
from xgpu.targets.device_code import DeviceCode
from xgpu.xdsl_extras.diagnostics import LocatedError

MAX_LIVE_BYTES = 48 * 1024


def checked_live_bytes(code: DeviceCode, chip: Chip) -> int:
    """The most bytes of values that a thread needs at one op. Past the limit it raises."""
    most, place = max(_live_bytes(code), key=lambda each: each[0], default=(0, code.modules[0]))
    if most > MAX_LIVE_BYTES:
        raise LocatedError.at(
            place,
            f"a thread holds {most} bytes of values here, and code for {chip.name} is limited to "
            f"{MAX_LIVE_BYTES}; use smaller vectors",
        )
    return most


def _live_bytes(code: DeviceCode) -> Iterator[tuple[int, Operation]]:
    """An estimate: a value lives from its op to its last use, in the order of the text."""
    live: dict[SSAValue, int] = {}
    total = 0
    for op in reversed(code.ops):
        yield total, op
        for value in op.results:
            total -= live.pop(value, 0)
        for value in op.operands:
            if value not in live and _is_computed(value):
                live[value] = size = _size(value.type)
                total += size
        if op.prev_op is None and op.parent is not None:
            total -= sum(live.pop(value, 0) for value in op.parent.args)
        if isinstance(op, llvm.FuncOp):
            live, total = {}, 0


def _is_computed(value: SSAValue) -> bool:
    return not (isinstance(value.owner, Operation) and value.owner.name.startswith("llvm.mlir."))


@lru_cache(maxsize=1024)
def _size(type: Attribute) -> int:
    """No register has fewer than 16 bits."""
    if isinstance(type, llvm.LLVMArrayType):
        return type.size.data * _size(type.type)
    if isinstance(type, llvm.LLVMStructType):
        return sum(map(_size, type.types))
    count = type.element_count() if isinstance(type, VectorType) else 1
    return count * max(element_bits(type) // 8, 2)
