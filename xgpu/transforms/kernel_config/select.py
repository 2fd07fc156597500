"""Finds each function's root op, and gives it the first configuration that a strategy offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg.ops import FillOp, GenericOp
from xdsl.ir import Operation

from xgpu.dialects.iree.codegen import (
    LOWERING_CONFIG,
    TRANSLATION_INFO,
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.iree.gpu import MMAScheduleAttr
from xgpu.dialects.iree.hal import ExecutableExportOp, ExecutableVariantOp
from xgpu.dialects.linalg import StructuredView
from xgpu.hardware.schedule import Declined
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.configuration.dispatch import (
    attribute_of,
    compute_ops,
    dispatch_functions,
    set_lowering_config,
)
from xgpu.transforms.configuration.target import Target, chip_target, declared_target
from xgpu.transforms.kernel_config.options import SelectionOptions
from xgpu.transforms.kernel_config.strategies import STRATEGIES, Strategy
from xgpu.transforms.kernel_config.strategies.default import default_configuration
from xgpu.transforms.kernel_config.verification import configuration_fault
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, report
from xgpu.xdsl_extras.symbols import lookup_symbol


@dataclass(frozen=True)
class SelectLoweringStrategyPass(SelectionOptions):
    """Puts a `translation_info` on each function and a `lowering_config` on its linalg ops.

    A configuration that is already there is kept, and checked.

    Options:
    - `chip`: the chip, such as `gfx942`, for functions without a `hal.executable.target`.
    - `remarks`: say what was chosen, and why each earlier strategy declined.
    - `use-vector-distribution`: consider AMD's matrix instructions. Unlike in IREE, it is on.
    - `matmul-c-matrix-threshold`: the largest M*N that gets the schedule for small matmuls.
    - `use-wmma`, `use-mma-sync`: force that tensor-core pipeline. The first wins over the second.
    - `enable-transform-dialect-jit`: accepted for IREE's command lines, and without effect.
    """

    name = "iree-llvmgpu-select-lowering-strategy"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        fallback = None if self.chip is None else chip_target(chip_option(op, self.chip))
        for function in dispatch_functions(op):
            ops = compute_ops(function)
            if translation := attribute_of(function, TRANSLATION_INFO, TranslationInfoAttr):
                self._remark(function, f"kept {translation.pipeline.data}, which was given")
                if translation.is_of_april_2024:
                    _spread_and_verify(ops, translation)
            else:
                function.attributes[TRANSLATION_INFO] = self._configure(function, ops, fallback)

    def _configure(
        self, function: FuncOp, ops: Sequence[Operation], fallback: Target | None
    ) -> TranslationInfoAttr:
        if _runs_on_one_workgroup(function):
            self._remark(function, f"chose {Pipeline.BASE_LOWERING}: it runs on one workgroup")
            return TranslationInfoAttr(Pipeline.BASE_LOWERING, (1, 1, 1))
        if not ops:
            self._remark(function, f"chose {Pipeline.NONE}: there is no op to tile")
            return TranslationInfoAttr(Pipeline.NONE)
        declared = declared_target(function)
        if declared is None and fallback is None:
            self._remark(function, "the function has no target; name one with chip=")
        root = _root(ops, is_plain_function=declared is None and fallback is not None)
        chosen = self._choose(root, ops, declared or fallback or Target())
        self._remark(root, f"chose {_summary(chosen)}")
        set_lowering_config(ops, chosen.lowering_config)
        return chosen.translation_info

    def _choose(
        self, root: Operation, ops: Sequence[Operation], target: Target
    ) -> CompilationInfoAttr:
        for name, strategy in STRATEGIES.items():
            outcome = self._attempt(strategy, root, ops, target)
            if not isinstance(outcome, Declined):
                return outcome
            self._remark(root, f"{name} declined: {outcome.reason}")
        return default_configuration(root, target)

    def _attempt(
        self, strategy: Strategy, root: Operation, ops: Sequence[Operation], target: Target
    ) -> CompilationInfoAttr | Declined:
        view = StructuredView.of(root)
        if view is None:
            return Declined("the op is not a linalg op")
        if 0 in view.extents:
            return Declined("a dimension is empty")
        outcome = strategy(view, target, self)
        if isinstance(outcome, Declined):
            return outcome
        # Every op gets the root's configuration, so it has to be a legal one for each.
        config = cast(LoweringConfigAttr, outcome.lowering_config)
        for op in ops:
            if fault := configuration_fault(op, config, outcome.translation_info):
                return Declined(fault if op is root else f"on another {op.name}: {fault}")
        return outcome

    def _remark(self, op: Operation, message: str) -> None:
        if self.remarks:
            report(Diagnostic.at(op, "remark", message))


def _spread_and_verify(ops: Sequence[Operation], translation: TranslationInfoAttr) -> None:
    configs = (attribute_of(op, LOWERING_CONFIG, LoweringConfigAttr) for op in ops)
    if (config := next(filter(None, configs), None)) is None:
        return
    for op in ops:
        if fault := configuration_fault(op, config, translation):
            raise LocatedError.at(op, fault)
    set_lowering_config(ops, config)


def _runs_on_one_workgroup(function: FuncOp) -> bool:
    """Whether the function's entry point returns a constant workgroup count of 1 x 1 x 1."""
    module = function.parent_op()
    variant = module and module.parent_op()
    if not isinstance(variant, ExecutableVariantOp):
        return False
    export = lookup_symbol(variant, function.sym_name.data)
    if not isinstance(export, ExecutableExportOp) or len(export.body.blocks) != 1:
        return False
    returned = export.body.block.last_op
    return returned is not None and all(integer_constant(count) == 1 for count in returned.operands)


def _root(ops: Sequence[Operation], is_plain_function: bool) -> Operation:
    """The last op that is more than a fill or an elementwise generic, or else the last of all.

    IREE has by now made generics of the named elementwise ops. A plain function still has them.
    """

    def is_elementwise(op: Operation) -> bool:
        view = StructuredView.of(op)
        is_parallel = view is not None and len(view.parallel_loops) == len(view.iterators)
        return is_parallel and (is_plain_function or isinstance(op, FillOp | GenericOp))

    return next((op for op in reversed(ops) if not is_elementwise(op)), ops[-1])


def _summary(chosen: CompilationInfoAttr) -> str:
    translation = chosen.translation_info
    tiles = [list(level) for level in chosen.lowering_config.tile_sizes]
    summary = (
        f"{translation.pipeline.data}: tile sizes {tiles}, "
        f"workgroup size {list(translation.workgroup_shape or ())}"
    )
    schedule = translation.configuration.data.get("mma_schedule")
    if isinstance(schedule, MMAScheduleAttr):
        return f"{summary}, on {schedule.intrinsic.intrinsic}"
    return summary
