"""A run that must pass the step limit is refused early, and one that fits never is."""

import pytest
from simulation import function, kernel, parse

from xgpu.simulator import Fault, SimulationError, check, run

WORK = "%s = arith.addi %c1, %c1 : index"
DOUBLING = "func.func @g0(%n: index) { return }" + "".join(
    f"func.func @g{n + 1}(%n: index) {{ {f'call @g{n}(%n) : (index) -> () ' * 2} return }}"
    for n in range(40)
)
LOOP = (
    f"func.func @g(%n: index) {{ affine.for %i = 0 to %n {{ {WORK.replace('c1', 'i')} }} return }}"
)


def nest(bound, inner=WORK):
    for name in "ijk":
        inner = f"scf.for %{name} = %c0 to {bound} step %c1 {{ {inner} }}"
    return inner


@pytest.mark.parametrize(
    ("body", "preamble"),
    [
        (f"affine.for %i = 0 to 1000000000 {{ {WORK} }}", ""),
        (nest("%n"), ""),
        (f"%m = arith.muli %n, %n : index %l = gpu.lane_id {nest('%m').replace('%c0', '%l')}", ""),
        ("scf.forall (%i, %j, %k) in (%n, %n, 1000) {}", ""),
        ("scf.parallel (%i, %j, %k) = (%c0, %c0, %c0) to (%n, %n, %n) step (%c1, %c1, %c1) {}", ""),
        ("affine.parallel (%i, %j, %k) = (0, 0, 0) to (1000, 1000, 1000) {}", ""),
        (
            """affine.for %i = 0 to 100000 { %m = arith.muli %n, %c2 : index
              func.call @g(%m) : (index) -> () }""",
            LOOP,
        ),
        ("call @g40(%n) : (index) -> ()", DOUBLING),
        (
            """gpu.launch blocks(%x, %y, %z) in (%gx = %n, %gy = %n, %gz = %c2)
                threads(%u, %v, %w) in (%bx = %c1, %by = %c1, %bz = %c1) {
              scf.for %i = %c0 to %n step %c1 {} gpu.terminator }""",
            "",
        ),
    ],
    ids=["constant", "nest", "lanes", "forall", "parallel", "affine", "call", "calls", "launch"],
)
def test_a_run_that_cannot_fit_is_refused_early(body, preamble):
    with pytest.raises(Fault, match=r"test.mlir:\d.*takes at least \d+ steps"):
        run(function("%n: index", body, preamble=preamble), [1000], max_steps=10**5)


def test_a_grid_counts_its_kernels_loops():
    with pytest.raises(Fault, match="takes at least"):
        run(
            kernel("%n: index", "scf.for %i = %c0 to %n step %c1 {}"),
            [1000],
            grid=[10**4],
            max_steps=10**5,
        )


@pytest.mark.parametrize(
    "body",
    [
        nest("%n"),
        # The first trips are the longest, and the long loops of the others never run.
        f"scf.for %i = %c0 to %c63 step %c1 {{ scf.for %j = %i to %c63 step %c1 {{ {WORK} }} }}",
        """affine.for %i = 0 to 2 { %first = arith.cmpi eq, %i, %c0 : index
          scf.if %first { affine.for %j = 0 to 3000 {} } }""",
        """%no = arith.cmpi eq, %n, %c0 : index
        scf.if %no { affine.for %j = 0 to 1000000000 {} } affine.for %j = 0 to 3000 {}""",
        """%m = arith.muli %n, %c63 : index %l = arith.muli %m, %c4 : index
        %r = scf.for %i = %c0 to %c8 step %c1 iter_args(%e = %l) -> index {
          func.call @g(%e) : (index) -> () scf.yield %c1 : index }""",
        "%l = gpu.lane_id affine.for %i = 0 to 200 { scf.for %j = %l to %n step %c1 {} }",
    ],
    ids=["nest", "triangle", "branch", "dead", "carried", "lanes"],
)
def test_a_run_that_just_fits_is_not(body):
    module = function("%n: index", body, preamble=LOOP)
    steps = run(module, [12], entry="f").steps
    assert steps > 2000
    assert run(module, [12], entry="f", max_steps=steps).steps == steps


def test_inputs_that_would_take_too_long_give_way_to_others():
    body = "%m = arith.shli %c1, %n : index scf.for %i = %c0 to %m step %c1 {}"
    assert check(function("%n: index", body), "cse", max_steps=3000).equal


def test_loops_of_blocks_may_not_nest_without_bound():
    heads = " ".join(f"^in{n}: cf.br ^in{n + 1}" for n in range(260))
    ends = " ".join(f"^out{n + 1}: cf.cond_br %c, ^in{n}, ^out{n}" for n in range(260))
    body = f"cf.br ^in0 {heads} ^in260: cf.br ^out260 {ends} ^out0: return"
    with pytest.raises(SimulationError, match="limited to 256 nested loops"):
        run(parse(f"func.func @f(%c: i1) {{ {body} }}"), [False])
