"""Compiles the WMMA and XMX kernels of resnet50 and GPT-2, and reads the machine code.

Usage: check_matrices.py BUILD_FOLDER

Each kernel must have the matrix instruction, and none may spill. Needs Debian's clang-22,
rocm-device-libs and intel-opencl-icd.
"""

import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check import DEVICE_LIBRARIES, HERE, SKIPPED, resnet50, run

AMD_LIBRARIES = [
    "opencl",
    "ocml",
    "ockl",
    "oclc_daz_opt_off",
    "oclc_unsafe_math_off",
    "oclc_finite_only_off",
    "oclc_correctly_rounded_sqrt_on",
    "oclc_wavefrontsize64_off",
    "oclc_isa_version_1030",
    "oclc_abi_version_400",
]


def compiled_for_amd(kernel, target):
    """Whether it has the instruction, and whether it spills."""
    flags = ["-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", "-O3", "-S", "-o", "-"]
    # The device libraries are older than these cards, so the kernel gets those that it needs.
    libraries = ["-nogpulib", "-mcode-object-version=4"]
    for name in AMD_LIBRARIES:
        libraries += ["-Xclang", "-mlink-builtin-bitcode"]
        libraries += ["-Xclang", f"{DEVICE_LIBRARIES}/{name}.bc"]
    assembly = run("clang-22", *flags, f"-mcpu={target}", *libraries, kernel)
    scratch = re.findall(r"\.private_segment_fixed_size: (\d+)", assembly)
    return "v_wmma_f32_16x16x16" in assembly, max(map(int, scratch)) > 0


def compiled_for_intel(kernel, target):
    with tempfile.TemporaryDirectory() as folder:
        dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": folder}
        command = ["ocloc", "compile", "-file", kernel, "-device", target]
        command += ["-options", "-cl-intel-256-GRF-per-thread"]  # as the back end builds them
        log = run(*command, cwd=folder, env=os.environ | dump)
        assembly = "".join(path.read_text() for path in Path(folder).glob("*.asm"))
    return "dpas" in assembly, "spilled" in log


def faults_of(folder):
    target = folder.name
    compiled = compiled_for_amd if target.startswith("gfx") else compiled_for_intel
    if compiled(HERE / "spilling.cl", target) != (False, True):
        yield f"{target}: spilling.cl was misread"
    kernels = sorted(folder.glob("*.cl"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda kernel: compiled(kernel, target), kernels))
    print(f"{target}: {sum(spills for _, spills in outcomes)} of {len(kernels)} kernels spill")
    for kernel, (multiplies, spills) in zip(kernels, outcomes, strict=True):
        if spills or not multiplies:
            yield f"{target}: {kernel.name} {'spills' if spills else 'has no matrix instruction'}"


def main():
    if not (shutil.which("clang-22") and shutil.which("ocloc") and DEVICE_LIBRARIES):
        print("skipped: install clang-22, rocm-device-libs and intel-opencl-icd")
        return SKIPPED
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(Path(sys.argv[1]) / "dump_kernels", "--matrix-units", folder, resnet50(folder))
        faults = [fault for each in sorted(folder.glob("*/")) for fault in faults_of(each)]
    print("\n".join(faults) or "Every kernel has the instruction, and none spills.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
