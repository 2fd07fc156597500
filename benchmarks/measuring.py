"""What the benchmarks share: the cost of whole processes, and tables in Markdown."""

import compileall
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import xgpu

# No benchmark reads or writes the user's cache.
os.environ["XGPU_CACHE"] = "off"

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def script(name: str) -> Path:
    return Path(sysconfig.get_path("scripts"), name)


def measure(commands: Sequence[Command], repeats: int) -> list[Cost]:
    """For each command, the run that the machine disturbed least. The commands take turns."""
    # As pip does when it installs a package, and did for the peers.
    compileall.compile_dir(Path(xgpu.__file__).parent, quiet=1)
    rounds = [[_run(command) for command in commands] for _ in range(repeats)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def succeeds(command: Command) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def _run(command: Command) -> Cost:
    """With an empty cache of xgpu's, so that a cold compile pays for filling it."""
    with tempfile.TemporaryDirectory() as cache:
        quiet, environment = subprocess.DEVNULL, os.environ | {"XGPU_CACHE": cache}
        process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_heading(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print("|" + "---|" * len(cells))
