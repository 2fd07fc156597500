"""Splits a graph into what the kernels compute, and a wrapper around their call.

The wrapper does what moves no elements: arithmetic on sizes, allocating the results, and the views
of them that the graph returns. It also draws random numbers, so that they follow PyTorch's seed.
"""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

import sympy
import torch
from torch import fx
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from xgpu.frontends.torch import exact, indexing
from xgpu.frontends.torch.importing import Graph
from xgpu.frontends.torch.nodes import (
    SYMBOLIC,
    call,
    expression_of,
    inverse,
    memory_order,
    unsupported,
    value_of,
)
from xgpu.frontends.torch.unsigned import widen_bytes
from xgpu.frontends.torch.views import VIEWS, as_view

aten = torch.ops.aten

Compiler = Callable[[Graph], Callable[..., Any]]
"""What it returns takes the graph's arguments, and then a tensor to write for each result."""

_DRAWS = (aten.rand, aten.randn, aten.randint, aten.randperm)
_DRAWS_OF_A_SHAPE = (
    *(aten.rand_like, aten.randn_like, aten.randint_like, aten.uniform, aten.normal_functional),
    aten.bernoulli.p,
)


def split(module: fx.GraphModule, compiler: Compiler) -> Callable[..., Any]:
    """A function that does what the graph does."""
    *nodes, end = module.graph.nodes
    sources = dict.fromkeys(map(_under_views, end.all_input_nodes))
    results = [node for node in sources if _is_computed(node)]
    tensors = [x for x in map(value_of, nodes) if isinstance(x, torch.Tensor)]
    device = next((x.device for x in tensors if x.device.type != "cpu"), torch.device("cpu"))
    wrapper = _Wrapper(module, device)
    if results:
        with tensors[0].fake_mode:
            program = _Program(wrapper, _needed_for(results, nodes), results)
        kernel = compiler(Graph(fx.GraphModule({}, program.graph), device))
        wrapper.call(kernel, program.arguments, results)
    return wrapper.finish(end)


class _Wrapper:
    def __init__(self, module: fx.GraphModule, device: torch.device):
        self.graph, self.device = fx.Graph(), device
        self._module, self._attributes = module, dict[str, Any]()
        self._nodes: dict[fx.Node, fx.Node] = {}
        self._places: dict[Any, tuple[fx.Node, int | None]] = {}
        """Where each symbol is found: in a number, or as a size of a tensor."""
        self._numbers: dict[Any, Any] = {}
        for node in module.graph.find_nodes(op="placeholder"):
            self._nodes[node] = self.graph.placeholder(node.name)
            self._note_symbols(node)
        for node in module.graph.nodes:
            if node.target is aten._local_scalar_dense.default and _is_given(node.args[0]):
                self._nodes[node] = self._copy(node)
                self._note_symbols(node)
            elif node.meta.get("unbacked_bindings") and not _is_given(node) and node.users:
                raise unsupported(node, "a size or a number would depend on a tensor's elements")
            elif _is_one_of(node, _DRAWS):
                self._nodes[node] = self._copy(node)
            elif _is_one_of(node, _DRAWS_OF_A_SHAPE):
                like = value_of(source := node.args[0])
                self._nodes[node] = self._copy(node, {source: self._empty(like, like.device)[1]})

    def value(self, node: fx.Node) -> Any:
        if node not in self._nodes:
            if isinstance(number := value_of(node), (*SYMBOLIC, int, float)):
                return self.number(expression_of(number))
            is_constant = node.op == "get_attr"
            self._nodes[node] = self._hold(self.constant(node)) if is_constant else self._copy(node)
        return self._nodes[node]

    def constant(self, node: fx.Node) -> Any:
        return operator.attrgetter(str(node.target))(self._module)

    def number(self, expression: Any) -> Any:
        if expression not in self._numbers:
            self._numbers[expression] = self._evaluated(expression)
        return self._numbers[expression]

    def argument(self, node: fx.Node, order: list[int]) -> fx.Node:
        """On the kernels' device, with its dimensions in this order."""
        if node.op == "get_attr":
            with unset_fake_temporarily():
                return self._hold(self.constant(node).to(self.device).permute(order).contiguous())
        value = self._permuted(self.value(node), order)
        return self._moved(value, value_of(node).device, self.device)

    def call(
        self, kernel: Callable[..., Any], arguments: Sequence[Any], results: Sequence[fx.Node]
    ) -> None:
        buffers, tensors = zip(
            *(self._empty(value_of(x), self.device) for x in results), strict=True
        )
        self.graph.call_function(kernel, (*arguments, *buffers))
        for node, tensor in zip(results, tensors, strict=True):
            self._nodes[node] = self._moved(tensor, self.device, value_of(node).device)

    def finish(self, end: fx.Node) -> Callable[..., Any]:
        self.graph.output(fx.map_arg(end.args[0], self.value))
        return fx.GraphModule(self._attributes, self.graph).forward

    def _note_symbols(self, node: fx.Node) -> None:
        if isinstance(value := value_of(node), SYMBOLIC):
            self._places[expression_of(value)] = node, None
        for dim, size in enumerate(value.shape) if isinstance(value, torch.Tensor) else ():
            self._places.setdefault(expression_of(size), (node, dim))

    def _evaluated(self, expression: Any) -> Any:
        symbols = list(expression.free_symbols)

        @lru_cache
        def evaluate(*values: Any) -> Any:
            known = dict(zip(symbols, values, strict=True))
            number = sympy_interp(PythonReferenceAnalysis, known, expression)
            return float(number) if isinstance(number, sympy.Float) else number

        if not symbols:
            return evaluate()
        if expression not in self._places:
            return self.graph.call_function(evaluate, tuple(map(self.number, symbols)))
        node, dim = self._places[expression]
        given = self._nodes[node]
        return given if dim is None else self.graph.call_method("size", (given, dim))

    def _copy(self, node: fx.Node, replaced: dict[Any, fx.Node] | None = None) -> fx.Node:
        return self.graph.node_copy(node, lambda x: (replaced or {}).get(x) or self.value(x))

    def _hold(self, tensor: torch.Tensor) -> fx.Node:
        self._attributes[name := f"constant_{len(self._attributes)}"] = tensor
        return self.graph.get_attr(name)

    def _empty(self, like: torch.Tensor, device: torch.device) -> tuple[fx.Node, fx.Node]:
        """A row-major buffer, and the view of it that has the tensor's shape and strides."""
        order = memory_order(like)
        sizes = [self.number(expression_of(like.shape[dim])) for dim in order]
        keywords = {"dtype": like.dtype, "device": device}
        buffer = self.graph.call_function(torch.empty, (sizes,), keywords)
        return buffer, self._permuted(buffer, inverse(order))

    def _permuted(self, node: fx.Node, order: list[int]) -> fx.Node:
        return node if order == sorted(order) else self.graph.call_method("permute", (node, order))

    def _moved(self, node: fx.Node, source: torch.device, target: torch.device) -> fx.Node:
        return node if source == target else self.graph.call_method("to", (node, target))


class _Program:
    """Its arguments and results are row-major, so the permutations between are a part of it."""

    def __init__(self, wrapper: _Wrapper, nodes: Sequence[fx.Node], results: Sequence[fx.Node]):
        self.graph, self._wrapper = fx.Graph(), wrapper
        self.arguments: list[Any] = []
        """As nodes of the wrapper."""
        self._end_of_arguments = self.graph.placeholder("end")
        self._nodes: dict[fx.Node, fx.Node] = {}
        self._numbers: dict[Any, Any] = {}
        self._sizes: dict[Any, tuple[fx.Node, int]] = {}
        for node in (each for each in nodes if not _is_computed(each)):
            self._nodes[node] = self._given(node)
        for node in filter(_is_computed, nodes):
            last = next(reversed(self.graph.nodes))
            self._nodes[node] = self._copy(node)
            while (last := last.next).op != "root":
                last.meta["source"] = node
        orders = (memory_order(value_of(node)) for node in results)
        self.graph.output(tuple(map(self._permuted, map(self._value, results), orders)))
        self.graph.erase_node(self._end_of_arguments)
        widen_bytes(self.graph)

    def _value(self, node: fx.Node) -> Any:
        return self._nodes[node] if node in self._nodes else self._number(value_of(node))

    def _copy(self, node: Any) -> fx.Node:
        values = value_of([node, *node.all_input_nodes])
        if any(isinstance(x, torch.Tensor) and x.is_complex() for x in values):
            raise unsupported(node, "xgpu has no complex numbers")
        if node.target in VIEWS:
            return as_view(self.graph, self._number, self._value(node.args[0]), node)
        arguments, keywords = fx.map_arg((node.args, node.kwargs), self._value)
        if node.target in exact.PRIMITIVES:
            return exact.primitive(self.graph, node, *arguments)
        if node.target is aten.put.default:
            return indexing.put(self.graph, self._number, *arguments, **keywords)
        if node.target is aten.index.Tensor:
            arguments = indexing.index(self.graph, self._number, *arguments)
        if torch.Tag.pointwise in getattr(node.target, "tags", ()) and _takes_a_number_first(node):
            dtype = torch.result_type(*map(_example, value_of(node.args[:2])))
            first = call(self.graph, aten.full.default, [], arguments[0], dtype=dtype)
            arguments = first, *arguments[1:]
        # PyTorch adds this spelling after the decompositions have run.
        target = aten.div.Tensor if node.target is aten.true_divide.Tensor else node.target
        copy = self.graph.call_function(target, arguments, keywords)
        copy.meta["val"] = value_of(node)
        return copy

    def _given(self, node: fx.Node) -> fx.Node:
        if not isinstance(tensor := value_of(node), torch.Tensor):
            user = next(iter(node.users))
            raise unsupported(user, "it takes something that is neither a tensor nor a number")
        if node.op == "get_attr" and tensor.numel() == 1:
            with unset_fake_temporarily():
                number = self._wrapper.constant(node).item()
            return call(self.graph, aten.full.default, [*tensor.shape], number, dtype=tensor.dtype)
        if tensor.is_cpu and not tensor.ndim and tensor.dtype is torch.float64:
            # PyTorch wraps a Python float so. As a number it needs no copy to the GPU.
            item = self._wrapper.graph.call_method("item", (self._wrapper.value(node),))
            number = self._argument(item, 0.0)
            return call(self.graph, aten.full.default, [], number, dtype=tensor.dtype)
        order = memory_order(tensor)
        argument = self._argument(self._wrapper.argument(node, order), tensor.permute(order))
        for dim, size in enumerate(value_of(argument).shape):
            self._sizes.setdefault(expression_of(size), (argument, dim))
        return self._permuted(argument, inverse(order))

    def _number(self, number: Any) -> Any:
        expression = expression_of(number)
        if not expression.free_symbols:
            return self._wrapper.number(expression)
        if expression not in self._numbers:
            self._numbers[expression] = self._computed(number, expression)
        return self._numbers[expression]

    def _computed(self, number: Any, expression: Any) -> fx.Node:
        """From the sizes of the arguments where it can, so that equal sizes are seen as such."""
        if expression in self._sizes:
            return call(self.graph, aten.sym_size.int, *self._sizes[expression])
        if isinstance(number, torch.SymInt) and isinstance(expression, sympy.Add | sympy.Mul):
            combine = operator.add if isinstance(expression, sympy.Add) else operator.mul
            shapes = number.node.shape_env
            parts = [self._number(shapes.create_symintnode(x, hint=None)) for x in expression.args]
            return reduce(lambda x, y: call(self.graph, combine, x, y), parts)
        return self._argument(self._wrapper.number(expression), number)

    def _argument(self, outer: fx.Node, value: Any) -> fx.Node:
        with self.graph.inserting_before(self._end_of_arguments):
            node = self.graph.placeholder(f"argument_{len(self.arguments)}")
        node.meta["val"] = value
        self.arguments.append(outer)
        return node

    def _permuted(self, node: fx.Node, order: list[int]) -> fx.Node:
        is_same = order == sorted(order)
        return node if is_same else call(self.graph, aten.permute.default, node, order)


def _needed_for(results: Sequence[fx.Node], nodes: Sequence[fx.Node]) -> list[fx.Node]:
    """Without the numbers, which are made again from their expressions."""
    needed = set(results)
    for node in reversed(nodes):
        if node in needed and _is_computed(node):
            needed.update(x for x in node.all_input_nodes if not _is_number(x))
    return [node for node in nodes if node in needed]


def _takes_a_number_first(node: Any) -> bool:
    """In the place of a tensor, where torch-mlir takes one only as the second operand."""
    is_for_tensors = isinstance(node.target._schema.arguments[0].type, torch.TensorType)
    return is_for_tensors and not isinstance(value_of(node.args[0]), torch.Tensor)


def _example(value: Any) -> Any:
    return value.node.pytype() if isinstance(value, SYMBOLIC) else value


def _is_computed(node: fx.Node) -> bool:
    return not (_is_given(node) or _is_number(node))


def _is_given(node: Any) -> bool:
    return node.op != "call_function" or _is_one_of(node, (*_DRAWS, *_DRAWS_OF_A_SHAPE))


def _is_number(node: fx.Node) -> bool:
    return isinstance(value_of(node), (*SYMBOLIC, int, float))


def _is_one_of(node: fx.Node, ops: Sequence[Any]) -> bool:
    return node.target in ops or getattr(node.target, "overloadpacket", None) in ops


def _under_views(node: Any) -> fx.Node:
    while True:
        maker = node.args[0] if node.target is operator.getitem else node
        if not getattr(maker.target, "is_view", False):
            return node
        node = maker.args[0]
