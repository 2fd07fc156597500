"""The passes on the loops of tile kernels. Each must leave a random matmul's result as it was."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
from tile_ir import DTYPES

import xgpu
from xgpu.conversions.compilation import compile_kernel
from xgpu.simulator import run
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass
from xgpu.transforms.pipelining import AsyncCopiesPass, PrefetchPass
from xgpu.transforms.tile.expansion import ExpandTileOpsPass
from xgpu.transforms.tile.peeling import PeelLoopsPass
from xgpu.transforms.tile.promotion import PromoteOperandsPass
from xgpu.transforms.tile.slicing import SliceContractionsPass
from xgpu.transforms.tile.stages import ChooseStagesPass

CONTEXT = xgpu.context()
CHIPS = ("sm_80", "gfx942", "sm_80", "gfx1100", "sm_80", "sm_75")


@dataclass
class Operand:
    name: str
    side: str
    size: int
    tile: int
    is_turned: bool = False
    """Whether K is its first dimension in memory."""
    spelling: str = "maps"
    """What turns it back: the contraction's maps, a transpose, or the read's map."""
    padding: int = 0
    is_masked: bool = False

    def ordered(self, side, k):
        return (k, side) if self.is_turned else (side, k)


@dataclass
class Matmul:
    a: Operand
    b: Operand
    k: int
    depth: int = 32
    start: int = 0
    element: str = "f16"
    is_dynamic: bool = False
    is_extended: bool = False
    repeats: int = 1
    stages: int | None = None
    writes_ahead: bool = False
    """Whether an iteration overwrites what the next reads."""

    @property
    def accumulator(self):
        return "i32" if self.element == "i8" else "f32"

    def number(self, value):
        return str(value if self.element == "i8" else float(value))

    def memref(self, shape, element):
        return f"memref<{'x'.join('?' if self.is_dynamic else str(n) for n in shape)}x{element}>"

    def type_of(self, x):
        return self.memref(x.ordered(x.size, self.k), self.element)

    def read(self, x):
        """The lines that give `%NAME`, its type, and its dimensions."""
        dims, shape = x.ordered(x.side, "k"), x.ordered(x.tile, self.depth)
        lines = [f"%pad_{x.name} = arith.constant {self.number(x.padding)} : {self.element}"]
        at = f"%{x.name.upper()}[%at_{dims[0]}, %at_{dims[1]}], %pad_{x.name}"
        if x.is_masked:
            sizes = ", ".join(x.ordered(f"%tile_{x.side}", "%left"))
            lines += [f"%mask_{x.name} = vector.create_mask {sizes} : {vector(shape, 'i1')}"]
            at += f", %mask_{x.name}"
        if x.spelling == "read":
            at += " {permutation_map = affine_map<(i, j) -> (j, i)>}"
            dims, shape = dims[::-1], shape[::-1]
        value, type = f"%{x.name}", vector(shape, self.element)
        lines += [f"{value} = vector.transfer_read {at} : {self.type_of(x)}, {type}"]
        if x.spelling == "transpose":
            dims, shape = dims[::-1], shape[::-1]
            turned = vector(shape, self.element)
            lines += [f"{value}_t = vector.transpose {value}, [1, 0] : {type} to {turned}"]
            value, type = f"{value}_t", turned
        if self.is_extended and self.element != "f32":
            wide, name = vector(shape, self.accumulator), "si" if self.element == "i8" else "f"
            lines += [f"{value}_w = arith.ext{name} {value} : {type} to {wide}"]
            value, type = f"{value}_w", wide
        return "\n".join(lines), value, type, f"affine_map<(m, n, k) -> ({', '.join(dims)})>"

    def module(self):
        a, b = self.a, self.b
        c, acc = self.memref((a.size, b.size), self.accumulator), self.accumulator
        sums = vector((a.tile, b.tile), acc)
        reads, values, types, maps = zip(self.read(a), self.read(b), strict=True)
        write = ""
        if self.writes_ahead:
            row, at = vector((1, 1), self.element), ", ".join(a.ordered("%at_m", "%ahead"))
            write = f"""%ahead = arith.addi %at_k, %depth : index
              %row = arith.constant dense<{self.number(5)}> : {row}
              vector.transfer_write %row, %A[{at}] : {row}, {self.type_of(a)}"""
        return xgpu.parse(
            f"""func.func @main(%A: {self.type_of(a)}, %B: {self.type_of(b)}, %C: {c}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tile_m = arith.constant {a.tile} : index
  %tile_n = arith.constant {b.tile} : index
  %m = memref.dim %C, %c0 : {c}
  %n = memref.dim %C, %c1 : {c}
  %k = memref.dim %A, %c{int(not a.is_turned)} : {self.type_of(a)}
  %rows = arith.ceildivui %m, %tile_m : index
  %columns = arith.ceildivui %n, %tile_n : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %rows, %gy = %columns, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
    %depth = arith.constant {self.depth} : index
    %start = arith.constant {self.start} : index
    %repeats = arith.constant {self.repeats} : index
    %zero = arith.constant dense<{self.number(0)}> : {sums}
    %at_m = arith.muli %bx, %tile_m : index
    %at_n = arith.muli %by, %tile_n : index
    %total = scf.for %round = %c0 to %repeats step %c1 iter_args(%first = %zero) -> {sums} {{
      %sum = scf.for %at_k = %start to %k step %depth iter_args(%acc = %first) -> {sums} {{
        %left = affine.min affine_map<(i)[n] -> (n - i - 8, {self.depth})>(%at_k)[%k]
        {reads[0]}
        {reads[1]}
        %next = vector.contract {{iterator_types = ["parallel", "parallel", "reduction"],
            indexing_maps = [{", ".join(maps)}, affine_map<(m, n, k) -> (m, n)>]}}
            {", ".join(values)}, %acc : {", ".join(types)} into {sums}
        {write}
        scf.yield %next : {sums}
      }} {f"{{xgpu.stages = {self.stages}}}" if self.stages else ""}
      scf.yield %sum : {sums}
    }}
    vector.transfer_write %total, %C[%at_m, %at_n] : {sums}, {c}
    gpu.terminator
  }}
  return
}}""",
            ctx=CONTEXT,
        )

    def inputs(self):
        numbers = np.random.default_rng(0)
        shapes = (x.ordered(x.size, self.k) for x in (self.a, self.b))
        operands = [numbers.integers(-3, 4, shape).astype(DTYPES[self.element]) for shape in shapes]
        return [*operands, np.ones((self.a.size, self.b.size), DTYPES[self.accumulator])]


def vector(shape, element):
    return f"vector<{shape[0]}x{shape[1]}x{element}>"


def random_matmul(seed):
    pick = random.Random(seed).choice
    sometimes = [False, False, False, True]

    def operand(name, side):
        tile = pick([16, 32, 32, 48, 64])
        size = pick([tile, 2 * tile, tile + 16, tile + 4, tile - 3])
        spelling = pick(["maps", "maps", "transpose", "read"])
        padding = pick([0] * 7 + [1])
        return Operand(
            name, side, size, tile, pick([False, True]), spelling, padding, pick(sometimes)
        )

    depth = pick([16, 32, 32, 64])
    return Matmul(
        *(operand("a", "m"), operand("b", "n")),
        k=depth * pick([0, 1, 2, 3, 5, 16, 18]) + pick([depth, depth, 16, 4, 1]),
        depth=depth,
        start=pick([0, 0, 0, 16, 3]),
        element=pick(["f16", "f16", "bf16", "i8", "f32"]),
        is_dynamic=pick(sometimes),
        is_extended=pick(sometimes),
        repeats=pick([1, 2]),
        stages=pick([None, None, None, 1, 2, 4]),
    )


def plain_matmul(m=32, n=32, k=128, tile=(32, 32), **options):
    a, b = Operand("a", "m", m, tile[0]), Operand("b", "n", n, tile[1], is_turned=True)
    return Matmul(a, b, k, **options)


def passes(chip):
    yield from (PromoteOperandsPass(chip=chip), PeelLoopsPass(), SliceContractionsPass())
    yield from (ChooseStagesPass(chip=chip), *[AsyncCopiesPass()] * (chip == "sm_80"))
    yield PrefetchPass()


def ops_named(module, name):
    return [op for op in module.walk() if op.name == name]


def check_each_pass(matmul, chip, is_outlined=False):
    module, inputs = matmul.module(), matmul.inputs()
    if is_outlined:
        GPUKernelOutliningPass().apply(CONTEXT, module)
    expected = run(module, inputs, entry="main").arguments[2]
    for each in passes(chip):
        each.apply(CONTEXT, module)
        xgpu.verify(module)
        np.testing.assert_array_equal(run(module, inputs, entry="main").arguments[2], expected)
    return module


def check_compiled(matmul, chip, **options):
    module, inputs = matmul.module(), matmul.inputs()
    expected = run(module, inputs, entry="main").arguments[2]
    with xgpu.collect_diagnostics() as remarks:
        kernel = xgpu.compile(module, chip=chip)
    kernel(*inputs, **options)
    np.testing.assert_array_equal(inputs[2], expected)
    assert not remarks


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2, 4, 5, 7, 10])
def test_each_pass_keeps_the_result(seed):
    matmul, chip = random_matmul(seed), CHIPS[seed % len(CHIPS)]
    check_each_pass(matmul, chip, is_outlined=seed % 4 == 0)
    check_compiled(matmul, chip)


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
@pytest.mark.parametrize("k", [544, 549])
def test_a_long_dynamic_loop_is_right_with_and_without_its_fast_path(chip, k):
    matmul = plain_matmul(40, 40, k, is_dynamic=True)
    check_compiled(matmul, chip)


@pytest.mark.slow
@pytest.mark.parametrize("k", [16 * 32, 17 * 32 + 8])
def test_an_unrolled_ring_leaves_its_odd_iterations_to_a_loop(k):
    matmul = plain_matmul(k=k)
    module = check_each_pass(matmul, "sm_80")
    assert len(ops_named(module, "nvgpu.device_async_wait")) == 1 + 3 + 1
    check_compiled(matmul, "sm_80")


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_what_the_loop_overwrites_is_not_loaded_early(chip):
    matmul = plain_matmul(writes_ahead=True)
    module = check_each_pass(matmul, chip)
    [late] = [op for op in ops_named(module, "tile.copy") if op.is_async is None][:1]
    assert late.source.name_hint == "A"
    check_compiled(matmul, chip)


@pytest.mark.parametrize(
    ("chip", "stages", "shapes"),
    [
        ("sm_80", None, [(3, 256, 64), (3, 64, 128)]),
        ("sm_80", 1, [(256, 64), (64, 128)]),
        ("sm_80", 2, [(2, 256, 64), (2, 64, 128)]),
        ("sm_86", None, [(2, 256, 64), (2, 64, 128)]),
        ("gfx942", None, [(256, 64), (128, 64)]),
    ],
)
def test_the_stages_are_those_asked_for_or_those_that_fit(chip, stages, shapes):
    module = plain_matmul(256, 128, 512, (256, 128), depth=64, stages=stages).module()
    steps = PromoteOperandsPass(chip=chip), ChooseStagesPass(chip=chip)
    for each in (*steps, *[AsyncCopiesPass()] * chip.startswith("sm_")):
        each.apply(CONTEXT, module)
    assert [op.memref.type.get_shape() for op in ops_named(module, "memref.alloc")] == shapes


def test_an_operand_for_which_there_is_no_room_stays_in_global_memory():
    module = plain_matmul(128, 128, 512, (128, 128), depth=256).module()
    PromoteOperandsPass(chip="gfx942").apply(CONTEXT, module)
    assert [op.source.name_hint for op in ops_named(module, "tile.copy")] == ["A"]


@pytest.mark.parametrize(("m", "bitwidth"), [(2**20, 32), (2**26, 64)])
def test_indices_are_narrow_only_where_they_reach_every_element(m, bitwidth):
    program = compile_kernel(plain_matmul(m, k=32).module(), "sm_80")
    assert program.index_bitwidth == bitwidth


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_a_pipelined_kernel_is_also_right_on_one_thread(chip):
    matmul = plain_matmul(k=100)
    module, (a, b, c) = check_each_pass(matmul, chip), matmul.inputs()
    ExpandTileOpsPass().apply(CONTEXT, module)
    xgpu.verify(module)
    assert not any(op.dialect_name() == "tile" for op in module.walk())
    np.testing.assert_array_equal(run(module, [a, b, c], entry="main").arguments[2], a @ b)
