"""The steps of a random linalg program that move elements."""

from math import prod

from linalg_ir import Range, Size, listed, typed
from linalg_products import Products
from linalg_structured import require, room

ANY_LAYOUT = ", strided<[{}], offset: {}>"


class Movement(Products):
    def like(self, text, x, shape, layout=""):
        """A value with the elements of x. On memrefs it is a view."""
        return self.op(text, x.element, x.range, shape, self.kind, layout)

    def transpose(self, x):
        require(x.rank > 1)
        order = self.shuffled(range(x.rank))
        output = self.empty(x.element, [x.shape[dim] for dim in order])
        return self.structured(
            "linalg.transpose", [x], [output], [x.range], f"permutation = {order}"
        )

    def broadcast(self, x):
        require(x.rank < 4)
        dim, size = self.random.randint(0, x.rank), self.new_size(self.most // room(x.shape))
        output = self.empty(x.element, [*x.shape[:dim], size, *x.shape[dim:]])
        return self.structured(
            "linalg.broadcast", [x], [output], [x.range], f"dimensions = [{dim}]"
        )

    def box(self, x):
        """The text and the shape of a part of x, and its layout as a view."""
        require(x.rank and not x.layout and Size(0) not in x.shape)
        offsets, sizes, steps = [], [], []
        for size in x.shape:
            is_whole = not size.number or self.chance(0.4)
            step = 1 if is_whole else self.pick(1, 1, 1, 2, 3)
            offset = 0 if is_whole else self.random.randrange(size.number)
            most = -((offset - size.number) // step)
            offsets.append(Size(0) if is_whole else self.maybe_dynamic(offset))
            sizes.append(size if is_whole else self.maybe_dynamic(self.random.randint(1, most)))
            steps.append(step)
        drops = self.chance(0.5)
        kept = [dim for dim, size in enumerate(sizes) if size != Size(1) or not drops]
        strides = [
            None if any(size.query for size in x.shape[dim + 1 :]) else prod(x.numbers[dim + 1 :])
            for dim in range(x.rank)
        ]
        starts = [(o, stride) for o, stride in zip(offsets, strides, strict=True) if o != Size(0)]
        is_known = all(stride is not None and not o.query for o, stride in starts)
        layout = ANY_LAYOUT.format(
            listed("?" if strides[dim] is None else strides[dim] * steps[dim] for dim in kept),
            sum(o.number * stride for o, stride in starts) if is_known else "?",
        )
        require(self.kind == "tensor" or 0 not in x.numbers)
        text = f"[{listed(map(self.size, offsets))}] [{listed(map(self.size, sizes))}] {steps}"
        return text, [sizes[dim] for dim in kept], layout

    def slice(self, x):
        box, shape, layout = self.box(x)
        if self.kind == "memref":
            return [self.like(f"memref.subview {x}{box} : {x.type} to $", x, shape, layout)]
        return [self.like(f"tensor.extract_slice {x}{box} : {x.type} to $", x, shape)]

    def insert_slice(self, x):
        if self.kind == "memref":
            require(not self.repeats)
            (view,) = self.slice(x)
            part = self.fresh(x.element, view.shape)
            self.structured("linalg.copy", [part], [view], [part.range])
            return [x]
        if x.rank and self.chance(0.5):
            offsets = [self.pick(0, 0, 1, 2) for _ in x.shape]
            steps = [self.pick(1, 1, 2) for _ in x.shape]
            sizes = zip(x.shape, offsets, steps, strict=True)
            shape = [
                self.derived(f"s0 * {by} + {at + 1}", n.number * by + at + 1, n)
                for n, at, by in sizes
            ]
            require(room(shape) <= self.most)
            part, whole = x, self.pick(self.filled, self.operand)(x.element, shape)
            box = f"{offsets} [{listed(map(self.size, x.shape))}] {steps}"
        else:
            box, shape, _ = self.box(x)
            part, whole = self.operand(x.element, shape), x
        text = f"tensor.insert_slice {part} into {whole}{box} : {part.type} into $"
        return [self.op(text, x.element, part.range | whole.range, whole.shape)]

    def collapse(self, x):
        require(x.rank > 1 and not x.layout)
        first = self.random.randrange(x.rank - 1)
        end = self.random.randint(first + 2, x.rank)
        is_dynamic = any(size.query for size in x.shape[first:end])
        shape = [
            *x.shape[:first],
            Size(prod(x.numbers[first:end]), "?" * is_dynamic or None),
            *x.shape[end:],
        ]
        groups = _groups(x.rank, first, end)
        return [self.like(f"{self.kind}.collapse_shape {x} {groups} : {x.type} into $", x, shape)]

    def expand(self, x):
        require(0 < x.rank < 5 and not x.layout)
        size = x.shape[dim := self.random.randrange(x.rank)]
        factor = self.pick(*(n for n in range(1, 33) if size.number % n == 0))
        require(room(x.shape) * (1 if size.number else factor) <= self.most)
        parts = self.shuffled(
            [self.derived(f"s0 floordiv {factor}", size.number // factor, size), Size(factor)]
        )
        shape, groups = (
            [*x.shape[:dim], *parts, *x.shape[dim + 1 :]],
            _groups(x.rank + 1, dim, dim + 2),
        )
        text = f"{x} {groups} output_shape [{listed(map(self.size, shape))}] : {x.type} into $"
        return [self.like(f"{self.kind}.expand_shape {text}", x, shape)]

    def cast_shape(self, x):
        shape = [Size(size.number, self.pick(None, "?")) for size in x.shape]
        return [self.like(f"tensor.cast {x} : {x.type} to $", x, shape)]

    def upsample(self, x):
        require(x.rank and room(x.shape) * 3 <= self.most)
        dim, loops = self.random.randrange(x.rank), range(x.rank)
        shape, indices = list(x.shape), list(loops)
        shape[dim] = self.derived("s0 * 3", x.numbers[dim] * 3, x.shape[dim])
        indices[dim] = f"d{dim} floordiv 3"
        if x.numbers[dim] and not x.shape[dim].query and self.chance(0.5):
            indices[dim] = f"d{dim} mod {x.numbers[dim]}"
        outputs = [(self.empty(x.element, shape), loops)]
        return self.generic(x.rank, [(x, indices)], outputs, lambda element, _: [element])

    def element_of(self, x, indices):
        self.used.add(x)
        op = "tensor.extract" if self.kind == "tensor" else "memref.load"
        return self.op(f"{op} {x}[{listed(indices)}] : {x.type}", x.element, Range(**vars(x.range)))

    def lookup(self, x):
        """An embedding, as PyTorch writes it."""
        require(0 < x.rank < 4 and x.numbers[0])
        size = self.new_size(self.most // room(x.shape[1:]))
        rows = self.argument("i64", [size], self.numbers.integers(0, x.numbers[0], size.number))

        def compute(row, _):
            index = self.index(f"arith.index_cast {row} : i64 to index")
            is_inside = self.op(
                f"arith.cmpi slt, {index}, {self.size_value(x.shape[0])} : index", "i1", Range()
            )
            self.line(f'cf.assert {is_inside}, "index must be smaller than dim size"')
            others = [self.index(f"linalg.index {dim} : index") for dim in range(1, x.rank)]
            return [self.element_of(x, [index, *others])]

        output = self.empty(x.element, [size, *x.shape[1:]])
        return self.generic(x.rank, [(rows, [0])], [(output, range(x.rank))], compute)

    def gather(self, x):
        require(0 < x.rank < 4 and x.numbers[0])
        count = self.random.randint(1, min(x.numbers[0], 5))
        rows = self.argument(
            "i32", [Size(count), Size(1)], self.numbers.permutation(x.numbers[0])[:count, None]
        )
        shape = [Size(count), *x.shape[1:]]
        if self.chance(0.5):
            return [
                self.like(
                    f"tensor.gather {x}[{rows}] gather_dims([0]) : ({x.type}, {rows.type}) -> $",
                    x,
                    shape,
                )
            ]
        part = self.operand(x.element, shape)
        text = (
            f"{part} into {x}[{rows}] scatter_dims([0]) unique : ({part.type}, $, {rows.type}) -> $"
        )
        return [self.op(f"tensor.scatter {text}", x.element, x.range | part.range, x.shape)]

    def of_indices(self, head, tail, shape, element, range=None):
        """An op whose region computes elements from their indices."""
        indices = [self.value("index", Range(10**4)) for _ in shape]
        with self.aside() as lines:
            term = (
                self.cast(self.pick(*indices), element)
                if self.chance(0.3)
                else self.scalar(element)
            )
            self.line(f"tensor.yield {typed([term])}")
        result = self.op(f"{head} {{", element, term.range | (range or Range()), shape)
        self.lines += [f"  ^bb0({listed(f'{i}: index' for i in indices)}):", *lines]
        self.line(f"}} : {tail}{result.type}")
        return [result]

    def generate(self, x):
        require(x.rank)
        sizes = listed(self.size(size) for size in x.shape if size.query)
        return self.of_indices(f"tensor.generate {sizes}", "", x.shape, x.element)

    def pad(self, x):
        require(x.rank)
        low, high = (
            [self.pick(Size(0), self.maybe_dynamic(self.pick(1, 2, 3))) for _ in x.shape]
            for _ in "lh"
        )
        shape = [
            Size(
                sum(size.number for size in parts), "?" * any(size.query for size in parts) or None
            )
            for parts in zip(low, x.shape, high, strict=True)
        ]
        require(room(shape) <= 2 * self.most)
        low, high = (listed(map(self.size, side)) for side in (low, high))
        head = f"tensor.pad {x} low[{low}] high[{high}]"
        return self.of_indices(head, f"{x.type} to ", shape, x.element, x.range)

    def concat(self, x):
        require(x.rank and room(x.shape) <= self.most // 2)
        dim, parts = self.random.randrange(x.rank), [x]
        for _ in range(self.pick(1, 1, 2)):
            size = self.pick(x.shape[dim], self.new_size(max(x.numbers[dim], 3)))
            parts.append(self.operand(x.element, [*x.shape[:dim], size, *x.shape[dim + 1 :]]))
        self.used.update(parts := self.shuffled(parts))
        sizes, shape = [part.shape[dim] for part in parts], list(x.shape)
        shape[dim] = Size(
            sum(size.number for size in sizes), "?" * any(size.query for size in sizes) or None
        )
        types = listed(part.type for part in parts)
        text = f"tensor.concat dim({dim}) {listed(parts)} : ({types}) -> $"
        return [self.op(text, x.element, parts[0].range | parts[1].range | parts[-1].range, shape)]

    def pack(self, x):
        """Half the time the tiles are then changed and unpacked."""
        require(0 < x.rank < 4)
        dims = self.random.sample(range(x.rank), self.random.randint(1, min(x.rank, 2)))
        tiles, order, outer = (
            [self.pick(1, 2, 3, 4, 8) for _ in dims],
            self.shuffled(range(x.rank)),
            list(x.shape),
        )
        for dim, tile in zip(dims, tiles, strict=True):
            outer[dim] = self.derived(
                f"s0 ceildiv {tile}", -(-x.numbers[dim] // tile), x.shape[dim]
            )
        shape = [*(outer[dim] for dim in order), *map(Size, tiles)]
        require(room(shape) <= 2 * self.most)
        tiling = f"outer_dims_perm = {order} inner_dims_pos = {dims} inner_tiles = {tiles} into"
        padding = typed([self.scalar(x.element)])
        output = self.empty(x.element, shape)
        text = f"linalg.pack {x} padding_value({padding}) {tiling} {output} : {x.type} -> $"
        packed = self.op(text, x.element, x.range | Range(), shape)
        if self.chance(0.5):
            return [packed]
        if not x.range.error:
            packed = self.mapped(packed, "f32", lambda y: self.cast(self.tamed(y), "f32"))
        output = self.empty(packed.element, x.shape)
        text = f"linalg.unpack {packed} {tiling} {output} : {packed.type} -> $"
        return [self.like(text, packed, x.shape)]


def _groups(rank, first, end):
    return [
        *([dim] for dim in range(first)),
        [*range(first, end)],
        *([dim] for dim in range(end, rank)),
    ]
