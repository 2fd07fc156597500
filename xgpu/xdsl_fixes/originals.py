"""The types of what the fixes wrap. Each takes its instance first."""

from collections.abc import Callable
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

Apply = Callable[[Any, Context, ModuleOp], None]
Rewrite = Callable[[Any, Operation, PatternRewriter], None]
