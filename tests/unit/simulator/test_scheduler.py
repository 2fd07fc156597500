"""Subgroups that stop in any control flow, and go on from there."""

import random
from itertools import count

import numpy as np
import pytest
from simulation import WORKGROUP, kernel, parse
from xdsl.context import Context
from xdsl.transforms.convert_scf_to_cf import ConvertScfToCf

from xgpu.simulator import Fault, SimulationError, run
from xgpu.simulator.clocks import NOTHING
from xgpu.simulator.registry import step
from xgpu.simulator.scheduler import actors, wait_for
from xgpu.xdsl_extras.diagnostics import collect_diagnostics


class Delay:
    """Happens after some polls, so that subgroups at one op become ready at different times."""

    def __init__(self, polls):
        self.polls = polls

    def poll(self):
        self.polls -= 1
        return NOTHING if self.polls < 0 else None


@step("test.pause", waits=True)
def pause(threads, x):
    waits = {actor.subgroup: Delay(polls % 5) for actor, (polls,) in actors(threads, x)}
    wait_for(threads, list(waits.items()), may_give_up=True)


class Program:
    """Nested branches, loops and calls on conditions of the lane, subgroup, workgroup or grid."""

    def __init__(self, seed, kinds):
        self.random, self.names, self.kinds, self.functions = (
            random.Random(seed),
            count(),
            kinds,
            [],
        )

    def name(self):
        return f"%v{next(self.names)}"

    def body(self, x, depth):
        lines = []
        for _ in range(self.random.randint(1, 2)):
            kind = self.random.choice(self.kinds) if depth else "pause"
            text, x = getattr(self, kind)(x, self.name(), depth - 1)
            lines.append(text)
        return "\n".join(lines), x

    def key(self):
        """A number from 0 to 2."""
        source, key = self.random.choice(["%t", "%w", "%w", "%b", "%c2"]), self.name()
        shift = self.random.randrange(3)
        return f"{key} = affine.apply affine_map<(d) -> ((d + {shift}) mod 3)>({source})\n", key

    def pause(self, x, y, _):
        mix = f"affine_map<(x, w) -> ((x * 31 + w + {self.random.randrange(99)}) mod 10007)>"
        return f'{y} = affine.apply {mix}({x}, %w)\n"test.pause"({y}) : (index) -> ()', y

    def branch(self, x, y, depth):
        (text, key), (then, a), (other, b) = self.key(), self.body(x, depth), self.body(x, depth)
        return (
            f"""{text} {y}c = arith.cmpi eq, {key}, %c0 : index
            {y} = scf.if {y}c -> index {{ {then}\n scf.yield {a} : index }}
            else {{ {other}\n scf.yield {b} : index }}""",
            y,
        )

    def counted(self, x, y, depth):
        (text, key), (body, a) = self.key(), self.body(f"{y}x", depth)
        return (
            f"""{text} {y} = scf.for {y}i = %c0 to {key} step %c1 iter_args({y}x = {x}) -> index {{
            {body}\n {y}s = arith.addi {a}, {y}i : index\n scf.yield {y}s : index }}""",
            y,
        )

    def conditional(self, x, y, depth):
        text, key = self.key()
        (before, a), (after, b) = self.body(f"{y}x", depth), self.body(f"{y}z", depth)
        return (
            f"""{text} {y}n, {y} = scf.while ({y}i = %c0, {y}x = {x})
            : (index, index) -> (index, index) {{
            {before}\n {y}c = arith.cmpi ult, {y}i, {key} : index
            scf.condition({y}c) {y}i, {a} : index, index
            }} do {{ ^bb0({y}j: index, {y}z: index):
            {after}\n {y}k = arith.addi {y}j, %c1 : index
            scf.yield {y}k, {b} : index, index }}""",
            y,
        )

    def call(self, x, y, depth):
        body, a = self.body("%x", depth)
        self.functions.append(
            f"func.func @{y[1:]}(%x: index) -> index {{ {IDS} {body}\n return {a} : index }}"
        )
        return f"{y} = func.call @{y[1:]}({x}) : (index) -> index", y

    def text(self):
        body, y = self.body("%t", 3)
        return f"""gpu.module @m {{ {" ".join(self.functions)}
          gpu.func @k(%out: memref<2x96xindex>) kernel {{ {IDS} {body}
            memref.store {y}, %out[%b, %t] : memref<2x96xindex>\n gpu.return }} }}"""


IDS = """%t = gpu.thread_id x %b = gpu.block_id x %w = gpu.subgroup_id : index
  %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c2 = arith.constant 2 : index"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("in_blocks", [False, True])
def test_waits_change_no_value(seed, in_blocks):
    kinds = ["branch", "counted", "call", "pause"] + ([] if in_blocks else ["conditional"])
    text = Program(seed, kinds).text()
    waiting = parse(text)
    if in_blocks:
        ConvertScfToCf().apply(Context(), waiting)
    plain = parse("\n".join(line for line in text.splitlines() if "test.pause" not in line))
    got, wanted = (run(each, grid=[2], block=[96]).arguments[0] for each in (waiting, plain))
    np.testing.assert_array_equal(got, wanted)


def test_threads_that_left_a_loop_keep_what_they_computed_in_it():
    module = parse(f"""gpu.module @m {{ gpu.func @k(%out: memref<96xindex>) kernel {{ {IDS}
      cf.br ^loop(%c0 : index)
    ^loop(%i: index):
      %next = arith.addi %i, %c1 : index
      %polls = arith.muli %i, %c2 : index
      "test.pause"(%polls) : (index) -> ()
      %again = arith.cmpi ule, %next, %w : index
      cf.cond_br %again, ^loop(%next : index), ^end
    ^end:
      memref.store %next, %out[%t] : memref<96xindex>
      gpu.return }} }}""")
    assert run(module, block=[96]).arguments[0].tolist() == [1] * 32 + [2] * 32 + [3] * 32


def test_a_wait_in_a_linalg_body_is_refused():
    module = kernel(
        "%out: memref<4xindex>",
        """linalg.generic {indexing_maps = [affine_map<(d) -> (d)>], iterator_types = ["parallel"]}
            outs(%out : memref<4xindex>) {
        ^bb0(%x: index):
          "test.pause"(%c1) : (index) -> ()
          linalg.yield %x : index
        }""",
    )
    with pytest.raises(SimulationError, match=r"cannot wait inside 'linalg\.generic'"):
        run(module)


SHARED = f"memref<64xi32, {WORKGROUP}>"


def unchecked(module, **options):
    with collect_diagnostics() as warnings:
        outcome = run(module, [np.full(64, -1, np.int32)], block=[64], unchecked=True, **options)
    return outcome.arguments[0].tolist(), [each.message for each in warnings]


def test_unchecked_memory_is_zero_and_races_are_warnings():
    module = kernel(
        "%out: memref<64xi32>",
        f"""%fresh = memref.load %shared[%t] : {SHARED}
        %own = index.casts %t : index to i32
        %sum = arith.addi %fresh, %own : i32
        memref.store %sum, %shared[%t] : {SHARED}
        %other = arith.subi %c63, %t : index
        %x = memref.load %shared[%other] : {SHARED}
        memref.store %x, %out[%t] : memref<64xi32>""",
        shared="64xi32",
    )
    result, (unwritten, race) = unchecked(module)
    assert result == list(range(63, -1, -1))
    assert "which nothing has written" in unwritten
    assert "in a race with a write by thread (63, 0, 0)" in race
    with pytest.raises(Fault, match="which nothing has written"):
        run(module, block=[64])


def test_unchecked_subgroups_take_turns_so_that_one_may_spin_on_a_flag():
    module = kernel(
        "%out: memref<64xi32>",
        f"""%is_first = arith.cmpi ult, %t, %c32 : index
        %zero = arith.constant 0 : i32
        scf.if %is_first {{
          %seen = scf.while : () -> i32 {{
            %flag = memref.load %shared[%c0] : {SHARED}
            %again = arith.cmpi eq, %flag, %zero : i32
            scf.condition(%again) %flag : i32
          }} do {{
          ^bb0(%flag: i32):
            scf.yield
          }}
          memref.store %seen, %out[%t] : memref<64xi32>
        }} else {{
          %seven = arith.constant 7 : i32
          memref.store %seven, %shared[%c0] : {SHARED}
        }}""",
        shared="64xi32",
    )
    assert unchecked(module, max_steps=20000)[0] == [7] * 32 + [-1] * 32


def test_an_unchecked_run_still_stops_out_of_bounds():
    with pytest.raises(Fault, match="out of bounds"):
        unchecked(
            kernel(
                "%out: memref<64xi32>",
                f"%x = memref.load %shared[%t] : memref<8xi32, {WORKGROUP}>",
                "8xi32",
            )
        )


def test_an_unchecked_barrier_does_not_wait_for_subgroups_that_have_exited():
    module = kernel(
        "%out: memref<64xi32>",
        """%is_first = arith.cmpi ult, %t, %c32 : index
        scf.if %is_first {
          gpu.barrier
          gpu.barrier
          %seven = arith.constant 7 : i32
          memref.store %seven, %out[%t] : memref<64xi32>
        }""",
    )
    assert unchecked(module) == ([7] * 32 + [-1] * 32, [])
    with pytest.raises(Fault, match="is reached by only some threads"):
        run(module, block=[64])
