"""Holds the affine ops to MLIR's rules, also where they are instances of xDSL's classes."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pkgutil import resolve_name

from xdsl.ir import Operation
from xdsl.traits import OpTrait

_RULES = "xgpu.dialects.affine.verification"
_OWN_CHECKS = "xgpu.xdsl_extras.definition.op_extension:handwritten_verifier"


@dataclass(frozen=True)
class ObeysAffineRules(OpTrait):
    """For `Operation.verify`. xgpu's own verifier calls `verify_affine_ops` instead."""

    def verify(self, op: Operation) -> None:
        stack = [frame for frame, _ in traceback.walk_stack(None)]
        calls = [frame for frame in stack if frame.f_code is Operation.verify.__code__]
        # The rules run the op's verifier again, as xgpu's class defines it.
        if calls and not any(frame.f_globals.get("__name__") == _RULES for frame in stack):
            # A trait runs before the op's own checks, whose messages must stay the first.
            if own := resolve_name(_OWN_CHECKS)(type(op)):
                own(op)
            # What is proved of one op's operands serves the next, for as long as the IR cannot
            # change: until the outermost call returns, and takes its variables with it.
            rules = resolve_name(_RULES)
            rules.verify_op(op, calls[-1].f_locals.setdefault(_RULES, rules.AffineScopes()))


def obey_affine_rules(ops: Iterable[type[Operation]]) -> None:
    for op in ops:
        op.traits.add_trait(ObeysAffineRules())


def verify_affine_ops(root: Operation) -> None:
    if ops := [op for op in root.walk() if op.name.startswith("affine.")]:
        rules = resolve_name(_RULES)
        scopes = rules.AffineScopes()
        for op in ops:
            rules.verify_op(op, scopes)
