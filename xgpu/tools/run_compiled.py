"""`xgpu run --chip`: runs the compiled kernel, and answers as the source would."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xgpu.cache import Options, executable_for
from xgpu.runtime.calls import bind
from xgpu.runtime.cuda.launcher import Launcher, installed_chip
from xgpu.runtime.simulation import simulate
from xgpu.simulator import Outcome
from xgpu.simulator.functions import Function
from xgpu.tools.compilation import bad_arguments_reported, compilation_options
from xgpu.tools.errors import CommandError
from xgpu.tools.kernel_inputs import arguments_for, inputs_for, source_function

_SET_BY_THE_SCHEDULE = ("grid", "block", "subgroup_size")
_SET_BY_THE_CALL = ("entry", "inputs", "seed")


def run_compiled(
    module: ModuleOp, args: argparse.Namespace, options: dict[str, Any]
) -> tuple[Function, Outcome]:
    """`options` are those that the simulator would have got for the source."""
    for name in _SET_BY_THE_SCHEDULE:
        if options[name] is not None:
            flag = name.replace("_", "-")
            raise CommandError(f"a compiled kernel has its own launch, so it takes no --{flag}")
    if args.stats and args.device == "cuda":
        raise CommandError("only the simulator can count --stats")
    chip = args.chip or installed_chip().name
    executable = executable_for(module, Options(chip, **compilation_options(args)))
    function = source_function(module, args.entry)
    inputs = inputs_for(function, options["inputs"], args.seed)
    arguments = arguments_for(function, executable.program, inputs)
    with bad_arguments_reported():
        call = bind(executable, arguments)
        if args.device == "cuda":
            Launcher(executable).run_on_copies(call)
            outcome = Outcome([], [])
        else:
            rest = options.keys() - {*_SET_BY_THE_SCHEDULE, *_SET_BY_THE_CALL}
            outcome = simulate(call, **{name: options[name] for name in rest}).outcome()
    return function, replace(
        outcome,
        arguments=[np.array(call.arrays.get(n, array)) for n, array in enumerate(inputs)],
        results=[np.array(result) for result in call.results],
    )
