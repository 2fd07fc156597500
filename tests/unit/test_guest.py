"""xgpu lives in other people's processes. Each test starts one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

MATMUL = Path(__file__).parents[2] / "examples" / "matmul.mlir"
LINEAR = MATMUL.with_name("linear.mlir")
ADDITION = "func.func @f(%x: i32) -> i32 { %y = arith.addi %x, %x : i32 return %y : i32 }"

HOST = """
import gc, inspect, sys
import xdsl.dialects.affine, xdsl.dialects.linalg, xdsl.transforms.convert_scf_to_cf
import xdsl.transforms.canonicalization_patterns.memref, xdsl.transforms.lower_affine
from xdsl.xdsl_opt_main import xDSLOptMain

def state():
    modules = [x for name, x in list(sys.modules.items()) if name.startswith("xdsl.")]
    classes = [x for each in modules for x in vars(each).values() if inspect.isclass(x)]
    return {
        "settings": (sys.excepthook, sys.getrecursionlimit(), sys.stdout, *sys.meta_path),
        "collector": (gc.get_freeze_count(), gc.isenabled(), gc.get_threshold()),
        **{(x, "type"): type(x) for x in classes},
        **{(x, k): v for x in (*modules, *classes) for k, v in vars(x).items() if callable(v)},
    }

before = state()
%s
after = state()
assert not (changed := [key for key in before if before[key] != after[key]]), changed
"""

USES = {
    "xDSL's driver": "xDSLOptMain(args=['add.mlir', '-p', 'canonicalize,convert-scf-to-cf']).run()",
    "xgpu's pass": f"xDSLOptMain(args=['{MATMUL}', '-p', 'convert-vector-to-gpu']).run()",
    "xgpu's functions": f"""
import xgpu, xgpu.simulator
module = xgpu.parse(open('{LINEAR}').read(), ctx=xgpu.context())
assert xgpu.simulator.check(module.clone(), 'lower-affine,xgpu-configure').equal
assert 'nvvm.mma.sync' in xgpu.to_mlir(xgpu.compile(module, 'sm_80').module)""",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("add.mlir").write_text(ADDITION)


def run(*command):
    """Packages in the current folder come first."""
    environment = os.environ | {"PYTHONPATH": os.getcwd()}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_nothing_global_changes(use):
    done = run(sys.executable, "-c", HOST % use)
    assert done.returncode == 0, done.stderr


def test_a_change_would_be_seen():
    done = run(sys.executable, "-c", HOST % "xdsl.ir.Operation.verify = print")
    assert "'verify')]" in done.stderr


def test_a_hosts_driver_gets_the_mended_passes():
    Path("mod.mlir").write_text("""func.func @f(%i: index) -> index {
      %r = affine.apply affine_map<(i) -> (i mod 5)>(%i)
      return %r : index }""")
    done = run(
        sys.executable, "-c", HOST % "xDSLOptMain(args=['mod.mlir', '-plower-affine']).run()"
    )
    assert done.returncode == 0, done.stderr
    assert "arith.select" in done.stdout  # xDSL alone takes the signed remainder.


def install(name, version, entry_points=""):
    (folder := Path(f"{name}-{version}.dist-info")).mkdir()
    (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (folder / "entry_points.txt").write_text(f"[xdsl.universe]\n{entry_points}")


def install_plugin(table):
    install("rival", "1.0", "rival = rival:UNIVERSE")
    imports = "from xdsl.ir import Dialect\nfrom xdsl.universe import Universe"
    Path("rival.py").write_text(f"{imports}\nUNIVERSE = Universe({table})")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (
            lambda: install("xdsl", "0.99.0", "xdsl = xdsl.universe:XDSL_UNIVERSE"),
            "xgpu needs xDSL 0.75, but 0.99.0 is installed",
        ),
        (
            lambda: install_plugin("all_dialects={'nvvm': lambda: Dialect('nvvm')}"),
            "plugin 'rival' also registers the dialect 'nvvm'",
        ),
        pytest.param(
            lambda: install_plugin("all_passes={'gpu-kernel-outlining': None}"),
            "plugin 'rival' also registers the pass 'gpu-kernel-outlining'",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["version", "dialect", "pass"],
)
def test_a_conflict_leaves_xdsl_working_and_gives_one_message(prepare, cause):
    prepare()
    stock = run("xdsl-opt", "add.mlir", "-p", "canonicalize")
    assert (stock.returncode, stock.stderr, "arith.addi" in stock.stdout) == (0, "", True)
    for command in (
        ["xdsl-opt", "-p", "convert-vector-to-gpu{chip=sm_80}", MATMUL],
        ["xgpu-opt", "--convert-vector-to-gpu", MATMUL],
        ["xgpu", "compile", LINEAR, "--chip=sm_80"],
    ):
        done = run(*command)
        assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True)
    assert cause in run(sys.executable, "-c", "import xgpu; xgpu.context()").stderr


def test_a_plugin_with_names_of_its_own_is_welcome():
    install_plugin("all_dialects={'own': lambda: Dialect('own')}")
    assert "subgroup_mma" in run("xdsl-opt", "-p", "convert-vector-to-gpu", MATMUL).stdout
