#!/usr/bin/env python3
"""Compiles the benchmark nets' kernels for cards that are not here, and reads the machine code.

Usage: check.py BUILD_FOLDER

No kernel may spill, and on gfx803 the large matmul's inner loop must be mostly multiply-adds.
Needs Debian's clang-15, rocm-device-libs and intel-opencl-icd.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
NETS = sorted((HERE.parents[1] / "bench/nets").glob("*.prototxt"))
TARGETS = {"rx580": "gfx803", "d500": "gfx600", "hd530": "skl"}
LEAST_MULTIPLY_ADDS = 0.70
SKIPPED = 77
DEVICE_LIBRARIES = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), None)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{result.stderr}error: {' '.join(map(str, command))} failed")
    return result.stdout + result.stderr


def amd_assembly(kernel, target):
    flags = ["-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", "-O3", "-S", "-o", "-"]
    libraries = f"--rocm-device-lib-path={DEVICE_LIBRARIES}"
    return run("clang-15", *flags, f"-mcpu={target}", libraries, kernel)


def spills(kernel, target):
    if target == "skl":
        with tempfile.TemporaryDirectory() as folder:
            return "spilled" in run(
                "ocloc", "compile", "-file", kernel, "-device", target, cwd=folder
            )
    sizes = re.findall(r"^; ScratchSize: (\d+)", amd_assembly(kernel, target), re.MULTILINE)
    return max(map(int, sizes)) > 0


def multiply_add_share(assembly):
    """Among the vector, local-memory and load instructions of the loop with most multiply-adds."""
    loops: dict[str, list[str]] = {}
    for block in re.split(r"^(?=\.LBB|; %bb\.)", assembly, flags=re.MULTILINE):
        header = re.match(r"\.L(BB\w+):.*Loop Header|.*in Loop: Header=(\w+)", block)
        if header:
            found = re.findall(r"^\s+((?:v|ds|flat|buffer|global)_\w+)", block, re.MULTILINE)
            loops.setdefault(header[1] or header[2], []).extend(found)
    count, length = max(
        (sum(bool(re.match(r"v_(mac|mad|fma|fmac)_f32", name)) for name in loop), len(loop))
        for loop in loops.values()
    )
    return count / length


def dump_kernels(build, profile, folder):
    environment = os.environ | {
        "OCL_ICD_VENDORS": str(build / "tests/drivers/vendors"),
        "FAKE_OPENCL": profile,
        "ANYGPU_CACHE_DIR": str(folder / "cache"),
    }
    return run(build / "dump_kernels", folder, *NETS, env=environment).strip()


def faults_of(build, profile, target, folder):
    if not spills(HERE / "spilling.cl", target):
        yield f"{target}: the spill in spilling.cl went unnoticed"
    device = dump_kernels(build, profile, folder)
    kernels = sorted(folder.glob("*.cl"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda kernel: spills(kernel, target), kernels))
    print(f"{target}: {sum(verdicts)} of {len(kernels)} kernels spill; {device}", flush=True)
    for kernel, spilled in zip(kernels, verdicts, strict=True):
        if spilled:
            yield f"{target}: {kernel.name} spills"
    if target == "gfx803":
        share = multiply_add_share(amd_assembly(folder / "large_matmul.cl", target))
        print(f"{target}: {share:.0%} of the large matmul's inner loop are multiply-adds")
        if share < LEAST_MULTIPLY_ADDS:
            yield f"{target}: fewer than {LEAST_MULTIPLY_ADDS:.0%} multiply-adds"


def main():
    if not (shutil.which("clang-15") and shutil.which("ocloc") and DEVICE_LIBRARIES):
        print("skipped: install clang-15, rocm-device-libs and intel-opencl-icd")
        return SKIPPED
    faults = []
    for profile, target in TARGETS.items():
        with tempfile.TemporaryDirectory() as folder:
            faults += faults_of(Path(sys.argv[1]).resolve(), profile, target, Path(folder))
    print("\n".join(faults) or "No kernel spills.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
