"""Runs clang-tidy on each source file that it has not yet passed in its present form.

Usage: tidy.py CLANG_TIDY BUILD_FOLDER CACHE_FOLDER, after a build.

In a unity build it takes each folder's sources together, as the compiler does.
A pass is remembered under a hash of the tool, its settings, the compile command and the content of
every file that the source includes. Other checkouts share it.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def recorded_inputs(build: Path) -> dict[str, list[Path]]:
    """For each object file, the files that the compiler read to make it."""
    inputs = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").strip().split("\n\n"):
        heading, *files = record.splitlines()
        inputs[heading.partition(": #deps")[0]] = [build / file.strip() for file in files]
    return inputs


def fingerprints(tool: str, build: Path) -> dict[Path, str]:
    """For each source, a hash of everything that the result of clang-tidy depends on."""
    setup = [output_of(tool, "--version"), content_hash(ROOT / ".clang-tidy")]
    inputs = recorded_inputs(build)
    hashes = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        is_unity = source.parent.name == "Unity"
        if not source.is_relative_to(ROOT) or (source.is_relative_to(build) and not is_unity):
            continue
        words = shlex.split(entry["command"])
        object_file = words[words.index("-o") + 1]
        if object_file not in inputs:
            sys.exit(f"error: {source} has not been compiled; scripts/lint builds it first")
        # A unity file only lists its sources, by paths that differ between checkouts.
        files = [file for file in inputs[object_file] if file.parent.name != "Unity"]
        contents = sorted(map(content_hash, files))
        command = [word.replace(str(ROOT), "") for word in words if word != "-Werror"]
        hashes[source] = hashlib.sha256("\n".join(setup + command + contents).encode()).hexdigest()
    return hashes


def passes(tool: str, build: Path, source: Path, stamp: Path) -> bool:
    # Compiler warnings are left to the build, whose compiler may not be clang.
    command = [tool, "--quiet", f"-p={build}", "--extra-arg=-w", str(source)]
    if source.parent.name == "Unity":
        command.append("--checks=-bugprone-suspicious-include")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(tool: str, build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    stamps = {source: cache / name for source, name in fingerprints(tool, build).items()}
    todo = [source for source, stamp in stamps.items() if not stamp.exists()]
    print(
        f"Checking {len(todo)} of {len(stamps)} files; the others have passed before",
        flush=True,
    )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda source: passes(tool, build, source, stamps[source]), todo))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3])))
