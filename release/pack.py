"""Packs a finished cross build as a wheel, and for Windows and macOS the program alone too."""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core.build import prepare_metadata_for_build_wheel

ROOT = Path(__file__).resolve().parents[1]
PYTHON_TAGS = {"3.11": "cp311-cp311", "3.12": "cp312-abi3"}


def copy_matching(source: Path, pattern: str, target: Path) -> None:
    for file in source.rglob(pattern):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def write_metadata(folder: Path, tag: str, licenses: Path) -> Path:
    with contextlib.chdir(ROOT):
        info: Path = folder / prepare_metadata_for_build_wheel(str(folder))
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: anygpu\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    shutil.copytree(licenses, info / "licenses/libraries")
    shutil.copyfile(ROOT / "LICENSE", info / "licenses/LICENSE")
    return info


def pack_program(package: Path, info: Path, platform: str, output: Path) -> None:
    name = f"{info.stem}-{platform}"
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(package / "bin", Path(scratch, name))
        shutil.copytree(info / "licenses", Path(scratch, name, "licenses"))
        kind = "zip" if platform.startswith("win") else "gztar"
        print(shutil.make_archive(str(output / name), kind, scratch, name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--python", choices=PYTHON_TAGS, required=True)
    parser.add_argument("--platform", required=True, help="as in a wheel's tag")
    for folder in ("--build", "--stubs", "--licenses"):
        parser.add_argument(folder, type=Path, required=True)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, "anygpu")
        install = ["cmake", "--install", options.build, "--component", "python"]
        subprocess.run([*install, "--prefix", scratch], check=True, stdout=subprocess.DEVNULL)
        for pattern in ("*.py", "py.typed"):
            copy_matching(ROOT / "python/anygpu", pattern, package)
        copy_matching(options.stubs, "*.pyi", package)
        tag = f"{PYTHON_TAGS[options.python]}-{options.platform}"
        info = write_metadata(Path(scratch), tag, options.licenses)
        pack = [sys.executable, "-m", "wheel", "pack", scratch, "--dest-dir", options.output]
        subprocess.run(pack, check=True)
        if not options.platform.startswith("manylinux"):
            pack_program(package, info, options.platform, options.output.resolve())


if __name__ == "__main__":
    main()
