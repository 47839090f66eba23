#!/usr/bin/env python3
"""Compiles the benchmark nets' kernels for cards that are not here, and reads the machine code.

Usage: check.py BUILD_FOLDER

No kernel may spill. On gfx803 the inner loops of the large matmul and of the large nets' direct
convolutions must be mostly multiply-adds. The nets must also fit each card's memory.
Needs Debian's clang-15, rocm-device-libs and intel-opencl-icd.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
BENCH = HERE.parents[1] / "bench"
SMALL_NETS = sorted((BENCH / "nets").glob("*.prototxt"))
TARGETS = {"rx580": "gfx803", "d500": "gfx600", "hd530": "skl"}
LARGE_NETS = {
    "rx580": {"resnet18": 64, "resnet50": 64, "mobilenet_v2": 64},
    "d500": {"resnet50": 16},
    "hd530": {"resnet18": 8},
}
CONVOLUTIONS = ("convolution", "input_gradient", "filter_gradient")
LEAST_IN_MATMUL = 0.70
LEAST_IN_CONVOLUTIONS = 0.65
SKIPPED = 77
DEVICE_LIBRARIES = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), None)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{result.stderr}error: {' '.join(map(str, command))} failed")
    return result.stdout + result.stderr


@functools.cache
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
    """Among the vector, local-memory and load instructions of the loop with most multiply-adds.

    None if the depth is so short that there is no loop.
    """
    loops: dict[str, list[str]] = {}
    for block in re.split(r"^(?=\.LBB|; %bb\.)", assembly, flags=re.MULTILINE):
        header = re.match(r"\.L(BB\w+):.*Loop Header|.*in Loop: Header=(\w+)", block)
        if header:
            found = re.findall(r"^\s+((?:v|ds|flat|buffer|global)_\w+)", block, re.MULTILINE)
            loops.setdefault(header[1] or header[2], []).extend(found)
    if not loops:
        return None
    count, length = max(
        (sum(bool(re.match(r"v_(mac|mad|fma|fmac)_f32", name)) for name in loop), len(loop))
        for loop in loops.values()
    )
    return count / length


def dump_kernels(build, profile, folder, nets):
    folder.mkdir()
    environment = os.environ | {
        "OCL_ICD_VENDORS": str(build / "tests/drivers/vendors"),
        "FAKE_OPENCL": profile,
        "ANYGPU_CACHE_DIR": str(folder / "cache"),
    }
    return run(build / "dump_kernels", folder, *nets, env=environment).strip()


def large_nets(profile, folder):
    for net, batch in LARGE_NETS[profile].items():
        path = folder / f"{net}.prototxt"
        run(sys.executable, "-B", BENCH / "nets.py", net, "--batch", str(batch), "-o", path)
        yield path


def resnet50(folder):
    path = folder / "resnet50.prototxt"
    run(sys.executable, "-B", BENCH / "nets.py", "resnet50", "-o", path)
    return path


def thin_loops(kernels, what, least):
    shares = {kernel.name: multiply_add_share(amd_assembly(kernel, "gfx803")) for kernel in kernels}
    shares = {name: share for name, share in shares.items() if share is not None}
    print(
        f"gfx803: {min(shares.values()):.0%} to {max(shares.values()):.0%} multiply-adds in "
        f"{len(shares)} inner loop(s) of {what}"
    )
    for name, share in shares.items():
        if share < least:
            yield f"gfx803: {name} has {share:.0%} multiply-adds, not {least:.0%}"


def faults_of(build, profile, target, folder):
    if not spills(HERE / "spilling.cl", target):
        yield f"{target}: the spill in spilling.cl went unnoticed"
    small, large = folder / "small", folder / "large"
    device = dump_kernels(build, profile, small, SMALL_NETS)
    dump_kernels(build, profile, large, large_nets(profile, folder))
    of_large_nets = [kernel for kernel in large.glob("*.cl") if not (small / kernel.name).exists()]
    kernels = sorted([*small.glob("*.cl"), *of_large_nets])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda kernel: spills(kernel, target), kernels))
    print(f"{target}: {sum(outcomes)} of {len(kernels)} kernels spill; {device}", flush=True)
    for kernel, spilled in zip(kernels, outcomes, strict=True):
        if spilled:
            yield f"{target}: {kernel.name} spills"
    if target == "gfx803":
        yield from thin_loops([small / "large_matmul.cl"], "the large matmul", LEAST_IN_MATMUL)
        convolutions = [kernel for kernel in of_large_nets if kernel.name.startswith(CONVOLUTIONS)]
        yield from thin_loops(convolutions, "convolutions", LEAST_IN_CONVOLUTIONS)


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
