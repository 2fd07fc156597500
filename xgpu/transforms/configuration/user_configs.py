"""Applies the configuration that a user has written on an op."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from xgpu.dialects.iree.codegen import COMPILATION_INFO, TRANSLATION_INFO, CompilationInfoAttr
from xgpu.transforms.configuration.dispatch import (
    attribute_of,
    dispatch_functions,
    set_lowering_config,
)
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError


@dataclass(frozen=True)
class MaterializeUserConfigsPass(ModulePass):
    """Makes a `lowering_config` and a `translation_info` of an op's `compilation_info`.

    A function that has a `translation_info` is left alone. In any other, only one op may have a
    `compilation_info`.
    """

    name = "iree-codegen-materialize-user-configs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in dispatch_functions(op):
            if TRANSLATION_INFO not in function.attributes:
                _materialize(function)


def _materialize(function: FuncOp) -> None:
    configured = [
        (op, info)
        for op in function.body.walk()
        if (info := attribute_of(op, COMPILATION_INFO, CompilationInfoAttr))
    ]
    if not configured:
        return
    (op, info), *others = configured
    if others:
        raise LocatedError.at(
            others[0][0],
            "multiple ops within dispatch trying to set the translation info",
            [Diagnostic.at(op, "note", f"this op has a {COMPILATION_INFO} too")],
        )
    function.attributes[TRANSLATION_INFO] = info.translation_info
    set_lowering_config([op], info.lowering_config)
    del op.attributes[COMPILATION_INFO]
