"""Random tile kernels. `tile_trials.py` runs them before and after they are spread over threads.

A program is grown from its writes: `tile` is asked for a shape and an element type, picks an op
that can give them, and asks for that op's operands in turn.
"""

from math import prod
from random import Random
from typing import NamedTuple

import numpy as np
from tile_ir import BITS, DTYPES, EXACT, Value, Writer, affine_map, listed, literal, type_of

ELEMENTS = ["f32"] * 4 + ["f16", "i32"] * 2 + ["bf16", "f64", "i8", "i16", "i64", "i1", "index"]
SIZES = [1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 16, 16, 17, 20, 24, 32, 32, 32, 33, 40, 48, 64]
INPUTS_OF = {
    "f32": ["f16", "f16", "f16", "bf16", "f32"],
    "f16": ["f16"],
    "bf16": ["bf16"],
    "f64": ["f64", "f32"],
    "i32": ["i8", "i8", "i8", "i16", "i32"],
    "i64": ["i32"],
    "i8": ["i8"],
}
FLOAT_KINDS = ["add", "add", "add", "mul", "minnumf", "maxnumf", "minimumf", "maximumf"]
INTEGER_KINDS = ["add", "add", "mul", "minui", "minsi", "maxui", "maxsi", "and", "or", "xor"]
SMALL = 3
"""The largest magnitude of a float in memory, or in what a loop carries."""
MOST_ELEMENTS = 1600


class Buffer(NamedTuple):
    name: str
    type: str
    shape: tuple[int, ...]
    element: str
    prefix: tuple[str, ...] = ()
    """The block's number, for a buffer that is written. `shape` leaves that dimension out."""

    def at(self, indices):
        return f"{self.name}[{listed([*self.prefix, *indices])}]"


class Program(Writer):
    """`text` has the function @main, and `inputs` its arguments."""

    def __init__(self, seed, lanes, ops=6):
        super().__init__()
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.lanes, self.budget = lanes, self.random.randint(1, ops)
        self.sizes = self.random.sample(SIZES, 3)
        self.blocks, self.subgroups = self.pick(1, 1, 2), self.pick(None, None, None, 1, 2, 3, 4, 4)
        self.parameters, self.inputs, self.functions = [], [], []
        self.written, self.unused, self.counters = [[]], [], ["%bx"]
        while self.budget > 0:
            self.budget -= 0.5
            self.statement()
        stated = f" {{xgpu.subgroups = {self.subgroups}}}" if self.subgroups else ""
        body = "\n".join(self.lines)
        self.text = f"""{"".join(self.functions)}func.func @main({listed(self.parameters)}) {{
  %one = arith.constant 1 : index
  %blocks = arith.constant {self.blocks} : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
      threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {{
{body}
    gpu.terminator
  }}{stated}
  return
}}
"""

    # Choices

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def size(self, beside=()):
        """Most come from the program's own few, so that tiles of one shape meet."""
        room = MOST_ELEMENTS // prod(beside)
        size = self.pick(*(self.sizes if self.chance(0.85) else SIZES))
        return size if size <= room else self.random.randint(1, max(min(room, 4), 1))

    def shape(self):
        shape = []
        for _ in range(self.pick(1, 2, 2, 2, 2, 2, 3)):
            shape.insert(0, self.size(shape))
        return (self.pick(100, 256, 1000),) if self.chance(0.05) else tuple(shape)

    def argument(self, type, array):
        self.parameters.append(f"{(name := f'%a{len(self.inputs)}')}: {type}")
        self.inputs.append(array)
        return name

    def index(self, low, high):
        """A constant, an argument, or something that changes with the block or the loop."""
        number = self.random.randint(low, high)
        if self.chance(0.6):
            return self.constant(number)
        if low == high or self.chance(0.6):
            return Value(self.argument("index", number), None, "index")
        counter = Value(self.pick(*self.counters), None, "index")
        rest = self.arith("arith.remui", counter, self.constant(high - low + 1))
        return self.arith("arith.addi", rest, self.constant(low)) if low else rest

    def start(self, most):
        return self.index(0, most) if most > 0 and self.chance(0.6) else self.constant(0)

    # Memory

    def buffer(self, shape, element, is_written=False):
        """A new argument. Its rows may be padded, transposed or dynamic."""
        whole = (self.blocks, *shape) if is_written else tuple(shape)
        most = SMALL if element in EXACT else 1 if element == "i1" else 100
        array = self.numbers.integers(0 if element == "i1" else -most, most + 1, whole)
        array = array.astype(DTYPES[element])
        form, layout = self.pick(*["static"] * 4, "dynamic", "strided"), ""
        if form == "strided" and whole:
            strides, reach = [0] * len(whole), self.pick(1, 1, 1, 2)
            order = range(len(whole))[::-1]
            for dim in self.shuffled(order) if self.chance(0.3) else order:
                strides[dim], reach = reach, reach * whole[dim] + self.pick(0, 1, 8)
            layout = f", strided<{strides}, offset: {self.pick(0, 1, 8)}>"
        sizes = ["?" if form == "dynamic" and self.chance(0.7) else size for size in whole]
        type = type_of(sizes, element + layout, "memref")
        return Buffer(
            self.argument(type, array), type, tuple(shape), element, ("%bx",) * is_written
        )

    def scratch(self, shape, element):
        """Private or workgroup memory, filled."""
        allocation, space = self.pick(("alloca", ""), ("alloca", "private"), ("alloc", "workgroup"))
        space = space and f", #gpu.address_space<{space}>"
        buffer = Buffer(self.name(), type_of(shape, element + space, "memref"), shape, element)
        self.line(f"{buffer.name} = memref.{allocation}() : {buffer.type}")
        value = self.within(self.tile(shape, element), SMALL)
        at = buffer.at([self.constant(0)] * len(shape))
        self.line(f"vector.transfer_write {value}, {at} : {value.type}, {buffer.type}")
        self.written[-1].append(buffer)
        return buffer

    def place(self, shape, element, is_write, may_repeat=False):
        """A buffer, and for each of the tile's dimensions one of the buffer's, or None."""
        moved = [dim for dim in range(len(shape)) if not (may_repeat and self.chance(0.1))]
        known = [x for scope in self.written for x in scope if len(x.shape) >= len(moved)]
        known = [x for x in known if x.element == element]
        buffer = self.pick(*known) if known and self.chance(0.7) else None
        rank = len(buffer.shape) if buffer else len(moved) + self.chance(0.15)
        order = range(rank - len(moved), rank)
        order = self.random.sample(range(rank), len(moved)) if self.chance(0.3) else order
        if buffer is None:
            sizes = [2] * rank
            for own, dim in zip(moved, order, strict=True):
                sizes[dim] = max(shape[own] + self.pick(0, 0, 0, 0, 8, 8, 1, -1, -3), 1)
            buffer = self.buffer(sizes, element, is_write)
            self.written[0] += [buffer] * is_write
        return buffer, [order[moved.index(x)] if x in moved else None for x in range(len(shape))]

    def transfer(self, shape, buffer, dims):
        """The indices, the mask or None, and the attributes."""
        extents = {dim: size for dim, size in zip(dims, shape, strict=True) if dim is not None}
        indices, fits = [], {None: True}
        for dim, size in enumerate(buffer.shape):
            room = size - extents.get(dim, 1)
            fits[dim] = dim not in extents or (room >= 0 and self.chance(0.85))
            indices.append(self.start(room if fits[dim] else size - 1))
        mask = None
        if extents and self.chance(0.25):
            mask = self.mask(tuple(extents[dim] for dim in sorted(extents)))
        claims = [str(x is None or (fits[x] and self.chance(0.7))).lower() for x in dims]
        skipped = len(buffer.prefix)
        map = affine_map(len(indices) + skipped, [x if x is None else x + skipped for x in dims])
        return (
            buffer.at(indices),
            mask,
            f"{{in_bounds = [{listed(claims)}], permutation_map = {map}}}",
        )

    def masked(self, mask, text, type=""):
        gives = f" -> {type}" if type else ""
        return text if mask is None else f"vector.mask {mask} {{ {text} }} : {mask.type}{gives}"

    def read(self, shape, element, buffer=None):
        place = buffer and (buffer, self.shuffled(range(len(shape))))
        buffer, dims = place or self.place(shape, element, False, may_repeat=True)
        at, mask, attributes = self.transfer(shape, buffer, dims)
        operands = [at, self.constant(self.pick(0, 0, 1), None, element)]
        if mask and self.chance(0.7):
            operands, mask = [*operands, mask], None
        text = f"vector.transfer_read {listed(operands)} {attributes} : {buffer.type}, $"
        return self.op(self.masked(mask, text, "$"), shape, element, SMALL)

    def write(self, value):
        value = self.within(value, SMALL) if self.chance(0.5) else value
        is_small = value.element not in EXACT or value.bound <= SMALL
        if value.shape is None:
            buffer = self.buffer((), value.element, is_written=True)
            return self.line(f"memref.store {value}, {buffer.at([])} : {buffer.type}")
        if is_small and self.chance(0.6):
            buffer, dims = self.place(value.shape, value.element, True)
        else:
            buffer, dims = self.buffer(value.shape, value.element, True), range(len(value.shape))
            self.written[0] += [buffer] * is_small
        at, mask, attributes = self.transfer(value.shape, buffer, dims)
        operands = [value, at]
        if mask and self.chance(0.7):
            operands, mask = [*operands, mask], None
        text = (
            f"vector.transfer_write {listed(operands)} {attributes} : {value.type}, {buffer.type}"
        )
        self.line(self.masked(mask, text))

    def plain_buffer(self, shape, element, is_written=False):
        """With the unit stride that `vector.load` and its kin need."""
        while "strided" in (buffer := self.buffer(shape, element, is_written)).type:
            del self.parameters[-1], self.inputs[-1]
        return buffer

    # Statements

    def statement(self):
        kinds = [self.write_tile] * 12 + [self.scalar_store, self.atomic, self.other_store]
        self.pick(*kinds, self.repeated, self.write_then_read)()

    def write_tile(self):
        self.write(self.tile(self.shape(), self.pick(*ELEMENTS)))

    def write_then_read(self):
        shape, element = self.shape(), self.pick(*ELEMENTS)
        self.write(self.within(self.tile(shape, element), SMALL))
        self.write(self.read(shape, element))

    def scalar_store(self):
        known = [buffer for scope in self.written for buffer in scope]
        if not known:
            return self.write_tile() or self.write(self.scalar(self.pick(*ELEMENTS)))
        buffer = self.pick(*known)
        value = self.within(self.scalar(buffer.element), SMALL)
        at = buffer.at([self.start(size - 1) for size in buffer.shape])
        self.line(f"memref.store {value}, {at} : {buffer.type}")

    def atomic(self):
        buffer, value = self.buffer((), "i32", True), self.scalar("i32")
        text = f"memref.atomic_rmw addi {value}, {buffer.at([])} : (i32, {buffer.type}) -> i32"
        self.unused.append(self.op(text, None, "i32"))
        self.write_tile()

    def other_store(self):
        value = self.tile(self.shape()[-1:], self.pick(*ELEMENTS[:-2]))
        buffer = self.plain_buffer((value.shape[0] + 4,), value.element, True)
        at, mask = buffer.at([self.start(4)]), self.mask(value.shape)
        types = f"{buffer.type}, {mask.type}, {value.type}"
        match self.pick("store", "maskedstore", "scatter"):
            case "store":
                self.line(f"vector.store {value}, {at} : {buffer.type}, {value.type}")
            case "maskedstore":
                self.line(f"vector.maskedstore {at}, {mask}, {value} : {types}")
            case "scatter":
                # Each offset comes once: a large prime shares no factor with the size.
                prime, size = (self.constant(x, value.shape) for x in (1009, value.shape[0]))
                steps = self.arith("arith.muli", self.steps(value.shape, "index"), prime)
                offsets = self.arith("arith.remui", steps, size)
                types = f"{buffer.type}, {offsets.type}, {mask.type}, {value.type}"
                self.line(f"vector.scatter {at} [{offsets}], {mask}, {value} : {types}")

    def repeated(self):
        counter = self.name()
        bounds = f"{self.constant(0)} to {self.index(1, 3)} step %one"
        with self.region(f"scf.for {counter} = {bounds} {{"):
            self.inside(self.statement, counter)

    def inside(self, make, counter=None):
        """Of a region. What it makes ends with it."""
        self.written.append([])
        self.counters += [counter] if counter else []
        unused, result = list(self.unused), make()
        self.unused = [each for each in self.unused if each in unused]
        self.counters = [each for each in self.counters if each != counter]
        self.written.pop()
        return result

    # Values

    def tile(self, shape, element):
        shape = tuple(shape)
        if self.budget <= 0 or self.chance(0.12):
            return self.leaf(shape, element)
        self.budget -= 1
        makers = [self.elementwise, self.contraction] * 5 + [self.reduction] * 3
        makers += [self.broadcast, self.transposed, self.reshaped, self.loop, self.anchored] * 2
        makers += [self.sliced, self.extracted, self.inserted, self.inserted_slice, self.gathered]
        makers += [self.branch, self.converted, self.converted, self.through_memory, self.rare]
        return self.pick(*makers)(shape, element)

    def leaf(self, shape, element):
        if self.unused:
            return self.adapted(self.unused.pop(), shape, element)
        alike = [x for x in self.visible if x.shape and sorted(x.shape) == sorted(shape)]
        if alike and self.chance(0.3):
            return self.adapted(self.pick(*alike), shape, element)
        return self.pick(*[self.read] * 9, self.splat, self.steps, self.box)(shape, element)

    def adapted(self, value, shape, element):
        """Any value, cut down or repeated to be what is wanted."""
        value, free, dims = self.cast(value, element, self.chance(0.3)), list(range(len(shape))), []
        for size in value.shape or ():
            dims.append(self.pick(*[dim for dim in free if shape[dim] == size] or [None]))
            free = [dim for dim in free if dim != dims[-1]]
        if None in dims:
            value = self.reduce(value, [own for own, dim in enumerate(dims) if dim is None])
        dims = [dim for dim in dims if dim is not None]
        if len(dims) == len(shape):
            return self.transpose(value, [dims.index(dim) for dim in range(len(shape))])
        return self.spread(value, dims, shape)

    def scalar(self, element):
        if self.budget <= 0 or self.chance(0.3):
            known = [x for scope in self.written for x in scope if x.element == element]
            buffer = self.pick(*known) if known else self.buffer((3,), element)
            at = buffer.at([self.start(size - 1) for size in buffer.shape])
            return self.op(f"memref.load {at} : {buffer.type}", None, element, SMALL)
        self.budget -= 1
        source = self.tile(self.shape(), element)
        if self.chance(0.6):
            return self.reduce(source, range(len(source.shape)))
        at = listed(self.position(source.shape))
        return self.op(
            f"vector.extract {source}[{at}] : $ from {source.type}", None, element, source.bound
        )

    def splat(self, shape, element):
        if self.chance(0.5):
            return self.constant(self.random.randint(-SMALL, SMALL), shape, element)
        return self.convert("vector.broadcast", self.scalar(element), shape)

    def steps(self, shape, element):
        dim = self.random.randrange(len(shape))
        steps = self.op("vector.step : $", shape[dim : dim + 1], "index")
        return self.spread(self.cast(steps, element), [dim], shape)

    def box(self, shape, element="i1"):
        if self.chance(0.3):
            text = f"vector.constant_mask {[self.random.randint(1, size) for size in shape]} : $"
        else:
            sizes = (self.index(size // 2 - self.chance(0.1), size + 1) for size in shape)
            text = f"vector.create_mask {listed(sizes)} : $"
        return self.cast(self.op(text, shape, "i1"), element)

    def mask(self, shape):
        return self.box(shape) if self.chance(0.7) else self.predicate(shape)

    def predicate(self, shape):
        a = self.tile(shape, self.pick("f32", "f16", "i32", "index"))
        predicate = (
            self.pick("olt", "uge", "one") if a.element in EXACT else self.pick("slt", "uge")
        )
        return self.compare(predicate, a, self.constant(1, shape, a.element))

    def position(self, shape):
        return [
            self.index(0, size - 1) if self.chance(0.3) else self.random.randrange(size)
            for size in shape
        ]

    def offsets(self, shape, size):
        source = self.tile(shape, self.pick("i32", "index"))
        return self.arith("arith.remui", source, self.constant(size, shape, source.element))

    # Ops

    def converted(self, shape, element):
        return self.cast(self.tile(shape, self.pick(*ELEMENTS)), element, self.chance(0.3))

    def elementwise(self, shape, element):
        a, b = self.tile(shape, element), self.tile(shape, element)
        if self.chance(0.2):
            condition = self.mask(shape) if self.chance(0.8) else self.scalar("i1")
            text = f"arith.select {condition}, {a}, {b} : {condition.type}, $"
            return self.op(text, shape, element, max(a.bound, b.bound))
        if element not in EXACT:
            name = self.pick("addi", "subi", "muli", "xori", "andi", "maxsi", "minui", "divui")
            if name == "divui":
                b = self.arith("arith.maxui", b, self.constant(1, shape, element))
            return self.arith(f"arith.{name}", a, b)
        a, b = (self.within(each, int(EXACT[element] ** 0.5) - 1) for each in (a, b))
        match self.pick("addf", "subf", "mulf", "maximumf", "minnumf", "fma", "absf"):
            case "fma":
                return self.arith("vector.fma", a, b, a, bound=a.bound * (b.bound + 1))
            case "absf":
                a, name = self.arith("math.absf", a, bound=a.bound), "subf"
            case name:
                pass
        bound = a.bound * b.bound if name == "mulf" else a.bound + b.bound
        return self.arith(f"arith.{name}", a, b, bound=bound)

    def broadcast(self, shape, element):
        if self.chance(0.3):
            source = self.tile([self.pick(1, size) for size in shape], element)
            return self.convert("vector.broadcast", source, shape)
        dims = self.random.sample(range(len(shape)), len(shape) - 1)
        source = self.tile([shape[x] for x in dims], element) if dims else self.scalar(element)
        return self.spread(source, dims, shape)

    def transposed(self, shape, element):
        order = self.shuffled(range(len(shape))) if len(shape) != 2 else [1, 0]
        source = self.tile([shape[order.index(dim)] for dim in range(len(shape))], element)
        return self.transpose(source, order)

    def reshaped(self, shape, element):
        sizes, dim = list(shape), self.random.randrange(len(shape))
        for _ in range(self.pick(1, 1, 2)):
            if dim + 1 < len(sizes) and (len(sizes) > 2 or self.chance(0.5)):
                sizes[dim : dim + 2] = [sizes[dim] * sizes[dim + 1]]
            else:
                part = self.pick(*(x for x in range(1, 65) if sizes[dim] % x == 0))
                sizes[dim : dim + 1] = self.shuffled([part, sizes[dim] // part])
        return self.convert("vector.shape_cast", self.tile(sizes, element), shape)

    def sliced(self, shape, element):
        more = [self.pick(0, 1, 8, size) if prod(shape) < 600 else 0 for size in shape]
        more = [each * (dim >= len(shape) - 2) for dim, each in enumerate(more)]
        source = self.tile([a + b for a, b in zip(shape, more, strict=True)], element)
        offsets = [self.pick(0, each, each // 2) for each in more]
        box = f" {{offsets = {offsets}, sizes = {list(shape)}, strides = {[1] * len(shape)}}}"
        return self.convert("vector.extract_strided_slice", source, shape, between=box)

    def extracted(self, shape, element):
        source = self.tile((self.size(shape), *shape), element)
        text = (
            f"vector.extract {source}[{self.position(source.shape[:1])[0]}] : $ from {source.type}"
        )
        return self.op(text, shape, element, source.bound)

    def inserted(self, shape, element):
        leading = self.random.randint(1, len(shape))
        part = self.tile(shape[leading:], element) if shape[leading:] else self.scalar(element)
        into, at = self.tile(shape, element), listed(self.position(shape[:leading]))
        text = f"vector.insert {part}, {into}[{at}] : {part.type} into $"
        return self.op(text, shape, element, max(part.bound, into.bound))

    def inserted_slice(self, shape, element):
        sizes = [self.pick(size, -(-size // 2), self.random.randint(1, size)) for size in shape]
        offsets = [self.pick(0, a - b, (a - b) // 2) for a, b in zip(shape, sizes, strict=True)]
        part = self.tile(sizes[len(shape) > 1 and self.chance(0.2) :], element)
        into, box = (
            self.tile(shape, element),
            f"offsets = {offsets}, strides = {[1] * len(part.shape)}",
        )
        text = f"vector.insert_strided_slice {part}, {into} {{{box}}} : {part.type} into $"
        return self.op(text, shape, element, max(part.bound, into.bound))

    def gathered(self, shape, element):
        buffer = self.plain_buffer((2, 50), element)
        offsets, mask, other = self.offsets(shape, 40), self.mask(shape), self.tile(shape, element)
        at = buffer.at([self.start(1), self.start(10)])
        types = listed(each.type for each in (buffer, offsets, mask, other))
        text = f"vector.gather {at} [{offsets}], {mask}, {other} : {types} into $"
        return self.op(text, shape, element, max(SMALL, other.bound))

    def through_memory(self, shape, element):
        return self.read(shape, element, self.scratch(shape, element))

    def anchored(self, shape, element):
        """A layout whose factors of two are dealt out at random."""
        levels = {"registers": self.pick(1, 2, 4, 8), "lanes": self.pick(self.lanes, self.lanes, 8)}
        levels["subgroups"] = self.subgroups or self.pick(1, 2)
        digits = [
            [level, factor, self.random.randrange(len(shape))]
            for level, total in levels.items()
            for factor in ([3] if total == 3 else [2] * (total.bit_length() - 1))
        ]
        reach = [1] * len(shape)
        for digit in self.shuffled(digits) if self.chance(0.4) else digits:
            level, factor, dim = digit
            is_copy = level != "registers" and reach[dim] >= shape[dim]
            digit[2] = 0 if is_copy else f"{reach[dim]} * d{dim}"
            reach[dim] *= 1 if is_copy else factor
        parts = [f"({listed(f'd{dim}' for dim in range(len(shape)))})"]
        parts += [
            f"{x} = [{listed(f'{n} : {move}' for at, n, move in digits if at == x)}]"
            for x in levels
        ]
        source = self.tile(shape, element)
        text = f"tile.to_layout {source}, #tile.layout<{listed(parts)}> : $"
        return self.op(text, shape, element, source.bound)

    def kind(self, element):
        return self.pick(*(FLOAT_KINDS if element in EXACT else INTEGER_KINDS))

    def reduction(self, shape, element):
        sizes, is_reduced = list(shape), [False] * len(shape)
        for _ in range(self.pick(1, 1, 1, 2) if len(shape) < 3 else 1):
            dim = self.random.randint(0, len(sizes))
            sizes.insert(dim, self.size(sizes))
            is_reduced.insert(dim, True)
        return self.reduce(self.tile(sizes, element), np.flatnonzero(is_reduced).tolist())

    def reduce(self, source, dims):
        element, kind = source.element, self.kind(source.element)
        shape = tuple(size for dim, size in enumerate(source.shape) if dim not in dims) or None
        terms = prod(source.shape[dim] for dim in dims) + 1
        if element in EXACT and kind == "add" and terms > EXACT[element]:
            kind = "maximumf"
        most = {"add": EXACT.get(element, 0) // terms, "mul": 1}.get(kind, 2**24)
        acc = (
            self.tile(shape, element)
            if shape and self.chance(0.3)
            else self.constant(1, shape, element)
        )
        source, acc = self.within(source, most), self.within(acc, most)
        bound = max(source.bound, acc.bound) * (terms if kind == "add" else 1)
        mask = self.mask(source.shape) if self.chance(0.25) else None
        if len(source.shape) == 1 and self.chance(0.6):
            operands = [source, acc] if mask or self.chance(0.5) else [source]
            text = f"vector.reduction <{kind}>, {listed(operands)} : {source.type} into $"
        else:
            text = f"vector.multi_reduction <{kind}>, {source}, {acc} {list(dims)}"
            text += f" : {source.type} to $"
        return self.op(self.masked(mask, text, "$"), shape, element, bound)

    def contraction(self, shape, element):
        """Each of the result's dimensions is a batch, or belongs to one operand."""
        if element not in INPUTS_OF:
            return self.cast(self.contraction(shape, self.pick("f32", "i32")), element)
        owners = self.shuffled(["a", "b", *(self.pick("a", "b", "ab", "ab") for _ in shape[2:])])
        owners = owners[: len(shape)] if self.chance(0.95) else ["ab"] * len(shape)
        sizes, kind = list(shape), "add" if self.chance(0.92) else self.kind(element)
        for _ in range(self.pick(*[1] * 9, 2)):
            sides = [[n for n, x in zip(sizes, owners, strict=True) if side in x] for side in "ab"]
            sizes.append(self.size(max(sides, key=prod)))
            owners.append("ab")
        terms = prod(sizes[len(shape) :]) + 1
        if element in EXACT and terms > EXACT[element]:
            return self.leaf(shape, element)
        most = 1 if kind == "mul" else int((EXACT.get(element, 0) // terms) ** 0.5)
        narrow, is_extended = self.pick(*INPUTS_OF[element]), self.chance(0.25)
        loops = self.shuffled(range(len(sizes))) if self.chance(0.2) else list(range(len(sizes)))
        acc = self.tile(shape, element) if self.unused or self.chance(0.3) else None
        acc = self.within(acc or self.constant(0, shape, element), most * most)
        operands, maps = [], []
        for side in "ab":
            dims = self.shuffled([dim for dim, owner in enumerate(owners) if side in owner])
            own = tuple(sizes[dim] for dim in dims)
            if self.budget > 0 and len(own) > 1 and self.chance(0.25):
                self.budget -= 1
                value = self.cast(
                    self.contraction(own, "f32" if narrow in EXACT else "i32"), narrow
                )
            else:
                value = self.tile(own, narrow)
            value = self.within(value, min(most, 30))
            operands.append(self.cast(value, element, self.chance(0.3)) if is_extended else value)
            maps.append(dims)
        maps = (affine_map(len(sizes), map(loops.index, x)) for x in (*maps, range(len(shape))))
        kinds = ('"parallel"' if dim < len(shape) else '"reduction"' for dim in loops)
        traits = f"indexing_maps = [{listed(maps)}], iterator_types = [{listed(kinds)}]"
        (a, b), traits = operands, f"{{{traits}, kind = #vector.kind<{kind}>}}"
        text = f"vector.contract {traits} {a}, {b}, {acc} : {a.type}, {b.type} into $"
        mask = None
        if self.chance(0.15):
            all_sizes = tuple(sizes[dim] for dim in loops)
            mask = self.mask(all_sizes) if prod(sizes) <= MOST_ELEMENTS else self.box(all_sizes)
        bound = a.bound * b.bound * (terms - 1) + acc.bound
        return self.op(self.masked(mask, text, "$"), shape, element, bound)

    def rare(self, shape, element):
        """Most of these have no rule of their own."""
        choices = ["table", "call", "load", "bitcast", *["outerproduct"] * (len(shape) == 2)]
        choices += ["shuffle", "maskedload", "from_elements"] * (len(shape) == 1)
        match self.pick(*choices):
            case "table" if prod(shape) <= 600:
                numbers = self.numbers.integers(-SMALL, SMALL + 1, shape)
                text = str(np.vectorize(literal)(numbers, element).tolist()).replace("'", "")
                return self.op(f"arith.constant dense<{text}> : $", shape, element, SMALL)
            case "call" if prod(shape) <= 300:
                source, name = self.tile(shape, element), f"@f{len(self.functions)}"
                body = (
                    f"%y = arith.{'subf' if element in EXACT else 'muli'} %x, %x : $ return %y : $"
                )
                function = f"func.func private {name}(%x: $) -> $ {{ {body} }}\n"
                self.functions.append(function.replace("subf", "maxnumf").replace("$", source.type))
                return self.op(
                    f"func.call {name}({source}) : ($) -> $", shape, element, source.bound
                )
            case "load" if element != "i1":
                buffer = self.plain_buffer([size + 2 for size in shape], element)
                at = buffer.at([self.start(2) for _ in shape])
                return self.op(f"vector.load {at} : {buffer.type}, $", shape, element, SMALL)
            case "bitcast" if element in ("i16", "i32") and prod(shape) <= 300:
                source = self.tile((*shape[:-1], shape[-1] * BITS[element] // 8), "i8")
                return self.convert("vector.bitcast", source, shape, element)
            case "outerproduct" if element != "index":
                operands = [self.tile(each, element) for each in (shape[:1], shape[1:], shape)]
                a, b, acc = (self.within(each, 9) for each in operands)
                text = f"vector.outerproduct {a}, {b}, {acc} : {a.type}, {b.type}"
                return self.op(text, shape, element, 90)
            case "shuffle":
                a, b = (self.tile((self.size(),), element) for _ in "ab")
                taken = [self.random.randrange(a.shape[0] + b.shape[0]) for _ in range(shape[0])]
                text = f"vector.shuffle {a}, {b} {taken} : {a.type}, {b.type}"
                return self.op(text, shape, element, max(a.bound, b.bound))
            case "maskedload" if element != "i1":
                buffer = self.plain_buffer(shape, element)
                at, mask, other = (
                    buffer.at([self.start(0)]),
                    self.mask(shape),
                    self.tile(shape, element),
                )
                types = f"{buffer.type}, {mask.type}, $ into $"
                text = f"vector.maskedload {at}, {mask}, {other} : {types}"
                return self.op(text, shape, element, max(SMALL, other.bound))
            case "from_elements":
                a, b = self.scalar(element), self.scalar(element)
                text = (
                    f"vector.from_elements {listed(self.pick(a, b) for _ in range(shape[0]))} : $"
                )
                return self.op(text, shape, element, max(a.bound, b.bound))
        return self.leaf(shape, element)

    # Control flow

    def next_values(self, carried):
        """What a region yields. Each is computed from those that it was given."""
        if self.chance(0.25):
            self.statement()
        results = []
        for value in carried:
            self.unused += [value] if value in self.visible else []
            self.budget = max(self.budget, 1 if len(carried) == 1 else 0)
            maker = self.pick(self.tile, self.elementwise, self.contraction)
            results.append(self.within(maker(value.shape, value.element), SMALL))
            self.unused += results[-1:] if value is not carried[-1] else []
        return results

    def end_with(self, values, terminator="scf.yield"):
        self.line(f"{terminator} {listed(values)} : {listed(each.type for each in values)}")

    def loop(self, shape, element):
        kinds = [(shape, element)]
        if self.chance(0.3):
            kinds.insert(0, (self.pick(shape, shape[:1], shape[-1:]), element))
        starts = [self.within(self.tile(*kind), SMALL) for kind in kinds]
        carried, results = ([Value(self.name(), *kind, SMALL) for kind in kinds] for _ in "ab")
        counter, first, trips = self.name(), self.constant(0), self.index(self.pick(0, 2, 2), 3)
        pairs = listed(f"{a} = {b}" for a, b in zip(carried, starts, strict=True))
        types = listed(each.type for each in carried)
        if self.chance(0.8):
            head = (
                f"scf.for {counter} = {first} to {trips} step %one iter_args({pairs}) -> ({types})"
            )
            with self.region(f"{listed(results)} = {head} {{", carried):
                self.end_with(self.inside(lambda: self.next_values(carried), counter))
        else:
            counter, types = Value(counter, None, "index"), f"index, {types}"
            head = f"scf.while ({counter} = {first}, {pairs}) : ({types}) -> ({types})"
            with self.region(f"{self.name()}, {listed(results)} = {head} {{", closing=None):
                goes_on = self.compare("slt", counter, trips)
                self.end_with([counter, *carried], f"scf.condition({goes_on})")
            arguments = listed(f"{each}: {each.type}" for each in (counter, *carried))
            with self.region(f"}} do {{ ^body({arguments}):", carried):
                values = self.inside(lambda: self.next_values(carried), counter.name)
                self.end_with([self.arith("arith.addi", counter, self.constant(1)), *values])
        self.scopes[-1] += results
        return results[-1]

    def branch(self, shape, element):
        result = Value(self.name(), shape, element, SMALL)
        condition = self.compare("ne", self.index(0, 1), self.constant(0))
        condition = self.scalar("i1") if self.chance(0.3) else condition
        with self.region(f"{result} = scf.if {condition} -> {result.type} {{", closing=None):
            self.end_with(self.inside(lambda: self.next_values([result])))
        with self.region("} else {"):
            self.end_with(self.inside(lambda: [self.within(self.tile(shape, element), SMALL)]))
        self.scopes[-1].append(result)
        return result
