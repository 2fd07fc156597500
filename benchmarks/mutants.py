"""Measures `xgpu check`: the share of mutants that it catches, of those that change a result.

The programs are the examples and the tests' own, as they are and after each pipeline that applies.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from measuring import print_heading, print_row
from mutants_oracle import MOST_STEPS, Oracle
from mutations import MUTATIONS
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import DiagnosticException

import xgpu
from xgpu.simulator import check
from xgpu.simulator.checking import counterpart
from xgpu.simulator.functions import Function, functions_in
from xgpu.simulator.running import find_entry
from xgpu.tools.pipeline import parse_pipeline
from xgpu.xdsl_extras.diagnostics import LocatedError, collect_diagnostics
from xgpu.xdsl_extras.verification.verifier import verify

ROOT = Path(__file__).parents[1]
SOURCES = [
    "examples/*.mlir",
    "tests/unit/**/*.mlir",
    "tests/filecheck/Conversion/**/*.mlir",
    "tests/filecheck/Transforms/**/*.mlir",
    "tests/filecheck/Dialect/GPU/*-rewrite.mlir",
]
PIPELINES = {
    r"": [""],
    r"vector\.contract": ["convert-vector-to-gpu", "convert-vector-to-gpu{use-nvgpu=true}"],
    r"gpu\.module.*vector\.contract": [
        "convert-vector-to-gpu{chip=sm_80 strict=true},gpu-lower-to-nvvm-pipeline",
        "convert-vector-to-gpu{chip=gfx942 strict=true},gpu-lower-to-rocdl-pipeline{chip=gfx942}",
    ],
    r"^(?!.*vector\.contract).*gpu\.module": ["convert-gpu-to-nvvm", "convert-gpu-to-rocdl"],
    r"affine\.": ["xgpu-lower-affine"],
    r"linalg\.": ["xgpu-compile{chip=sm_80}"],
}
MUTANTS_AT_ONCE = 2
"""Of each kind, for one function at one level."""

_Refusal = (LocatedError, DiagnosticException)


@dataclass(frozen=True)
class Subject:
    """A function at one level. Its mutants are checked against its source."""

    place: str
    file: ModuleOp
    entry: str
    pipeline: str

    @cached_property
    def source(self) -> ModuleOp:
        """Without the functions that it does not need, which would only take time."""
        module = self.file.clone()
        function = find_entry(module, self.entry)
        names = (op.get_attr_or_prop(n) for op in function.all_ops() for n in ("callee", "kernel"))
        needed = {function.name} | {name.string_value().split(".")[-1] for name in names if name}
        for other in functions_in(module):
            if other.name not in needed:
                Rewriter.erase_op(other.op)
        return module

    @cached_property
    def module(self) -> ModuleOp:
        module = self.source.clone()
        parse_pipeline(self.pipeline).apply(xgpu.context(), module)
        return module

    def function_in(self, module: ModuleOp) -> Function:
        return counterpart(find_entry(self.source, self.entry), module)

    def passes(self, module: ModuleOp, seed: int) -> bool:
        report = check(self.source, module, entry=self.entry, seed=seed, max_steps=10 * MOST_STEPS)
        return report.equal


class Verdict(NamedTuple):
    kind: str | None
    """None for a function with no mutation, which is a verdict only if it is a false alarm."""
    description: str
    subject: Subject
    is_caught: bool

    @property
    def is_right(self) -> bool:
        return self.is_caught and self.kind is not None

    def __str__(self) -> str:
        where = f"{self.subject.place}, @{self.subject.entry}, -p '{self.subject.pipeline}'"
        return f"{where}: {self.description}"


def subjects(paths: Sequence[Path]) -> Iterator[Subject]:
    for path in paths:
        for number, text in enumerate(re.split(r"(?m)^// -----\n", path.read_text())):
            code = re.sub(r"//.*", "", text)
            pipelines = [p for k, ps in PIPELINES.items() if re.search(k, code, re.S) for p in ps]
            with suppress(*_Refusal):
                module = xgpu.parse(text)
                for function in functions_in(module):
                    place = f"{path.relative_to(ROOT)}, part {number}"
                    yield from (Subject(place, module, function.path, p) for p in pipelines)


def _mutant(subject: Subject, kind: str, random: Random) -> tuple[ModuleOp, str] | None:
    module = subject.module.clone()
    ops = list(enumerate(subject.function_in(module).all_ops()))
    random.shuffle(ops)
    with suppress(*_Refusal, ValueError):
        for position, op in ops:
            if (change := MUTATIONS[kind](op, random)) is not None:
                verify(module)
                return module, f"op {position}, {op.name}, {change}"
    return None


def _verdicts(subject: Subject, seed: int) -> Iterator[Verdict]:
    """There are none for a function that does not run, or takes too long."""
    random = Random(f"{seed} {subject.place} {subject.entry} {subject.pipeline}")
    try:
        function = subject.function_in(subject.module)
        if subject.pipeline and subject.module.is_structurally_equivalent(subject.source):
            return
        oracle = Oracle.of(function, np.random.default_rng(random.getrandbits(64)))
        if not oracle.runs:
            return
        if not subject.passes(subject.module, seed):
            yield Verdict(None, "a false alarm", subject, True)
            return
    except _Refusal:
        return
    seen: set[str] = set()
    for kind in [*MUTATIONS] * MUTANTS_AT_ONCE:
        if (made := _mutant(subject, kind, random)) is None or made[1] in seen:
            continue
        mutant, description = made
        seen.add(description)
        with suppress(*_Refusal):
            if oracle.is_changed(subject.function_in(mutant)):
                yield Verdict(kind, description, subject, not subject.passes(mutant, seed))


def measure(seed: int, sources: Sequence[str] = SOURCES) -> Iterator[Verdict]:
    """On the mutants that change a result. The functions come in a random order."""
    pool = list(subjects(sorted({path for each in sources for path in ROOT.glob(each)})))
    Random(seed).shuffle(pool)
    while pool:
        with collect_diagnostics(), np.errstate(all="ignore"):
            verdicts = list(_verdicts(pool.pop(), seed))
        yield from verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000, help="mutants that change a result")
    parser.add_argument("--quick", action="store_true", help="a few, to try the benchmark out")
    args = parser.parse_args()
    changed, caught = Counter[str | None](), Counter[str | None]()
    for verdict in islice(measure(args.seed), 10 if args.quick else args.count):
        changed[verdict.kind] += 1
        caught[verdict.kind] += verdict.is_caught
        if not verdict.is_right:
            print(verdict, file=sys.stderr)
    false_alarms, _ = changed.pop(None, 0), caught.pop(None, 0)
    print_heading("Mutants:", "Mutation", "Change a result", "Caught")
    for kind in MUTATIONS:
        print_row(kind, changed[kind], caught[kind])
    share = caught.total() / changed.total()
    print_row("All", changed.total(), f"{caught.total()} ({share:.1%})")
    print(f"\nFalse alarms on programs with no mutation: {false_alarms}")
    sys.exit(share < 0.99 or false_alarms > 0)


if __name__ == "__main__":
    main()
