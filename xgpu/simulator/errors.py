"""Why a simulation stops."""

from xgpu.xdsl_extras.diagnostics import LocatedError


class SimulationError(LocatedError):
    """The simulator cannot run this program, or cannot run it on these inputs."""


class Fault(SimulationError):
    """The program did something that has no defined result, or ran past the step limit."""


class OutOfBounds(Fault):
    """The one fault that a block smaller than a subgroup is tried for."""


class StepLimit(Fault):
    """Other inputs are not tried after this fault, as each might take as long."""
