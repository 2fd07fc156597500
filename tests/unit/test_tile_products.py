"""Tile kernels of products with a stated grid of subgroups, ragged edges and odd rows."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
from tile_ir import DTYPES, Value, Writer, listed, type_of

import xgpu
from xgpu.conversions.tile_preparation import tile_preparation
from xgpu.dialects.tile.hints import unaligned_of
from xgpu.hardware.chips import chip_named
from xgpu.runtime.cuda.launcher import installed_chip

CONTEXT = xgpu.context()
MAPS = ", ".join(f"affine_map<(m, n, k) -> ({x})>" for x in ("m, k", "k, n", "m, n"))


@dataclass
class Product:
    """C += A B for each of two batches. A static edge tile slides inside, and any other clamps."""

    m: int
    n: int
    k: int
    tile: tuple[int, int, int] = (32, 32, 32)
    grid: tuple[int, ...] = (2, 1, 1)
    element: str = "f16"
    dynamic: str = ""
    turned: str = ""
    """The operands that are transposed in memory."""
    instruction: str | None = None
    is_offset: bool = False
    """Whether 1 is added to B first, so that its padding is no longer zero."""

    @property
    def accumulator(self):
        return "i32" if self.element == "i8" else "f32"

    def dims(self, name):
        dims = {"A": "mk", "B": "kn", "C": "mn"}[name]
        return dims[::-1] if name in self.turned else dims

    def memref(self, name):
        sizes = ["?" if x in self.dynamic else getattr(self, x) for x in self.dims(name)]
        return type_of([2, *sizes], self.accumulator if name == "C" else self.element, "memref")

    def side(self, dim):
        return self.tile["mnk".index(dim)]

    def slides(self, dim):
        return dim != "k" and dim not in self.dynamic and getattr(self, dim) > self.side(dim)

    def transfer(self, name, at, mask=None, value=None):
        """The text of a read from its buffer on, or of a write from its vector on."""
        stored, dims = self.dims(name), {"A": "mk", "B": "kn", "C": "mn"}[name]
        unused = [1 + stored.index(x) for x in dims if x != "k" and not self.slides(x)]
        attributes = [
            f"permutation_map = affine_map<(b, {listed(stored)}) -> ({listed(dims)})>",
            f"in_bounds = [{listed(str(self.slides(x)).lower() for x in dims)}]",
            *[f"xgpu.any_padding = array<i64: {listed(unused)}>"] * bool(unused and name != "C"),
        ]
        place = f"%{name}[%bz, {listed(at[x] for x in stored)}]"
        padding = "%none" if name == "C" else "%pad"
        operands = [value, place, mask] if value else [place, padding, mask]
        types = [value.type, self.memref(name)] if value else [self.memref(name), "$"]
        return f"{listed(filter(None, operands))} {{{listed(attributes)}}} : {listed(types)}"

    def origin(self, w, dim, block):
        """Where the tile starts, and the mask of what is its own to store."""
        own = w.arith("arith.muli", Value(block, None, "index"), w.constant(self.side(dim)))
        if not self.slides(dim):
            return own, None
        start = w.arith("arith.minsi", own, w.constant(getattr(self, dim) - self.side(dim)))
        shared = w.arith("arith.subi", own, start)
        sizes = [shared if x == dim else w.constant(self.side(x)) for x in "mn"]
        others = w.op(f"vector.create_mask {listed(sizes)} : $", self.tile[:2], "i1")
        return start, w.arith("arith.xori", others, w.constant(1, self.tile[:2], "i1"))

    def step(self, w, at, acc):
        (m, n, k), element = self.tile, self.element
        a = w.op(f"vector.transfer_read {self.transfer('A', at)}", (m, k), element)
        b = w.op(f"vector.transfer_read {self.transfer('B', at)}", (k, n), element)
        if self.is_offset:
            b = w.arith(f"arith.add{element[0]}", b, w.constant(1, b.shape, element))
            left = w.op("arith.subi %k, %at : $", None, "index")
            inside = w.op(f"vector.create_mask {left}, {w.constant(n)} : $", b.shape, "i1")
            operands = listed([inside, b, w.constant(0, b.shape, element)])
            b = w.op(f"arith.select {operands} : {inside.type}, $", b.shape, element)
        hints = [f"xgpu.subgroup_grid = array<i64: {listed(self.grid)}>"]
        hints += [f'xgpu.instruction = "{self.instruction}"'] * bool(self.instruction)
        loops = 'iterator_types = ["parallel", "parallel", "reduction"]'
        return w.op(
            f"vector.contract {{indexing_maps = [{MAPS}], {loops}}} {a}, {b}, {acc}"
            f" {{{listed(hints)}}} : {a.type}, {b.type} into $",
            acc.shape,
            acc.element,
        )

    def module(self):
        w, shape, zero = Writer(), self.tile[:2], "0" if self.element == "i8" else "0.0"
        (row, rows), (column, columns) = self.origin(w, "m", "%bx"), self.origin(w, "n", "%by")
        own = w.arith("arith.andi", rows, columns) if rows and columns else rows or columns
        at, acc = {"m": row, "n": column, "k": "%at"}, Value("%acc", shape, self.accumulator)
        start = w.op(f"vector.transfer_read {self.transfer('C', at, own)}", shape, acc.element)
        loop = f"scf.for %at = %c0 to %k step {w.constant(self.tile[2])}"
        with w.region(f"%sum = {loop} iter_args(%acc = {start}) -> {acc.type} {{"):
            w.line(f"scf.yield {self.step(w, at, acc)} : {acc.type}")
        w.line(f"vector.transfer_write {self.transfer('C', at, own, acc._replace(name='%sum'))}")
        a, b, c = map(self.memref, "ABC")
        body = "\n".join(w.lines)
        return xgpu.parse(
            f"""func.func @main(%A: {a}, %B: {b}, %C: {c}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %rows = arith.constant {-(-self.m // shape[0])} : index
  %columns = arith.constant {-(-self.n // shape[1])} : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %rows, %gy = %columns, %gz = %c2)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
    %pad = arith.constant {zero} : {self.element}
    %none = arith.constant {zero} : {acc.element}
    %k = memref.dim %A, %c{1 + self.dims("A").index("k")} : {a}
    {body}
    gpu.terminator
  }}
  return
}}""",
            ctx=CONTEXT,
        )

    def compiled(self, chip):
        with xgpu.collect_diagnostics() as remarks:
            kernel = xgpu.compile(self.module(), chip=chip)
        assert not remarks
        return kernel

    def check(self, kernel, **options):
        numbers = np.random.default_rng(0)
        shapes = (self.m, self.k), (self.k, self.n), (self.m, self.n)
        a, b, c = (numbers.integers(-3, 4, (2, *shape)) for shape in shapes)
        operands = [
            (x.swapaxes(1, 2) if name in self.turned else x).astype(DTYPES[self.element], "C")
            for name, x in (("A", a), ("B", b))
        ]
        kernel(*operands, result := c.astype(DTYPES[self.accumulator]), **options)
        np.testing.assert_array_equal(result, c + a @ (b + self.is_offset))

    def prepared(self, chip):
        module = self.module()
        for each in tile_preparation(chip_named(chip), allow_tf32=False):
            each.apply(CONTEXT, module)
        xgpu.verify(module)
        return module


def random_product(seed):
    pick = random.Random(seed).choice
    element = pick(["f16", "f16", "bf16", "i8", "f32"])
    tile = pick([16, 32, 64]), pick([32, 64]), pick([32, 32, 64])
    return Product(
        *(pick([1, 5, side, side + 1, side + 8, 2 * side - 2]) for side in tile[:2]),
        k=tile[2] * pick([0, 1, 4, 5]) + pick([1, 2, 15, 16, 17, tile[2]]),
        tile=tile,
        grid=pick([(1, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 2), (2, 2, 1)]),
        element=element,
        dynamic=pick(["", "", "mnk", "mnk", "m", "n", "k"]),
        turned=pick(["", "", "A", "B", "AB"]),
        instruction=pick([None, "fma"]) if element == "f32" else None,
        is_offset=element != "bf16" and pick([False, False, True]),
    )


EDGES = {
    "odd rows": Product(40, 37, 161),
    "odd bytes, turned": Product(5, 35, 131, element="i8", turned="A"),
    "a computed operand": Product(33, 40, 136, is_offset=True),
    "multiply-adds": Product(20, 33, 134, element="f32", instruction="fma", dynamic="n"),
    "K shared": Product(16, 32, 200, (16, 32, 64), grid=(1, 1, 2)),
}


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
@pytest.mark.parametrize("name", EDGES)
def test_edges_are_right(name, chip):
    EDGES[name].check(EDGES[name].compiled(chip))


def check_each_loop_of_a_dynamic_kernel(chip, **options):
    kernel = Product(40, 40, 0, dynamic="mnk").compiled(chip)
    for sizes in (40, 40, 136), (33, 37, 128), (64, 33, 97), (35, 64, 1):
        Product(*sizes).check(kernel, **options)


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["sm_80", "sm_75", "gfx942"])
def test_dynamic_sizes_pick_their_loop(chip):
    check_each_loop_of_a_dynamic_kernel(chip)


@pytest.mark.gpu
def test_odd_rows_stay_inside_their_buffers_on_the_device():
    chip = installed_chip().name
    check_each_loop_of_a_dynamic_kernel(chip, device="cuda")
    for product in EDGES["odd rows"], EDGES["odd bytes, turned"], EDGES["K shared"]:
        product.check(product.compiled(chip), device="cuda")


def loads_by_loop(module):
    def load(copy):
        return "aligned" if copy.aligned_rows else unaligned_of(copy) or "plain"

    loops = (op for op in module.walk() if op.name == "scf.for")
    found = ([load(op) for op in loop.body.block.ops if op.name == "tile.copy"] for loop in loops)
    return [" ".join(each) for each in found if each]


@pytest.mark.parametrize(
    ("chip", "product", "loops"),
    [
        ("sm_80", Product(64, 64, 256), ["plain plain"]),
        ("sm_80", Product(64, 66, 258), ["plain plain", "plain plain"]),
        ("sm_80", Product(64, 65, 256), ["plain shifted", "plain plain"]),
        ("gfx942", Product(64, 65, 256), ["plain plain"]),
        ("gfx942", Product(64, 64, 0, dynamic="mnk"), ["plain wide", "plain plain"]),
        (
            "sm_80",
            Product(64, 64, 0, dynamic="mnk"),
            ["aligned aligned", "shifted shifted", "plain plain"],
        ),
        ("sm_80", Product(64, 64, 257, dynamic="n"), ["shifted shifted", "plain plain"]),
    ],
)
def test_each_alignment_gets_its_loops(chip, product, loops):
    assert loads_by_loop(product.prepared(chip)) == loops


def test_subgroups_that_share_k_meet_only_after_both_loops():
    module = Product(16, 32, 200, (16, 32, 64), grid=(1, 1, 2)).prepared("sm_80")
    [total] = [op for op in module.walk() if op.name == "vector.multi_reduction"]
    assert total.parent_op().name == "gpu.launch"
    assert total.source.type.get_shape() == (2, 16, 32)


@pytest.mark.parametrize(("grid", "loads"), [((4, 1, 1), 1 + 4), ((2, 2, 1), 2 + 2)])
def test_the_grid_decides_what_a_subgroup_loads(grid, loads):
    kernel = Product(64, 64, 16, (64, 64, 16), grid).compiled("sm_80")
    assert kernel.block == (128, 1, 1)
    assert kernel.assembly.count("ldmatrix") == loads


def test_a_malformed_grid_is_an_error():
    with pytest.raises(xgpu.LocatedError, match="three or four positive numbers"):
        Product(32, 32, 32, grid=(2, 0, 1)).compiled("sm_80")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_random_products(seed):
    product = random_product(seed)
    product.check(product.compiled(("sm_80", "gfx942", "sm_80", "sm_75", "gfx1100")[seed % 5]))
