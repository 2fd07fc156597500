"""torch-mlir's `tm_tensor` dialect: the ops on tensors that no structured op can express."""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    I64,
    BoolAttr,
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    TensorType,
    i1,
    i64,
)
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Dialect, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsTerminator, NoMemoryEffect, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.shapes import are_compatible_shapes, element_type_of, static_shape_of


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """Ends the body of a `tm_tensor` op."""

    name = "tm_tensor.yield"

    traits = traits_def(IsTerminator(), NoMemoryEffect())


@irdl_op_definition
class ScanOp(IRDLOperation):
    """Combines each element with all before it along `dimension`.

    A scan that is not `inclusive` starts from `accumulator`, and leaves each element out of its own
    result. `output` gives only the shape. The second result is the last slice of the first.
    """

    name = "tm_tensor.scan"

    input = operand_def(TensorType)
    output = operand_def(TensorType)
    accumulator = operand_def(TensorType)
    result = result_def(TensorType)
    last = result_def(TensorType)
    dimension = prop_def(IntegerAttr[I64])
    inclusive = prop_def(BoolAttr)
    body = region_def("single_block")

    traits = traits_def(RecursiveMemoryEffect())

    assembly_format = (
        "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict "
        "`ins` `(` $input `:` type($input) `)` "
        "`outs` `(` $output `,` $accumulator `:` type($output) `,` type($accumulator) `)` "
        "$body `->` type($result) `,` type($last)"
    )

    def verify_(self) -> None:
        shape, dim = static_shape_of(self.input), _dimension(self.dimension, self.input)
        element = _element(self.input, self.output, self.accumulator)
        _verify_shape("the output", self.output, shape)
        _verify_shape("the accumulator", self.accumulator, [*shape[:dim], *shape[dim + 1 :]])
        _verify_results(self, [self.output, self.accumulator])
        _verify_body(self.body, [element, element], element)


@irdl_op_definition
class ScatterOp(IRDLOperation):
    """Combines each slice of `updates` with the part of `original` that a row of `indices` names.

    The row has the offsets along the dimensions of `dimension_map`, and the slice covers the last
    dimensions. The body takes the update and the old element.
    """

    name = "tm_tensor.scatter"

    updates = operand_def(TensorType)
    indices = operand_def(TensorType[IntegerType])
    original = operand_def(TensorType)
    result = result_def(TensorType)
    dimension_map = prop_def(DenseArrayBase.constr(i64))
    unique_indices = prop_def(BoolAttr)
    body = region_def("single_block")

    traits = traits_def(RecursiveMemoryEffect())

    assembly_format = (
        "attr-dict `unique_indices` `(` $unique_indices `)` "
        "`ins` `(` $updates `,` $indices `:` type($updates) `,` type($indices) `)` "
        "`outs` `(` $original `:` type($original) `)` $body `->` type($result)"
    )
    irdl_options = (ParsePropInAttrDict(),)

    def verify_(self) -> None:
        updates, rank = static_shape_of(self.updates), len(static_shape_of(self.original))
        dims, element = self.dimension_map.get_values(), _element(self.updates, self.original)
        if len({*dims}) < len(dims) or not all(0 <= dim < rank for dim in dims):
            raise VerifyException("invalid dimension map")
        if not 0 < len(updates) <= rank + 1 or not {*range(rank + 1 - len(updates))} <= {*dims}:
            raise VerifyException("expected the indices and a slice to cover the original's rank")
        _verify_shape("the indices", self.indices, [updates[0], len(dims)])
        _verify_results(self, [self.original])
        _verify_body(self.body, [element, element], element)


@irdl_op_definition
class SortOp(IRDLOperation):
    """Sorts several tensors together along `dimension`, and keeps the order of equal elements.

    The body takes two elements of each tensor, and says whether the first ones may come first.
    """

    name = "tm_tensor.sort"

    outputs = var_operand_def(TensorType)
    sorted = var_result_def(TensorType)
    dimension = prop_def(IntegerAttr[I64])
    body = region_def("single_block")

    traits = traits_def(RecursiveMemoryEffect())

    assembly_format = (
        "attr-dict `dimension` `(` $dimension `)` `outs` `(` $outputs `:` type($outputs) `)` "
        "$body `->` type($sorted)"
    )

    def verify_(self) -> None:
        if not self.outputs:
            raise VerifyException("expected at least one `outs` operand")
        _dimension(self.dimension, self.outputs[0])
        for each in self.outputs:
            _verify_shape("each operand", each, static_shape_of(self.outputs[0]))
        _verify_results(self, self.outputs)
        _verify_body(self.body, [_element(x) for x in self.outputs for _ in range(2)], i1)


def _dimension(dimension: IntegerAttr, tensor: SSAValue) -> int:
    if not 0 <= dimension.value.data < len(static_shape_of(tensor)):
        raise VerifyException("incorrect dimension specified")
    return dimension.value.data


def _element(*tensors: SSAValue) -> Attribute:
    element, *others = {element_type_of(each.type) for each in tensors}
    if others:
        raise VerifyException("expected the operands to have one element type")
    return element


def _verify_shape(name: str, tensor: SSAValue, shape: Sequence[int]) -> None:
    if not are_compatible_shapes(static_shape_of(tensor), shape):
        expected = TensorType(element_type_of(tensor.type), shape)
        raise VerifyException(f"expected {name} to be a '{expected}', not a '{tensor.type}'")


def _verify_results(op: IRDLOperation, outputs: Sequence[SSAValue]) -> None:
    if [*op.result_types] != [each.type for each in outputs]:
        raise VerifyException("expected a result of the type of each `outs` operand")


def _verify_body(body: Region, arguments: Sequence[Attribute], result: Attribute) -> None:
    end = body.block.last_op
    if [*body.block.arg_types] != arguments:
        raise VerifyException(f"expected the body to take ({', '.join(map(str, arguments))})")
    if not isinstance(end, YieldOp) or [*end.operand_types] != [result]:
        raise VerifyException(f"expected the body to end in a '{YieldOp.name}' of one '{result}'")


TMTensor = Dialect("tm_tensor", [ScanOp, ScatterOp, SortOp, YieldOp])
