"""`linalg.index`."""

from xdsl.dialects.linalg import ops as stock
from xdsl.irdl import traits_def
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.linalg.view import StructuredView
from xgpu.xdsl_extras.definition.op_extension import op_extension


@op_extension
class IndexOp(stock.IndexOp):
    """The position in one of the loops of the structured op around it."""

    traits = traits_def()

    def verify_(self) -> None:
        parent, dim = self.parent_op(), self.dim.value.data
        if isinstance(parent, stock.GenericOp):
            loops = len(parent.iterator_types)
        elif view := parent and StructuredView.of(parent):
            loops = len(view.iterators)
        else:
            raise VerifyException("expected parent op with LinalgOp interface")
        if not 0 <= dim < loops:
            raise VerifyException(
                f"expected dim ({dim}) to be lower than the number of loops ({loops}) of the "
                "enclosing LinalgOp"
            )
