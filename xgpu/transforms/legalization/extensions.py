"""Multiplies f16 operands as they are, where MLIR's vectorizer has widened both to f32."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, f16, f32, f64
from xdsl.ir import Attribute, Block, Operation, SSAValue, Use
from xdsl.rewriter import Rewriter

from xgpu.analysis.launches import CALLS, FUNCTIONS
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import (
    MMAElementwiseOp,
    MMAMatrixType,
    SubgroupMmaComputeOp,
    SubgroupMmaConstantMatrixOp,
    SubgroupMmaElementwiseOp,
)
from xgpu.transforms.legalization.building import builder_at
from xgpu.transforms.legalization.code import DeviceCode, Rewrite
from xgpu.transforms.legalization.groups import Groups
from xgpu.transforms.legalization.shapes import InstructionShapes, matrix_type

_LARGEST_F16 = 65504
_WIDENINGS = ((f16, f32), (f16, f64), (f32, f64))

_Taker = SubgroupMmaComputeOp | SSAValue
"""A product, or a value that a loop or branch carries."""


def extended(op: object) -> SSAValue | None:
    """The matrix of floats that the op widens, if it is a well-formed `extf`."""
    if not (isinstance(op, SubgroupMmaElementwiseOp) and op.op_type.data is MMAElementwiseOp.EXTF):
        return None
    if len(op.args) != 1 or with_element(op.args[0], op.res.type.element_type) != op.res.type:
        return None
    elements = matrix_type(op.args[0]).element_type, op.res.type.element_type
    return op.args[0] if elements in _WIDENINGS else None


def with_element(matrix: SSAValue, element: Attribute) -> MMAMatrixType:
    type = matrix_type(matrix)
    return MMAMatrixType(type.get_shape(), element, type.get_operand())


def fold_extensions(shapes: InstructionShapes, code: DeviceCode) -> Iterator[Rewrite]:
    """Products whose operands come through one loop or branch change together, or not at all."""
    if not any(map(extended, code.ops_of(SubgroupMmaElementwiseOp))):
        return
    groups, sources = Groups[_Taker](), defaultdict[_Taker, list[Use]](list)
    for use in _uses_of_wide_operands(code):
        value, takers = use.operation.operands[use.index], _takers(use, code.flow)
        if _is_carried(value, code.flow):
            groups.join([value, *takers])
            groups.exclude([] if takers else [value])
        elif takers:
            groups.join(takers)
            groups.exclude([] if _is_exact_in_f16(value) else takers)
            sources[takers[0]].append(use)
    for group in groups:
        products = [each for each in group if isinstance(each, SubgroupMmaComputeOp)]
        if all(_can_multiply_f16(op, shapes) for op in products):
            uses = [use for each in group for use in sources[each]]
            yield partial(_narrow, uses, [each for each in group if isinstance(each, SSAValue)])


def _uses_of_wide_operands(code: DeviceCode) -> Iterator[Use]:
    for op in code.ops:
        for index, type in enumerate(op.operand_types):
            if not isinstance(type, MMAMatrixType) or type.get_operand() == "COp":
                continue
            if type.element_type == f32:
                yield Use(op, index)


def _takers(use: Use, flow: ValueFlow) -> Sequence[_Taker]:
    if isinstance(use.operation, SubgroupMmaComputeOp):
        return [use.operation]
    junction = flow.junction_fed_by(use)
    return [value for value in (junction.received if junction else ()) if _is_carried(value, flow)]


def _is_carried(value: SSAValue, flow: ValueFlow) -> bool:
    """Within one function, so that its type is in no signature."""
    owner = value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
    is_first = not isinstance(value.owner, Block) or value.owner.prev_block is None
    is_in_signature = is_first and owner is not None and owner.name in (*CALLS, *FUNCTIONS)
    return not is_in_signature and flow.junction_of(value) is not None


def _can_multiply_f16(op: SubgroupMmaComputeOp, shapes: InstructionShapes) -> bool:
    operands = op.op_a, op.op_b
    types = [*(with_element(each, f16) for each in operands), matrix_type(op.op_c)]
    are_wide = all(matrix_type(each).element_type == f32 for each in operands)
    return are_wide and any(shapes.tilings(types))


def _is_exact_in_f16(matrix: SSAValue) -> bool:
    if not isinstance(op := matrix.owner, SubgroupMmaConstantMatrixOp):
        return extended(op) is not None
    if isinstance(scalar := op.value.owner, arith.ExtFOp):
        return scalar.input.type == f16
    if not (isinstance(scalar, arith.ConstantOp) and isinstance(scalar.value, FloatAttr)):
        return False
    number = scalar.value.value.data
    return abs(number) <= _LARGEST_F16 and f16.unpack(f16.pack([number]), 1)[0] == number


def _narrow(sources: Sequence[Use], carried: Sequence[SSAValue]) -> None:
    for use in sources:
        wide = use.operation.operands[use.index]
        op = wide.owner
        assert isinstance(op, Operation)
        if (narrow := extended(op)) is None:
            builder = builder_at(op)
            scalar = builder.insert(arith.TruncFOp(op.operands[0], f16))
            narrow = builder.insert(
                SubgroupMmaConstantMatrixOp(with_element(wide, f16), scalar)
            ).res
        use.operation.operands[use.index] = narrow
        if wide.first_use is None:
            Rewriter.erase_op(op)
    for value in carried:
        Rewriter.replace_value_with_new_type(value, with_element(value, f16))
