"""`xdsl-opt -t upstream`: IR as mlir-opt prints it."""

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from xgpu.xdsl_extras.printer import to_mlir


@dataclass(frozen=True)
class UpstreamTarget(Target):
    """Prints the module as mlir-opt does.

    Options:
    - `generic`: print every op in generic form.
    - `local-scope`: write attributes in place instead of as `#map` and other aliases.
    - `debuginfo`: print each op's and block argument's `loc(...)`.
    """

    name = "upstream"

    generic: bool = False
    local_scope: bool = False
    debuginfo: bool = False

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        text = to_mlir(
            module,
            generic=self.generic,
            use_aliases=not self.local_scope,
            debuginfo=self.debuginfo,
            ctx=ctx,
        )
        # mlir-opt ends the file with an empty line, except in local scope.
        output.write(text if self.local_scope else f"{text}\n")
