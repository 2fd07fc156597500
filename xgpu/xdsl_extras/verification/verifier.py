"""Verifies a module in linear time, and reports the first fault at its op in MLIR's words."""

import sys
from collections.abc import Iterable

from xdsl.ir import Block, ErasedSSAValue, Operation, OpResult, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue
from xdsl.traits import IsolatedFromAbove

from xgpu.xdsl_extras.definition.op_extension import as_extension
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, op_message, op_name
from xgpu.xdsl_extras.scoped import deep_recursion
from xgpu.xdsl_extras.verification.affine_rules import verify_affine_ops
from xgpu.xdsl_extras.verification.dominance import dominator_tree
from xgpu.xdsl_extras.verification.op_checks import OpChecker

# xDSL does not mark graph regions, where a use may come before its definition. So only the
# regions of the dialects that xgpu knows are held to an order.
_ORDERED_DIALECTS = ("affine.", "func.", "gpu.", "linalg.", "llvm.", "memref.", "scf.", "vector.")
_GRAPH_OPS = ("gpu.module",)
_ISOLATED_WITHOUT_THE_TRAIT = ("llvm.func", "llvm.mlir.global")


@deep_recursion
def verify(module: Operation, *, stock_verifiers: bool = False) -> None:
    """Raises `LocatedError` unless the op and all that it holds are valid.

    Beyond xDSL's checks, each definition must dominate its uses. An instance of a stock
    class that xgpu widens is held to xgpu's verifier, unless `stock_verifiers` is set.
    """
    verifier = _Verifier(module, stock_verifiers)
    try:
        verifier.verify_op(module, set(_outer_values(module)))
    except (LocatedError, MemoryError):
        raise
    except Exception as error:  # xDSL's verifiers also assert and index without checking.
        op = verifier.current
        raise LocatedError.at(op, op_message(op_name(op), error)) from error
    if "xdsl.dialects.affine" in sys.modules:
        verify_affine_ops(module)


class _Verifier:
    def __init__(self, root: Operation, stock_verifiers: bool):
        self.current = root
        self._stock_verifiers = stock_verifiers
        self._checker = OpChecker()

    def verify_op(self, op: Operation, visible: set[SSAValue]) -> None:
        if self._stock_verifiers:
            return self._verify_as_it_is(op, visible)
        with as_extension(op):
            self._verify_as_it_is(op, visible)

    def _verify_as_it_is(self, op: Operation, visible: set[SSAValue]) -> None:
        self.current = op
        if not visible.issuperset(op._operands):
            raise _invisible_operand(op, visible)
        self._checker.check_fields(op)
        for region in op.regions:
            self._verify_region(region, op, set() if _is_isolated(op) else visible)
            self.current = op
        self._checker.check_rest(op)

    def _verify_region(self, region: Region, owner: Operation, visible: set[SSAValue]) -> None:
        ordered = owner.name.startswith(_ORDERED_DIALECTS) and owner.name not in _GRAPH_OPS
        tree = dominator_tree(region.first_block) if ordered and region.first_block else {}
        if tree:
            self._verify_in_order(tree, visible)
        # As in MLIR, order does not matter in an unreachable block either.
        if unordered := [block for block in region.blocks if block not in tree]:
            values = [value for block in region.blocks for value in _values_of(block)]
            visible.update(values)
            for block in unordered:
                for op in block.ops:
                    self.verify_op(op, visible)
            visible.difference_update(values)

    def _verify_in_order(self, tree: dict[Block, list[Block]], visible: set[SSAValue]) -> None:
        """Walks the dominator tree, so that exactly the dominating values are visible."""
        stack = [(next(iter(tree)), True)]
        while stack:
            block, entering = stack.pop()
            if not entering:
                visible.difference_update(_values_of(block))
                continue
            visible.update(block.args)
            for op in block.ops:
                self.verify_op(op, visible)
                visible.update(op.results)
            stack += [(block, False), *((child, True) for child in tree[block])]


def _is_isolated(op: Operation) -> bool:
    has_trait = op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
    return has_trait or op.name in _ISOLATED_WITHOUT_THE_TRAIT


def _values_of(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]


def _outer_values(op: Operation) -> Iterable[SSAValue]:
    """The values that an op uses from the IR around it, which is not being verified."""
    if op.parent is None:
        return ()
    used = (value for inner in op.walk() for value in inner.operands)
    return (value for value in used if not op.is_ancestor(value.owner))


def _invisible_operand(op: Operation, visible: set[SSAValue]) -> LocatedError:
    index, value = next((i, v) for i, v in enumerate(op.operands) if v not in visible)
    if isinstance(value, ErasedSSAValue):
        return LocatedError.at(op, f"'{op_name(op)}' op operand #{index} was erased")
    if isinstance(value, ForwardDeclaredValue):  # Its definition is in one of the op's regions.
        return LocatedError.at(op, f"operand #{index} does not dominate this use")
    isolated = op.parent_op()
    while isolated and not _is_isolated(isolated):
        isolated = isolated.parent_op()
    if isolated and not isolated.is_ancestor(value.owner):
        note = Diagnostic.at(isolated, "note", "required by region isolation constraints")
        message = f"'{op_name(op)}' op using value defined outside the region"
        return LocatedError.at(op, message, [note])
    definition = value.op if isinstance(value, OpResult) else value.owner.parent_op()
    note = Diagnostic.at(definition or op, "note", "operand defined here")
    return LocatedError.at(op, f"operand #{index} does not dominate this use", [note])
