"""Runs the commands and the Python in the README and the docs."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# These install packages or run this very suite, so CI's own scripts run them.
SET_UP = re.compile(r"^(?:make \S+|pip install \S+).*$", re.M)
CI_SCRIPTS = (ROOT / ".ci/run").read_text() + (ROOT / "tests/install.sh").read_text()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shell = "".join(blocks(page, "sh"))
    for command in SET_UP.findall(shell):
        assert command.partition("#")[0].strip() in CI_SCRIPTS
    for tool in re.findall(r"\b(?:[\w.-]+-22|ptxas)\b", shell):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    for command in (
        ["bash", "-euo", "pipefail", "-c", SET_UP.sub("", shell)],
        [sys.executable, "-c", "".join(blocks(page, "python"))],
    ):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:|#)([^)#]+)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_reference.py"))
    assert generator["PAGE"].read_text() == generator["reference"](), "run generate_reference.py"
