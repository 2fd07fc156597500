"""`linalg.fill_rng_2d`."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, f64, i32
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.linalg.bodies import convert
from xgpu.dialects.linalg.elementwise import Pointwise
from xgpu.dialects.linalg.index import IndexOp
from xgpu.dialects.linalg.named import Properties
from xgpu.dialects.linalg.operands import shape_of

_MULTIPLIER, _INCREMENT = 1103515245, 12345
_HALF_RANGE, _INVERSE_RANGE = 2147483647.0, 2.3283064e-10


@irdl_op_definition
class FillRng2DOp(Pointwise):
    """Fills a matrix with numbers from `min` to `max`, which a `seed` and each place decide."""

    name = "linalg.fill_rng_2d"

    @classmethod
    def num_inputs(cls, properties: Properties) -> int:
        return 3

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        low, high, state, output = scalars
        low, high, state = convert(low, f64), convert(high, f64), convert(state, i32)
        factor, step = (arith.ConstantOp(IntegerAttr(n, i32)) for n in (_MULTIPLIER, _INCREMENT))
        for loop in range(2):
            mixed = arith.AddiOp(convert(IndexOp(loop).result, i32), state)
            state = arith.AddiOp(arith.MuliOp(mixed, factor), step).result
        half, inverse = (arith.ConstantOp(FloatAttr(x, f64)) for x in (_HALF_RANGE, _INVERSE_RANGE))
        scale = arith.MulfOp(arith.SubfOp(high, low), inverse)
        scaled = arith.MulfOp(arith.AddfOp(half, convert(state, f64)), scale)
        return convert(arith.AddfOp(scaled, low).result, output.type)

    def verify_own_properties(self) -> None:
        if any(map(shape_of, self.inputs)) or len(shape_of(self.outputs[0])) != 2:
            raise VerifyException("expected three scalars and an output of rank 2")
