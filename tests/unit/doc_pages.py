"""Runs the commands and the Python of a page, and compares their output with what it shows."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# These install packages or run this very suite, so CI's own scripts run them.
SET_UP = re.compile(r"^(?:make \S+|pip install \S+).*$", re.M)

_BLOCK = re.compile(
    r"^```(\w+)\n(.*?)^```\n(?:(?<=\n)\n```(?:text|mlir)\n(.*?)^```\n)?", re.M | re.S
)
_FRAMEWORK = re.compile(r"\b(?:torch|jax)\.")
_END = "-- the end of a block --"


def blocks(text, language):
    """Each with the output that follows it at once, which may be empty."""
    return [(code, shown) for kind, code, shown in _BLOCK.findall(text) if kind == language]


def python_of(text, frameworks):
    return "".join(x for x, _ in blocks(text, "python") if bool(_FRAMEWORK.search(x)) == frameworks)


def run_page(text, folder, frameworks=False):
    """With `frameworks`, it runs only the Python that needs PyTorch or JAX."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    shell = [] if frameworks else blocks(text, "sh")
    script = "".join(f"{SET_UP.sub('', code)}echo '{_END}'\n" for code, _ in shell)
    outputs = _output(["bash", "-euo", "pipefail", "-c", script], folder).split(_END)
    assert len(outputs) == len(shell) + 1, "a command has ended the page early"
    for (code, shown), output in zip(shell, outputs, strict=False):
        printed = (line.strip() for line in output.splitlines())
        for line in filter(None, map(str.strip, shown.splitlines())):
            assert line in printed, f"{code}does not print, in its place:\n{line}\nbut:\n{output}"
    _output([sys.executable, "-c", python_of(text, frameworks)], folder)


def _output(command, folder):
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, f"a command fails:\n{done.stdout[-2000:]}"
    return done.stdout
