"""Barriers among the lanes: wherever tiles may race, and nowhere else."""

import re
from functools import partial
from random import Random

import numpy as np
import pytest
from simulation import WORKGROUP, contract, function, parse

import xgpu
from xgpu.simulator import Fault, check, run
from xgpu.tools.pipeline import parse_pipeline
from xgpu.transforms.dead_code import erase_dead_code
from xgpu.transforms.legalization import DeviceCode
from xgpu.transforms.subgroup_barriers import order_matrix_accesses
from xgpu.xdsl_extras.verification.verifier import verify

ROWS = 48
HALVES, FLOATS = "vector<16x16xf16>", "vector<16x16xf32>"
INPUT, OUTPUT = "memref<16x16xf16>", "memref<64x16x16xf32>"
BOUNDS = "{in_bounds = [true, true]}"
TARGETS = {
    "": 32,
    "chip=sm_80": 32,
    "use-nvgpu=true chip=sm_80": 32,
    "chip=gfx942": 64,
    "chip=gfx1100": 32,
}
BARRIERS = ("nvvm.bar.warp.sync", "llvm.call_intrinsic")


class Kernel:
    """Writes a kernel on the buffers %S and %T, with a short script of statements.

    `read` and `write` move accumulators, `peek` and `poke` an element in each lane, and `fill` a
    whole tile in every lane. What is read ends in %O.
    """

    def __init__(self, script, space=f", {WORKGROUP}", lanes=32):
        self.type, self.count, self.helpers = f"memref<{ROWS}x16xf32{space}>", 0, []
        body = self.statements(iter(script.split(", ")))
        own = "".join(f", %{name}: {self.type}" for name in "ST")
        signature = f") workgroup({own[2:]})" if space else f"{own})"
        fill = f"vector.store %ones, %X[%c0, %c0] : {self.type}, vector<{ROWS}x16xf32>\n"
        self.text = f"""gpu.module @m {{
          memref.global "private" @g : {self.type} = uninitialized
          {"".join(self.helpers)}
          gpu.func @k(%A: {INPUT}, %O: {OUTPUT}, %flag: i1{signature} kernel
              attributes {{known_block_size = array<i32: {lanes}, 1, 1>}} {{
            {self.prologue(body)}
            %ones = arith.constant dense<1.0> : vector<{ROWS}x16xf32>
            {"".join(fill.replace("X", name) for name in "STG")}
            gpu.barrier
            {body}
            gpu.return
          }}
        }}"""

    def prologue(self, body):
        type, numbers = self.type, {0, 8, 16, *map(int, re.findall(r"%c(\d+)", body))}
        return f"""{" ".join(f"%c{n} = arith.constant {n} : index" for n in numbers)}
            %h = arith.constant 0.0 : f16  %f = arith.constant 0.0 : f32
            %lane = gpu.lane_id  %row = arith.remui %lane, %c16 : index
            %column = arith.divui %lane, %c16 : index  %first = arith.cmpi ult, %lane, %c8 : index
            %a = vector.transfer_read %A[%c0, %c0], %h {BOUNDS} : {INPUT}, {HALVES}
            %either = arith.select %flag, %S, %T : {type}
            %G = memref.get_global @g : {type}  %G2 = memref.get_global @g : {type}
            %view = memref.reinterpret_cast %S to offset: [0], sizes: [{ROWS}, 16],
                strides: [16, 1] : {type} to {type}
            %cast = memref.assume_alignment %T, 32 : {type}
            """

    def statements(self, script):
        lines = []
        for statement in script:
            verb, *operands = statement.split()
            if verb == "end":
                break
            self.count += 1
            lines.append(getattr(self, f"_{verb}")(self.count, script, *operands))
        return "\n".join(lines)

    def product(self, n, acc):
        return contract(f"%d{n}", f"%a, %a, {acc}", f"{HALVES}, {HALVES} into {FLOATS}")

    def tile(self, buffer, row):
        return f"%{buffer}[%{'c' * row.isdigit()}{row}, %c0]"

    def load(self, n, buffer, row):
        source = self.tile(buffer, row)
        return f"%r{n} = vector.transfer_read {source}, %f {BOUNDS} : {self.type}, {FLOATS}\n"

    def store(self, value, buffer, row):
        target = self.tile(buffer, row)
        return f"\nvector.transfer_write {value}, {target} {BOUNDS} : {FLOATS}, {self.type}"

    def splat(self, n):
        return f"%z{n} = arith.constant dense<{n}.5> : {FLOATS}\n"

    def _read(self, n, _, buffer, row):
        out = f"vector.transfer_write %d{n}, %O[%c{n}, %c0, %c0] {BOUNDS} : {FLOATS}, {OUTPUT}"
        return f"{self.load(n, buffer, row)}{self.product(n, f'%r{n}')}\n{out}"

    def _write(self, n, _, buffer, row):
        return self.splat(n) + self.product(n, f"%z{n}") + self.store(f"%d{n}", buffer, row)

    def _add(self, n, _, buffer, row):
        stored = self.store(f"%d{n}", buffer, row)
        return self.load(n, buffer, row) + self.product(n, f"%r{n}") + stored

    def _keep(self, n, script, buffer, row):
        """As `add`, with the old tile also written out whole."""
        out = f"vector.transfer_write %r{n}, %O[%c{n}, %c0, %c0] {BOUNDS} : {FLOATS}, {OUTPUT}"
        return f"{self._add(n, script, buffer, row)}\n{out}"

    def _fill(self, n, _, buffer, row):
        return self.splat(n) + self.store(f"%z{n}", buffer, row)

    def element(self, n, buffer, row):
        start = f"%i{n} = arith.addi %{'c' * row.isdigit()}{row}, %row : index\n"
        return start, f"%{buffer}[%i{n}, %column] : {self.type}"

    def _peek(self, n, _, buffer, row):
        start, element = self.element(n, buffer, row)
        out = f"memref.store %x{n}, %O[%c{n}, %row, %column] : {OUTPUT}"
        return f"{start}%x{n} = memref.load {element}\n{out}"

    def _poke(self, n, _, buffer, row):
        start, element = self.element(n, buffer, row)
        return f"{start}%x{n} = arith.constant -{n}.0 : f32\nmemref.store %x{n}, {element}"

    def _barrier(self, *_):
        return "gpu.barrier"

    def _for(self, _, script, index, step):
        return f"scf.for %{index} = %c0 to %c32 step %c{step} {{\n{self.statements(script)}\n}}"

    def _swap(self, n, script, name):
        """A loop whose buffer is first %S and then %T."""
        return f"""%last{n} = scf.for %k{n} = %c0 to %c2 step %c1 iter_args(%{name} = %S)
            -> {self.type} {{\n{self.statements(script)}\nscf.yield %T : {self.type}\n}}"""

    def _if(self, _, script, condition):
        return f"scf.if %{condition} {{\n{self.statements(script)}\n}}"

    def _while(self, n, script):
        return f"""scf.while (%w{n} = %c0) : (index) -> index {{
              {self.statements(script)}
              %more{n} = arith.cmpi eq, %w{n}, %c0 : index
              scf.condition(%more{n}) %c1 : index
            }} do {{ ^next(%again{n}: index): scf.yield %again{n} : index }}"""

    def _jump(self, n, script):
        """A loop of blocks."""
        return f"""cf.br ^loop{n}(%c0 : index)
            ^loop{n}(%w{n}: index):
              {self.statements(script)}
              %more{n} = arith.cmpi eq, %w{n}, %c0 : index
              cf.cond_br %more{n}, ^loop{n}(%c1 : index), ^after{n}
            ^after{n}:"""

    def _call(self, n, script, first, second):
        """In the helper they are %S and %T."""
        types = f"({INPUT}, {OUTPUT}, i1, {self.type}, {self.type})"
        body = self.statements(script)
        self.helpers.append(f"""func.func private @helper{n}(%A: {INPUT}, %O: {OUTPUT}, %flag: i1,
            %S: {self.type}, %T: {self.type}) {{ {self.prologue(body)} {body}\nreturn\n}}\n""")
        return f"func.call @helper{n}(%A, %O, %flag, %{first}, %{second}) : {types} -> ()"


def converted(text, options="", pipeline="convert-vector-to-gpu{OPTIONS}"):
    module = parse(text)
    steps = parse_pipeline(pipeline.replace("OPTIONS", f"strict=true {options}"))
    steps.apply(xgpu.context(), module)
    verify(module)
    return module


def order_as_for_lowering(module):
    DeviceCode(module, [module]).legalize(partial(order_matrix_accesses, 32))


def barriers(module):
    return [op for op in module.walk() if op.name in BARRIERS]


def remove(ops):
    for op in ops:
        op.detach()
        op.erase()


def results(module, space, lanes):
    a = np.random.default_rng(0).integers(-2, 3, (16, 16)).astype(np.float16)
    buffers = [] if space else [np.zeros((ROWS, 16), np.float32)] * 2
    inputs = [a, np.zeros((64, 16, 16), np.float32), True, *buffers]
    return run(module, inputs, entry="k", subgroup_size=lanes).arguments


RACES = [
    "write S 0, read S 4",
    "read S 4, write S 0",
    "write S 0, write S 4",
    "write S 0, peek S 0",
    "peek S 0, write S 0",
    "read S 0, fill S 0",
    "keep S 0",
    "write either 0, read S 4",
    "write view 0, read S 4",
    "write cast 0, read T 4",
    "write G 0, read G2 4",
    "for i 4, write S i, end",
    "for i 16, read S 4, barrier, write S 0, end",
    "while, read S 4, barrier, write S 0, end",
    "jump, read S 4, barrier, write S 0, end",
    "swap U, write U 0, read T 4, barrier, end",
    "write S 0, if flag, read S 4, end",
    "if flag, write S 0, end, read S 4",
    "write S 0, if first, peek S 0, end",
    "if first, peek S 0, end, write S 0",
    "call S S, write S 0, read T 4, end",
    "call S T, write S 0, end, peek S 0",
    "write T 0, call S T, peek T 0, end",
]


@pytest.mark.slow
@pytest.mark.parametrize("script", RACES)
@pytest.mark.parametrize(
    ("options", "space"), [("", ""), ("use-nvgpu=true", f", {WORKGROUP}")], ids=["wmma", "nvgpu"]
)
def test_one_barrier_mends_each_race(script, options, space):
    module = converted(Kernel(script, space).text, options)
    results(module, space, 32)
    assert len(barriers(module)) == 1
    remove(barriers(module))
    with pytest.raises(Fault, match="in a race"):
        results(module, space, 32)


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "add S 4",
        "add S 0, add S 16, add S 0",
        "for i 16, add S i, end",
        "for i 16, for j 4, add S i, end, end",
        "write S 0, read S 20, write T 4, read G 4",
        "read S 0, read S 4, peek S 0",
        "write S 0, barrier, read S 4",
        "write S 0, call S T, barrier, end, read S 4",
        "call S T, write S 0, read T 4, end",
    ],
)
@pytest.mark.parametrize("options", ["", "use-nvgpu=true"])
def test_no_barrier_without_a_race(script, options):
    module = converted(Kernel(script, "").text, options)
    order_as_for_lowering(module)
    assert not barriers(module)
    results(module, "", 32)


@pytest.mark.parametrize(
    ("script", "count"),
    [
        ("add S 0, add S 16, read T 4", 0),
        ("add S 0, add S 4", 1),
        ("write S 0, peek S 0", 1),
        ("keep S 0", 1),
    ],
)
def test_arguments_that_only_these_statements_use(script, count):
    text = re.sub(r"vector.store %ones.*", "", Kernel(script, "").text)
    erase_dead_code(module := parse(re.sub(r"%cast = .*", "", text)))
    assert len(barriers(converted(str(module)))) == count


def test_a_barrier_stays_out_of_a_loop_that_only_reads():
    (barrier,) = barriers(converted(Kernel("write S 0, for i 4, read S i, end").text))
    assert barrier.next_op.name == "scf.for"


def test_a_helper_that_is_converted_alone_keeps_its_callers_apart():
    text = Kernel("peek S 0, call S T, write S 0, end, peek S 0").text
    module = converted(
        text, "", "builtin.module(gpu.module(func.func(convert-vector-to-gpu{OPTIONS})))"
    )
    results(module, WORKGROUP, 32)


@pytest.mark.parametrize(("second", "count"), [("%x", 1), ("%y", 0)])
def test_a_launch_may_pass_one_buffer_twice(second, count):
    kernel = Kernel("write S 0, read T 4", "")
    text = f"""module attributes {{gpu.container_module}} {{ {kernel.text}
      func.func @main(%A: {INPUT}, %O: {OUTPUT}, %flag: i1, %x: {kernel.type}, %y: {kernel.type}) {{
        %c1 = arith.constant 1 : index  %c32 = arith.constant 32 : index
        gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1) args(
          %A : {INPUT}, %O : {OUTPUT}, %flag : i1, %x : {kernel.type}, {second} : {kernel.type})
        return
      }} }}"""
    assert len(barriers(converted(text))) == count


def test_views_of_dynamic_shared_memory_alias():
    kernel = Kernel("write P 0, read Q 4")
    pool = f"memref<?xi8, {WORKGROUP}>"
    views = "".join(
        f"""%pool{name} = gpu.dynamic_shared_memory : {pool}
        %{name} = memref.view %pool{name}[%c0][] : {pool} to {kernel.type}\n"""
        for name in "PQ"
    )
    assert len(barriers(converted(kernel.text.replace("gpu.barrier", views + "gpu.barrier")))) == 1


def test_matrix_ops_get_the_barriers_that_they_lack():
    module = converted(Kernel("write S 0, read S 4, poke S 0").text)
    remove(barriers(module))
    for _ in range(2):
        order_as_for_lowering(module)
        assert len(barriers(module)) == 2
    results(module, WORKGROUP, 32)


@pytest.mark.parametrize(
    ("row", "shift", "count"), [(0, 16, 0), (0, 8, 1), (1, -16, 0), (1, -32, 1)]
)
def test_a_matrix_may_reach_into_the_next_row(row, shift, count):
    matrix, buffer = '!gpu.mma_matrix<16x16xf32, "COp">', "memref<32x32xf32>"
    store = "gpu.subgroup_mma_store_matrix %x, %m[AT] {leadDimension = 32 : index}"
    store += f" : {matrix}, {buffer}"
    module = function(
        f"%m: {buffer}, %x: {matrix}, %j: index",
        f"""%shift = arith.constant {shift} : index  %k = arith.addi %j, %shift : index
        {store.replace("AT", "%c0, %j")}  {store.replace("AT", f"%c{row * 16}, %k")}""",
    )
    order_as_for_lowering(module)
    assert len(barriers(module)) == count


def test_a_barrier_goes_where_all_lanes_arrive():
    """Some lanes enter the outer branch, so none may enter the inner one."""
    module = converted(
        Kernel("if flag, poke S 0, if flag, read S 4, end, end, if first, peek T 0, end").text
    )
    remove(barriers(module))
    outer = next(op for op in module.walk() if op.name == "scf.if")
    outer.operands[0] = next(op for op in module.walk() if op.name == "arith.cmpi").result
    order_as_for_lowering(module)
    assert barriers(module)
    assert all(barrier.parent_op() is not outer for barrier in barriers(module))


def random_script(random, depth=0, indices=()):
    """Lanes' own accesses only read, or the source would race."""
    statements = []
    for _ in range(random.randint(2, 4 - depth)):
        buffer = random.choice(["S", "S", "T", "either", "view", "cast", "G", "G2"])
        row = random.choice(["0", "4", "16", "20", *indices])
        kind = random.choice(
            ["read", "write", "add"] * 2 + ["keep", "peek", "barrier", "nest", "nest"]
        )
        if kind == "peek":
            statements += [f"peek {buffer} {row}", "barrier"]
        elif kind != "nest":
            statements.append(kind if kind == "barrier" else f"{kind} {buffer} {row}")
        elif depth < 2:
            index, other = f"loop{depth}", random.choice("ST")
            head, inside = random.choice(
                [
                    (f"for {index} {random.choice([12, 16])}", [*indices, index]),
                    ("if flag", indices),
                    ("while", indices),
                    (f"call {buffer} {other}", ()),
                ]
            )
            statements += [head, *random_script(random, depth + 1, inside), "end"]
    return statements


def check_random_program(seed):
    """Returns whether the simulator noticed that the barriers were removed."""
    random = Random(seed)
    options, lanes = random.choice(list(TARGETS.items()))
    space = random.choice(["", f", {WORKGROUP}"])
    script = ", ".join(["write S 4", *random_script(random)])
    text = Kernel(script, space, lanes).text
    module = converted(text, options)
    np.testing.assert_equal(results(module, space, lanes), results(parse(text), space, lanes))
    remove(barriers(module))
    try:
        results(module, space, lanes)
    except Fault as fault:
        return "in a race" in str(fault)
    return False


@pytest.mark.slow
def test_random_programs_do_not_race():
    assert sum(map(check_random_program, range(12))) >= 6


@pytest.mark.slow
@pytest.mark.parametrize("script", RACES[:2])
@pytest.mark.parametrize("options", list(TARGETS)[1:4])
def test_lowered_tiles_race_without_their_barrier(script, options):
    lowering = "rocdl-pipeline{chip=gfx942}" if "gfx" in options else "nvvm-pipeline"
    text, lanes = Kernel(script, lanes=TARGETS[options]).text, TARGETS[options]
    module = converted(text, options)
    if "nvgpu" not in options:  # The lowering puts them back.
        remove([op for op in module.walk() if op.name in (*BARRIERS, "llvm.fence")])
    parse_pipeline(f"gpu-lower-to-{lowering}").apply(xgpu.context(), module)
    assert check(parse(text), module, subgroup_size=lanes).equal
    remove(barriers(module))
    assert "in a race" in str(check(parse(text), module, subgroup_size=lanes))
