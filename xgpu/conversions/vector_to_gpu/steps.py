"""Says how one piece is made from others, by the op that defines its vector."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.elementwise import EXTENSIONS, is_elementwise
from xgpu.analysis.insertions import Insertions, insertion_of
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
from xgpu.transforms.captured_vectors import is_launch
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
        self._launches: dict[Block, Operation | None] = {}
        self._insertions = Insertions()
        self._uniformity = uniformity
        self._multiplies: dict[Problem, Sequence[Multiply]] = {}

    def multiplies(self, matmul: Matmul, axes: Axes, shape: tuple[int, int]) -> Sequence[Multiply]:
        """The matrix ops that can compute a window of the result that has these axes and shape."""
        a, b = matmul.inputs(axes)
        inputs, accumulator = (element_of(a.value), element_of(b.value)), element_of(matmul.acc)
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
        tile = accumulator.shape
        if rows % tile[0] or cols % tile[1]:
            if self._backend.splits_tiles:
                cause = f"writes {rows}x{cols} elements, not a multiple of {tile[0]}x{tile[1]}"
                raise Refusal(op, cause)
            tile = rows, cols
        fragment = accumulator._replace(shape=tile, element=element_of(write.vector))
        step = dict(zip(axes, tile, strict=True))
        origins = product(*(range(0, size, step.get(dim, 1)) for dim, size in enumerate(shape)))
        for count, origin in enumerate(origins):
            if count == MAX_SPLIT:
                raise Refusal(op, f"would take more than {MAX_SPLIT} stores")
            yield self._store(write, Window(origin, axes), fragment)

    def making(self, piece: Piece) -> Step:
        step = self._in_some_form(piece)
        for input in step.inputs:
            if isinstance(input.value, BlockArgument) and not self._carried.slot_of(input.value):
                cause = "takes a vector argument, and a fragment can only come from memory"
                raise Refusal(step.op, cause)
            owner = input.value.owner
            block = owner if isinstance(owner, Block) else owner.parent
            if block is not step.op.parent and self._launch_at(block) is not self._launch_at(
                step.op.parent
            ):
                raise Refusal(step.op, "takes a vector from the host, which holds no fragments")
        return step

    def _launch_at(self, block: Block | None) -> Operation | None:
        """The outermost launch around the block."""
        if block is None or (op := block.parent_op()) is None:
            return None
        if block not in self._launches:
            self._launches[block] = self._launch_at(op.parent) or (op if is_launch(op) else None)
        return self._launches[block]

    def _store(self, write: Transfer, window: Window, fragment: Fragment) -> Step:
        try:
            build = self._backend.store(write, window, fragment)
        except Refusal:
            if (other := self._backend.other_form(fragment)) is None:
                raise
            fragment, build = other, self._backend.form_of(other).store(write, window, other)
        return Step(write.op, [Piece(write.vector, window, fragment)], build)

    def _in_some_form(self, piece: Piece) -> Step:
        """Products are made and carried in the back end's own form. All else may use either."""
        if self._backend.form_of(piece.fragment) is not self._backend:
            return (self._may_be_a_product(piece) and self._converted(piece)) or self._step(piece)
        try:
            return self._step(piece)
        except Refusal:
            if self._may_be_a_product(piece) or (step := self._converted(piece)) is None:
                raise
            return step

    def _may_be_a_product(self, piece: Piece) -> bool:
        value = piece.value
        return not piece.clearing and (
            value.owner in self._matmuls or bool(self._carried.slot_of(value))
        )

    def _converted(self, piece: Piece) -> Step | None:
        op = piece.clearing.op if piece.clearing else self._place_of(piece.value)
        if (conversion := self._backend.conversion(op, piece.fragment)) is None:
            return None
        source = piece._replace(fragment=conversion.source)
        return Step(op, [source], conversion.build, conversion.load_order)

    def _place_of(self, value: SSAValue) -> Operation:
        """The op before which the pieces of the value are at hand."""
        owner = value.owner
        if isinstance(owner, Block):
            return cast(Operation, owner.first_op)
        return cast(Operation, owner.next_op) if self._carried.slot_of(value) else owner

    def _step(self, piece: Piece) -> Step:
        value, window, fragment, clearing = piece
        form = self._backend.form_of(fragment)
        if clearing:
            return Step(
                clearing.op, [Piece(value, window, fragment)], form.clear(clearing, fragment)
            )
        if slot := self._carried.slot_of(value):
            op = slot.channel.op
            for sender in slot.channel.senders:
                self._require_uniform(sender, ())
            sent = [Piece(each, window, fragment) for each in slot.sent]
            return Step(op, sent, Carry(form.type_of(op, fragment)))
        assert isinstance(value, OpResult)
        op = value.op
        if isinstance(op, READS):
            return form.load(self._transfer(op), window, fragment)
        if op in self._matmuls:
            return self._product(self._matmuls[op], window, fragment)
        if view := view_of(op):
            return Step(op, [Piece(view.source, view.pull(window), fragment)], form.view(op))
        if isinstance(op, EXTENSIONS) and bits_of(fragment.element) < bits_of(element_of(value)):
            # The matrix op extends its inputs by itself.
            return Step(op, [Piece(op.operands[0], window, fragment)], form.view(op))
        if is_elementwise(op):
            return self._elementwise(op, window, fragment)
        if isinstance(op, Splat):
            return self._splat(op, piece)
        if insertion := insertion_of(op):
            if (source := self._insertions.source_of(insertion, window, fragment.shape)) is None:
                raise Refusal(
                    op, "joins a {}x{} fragment from several parts".format(*fragment.shape)
                )
            return Step(op, [Piece(*source, fragment)], form.view(op))
        raise Refusal(op, "gives a vector that cannot be made as a fragment")

    def _product(self, matmul: Matmul, window: Window, fragment: Fragment) -> Step:
        op = matmul.op
        self._require_uniform(op, [matmul.mask] if matmul.mask else ())
        multiplies = self.multiplies(matmul, window.axes, fragment.shape)
        multiply = next((each for each in multiplies if each.c == fragment), None)
        if multiply is None:
            raise Refusal(op, "has no instruction in common with the rest of its group")
        (m, k), n = multiply.a.shape, fragment.shape[1]
        if matmul.volume > MAX_SPLIT * m * n * k:
            raise Refusal(op, f"would take more than {MAX_SPLIT} matrix ops")
        inputs = [
            Piece(matmul.acc, window, fragment),
            *matmul.operands(window, multiply.a, multiply.b),
        ]
        return Step(op, inputs, partial(_accumulate, self._backend.multiply(multiply)))

    def _splat(self, op: Splat, piece: Piece) -> Step:
        if isinstance(op, arith.ConstantOp) and splat_value(op.value) is None:
            raise Refusal(op, "is not a splat")
        self._require_uniform(op, op.operands)
        # All windows of a splat are alike, so one stands for them.
        first = piece._replace(window=Window((0,) * len(piece.window.origin), (None, None)))
        form = self._backend.form_of(piece.fragment)
        if piece != first:
            return Step(op, [first], form.view(op))
        return Step(op, (), form.splat(op, piece.fragment))

    def _elementwise(self, op: Operation, window: Window, fragment: Fragment) -> Step:
        build = self._backend.form_of(fragment).elementwise(op, fragment)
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
        if isinstance(op.parent_op(), MaskOp):
            raise Refusal(op, "has two masks")
        if not isinstance(buffer_type, MemRefType):
            raise Refusal(op, "works on a tensor, and matrix ops need a memref; bufferize first")
        if buffer_type.element_type != element_of(transfer.vector):
            raise Refusal(op, "works on a memref whose elements are not the vector's")
        if min(filter(None, transfer.view.dims), default=0) < 0:
            raise Refusal(op, "works on a memref of lower rank than the vector")
        if self._buffers.is_private(transfer.buffer):
            raise Refusal(op, "works on memory of which each lane has its own copy")
        if isinstance(op, WRITES) and transfer.overlaps_itself():
            raise Refusal(op, "writes rows that overlap")
        self._require_uniform(op, op.operands[1:] if isinstance(op, WRITES) else op.operands)
        return transfer

    def _require_uniform(self, op: Operation, operands: Sequence[SSAValue]) -> None:
        if obstacle := self._uniformity.obstacle(op, operands):
            raise Refusal(op, obstacle)


def _accumulate(multiply: Build, builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue | None:
    total: SSAValue | None = inputs[0]
    for a, b in zip(inputs[1::2], inputs[2::2], strict=True):
        assert total is not None
        total = multiply(builder, (a, b, total))
    return total
