"""Runs torch-mlir on a graph, and names the op at which it gives up."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

import torch
from torch import fx
from torch_mlir import ir
from torch_mlir.dialects import arith
from torch_mlir.dialects.torch import register_dialect
from torch_mlir.extras.fx_importer import ContextCache, FxImporter, GraphNodeImporter
from torch_mlir.passmanager import PassManager

from xgpu.frontends import UnsupportedOp
from xgpu.frontends.torch.exact import sort_nans_last
from xgpu.frontends.torch.nodes import unsupported, value_of
from xgpu.frontends.torch.views import with_type

_PIPELINE = """builtin.module(
    torchdynamo-export-to-torch-backend-pipeline,
    torch-backend-to-linalg-on-tensors-backend-pipeline
)"""


@dataclass(frozen=True)
class Graph:
    """A pure function of row-major tensors and of numbers."""

    module: fx.GraphModule
    device: torch.device

    def to_linalg(self) -> str:
        """The text of a module with the function `main`. Raises `UnsupportedOp`."""
        context = ir.Context()
        context.enable_multithreading(False)
        register_dialect(context)
        pipeline = PassManager.parse(_PIPELINE, context)
        # Only a pass can load the dialect `torch_c`.
        pipeline.run(ir.Module.create(ir.Location.unknown(context)).operation)
        importer = FxImporter(context=context, graph_node_importer_cls=_NodeImporter)
        importer._cc = places = _Places(context)
        try:
            function = importer.import_stateless_graph(self.module.graph)
        except Exception as error:  # It raises all kinds, down to failed assertions.
            raise places.error(
                len(places.nodes) - 1 if places.nodes else None, "torch-mlir cannot read it"
            ) from error
        # PyTorch has guards for which sizes are 1, so no broadcast depends on a dynamic size.
        function.attributes["torch.assume_strict_symbolic_shapes"] = ir.UnitAttr.get(context)
        try:
            pipeline.run(importer.module.operation)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            number = re.search(r'"node":(\d+)', str(first.location))
            raise places.error(number and int(number[1]), _cause(first.message)) from None
        sort_nans_last(importer.module)
        return importer.module.operation.get_asm()


class _NodeImporter(GraphNodeImporter):
    def import_nodes(self, nodes: Iterable[fx.Node], **options: Any) -> None:
        for is_built, run in groupby(list(nodes), lambda node: "is_built" in node.meta):
            if not is_built:
                super().import_nodes(run, **options)
                continue
            for node in run:
                with ir.InsertionPoint(self._b), cast(Any, self._cc.get_node_location(node)):
                    self.bind_node_value(node, self._built(node))

    def _built(self, node: Any) -> Any:
        result = node.target(*fx.map_arg(node.args, self._operand))
        result = with_type(result, self._builtin_type(node))
        return _converted("from_builtin_tensor", result, self._cc.node_val_to_type(node))

    def _operand(self, node: fx.Node) -> Any:
        value = self.resolve_node_value(node)
        if isinstance(value_of(node), torch.Tensor):
            return _converted("to_builtin_tensor", value, self._builtin_type(node))
        number = _converted("to_i64", value, ir.IntegerType.get_signless(64))
        return arith.index_cast(ir.IndexType.get(), number)

    def _builtin_type(self, node: fx.Node) -> Any:
        tensor, dynamic = value_of(node), ir.ShapedType.get_dynamic_size()
        if isinstance(element := self._cc.dtype_to_type(tensor.dtype), ir.IntegerType):
            element = ir.IntegerType.get_signless(element.width)
        shape = [size if isinstance(size, int) else dynamic for size in tensor.shape]
        return ir.RankedTensorType.get(shape, element)


def _converted(name: str, value: Any, type: Any) -> Any:
    return ir.Operation.create(f"torch_c.{name}", [type], [value]).result


class _Places(ContextCache):
    """Gives each op the number of its node as a location."""

    def __init__(self, context: Any):
        super().__init__(context)
        self.nodes: list[fx.Node] = []

    def get_node_location(self, node: fx.Node) -> Any:
        self.nodes.append(node)
        return ir.Location.file("node", len(self.nodes) - 1, 0, self._c)

    def error(self, number: int | None, cause: str) -> UnsupportedOp:
        source = None if number is None else self.nodes[number].meta.get("source")
        return unsupported(source, cause) if source else UnsupportedOp("the graph", cause)


def _cause(message: str) -> str:
    if "failed to legalize" in message or "backend contract" in message:
        return "torch-mlir has no lowering of it for these arguments"
    return f"torch-mlir says: {message.splitlines()[0]}"
