"""The steps of a random linalg program that are spelt as one front end spells them."""

from linalg_ir import SMALL, Range, Size, arith_op, is_float, listed
from linalg_movement import Movement
from linalg_structured import NUMBERS, require, room


class Spellings(Movement):
    # PyTorch

    def reshape(self, x):
        """Each size is computed in i64, in case that it is -1."""
        require(x.rank and 0 not in x.numbers)
        end = self.random.randint((first := self.random.randrange(x.rank)) + 1, x.rank)
        total = self.constant(1, "i64")
        for size in x.shape[first:end]:
            total = self.on_sizes("muli", total, self.wide(size))
        number = room(x.shape[first:end])
        factor = self.pick(*(n for n in range(1, 17) if number % n == 0))
        is_dynamic = any(size.query for size in x.shape[first:end]) or self.chance(0.1)
        rest = Size(number // factor, "?" * is_dynamic or None)
        quotient = self.on_sizes("divsi", total, self.constant(factor, "i64"))
        is_inferred = self.op(
            f"arith.cmpi slt, {total}, {self.constant(0, 'i64')} : i64", "i1", Range(1)
        )
        parts = [
            (rest, self.on_sizes("select", is_inferred, total, quotient)),
            *[(Size(factor), self.constant(factor, "i64"))] * (factor > 1 or self.chance(0.3)),
        ]
        before, after = ([(n, self.wide(n)) for n in y] for y in (x.shape[:first], x.shape[end:]))
        shape, values = zip(*before, *self.shuffled(parts), *after, strict=True)
        require(len(shape) < 6)
        sizes = self.op(
            f"tensor.from_elements {listed(values)} : $", "i64", Range(), [Size(len(shape))]
        )
        return [self.like(f"tensor.reshape {x}({sizes}) : ({x.type}, {sizes.type}) -> $", x, shape)]

    def wide(self, size):
        return self.op(f"arith.index_cast {self.size_value(size)} : index to $", "i64", Range())

    def on_sizes(self, op, *operands):
        return self.op(f"arith.{op} {listed(operands)} : $", "i64", Range())

    def stretch(self, x):
        """A broadcast along the dynamic dimensions whose size turns out to be 1."""
        require(x.rank and 0 not in x.numbers)
        shape = list(x.shape)
        for dim in (dim for dim, size in enumerate(shape) if size.query and self.chance(0.6)):
            is_unit = x.numbers[dim] == 1
            number = self.new_size(self.most // room(shape)).number if is_unit else x.numbers[dim]
            shape[dim] = self.maybe_dynamic(number)

        def compute(_):
            indices = [self.index(f"linalg.index {dim} : index") for dim in range(x.rank)]
            for dim in (dim for dim, size in enumerate(x.shape) if size.query):
                size = self.size(x.shape[dim])
                is_unit = self.op(f"arith.cmpi eq, {size}, %c1 : index", "i1", Range(1))
                indices[dim] = self.index(f"arith.select {is_unit}, %c0, {indices[dim]} : index")
            return [self.element_of(x, indices)]

        return self.generic(x.rank, [], [(self.empty(x.element, shape), range(x.rank))], compute)

    def adaptive_pool(self, x):
        """The sums, and in an output that lacks some parallel loops their count."""
        require(x.rank > 1 and x.numbers[-1])
        x, kept = self.small(x, "f32"), range(x.rank - 1)

        def compute(term, total, _):
            count = self.cast(
                self.index(f"arith.addi {self.size_value(x.shape[-1])}, %c0 : index"), "i64"
            )
            return [self.op(f"arith.addf {term}, {total} : $", "f32", Range()), count]

        require(0 not in x.numbers)
        counted, terms = kept[self.pick(1, x.rank) :], x.numbers[-1]
        outputs = [
            (self.filled("f32", x.shape[:-1]), kept),
            (self.empty("i64", [x.shape[loop] for loop in counted]), counted),
        ]
        ranges = [(x.range * Range(terms)).rounded("f32", terms**0.5), Range(terms)]
        inputs = [(x, range(x.rank))]
        return self.generic(x.rank, inputs, outputs, compute, [x.rank - 1], lambda _: ranges)

    def normalize(self, x):
        """Each row less its own maximum or sum."""
        require(x.rank and not x.range.error)
        x, dim = self.small(x, "f32"), self.pick(x.rank - 1, self.random.randrange(x.rank))
        kind, loops = self.pick("add", "max"), range(x.rank)
        kept = ["0" if loop == dim else loop for loop in loops]
        init = self.filled("f32", [Size(1) if loop == "0" else x.shape[loop] for loop in kept])
        (total,) = self.generic(
            x.rank,
            [(x, loops)],
            [(init, kept)],
            lambda y, z: [self.op(f"{arith_op(kind, 'f32')} {y}, {z} : $", "f32", Range())],
            [dim],
            lambda _: [x.range * Range(x.numbers[dim])],
        )
        inputs, outputs = [(x, loops), (total, kept)], [(self.empty("f32", x.shape), loops)]
        return self.generic(x.rank, inputs, outputs, lambda y, z, _: [self.combined("sub", y, z)])

    def attention(self, x):
        """x holds the queries. There may be a causal mask, or one to add."""
        require(x.rank in (2, 3) and not x.range.error and 0 < x.numbers[-1] <= 70)
        element, (*batch, rows, width) = self.pick("f16", "f16", "bf16", "f32"), x.shape
        keys = self.new_size(
            min(self.most // room(x.shape[:-1]), self.most // room([*batch, width]))
        )
        require(0 < keys.number <= 300)
        q, loops, name = self.small(x, element), range(x.rank), "linalg." + "batch_" * bool(batch)
        k, v = (self.fresh(element, [*batch, *each]) for each in ([width, keys], [keys, width]))
        shape, range_ = [*batch, rows, keys], q.range * Range(SMALL * width.number)
        (scores,) = self.structured(f"{name}matmul", [q, k], [self.filled("f32", shape)], [range_])

        def scaled(score, *masks):
            scale = self.op("arith.constant 0.03125 : $", "f32", Range(1))
            score = self.op(f"arith.mulf {score}, {scale} : $", "f32", Range())
            if masks[1:]:
                return [self.combined("add", score, masks[0])]
            row, column = (self.index(f"linalg.index {loop} : index") for loop in loops[-2:])
            is_seen = self.op(f"arith.cmpi sle, {column}, {row} : index", "i1", Range(1))
            hidden = self.op("arith.constant 0xFF800000 : $", "f32", Range())
            masked = self.op(f"arith.select {is_seen}, {score}, {hidden} : $", "f32", Range())
            return [self.pick(score, masked)]

        inputs = [(scores, loops)]
        inputs += [(self.fresh("f32", [keys]), loops[-1:])] if self.chance(0.3) else []
        (scores,) = self.generic(x.rank, inputs, [(self.empty("f32", shape), loops)], scaled)
        head = f"linalg.softmax dimension({x.rank - 1})"
        (weights,) = self.structured(head, [scores], [self.empty("f32", shape)], [Range(1, 1e-5)])
        weights, output = self.small(weights, element), self.filled("f32", x.shape)
        error = Range(SMALL, 1e-3).inexact(element)
        return self.structured(f"{name}matmul", [weights, v], [output], [error])

    # JAX

    def dynamic_slice(self, x):
        """The offset is an element of a tensor, and is clamped. The slice is read or written."""
        require(x.rank and 0 not in x.numbers)
        dim, shape = self.random.randrange(x.rank), list(x.shape)
        shape[dim] = Size(self.random.randint(1, x.numbers[dim]))
        start = self.cast(self.element_of(self.fresh("i32", []), []), "index")
        last = self.constant(x.numbers[dim] - shape[dim].number, "index")
        start = self.index(f"arith.maxsi {start}, %c0 : index")
        start = self.index(f"arith.minsi {start}, {last} : index")
        offsets = listed(start if each == dim else 0 for each in range(x.rank))
        box = f"[{offsets}] [{listed(map(self.size, shape))}] {[1] * x.rank}"
        if self.chance(0.5):
            return [self.like(f"tensor.extract_slice {x}{box} : {x.type} to $", x, shape)]
        part = self.operand(x.element, shape)
        text = f"tensor.insert_slice {part} into {x}{box} : {part.type} into $"
        return [self.op(text, x.element, x.range | part.range, x.shape)]

    def reverse(self, x):
        """Or the diagonal, if two dimensions have one size."""
        require(
            x.rank and not x.shape[dim := self.random.randrange(x.rank)].query and x.numbers[dim]
        )
        shape, indices = list(x.shape), [*range(x.rank)]
        if dim and shape[dim - 1] == shape[dim]:
            del shape[dim]
            indices = [loop - (loop >= dim) for loop in indices]
        else:
            indices[dim] = f"{x.numbers[dim] - 1} - d{dim}"
        outputs = [(self.empty(x.element, shape), range(len(shape)))]
        return self.generic(len(shape), [(x, indices)], outputs, lambda element, _: [element])

    def in_order(self, x):
        """A reduction that depends on the order of its terms, which are wrapped in tensors."""
        require(x.rank and not x.range.error)
        x, dim = self.small(x, "i32"), self.random.randrange(x.rank)
        require(x.numbers[dim] <= 300)
        kept = [loop for loop in range(x.rank) if loop != dim]

        def compute(term, total):
            wrapped = self.op(f"tensor.from_elements {term} : $", "i32", term.range, [])
            term = self.op(f"tensor.extract {wrapped}[] : {wrapped.type}", "i32", term.range)
            doubled = self.op(f"arith.addi {total}, {total} : $", "i32", Range(2 * SMALL))
            return [self.tamed(self.combined("add", doubled, term))]

        init = self.initial("i32", [x.shape[loop] for loop in kept], [x])
        return self.generic(x.rank, [(x, range(x.rank))], [(init, kept)], compute, [dim])

    def unsigned(self, x):
        """Through a tensor of an unsigned type, and then extended with zeros."""
        require(not x.range.error)
        x = self.small(x, "i8")
        for element in ("ui8", "i8")[: self.pick(0, 2)]:
            text = f"builtin.unrealized_conversion_cast {x} : {x.type} to $"
            x = self.op(text, element, x.range, x.shape)
        element = self.pick("i32", "f32", "f16", "bf16")
        op = "uitofp" if is_float(element) else "extui"
        return [self.op(f"arith.{op} {x} : {x.type} to $", element, Range(255), x.shape)]

    # Upstream's transformations

    def splat(self, x):
        """Arithmetic on whole tensors, with an element that the host extracts or inserts."""
        require(x.element in NUMBERS and 0 not in x.numbers and x.range.limit < 100)
        places = [
            [self.constant(self.random.randrange(n), "index") for n in x.numbers] for _ in "ei"
        ]
        element = self.element_of(x, places[0])
        if self.chance(0.3):
            return [
                self.like(f"tensor.insert {element} into {x}[{listed(places[1])}] : $", x, x.shape)
            ]
        sizes = listed(self.size(size) for size in x.shape if size.query)
        other = self.like(f"tensor.splat {element}{f'[{sizes}]' * bool(sizes)} : $", x, x.shape)
        text = f"{arith_op('add', x.element)} {x}, {other} : $"
        return [self.op(text, x.element, (x.range + x.range).rounded(x.element), x.shape)]
