"""The two ways in which code says why it cannot do something with an op."""

from xdsl.ir import Operation


class Unsupported(Exception):
    """Raised where no op is at hand. Whoever walks the ops adds the op's name and place."""


class Refusal(Exception):
    """Why code stays as it is. `cause` continues a sentence that starts with the op's name."""

    outcome = "not converted"

    def __init__(self, op: Operation, cause: str):
        super().__init__(f"{self.outcome}: '{op.name}' {cause}")
        self.op = op
