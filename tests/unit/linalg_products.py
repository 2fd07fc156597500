"""The steps of a random linalg program that multiply: contractions and convolutions."""

import re

from linalg_ir import SMALL, Range, Size, affine_map, arith_op, listed
from linalg_structured import Structured, require, room

from xgpu.dialects import linalg

MOST_TERMS = 300

PRODUCTS = [
    *(linalg.MatmulOp, linalg.BatchMatmulOp) * 4,
    *(linalg.DotOp, linalg.MatvecOp, linalg.VecmatOp, linalg.BatchMatvecOp, linalg.BatchVecmatOp),
    *(linalg.BatchReduceMatmulOp, linalg.Mmt4dOp),
    *(linalg.QuantizedMatmulOp, linalg.QuantizedBatchMatmulOp),
]


class Products(Structured):
    def product(self, x):
        op = self.pick(*PRODUCTS)
        return self.multiplied(x, op.name, op.INDEXING)

    def window(self, x):
        ops = [op for op in linalg.WINDOW_OPS.values() if "unsigned" not in op.name]
        fitting = [op for op in ops if len(_indices(op.INDEXING)[1][0]) == x.rank]
        op = self.pick(*(fitting if fitting and self.chance(0.8) else ops))
        if op not in fitting:
            x = self.fresh(x.element, self.new_shape(len(_indices(op.INDEXING)[1][0])))
        return self.multiplied(
            x, op.name, op.INDEXING, "strides" in op.get_irdl_definition().properties
        )

    def contraction(self, x):
        """Any batch, row and summed dimensions, in any order, as `einsum` gives them."""
        require(x.rank)
        lhs = [f"{self.pick('b', 'm', 'm', 'k')}{dim}" for dim in range(x.rank)]
        lhs[self.random.randrange(x.rank)] = "k"
        rhs = self.shuffled(
            [*(each for each in lhs if each[0] != "m"), *["n", "n1"][: self.pick(1, 1, 2)]]
        )
        output = [each for each in dict.fromkeys(lhs + rhs) if each[0] != "k"]
        output = self.shuffled(output) if self.chance(0.3) else output
        loops = output + [each for each in lhs if each[0] == "k"]
        indexing = "{}: {}, {} -> {}".format(*map(" ".join, (loops, lhs, rhs, output)))
        return self.multiplied(x, self.pick("linalg.generic", "linalg.contract"), indexing)

    def multiplied(self, x, name, indexing, has_steps=False):
        """Any op whose maps are written as in `xgpu.dialects.linalg`, with x as one factor."""
        loops, (*factors, output) = _indices(indexing)
        sides = [side for side in (0, 1) if len(factors[side]) == x.rank]
        require(sides and (0 in sides or "+" not in indexing))
        side = 0 if "+" in indexing else self.pick(*sides)
        sizes, strides, dilations = {}, [], []
        for index, size in zip(factors[side], x.shape, strict=True):
            if "+" not in index:
                sizes[index] = size
                continue
            require(size.number)
            stride, dilation = (self.pick(1, 1, 2) if has_steps else 1 for _ in range(2))
            width = self.random.randint(1, min(3, (size.number - 1) // dilation + 1))
            reach, (image, window) = (width - 1) * dilation + 1, index.split("+")
            count = (size.number - reach) // stride + 1
            sizes[image] = self.derived(f"(s0 - {reach}) floordiv {stride} + 1", count, size)
            sizes[window], strides, dilations = (
                Size(width),
                [*strides, stride],
                [*dilations, dilation],
            )
        for loop in (loop for loop in loops if loop not in sizes):
            known = [
                room(sizes[i] for i in each if i in sizes) for each in (factors[1 - side], output)
            ]
            sizes[loop] = self.new_size(self.most // max(known))
        terms = room(sizes[loop] for loop in loops if loop not in output)
        require(terms <= MOST_TERMS)
        is_quantized, is_pooling = len(factors) == 4, "pooling" in name
        require(not (is_quantized and x.range.error))
        element = "i8" if is_quantized else x.element if x.element != "i1" else "f16"
        x = self.small(x, element)
        other, shape = element, [sizes[index] for index in factors[1 - side]]
        if element in ("f16", "bf16") and self.chance(0.1):
            other = self.pick("f16", "bf16", "f32", "i8")
        y = self.empty("f32", shape) if is_pooling else self.operand(other, shape, exact=True)
        inputs = [x, y][:: -1 if side else 1] + [self.scalar("i32") for _ in factors[2:]]
        term = (
            x.range
            if is_pooling
            else (x.range + Range(SMALL * is_quantized))
            * Range(2 * SMALL if is_quantized else SMALL)
        )
        total = term * Range(terms) + Range()
        wide = (
            "i32"
            if is_quantized
            else self.accumulator_for(element if other == element else "f32", total)
        )
        result = self.initial(wide, [sizes[index] for index in output], inputs)
        ranges = [total.rounded(wide, terms**0.5)]
        indices = [
            [loops.index(i) for i in each] for each in (*factors, output) if "+" not in indexing
        ]
        if name == "linalg.generic":

            def compute(a, b, sum):
                term = self.op(
                    f"{arith_op('mul', wide)} {self.cast(a, wide)}, {self.cast(b, wide)} : $",
                    wide,
                    Range(),
                )
                return [self.op(f"{arith_op('add', wide)} {sum}, {term} : $", wide, Range())]

            *inputs, result = zip([*inputs, result], indices, strict=True)
            return self.generic(
                len(loops),
                inputs,
                [result],
                compute,
                range(len(output), len(loops)),
                lambda _: ranges,
            )
        if name == "linalg.contract":
            name += f" indexing_maps = [{listed(affine_map(len(loops), each) for each in indices)}]"
        if has_steps:
            type = f"tensor<{len(strides)}xi64>"
            name += (
                f" {{strides = dense<{strides}> : {type}, dilations = dense<{dilations}> : {type}}}"
            )
        return self.structured(name, inputs, [result], ranges)


def _indices(indexing):
    loops, operands = indexing.split(":")
    return loops.split(), [operand.split() for operand in re.split(",|->", operands)]
