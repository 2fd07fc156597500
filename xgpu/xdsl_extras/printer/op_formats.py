"""Where an op's own text differs from mlir-opt's although each tool reads both."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from xdsl.dialects import cf, scf
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.printer import Printer

from xgpu.xdsl_extras.definition.op_syntax import print_typed_values
from xgpu.xdsl_extras.printer.linalg_formats import print_reduce_or_map


def _print_switch(op: cf.SwitchOp, printer: Printer) -> None:
    def print_case(label: str, block: Block, operands: Sequence[SSAValue]) -> None:
        printer.print_string(f"\n{label}: ")
        printer.print_block_name(block)
        print_typed_values(printer, "", operands)

    printer.print_string(" ")
    printer.print_operand(op.flag)
    printer.print_string(f" : {op.flag.type}, [")
    values = () if op.case_values is None else op.case_values.get_values()
    operands = iter(op.case_operands)
    counts = op.case_operand_segments.get_values()
    with printer.indented():
        print_case("default", op.default_block, op.default_operands)
        for value, block, count in zip(values, op.case_blocks, counts, strict=False):
            printer.print_string(",")
            print_case(str(_unsigned(value, op.flag)), block, list(islice(operands, count)))
    printer.print_string("\n]" if values else "]")
    printer.print_op_attributes(op.attributes)


def _unsigned(value: int, flag: SSAValue) -> int:
    width = flag.type.bitwidth if isinstance(flag.type, IntegerType) else 64
    return value % 2**width


def _print_if(op: scf.IfOp, printer: Printer) -> None:
    printer.print_string(" ")
    printer.print_operand(op.cond)
    if op.results:
        with printer.delimited(" -> (", ")"):
            printer.print_list(op.result_types, printer.print_attribute)
    for keyword, region in [(" ", op.true_region), (" else ", op.false_region)]:
        if region.blocks:
            printer.print_string(keyword)
            printer.print_region(region, print_block_terminators=bool(op.results))
    printer.print_op_attributes(op.attributes)


def _print_index_switch(op: scf.IndexSwitchOp, printer: Printer) -> None:
    printer.print_string(" ")
    printer.print_operand(op.arg)
    printer.print_op_attributes(op.attributes)
    if op.results:
        printer.print_string(" -> ")
        printer.print_list(op.result_types, printer.print_attribute)
    printer.print_string(" ")
    for value, region in zip(op.cases.get_values(), op.case_regions, strict=True):
        printer.print_string(f"\ncase {value} ")
        printer.print_region(region)
    printer.print_string("\ndefault ")
    printer.print_region(op.default_region, print_block_terminators=bool(op.results))


FORMATS: dict[str, Callable[[Any, Printer], None]] = {
    "cf.switch": _print_switch,
    "linalg.map": print_reduce_or_map,
    "linalg.reduce": print_reduce_or_map,
    "scf.if": _print_if,
    "scf.index_switch": _print_index_switch,
}
"""Replacements for an op's own `print`."""

_AT_THE_START = r"^"
_UNLESS_ASYNC = r"^(?! async| \[)"
_AT_THE_END = r"$"
_IF_BARE = r"^$"
_BETWEEN_FLAGS = r"^[^{]* overflow<nsw,"

_EXTRA_SPACES = {
    name: re.compile(pattern)
    for name, pattern in {
        "amdgpu.dpp": r"^ \S+ \S+",
        "amdgpu.mfma": r"blgp =",
        "arith.addi": _BETWEEN_FLAGS,
        "arith.muli": _BETWEEN_FLAGS,
        "arith.shli": _BETWEEN_FLAGS,
        "arith.subi": _BETWEEN_FLAGS,
        "arith.trunci": _BETWEEN_FLAGS,
        "gpu.all_reduce": _AT_THE_START,
        "gpu.alloc": _UNLESS_ASYNC,
        "gpu.block_dim": _AT_THE_START,
        "gpu.block_id": _AT_THE_START,
        "gpu.cluster_block_id": _AT_THE_START,
        "gpu.cluster_dim": _AT_THE_START,
        "gpu.cluster_dim_blocks": _AT_THE_START,
        "gpu.cluster_id": _AT_THE_START,
        "gpu.dealloc": _UNLESS_ASYNC,
        "gpu.global_id": _AT_THE_START,
        "gpu.grid_dim": _AT_THE_START,
        "gpu.launch_func": rf"{_UNLESS_ASYNC}|threads in \([^)]*\)(?! :)",
        "gpu.memcpy": _UNLESS_ASYNC,
        "gpu.shuffle": _AT_THE_START,
        "gpu.subgroup_broadcast": r"^ \S+,",
        "gpu.subgroup_mma_elementwise": _AT_THE_START,
        "gpu.subgroup_reduce": _AT_THE_START,
        "gpu.thread_id": _AT_THE_START,
        "gpu.wait": _IF_BARE,
        "linalg.broadcast": _AT_THE_END,
        "linalg.transpose": _AT_THE_END,
        "llvm.extractvalue": _AT_THE_END,
        "llvm.insertvalue": _AT_THE_END,
        "memref.alloca_scope": _AT_THE_START,
        "nvgpu.rcp": r"rounding =",
        "nvvm.setmaxregister": _AT_THE_START,
        "scf.for": r"(?= : \w+ \{$)",
        "scf.reduce": _IF_BARE,
        "tensor.generate": r"^(?= \{)",
    }.items()
}
"""Where on an op's first line mlir-opt has one more space: after each match."""


def has_extra_spaces(op: Operation) -> bool:
    return op.name in _EXTRA_SPACES


def with_extra_spaces(op: Operation, line: str) -> str:
    """`line` is what follows the op's name, up to the first line break."""
    return _EXTRA_SPACES[op.name].sub(r"\g<0> ", line)


_AFFINE_ACCESSES = ("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")


def mlir_cannot_read(op: Operation, pieces: list[str], start: int) -> bool:
    """MLIR 22 writes subscripts such as `[%0#1, %0#0]`, but its parser stops at the second `%0`."""
    if op.name not in _AFFINE_ACCESSES:
        return False
    groups = re.findall(r"%[\w$.-]+#", "".join(pieces[start:]).partition("[")[2])
    return len(set(groups)) < len(groups)
