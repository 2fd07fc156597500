"""The checks on one op, taken apart so that the declared ones run once per signature."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from inspect import getclosurevars
from typing import NamedTuple

from xdsl.ir import Attribute, Operation
from xdsl.irdl import OpDef, traits_def
from xdsl.traits import IsTerminator, OpTrait

from xgpu.xdsl_extras.verification.rules import Check, check_place, rules_for

_SELF_CONTAINED = (
    "arith.",
    "gpu.subgroup_mma_",
    "llvm.extractvalue",
    "llvm.insertvalue",
    "math.",
    "memref.load",
    "memref.store",
    "nvgpu.ldmatrix",
    "nvgpu.mma.",
    "vector.",
)
"""Ops whose hand-written verifiers look at nothing but their own types and attributes."""


class _Checks(NamedTuple):
    by_signature: tuple[Check, ...]
    """Those whose verdict, for an op without regions, follows from its types and attributes."""
    others: tuple[Check, ...]


@cache
def _checks_of(op_type: type[Operation]) -> _Checks:
    if op_type.verify is not Operation.verify:
        return _Checks((), (partial(op_type.verify, verify_nested_ops=False),))
    # IRDL wraps the definition and the hand-written verifier into one closure.
    parts = getclosurevars(op_type.verify_).nonlocals
    if not isinstance(definition := parts.get("op_def"), OpDef):
        return _Checks((), (op_type.verify_,))
    fields = replace(definition, traits=traits_def()).verify
    traits = [trait.verify for trait in definition.traits if _needs_running(trait)]
    handwritten = [parts["custom_verify"]] if "custom_verify" in parts else []
    handwritten += rules_for(definition)
    is_leaf = not definition.regions and not op_type.has_trait(IsTerminator)
    if is_leaf and op_type.name.startswith(_SELF_CONTAINED):
        return _Checks((fields, *traits, *handwritten), tuple(traits))
    return _Checks((fields,), (*traits, *handwritten))


def _needs_running(trait: OpTrait) -> bool:
    """Not if it checks nothing, or if xgpu has a check of its own that takes linear time."""
    kind = type(trait)
    return kind.verify is not OpTrait.verify and f"{kind.__module__}.{kind.__name__}" not in (
        "xdsl.traits.IsolatedFromAbove",
        "xdsl.dialects.func.CallOpSymbolUserOpInterface",
        "xgpu.xdsl_extras.verification.affine_rules.ObeysAffineRules",
    )


class OpChecker:
    """Raises `VerifyException` for a faulty op. The IR must not change during its life."""

    def __init__(self) -> None:
        self._valid_signatures: set[Hashable] = set()
        self._number_by_identity: dict[int, int] = {}
        self._number_by_value: dict[Attribute, int] = {}

    def check_fields(self, op: Operation) -> None:
        """What the ops in its regions may rely on."""
        signature = None if op.regions or op._successors else self._signature(op)
        if signature is None or signature not in self._valid_signatures:
            for check in _checks_of(type(op)).by_signature:
                check(op)
            self._valid_signatures.add(signature)

    def _signature(self, op: Operation) -> Hashable:
        types = [value._type for value in op._operands + op.results]
        attributes = (*types, *op.properties.values(), *op.attributes.values())
        known = self._number_by_identity.get
        numbers = [known(id(attribute)) or self._number(attribute) for attribute in attributes]
        return (type(op), len(op.results), *op.properties, None, *op.attributes, *numbers)

    def _number(self, attribute: Attribute) -> int:
        """The same for equal attributes. Hashing one is slow, so each is hashed once."""
        number = id(attribute)
        with suppress(TypeError):  # Not every dialect's attributes can be hashed.
            number = self._number_by_value.setdefault(attribute, number)
        self._number_by_identity[id(attribute)] = number
        return number

    def check_rest(self, op: Operation) -> None:
        """What may rely on the ops in its regions."""
        for check in _checks_of(type(op)).others:
            check(op)
        check_place(op)
