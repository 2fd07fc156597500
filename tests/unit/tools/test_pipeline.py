from dataclasses import dataclass

import pytest
from xdsl.dialects.builtin import UnitAttr
from xdsl.passes import ModulePass
from xdsl.xdsl_opt_main import xDSLOptMain

import xgpu
from xgpu.tools import passes
from xgpu.tools.errors import CommandError
from xgpu.tools.opt.arguments import parse_arguments
from xgpu.tools.pipeline import parse_pipeline
from xgpu.universe import MLIR_OPT_NAMES
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.printer import to_mlir


@dataclass(frozen=True)
class Mark(ModulePass):
    """Marks each constant that it is shown."""

    name = "mark"

    use_it: bool = False
    count: int = 0
    chip: str | None = None
    sizes: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    def apply(self, ctx, op):
        for inner in op.walk():
            if inner.name == "arith.constant":
                inner.attributes["marked"] = UnitAttr()


@pytest.fixture(autouse=True)
def _register(monkeypatch):
    monkeypatch.setitem(passes.known_passes(), "mark", lambda: Mark)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("use-it", Mark(use_it=True)),
        ("use_it=1  count=1", Mark(use_it=True, count=1)),
        ("use-it=true use-it=False count=-3", Mark(count=-3)),
        ("chip=sm_80", Mark(chip="sm_80")),
        ("chip=80", Mark(chip="80")),
        ("chip='a b' count=2", Mark(chip="a b", count=2)),
        ('chip="a,b"', Mark(chip="a,b")),
        ("sizes=4", Mark(sizes=(4,))),
        ("sizes={4, 8} names=func,'a b'", Mark(sizes=(4, 8), names=("func", "a b"))),
        ('names="a","b,c"', Mark(names=("a", "b,c"))),
    ],
)
def test_options(options, expected):
    assert parse_pipeline(f"mark{{{options}}}").steps == [expected]
    for flag in [f"--mark={options}", f"-mark={{{options}}}", f"--mark{{{options}}}"]:
        assert parse_arguments([flag]).pipeline.steps == [expected]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mark{count}", "option 'count' of pass 'mark': expected int"),
        ("mark{count=true}", "expected int, not 'true'"),
        ("mark{use-it=2}", "expected bool, not '2'"),
        ("mark{size=1}", "its options are use-it, count, chip, sizes, names"),
        ("mark{count=1", "expected options that end in '}'"),
        pytest.param("any(" * 5000 + "mark" + ")" * 5000, "deeper than the limit", id="deep"),
        ("mark,", "expected the name of a pass at its end"),
        ("mark cse", "expected ',' at 'cse'"),
        ("builtin.module(mark))", r"expected ',' at '\)'"),
    ],
)
def test_malformed(text, cause):
    with pytest.raises(CommandError, match=cause):
        parse_pipeline(text)


@pytest.mark.parametrize("name", ["lower-affine", *MLIR_OPT_NAMES])
def test_a_name_means_one_pass_in_every_command(name):
    pipelines = [
        xDSLOptMain(args=["-p", name]).pipeline.passes,
        parse_pipeline(name).steps,
        parse_pipeline(f"builtin.module({name})").steps,
        parse_arguments([f"--{name}"]).pipeline.steps,
    ]
    assert len({(step.name, type(step).apply) for (step,) in pipelines}) == 1


def test_iree_flags_are_defaults_for_its_passes():
    flags = ["--iree-codegen-llvmgpu-use-wmma", "-iree-codegen-llvmgpu-use-mma-sync=true"]
    pipeline = "-p=iree-llvmgpu-select-lowering-strategy{use-mma-sync=false}"
    (step,) = parse_arguments([pipeline, *flags]).pipeline.steps
    assert (step.use_wmma, step.use_mma_sync) == (True, False)


NEST = """
%0 = arith.constant 0 : index
func.func @a() {
  %1 = arith.constant 1 : index
  return
}
module {
  %2 = arith.constant 2 : index
  func.func @b() {
    %3 = arith.constant 3 : index
    return
  }
}
gpu.module @kernels {
  gpu.func @c() {
    %4 = arith.constant 4 : index
    gpu.return
  }
}
func.func @d() {
  %5 = arith.constant 5 : index
  return
}
"""


@pytest.mark.parametrize(
    ("steps", "marked"),
    [
        ("mark", [0, 1, 2, 3, 4, 5]),
        ("func.func(mark)", [1, 5]),
        ("builtin.module(mark)", [2, 3]),
        ("builtin.module(func.func(mark))", [3]),
        ("gpu.module(mark)", [4]),
        ("gpu.module(gpu.func(mark))", [4]),
        ("gpu.func(mark)", []),
        ("any(mark)", [1, 2, 3, 4, 5]),
        ("any(any(mark))", [3, 4]),
        ("func.func()", []),
    ],
)
def test_a_nested_pass_touches_only_its_anchors(steps, marked):
    ctx = xgpu.context()
    module = parse_module(ctx, NEST)
    before = to_mlir(module)
    parse_pipeline(f"builtin.module({steps})").apply(ctx, module)
    assert [op.value.value.data for op in module.walk() if "marked" in op.attributes] == marked
    assert to_mlir(module).replace(" {marked}", "") == before
