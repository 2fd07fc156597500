"""Says how one piece is made from others, by the op that defines its vector."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.elementwise import EXTENSIONS, is_elementwise
from xgpu.analysis.transfers import READS, WRITES, Buffers, Transfer, transfer_of
from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.windows import Axes, Window, shape_of, view_of
from xgpu.conversions.vector_to_gpu.backend import Backend, Multiply, Problem, Splat
from xgpu.conversions.vector_to_gpu.matmul import Matmul
from xgpu.conversions.vector_to_gpu.pieces import (
    Build,
    Carry,
    Fragment,
    Piece,
    Refusal,
    Step,
    bits_of,
    element_of,
)
from xgpu.dialects.vector import MaskOp
from xgpu.xdsl_extras.splats import splat_value

MAX_SPLIT = 4096
"""The most matrix ops that one contraction, or stores that one write, is split into."""


class Steps:
    def __init__(
        self,
        backend: Backend,
        matmuls: Sequence[Matmul],
        carried: CarriedValues,
        uniformity: Uniformity,
    ):
        self._backend = backend
        self._matmuls: dict[Operation, Matmul] = {each.op: each for each in matmuls}
        self._carried = carried
        self._buffers = Buffers()
        self._uniformity = uniformity
        self._multiplies: dict[Problem, Sequence[Multiply]] = {}

    def multiplies(self, matmul: Matmul, axes: Axes, shape: tuple[int, int]) -> Sequence[Multiply]:
        """The matrix ops that can compute a window of the result that has these axes and shape."""
        a, b = matmul.inputs(axes)
        inputs, accumulator = (element_of(a.value), element_of(b.value)), element_of(matmul.op.acc)
        if max(map(bits_of, inputs)) > bits_of(accumulator):
            raise Refusal(matmul.op, "has inputs that are wider than its accumulator")
        narrow = a.narrow_element, b.narrow_element
        problem = Problem(*shape, matmul.k, inputs, narrow, accumulator, matmul.instruction)
        if (multiplies := self._multiplies.get(problem)) is None:
            multiplies = self._multiplies[problem] = self._backend.multiplies(matmul.op, problem)
        return multiplies

    def stores(self, op: Operation, axes: Axes, accumulator: Fragment) -> Iterator[Step]:
        """The stores that do the work of a write, in tiles like `accumulator`."""
        write = self._transfer(op)
        shape = shape_of(write.vector)
        rows, cols = (shape[axis] for axis in axes if axis is not None)
        tile = accumulator.shape if self._backend.splits_tiles else (rows, cols)
        if rows % tile[0] or cols % tile[1]:
            cause = f"writes {rows}x{cols} elements, not a multiple of {tile[0]}x{tile[1]}"
            raise Refusal(op, cause)
        fragment = accumulator._replace(shape=tile, element=element_of(write.vector))
        step = dict(zip(axes, tile, strict=True))
        origins = product(*(range(0, size, step.get(dim, 1)) for dim, size in enumerate(shape)))
        for count, origin in enumerate(origins):
            if count == MAX_SPLIT:
                raise Refusal(op, f"would take more than {MAX_SPLIT} stores")
            piece = Piece(write.vector, Window(origin, axes), fragment)
            yield Step(op, [piece], self._backend.store(write, piece.window, fragment))

    def making(self, piece: Piece) -> Step:
        step = self._step(piece)
        for input in step.inputs:
            if isinstance(input.value, BlockArgument) and not self._carried.slot_of(input.value):
                cause = "takes a vector argument, and a fragment can only come from memory"
                raise Refusal(step.op, cause)
        return step

    def _step(self, piece: Piece) -> Step:
        value, window, fragment = piece
        if slot := self._carried.slot_of(value):
            op = slot.channel.op
            sent = [Piece(each, window, fragment) for each in slot.sent]
            return Step(op, sent, Carry(self._backend.type_of(op, fragment)))
        assert isinstance(value, OpResult)
        op = value.op
        if isinstance(op, READS):
            return self._backend.load(self._transfer(op), window, fragment)
        if op in self._matmuls:
            return self._product(self._matmuls[op], window, fragment)
        if view := view_of(op):
            source = Piece(view.source, view.pull(window), fragment)
            return Step(op, [source], self._backend.view(op))
        if isinstance(op, EXTENSIONS) and bits_of(fragment.element) < bits_of(element_of(value)):
            # The matrix op extends its inputs by itself.
            return Step(op, [Piece(op.operands[0], window, fragment)], self._backend.view(op))
        if is_elementwise(op):
            return self._elementwise(op, window, fragment)
        if isinstance(op, Splat):
            return self._splat(op, piece)
        if isinstance(op, MaskOp):
            raise Refusal(op, "masks an input, and a matrix op has no mask")
        raise Refusal(op, "gives a vector that cannot be made as a fragment")

    def _product(self, matmul: Matmul, window: Window, fragment: Fragment) -> Step:
        op = matmul.op
        self._require_uniform(op, ())
        multiplies = self.multiplies(matmul, window.axes, fragment.shape)
        multiply = next((each for each in multiplies if each.c == fragment), None)
        if multiply is None:
            raise Refusal(op, "has no instruction in common with the rest of its group")
        (m, k), n = multiply.a.shape, fragment.shape[1]
        if matmul.volume > MAX_SPLIT * m * n * k:
            raise Refusal(op, f"would take more than {MAX_SPLIT} matrix ops")
        a, b = matmul.inputs(window.axes)
        inputs = [Piece(op.acc, window, fragment)]
        for a_window, b_window in matmul.factors(window, k):
            inputs += [Piece(a.value, a_window, multiply.a), Piece(b.value, b_window, multiply.b)]
        build = partial(_accumulate, self._backend.multiply(multiply))
        return Step(op, inputs, build, multiply.caveat)

    def _splat(self, op: Splat, piece: Piece) -> Step:
        if isinstance(op, arith.ConstantOp) and splat_value(op.value) is None:
            raise Refusal(op, "is not a splat")
        self._require_uniform(op, op.operands)
        # All windows of a splat are alike, so one stands for them.
        first = piece._replace(window=Window((0,) * len(piece.window.origin), (None, None)))
        if piece != first:
            return Step(op, [first], self._backend.view(op))
        return Step(op, (), self._backend.splat(op, piece.fragment))

    def _elementwise(self, op: Operation, window: Window, fragment: Fragment) -> Step:
        build = self._backend.elementwise(op, fragment)
        vectors = [each for each in op.operands if isinstance(each.type, VectorType)]
        self._require_uniform(op, [each for each in op.operands if each not in vectors])
        inputs: list[Piece] = []
        for operand in vectors:
            is_cast = element_of(operand) != element_of(op.results[0])
            element = element_of(operand) if is_cast else fragment.element
            inputs.append(Piece(operand, window, fragment._replace(element=element)))
        return Step(op, inputs, build)

    def _transfer(self, op: Operation) -> Transfer:
        transfer = transfer_of(op)
        buffer_type = transfer.buffer.type
        if transfer.has_mask or isinstance(op.parent_op(), MaskOp):
            raise Refusal(op, "is masked, and a matrix op has no mask")
        if not isinstance(buffer_type, MemRefType):
            raise Refusal(op, "works on a tensor, and matrix ops need a memref; bufferize first")
        if buffer_type.element_type != element_of(transfer.vector):
            raise Refusal(op, "works on a memref whose elements are not the vector's")
        if min(filter(None, transfer.view.dims), default=0) < 0:
            raise Refusal(op, "works on a memref of lower rank than the vector")
        if transfer.may_leave_bounds():
            raise Refusal(op, "may go out of bounds; mark it in_bounds if it cannot")
        if self._buffers.is_private(transfer.buffer):
            raise Refusal(op, "works on memory of which each lane has its own copy")
        if isinstance(op, WRITES) and transfer.overlaps_itself():
            raise Refusal(op, "writes rows that overlap")
        self._require_uniform(op, [transfer.buffer, *transfer.indices])
        return transfer

    def _require_uniform(self, op: Operation, operands: Sequence[SSAValue]) -> None:
        if parent := self._uniformity.divergent_parent(op):
            raise Refusal(op, f"is under a '{parent.name}' that leaves out lanes of a subgroup")
        if any(map(self._uniformity.varies, operands)):
            raise Refusal(op, "has an operand that differs between the lanes of a subgroup")


def _accumulate(multiply: Build, builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue | None:
    total: SSAValue | None = inputs[0]
    for a, b in zip(inputs[1::2], inputs[2::2], strict=True):
        assert total is not None
        total = multiply(builder, (a, b, total))
    return total
