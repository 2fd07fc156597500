"""The rule of each op. Its pattern is beside it, in the module of its family."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation

from xgpu.analysis.elementwise import is_elementwise
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import Tiling
from xgpu.conversions.distribution.rules import Rule

if TYPE_CHECKING:
    from xgpu.conversions.distribution.ops.contraction import Contraction

RULES = {
    "arith.constant": "constants:Splat",
    "arith.select": "selects:SelectRuns",
    "arith.sitofp": "bytes:BytesToHalves",
    "arith.uitofp": "bytes:BytesToHalves",
    "tile.copy": "copies:Copy",
    "tile.mma": ".hopper.products:Mma",
    "tile.mma_result": ".hopper.products:MmaResult",
    "tile.store": ".hopper.stores:Store",
    "tile.tmem_read": ".hopper.tensor_memory:TmemRead",
    "tile.tmem_write": ".hopper.tensor_memory:TmemWrite",
    "tile.to_layout": "anchors:Anchor",
    "ub.poison": "constants:Splat",
    "vector.broadcast": "constants:Splat views:View",
    "vector.constant_mask": "constants:Box",
    "vector.create_mask": "constants:Box",
    "vector.extract": "views:View elements:Extract",
    "vector.extract_strided_slice": "views:View",
    "vector.gather": "gather:Gather",
    "vector.insert": "views:Insertion elements:Insert",
    "vector.insert_strided_slice": "views:Insertion",
    "vector.load": "transfers:Read",
    "vector.mask": "reduction:Reduction",
    "vector.multi_reduction": "reduction:Reduction",
    "vector.scatter": "gather:Scatter",
    "vector.shape_cast": "views:View views:Reshape",
    "vector.step": "constants:Iota",
    "vector.store": "transfers:Write",
    "vector.transfer_read": "transfers:Read",
    "vector.transfer_write": "transfers:Write",
    "vector.transpose": "views:View",
}
"""An op takes the first of its rules that accepts it. Each is imported when it is first met.

A module is in this folder or, after a dot, in the one above.
"""

REGISTERED: dict[str, type[Rule[Any]]] = {}
"""The rules that other packages have added, by the op's name. They serve tile kernels only."""

_OPAQUE_RULES = {
    "constants:Splat": "opaque:Splat",
    "elementwise:Elementwise": "opaque:Elementwise",
    "transfers:Read": "opaque:Read",
}
_FOR_BOTH_FORMS = ("contraction:Contraction", "views:View", "views:Insertion")


class Rules:
    def __init__(self, analysis: Analysis):
        self._analysis = analysis
        self._rules: dict[str, Rule[Any]] = {}

    @property
    def contraction(self) -> "Contraction":
        return cast("Contraction", self.named("contraction:Contraction"))

    def of(self, op: Operation) -> Rule[Any] | None:
        """For fragments in plain registers."""
        name = self._name_for(op)
        return None if name is None else self.named(name)

    def tiling(self, op: Operation, operand: int, tiling: Tiling) -> Tiling | None:
        return rule.tiling(op, operand, tiling) if (rule := self.of(op)) else None

    def of_opaque(self, op: Operation) -> Rule[Any]:
        """For `!gpu.mma_matrix`. It may be one that refuses."""
        name = self._name_for(op) or ""
        return self.named(
            name if name in _FOR_BOTH_FORMS else _OPAQUE_RULES.get(name, "opaque:Other")
        )

    def named(self, name: str) -> Rule[Any]:
        if name not in self._rules:
            module, _, kind = name.partition(":")
            rule = REGISTERED.get(name) or getattr(import_module(f".{module}", __name__), kind)
            self._rules[name] = rule(self._analysis)
        return self._rules[name]

    def _name_for(self, op: Operation) -> str | None:
        if op in self._analysis.matmuls:
            return "contraction:Contraction"
        if op.name in REGISTERED and self._analysis.scope.is_workgroup:
            gives_one_vector = [isinstance(each, VectorType) for each in op.result_types] == [True]
            if gives_one_vector and self.named(op.name).accepts(op):
                return op.name
        own = (name for name in RULES.get(op.name, "").split() if self.named(name).accepts(op))
        return next(own, None) or ("elementwise:Elementwise" if is_elementwise(op) else None)
