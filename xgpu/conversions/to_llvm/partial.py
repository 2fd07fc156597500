"""Lowers some ops where they stand, with casts to and from the ops around them."""

from collections.abc import Container
from typing import cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.conversions.to_llvm.driver import conversion_for
from xgpu.conversions.to_llvm.lowering import Backend, Conversion, Lowering, Options


class _PartialLowering(Lowering):
    def value(self, old: SSAValue) -> SSAValue:
        if old.owner is self.function:
            return self.cast(super().value(old), old.type)
        return self.cast(old, self.type_of(old))

    def cast(self, value: SSAValue, type: Attribute) -> SSAValue:
        if value.type == type:
            return value
        return self.emit(UnrealizedConversionCastOp.get([value], [type])).results[0]


def lower_in_place(
    root: Operation, backend: Backend, options: Options, names: Container[str]
) -> None:
    """Lowers the named ops, or raises and changes nothing. Their patterns must not branch."""
    conversions: dict[Block, Conversion] = {}
    replacements: list[tuple[Operation, Block, list[SSAValue]]] = []
    try:
        for op in root.walk():
            if op.name in names:
                if (table := _symbols_around(op)) not in conversions:
                    conversions[table] = conversion_for(backend, options, list(table.ops))
                b = _PartialLowering(conversions[table], op, Block())
                replacements.append((op, b.block, results := []))
                b.lower(op)
                results += b.values(op.results)
    except Exception:
        for _, block, _ in replacements:
            block.drop_all_references()
        raise
    for op, block, results in replacements:
        Rewriter.replace_op(op, [block.detach_op(new) for new in list(block.ops)], results)
    for table, conversion in conversions.items():
        Rewriter.insert_op(conversion.symbols.added, InsertPoint.at_start(table))


def _symbols_around(op: Operation) -> Block:
    """The body of the nearest module."""
    while not isinstance(parent := op.parent_op(), ModuleOp | gpu.ModuleOp | None):
        op = parent
    return cast(Block, op.parent)
