"""What the ops share that combine elements by a `kind`."""

from collections.abc import Set

from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerType,
)
from xdsl.dialects.vector import CombiningKindFlag
from xdsl.ir import Attribute, Operation
from xdsl.traits import EffectInstance, MemoryReadEffect, Pure

_FLOAT_KINDS = {
    CombiningKindFlag.MINNUMF,
    CombiningKindFlag.MAXNUMF,
    CombiningKindFlag.MINIMUMF,
    CombiningKindFlag.MAXIMUMF,
}


def can_combine(kind: CombiningKindFlag, element_type: Attribute) -> bool:
    if isinstance(element_type, IntegerType | IndexType):
        return kind not in _FLOAT_KINDS
    is_arithmetic = kind in (CombiningKindFlag.ADD, CombiningKindFlag.MUL)
    return isinstance(element_type, AnyFloat) and (is_arithmetic or kind in _FLOAT_KINDS)


class PureUnlessMasked(Pure):
    """A masked op counts as a read, so that `cse` never merges it with an unmasked twin."""

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        is_masked = (parent := op.parent_op()) is not None and parent.name == "vector.mask"
        return MemoryReadEffect.get_effects(op) if is_masked else frozenset()
