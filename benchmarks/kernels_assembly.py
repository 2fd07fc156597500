"""Reads registers, spills and the main loop out of SASS and AMDGCN."""

import re
import subprocess
import sysconfig
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# NVIDIA's wheels keep their programs inside site-packages.
NVIDIA_TOOLS = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")

KINDS = {
    "matrix": r"[HIDQ]G?MMA|UTC\w*MMA|v_mfma|v_wmma",
    "shared": r"LDS|STS|ds_",
    "global": r"LDG(?!DEPBAR)|STG|UTMA(LDG|STG)|global_|buffer_",
    "wait": r"BAR|DEPBAR|SYNCS|WARPGROUP|LDGDEPBAR|WARPSYNC|NOP|s_barrier|s_waitcnt|s_nop",
    "other": r"",
}
_LABEL = re.compile(r"\.L\w+")
_NEVER_FALLS_THROUGH = re.compile(r"BRA `|EXIT|s_branch|s_endpgm")


class Profile(NamedTuple):
    registers: int
    spilled_bytes: int
    static_shared_bytes: int
    loop: Sequence[str] = ()
    slower_loop: Sequence[str] = ()
    """The next one that multiplies, if there is one."""
    sass: str = ""
    warnings: Sequence[str] = ()
    """Those of ptxas, and its notes that wgmma or `setmaxnreg` will not work as written."""
    length: int = 0
    """The instructions in all of it, but for padding."""

    @property
    def mix(self) -> Counter[str]:
        return Counter(map(_kind, self.loop))

    @property
    def instructions_per_matrix_instruction(self) -> float:
        """Two 16x16x16 MFMAs do the work of one 32x32x8, and count as one."""
        halves = sum(bool(re.match(r"v_mfma_\w+_16x16x", line)) for line in self.loop)
        return len(self.loop) / (self.mix["matrix"] - halves / 2) if self.loop else float("nan")


def profile(assembly: str, chip: str) -> Profile:
    return _profile_ptx(assembly) if chip.startswith("sm_") else _profile_amdgcn(assembly)


def _profile_ptx(ptx: str) -> Profile:
    target = re.findall(r"^\.target (\w+)", ptx, re.M)[0]
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx)
        report = _run("ptxas", "-v", f"-arch={target}", source, "-o", cubin).stderr
        sass = _run("nvdisasm", "--print-code", cubin).stdout
    found = re.findall(r"^(\.L\w+:)|^\s+/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;", sass, re.M)
    return Profile(
        _number(r"Used (\d+) registers", report),
        _number(r"(\d+) bytes spill stores", report),
        sum(map(int, re.findall(r"(\d+) bytes smem", report))),
        *matrix_loops(label or instruction for label, instruction in found)[:2],
        sass=sass,
        warnings=re.findall(r"^.*(?:warning|Performance Loss|\(C75\d\d\)).*", report, re.M),
        length=sum(instruction not in ("", "NOP") for _, instruction in found),
    )


def _profile_amdgcn(assembly: str) -> Profile:
    found = re.findall(r"^(\.LBB\w+:)|^\t([a-z][^;\n]*)", assembly, re.M)
    return Profile(
        _number(r"\.vgpr_count:\s+(\d+)", assembly),
        4 * sum(_number(rf"\.{kind}gpr_spill_count:\s+(\d+)", assembly) for kind in "sv"),
        _number(r"\.group_segment_fixed_size:\s+(\d+)", assembly),
        *matrix_loops(label or instruction.strip() for label, instruction in found)[:2],
        length=sum(not label for label, _ in found),
    )


def matrix_loops(lines: Iterable[str]) -> list[list[str]]:
    """Every instruction on a cycle through each innermost loop that multiplies, the main one first.

    That has the most matrix instructions. Of two such loops it is the shorter.
    """
    code: list[str] = []
    labels: dict[str, int] = {}
    for line in lines:
        if line.endswith(":"):
            labels[line[:-1]] = len(code)
        else:
            code.append(line)
    successors: dict[int, list[int]] = defaultdict(list)
    predecessors: dict[int, list[int]] = defaultdict(list)
    for index, line in enumerate(code):
        targets = [labels[label] for label in _LABEL.findall(line) if label in labels]
        for target in targets + ([] if _NEVER_FALLS_THROUGH.match(line) else [index + 1]):
            successors[index].append(target)
            predecessors[target].append(index)
    products = {index for index, line in enumerate(code) if _kind(line) == "matrix"}

    def innermost(part: set[int]) -> Iterator[set[int]]:
        """Without the places at which a loop is entered, only the loops inside it are left."""
        pending = products & part
        while pending:
            start = pending.pop()
            if cycle := _reached(start, successors, part) & _reached(start, predecessors, part):
                pending -= cycle
                entries = {n for n in cycle if n == 0 or not cycle.issuperset(predecessors[n])}
                yield from list(innermost(cycle - (entries or cycle))) or [cycle]

    loops = sorted(innermost(set(range(len(code)))), key=lambda x: (-len(x & products), len(x)))
    return [[code[index] for index in sorted(loop)] for loop in loops]


def _reached(start: int, edges: Mapping[int, list[int]], part: set[int]) -> set[int]:
    seen: set[int] = set()
    pending = list(edges[start])
    while pending:
        if (index := pending.pop()) not in seen and index in part:
            seen.add(index)
            pending += edges[index]
    return seen


def _kind(instruction: str) -> str:
    opcode = re.sub(r"^@\S+\s+", "", instruction)
    return next(kind for kind, pattern in KINDS.items() if re.match(pattern, opcode))


def _number(pattern: str, text: str) -> int:
    return int(re.findall(pattern, text)[0])


def _run(tool: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [NVIDIA_TOOLS / tool, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True)
