"""Checks xgpu's kernels on a CUDA GPU, and times them in turns with their peers'.

The peers need PyTorch and Triton, and the plot needs Matplotlib. The exit status is 1 if a kernel
of xgpu's has failed, or a case was not measured.
"""

import argparse
import json
import multiprocessing
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from gpu_report import Row, has_failed, plot, print_tables
from gpu_worker import Task, work

from xgpu.runtime import CudaError, driver

GROUPS = {
    "square": "gpu_matmul:square",
    "llama": "gpu_matmul:llama",
    "attention": "gpu_fused:attention",
    "norms": "gpu_fused:norms",
    "resnet": "gpu_products:resnet",
    "quantised": "gpu_products:quantised",
    "models": "gpu_models:models",
}
"""Each is a function from `quick` to a list of `gpu_cases.Case`."""
_DEFAULT_GROUPS = ("square", "llama")


def measure(task: Task, deadline: float) -> Iterator[Row]:
    """When a kernel ends the worker, another starts on the same case without that kernel."""
    cases: list[tuple[str, float, str]] | None = None

    def row(**fields: Any) -> Row:
        name, operations, unit = cases[task.first_case] if cases else ("all", 0, "")
        task.first_case, task.errors = task.first_case + 1, {}
        return {"name": name, "operations": operations, "unit": unit, "contenders": [], **fields}

    while cases is None or task.first_case < len(cases):
        culprit = None
        for kind, content in _messages(task, deadline):
            if kind == "cases":
                cases = content
            elif kind == "begin":
                culprit = content
            elif kind == "row":
                culprit = None
                yield row(contenders=content)
                if task.first_case == len(cases or ()):
                    return
            elif culprit is not None and time.monotonic() < deadline:
                task.errors[culprit] = content
            else:
                yield row(error=content)
                if cases is None:
                    return


def _messages(task: Task, deadline: float) -> Iterator[tuple[str, Any]]:
    """Those of a new worker. The last says why it has failed."""
    if time.monotonic() >= deadline:
        yield "failed", "the benchmark's time is up"
        return
    context = multiprocessing.get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    (worker := context.Process(target=work, args=(task, writer))).start()
    writer.close()
    seconds, kind = task.compile_seconds, None
    try:
        while kind != "failed":
            seconds = min(seconds, max(deadline - time.monotonic(), 0))
            if not reader.poll(seconds):
                yield "failed", f"it was stopped after {seconds:.0f} s"
                return
            kind, content, *limit = reader.recv()
            seconds = limit[0] if limit else task.compile_seconds
            yield kind, content
    except EOFError:
        worker.join()
        yield "failed", f"its process ended with the status {worker.exitcode}"
    finally:
        worker.kill()
        worker.join()


def _machine() -> dict[str, Any]:
    with driver.context():
        gpu = driver.current_gpu()
    found = {"gpu": gpu.name, "multiprocessors": gpu.multiprocessors}
    found["cuda"] = driver.call("cuDriverGetVersion")
    for package in "xdsl-xgpu", "torch", "triton":
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "groups",
        nargs="*",
        metavar="GROUP",
        help=f"{', '.join(GROUPS)}, or MODULE:FUNCTION; by default the first two",
    )
    add("--out", type=Path, default=Path(), help="the folder for gpu.json and gpu.png")
    add("--only", action="append", default=[], metavar="NAME", help="a column, such as xgpu")
    add("--quick", action="store_true", help="small shapes and few timings, to try it out")
    add("--seconds", type=float, default=460, help="for all groups together (460)")
    add("--compile-seconds", type=float, default=120, help="for one contender (120)")
    add("--kernel-seconds", type=float, default=10, help="after which a kernel has hung (10)")
    return parser


def main() -> int:
    args = (parser := _parser()).parse_args()
    deadline = time.monotonic() + args.seconds
    if unknown := [each for each in args.groups if each not in GROUPS and ":" not in each]:
        parser.error(f"there is no group '{unknown[0]}'")
    try:
        results = {"machine": _machine(), "groups": (groups := dict[str, list[Row]]())}
    except CudaError as error:
        sys.exit(str(error))
    args.out.mkdir(parents=True, exist_ok=True)
    for group in args.groups or _DEFAULT_GROUPS:
        limits = args.compile_seconds, args.kernel_seconds
        for row in measure(
            Task(GROUPS.get(group, group), args.quick, args.only, *limits), deadline
        ):
            groups.setdefault(group, []).append(row)
            (args.out / "gpu.json").write_text(json.dumps(results, indent=1))
            print(f"{group}: {row['name']}", file=sys.stderr, flush=True)
    print_tables(groups, results["machine"]["gpu"])
    plot(groups, results["machine"]["gpu"], args.out / "gpu.png")
    return any(has_failed(row) for rows in groups.values() for row in rows)


if __name__ == "__main__":
    sys.exit(main())
