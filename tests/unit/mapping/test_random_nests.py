"""Random nests of mapped loops give what they give in turn, and the simulator finds no race."""

import random
from itertools import count

import numpy as np
import pytest
from kernel_programs import passes_before_lowering

import xgpu
from xgpu import simulator
from xgpu.hardware.chips import chip_named

BLOCKS, LENGTH = 3, 72
LEVELS = ["warpgroup", "warp", "thread", "lane", "block", None]
VIEW = "memref<{}xi32, strided<[1], offset: ?>>"


class Nest:
    """Each iteration owns a piece of the buffer, and does random work on it."""

    def __init__(self, seed, in_launch):
        self.random, self.names, self.in_launch = random.Random(seed), count(), in_launch

    def name(self):
        return f"%v{next(self.names)}"

    def work(self, view, size, depth):
        kinds = [self.fill, self.scalar, self.vector, self.in_place, self.shift]
        # In a launch, each thread has its own temporary and makes its own atomic update.
        kinds += [] if self.in_launch and depth > 1 else [self.atomic, self.temporary]
        kinds += [self.forall] * 3 + [self.random.choice([self.loop, self.branch])] if depth else []
        steps = self.random.choices(kinds, k=self.random.randint(1, 3))
        return "\n".join(step(view, size, depth) for step in steps)

    def piece(self, view, size, start, length):
        name = self.name()
        types = f"{VIEW.format(size)} to {VIEW.format(length)}"
        return name, f"{name} = memref.subview {view}[{start}] [{length}] [1] : {types}"

    def index(self, size):
        name = self.name()
        return name, f"{name} = arith.constant {self.random.randrange(size)} : index"

    def fill(self, view, size, _):
        start, define = self.index(size // 2 + 1 if size > 1 else 1)
        part, cut = self.piece(view, size, start, length := max(size // 3, 1))
        return (
            f"{define}\n{cut}\nlinalg.fill ins(%three : i32) outs({part} : {VIEW.format(length)})"
        )

    def shift(self, view, size, _):
        if size < 2:
            return ""
        half, middle = VIEW.format(size // 2), self.name()
        low, cut_low = self.piece(view, size, "%zero", size // 2)
        high, cut_high = self.piece(view, size, middle, size // 2)
        source, target = self.random.sample([low, high], 2)
        return f"""{middle} = arith.constant {size // 2} : index\n{cut_low}\n{cut_high}
            memref.copy {source}, {target} : {half} to {half}"""

    def scalar(self, view, size, _):
        (at, define), old, new = self.index(size), self.name(), self.name()
        return f"""{define}\n{old} = memref.load {view}[{at}] : {VIEW.format(size)}
            {new} = arith.muli {old}, %three : i32
            memref.store {new}, {view}[{at}] : {VIEW.format(size)}"""

    def vector(self, view, size, _):
        old, new, type = self.name(), self.name(), f"vector<{min(size, 5)}xi32>"
        return f"""{old} = vector.transfer_read {view}[%zero], %three : {VIEW.format(size)}, {type}
            {new} = arith.addi {old}, {old} : {type}
            vector.transfer_write {new}, {view}[%zero] : {type}, {VIEW.format(size)}"""

    def atomic(self, view, size, _):
        at, define = self.index(size)
        types = f"(i32, {VIEW.format(size)}) -> i32"
        return f"{define}\nmemref.atomic_rmw addi %three, {view}[{at}] : {types}"

    def in_place(self, view, size, _, addend=("%three", "i32", "")):
        (value, type, index), x, y, total = addend, self.name(), self.name(), self.name()
        maps = f"[affine_map<(i) -> ({index})>, affine_map<(i) -> (i)>]"
        return f"""linalg.generic {{indexing_maps = {maps}, iterator_types = ["parallel"]}}
            ins({value} : {type}) outs({view} : {VIEW.format(size)}) {{
            ^bb0({x}: i32, {y}: i32): {total} = arith.addi {x}, {y} : i32
            linalg.yield {total} : i32 }}"""

    def temporary(self, view, size, depth):
        buffer, cast, type = self.name(), self.name(), f"memref<{size}xi32>"
        return f"""{buffer} = memref.alloc() : {type}
            {cast} = memref.cast {buffer} : {type} to {VIEW.format(size)}
            memref.copy {view}, {buffer} : {VIEW.format(size)} to {type}
            {self.work(cast, size, depth - 1) if depth else ""}
            {self.in_place(view, size, depth, (buffer, type, f"{size - 1} - i"))}
            memref.dealloc {buffer} : {type}"""

    def loop(self, view, size, depth):
        body = self.work(view, size, depth)
        return f"scf.for {self.name()} = %zero to %two step %one {{ {body} }}"

    def branch(self, view, size, depth):
        return f"scf.if %is_first {{ {self.work(view, size, depth)} }}"

    def forall(self, view, size, depth):
        rows, columns = self.random.choice([(1, 1), (2, 1), (1, 3), (2, 2), (3, 2), (8, 9)])
        if not (length := size // (rows * columns)):
            return ""
        level = self.random.choice(LEVELS[1:4] if self.in_launch else LEVELS)
        ids = self.random.choice([("y", "x"), ("x", "z"), ("linear_dim_1", "linear_dim_0")])
        mapping = f"{{mapping = [#gpu.{level}<{ids[0]}>, #gpu.{level}<{ids[1]}>]}}" if level else ""
        row, column, start, stop = (self.name() for _ in range(4))
        part, cut = self.piece(view, size, start, length)
        place = f"(((r - 2) floordiv 3) * {columns} + c) * {length}"
        return f"""{stop} = arith.constant {columns} : index
            scf.forall ({row}, {column}) = (2, 0) to ({rows * 3}, {stop}) step (3, 1) {{
            {start} = affine.apply affine_map<(r, c) -> ({place})>({row}, {column})
            {cut}\n{self.work(part, length, depth - 1)}
            }} {mapping}"""


def programs(seed, in_launch):
    """The program, and one with the same meaning that runs in turn."""
    whole = f"memref<{BLOCKS * LENGTH}xi32>"
    body = f"""
        %start = affine.apply affine_map<(b) -> (b * {LENGTH})>(%block)
        %is_first = arith.cmpi eq, %block, %zero : index
        %tile = memref.subview %x[%start] [{LENGTH}] [1] : {whole} to {VIEW.format(LENGTH)}
        {Nest(seed, in_launch).work("%tile", LENGTH, 2 if in_launch else 3)}"""
    loop = f"scf.forall (%block) in ({BLOCKS}) {{ {body} }} {{mapping = [#gpu.block<x>]}}"
    launch = f"""gpu.launch blocks(%block, %b, %c) in (%d = %blocks, %e = %one, %f = %one)
        threads(%g, %h, %i) in (%j = %width, %k = %two, %l = %one) {{ {body}
        gpu.terminator }}"""
    numbers = {"zero": 0, "one": 1, "two": 2, "width": 64, "blocks": BLOCKS}
    constants = "\n".join(f"%{name} = arith.constant {n} : index" for name, n in numbers.items())
    head = f"func.func @main(%x: {whole}) {{ {constants}\n%three = arith.constant 3 : i32"
    return [
        xgpu.parse(f"{head}\n{code}\nreturn }}") for code in (launch if in_launch else loop, loop)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("in_launch", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_result_is_that_of_the_loops(seed, in_launch):
    module, reference = programs(seed, in_launch)
    chip, x = chip_named(["sm_80", "gfx942"][seed % 2]), np.arange(BLOCKS * LENGTH, dtype=np.int32)
    for step in passes_before_lowering(module, chip):
        step.apply(xgpu.context(), module)
    xgpu.verify(module)
    assert not any(op.name == "scf.forall" or op.dialect_name() == "linalg" for op in module.walk())
    found = simulator.run(module, [x], entry="main", subgroup_size=chip.subgroup_size)
    np.testing.assert_array_equal(found.arguments[0], simulator.run(reference, [x]).arguments[0])
