"""Feeds mutations of the project's own MLIR files to everything that reads IR.

A fault is an exception that is not a diagnostic, a hang, output of a pass that is invalid or
computes something else, or printed text that does not read back. `test_fuzzing.py` runs a sample.
To run for a while:

    python tests/unit/fuzzing.py --seconds 600 --seed 1 --output build/faults
"""

import argparse
import io
import random
import re
import signal
import time
import traceback
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException

import xgpu
from xgpu.simulator import check, run
from xgpu.targets.llvm_ir import to_llvm_ir
from xgpu.tools.pipeline import parse_pipeline
from xgpu.universe import XGPU_UNIVERSE
from xgpu.xdsl_extras.diagnostics import LocatedError, collect_diagnostics
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.printer import to_mlir
from xgpu.xdsl_extras.verification.verifier import verify

ROOT = Path(__file__).parents[2]
CONTEXT = xgpu.context()
CPU_SECONDS_OF_A_HANG = 20
MOST_OPS_WORTH_THE_TIME = 3000
LARGE_BUFFER = re.compile(r"\d{4}x\d{4}")
"""A product of such buffers takes minutes to simulate, which is no hang."""
MOST_STEPS_WORTH_THE_TIME = 3000

PIPELINES = {
    r"vector\.contract": [
        "convert-vector-to-gpu",
        "convert-vector-to-gpu{use-nvgpu=true}",
        "convert-vector-to-gpu{chip=sm_80}",
        "convert-vector-to-gpu{chip=gfx942}",
        "convert-vector-to-gpu{chip=gfx1100}",
        "fold-arith-extf-into-vector-contract",
    ],
    r"gpu\.module.*vector\.contract": [
        "convert-vector-to-gpu{chip=sm_80 strict=true},gpu-lower-to-nvvm-pipeline",
        "convert-vector-to-gpu{use-nvgpu=true strict=true},gpu-lower-to-nvvm-pipeline",
        "convert-vector-to-gpu{chip=gfx942 strict=true},gpu-lower-to-rocdl-pipeline",
    ],
    # Unrolling a contraction that was not converted takes a hundred times as long as the rest.
    r"^(?!.*vector\.contract).*gpu\.module": [
        "convert-gpu-to-nvvm",
        "convert-gpu-to-rocdl",
        "gpu-lower-to-nvvm-pipeline{index-bitwidth=32}",
        "gpu-lower-to-rocdl-pipeline",
    ],
    r"nvgpu\.": ["convert-nvgpu-to-nvvm"],
    r"gpu\.launch ": ["gpu-kernel-outlining", "gpu-lower-to-nvvm-pipeline"],
    r"gpu\.(shuffle|\w+_reduce|global_id)": [
        "gpu-rewrite",
        "gpu-rewrite{expand-subgroup-reduce=true pack-shuffles=true}",
    ],
    r"<workgroup>|, 3>": [
        "xgpu-async-copies",
        "xgpu-prefetch",
        "xgpu-pad-workgroup-memory",
        "xgpu-pack-workgroup-memory",
    ],
    r"affine\.": ["xgpu-lower-affine", "xgpu-lower-affine{sequential=true}"],
    r"linalg\.": [
        "iree-codegen-llvmgpu-configuration-pipeline",
        "iree-codegen-llvmgpu-configuration-pipeline{chip=gfx942}",
        "xgpu-configure,xgpu-linalg-to-gpu",  # Whose output is then mutated for the later steps.
        "xgpu-compile",
        "xgpu-compile{chip=gfx1100}",
        "xgpu-compile{chip=gfx942}",
        "iree-llvmgpu-select-lowering-strategy{chip=sm_80 use-mma-sync=true}",
    ],
}
"""What has work to do on text that matches. Every other pass of xgpu's is tried now and then."""

TOKEN = re.compile(
    r"""(?P<string>"[^"\n]*")|(?P<value>%[\w.]+)|(?P<symbol>@\w+)|(?P<block>\^\w+)
    |(?P<shaped>(?:vector|memref|tensor)<[\dx?]*[a-z]\w*>)
    |(?P<scalar>(?<![a-wyz_])(?:b?f\d+|[su]?i\d+|index)\b)|(?P<number>\d+(?:\.\d+)?|\?)
    |(?P<op>[a-z_]+\.[\w.]+)|(?P<word>x|[#!]?[a-zA-Z_][\w.]*)|(?P<mark>->|\S)""",
    re.VERBOSE,
)
EXTREMES = {
    "number": "0 1 2 3 -1 ? 17 65536 2147483648 4294967296 9223372036854775807 1.5 1.0e400",
    "scalar": "i0 i1 i3 i128 si8 ui32 index bf16 f64 f80 f8E5M2 tf32 none complex<f32>",
    "shaped": "f32 index vector<f32> vector<[4]xf32> vector<1xi1> vector<4096x4096xf16>"
    " memref<f32> memref<*xf32> memref<0xf32> memref<4xvector<4xf32>> tensor<*xf32> tensor<?xf32>",
    "symbol": r'@"" @"a\22b" @"\C3\A9\0A"',
}
CHARACTERS = '"\\<>(){}[]#!%^@:,.-?*x0 \né\0'


class Fault(NamedTuple):
    kind: str
    """The same for faults that are likely to have one cause."""
    details: str


class _Hang(BaseException):
    pass


class _WrongResult(Exception):
    pass


def load(text):
    module = parse_module(CONTEXT, text, mlir_affine_forms=True)
    verify(module)
    return module


def project_files():
    return sorted(file for top in ("examples", "tests") for file in (ROOT / top).rglob("*.mlir"))


def programs_in(file):
    """Each short part that expects no error, and each op of a valid part in both forms."""
    for part in file.read_text().split("// -----"):
        text = re.sub(r"\s*//.*", "", part).strip()
        if text.count("\n") < 40 and "expected-error" not in part:
            yield text
        with suppress(LocatedError):
            for op in load(text).ops:
                yield from (to_mlir(op, generic=g, use_aliases=False) for g in (False, True))


def xdsl_text(module, generic):
    if re.search(r": f(80|128)\b", text := to_mlir(module, generic=generic)):
        return text  # xDSL cannot print a number of these types.
    Printer(stream := io.StringIO(), print_generic_format=generic).print_op(module)
    return stream.getvalue()


PRINTERS = {
    "xgpu-opt": lambda module: to_mlir(module),
    "xgpu-opt, generic": lambda module: to_mlir(module, generic=True),
    "xgpu-opt, with locations": lambda module: to_mlir(module, debuginfo=True),
    "xdsl-opt": lambda module: xdsl_text(module, False),
    "xdsl-opt, generic": lambda module: xdsl_text(module, True),
}


class Fuzzer:
    def __init__(self, files, seed):
        self.random = random.Random(seed)
        self.programs = [text for file in files for text in programs_in(file) if text]
        self.counts = Counter()
        self._originals = len(self.programs)
        self._tokens = defaultdict(list)
        for text in self.programs:
            for token in TOKEN.finditer(text):
                self._tokens[token.lastgroup].append(token[0])

    def step(self):
        """Tries one mutant, and returns it with its fault, if it shows one."""
        text = self.random.choice(self.programs)
        for _ in range(self.random.choice([1, 1, 1, 1, 2, 3])):
            text = self._mutated(text) or text
        try:
            with _stopping_hangs(), collect_diagnostics():
                self._exercise(text)
        except (Exception, _Hang) as error:
            return text, _fault(self._stage, error)
        return text, None

    def _mutated(self, text):
        choice = self.random.choice
        tokens, lines = list(TOKEN.finditer(text)), text.splitlines()
        if not tokens:
            return text
        token = choice(tokens if self.random.random() < 0.3 else self._of_some_kind(tokens))
        before, after, kind = text[: token.start()], text[token.end() :], token.lastgroup
        nearby = [other[0] for other in tokens if other.lastgroup == kind]
        other = choice(choice([nearby, self._tokens[kind], EXTREMES.get(kind, "").split()]) or [""])
        at = self.random.randrange(len(lines))
        match self.random.randrange(12):
            case 0 | 1 | 2:
                return before + other + after
            case 3 | 4 | 5:  # A change at every use often leaves the program valid.
                return TOKEN.sub(lambda each: other if each[0] == token[0] else each[0], text)
            case 6:
                return before + choice(["", f"{other} {token[0]}", f"{token[0]}, {other}"]) + after
            case 7:  # Drops an element of a list.
                return before + re.sub(
                    r", [^,()\[\]<>{}]+(<[^<>]*>)?", "", token[0] + after, count=1
                )
            case 8:
                del lines[at]
            case 9:  # Damage within a token, or a file that was cut short.
                cut = self.random.randrange(len(text))
                return text[:cut] + choice(["", choice(CHARACTERS) + text[cut + choice([0, 1]) :]])
            case 10:  # A line of another program, on this one's values.
                values = [each[0] for each in tokens if each.lastgroup == "value"] or ["%0"]
                line = choice(choice(self.programs).splitlines())
                lines.insert(at, re.sub(r"%[\w.]+(?![\w.]| =)", lambda _: choice(values), line))
            case _:
                lines.insert(
                    self.random.randrange(len(lines)), choice([lines.pop, lines.__getitem__])(at)
                )
        return "\n".join(lines)

    def _of_some_kind(self, tokens):
        kind = self.random.choice(
            ["number", *(kind for kind in TOKEN.groupindex if kind != "mark")]
        )
        return [token for token in tokens if token.lastgroup == kind] or tokens

    def _begin(self, stage):
        self._stage = stage
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_OF_A_HANG)

    def _exercise(self, text):
        self._begin("reading")
        self.counts["mutants"] += 1
        try:
            module = load(text)
        except LocatedError:
            return
        self.counts["valid"] += 1
        self._read_back(module, "")
        if self.random.random() < 0.3:
            self._begin("the simulator")
            with suppress(LocatedError):
                run(module, max_steps=300)
                self.counts["simulated"] += 1
        if "gpu.module" not in text and self.random.random() < 0.5:
            with suppress(LocatedError):
                ops = "".join(to_mlir(op, use_aliases=False) for op in module.ops)
                module = load(text := f"gpu.module @kernels {{\n{ops}}}")
        fitting = [
            p
            for regex, some in PIPELINES.items()
            if re.search(regex, text, re.DOTALL)
            for p in some
        ]
        others = [*XGPU_UNIVERSE.all_passes, "canonicalize", "cse"]
        for pipeline in (
            *self.random.sample(fitting, min(3, len(fitting))),
            self.random.choice(others),
        ):
            self._transform(module, pipeline)

    def _transform(self, original, pipeline):
        self._begin(pipeline)
        module = original.clone()
        try:
            for step in parse_pipeline(pipeline).steps:
                step.apply(CONTEXT, module)
        except DiagnosticException:  # A refusal.
            return
        if sum(1 for _ in module.walk()) > MOST_OPS_WORTH_THE_TIME:
            return
        self._begin(f"the output of {pipeline}")
        verify(module)
        self.counts["transformed"] += 1
        self._read_back(module, f" after {pipeline}")
        self._begin(f"LLVM IR after {pipeline}")
        with suppress(LocatedError):
            to_llvm_ir(module)
            self.counts["translated"] += 1
        is_large = LARGE_BUFFER.search(to_mlir(original))
        if not is_large and not module.is_structurally_equivalent(original):
            self._compare(original, module, pipeline)

    def _compare(self, before, after, pipeline):
        self._begin(f"the results of {pipeline}")
        with suppress(LocatedError):  # The mutant itself does not run.
            report = check(before, after, max_steps=MOST_STEPS_WORTH_THE_TIME)
            self.counts["compared"] += 1
            if not report.equal and not _is_excused(str(report), to_mlir(before), pipeline):
                raise _WrongResult(report)

    def _read_back(self, module, when):
        name = self.random.choice(list(PRINTERS))
        self._begin(f"the text of {name}{when}")
        text = PRINTERS[name](module)
        load(text)
        # So that generic form and lowered code are mutated too.
        if len(text) < 8000 and self.random.random() < 0.1:
            self.programs.append(text)
            if len(self.programs) > 3 * self._originals:
                del self.programs[self._originals]


def _is_excused(report, source, pipeline):
    """Lowered code takes more steps, and only in it is the alignment of a matrix checked.

    Without a chip, convert-vector-to-gpu takes that alignment on trust, as MLIR does.
    """
    trusts = re.search(r"convert-vector-to-gpu(?!{[^}]*chip=)", pipeline)
    has_matrix_access = trusts or re.search("subgroup_mma_(load|store)|ldmatrix", source)
    return re.search("(stopped at|is past) the limit", report) or (
        "is misaligned" in report and has_matrix_access
    )


@contextmanager
def _stopping_hangs():
    def interrupt(number, frame):
        raise _Hang

    previous = signal.signal(signal.SIGPROF, interrupt)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _fault(stage, error):
    if isinstance(error, LocatedError):
        kind = re.sub(r"\d+|<.*>", "_", error.diagnostics[0].message)[:80]
    elif isinstance(error, _WrongResult):
        kind = f"{stage}: {re.sub(r'[0-9]+|<.*>|@[^ ]+', '_', str(error))[:60]}"
    else:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if frame.filename.startswith(str(ROOT / "xgpu"))]
        frame = (ours or frames)[-1]
        kind = f"{type(error).__name__} in {Path(frame.filename).name}, {frame.name}"
    return Fault(
        kind, f"{stage}\n{''.join(traceback.format_exception(error, limit=-8, chain=False))}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "faults")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    fuzzer, start = Fuzzer(project_files(), args.seed), time.process_time()
    kinds = {}
    while time.process_time() - start < args.seconds:
        text, fault = fuzzer.step()
        if fault and fault.kind not in kinds:
            kinds[fault.kind] = file = args.output / f"{len(kinds)}.mlir"
            file.write_text(re.sub(r"(?m)^", "// ", fault.details) + f"\n{text}\n")
            print(f"{file}: {fault.kind} ({fault.details.splitlines()[0]})", flush=True)
    counts = ", ".join(f"{count} {name}" for name, count in fuzzer.counts.items())
    print(f"{counts}; {len(kinds)} kinds of fault in {time.process_time():.0f} s of CPU")
    return bool(kinds)


if __name__ == "__main__":
    raise SystemExit(main())
