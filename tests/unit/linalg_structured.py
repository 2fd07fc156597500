"""The operands and structured ops of a random linalg program. Each step grows from one value."""

import re
from math import prod
from random import Random

import numpy as np
from linalg_ir import (
    DTYPES,
    FP8,
    SMALL,
    Range,
    Size,
    Writer,
    affine_map,
    arith_op,
    capacity,
    is_float,
    joined,
    listed,
    typed,
)

NUMBERS = ["f32"] * 6 + ["f16"] * 4 + ["bf16", "bf16", "i32", "i32", "f64", "i8", "i16", "i64"]
ELEMENTS = [*NUMBERS, "i1", *FP8]
SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 8, 12, 16, 16, 17, 24, 32, 33, 64, 70, 130]
LONG_SIZES = [128, 200, 257, 520, 1024, 2100]
"""These take several tiles."""
SMOOTH = ["math.tanh", "math.erf", "math.sin", "math.cos", "math.atan"]
"""Functions whose slope is about 1 at most, and whose values are small."""


class Unsuitable(Exception):
    """The step cannot start from this value. It has written nothing that does harm."""


def require(condition):
    if not condition:
        raise Unsuitable


class Structured(Writer):
    def __init__(self, seed):
        super().__init__()
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.kind = self.pick("tensor", "tensor", "tensor", "tensor", "memref")
        self.dynamic_share = self.pick(0, 0, 0, 0.3, 0.8)
        self.sizes = self.random.sample(SIZES, 4) + [0] * self.chance(0.1)
        self.most = self.pick(2400, 2400, 2400, 2400, 20000)
        """How many elements a value has."""
        self.sizes += self.random.sample(LONG_SIZES, 2) * (self.most > 2400)
        self.arguments, self.used, self.repeats = {}, set(), False

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    # Operands

    def new_size(self, most):
        number = self.pick(*([n for n in self.sizes if n <= most] or [1, 2]))
        return self.maybe_dynamic(number)

    def maybe_dynamic(self, number):
        if not self.chance(self.dynamic_share):
            return Size(number)
        return Size(number, f"arith.addi {self.argument('index', None, number)}, %c0 : index")

    def new_shape(self, rank):
        shape = []
        for _ in range(rank):
            shape.append(self.new_size(self.most // room(shape)))
        return self.shuffled(shape)

    def array(self, element, shape):
        low, high = (0, 1) if element == "i1" else (-SMALL, SMALL)
        numbers = [size.number for size in shape or ()]
        return self.numbers.integers(low, high + 1, numbers).astype(DTYPES[element])

    def argument(self, element, shape, contents=None, kind=None):
        value = self.value(element, Range(), shape, kind or self.kind)
        array = self.array(element, shape) if contents is None else contents
        self.arguments[value] = np.asarray(array, DTYPES[element])
        return value

    def fresh(self, element, shape):
        is_small = room(shape) <= 64 and all(n and not query for n, query in shape)
        if self.kind == "memref" or self.chance(0.75):
            return self.argument(element, shape)
        if is_small:
            bits = self.array(element, shape)
            literal = str(bits.astype(float if is_float(element) else int).tolist())
            return self.op(f"arith.constant dense<{literal}> : $", element, Range(), shape)
        buffer = self.argument(element, shape, kind="memref")
        text = f"bufferization.to_tensor {buffer} restrict : {buffer.type} to $"
        return self.op(text, element, Range(), shape)

    def operand(self, element, shape, exact=False):
        """Often one that exists, so that a producer has several consumers."""
        described = element, [*map(str, shape)], tuple(size.number for size in shape)
        fitting = [
            x
            for x in self.visible
            if (x.element, [*map(str, x.shape)], x.numbers) == described
            and not (exact and (x.range.error or x.range.limit > SMALL))
        ]
        return self.pick(*fitting) if fitting and self.chance(0.6) else self.fresh(element, shape)

    def scalar(self, element):
        if self.chance(0.3):
            return self.argument(element, None)
        return self.constant(self.random.randint(-SMALL, SMALL), element)

    def empty(self, element, shape):
        sizes = listed(self.size(size) for size in shape if size.query)
        op = "tensor.empty" if self.kind == "tensor" else "memref.alloc"
        return self.op(f"{op}({sizes}) : $", element, Range(0), shape, self.kind)

    def filled(self, element, shape, scalar=None):
        scalar = scalar or self.constant(0, element)
        return self.structured(
            "linalg.fill", [scalar], [self.empty(element, shape)], [scalar.range]
        )[0]

    def initial(self, element, shape, inputs):
        """What a reduction starts from: a constant, a broadcast bias or any value."""
        if self.chance(0.6):
            return self.filled(element, shape, self.scalar(element) if self.chance(0.2) else None)
        if shape and self.chance(0.5):
            bias, added = self.operand(element, shape[-1:], True), [*range(len(shape) - 1)]
            output, tail = self.empty(element, shape), f"dimensions = {added}"
            return self.structured("linalg.broadcast", [bias], [output], [bias.range], tail)[0]
        value = self.operand(element, shape, exact=True)
        return value if self.may_write(value, inputs) else self.filled(element, shape)

    def may_write(self, value, inputs):
        is_read = any(value.range is each.range for each in inputs)
        return self.kind == "tensor" or not (is_read or self.repeats)

    # Structured ops

    def structured(self, head, inputs, outputs, ranges, tail="", body=()):
        """The results or, on memrefs, the outputs."""
        self.used.update(inputs, outputs)
        results = outputs
        if self.kind == "tensor":
            pairs = zip(outputs, ranges, strict=True)
            results = [self.value(x.element, range, x.shape) for x, range in pairs]
        for buffer, range in zip(outputs, ranges, strict=True):
            if self.kind == "memref":
                vars(buffer.range).update(vars(buffer.range | range))
        names = f"{listed(results)} = " * (self.kind == "tensor")
        has_arrow = names and not re.match(r"linalg\.(broadcast|transpose|reduce|map)", head)
        arrow = f" -> ({listed(x.type for x in results)})" if has_arrow else ""
        arrow = arrow.replace("(", "").replace(")", "") if len(results) == 1 else arrow
        ins = f"ins({typed(inputs)}) " if inputs else ""
        self.line(f"{names}{head} {ins}outs({typed(outputs)}) {tail}{'{' if body else arrow}")
        if body:
            self.lines += body
            self.line("}" + arrow)
        return results

    def body(self, operands, compute):
        """The arguments and the lines of a body, and the ranges of what it yields."""
        with self.aside() as lines:
            scalars = [self.value(x.element, Range(**vars(x.range))) for x in operands]
            yielded = compute(*scalars)
            self.line(f"linalg.yield {typed(yielded)}")
        return f"({listed(f'{x}: {x.type}' for x in scalars)})", lines, [x.range for x in yielded]

    def generic(self, rank, inputs, outputs, compute, reduced=(), bound=lambda ranges: ranges):
        """Each operand comes with the results of its map."""
        operands = [value for value, _ in (*inputs, *outputs)]
        arguments, lines, ranges = self.body(operands, compute)
        maps = listed(affine_map(rank, indices) for _, indices in (*inputs, *outputs))
        kinds = listed('"reduction"' if loop in reduced else '"parallel"' for loop in range(rank))
        head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
        split, body = len(inputs), [f"  ^bb0{arguments}:", *lines]
        return self.structured(head, operands[:split], operands[split:], bound(ranges), body=body)

    def mapped(self, x, element, function):
        loops = range(x.rank)
        outputs = [(self.empty(element, x.shape), loops)]
        return self.generic(x.rank, [(x, loops)], outputs, lambda y, _: [function(y)])[0]

    def small(self, x, element):
        """x as an operand of a product or a sum."""
        if x.range.error:
            require(x.range.limit < 100)
            return (
                x
                if x.element == element
                else self.mapped(x, element, lambda y: self.cast(y, element))
            )
        if x.element == element and x.range.limit <= 3 * SMALL:
            return x
        return self.mapped(x, element, lambda y: self.cast(self.tamed(y), element))

    def expression(self, scalars, element, rank):
        """Uses each of the scalars."""
        if any(x.range.error for x in scalars):
            working = "f64" if element == "f64" else "f32"
        else:
            working = element if element in NUMBERS and self.chance(0.7) else self.pick(*NUMBERS)
        terms = [self.cast(x, working) for x in scalars]
        if rank and self.chance(0.25):
            position = self.index(f"linalg.index {self.random.randrange(rank)} : index", 10**4)
            terms.append(self.cast(position, working))
        result, *others = self.shuffled([*terms, *[self.scalar(working)] * self.chance(0.6)])
        for other in others:
            result = self.binary(result, other)
        if is_float(element) and element not in FP8 and is_float(working) and self.chance(0.25):
            result = self.smooth(result)
        return self.cast(result, element)

    def binary(self, x, y):
        if x.range.error or y.range.error or self.chance(0.8):
            return self.combined(self.pick("add", "add", "sub", "mul", "mul", "max", "min"), x, y)
        compare = "cmpf olt" if is_float(x.element) else "cmpi slt"
        condition = self.op(f"arith.{compare}, {x}, {y} : {x.type}", "i1", Range(1))
        if self.chance(0.7):
            other = self.combined("sub", y, x)
            return self.op(
                f"arith.select {condition}, {x}, {other} : $", x.element, x.range | other.range
            )
        with self.aside() as lines:
            other = self.combined("mul", y, x)
            self.line(f"scf.yield {typed([other])}")
        result = self.op(f"scf.if {condition} -> $ {{", x.element, x.range | other.range)
        self.lines += lines
        self.line(f"}} else {{ scf.yield {typed([x])} }}")
        return result

    def smooth(self, x):
        if x.range.limit <= SMALL and x.range.error < 0.01 and self.chance(0.3):
            op, range = "math.exp", Range(float(np.exp(x.range.limit)), 60 * x.range.error)
        else:
            op, range = self.pick(*SMOOTH), Range(1.6, 1.2 * x.range.error)
        return self.op(f"{op} {x} : $", x.element, range.inexact(x.element))

    def element_after(self, *inputs):
        if any(x.range.error for x in inputs):
            require(all(x.range.limit < 100 for x in inputs))
            return self.pick("f32", "f32", "f32", "f16", "f64")
        return self.pick(inputs[0].element, inputs[0].element, self.pick(*ELEMENTS))

    def elementwise(self, x):
        """A generic whose inputs may be transposed or broadcast, with one or two results."""
        loops = self.shuffled(range(x.rank)) if self.chance(0.2) else [*range(x.rank)]
        shape = [x.shape[loops.index(loop)] for loop in range(x.rank)]
        inputs = [(x, loops)]
        for _ in range(self.pick(0, 1, 1, 2)):
            kept = [loop for loop in loops if self.chance(0.75)]
            indices = [loop if self.chance(0.9) else "0" for loop in kept]
            sizes = [Size(1) if loop == "0" else shape[loop] for loop in indices]
            if self.chance(0.2):
                sizes = [self.maybe_dynamic(size.number) for size in sizes]
            inputs.append(
                (self.operand(self.pick(x.element, x.element, *ELEMENTS[::5]), sizes), indices)
            )
        values, identity = [value for value, _ in inputs], [*range(x.rank)]
        elements = [self.element_after(*values) for _ in range(self.pick(1, 1, 1, 1, 2))]
        outputs = [(self.empty(element, shape), identity) for element in elements]
        is_update = loops == identity and elements == [x.element] and self.chance(0.4)
        if is_update and self.may_write(x, values[1:]):
            inputs, outputs = inputs[1:], [(x, identity)]

        def compute(*scalars):
            return [self.expression(scalars[: len(values)], each, x.rank) for each in elements]

        return self.generic(x.rank, inputs, outputs, compute)

    def named_elementwise(self, x):
        require(x.element in NUMBERS and x.range.limit < 100)
        kind = self.pick("add", "sub", "mul", "max", "min", "select", "copy", "tanh", "negf")
        inputs, element, range, head = [x], x.element, x.range, f"linalg.{kind}"
        if kind in ("tanh", "negf"):
            require(is_float(element))
            range = Range(1, range.error).inexact(element) if kind == "tanh" else range
        elif kind == "copy":
            range = range.rounded(element := self.pick("f32", "f16", "f64"))
        else:
            inputs.append(self.operand(element, x.shape))
            range = joined(kind, x.range, inputs[1].range).rounded(element)
            require(range.limit < 10**4)
            if kind == "select":
                inputs.insert(0, self.operand("i1", x.shape))
            elif self.chance(0.3):
                head = f"linalg.map {{ {arith_op(kind, element)} }}"
        return self.structured(head, inputs, [self.empty(element, x.shape)], [range])

    def accumulator_for(self, element, range):
        """The narrowest type in which a sum of this range is exact, or now and then a wider one."""
        if not is_float(element) and element != "i64":
            return self.pick("i32", "i32", element if element in NUMBERS else "i32")
        is_exact = not range.error and range.limit <= capacity(element)
        keeps = element in ("f64", "i64") or (is_exact and element not in FP8 and self.chance(0.5))
        return element if keeps else "f32"

    def reduction(self, x):
        """A sum, an extreme, both, or an extreme with its position."""
        require(x.rank)
        reduced = sorted(
            self.random.sample(range(x.rank), self.pick(1, 1, 1, min(2, x.rank), x.rank))
        )
        kept = [loop for loop in range(x.rank) if loop not in reduced]
        shape, terms = [x.shape[loop] for loop in kept], room(x.shape[loop] for loop in reduced)
        x = self.small(x, x.element if x.element in NUMBERS else self.pick(*NUMBERS))
        if not x.range.error and len(reduced) == 1 and self.chance(0.15):
            return self.argmax(x, reduced[0], kept, shape)
        kinds = self.pick(["add"], ["add"], ["add"], ["max"], ["min"], ["add", "max"])
        total = x.range * Range(terms) + Range()
        wide = self.accumulator_for(x.element, total)
        outputs = [self.initial(wide, shape, [x])]
        outputs += [self.filled(wide, shape) for _ in kinds[1:]]
        ranges = [
            total.rounded(wide, terms**0.5) if kind == "add" else x.range | Range()
            for kind in kinds
        ]

        def compute(*scalars):
            term, totals = self.cast(scalars[0], wide), scalars[-len(kinds) :]
            pairs = zip(kinds, totals, strict=True)
            return [
                self.op(f"{arith_op(k, wide)} {term}, {t} : $", wide, Range()) for k, t in pairs
            ]

        if self.chance(0.6):
            outputs = [(each, kept) for each in outputs]
            return self.generic(
                x.rank, [(x, range(x.rank))], outputs, compute, reduced, lambda _: ranges
            )
        inputs = [x] * len(kinds)
        arguments, body, _ = self.body(inputs + outputs, compute)
        tail = f"dimensions = {reduced} {arguments} "
        return self.structured("linalg.reduce", inputs, outputs, ranges, tail, body)

    def argmax(self, x, loop, kept, shape):
        """As PyTorch writes it: of equal elements, the first wins."""

        def compute(term, best, at):
            compare = "cmpf ogt" if is_float(x.element) else "cmpi sgt"
            position = self.cast(self.index(f"linalg.index {loop} : index", 10**4), "i64")
            wins = self.op(f"arith.{compare}, {term}, {best} : {term.type}", "i1", Range(1))
            at = self.op(f"arith.select {wins}, {position}, {at} : $", "i64", position.range)
            return [self.combined("max", term, best), at]

        lowest = self.filled(x.element, shape, self.constant(-20, x.element))
        outputs = [(lowest, kept), (self.filled("i64", shape), kept)]
        return self.generic(x.rank, [(x, range(x.rank))], outputs, compute, [loop])

    def softmax(self, x):
        require(x.rank and x.range.error < 0.01)
        x = self.small(x, "f32" if x.range.error else self.pick("f32", "f32", "f16", "f64"))
        head = f"linalg.softmax dimension({(dim := self.random.randrange(x.rank))})"
        range = Range(1, 2 * x.range.error).inexact(x.element, 2 + x.numbers[dim] ** 0.5 / 2)
        return self.structured(head, [x], [self.empty(x.element, x.shape)], [range])


def room(shape):
    """The elements, with a size of 0 counted as 1."""
    return prod(max(size.number, 1) for size in shape)
