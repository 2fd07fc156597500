"""Compares xgpu's f16 matmul with Triton's: the machine code, and the time to compile it.

That needs no GPU. `gpu.py` times kernels where there is one.
"""

import argparse
import os
import sys
import tempfile
from itertools import product
from pathlib import Path

import kernels_tma
from kernels_assembly import KINDS, Profile, profile
from kernels_source import linear_source, matmul_source, tile_matmul_source
from kernels_tma_tilings import TMA_TILINGS
from kernels_triton import compile_matmul, tilings
from measuring import measure, print_heading, print_row, script

import xgpu

CHIPS = ("sm_80", "gfx942")
SIZE = 4096
ODD_SIZE = 4097
HOPPER_SIZE = 8192


def print_profile(chip: str, name: str, code: Profile, dynamic_shared_bytes: int) -> None:
    shared = f"{(code.static_shared_bytes + dynamic_shared_bytes) / 1024:.0f} KiB"
    mix = (code.mix[kind] for kind in KINDS)
    ratio = f"{code.instructions_per_matrix_instruction:.2f}"
    print_row(chip, name, code.registers, code.spilled_bytes, shared, *mix, ratio)
    for warning in code.warnings:
        print(f"{name}: {warning}", file=sys.stderr)


def print_columns(problem: str) -> None:
    print_heading(
        f"{problem}. From Matrix on, the main loop's instructions:",
        *("Chip", "Kernel", "Registers", "Spilled bytes", "Shared memory"),
        *(kind.capitalize() for kind in KINDS),
        "Per matrix instruction",
    )


def compare_code(quick: bool) -> None:
    print_columns(f"{SIZE}x{SIZE}x{SIZE}, f16 into f32")
    variants = {
        "xgpu": matmul_source(SIZE, SIZE, SIZE),
        "xgpu, tile kernel": tile_matmul_source(SIZE),
        "xgpu, bf16": matmul_source(SIZE, SIZE, SIZE, "bf16"),
        "xgpu, 4000 cubed": matmul_source(4000, 4000, 4000),
        f"xgpu, {ODD_SIZE} cubed": matmul_source(ODD_SIZE, ODD_SIZE, ODD_SIZE),
        "xgpu, dynamic sizes": matmul_source("?", "?", "?"),
        "xgpu, tile kernel, 128x128x32": tile_matmul_source(SIZE, (128, 128, 32)),
        "xgpu, tile kernel, 128x256x64": tile_matmul_source(SIZE, (128, 256, 64)),
        "xgpu, tile kernel, 4000 cubed": tile_matmul_source(4000),
        "xgpu, tile kernel, dynamic sizes": tile_matmul_source("?"),
    }
    for chip in CHIPS:
        for name, source in list(variants.items())[: 2 if quick else None]:
            kernel = xgpu.compile(source, chip)
            code, shared_bytes = profile(kernel.assembly, chip), kernel.dynamic_shared_bytes
            print_profile(chip, name, code, shared_bytes)
            if "a slower loop" in kernel.explanation:
                slower = code._replace(loop=code.slower_loop)
                print_profile(chip, f"{name} that are odd", slower, shared_bytes)
        peers = list(product((SIZE, ODD_SIZE), tilings(chip)))
        for size, tiling in peers[: 1 if quick else None]:
            peer = compile_matmul(chip, (size, size, size), tiling)
            code = profile(peer.asm.get("ptx") or peer.asm["amdgcn"], chip)
            name = f"Triton, {tiling}" if size == SIZE else f"Triton, {size} cubed, {tiling}"
            print_profile(chip, name, code, peer.metadata.shared)


def compare_on_hopper(quick: bool) -> None:
    """Where a kernel has a producer, the main loop is the consumers'."""
    size = HOPPER_SIZE
    print_columns(f"{size}x{size}x{size} in bf16, with TMA and wgmma")
    variants = {
        "xgpu": linear_source(size, size, size),
        "xgpu, B transposed": linear_source(size, size, size, is_transposed=True),
        "xgpu, 8000 cubed": linear_source(8000, 8000, 8000),
        "xgpu, into f32": matmul_source(size, size, size, "bf16"),
    }
    for name, source in list(variants.items())[: 1 if quick else None]:
        kernel = xgpu.compile(source, "sm_90")
        print_profile("sm_90", name, profile(kernel.assembly, "sm_90"), kernel.dynamic_shared_bytes)
    for tiling in TMA_TILINGS:
        # A persistent kernel without a producer has its epilogue inside the main loop.
        if tiling.kind == "specialised" or (tiling.kind == "plain" and tiling.m > 64 and not quick):
            peer = kernels_tma.compile_matmul(tiling)
            code = profile(peer.asm["ptx"], "sm_90")
            print_profile("sm_90", f"Triton, {tiling}", code, peer.metadata.shared)


def compare_compile_times(folder: str, repeats: int) -> None:
    print_heading(
        "CPU time of a cold compile, with the start of Python. xgpu stops at assembly; Triton also"
        " assembles it:",
        *("Chip", "xgpu", "Triton", "Ratio"),
    )
    file = Path(folder, "matmul.mlir")
    file.write_text(matmul_source(SIZE, SIZE, SIZE))
    peer = str(Path(__file__).with_name("kernels_triton.py"))
    for chip in CHIPS:
        commands = (
            [script("xgpu"), "compile", "--chip", chip, file],
            [sys.executable, peer, chip, str(SIZE)],
        )
        ours, theirs = (cost.seconds for cost in measure(commands, repeats))
        print_row(chip, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer kernels, and one timing each")
    parser.add_argument("--loop", metavar="CHIP", help="only print xgpu's main loop for this chip")
    parser.add_argument("--tiles", action="store_true", help="with --loop, that of the tile kernel")
    args = parser.parse_args()
    if args.loop:
        source = tile_matmul_source(SIZE) if args.tiles else matmul_source(SIZE, SIZE, SIZE)
        kernel = xgpu.compile(source, args.loop)
        print("\n".join(profile(kernel.assembly, args.loop).loop))
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TRITON_CACHE_DIR=folder, TRITON_ALWAYS_COMPILE="1")
        compare_code(args.quick)
        compare_on_hopper(args.quick)
        compare_compile_times(folder, repeats=1 if args.quick else 7)


if __name__ == "__main__":
    main()
