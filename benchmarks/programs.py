"""Compiles whole programs cold, each in its own process, beside iree-compile if it is installed.

It also shows how the cost grows: with equal layers, and with ten times the ops.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from measuring import Command, Cost, measure, print_heading, print_row, script, succeeds
from programs_source import elementwise_chain, layers

_ROOT = Path(__file__).parents[1]
_EXPORTED, _EXAMPLES = _ROOT.parent / "shared/programs/exported", _ROOT / "examples"
_LINALG_EXAMPLES = ("linear.mlir", "batch_matmul.mlir")


def xgpu(file: Path, chip: str) -> Command:
    return [script("xgpu"), "compile", file, "--chip", chip]


def iree(file: Path, chip: str) -> Command | None:
    """None where it is not installed, or refuses the program."""
    path = f"{script('')}{os.pathsep}{os.environ['PATH']}"
    if (program := shutil.which("iree-compile", path=path)) is None:
        return None
    device, target = ("cuda", "cuda") if chip.startswith("sm_") else ("hip", "rocm")
    command = [
        program,
        file,
        f"--iree-hal-target-device={device}",
        f"--iree-{target}-target={chip}",
    ]
    return command if succeeds(command) else None


def default_programs() -> list[Path]:
    return sorted(_EXPORTED.glob("*.mlir")) or [_EXAMPLES / name for name in _LINALG_EXAMPLES]


def compare(files: list[Path], chip: str, repeats: int) -> None:
    print_heading(f"CPU time of a cold compile for {chip}:", "Program", "xgpu", "IREE", "Ratio")
    total, pairs = 0.0, list[tuple[float, float]]()
    for file in files:
        commands = [each for each in (xgpu(file, chip), iree(file, chip)) if each]
        ours, *theirs = (cost.seconds for cost in measure(commands, repeats))
        print_times(f"`{file.stem}`", ours, *theirs)
        total += ours
        pairs += [(ours, each) for each in theirs]
    print_times(f"All {len(files)}", total)
    if pairs:
        print_times(f"The {len(pairs)} that IREE compiles", *map(sum, zip(*pairs, strict=True)))


def print_times(name: str, ours: float, theirs: float | None = None) -> None:
    beside = ("", "") if theirs is None else (f"{theirs:.2f} s", f"{ours / theirs:.2f}")
    print_row(name, f"{ours:.2f} s", *beside)


def show_growth(chip: str, quick: bool) -> None:
    few, ops = (1, 10) if quick else (5, 500)
    cases = {
        "1 and 12 equal layers": (layers([128]), layers([128] * 12)),
        f"{ops} and {10 * ops} elementwise ops": map(elementwise_chain, (ops, 10 * ops)),
        f"{few} and {10 * few} layers that all differ": (
            layers(range(64, 64 + 16 * count, 16)) for count in (few, 10 * few)
        ),
    }
    print_heading("As a program grows:", "Programs", "Small", "Large", "Time", "Memory")
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "small.mlir"), Path(folder, "large.mlir")
        for name, texts in list(cases.items())[: 2 if quick else None]:
            for file, text in zip(files, texts, strict=True):
                file.write_text(text)
            small, large = measure([xgpu(file, chip) for file in files], 1)
            ratios = (f"{a / b:.2f}" for a, b in zip(large, small, strict=True))
            print_row(name, _text(small), _text(large), *ratios)


def _text(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of .mlir files")
    parser.add_argument("--chip", default="sm_80")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--quick", action="store_true", help="a few small programs, once each")
    args = parser.parse_args()
    files = sorted(args.folder.glob("*.mlir")) if args.folder else default_programs()
    if not files:
        parser.error(f"there is no .mlir file in {args.folder}")
    if args.quick:
        files = sorted(files, key=lambda file: file.stat().st_size)[:2]
    compare(files, args.chip, 1 if args.quick else args.repeats)
    show_growth(args.chip, args.quick)


if __name__ == "__main__":
    main()
