"""Times `convert-vector-to-gpu` beside mlir-opt-22: CPU time and peak memory of each process."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import Cost, measure, print_heading, print_row, script
from workloads import KINDS, chain, memref

XDSL_OPT = [script("xdsl-opt"), "-p", "convert-vector-to-gpu"]
MLIR_OPT = ["mlir-opt-22", "--convert-vector-to-gpu"]
VARIANTS = {
    "`use-nvgpu=true`": [script("xdsl-opt"), "-p", "convert-vector-to-gpu{use-nvgpu=true}"],
    "`xgpu-opt`": [script("xgpu-opt"), "--convert-vector-to-gpu"],
}

# Each workload's size, and one that is ten times as large. A tile's must be a square.
SIZES = {
    "functions": (1000, 10000),
    "tile": (4096, 202**2),
    "chain": (6400, 64000),
    "refused": (400, 4000),
}
QUICK_SIZES = dict.fromkeys(SIZES, (4, 36))


def write_workload(folder: str, kind: str, size: int) -> Path:
    file = Path(folder, f"{kind}-{size}.mlir")
    with file.open("w") as text:
        text.writelines(f"{line}\n" for line in KINDS[kind](size))
    return file


def write_unlike_functions(folder: str, count: int) -> Path:
    """`functions`, with buffers of its own size for each: the parser meets few lines twice."""
    file = Path(folder, "unlike.mlir")
    texts = ("\n".join(chain(1, f"matmul{i}")) for i in range(count))
    file.write_text(
        "\n".join(text.replace(memref(1, 1), memref(i + 1, 1)) for i, text in enumerate(texts))
    )
    return file


def print_comparison(name: str, cost: Cost, base: Cost) -> None:
    costs = (f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in (cost, base))
    print_row(name, *costs, *(f"{a / b:.2f}" for a, b in zip(cost, base, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the benchmark out")
    parser.add_argument(
        "--variants", action="store_true", help="only the growth with use-nvgpu and under xgpu-opt"
    )
    args = parser.parse_args()
    if not shutil.which(MLIR_OPT[0]):
        sys.exit("the benchmark needs mlir-opt-22, from Debian's mlir-22-tools")
    sizes, repeats = (QUICK_SIZES, 1) if args.quick else (SIZES, 3)
    with tempfile.TemporaryDirectory() as folder:
        files = {kind: [write_workload(folder, kind, n) for n in sizes[kind]] for kind in sizes}
        if not args.variants:
            print_heading("Beside mlir-opt:", "Workload", "xgpu", "mlir-opt-22", "Time", "Memory")
            inputs = {f"`{kind} {sizes[kind][0]}`": file for kind, (file, _) in files.items()}
            count = sizes["functions"][0]
            unlike = write_unlike_functions(folder, count)
            inputs[f"`functions {count}`, each of another size"] = unlike
            for name, file in inputs.items():
                print_comparison(name, *measure([[*XDSL_OPT, file], [*MLIR_OPT, file]], repeats))
        for name, command in (VARIANTS if args.variants else {"`xdsl-opt`": XDSL_OPT}).items():
            title = f"Ten times the input, {name}:"
            print_heading(title, "Workload", "Large", "Small", "Time", "Memory")
            for kind, (small, large) in files.items():
                costs = measure([[*command, large], [*command, small]], 1)
                print_comparison(f"`{kind}` {sizes[kind][1]} and {sizes[kind][0]}", *costs)


if __name__ == "__main__":
    main()
