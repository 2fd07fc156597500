"""Why a host function cannot run."""

from xgpu.xdsl_extras.diagnostics import LocatedError


class PlanError(LocatedError, ValueError):
    """The host function cannot run with these arguments."""
