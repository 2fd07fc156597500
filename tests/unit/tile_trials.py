"""Compares random tile kernels before and after they are spread over threads.

python tests/unit/tile_trials.py 0 2000                short of the lowering, in the simulator
python tests/unit/tile_trials.py 0 200 --compile       all of xgpu.compile
python tests/unit/tile_trials.py 0 50 --device cuda    the same, on the installed GPU
python tests/unit/tile_trials.py 17 18 --show          print program 17
"""

import argparse
import gc
import sys
import time
import traceback

import numpy as np
from kernel_programs import passes_before_lowering
from tile_programs import Program
from xdsl.dialects.builtin import MemRefType

import xgpu
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import chip_named
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.runtime.typed_arrays import laid_out
from xgpu.simulator import run
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass
from xgpu.xdsl_extras.symbols import lookup_symbol

CHIPS = ("sm_80", "gfx942", "sm_80", "gfx1100", "gfx942", "sm_80", "sm_75")
STAGES = ("alone", "with the other passes on tiles")
CONTEXT = xgpu.context()


def chip_for(seed, device=None):
    return installed_chip() if device else chip_named(CHIPS[seed % len(CHIPS)])


def try_program(seed, compiles=False, device=None, ops=6):
    chip = chip_for(seed, device)
    program = Program(seed, chip.subgroup_size, ops)
    module = xgpu.parse(program.text, f"{seed}.mlir", ctx=CONTEXT)
    if seed % 3 == 0:
        GPUKernelOutliningPass().apply(CONTEXT, module)
    assert_same_results(
        module, program.inputs, chip, "compile" if compiles or device else STAGES[seed % 2], device
    )


def assert_same_results(module, inputs, chip, stage, device=None, tolerance=0):
    """Changes the module. No kernel may stay on one thread."""
    before = run(module, inputs, entry="main")
    with xgpu.collect_diagnostics() as remarks:
        if stage == "compile":
            actual = _compiled_results(module, inputs, chip, device)
        else:
            alone = [ConvertVectorToGPUPass(chip=chip.name, strict=True)]
            for each in alone if stage == "alone" else passes_before_lowering(module, chip):
                each.apply(CONTEXT, module)
            xgpu.verify(module)
            actual = run(module, inputs, entry="main").arguments
    assert not remarks, remarks[0].message
    for number, (got, wanted) in enumerate(zip(actual, before.arguments, strict=True)):
        is_wrong = np.asarray(got) != wanted
        if tolerance:
            got, wanted = got.astype(float), wanted.astype(float)
            is_wrong = ~(abs(got - wanted) <= tolerance * abs(wanted).max())
        wrong = np.argwhere(is_wrong)
        assert not len(wrong), f"%a{number} differs in {len(wrong)} places, first at {wrong[0]}"


def _compiled_results(module, inputs, chip, device):
    pairs = zip(inputs, lookup_symbol(module, "main").function_type.inputs, strict=True)
    arrays = [laid_out(x.copy(), type) if isinstance(type, MemRefType) else x for x, type in pairs]
    kernel = xgpu.compile(module, chip=chip.name, entry="main")
    kernel(*arrays, **({"device": device} if device else {}))
    return arrays


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--ops", type=int, default=6, help="the most random choices in a program")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--device", choices=["cuda"])
    parser.add_argument("--show", action="store_true", help="print programs and tracebacks")
    options, failed = parser.parse_args(), 0
    gc.set_threshold(100_000)  # IR is many small objects, which the collector is slow to scan.
    for seed in range(options.first, options.end):
        chip = chip_for(seed, options.device)
        if options.show:
            print(Program(seed, chip.subgroup_size, options.ops).text)
        try:
            try_program(seed, options.compile, options.device, options.ops)
        except Exception as error:
            failed += 1
            text = traceback.format_exc() if options.show else str(error).strip().split("\n")[0]
            print(f"{seed} on {chip.name}: {type(error).__name__}: {text}", flush=True)
    passed = options.end - options.first - failed
    print(f"{passed} passed, {failed} failed, in {time.process_time():.0f} s of CPU time")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
