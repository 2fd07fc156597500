"""Runs xDSL's own filecheck suite with xgpu installed, and fails if xgpu breaks a test.

Arguments go to lit: `python tests/xdsl_suite.py --filter dialects/gpu -j2`.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build" / "xdsl-suite"

PASS_PYTHONPATH = 'import os; config.environment["PYTHONPATH"] = os.environ["PYTHONPATH"]'

# Loaded at start-up, this makes xDSL find an empty plugin in xgpu's place.
HIDE_XGPU = """\
import sys, types

def empty_universe(name):
    from xdsl.universe import Universe
    return Universe()

sys.modules["xgpu.universe"] = types.ModuleType("xgpu.universe")
sys.modules["xgpu.universe"].__dict__.update(__file__="", __getattr__=empty_universe)
"""

# Tests that expect a wrong result, with the text that expects it and the text for the right one.
CORRECTIONS = {
    # The largest of the image and the window, instead of the image and the output.
    "transforms/linalg_generalize_named_ops.mlir": [
        ("arith.maximumf %44, %45", "arith.maximumf %46, %44")
    ],
}


def fetch_sdist() -> Path:
    """The unpacked source of the installed xDSL."""
    source = BUILD / f"xdsl-{version('xdsl')}"
    if not source.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            download = ["download", "--quiet", "--no-deps", "--no-binary=xdsl", "--dest", scratch]
            subprocess.run(
                [sys.executable, "-m", "pip", *download, f"xdsl=={version('xdsl')}"], check=True
            )
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(scratch, filter="data")
            Path(scratch, source.name).rename(source)
    return source


@contextmanager
def corrected(suite: Path) -> Iterator[None]:
    """Only for a while, since without xgpu the tests must pass as they were written."""
    originals = {name: (suite / name).read_text() for name in CORRECTIONS}
    try:
        for name, text in originals.items():
            for wrong, right in CORRECTIONS[name]:
                text = text.replace(wrong, right)
            (suite / name).write_text(text)
        yield
    finally:
        for name, text in originals.items():
            (suite / name).write_text(text)


def run_lit(arguments: list[str], cwd: Path, python_path: str) -> list[dict[str, str]]:
    """The result of each test that ran."""
    environment = os.environ | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "PYTHONPATH": python_path,
    }
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        command = ["lit", "--output", str(report), *arguments]
        run = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        if not report.exists():
            sys.exit(f"lit did not run:\n{run.stderr}")
        tests = json.loads(report.read_text())["tests"]
    return [test for test in tests if test["code"] not in ("UNSUPPORTED", "EXCLUDED")]


def failures(results: list[dict[str, str]]) -> dict[str, str]:
    """The output of each failed test, by its path within the suite."""
    return {
        test["name"].split(" :: ")[1]: test["output"]
        for test in results
        if test["code"] not in ("PASS", "XFAIL")
    }


def main() -> int:
    source = fetch_sdist()
    suite = source / "tests" / "filecheck"
    (suite / "lit.local.cfg").write_text(PASS_PYTHONPATH)
    with corrected(suite):
        results = run_lit([str(suite), *sys.argv[1:]], source, os.environ.get("PYTHONPATH", ""))
    failed = failures(results)
    failed_anyway = {}
    if failed:
        with tempfile.TemporaryDirectory() as hiding_place:
            Path(hiding_place, "sitecustomize.py").write_text(HIDE_XGPU)
            paths = [str(suite / name) for name in failed]
            failed_anyway = failures(run_lit(paths, source, hiding_place))
    broken = sorted(failed.keys() - failed_anyway.keys())
    for name in broken:
        print(f"BROKEN BY XGPU: {name}\n{failed[name]}")
    passed = len(results) - len(failed)
    print(f"{passed} passed, {len(failed_anyway)} fail without xgpu too, {len(broken)} broken")
    return 1 if broken or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
