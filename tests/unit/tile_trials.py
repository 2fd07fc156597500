"""Compares random tile kernels before and after they are spread over threads.

python tests/unit/tile_trials.py 0 2000                the pass alone, in the simulator
python tests/unit/tile_trials.py 0 200 --compile       all of xgpu.compile
python tests/unit/tile_trials.py 0 50 --device cuda    the same, on the installed GPU
python tests/unit/tile_trials.py 17 18 --show          print program 17
"""

import argparse
import sys
import time
import traceback

import numpy as np
from tile_programs import Program
from xdsl.dialects.builtin import MemRefType

import xgpu
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import chip_named
from xgpu.runtime.buffers import laid_out
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator import run
from xgpu.xdsl_extras.symbols import lookup_symbol
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass

CHIPS = ("sm_80", "gfx942", "sm_80", "gfx1100", "gfx942", "sm_80", "sm_75")
CONTEXT = xgpu.context()


def chip_for(seed, device=None):
    return installed_chip() if device else chip_named(CHIPS[seed % len(CHIPS)])


def try_program(seed, compiles=False, device=None, ops=6):
    chip = chip_for(seed, device)
    program = Program(seed, chip.subgroup_size, ops)
    module = xgpu.parse(program.text, f"{seed}.mlir", ctx=CONTEXT)
    if seed % 3 == 0:
        GPUKernelOutliningPass().apply(CONTEXT, module)
    assert_same_results(module, program.inputs, chip.name, compiles, device)


def assert_same_results(module, inputs, chip, compiles=False, device=None):
    """Changes the module. No kernel may stay on one thread."""
    before = run(module, inputs, entry="main")
    if compiles or device:
        types = lookup_symbol(module, "main").function_type.inputs
        pairs = zip(inputs, types, strict=True)
        actual = [laid_out(x.copy(), t) if isinstance(t, MemRefType) else x for x, t in pairs]
        with xgpu.collect_diagnostics() as remarks:
            kernel = xgpu.compile(module, chip=chip, entry="main")
        assert not remarks, remarks[0].message
        kernel(*actual, **({"device": device} if device else {}))
    else:
        ConvertVectorToGPUPass(chip=chip, strict=True).apply(CONTEXT, module)
        xgpu.verify(module)
        actual = run(module, inputs, entry="main").arguments
    for number, (got, wanted) in enumerate(zip(actual, before.arguments, strict=True)):
        wrong = np.argwhere(np.asarray(got) != wanted)
        assert not len(wrong), f"%a{number} differs in {len(wrong)} places, first at {wrong[0]}"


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
