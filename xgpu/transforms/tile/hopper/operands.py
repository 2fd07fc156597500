"""A contraction as wgmma sees it: where its operands come from, and how they lie."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import product
from math import prod
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, VectorType
from xdsl.dialects.vector import CombiningKindFlag
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.products import SumOfProducts
from xgpu.analysis.transfers import READS, Transfer, transfer_of
from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.tile import INSTRUCTION
from xgpu.hardware.instructions import Family
from xgpu.hardware.wgmma import Kind, kind_for
from xgpu.transforms.tile.hopper.matrices import NoWgmma, moving_axes
from xgpu.xdsl_extras.shapes import element_type_of

_MAX_OPS = 64
"""How many ops an operand is followed through. The limit keeps the time linear."""


class Home(Enum):
    """Where wgmma finds an operand."""

    STAGE = auto()
    """As TMA brought it."""
    REGISTERS = auto()
    """An A that the subgroups compute."""
    REWRITTEN = auto()
    """In a buffer that the subgroups fill: a B that they compute, or an operand that they turn."""


class Operand(NamedTuple):
    value: SSAValue
    """As it is before it is extended or transposed."""
    free_axis: int
    """Its dimension that is M or N."""
    k_axis: int

    @property
    def read(self) -> Transfer | None:
        """If it is just a matrix in memory."""
        if not isinstance(op := self.value.owner, READS):
            return None
        read = transfer_of(op)
        return read if set(moving_axes(read)) == {self.free_axis, self.k_axis} else None

    @property
    def is_k_major(self) -> bool:
        """Whether its rows, in memory if it is read, run along K."""
        read = self.read
        return self.k_axis == (moving_axes(read)[-1] if read else 1)

    def reads(self) -> list[Transfer] | None:
        """Of the matrices from which it is computed, unless it takes more than memory to make."""
        sources, reads = [self.value], list[Transfer]()
        for value in sources:  # The list grows as it is read.
            op = value.owner
            if isinstance(op, READS):
                reads += [read] if len(moving_axes(read := transfer_of(op))) > 1 else []
                continue
            if not isinstance(op, Operation) or len(sources) > _MAX_OPS or op.regions:
                return None
            vectors = [each for each in op.operands if isinstance(each.type, VectorType)]
            if vectors and not (is_elementwise(op) or view_of(op)):
                return None
            sources += (each for each in dict.fromkeys(vectors) if each not in sources)
        return reads


class Product(NamedTuple):
    op: Operation
    acc: SSAValue
    a: Operand
    b: Operand
    kind: Kind

    @property
    def shape(self) -> tuple[int, int]:
        m, n = shape_of(self.acc)
        return m, n

    @property
    def k(self) -> int:
        return shape_of(self.a.value)[self.a.k_axis]

    @property
    def homes(self) -> tuple[Home, Home]:
        def home(operand: Operand, computed: Home) -> Home:
            if operand.read is None:
                return computed
            return Home.STAGE if operand.is_k_major or self.kind.transposes else Home.REWRITTEN

        return home(self.a, Home.REGISTERS), home(self.b, Home.REWRITTEN)


def instruction_named_by(op: Operation) -> str | None:
    name = op.attributes.get(INSTRUCTION)
    return name.data if isinstance(name, StringAttr) else None


def product_of(contraction: SumOfProducts, family: Family | None) -> Product:
    """It takes the operands in the narrowest types that wgmma has. Raises `NoWgmma`."""
    op, is_plain = (
        contraction.op,
        contraction.mask is None and contraction.kind is CombiningKindFlag.ADD,
    )
    has_matrices = all(len(loops) == 2 and None not in loops for _, loops in contraction.operands)
    if not (
        is_plain
        and has_matrices
        and len(contraction.loops) == 3
        and contraction.is_matrix_product()
    ):
        raise NoWgmma(op, "is not a plain product of two matrices")
    (row, _), (k,) = contraction.result_loops, contraction.reductions
    lhs, rhs = (
        [x for x in _forms(value, loops.index(k)) if x.read or len(shape_of(x.value)) == 2]
        for value, loops in sorted(contraction.operands, key=lambda each: row not in each[1])
    )
    for a, b in product(lhs[::-1], rhs[::-1]):
        if kind := kind_for(_name(a.value), _name(b.value), _name(contraction.acc), family):
            if (found := Product(op, contraction.acc, a, b, kind)).k % kind.k:
                raise NoWgmma(op, f"has a K that is no multiple of {kind.k}")
            return found
    a, b, c = map(_name, (lhs[-1].value, rhs[-1].value, contraction.acc))
    raise NoWgmma(op, f"computes {a} x {b} into {c}")


def _name(value: SSAValue) -> str:
    return str(element_type_of(value.type))


def _forms(value: SSAValue, k_axis: int) -> Iterator[Operand]:
    """The operand, and what it was before each extension or view."""
    yield (found := Operand(value, 1 - k_axis, k_axis))
    while isinstance(op := found.value.owner, Operation):
        if isinstance(op, arith.ExtFOp | arith.ExtSIOp):
            yield (found := found._replace(value=op.operands[0]))
            continue
        view = view_of(op)
        if view is None or prod(shape_of(view.source)) != prod(shape_of(found.value)):
            return
        free, k = view.dims[found.free_axis], view.dims[found.k_axis]
        if free is None or k is None:
            return
        yield (found := Operand(view.source, free, k))
