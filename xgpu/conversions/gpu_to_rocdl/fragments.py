"""Which instruction and which lane layout a `gpu.mma_matrix` type stands for on a chip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import IntegerType, VectorType
from xdsl.ir import Attribute

from xgpu.conversions.to_llvm import Unsupported
from xgpu.dialects.gpu import MMAMatrixType
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import MatrixInstruction, Role
from xgpu.hardware.layouts import Layout, count


@dataclass(frozen=True)
class Fragments:
    """A lane holds its part of a matrix as one vector, in the order of the layout."""

    chip: Chip | None

    def layout(self, type: Attribute) -> Layout:
        """All instructions of a chip that take a type agree on its layout."""
        matrix = cast(MMAMatrixType, type)
        layouts = self._taking(matrix)[0].layouts
        assert layouts is not None
        return layouts[_role(matrix)]

    def vector_type(self, type: MMAMatrixType) -> VectorType:
        element = type.element_type
        signless = IntegerType(element.bitwidth) if isinstance(element, IntegerType) else element
        return VectorType(signless, [count(self.layout(type).registers)])

    def instruction(self, types: Sequence[Attribute]) -> MatrixInstruction:
        """The one that takes A, B and C of these types."""
        matrices = cast(Sequence[MMAMatrixType], types)
        for instruction in self._taking(matrices[0]):
            if all(_takes(instruction, matrix) for matrix in matrices):
                return instruction
        a, b, c = (matrix.element_type for matrix in matrices)
        (m, k), (_, n) = matrices[0].get_shape(), matrices[1].get_shape()
        raise Unsupported(
            f"{self._named_chip().name} has no {m}x{n}x{k} instruction for {a} x {b} into {c}"
        )

    def _named_chip(self) -> Chip:
        if self.chip is None:
            raise Unsupported("matrix instructions differ between chips; name one with chipset=")
        return self.chip

    def _taking(self, type: MMAMatrixType) -> Sequence[MatrixInstruction]:
        chip, role = self._named_chip(), _role(type)
        if found := [each for each in chip.instructions if _takes(each, type)]:
            return found
        shapes = [each.shape(role) for each in chip.instructions if each.holds(role, _name(type))]
        known = " and ".join(f"{rows}x{cols}" for rows, cols in dict.fromkeys(shapes))
        raise Unsupported(
            f"no instruction of {chip.name} has an operand of type '{type}'"
            + (f"; it has {known}" if known else "")
        )


def _role(type: MMAMatrixType) -> Role:
    return Role(type.get_operand().removesuffix("Op"))


def _name(type: MMAMatrixType) -> str:
    """The element as the records spell it. An accumulator's sign makes no difference."""
    element = type.element_type
    return "i32" if isinstance(element, IntegerType) and element.bitwidth == 32 else str(element)


def _takes(instruction: MatrixInstruction, type: MMAMatrixType) -> bool:
    role = _role(type)
    return instruction.shape(role) == type.get_shape() and instruction.holds(role, _name(type))
