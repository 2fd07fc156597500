"""Random programs around vector.contract, each knowing whether it should convert."""

from dataclasses import dataclass
from itertools import count

WORKGROUP = "#gpu.address_space<workgroup>"


@dataclass(frozen=True)
class Types:
    """What is read, how it is extended, what is accumulated, and a shape with an instruction."""

    stored: str
    extension: str | None
    accumulator: str
    shape: tuple[int, int, int]


@dataclass(frozen=True)
class Target:
    options: dict
    types: list[Types]
    alignment: int = 1
    """In elements, of the offsets and strides that it takes."""

    @property
    def per_lane(self):
        return self.options.get("use_nvgpu", False)


def halves(shape):
    kinds = [(None, "f16"), (None, "f32"), ("extf", "f32")]
    return [Types("f16", extension, accumulator, shape) for extension, accumulator in kinds]


def bytes_of(shape, *extensions):
    return [Types("i8", extension, "i32", shape) for extension in extensions]


CUBE = (16, 16, 16)
MMA_SYNC = [
    *halves((16, 8, 8)),
    *bytes_of((16, 8, 16), None, "extsi"),
    Types("bf16", None, "f32", (16, 8, 8)),
    Types("f32", None, "f32", (16, 8, 4)),
    Types("f64", None, "f64", (8, 8, 4)),
    Types("i4", None, "i32", (16, 8, 32)),
]
SUBGROUP_MMA_TARGETS = [
    Target({}, [*halves((3, 4, 5)), *halves(CUBE), *bytes_of((4, 4, 4), "extsi", "extui")]),
    Target(
        {"chip": "sm_80"}, [*halves(CUBE), *bytes_of(CUBE, None, "extsi", "extui")], alignment=16
    ),
    Target(
        {"chip": "gfx942"},
        [*halves(CUBE), *bytes_of((16, 16, 32), "extsi"), Types("f32", None, "f32", (16, 16, 4))],
    ),
    Target({"chip": "gfx1100"}, [*halves(CUBE), *bytes_of(CUBE, "extsi", "extui")]),
]
MMA_SYNC_TARGETS = [
    Target({"use_nvgpu": True}, MMA_SYNC),
    Target({"use_nvgpu": True, "chip": "sm_80"}, MMA_SYNC),
    Target({"use_nvgpu": True, "chip": "sm_75"}, halves((16, 8, 8))),
]
AMD_BF16_TARGETS = [
    Target({"chip": chip}, [Types("bf16", extension, "f32", shape) for extension in (None, "extf")])
    for chip, shape in [("gfx90a", (32, 32, 8)), ("gfx942", CUBE), ("gfx1100", CUBE)]
]


@dataclass(frozen=True)
class Vector:
    name: str
    shape: tuple[int, ...]
    element: str

    @property
    def type(self):
        return f"vector<{'x'.join(map(str, self.shape))}x{self.element}>"


@dataclass(frozen=True)
class Place:
    """A tile of a buffer."""

    buffer: str
    type: str
    indices: str
    attributes: str
    shape: tuple[int, ...]
    element: str
    mask_shape: tuple[int, ...]


def literal(number, element):
    return str(number if element.startswith("i") else float(number))


def affine_map(inputs, results):
    return f"affine_map<({', '.join(inputs)}) -> ({', '.join(results)})>"


class Program:
    """`text` is one function; `refused` says whether it holds something that cannot convert."""

    def __init__(self, random, target):
        self.random, self.target = random, target
        self.types = random.choice(target.types)
        self.refused = False
        self._numbers, self._arguments, self._lines = count(), [], []
        self._read_places, self._tiles = [], []
        self._shared_bytes_left = 32 * 1024  # Every chip has that, and room for the pass's own.
        self._batch = (1,) * self._chance(0.15)
        self._extents = dict(zip("mnk", self.types.shape, strict=True))
        for loop in random.sample("mnk", random.randint(0, 2)):
            self._extents[loop] *= 2
        self._result_dims = random.choice(["mn", "mn", "nm"])
        self._raggedness = random.choice([0, 0.3])
        self._body()
        self.text = "\n".join(
            [f"func.func @random({', '.join(self._arguments)}) {{", *self._lines, "return", "}"]
        )

    def _body(self):
        shape, element = self._shape(self._result_dims), self.types.accumulator
        total = self._any_tile(shape, element)
        for _ in range(self.random.randint(1, 2)):
            step = [self._product, self._loop, self._prefetching_loop, self._branch]
            total = self.random.choice(step)(total)
            if self._chance(0.25):
                self._write_over_a_read(total)
            if self._extents["m"] == 32 and self._chance(0.5):
                total = self._swap_halves(total)
        for _ in range(self.random.randint(0, 2)):
            total = self._combine(total, self._any_tile(shape, element))
        if self._chance(0.08):
            self._emit(f"vector.print {total.name} : {total.type}")
            self.refused = True
        if self._chance(0.2):
            total = self._transpose(total)
        if element == "f32" and self._chance(0.2):
            narrow = Vector("", total.shape, self.random.choice(["f16", "bf16"]))
            cast = f"arith.truncf {total.name} : {total.type} to {narrow.type}"
            total = self._like(narrow, cast)
        self._write(total, self._place(total.shape, total.element))

    def _product(self, acc, a=None, a_dims="mk"):
        if a is None:
            a_dims = self.random.choice(["mk", "km"])
            a = self._input(a_dims)
        b_dims = self.random.choice(["kn", "nk"])
        operands = [(self._extend(a), a_dims), (self._extend(self._input(b_dims)), b_dims)]
        if self._chance(0.2):
            self._write_over_a_read(None)
        self.random.shuffle(operands)
        (lhs, lhs_dims), (rhs, rhs_dims) = operands
        batch = "z" * len(self._batch)
        loops = self.random.sample(batch + "mnk", len(batch) + 3)
        kind = "add"
        if self._chance(0.03):
            kind, self.refused = "maxsi" if acc.element == "i32" else "maximumf", True
        spelling = self.random.choice(["plain", "plain", "broadcast", "reduction"])
        dims = [batch + lhs_dims, batch + rhs_dims, batch + self._result_dims]
        is_reduction = spelling == "reduction" and lhs.element == acc.element and kind == "add"
        if is_reduction:
            loops = list(dims[2])
            loops.insert(self.random.randint(0, len(loops)), "k")
        if spelling != "plain":
            lhs, rhs = self._broadcast(lhs, dims[0], loops), self._broadcast(rhs, dims[1], loops)
            dims[:2] = loops, loops
        if is_reduction:
            multiply = "muli" if acc.element == "i32" else "mulf"
            terms = self._like(lhs, f"arith.{multiply} {lhs.name}, {rhs.name} : {lhs.type}")
            op = (
                f"vector.multi_reduction <add>, {terms.name}, {acc.name} [{loops.index('k')}] "
                f": {terms.type} to {acc.type}"
            )
        else:
            maps = ", ".join(affine_map(loops, each) for each in dims)
            iterators = ['"reduction"' if loop == "k" else '"parallel"' for loop in loops]
            op = (
                f"vector.contract {{indexing_maps = [{maps}], "
                f"iterator_types = [{', '.join(iterators)}], kind = #vector.kind<{kind}>}} "
                f"{lhs.name}, {rhs.name}, {acc.name} : {lhs.type}, {rhs.type} into {acc.type}"
            )
        if self._chance(self._raggedness):
            # Where a row or column is masked off, MLIR leaves the result undefined.
            shape = tuple(self._extents.get(loop, 1) for loop in loops)
            mask = self._box(shape, [loops.index("k")])
            op = f"vector.mask {mask.name} {{ {op} }} : {mask.type} -> {acc.type}"
        return self._like(acc, op)

    def _broadcast(self, tile, dims, loops):
        """As MLIR's vectoriser gives an operand a dimension for every loop."""
        dims = [loop for loop in loops if loop not in dims] + list(dims)
        wide, turned = (
            Vector("", tuple(self._extents.get(loop, 1) for loop in each), tile.element)
            for each in (dims, loops)
        )
        wide = self._like(wide, f"vector.broadcast {tile.name} : {tile.type} to {wide.type}")
        order = [dims.index(loop) for loop in loops]
        op = f"vector.transpose {wide.name}, {order} : {wide.type} to {turned.type}"
        return self._like(turned, op)

    def _box(self, shape, ragged_dims):
        sizes = [
            self.random.randint(1, size) if dim in ragged_dims else size
            for dim, size in enumerate(shape)
        ]
        mask = Vector("", shape, "i1")
        if self._chance(0.3):
            return self._like(mask, f"vector.constant_mask {sizes} : {mask.type}")
        operands = [
            self._argument("index") if dim in ragged_dims and self._chance(0.5) else self._index(x)
            for dim, x in enumerate(sizes)
        ]
        return self._like(mask, f"vector.create_mask {', '.join(operands)} : {mask.type}")

    def _transfer(self, start, end, place, result=""):
        """The op, perhaps with a mask in one of its two spellings."""
        if not self._chance(self._raggedness):
            return f"{start} {end}"
        mask = Vector("", place.mask_shape, "i1")
        if self._chance(0.2):
            mask = Vector(self._argument(mask.type), mask.shape, "i1")
        else:
            mask = self._box(mask.shape, range(len(mask.shape)))
        if self._chance(0.5):
            return f"{start}, {mask.name} {end}"
        return f"vector.mask {mask.name} {{ {start} {end} }} : {mask.type}{result}"

    def _swap_halves(self, whole):
        dim = len(self._batch) + self._result_dims.index("m")
        sizes = [16 if each == dim else size for each, size in enumerate(whole.shape)]
        half, strides = Vector("", tuple(sizes), whole.element), [1] * len(sizes)
        result = self.random.choice([whole, self._splat(whole.shape, whole.element)])
        for start in self.random.sample([0, 16], self.random.randint(1, 2)):
            old, new = (
                [x * (each == dim) for each in range(len(sizes))] for x in (start, 16 - start)
            )
            part = self._like(
                half,
                f"vector.extract_strided_slice {whole.name} {{offsets = {old}, sizes = {sizes}, "
                f"strides = {strides}}} : {whole.type} to {half.type}",
            )
            result = self._like(
                whole,
                f"vector.insert_strided_slice {part.name}, {result.name} "
                f"{{offsets = {new}, strides = {strides}}} : {half.type} into {whole.type}",
            )
        return result

    def _loop(self, acc):
        return self._carry([acc], lambda total: [self._product(total)])

    def _prefetching_loop(self, acc):
        return self._carry(
            [acc, self._input("mk")], lambda total, a: [self._product(total, a), self._input("mk")]
        )

    def _carry(self, starts, body):
        trips = self.random.randint(0, 2)
        loop = f"affine.for {self._name()} = 0 to {trips}"
        if self._chance(0.7):
            bounds = self._index(0), self._index(trips), self._index(1)
            loop = "scf.for {} = {} to {} step {}".format(self._name(), *bounds)
        inside = [Vector(self._name(), each.shape, each.element) for each in starts]
        results = [self._name() for _ in starts]
        pairs = ", ".join(f"{a.name} = {b.name}" for a, b in zip(inside, starts, strict=True))
        types = ", ".join(each.type for each in starts)
        self._emit(f"{', '.join(results)} = {loop} iter_args({pairs}) -> ({types}) {{")
        self._region(lambda: body(*inside), loop.split(".")[0])
        self._emit("}")
        return Vector(results[0], starts[0].shape, starts[0].element)

    def _branch(self, acc):
        result = self._like(acc, f"scf.if {self._argument('i1')} -> {acc.type} {{")
        self._region(lambda: [self._product(acc)], "scf")
        self._emit("} else {")
        self._region(lambda: [self._combine(acc, acc)], "scf")
        self._emit("}")
        return result

    def _region(self, body, dialect):
        outer = self._tiles.copy(), self._read_places.copy()
        yielded = body()
        names, types = (", ".join(getattr(x, field) for x in yielded) for field in ("name", "type"))
        self._emit(f"{dialect}.yield {names} : {types}")
        self._tiles, self._read_places = outer

    def _input(self, dims):
        shape, element = self._shape(dims), self.types.stored
        if element in ("i4", "i8"):
            return self._tile(shape, element)
        tile = self._any_tile(shape, element)
        return self._combine(tile, self._splat(shape, element)) if self._chance(0.15) else tile

    def _extend(self, tile):
        if self.types.extension is None:
            return tile
        wide = Vector(self._name(), tile.shape, self.types.accumulator)
        cast = f"arith.{self.types.extension} {tile.name} : {tile.type} to {wide.type}"
        self._emit(f"{wide.name} = {cast}")
        return wide

    def _any_tile(self, shape, element):
        return self._splat(shape, element) if self._chance(0.2) else self._tile(shape, element)

    def _tile(self, shape, element):
        """A tile from memory: one that is at hand, a view of another, or a new read."""
        at_hand = [each for each in self._tiles if (each.shape, each.element) == (shape, element)]
        if at_hand and self._chance(0.4):
            return self.random.choice(at_hand)
        if self._chance(0.15):
            return self._transpose(self._tile((*shape[:-2], shape[-1], shape[-2]), element))
        if self._chance(0.15):
            offsets = [0] * len(self._batch) + [self._padding(), self._padding()]
            larger = tuple(a + 2 * b for a, b in zip(shape, offsets, strict=True))
            whole, part = self._read(larger, element), Vector(self._name(), shape, element)
            self._emit(
                f"{part.name} = vector.extract_strided_slice {whole.name} {{offsets = {offsets}, "
                f"sizes = {list(shape)}, strides = {[1] * len(shape)}}} "
                f": {whole.type} to {part.type}"
            )
            return part
        return self._read(shape, element)

    def _read(self, shape, element):
        broadcast = self._chance(0.12)
        written = [x for x in self._read_places if (x.shape, x.element) == (shape, element)]
        if written and self._chance(0.3):
            place = self.random.choice(written)
        else:
            place = self._place(shape, element, broadcast)
            self._read_places += [] if broadcast else [place]
        pad, tile = self._name(), Vector("", shape, element)
        self._emit(f"{pad} = arith.constant {literal(1, element)} : {element}")
        start = f"vector.transfer_read {place.buffer}[{place.indices}], {pad}"
        end = f"{place.attributes} : {place.type}, {tile.type}"
        tile = self._like(tile, self._transfer(start, end, place, f" -> {tile.type}"))
        self._tiles.append(tile)
        return tile

    def _write(self, tile, place):
        start = f"vector.transfer_write {tile.name}, {place.buffer}[{place.indices}]"
        self._emit(self._transfer(start, f"{place.attributes} : {tile.type}, {place.type}", place))

    def _write_over_a_read(self, product):
        like = product and (product.shape, product.element)
        places = [x for x in self._read_places if like in (None, (x.shape, x.element))]
        if places:
            place = self.random.choice(places)
            self._write(product or self._splat(place.shape, place.element), place)

    def _place(self, shape, element, broadcast=False):
        """A tile across any two dimensions of a new buffer, of which one is contiguous."""
        random = self.random
        rank = random.randint(len(shape), 4)
        dims = random.sample(range(rank), len(shape))
        starts = [
            self._padding() if dim in dims[-2:] else random.randint(0, 1) for dim in range(rank)
        ]
        extents = dict(zip(dims, shape, strict=True))
        sizes = [start + extents.get(dim, 1) for dim, start in enumerate(starts)]
        contiguous = random.choice(dims[-2:])
        short = contiguous if broadcast else random.choice(dims[-2:])
        if is_short := self._chance(self._raggedness):
            sizes[short] -= random.randint(1, extents[short] - 1)
        order = list(range(rank))
        if not self.target.per_lane or self._chance(0.5):
            order.sort(key=lambda dim: dim == contiguous)
        strides, stride = [0] * rank, 1
        for dim in reversed(order):
            strides[dim] = stride
            stride *= -(-sizes[dim] // self.target.alignment) * self.target.alignment
            stride += self._padding()
        layout = f"strided<{strides}, offset: {self._padding()}>"
        size = (stride + 16) * max(int(element.lstrip("bfi")) // 8, 1)
        is_shared = self._chance(0.5) and size <= self._shared_bytes_left
        self._shared_bytes_left -= size * is_shared
        space = f", {WORKGROUP}" if is_shared else ""
        type = f"memref<{'x'.join(map(str, sizes))}x{element}, {layout}{space}>"
        results = [
            "0" if broadcast and dim != contiguous and dim in dims[-2:] else f"d{dim}"
            for dim in dims
        ]
        permutation = affine_map([f"d{dim}" for dim in range(rank)], results)
        in_bounds = ", ".join("false" if is_short and dim == short else "true" for dim in dims)
        attributes = f"{{permutation_map = {permutation}, in_bounds = [{in_bounds}]}}"
        mask_shape = tuple(extents[dim] for dim in sorted(dims) if f"d{dim}" in results)
        indices = ", ".join(self._index(start) for start in starts)
        return Place(self._argument(type), type, indices, attributes, shape, element, mask_shape)

    def _splat(self, shape, element):
        tile = Vector("", shape, element)
        if self._chance(0.3):
            source = self._argument(element)
            return self._like(tile, f"vector.broadcast {source} : {element} to {tile.type}")
        value = literal(self.random.randint(-2, 2), element)
        return self._like(tile, f"arith.constant dense<{value}> : {tile.type}")

    def _combine(self, a, b):
        ops = ["addi", "subi", "muli"] if a.element == "i32" else ["addf", "subf", "maximumf"]
        return self._like(a, f"arith.{self.random.choice(ops)} {a.name}, {b.name} : {a.type}")

    def _transpose(self, tile):
        rank = len(tile.shape)
        order = [*range(rank - 2), rank - 1, rank - 2]
        turned = Vector("", tuple(tile.shape[dim] for dim in order), tile.element)
        return self._like(
            turned, f"vector.transpose {tile.name}, {order} : {tile.type} to {turned.type}"
        )

    def _shape(self, dims):
        return (*self._batch, *(self._extents[dim] for dim in dims))

    def _padding(self):
        unit = max(self.target.alignment, self.random.choice([1, 16, 16]))
        return self.random.choice([0, 0, unit])

    def _index(self, number):
        self._emit(f"{(name := self._name())} = arith.constant {number} : index")
        return name

    def _argument(self, type):
        self._arguments.append(f"{(name := self._name())}: {type}")
        return name

    def _like(self, tile, op):
        self._emit(f"{(name := self._name())} = {op}")
        return Vector(name, tile.shape, tile.element)

    def _chance(self, probability):
        return self.random.random() < probability

    def _name(self):
        return f"%v{next(self._numbers)}"

    def _emit(self, line):
        self._lines.append(line)
