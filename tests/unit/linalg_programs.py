"""Random linalg functions. `linalg_trials.py` compares each with what it is compiled to.

A program is grown from an input: each step takes a value, most often the newest, and makes others.
"""

import re

from linalg_ir import SMALL, Range, Size, listed, typed
from linalg_spellings import Spellings
from linalg_structured import ELEMENTS, Unsuitable, require

ANYWHERE = {
    "elementwise": 10,
    "named_elementwise": 4,
    "reduction": 7,
    "softmax": 2,
    "product": 14,
    "contraction": 4,
    "window": 4,
    "transpose": 3,
    "broadcast": 2,
    "slice": 4,
    "insert_slice": 3,
    "collapse": 4,
    "expand": 4,
    "lookup": 2,
    "upsample": 1,
    "call": 1,
    "loop": 2,
    "branch": 1,
    "normalize": 3,
    "attention": 2,
    "reverse": 2,
}
ON_TENSORS = {
    "pad": 3,
    "concat": 3,
    "pack": 2,
    "cast_shape": 1,
    "gather": 1,
    "generate": 1,
    "scan": 1,
    "tiles": 1,
    "reshape": 3,
    "stretch": 3,
    "adaptive_pool": 1,
    "dynamic_slice": 2,
    "in_order": 1,
    "unsigned": 1,
    "splat": 2,
}


class Program(Spellings):
    """`text` has @main and `inputs` its arguments. `errors` has a bound for each result, and then
    for each argument. With `steps`, it is the start of the same program."""

    def __init__(self, seed, steps=None):
        super().__init__(seed)
        self.functions, self.nesting = [], 0
        count = self.random.randint(3, 7)
        first = self.fresh(
            self.pick(*ELEMENTS), self.new_shape(self.pick(0, 1, 2, 2, 2, 2, 3, 3, 4))
        )
        self.visible.append(first)
        for _ in range(min(count, steps or count)):
            self.step()
        results = self.results()
        parameters = listed(f"{x}: {x.type}" for x in self.arguments)
        self.line(f"return {typed(results) if results else ''}")
        main = _function(f"@main({parameters}) -> ({listed(x.type for x in results)})", self.lines)
        self.text = "".join([*self.functions, main])
        self.inputs = list(self.arguments.values())
        self.errors = [x.range.error for x in (*results, *self.arguments)]

    def step(self, x=None):
        weights = ANYWHERE | (ON_TENSORS if self.kind == "tensor" else {})
        while True:
            (name,) = self.random.choices([*weights], [*weights.values()])
            start = x or (self.visible[-1] if self.chance(0.7) else self.pick(*self.visible))
            state = len(self.lines), len(self.visible), set(self.used), dict(self.arguments)
            try:
                made = getattr(self, name)(start)
            except Unsuitable:
                del self.lines[state[0] :], self.visible[state[1] :]
                self.used, self.arguments = state[2:]
                continue
            self.used = (self.used | {start}) - set(made)
            self.visible += made
            return made[0]

    def results(self):
        """What nothing has used, and now and then what something has. Some go to buffers."""
        returned = []
        for x in dict.fromkeys(self.visible):
            if (x in self.used and not self.chance(0.1)) or (
                x in self.arguments and x.kind == "memref"
            ):
                continue
            if self.kind == "tensor" and self.chance(0.9):
                returned.append(x)
                continue
            buffer = self.argument(x.element, x.shape, kind="memref")
            buffer.range.error = x.range.error
            if self.kind == "memref":
                self.line(f"memref.copy {x}, {buffer} : {x.type} to {buffer.type}")
            else:
                self.line(
                    f"bufferization.materialize_in_destination {x} in writable {buffer}"
                    f" : ({x.type}, {buffer.type}) -> ()"
                )
        return returned

    # Control flow

    def nested(self, x):
        """A step or two within a region."""
        self.nesting += 1
        self.visible.append(x)
        for _ in range(self.pick(1, 1, 2)):
            x = self.step(x)
        self.nesting -= 1
        return x

    def call(self, x):
        """What the callee uses from outside becomes its parameters."""
        require(not self.nesting)
        outside = set(self.named)
        with self.aside() as lines:
            result = self.nested(x)
            self.line(f"return {typed([result])}" if self.kind == "tensor" else "return")
        names = dict.fromkeys(re.findall(r"%v\d+", "".join(lines)))
        operands = [
            self.named[name]
            for name in names
            if name in outside or self.named[name] in self.arguments
        ]
        returned = result.type if self.kind == "tensor" else ""
        name, types = f"@f{len(self.functions)}", listed(each.type for each in operands)
        self.functions.append(
            _function(
                f"private {name}({listed(f'{y}: {y.type}' for y in operands)}) -> ({returned})",
                lines,
            )
        )
        call = f"func.call {name}({listed(operands)}) : ({types}) -> ({returned})"
        if self.kind == "memref":
            self.line(call)
            return [x]
        return [self.like(call, result, result.shape)]

    def carried(self, x):
        require(not self.nesting and not x.range.error)
        x = self.small(x, x.element if x.element in ("f32", "f16", "i32") else "f32")
        if self.kind == "memref":
            x.range.limit = max(x.range.limit, SMALL)
        return x

    def updated(self, x, extra=None):
        """A value of the type of x that depends on random steps from x. A memref is updated."""
        outer, self.repeats = self.repeats, True
        y = self.nested(x)
        self.repeats, loops = outer, range(x.rank)
        is_usable = (
            not y.range.error
            and 0 not in y.numbers
            and (self.kind == "tensor" or y.range is not x.range)
        )

        def compute(element):
            position = [self.index(f"linalg.index {loop} : index") for loop in loops] or ["%c1"]
            other = extra or self.constant(1, "index")
            if is_usable:
                sizes = map(self.size_value, y.shape)
                other = self.element_of(
                    y,
                    [self.index(f"arith.remui {self.pick(*position)}, {n} : index") for n in sizes],
                )
            other = self.cast(self.tamed(other), x.element)
            return [self.tamed(self.combined("add", element, other))]

        return self.generic(x.rank, [], [(x, loops)], compute)[0]

    def yielding(self, value, *others):
        values = [*others, *[value] * (self.kind == "tensor")]
        self.line(f"scf.yield {typed(values)}" if values else "scf.yield")

    def loop(self, x):
        x, trips = self.carried(x), self.size_value(self.maybe_dynamic(self.pick(0, 1, 2, 3)))
        i, range = self.value("index", Range()), x.range | Range()
        if self.kind == "memref":
            with self.region(f"scf.for {i} = %c0 to {trips} step %c1 {{"):
                self.updated(x, i)
            return [x]
        state, result = (self.value(x.element, range, x.shape) for _ in "sr")
        if self.chance(0.6):
            head = f"scf.for {i} = %c0 to {trips} step %c1 iter_args({state} = {x}) -> {x.type}"
            with self.region(f"{result} = {head} {{"):
                self.yielding(self.updated(state, i))
            return [result]
        types, (j, end) = f"(index, {x.type})", (self.value("index", Range()) for _ in "je")
        before = self.value(x.element, range, x.shape)
        with self.region(
            f"{end}, {result} = scf.while ({j} = %c0, {before} = {x}) : {types} -> {types} {{",
            "} do {",
        ):
            goes_on = self.op(f"arith.cmpi slt, {j}, {trips} : index", "i1", Range())
            self.line(f"scf.condition({goes_on}) {typed([j, before])}")
        with self.region(f"^bb0({i}: index, {state}: {x.type}):"):
            self.yielding(self.updated(state, i), self.index(f"arith.addi {i}, %c1 : index"))
        return [result]

    def scan(self, x):
        """A loop that updates one row at a time."""
        require(x.rank and 0 < x.numbers[0] <= 5 and Size(0) not in x.shape)
        x, i = self.carried(x), self.value("index", Range())
        state, result = (self.value(x.element, x.range | Range(), x.shape) for _ in "sr")
        head = (
            f"scf.for {i} = %c0 to {self.size_value(x.shape[0])} step %c1 iter_args({state} = {x})"
        )
        with self.region(f"{result} = {head} -> {x.type} {{"):
            sizes = listed([1, *map(self.size, x.shape[1:])])
            box = f"[{listed([i, *[0] * (x.rank - 1)])}] [{sizes}] {[1] * x.rank}"
            row = self.like(
                f"tensor.extract_slice {state}{box} : {x.type} to $", state, x.shape[1:]
            )
            row = self.updated(row, i)
            self.yielding(
                self.like(
                    f"tensor.insert_slice {row} into {state}{box} : {row.type} into $",
                    state,
                    x.shape,
                )
            )
        return [result]

    def tiles(self, x):
        """A parallel loop over ragged tiles of rows."""
        require(x.rank and 0 < x.numbers[0] <= 17 and Size(0) not in x.shape)
        x, i, rows = self.carried(x), self.value("index", Range()), self.size_value(x.shape[0])
        shared, result = (self.value(x.element, x.range | Range(), x.shape) for _ in "sr")
        head = f"scf.forall ({i}) = (0) to ({rows}) step (8) shared_outs({shared} = {x})"
        with self.region(f"{result} = {head} -> {x.type} {{"):
            count = self.index(f"affine.min affine_map<(i)[n] -> (n - i, 8)>({i})[{rows}]")
            sizes = listed([count, *map(self.size, x.shape[1:])])
            box = f"[{listed([i, *[0] * (x.rank - 1)])}] [{sizes}] {[1] * x.rank}"
            text = f"tensor.extract_slice {shared}{box} : {x.type} to $"
            tile = self.like(text, shared, [Size(8, "?"), *x.shape[1:]])
            tile = self.mapped(
                tile, x.element, lambda y: self.tamed(self.combined("add", y, self.cast(i, y.type)))
            )
            with self.region("scf.forall.in_parallel {"):
                types = f"{tile.type} into {x.type}"
                self.line(f"tensor.parallel_insert_slice {tile} into {shared}{box} : {types}")
        return [result]

    def branch(self, x):
        """The condition is an argument, or an element that a kernel has computed."""
        x = self.carried(x)
        is_computed = 0 not in x.numbers and self.chance(0.4)
        condition = (
            self.cast(self.element_of(x, ["%c0"] * x.rank), "i1")
            if is_computed
            else self.argument("i1", None)
        )
        result = self.value(x.element, x.range | Range(), x.shape) if self.kind == "tensor" else x
        head = (
            f"scf.if {condition}" if result is x else f"{result} = scf.if {condition} -> {x.type}"
        )
        with self.region(f"{head} {{", "} else {"):
            self.yielding(self.updated(x))
        with self.region(""):
            self.yielding(self.updated(x) if self.chance(0.5) else x)
        return [result]


def _function(signature, lines):
    body = "\n".join(line for line in lines if line.strip())
    constants = sorted(set(re.findall(r"%c(\d)\b", body)))
    head = "".join(f"  %c{n} = arith.constant {n} : index\n" for n in constants)
    return f"func.func {signature} {{\n{head}{body}\n}}\n"
