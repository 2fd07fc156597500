"""The matrix instructions, by their shape and types. Each computes A * B + C over a wavefront."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import (
    I32,
    AnyFloat,
    IntegerAttr,
    UnitAttr,
    VectorType,
    f64,
    i8,
    i16,
    i32,
    i64,
)
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect

from xgpu.dialects.amdgpu.attributes import MFMAPermB, MFMAPermBAttr
from xgpu.dialects.amdgpu.checks import (
    FP4,
    FP6,
    FP8,
    OCP_FP8,
    element_bits,
    length_of,
    one_of,
    require,
    verify_values,
)
from xgpu.xdsl_extras.definition.type_checks import TypeCheck
from xgpu.xdsl_extras.shapes import element_type_of

_ZERO = IntegerAttr(0, i32)
_SHAPE = "custom<MNK>($m, $n, $k)"
_PRODUCT = f"{_SHAPE} $sourceA `*` $sourceB `+` $destC"
_TYPES = "`:` type($sourceA) `,` type($sourceB) `,` type($destC)"


@irdl_custom_directive
class MNK(CustomDirective):
    """`16x16x32`"""

    m: AttributeVariable
    n: AttributeVariable
    k: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        for size in (self.m, self.n, self.k):
            if size is not self.m:
                parser.parse_shape_delimiter()
            size.set(state, IntegerAttr(parser.parse_integer(allow_boolean=False), i32))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, MatrixOp)
        state.print_whitespace(printer)
        printer.print_string("x".join(map(str, op.shape)))


class MatrixOp(IRDLOperation, ABC):
    """A subclass with more operands restates these, since IRDL puts its own first."""

    C: ClassVar = VarConstraint("C", AnyAttr())

    sourceA = operand_def()
    sourceB = operand_def()
    destC = operand_def(C)
    m = prop_def(IntegerAttr[I32])
    n = prop_def(IntegerAttr[I32])
    k = prop_def(IntegerAttr[I32])
    destD = result_def(C)

    irdl_options = (ParsePropInAttrDict(),)
    custom_directives = (MNK,)
    traits = traits_def(NoMemoryEffect())

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.m.value.data, self.n.value.data, self.k.value.data

    def _verify_types(self, *checks: TypeCheck) -> None:
        for position, check in enumerate(checks):
            check.verify_operand(self, position)

    def _verify_lengths(self, found: int, blocks: int = 1) -> None:
        """`found` is the number of elements that a lane of 64 has of a dense input."""
        (m, n, k), results = self.shape, length_of(self.destC.type)
        for what, count, actual in (("source", m * k, found), ("result", m * n, results)):
            wanted = count * blocks // 64
            require(
                actual == wanted,
                f"expected {wanted} {what} values for this operation but got {actual}",
            )

    @property
    def _small_floats(self) -> list[bool]:
        elements = map(element_type_of, self.operand_types[:2])
        return [isinstance(each, AnyFloat) and each.bitwidth <= 8 for each in elements]


_MFMA_INPUT = one_of(
    *("f32|f64|i32|i64", "2 x f32", "4|8 x f16", "2|4|8 x bf16", "4|8|16 x i8", f"8 x {FP8}"),
    f"32 x {OCP_FP8}|{FP6}|{FP4}",
)


@irdl_op_definition
class MFMAOp(MatrixOp):
    """CDNA's matrix instruction, on `blocks` independent products.

    `cbsz` and `abid` broadcast one block of A to others, and `blgp` moves B between lanes.
    """

    name = "amdgpu.mfma"

    blocks = prop_def(IntegerAttr[I32], default_value=IntegerAttr(1, i32))
    cbsz = prop_def(IntegerAttr[I32], default_value=_ZERO)
    abid = prop_def(IntegerAttr[I32], default_value=_ZERO)
    blgp = prop_def(MFMAPermBAttr)
    reducePrecision = opt_prop_def(UnitAttr)
    negateA = opt_prop_def(UnitAttr)
    negateB = opt_prop_def(UnitAttr)
    negateC = opt_prop_def(UnitAttr)

    assembly_format = f"{_PRODUCT} attr-dict `blgp` `=` $blgp {_TYPES}"

    def __post_init__(self) -> None:
        # A default in the definition would keep the custom syntax from printing it.
        self.properties.setdefault("blgp", MFMAPermBAttr(MFMAPermB.NONE))
        super().__post_init__()

    def verify_(self) -> None:
        sides, depths = (4, 16, 32), [2**n for n in range(8)]
        verify_values(self, m=sides, n=sides, k=depths, blocks=(1, 2, 4, 16))
        self._verify_types(_MFMA_INPUT, _MFMA_INPUT, one_of("f64", "4|16|32 x f32|i32", "4 x f64"))
        a, b, c = self.operand_types
        if self._small_floats[0]:
            both = "expected both source operands to have small-float elements if one does"
            require(self._small_floats[1], both)
            lengths = "expected both small-float source vectors to have the same length"
            require(length_of(a) == length_of(b), lengths)
        else:
            require(a == b, "expected both non-small-float source operand types to match exactly")
        self._verify_lengths({i32: 4, i64: 8}.get(a, length_of(a)), self.blocks.value.data)
        if element_type_of(c) == f64:
            message = "double-precision ops do not support permuting lanes of"
            require(self.blgp.data is MFMAPermB.NONE, f"{message} B")
            require(self.cbsz == _ZERO, f"{message} A")
        elif self.negateA or self.negateB or self.negateC:
            require(False, "negation flags only available for double-precision operations")
        is_block = 0 <= self.abid.value.data < 2 ** min(self.cbsz.value.data, 32)
        require(is_block, "block ID for permuting A (abid) must be below 2 ** cbsz")


_WMMA_INPUT = one_of(
    *("2 x f32", "4|8|16 x f16|bf16|i4|si4|ui4", "4|8|16|32 x i8|si8|ui8"), f"4|8|32|64 x {OCP_FP8}"
)


@irdl_op_definition
class WMMAOp(MatrixOp):
    """RDNA's matrix instruction. Integers are signed unless their type or a flag says otherwise."""

    name = "amdgpu.wmma"

    subwordOffset = prop_def(IntegerAttr[I32], default_value=_ZERO)
    unsignedA = opt_prop_def(UnitAttr)
    unsignedB = opt_prop_def(UnitAttr)
    clamp = opt_prop_def(UnitAttr)

    assembly_format = f"{_PRODUCT} attr-dict {_TYPES}"

    def verify_(self) -> None:
        verify_values(self, m=[16], n=[16], k=(4, 16, 32, 64, 128), subwordOffset=(0, 1))
        self._verify_types(_WMMA_INPUT, _WMMA_INPUT, one_of("4|8 x f32|i32", "4|8|16 x f16|bf16"))
        lhs, rhs, _ = self.operand_types
        a, b, c = map(element_type_of, self.operand_types)
        require(
            length_of(lhs) == length_of(rhs),
            f"source vectors have different lengths: '{lhs}' vs. '{rhs}'",
        )
        kind = "float" if isinstance(c, AnyFloat) else "int"
        require(
            isinstance(a, AnyFloat) == (kind == "float"),
            f"expected {kind} sources with {kind} destination",
        )
        require(
            a == b or all(self._small_floats),
            f"source element types must match (except for fp8/bf8) but have '{lhs}' and '{rhs}'",
        )
        if kind == "float":
            require(not self.clamp, "clamp flag is not supported for float types")
            require(
                not (self.unsignedA or self.unsignedB),
                "unsigned flags are not supported for float types",
            )


@irdl_op_definition
class SparseMFMAOp(MatrixOp):
    """An MFMA whose A holds two of every four elements along K. `sparseIdx` says which."""

    name = "amdgpu.sparse_mfma"

    sourceA = operand_def()
    sourceB = operand_def()
    destC = operand_def(MatrixOp.C)
    sparseIdx = operand_def()
    cbsz = prop_def(IntegerAttr[I32], default_value=_ZERO)
    abid = prop_def(IntegerAttr[I32], default_value=_ZERO)

    assembly_format = (
        f"{_PRODUCT} `sparse` `(` $sparseIdx `:` type($sparseIdx) `)` attr-dict {_TYPES}"
    )

    def verify_(self) -> None:
        verify_values(self, m=(16, 32), n=(16, 32), k=(16, 32, 64, 128))
        self._verify_types(
            one_of("4|8 x f16|bf16", f"8|16 x i8|{FP8}"),
            one_of("8|16 x f16|bf16", f"16|32 x i8|{FP8}"),
            one_of("4|16 x f32|i32"),
        )
        a, b, _, indices = self.operand_types
        require(
            length_of(b) == 2 * length_of(a),
            "expected dense source operand to have exactly double the number of elements of the "
            "sparse source operand",
        )
        is_alike = element_type_of(a) == element_type_of(b) or all(self._small_floats)
        require(is_alike, "expected source operands to have the same element type")
        data = f"for {element_bits(a)}-bit source data"
        wanted = VectorType(i16, [2]) if element_bits(a) == 8 else VectorType(i8, [4])
        choices = "0 or 1" if element_bits(a) == 8 else "between 0 and 3"
        is_set = self.cbsz != _ZERO or self.abid.value.data < length_of(wanted)
        require(is_set, f"ABID must be {choices} {data}")
        require(indices == wanted, f"expected {wanted} sparse indices {data}, but got '{indices}'")
        self._verify_lengths(length_of(b))


@irdl_op_definition
class ScaledMFMAOp(MatrixOp):
    """An MFMA on small floats that are first scaled by a power of two for each lane."""

    name = "amdgpu.scaled_mfma"

    sourceA = operand_def()
    sourceB = operand_def()
    destC = operand_def(MatrixOp.C)
    scalesA = operand_def()
    scalesB = operand_def()
    scalesIdxA = prop_def(IntegerAttr[I32])
    scalesIdxB = prop_def(IntegerAttr[I32])

    assembly_format = (
        f"{_SHAPE} ` ` `(` $scalesA `` `[` $scalesIdxA `]` `*` $sourceA `)` `*` "
        "`(` $scalesB `` `[` $scalesIdxB `]` `*` $sourceB `)` `+` $destC attr-dict `:` "
        "type($scalesA) `,` type($sourceA) `,` type($scalesB) `,` type($sourceB) `,` type($destC)"
    )

    def verify_(self) -> None:
        verify_values(
            self, m=(16, 32), n=(16, 32), k=(64, 128), scalesIdxA=range(4), scalesIdxB=range(4)
        )
        input, scale = one_of(f"32 x {OCP_FP8}|{FP6}|{FP4}"), one_of("f8E8M0FNU", "4 x f8E8M0FNU")
        self._verify_types(input, input, one_of("4|16 x f32"), scale, scale)


@irdl_op_definition
class ScaledWMMAOp(MatrixOp):
    """A WMMA on small floats that are first scaled block by block."""

    name = "amdgpu.scaled_wmma"

    sourceA = operand_def()
    sourceB = operand_def()
    destC = operand_def(MatrixOp.C)
    scaleA = operand_def()
    scaleB = operand_def()
    a_first_scale_lane = prop_def(IntegerAttr[I32])
    b_first_scale_lane = prop_def(IntegerAttr[I32])

    assembly_format = (
        f"{_SHAPE} ` ` `(` $scaleA `*` $sourceA `)` `*` `(` $scaleB `*` $sourceB `)` `+` $destC "
        "attr-dict `:` type($scaleA) `,` type($sourceA) `,` type($scaleB) `,` type($sourceB) `,` "
        "type($destC)"
    )

    def verify_(self) -> None:
        verify_values(
            self,
            m=(16, 32),
            n=[16],
            k=[128],
            a_first_scale_lane=(0, 16),
            b_first_scale_lane=(0, 16),
        )
        input = one_of(f"64 x {OCP_FP8}|{FP6}", f"64|128 x {FP4}")
        scale = one_of("4|8 x f8E8M0FNU|f8E4M3FN")
        self._verify_types(input, input, one_of("8|16 x f32"), scale, scale)
        m, (a, b, c, *scales) = self.shape[0], map(length_of, self.operand_types)
        require(c == m // 2, f"expected output vector of length {m // 2} but got {c}")
        for name, wanted, found in (("sourceA", 4 * m, a), ("sourceB", 64, b)):
            require(
                found == wanted,
                f"for {m}x16x128, {name} must have {wanted} elements but got {found}",
            )
        require(scales[0] == scales[1], "scaleA and scaleB must have equal vector length")
        lhs, rhs, _, *by = map(element_type_of, self.operand_types)
        # Only floats of four bits can have scales that are no powers of two.
        require(
            all(
                element_bits(x) == 4 or str(y) == "f8E8M0FNU"
                for x, y in zip((lhs, rhs), by, strict=True)
            )
            and (by[0] == by[1] or lhs != rhs),
            f"invalid combination of matrix and scale types: sourceA='{lhs}', scaleA='{by[0]}', "
            f"sourceB='{rhs}', scaleB='{by[1]}'",
        )
