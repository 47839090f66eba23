"""Checks what can be known of the wheels for macOS without running them.

Usage: check_macos.py WHEEL_FOLDER
"""

import hashlib
import re
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

PROCESSORS = "x86_64", "arm64"
LIBRARIES = {"/usr/lib/libSystem.B.dylib"}


def read_with(content, *command):
    """LLVM's tools also fail on a malformed file."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return subprocess.check_output([*command, file.name], text=True)


def has_valid_signature(content, headers):
    """Whether the code directory holds the hash of every page before the signature."""
    signature = re.search(r"LC_CODE_SIGNATURE\n.*\n *dataoff (\d+)", headers)
    if not signature:
        return False
    start = int(signature[1])
    count = struct.unpack_from(">I", content, start + 8)[0]
    slots = dict(struct.iter_unpack(">II", content[start + 12 :][: 8 * count]))
    directory = content[start + slots[0] :]
    hashes, _, _, pages, limit, size, _, _, page_bits = struct.unpack_from(">5I4B", directory, 16)
    page = 1 << page_bits
    expected = (hashlib.sha256(content[at : min(at + page, limit)]) for at in range(0, limit, page))
    found = directory[hashes:][: pages * size]
    return limit == start and found == b"".join(each.digest()[:size] for each in expected)


def faults_of(name, content, processor):
    headers = read_with(content, "llvm-objdump", "--macho", "--private-headers", "--bind")
    if not re.search(rf"^MH_MAGIC_64 +{processor.upper()} ", headers, re.MULTILINE):
        yield "it is for another processor"
    if re.findall(r"minos (.*)", headers) != ["12.0"]:
        yield "it is not for macOS 12"
    if (loaded := set(re.findall(r"LC_LOAD\w*_DYLIB\n.*\n *name (\S+)", headers))) != LIBRARIES:
        yield f"it loads {loaded}"
    # Apple's processors run only signed code.
    if processor == "arm64" and not has_valid_signature(content, headers):
        yield "its signature does not fit"
    module, is_module = Path(name).name.partition(".")[0], name.endswith(".so")
    exports = read_with(content, "llvm-objdump", "--macho", "--exports-trie").split()
    if is_module and f"_PyInit_{module}" not in exports:
        yield "Python cannot start it"
    symbols = read_with(content, "llvm-nm", "-m", "--undefined-only")
    imports = re.findall(r"\(undefined\) (weak )?external (\S+) ?(.*)", symbols)
    if len(imports) != len(symbols.splitlines()) or not imports:
        yield "its imports could not be read"
    for is_weak, symbol, source in imports:
        # The compiler makes an import weak if the headers say that macOS 12 lacks it.
        if is_weak:
            yield f"{symbol} is newer than macOS 12"
        if source != "(from libSystem)" and not (is_module and symbol.startswith(("_Py", "__Py"))):
            yield f"no library has {symbol}"


def binaries_for(folder, processor):
    for python in ("cp311-cp311", "cp312-abi3"):
        [path] = folder.glob(f"anygpu-*-{python}-macosx_12_0_{processor}.whl")
        with zipfile.ZipFile(path) as wheel:
            names = [x for x in wheel.namelist() if x.endswith((".so", "bin/anygpu"))]
            assert len(names) == 3, names
            assert wheel.getinfo("anygpu/bin/anygpu").external_attr >> 16 & 0o100
            yield from ((f"{path.name}/{name}", wheel.read(name)) for name in names)
    [path] = folder.glob(f"anygpu-*-macosx_12_0_{processor}.tar.gz")
    with tarfile.open(path) as archive:
        program = archive.extractfile(path.name.removesuffix(".tar.gz") + "/anygpu")
        assert program is not None
        yield path.name, program.read()


def main():
    faults = [
        f"{name}: {fault}"
        for processor in PROCESSORS
        for name, content in binaries_for(Path(sys.argv[1]), processor)
        for fault in faults_of(name, content, processor)
    ]
    print("\n".join(faults) or "The binaries for macOS are in order.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
