"""How a kernel divides its work: `choice` decides, and `plan` reads the decision back.

The decision is kept in IREE's attributes, so one that IREE or a user made serves as well.
"""

from xgpu.transforms.planning.choice import ConfigurePass, candidates, configure, is_configured
from xgpu.transforms.planning.plan import Plan, read_plan
from xgpu.transforms.planning.problem import kernel_functions, problem_of, with_contractions

__all__ = [
    "ConfigurePass",
    "Plan",
    "candidates",
    "configure",
    "is_configured",
    "kernel_functions",
    "problem_of",
    "read_plan",
    "with_contractions",
]
