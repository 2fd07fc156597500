"""Writes functions around one contraction, and compares their kernels with NumPy."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from linalg_sources import generic, parsed, views

from xgpu import simulator
from xgpu.conversions.compilation import compile_kernel
from xgpu.conversions.compilation.tuning import candidate_schedules, set_schedule
from xgpu.host.planner import Planner
from xgpu.host.views import Layout

CHIPS = ["sm_80", "sm_90", "gfx942", "gfx1100"]
TYPES = [("f16", "f32"), ("bf16", "f32"), ("f16", "f16"), ("i8", "i32"), ("f32", "f32")]
DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "i8": np.int8,
    "i32": np.int32,
}


@dataclass(frozen=True)
class Case:
    """`C += A x B` on memrefs. `form` is as for `numpy.einsum`; `dynamic` lists loops."""

    form: str
    sizes: dict[str, int]
    types: tuple[str, str] = TYPES[0]
    dynamic: str = ""
    attributes: str = ""

    @property
    def operands(self):
        return self.form.replace("->", ",").split(",")

    @property
    def elements(self):
        return [self.types[0], *self.types]

    def memref(self, loops, element):
        dims = ["?" if loop in self.dynamic else str(self.sizes[loop]) for loop in loops]
        return f"memref<{'x'.join([*dims, element])}>"

    def module(self):
        lhs, _, output = self.operands
        reduced = [loop for loop in lhs if loop not in output]
        head = generic([*output, *reduced], map(", ".join, self.operands), reduced)
        a, b, c = map(self.memref, self.operands, self.elements)
        narrow, wide = self.types
        kind, extend = ("i", "extsi") if narrow == "i8" else ("f", "extf")
        widened, x, y = "", "%x", "%y"
        if narrow != wide:
            widened = "\n".join(f"%{v}w = arith.{extend} %{v} : {narrow} to {wide}" for v in "xy")
            x, y = "%xw", "%yw"
        return parsed(f"""
        func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
          {head} ins(%a, %b : {a}, {b}) outs(%c : {c}) attrs = {{{self.attributes}}} {{
          ^bb0(%x: {narrow}, %y: {narrow}, %sum: {wide}):
            {widened}
            %product = arith.mul{kind} {x}, {y} : {wide}
            %next = arith.add{kind} %sum, %product : {wide}
            linalg.yield %next : {wide}
          }}
          return
        }}""")

    def inputs(self):
        shapes = [[self.sizes[loop] for loop in loops] for loops in self.operands]
        return whole_numbers(*zip(shapes, self.elements, strict=True))

    def expected(self, a, b, c):
        product = np.einsum(self.form, a.astype(float), b.astype(float), optimize=True)
        return (product + c.astype(float)).astype(c.dtype)

    def compile(self, chip, schedule=None, **options):
        return compile_kernel(scheduled(self.module(), schedule), chip, **options)

    def check(self, chip, kernel=None, **options):
        kernel, inputs = kernel or self.compile(chip, **options), self.inputs()
        np.testing.assert_array_equal(launch(kernel, inputs).arguments[2], self.expected(*inputs))
        return kernel


def schedules_for(module, chip, **options):
    """The candidates of its one contraction. One that is only elementwise has none to choose."""
    return next(iter(candidate_schedules(module, chip, **options).values()), [None])


def scheduled(module, schedule):
    if schedule is not None:
        set_schedule(next(view.op for view in views(module) if view.reduction_loops), schedule)
    return module


def matmul(m, n, k, form="mk,kn->mn", **options):
    return Case(form, {"m": m, "n": n, "k": k}, **options)


def whole_numbers(*arrays):
    """An array for each shape and element type. Their sums are exact in any order."""
    random = np.random.default_rng(0)
    return [
        random.integers(*(-128, 128) if element == "i8" else (-4, 5), shape).astype(DTYPES[element])
        for shape, element in arrays
    ]


def launch(kernel, inputs, **options):
    """Runs the lowest level, which faults on a race or a stray access."""
    return simulator.run(kernel.module, inputs, entry=kernel.name, **options)


def plan_for(program, *shapes):
    """For arrays that need not exist."""
    return Planner(program).plan(list(map(Layout.of, program.argument_types, shapes)))
