"""Additions to xDSL's `cf` dialect: the `weights` of a conditional branch."""

from xdsl.dialects import cf
from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.ir import Dialect
from xdsl.irdl import opt_prop_def
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension

__all__ = ["Cf"]


@op_extension
class ConditionalBranchOp(cf.ConditionalBranchOp):
    """A two-way branch, which may say how likely each way is."""

    branch_weights = opt_prop_def(DenseArrayBase.constr(i32))

    assembly_format = """
        $cond (`weights` `(` $branch_weights^ `)`)? `,`
        $then_block (`(` $then_arguments^ `:` type($then_arguments) `)`)? `,`
        $else_block (`(` $else_arguments^ `:` type($else_arguments) `)`)?
        attr-dict
    """

    def verify_(self) -> None:
        if self.branch_weights is not None and (count := len(self.branch_weights)) not in (0, 2):
            raise VerifyException(
                f"expects number of branch weights to match number of successors: {count} vs 2"
            )


Cf = Dialect("cf", [ConditionalBranchOp], [])
