"""Compares random linalg functions, in the simulator, with what they are compiled to.

python tests/unit/linalg_trials.py 0 200                              all of xgpu.compile
python tests/unit/linalg_trials.py 0 2000 --until xgpu-tile-dispatches  only down to tile kernels
python tests/unit/linalg_trials.py 0 50 --device cuda                 on the installed GPU
python tests/unit/linalg_trials.py 0 200 --keep failures              save each failure, shortened
python tests/unit/linalg_trials.py 17 18 --show                       print program 17
"""

import argparse
import faulthandler
import gc
import os
import sys
import time
import traceback
from pathlib import Path

import numpy as np
from linalg_programs import Program

import xgpu
from xgpu.conversions.compilation import CompilePipeline
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator import run

CHIPS = ("sm_80", "gfx942", "sm_90", "gfx1100", "sm_80", "sm_75", "gfx90a")
CONTEXT = xgpu.context()


def chip_for(seed, device=None):
    return installed_chip().name if device else CHIPS[seed % len(CHIPS)]


def try_program(program, chip, until=None, device=None):
    module = xgpu.parse(program.text, "program.mlir", ctx=CONTEXT)
    expected = _outputs(run(module, program.inputs, entry="main"))
    with xgpu.collect_diagnostics() as remarks:
        if until is None:
            actual = _compiled_outputs(module, program.inputs, chip, device)
        else:
            _apply_until(until, module, chip)
            actual = _outputs(run(module, program.inputs, entry="main"))
    assert not remarks, remarks[0].message
    assert_close(actual, expected, program.errors)


def assert_close(actual, expected, errors):
    for number, (got, wanted, error) in enumerate(zip(actual, expected, errors, strict=True)):
        got = np.asarray(got)
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), f"output {number}: its type"
        is_right = (
            abs(got.astype(float) - wanted.astype(float)) <= error if error else got == wanted
        )
        wrong = np.argwhere(~np.atleast_1d(is_right))
        assert not len(wrong), (
            f"output {number} differs in {len(wrong)} places, first at {wrong[0]}"
        )


def _outputs(outcome):
    return [*outcome.results, *outcome.arguments]


def _apply_until(name, module, chip):
    for step in CompilePipeline(chip=chip).steps(module):
        step.apply(CONTEXT, module)
        if step.name == name:
            return xgpu.verify(module)
    raise SystemExit(f"the pipeline has no pass '{name}'")


def _compiled_outputs(module, inputs, chip, device):
    arrays = [x.copy() for x in inputs]
    kernel = xgpu.compile(module, chip=chip, entry="main")
    assert kernel.assembly, "the simulator does not need it, but LLVM must be able to make it"
    results = kernel(*arrays, device=device or "simulator")
    results = results if isinstance(results, tuple) else [results] * (results is not None)
    return [*results, *arrays]


def failure_of(program, chip, options):
    try:
        try_program(program, chip, options.until, options.device)
    except Exception as error:
        text = traceback.format_exc() if options.show else str(error).strip().split("\n")[0]
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {text}"
    return None


def keep(seed, chip, options):
    """Saves the shortest start of the program that fails, and its inputs."""
    for steps in range(1, 8):
        if failure := failure_of(program := Program(seed, steps), chip, options):
            options.keep.mkdir(parents=True, exist_ok=True)
            heading = f"// --steps {steps} on {chip}: {failure.strip().splitlines()[-1]}\n"
            (options.keep / f"{seed}.mlir").write_text(program.text + heading)
            return np.savez(options.keep / f"{seed}.npz", *program.inputs)
    return None


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--steps", type=int, help="the most steps in a program, which has 3 to 7")
    parser.add_argument("--until", metavar="PASS", help="simulate what this pass leaves")
    parser.add_argument("--device", choices=["cuda"])
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--show", action="store_true", help="print programs and tracebacks")
    options, failed = parser.parse_args(), 0
    os.environ["XGPU_CACHE"] = "off"
    gc.set_threshold(100_000)  # IR is many small objects, which the collector is slow to scan.
    for seed in range(options.first, options.end):
        faulthandler.dump_traceback_later(300, exit=True)  # A hang is a failure too.
        program, chip = Program(seed, options.steps), chip_for(seed, options.device)
        if options.show:
            print(program.text)
        if failure := failure_of(program, chip, options):
            failed += 1
            print(f"{seed} on {chip}: {failure}", flush=True)
            if options.keep:
                keep(seed, chip, options)
    passed = options.end - options.first - failed
    print(f"{passed} passed, {failed} failed, in {time.process_time():.0f} s of CPU time")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
