"""Compiles the kernels of resnet50 and GPT-2 with RADV, in float32 and in float16.

Usage: check_radv.py BUILD_FOLDER

No kernel may spill or keep arrays in memory. Needs bubblewrap, and downloads Debian 13's Mesa.
"""

import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check import HERE, SKIPPED, resnet50, run

# Whether each family has cooperative matrices. navi31 is gfx1100.
FAMILIES = {"polaris10": False, "navi31": True}


def spills_of(build, family, kernels):
    """By each kernel's name, its spilled vector registers plus its bytes of scratch memory."""
    printed = run(HERE / "mesa.sh", "--radv", family, build / "build_shaders", *kernels)
    spills = {}
    for part in re.split(r"^== ", printed, flags=re.MULTILINE)[1:]:
        figures = re.findall(r"^(?:Spilled VGPRs|Scratch size): (\d+)", part, re.MULTILINE)
        assert len(figures) == 2, part
        spills[Path(part.partition("\n")[0]).stem] = sum(map(int, figures))
    assert len(spills) == len(kernels)
    return spills


def faults_of(build, family, folder):
    if spills_of(build, family, [HERE / "spilling.comp"])["spilling"] == 0:
        yield f"{family}: the spill in spilling.comp went unnoticed"
    dump = [build / "dump_kernels", folder, resnet50(folder)]
    print(run(HERE / "mesa.sh", "--radv", family, *dump).strip())
    kernels = sorted(folder.glob("*.comp"))
    with_matrices = sum("multiply_matrices" in kernel.read_text() for kernel in kernels)
    if bool(with_matrices) != FAMILIES[family]:
        yield f"{family}: {with_matrices} kernels have cooperative matrices"
    with ThreadPoolExecutor(2) as pool:
        halves = pool.map(spills_of, [build] * 2, [family] * 2, [kernels[::2], kernels[1::2]])
    spilling = [name for half in halves for name, size in half.items() if size]
    print(f"{family}: {len(spilling)} of {len(kernels)} spill; {with_matrices} have matrices")
    yield from (f"{family}: {name} spills" for name in spilling)


def main():
    if not shutil.which("bwrap"):
        print("skipped: install bubblewrap")
        return SKIPPED
    faults = []
    for family in FAMILIES:
        with tempfile.TemporaryDirectory() as folder:
            faults += faults_of(Path(sys.argv[1]).resolve(), family, Path(folder))
    print("\n".join(faults) or "No kernel spills.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
