"""Compiles for Windows, without making code, each source file that the Windows build leaves out.

Usage: compile_for_windows.py NATIVE_BUILD WINDOWS_BUILD

The libraries that those files need are not at hand for Windows, but this machine's copies of their
headers serve any system.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# These tests imitate Linux's OpenCL drivers, and the bindings would need Python for Windows.
LINUX_ONLY = (ROOT / "tests/drivers", ROOT / "python")
# Only these are lent, so that a POSIX header stays missing.
LIBRARY_HEADERS = (
    *("jconfig.h", "jmorecfg.h", "jerror.h", "jpeglib.h"),
    *("tiff.h", "tiffconf.h", "tiffio.h", "tiffvers.h"),
    *("png.h", "pngconf.h", "pnglibconf.h", "zconf.h", "zlib.h"),
    *("archive.h", "archive_entry.h"),
)
LIBRARY_FOLDERS = (
    *("CL", "CLI", "absl", "curl", "fmt", "google", "gtest"),
    *("leveldb", "libexif", "nlohmann", "webp"),
)
FLAGS_WITH_A_VALUE = ("-isystem", "-include")
PORTABLE_FLAGS = ("-I", "-D", "-std=", "-W")
# They make a header declare its functions as those of a DLL.
SHARED_LIBRARY_FLAGS = ("-DFMT_SHARED", "-DPROTOBUF_USE_DLLS")


def sources_in(file: Path) -> list[Path]:
    """Each is compiled alone, which also shows that it includes all that it needs."""
    if file.parent.name != "Unity":
        return [file]
    return list(map(Path, re.findall(r'#include "(.*)"', file.read_text())))


def commands_of(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {
        source: shlex.split(entry["command"])
        for entry in entries
        for source in sources_in(Path(entry["file"]))
    }


def lend_headers(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in LIBRARY_HEADERS + LIBRARY_FOLDERS:
        (folder / name).unlink(missing_ok=True)
        places = [Path("/usr/include") / name, Path("/usr/include/x86_64-linux-gnu") / name]
        (folder / name).symlink_to(next(filter(Path.exists, places), places[0]))
    for place in Path("/usr/include"), Path("/usr/include/x86_64-linux-gnu"):
        if (place / "openssl").exists():  # Debian divides its headers between the two.
            shutil.copytree(place / "openssl", folder / "openssl", dirs_exist_ok=True)
    # HDF5's headers were configured for glibc, and ask for this one without needing it.
    (folder / "features.h").touch()


def portable_flags(command: list[str]) -> list[str]:
    flags = []
    for previous, word in pairwise(command):
        if previous in FLAGS_WITH_A_VALUE:
            flags += [previous, word]
        elif word.startswith(PORTABLE_FLAGS) and word not in SHARED_LIBRARY_FLAGS:
            flags.append(word)
    return flags


def succeeds(command: list[str]) -> bool:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    print(result.stderr, end="", flush=True)
    return result.returncode == 0


def main(native_build: Path, windows_build: Path) -> int:
    built = commands_of(windows_build)
    headers = windows_build / "lent"
    lend_headers(headers)
    compiler = ["ccache"] if shutil.which("ccache") else []
    compiler += [next(iter(built.values()))[0], "-fsyntax-only", "-Werror", f"-isystem{headers}"]
    commands = {
        source: [*compiler, *portable_flags(command), str(source)]
        for source, command in commands_of(native_build).items()
        if source not in built
        and source.is_relative_to(ROOT)
        and not any(map(source.is_relative_to, LINUX_ONLY))
    }
    jobs = int(os.getenv("CMAKE_BUILD_PARALLEL_LEVEL", "0")) or os.cpu_count()
    with ThreadPoolExecutor(jobs) as pool:
        verdicts = list(pool.map(succeeds, commands.values()))
    print(f"{sum(verdicts)} of {len(verdicts)} files compile for Windows")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))
