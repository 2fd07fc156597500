"""Recognises the reductions whose terms may be combined in any order."""

from typing import NamedTuple

from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Block, SSAValue

from xgpu.analysis.linalg.generics import Generic

_KINDS = {
    **dict.fromkeys(("arith.addf", "arith.addi"), Kind.ADD),
    **dict.fromkeys(("arith.mulf", "arith.muli"), Kind.MUL),
    **{f"arith.{kind}i": kind for kind in (Kind.AND, Kind.OR, Kind.XOR)},
    **{f"arith.{kind}": kind for kind in Kind if kind.startswith(("min", "max"))},
}


class Combiner(NamedTuple):
    """The body yields `kind(accumulator, term)`."""

    kind: Kind
    term: SSAValue


def kind_of_body(body: Block) -> Kind | None:
    """If all that it does is to combine its two arguments."""
    *ops, end = body.ops
    is_one_op = len(ops) == 1 and ops[0].results == tuple(end.operands)
    return _KINDS.get(ops[0].name) if is_one_op and {*ops[0].operands} == {*body.args} else None


def combiners_of(generic: Generic) -> list[Combiner] | None:
    """One for each output. None if the order of the iterations matters."""
    combiners: list[Combiner] = []
    for value, output in zip(generic.yields, generic.outputs, strict=True):
        op, accumulator = generic.op_of(value), output.argument
        if op is None or op.name not in _KINDS or accumulator not in op.operands:
            return None
        combiners.append(Combiner(_KINDS[op.name], op.operands[op.operands[0] is accumulator]))
    _, used = generic.ops_behind([each.term for each in combiners])
    return None if any(each.argument in used for each in generic.outputs) else combiners
