"""A program that optimizes and compiles LLVM IR from standard input to standard output.

Usage: TRIPLE CHIP FEATURES assembly|object LLVM-OPTIONS FOLDER..., where the folders hold the
packages. It imports nothing of xgpu, so that it starts quickly.
"""

import os
import re
import sys


def main(triple: str, chip: str, features: str, kind: str, options: str, *folders: str) -> None:
    sys.path += folders
    import llvmlite.binding as llvm

    for option in options.split():
        llvm.set_option("xgpu", option)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    machine = target.create_target_machine(chip, features, opt=3, reloc="pic", codemodel="default")
    # The layout decides alignments while the text is read. Of two, the later one holds.
    layout = f'target datalayout = "{machine.target_data}"\n'
    module = llvm.parse_assembly(layout + sys.stdin.read())
    module.data_layout = str(machine.target_data)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    if chip.startswith("gfx11") and "@llvm.trap" in (text := str(module)):
        # After a trap that ends its block, LLVM 22 leaves the later blocks half compiled. The
        # optimizer would remove what follows a trap, so this cannot be done sooner.
        padded = r"\g<0>\n  call void @llvm.amdgcn.s.nop(i16 0)"
        module = llvm.parse_assembly(re.sub(r"call void @llvm\.trap\(\).*", padded, text))
    is_object = kind == "object"
    sys.stdout.buffer.write(
        machine.emit_object(module) if is_object else machine.emit_assembly(module).encode()
    )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except RuntimeError as error:
        sys.exit(str(error))
    # Taking LLVM and Python down in order would be a tenth of the run.
    sys.stdout.buffer.flush()
    os._exit(0)
