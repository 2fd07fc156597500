"""Pass pipelines, spelt as for xdsl-opt (`a{x=1},b`) or mlir-opt (`builtin.module(a,f.op(b))`)."""

from __future__ import annotations

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove, SymbolTable

from xgpu.tools.errors import CommandError, wants_traceback
from xgpu.tools.passes import build_pass, pass_failure
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.limits import MAX_NESTING
from xgpu.xdsl_extras.plugin_context import context
from xgpu.xdsl_extras.symbols import pass_scope, symbol_name
from xgpu.xdsl_extras.verification.verifier import verify

_NAME = re.compile(r"\s*([\w.-]+)\s*")
_OPTIONS = re.compile(r"""\{((?:"[^"]*"|'[^']*'|\{[^{}]*\}|[^{}"'])*)\}""")
_ROOT = re.compile(r"\s*(builtin\.module|any)\s*\(")


@dataclass(frozen=True)
class Nested:
    """Steps that run on each `anchor` op one level down, and on nothing else."""

    anchor: str
    """An op's name, or `any`."""
    steps: Sequence[ModulePass | Nested]

    def __str__(self) -> str:
        return f"{self.anchor}({','.join(map(str, self.steps))})"

    def apply(self, ctx: Context, op: Operation) -> None:
        for block in [block for region in op.regions for block in region.blocks]:
            runs = [list(ops) for anchored, ops in groupby(block.ops, self._matches) if anchored]
            if runs and op.has_trait(SymbolTable, value_if_unregistered=False):
                # Their order means nothing, and a pass may study the whole table on each run.
                runs = [list(chain.from_iterable(runs))]
            for anchors in runs:
                self._apply_to(ctx, anchors)

    def _matches(self, op: Operation) -> bool:
        if self.anchor == "any":
            return op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
        return op.name == self.anchor

    def _apply_to(self, ctx: Context, anchors: list[Operation]) -> None:
        with _in_own_module(anchors) as scope:
            for step in self.steps:
                if isinstance(step, Nested) or self.anchor == ModuleOp.name:
                    for anchor in list(scope.ops):
                        _run(step, ctx, anchor)
                else:
                    _run(step, ctx, scope)


@dataclass(frozen=True)
class Pipeline:
    steps: Sequence[ModulePass | Nested]

    def apply(self, ctx: Context, module: ModuleOp) -> None:
        """Raises `LocatedError` where a step fails or leaves invalid IR."""
        for step in self.steps:
            _run(step, ctx, module)
            verify(module)


def parse_pipeline(text: str, *, preset: Mapping[str, str] | None = None) -> Pipeline:
    """Raises `CommandError`. `preset` gives options by pass name, which `text` overrides."""
    steps = _PipelineParser(text, preset or {}).parse()
    if _ROOT.match(text) and len(steps) == 1 and isinstance(steps[0], Nested):
        return Pipeline(steps[0].steps)
    return Pipeline(steps)


@dataclass
class _PipelineParser:
    text: str
    preset: Mapping[str, str]
    position: int = 0
    depth: int = 0

    def parse(self) -> list[ModulePass | Nested]:
        steps = self._steps() if self.text.strip() else []
        if self.text[self.position :].strip():
            raise self._expected("','")
        return steps

    def _steps(self) -> list[ModulePass | Nested]:
        steps = [self._step()]
        while self._accept(","):
            steps.append(self._step())
        return steps

    def _step(self) -> ModulePass | Nested:
        if (name := self._match(_NAME)) is None:
            raise self._expected("the name of a pass")
        if self._accept("("):
            return self._nested(name)
        options = self._match(_OPTIONS) or ""
        if self.text.startswith("{", self.position):
            raise self._expected("options that end in '}'")
        return build_pass(name, f"{self.preset.get(name, '')} {options}")

    def _nested(self, anchor: str) -> Nested:
        if anchor != "any" and context().get_optional_op(anchor) is None:
            raise CommandError(f"cannot nest passes under '{anchor}': no such op")
        if self._accept(")"):
            return Nested(anchor, [])
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise CommandError(f"the pipeline's nesting is deeper than the limit of {MAX_NESTING}")
        steps = self._steps()
        self.depth -= 1
        if not self._accept(")"):
            raise self._expected("',' or ')'")
        return Nested(anchor, steps)

    def _match(self, pattern: re.Pattern[str]) -> str | None:
        if (match := pattern.match(self.text, self.position)) is None:
            return None
        self.position = match.end()
        return match[1]

    def _accept(self, mark: str) -> bool:
        return self._match(re.compile(rf"\s*({re.escape(mark)})")) is not None

    def _expected(self, what: str) -> CommandError:
        rest = self.text[self.position :].strip()
        where = f"at '{rest}'" if rest else "at its end"
        return CommandError(f"malformed pass pipeline: expected {what} {where}")


@contextmanager
def _in_own_module(anchors: list[Operation]) -> Generator[ModuleOp]:
    """xDSL's passes take a module, so one is put around the ops of a block for a while.

    It stands where the first stood, so that a pass still sees the ops that enclose them.
    """
    scope, block = pass_scope(), anchors[0].parent
    assert block is not None
    Rewriter.insert_op(scope, InsertPoint.before(anchors[0]))
    places: dict[object, InsertPoint] = {}  # By name, since a pass may replace an op.
    for op in reversed(anchors):
        places[symbol_name(op) or op] = InsertPoint(block, op.next_op)
        op.detach()
    scope.body.block.add_ops(anchors)
    try:
        yield scope
    finally:
        place = InsertPoint.before(scope)
        for op in list(scope.ops):
            place = places.get(symbol_name(op) or op, place)  # A new op follows the one before it.
            op.detach()
            Rewriter.insert_op(op, place)
        Rewriter.erase_op(scope)


def _run(step: ModulePass | Nested, ctx: Context, op: Operation) -> None:
    if isinstance(step, Nested):
        step.apply(ctx, op)
    elif isinstance(op, ModuleOp):
        try:
            step.apply(ctx, op)
        except LocatedError:
            raise
        except Exception as error:
            if wants_traceback():
                raise
            raise pass_failure(step, error) from error
