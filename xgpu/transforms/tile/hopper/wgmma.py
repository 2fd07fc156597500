"""The pass `xgpu-use-wgmma`."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    IntegerAttr,
    ModuleOp,
    VectorType,
)
from xdsl.ir import Operation
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.products import SumOfProducts, find_contractions
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of
from xgpu.dialects.tile import SUBGROUPS, CopyOp, LayoutAttr
from xgpu.dialects.tile.products import MmaOp, MmaOperand
from xgpu.dialects.vector import TransposeOp
from xgpu.hardware.instructions import Family
from xgpu.hardware.wgmma import turning_layout, wgmma_named
from xgpu.transforms.tile.hopper.matrices import NoWgmma
from xgpu.transforms.tile.hopper.memory import allocate, rewritten_stages
from xgpu.transforms.tile.hopper.operands import (
    Home,
    Operand,
    Product,
    instruction_named_by,
    product_of,
)
from xgpu.transforms.tile.kernels import tma_kernels
from xgpu.transforms.tile.loops import builder_before, erase_dead_code_around
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_type_of


@dataclass(frozen=True)
class UseWgmmaPass(ModulePass):
    """Turns the products that `xgpu-use-tma` has marked into `tile.mma`.

    An operand stays where TMA put it, and an A that is computed stays in registers. The subgroups
    write an operand to a buffer of its own if it is a computed B, or if K is not contiguous and
    wgmma cannot transpose its type.
    """

    name = "xgpu-use-wgmma"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in (kernels := tma_kernels(ValueFlow(op))):
            stated = kernel.attributes.get(SUBGROUPS)
            for contraction in list(find_contractions(kernel)):
                if instruction := wgmma_named(instruction_named_by(contraction.op) or ""):
                    if not isinstance(stated, IntegerAttr):
                        raise LocatedError.at(kernel, f"expected a number of '{SUBGROUPS}'")
                    pattern = ContractionToMma(contraction, instruction.family, stated.value.data)
                    pattern.match_and_rewrite(contraction.op, PatternRewriter(contraction.op))
        erase_dead_code_around(kernels)


@dataclass
class ContractionToMma(RewritePattern):
    contraction: SumOfProducts
    family: Family
    subgroups: int

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        try:
            product = product_of(self.contraction, self.family)
        except NoWgmma as reason:
            raise LocatedError.at(op, str(reason)) from None
        a, b = map(self._at_home, [product] * 2, (product.a, product.b), product.homes)
        b = b._replace(is_transposed=not b.is_transposed)
        new = MmaOp(cast(str, instruction_named_by(op)), a, b, product.acc)
        inherit_span(new, op)
        rewriter.replace(op, new)

    def _at_home(self, product: Product, operand: Operand, home: Home) -> MmaOperand:
        """It counts as transposed unless its rows run along K. It starts out on the first stage."""
        b = builder_before(product.op)
        if home is Home.STAGE:
            buffer = cast(Transfer, operand.read).buffer
            return MmaOperand(buffer, b.value(0), not operand.is_k_major)
        if home is Home.REWRITTEN:
            return self._rewritten(product, operand)
        if operand.is_k_major:
            return MmaOperand(operand.value)
        inherit_span(turned := b.add(TransposeOp(operand.value, [1, 0])), product.op)
        return MmaOperand(turned.result)

    def _rewritten(self, product: Product, operand: Operand) -> MmaOperand:
        is_k_major = operand.is_k_major or not product.kind.transposes
        axes = (operand.free_axis, operand.k_axis)[:: 1 if is_k_major else -1]
        rows, columns = (shape_of(operand.value)[axis] for axis in axes)
        element, b = element_type_of(operand.value.type), builder_before(product.op)
        buffer = allocate(product.op, element, [rewritten_stages(product), rows, columns])
        origin = b.values([0] * 3)
        if read := operand.read:
            tile, zero = VectorType(element, [rows, columns]), b.zero(element)
            new = CopyOp(read.buffer, origin, zero, None, buffer, origin, tile, (2, 1), [True] * 2)
            new.layout = LayoutAttr(turning_layout(product.kind, (rows, columns), self.subgroups))
        else:
            dims = tuple(AffineExpr.dimension(1 + axes.index(axis)) for axis in range(2))
            in_bounds = ArrayAttr([BoolAttr.from_bool(True)] * 2)
            map = AffineMapAttr(AffineMap(3, 0, dims))
            new = vector.TransferWriteOp(operand.value, buffer, origin, in_bounds, None, map)
        inherit_span(b.add(new), product.op)
        return MmaOperand(buffer, origin[0], not is_k_major)
