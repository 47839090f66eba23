"""Compiles the benchmark nets' kernels with Mesa's own compiler, which is what an RX 580 gets.

Usage: check_mesa.py BUILD_FOLDER

No kernel may spill or keep arrays in memory. Needs bubblewrap, and downloads Debian 13's Mesa.
"""

import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check import HERE, SKIPPED, SMALL_NETS, large_nets, run


def needs_of(build, kernels):
    """The vector registers and the bytes of scratch memory of each kernel, by its name."""
    printed = run(HERE / "mesa.sh", build / "build_kernels", *kernels)
    needs = {}
    for part in re.split(r"^== ", printed, flags=re.MULTILINE)[1:]:
        figures = (re.findall(rf"^{x}: (\d+)", part, re.MULTILINE) for x in ("VGPRS", "Scratch"))
        needs[Path(part.partition("\n")[0]).stem] = tuple(max(map(int, x)) for x in figures)
    assert len(needs) == len(kernels)
    return needs


def main():
    if not shutil.which("bwrap"):
        print("skipped: install bubblewrap")
        return SKIPPED
    build = Path(sys.argv[1]).resolve()
    if needs_of(build, [HERE / "spilling.cl"])["spilling"][1] == 0:
        sys.exit("the spill in spilling.cl went unnoticed")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        nets = *SMALL_NETS, *large_nets("rx580", folder)
        print(run(HERE / "mesa.sh", build / "dump_kernels", folder, *nets).strip())
        kernels = sorted(set(folder.glob("*.cl")) - {folder / "large_matmul.cl"})
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(needs_of, [build] * 2, [kernels[::2], kernels[1::2]])
    needs = first | second
    faults = [f"{name} takes {size} bytes of scratch" for name, (_, size) in needs.items() if size]
    most = max(registers for registers, _ in needs.values())
    print(*faults, f"{len(faults)} of {len(needs)} kernels spill", sep="\n")
    print(f"The most registers of a kernel are {most}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
