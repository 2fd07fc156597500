"""Tile kernels of the kinds that users write. Each function gives the text and its inputs."""

from itertools import pairwise

import numpy as np
from tile_ir import DTYPES, Value, Writer, affine_map, listed, type_of


class Kernel(Writer):
    """A launch with a block for each `rows` rows of the first buffer."""

    def __init__(self, rows, dynamic=False):
        super().__init__()
        self.rows, self.dynamic = rows, dynamic
        self.buffers, self.inputs, self.numbers = [], [], np.random.default_rng(0)
        self.first_row = self.arith("arith.muli", Value("%bx", None, "index"), self.constant(rows))

    def buffer(self, shape, element, dynamic_dims=(0,)):
        sizes = ["?" if self.dynamic and dim in dynamic_dims else n for dim, n in enumerate(shape)]
        self.buffers.append((f"%a{len(self.inputs)}", type_of(sizes, element, "memref"), element))
        scale = 1 if "f" in element else 20
        self.inputs.append((self.numbers.normal(size=shape) * scale).astype(DTYPES[element]))
        return self.buffers[-1]

    def size(self, buffer, dim):
        return self.op(f"memref.dim {buffer[0]}, {self.constant(dim)} : {buffer[1]}", None, "index")

    def at(self, buffer, indices):
        return f"{buffer[0]}[{listed(each or self.constant(0) for each in indices)}]"

    def read(self, buffer, indices, shape, padding=0):
        operands = f"{self.at(buffer, indices)}, {self.constant(padding, None, buffer[2])}"
        return self.op(f"vector.transfer_read {operands} : {buffer[1]}, $", shape, buffer[2])

    def write(self, value, buffer, indices):
        value, at = self.cast(value, buffer[2]), self.at(buffer, indices)
        self.line(f"vector.transfer_write {value}, {at} : {value.type}, {buffer[1]}")

    def matmul(self, a, b, acc, b_dims=(2, 1)):
        maps = listed(affine_map(3, dims) for dims in ((0, 2), b_dims, (0, 1)))
        traits = f'indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]'
        text = f"vector.contract {{{traits}}} {a}, {b}, {acc} : {a.type}, {b.type} into $"
        return self.op(text, acc.shape, acc.element)

    def reduce_rows(self, kind, tile, acc):
        text = f"vector.multi_reduction <{kind}>, {tile}, {acc} [1] : {tile.type} to $"
        return self.op(text, acc.shape, acc.element)

    def by_rows(self, name, tile, column):
        return self.arith(name, tile, self.spread(column, [0], tile.shape))

    def filled(self, number, *shape):
        return self.constant(number, shape, "f32")

    def loop(self, end, step, starts, body):
        counter = Value(self.name(), None, "index")
        carried, results = ([x._replace(name=self.name()) for x in starts] for _ in "ab")
        head = f"scf.for {counter} = {self.constant(0)} to {end} step {self.constant(step)}"
        types = listed(each.type for each in starts)
        if starts:
            pairs = listed(f"{a} = {b}" for a, b in zip(carried, starts, strict=True))
            head = f"{listed(results)} = {head} iter_args({pairs}) -> ({types})"
        with self.region(head + " {"):
            if yielded := body(counter, *carried):
                self.line(f"scf.yield {listed(yielded)} : {types}")
        return results

    def finished(self):
        name, type, _ = self.buffers[0]
        body = "\n".join(self.lines)
        text = f"""func.func @main({listed(f"{name}: {type}" for name, type, _ in self.buffers)}) {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %rows = arith.constant {self.rows} : index
  %length = memref.dim {name}, %zero : {type}
  %blocks = arith.ceildivui %length, %rows : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
      threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {{
{body}
    gpu.terminator
  }}
  return
}}"""
        return text, self.inputs


def attention(head, length, rows=64, cols=64, element="f16", dynamic=False):
    k = Kernel(rows, dynamic)
    Q, K, V, out = (k.buffer((length, head), element) for _ in range(4))
    q = k.read(Q, [k.first_row, None], (rows, head))

    def step(j, output, most, total):
        keys, values = (k.read(each, [j, None], (cols, head)) for each in (K, V))
        scores = k.matmul(q, keys, k.filled(0, rows, cols), b_dims=(1, 2))
        scores = k.arith("arith.divf", scores, k.filled(int(head**0.5), rows, cols))
        left = k.arith("arith.subi", k.size(K, 0), j)
        seen = k.op(f"vector.create_mask {k.constant(rows)}, {left} : $", (rows, cols), "i1")
        hidden = k.filled(-10000, rows, cols)
        scores = k.op(
            f"arith.select {seen}, {scores}, {hidden} : {seen.type}, $", seen.shape, "f32"
        )
        new_most = k.reduce_rows("maximumf", scores, most)
        weights = k.arith("math.exp", k.by_rows("arith.subf", scores, new_most))
        decay = k.arith("math.exp", k.arith("arith.subf", most, new_most))
        total = k.reduce_rows("add", weights, k.arith("arith.mulf", total, decay))
        output = k.by_rows("arith.mulf", output, decay)
        return k.matmul(k.cast(weights, element), values, output), new_most, total

    starts = k.filled(0, rows, head), k.filled(-10000, rows), k.filled(0, rows)
    output, _, total = k.loop(k.size(K, 0), cols, starts, step)
    k.write(k.by_rows("arith.divf", output, total), out, [k.first_row, None])
    return k.finished()


def softmax(shape, tile, element="f16", dynamic=False):
    k = Kernel(tile[0], dynamic)
    X, Y = (k.buffer(shape, element, (0, 1)) for _ in range(2))
    x = k.cast(k.read(X, [k.first_row, None], tile, padding=-10000), "f32")
    most = k.reduce_rows("maximumf", x, k.filled(-10000, k.rows))
    e = k.arith("math.exp", k.by_rows("arith.subf", x, most))
    total = k.reduce_rows("add", e, k.filled(0, k.rows))
    k.write(k.by_rows("arith.divf", e, total), Y, [k.first_row, None])
    return k.finished()


def norm_in_loops(shape, tile, element="f16", dynamic=False):
    """Scales each row to length 1, and each column by a weight."""
    k = Kernel(tile[0], dynamic)
    X, Y = (k.buffer(shape, element, (0, 1)) for _ in range(2))
    W = k.buffer(shape[1:], element)

    def add_squares(j, sums):
        x = k.cast(k.read(X, [k.first_row, j], tile), "f32")
        return [k.arith("vector.fma", x, x, sums)]

    [sums] = k.loop(k.size(X, 1), tile[1], [k.filled(0, *tile)], add_squares)
    scale = k.arith("math.rsqrt", k.reduce_rows("add", sums, k.filled(1, k.rows)))

    def store(j):
        x = k.by_rows("arith.mulf", k.cast(k.read(X, [k.first_row, j], tile), "f32"), scale)
        weights = k.spread(k.cast(k.read(W, [j], tile[1:]), "f32"), [1], tile)
        k.write(k.arith("arith.mulf", x, weights), Y, [k.first_row, j])

    k.loop(k.size(X, 1), tile[1], [], store)
    return k.finished()


def byte_chain(length, widths, rows=32, dynamic=False):
    """Layers of i8 products, each scaled back to i8."""
    k = Kernel(rows, dynamic)
    x = k.read(k.buffer((length, widths[0]), "i8"), [k.first_row, None], (rows, widths[0]))
    for shape in pairwise(widths):
        weights = k.read(k.buffer(shape, "i8", ()), [None, None], shape)
        sums = k.matmul(x, weights, k.constant(0, (rows, shape[1]), "i32"))
        x = k.cast(k.arith("arith.shrsi", sums, k.constant(7, sums.shape, "i32")), "i8")
    k.write(sums, k.buffer((length, widths[-1]), "i32"), [k.first_row, None])
    return k.finished()


def symmetric_product(side, depth=16):
    """A product plus its transpose, so the whole accumulator changes its layout."""
    k = Kernel(side)
    a, b = (k.read(k.buffer((side, depth), "f16"), [None, None], (side, depth)) for _ in range(2))
    product = k.matmul(a, b, k.filled(0, side, side), b_dims=(1, 2))
    both = k.arith("arith.addf", product, k.transpose(product, [1, 0]))
    k.write(both, k.buffer((side, side), "f32"), [None, None])
    return k.finished()


def prefix_sums(length):
    """Each step adds a shifted copy of the row, so every vector has users at two offsets."""
    k = Kernel(1)
    X = k.buffer((1, length), "i32")
    x = k.read(X, [None, None], (length,))
    for shift in (1 << bit for bit in range(length.bit_length() - 1)):
        box = f" {{offsets = [0], sizes = [{length - shift}], strides = [1]}}"
        part = k.convert("vector.extract_strided_slice", x, (length - shift,), between=box)
        operands = f"{part}, {k.constant(0, x.shape, 'i32')} {{offsets = [{shift}], strides = [1]}}"
        moved = k.op(f"vector.insert_strided_slice {operands} : {part.type} into $", x.shape, "i32")
        x = k.arith("arith.addi", x, moved)
    k.write(x, X, [None, None])
    return k.finished()
