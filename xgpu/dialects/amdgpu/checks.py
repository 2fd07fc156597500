"""What the verifiers of the dialect share."""

from collections.abc import Collection
from math import prod

from xdsl.dialects.builtin import FixedBitwidthType, IntegerAttr, VectorType
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.type_checks import TypeCheck
from xgpu.xdsl_extras.shapes import element_type_of

FP8 = "f8E4M3FN|f8E5M2|f8E4M3FNUZ|f8E5M2FNUZ"
OCP_FP8 = "f8E4M3FN|f8E5M2"
FP6 = "f6E2M3FN|f6E3M2FN"
FP4 = "f4E2M1FN"


def one_of(*forms: str) -> TypeCheck:
    """A form is `f16|f32` for scalars, or `4|8 x f16|f32` for vectors of those lengths."""

    def accepts(type: Attribute) -> bool:
        length = str(length_of(type)) if isinstance(type, VectorType) else ""
        element = str(element_type_of(type))
        parts = (form.rpartition(" x ") for form in forms)
        return any(
            length in ns.split("|") and element in names.split("|") for ns, _, names in parts
        )

    return TypeCheck(" or ".join(f"vector<{x}>" if " x " in x else x for x in forms), accepts)


def length_of(type: Attribute) -> int:
    return prod(type.get_shape()) if isinstance(type, VectorType) else 1


def element_bits(type: Attribute) -> int:
    """0 for a type of no fixed width."""
    element = element_type_of(type)
    return element.bitwidth if isinstance(element, FixedBitwidthType) else 0


def verify_values(op: Operation, **allowed: Collection[int]) -> None:
    """Of the integer properties with these names."""
    for name, values in allowed.items():
        stated = op.properties.get(name)
        if isinstance(stated, IntegerAttr) and stated.value.data not in values:
            raise VerifyException(
                f"attribute '{name}' failed to satisfy constraint: 32-bit signless integer "
                f"attribute whose value is one of {{{', '.join(map(str, values))}}}"
            )


def require(holds: object, message: str) -> None:
    if not holds:
        raise VerifyException(message)
