"""Checks what can be known of the wheels for macOS without running them.

Usage: check_macos.py WHEEL_FOLDER
"""

import hashlib
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import lief

PROCESSORS = {
    "x86_64": lief.MachO.Header.CPU_TYPE.X86_64,
    "arm64": lief.MachO.Header.CPU_TYPE.ARM64,
}
LIBRARIES = {"/usr/lib/libSystem.B.dylib"}
FLAT_LOOKUP = -2  # in place of a library's number: the symbol may come from anywhere


def has_valid_signature(content, binary):
    """Whether the code directory holds the hash of every page before the signature."""
    if not binary.has_code_signature:
        return False
    start = binary.code_signature.data_offset
    count = struct.unpack_from(">I", content, start + 8)[0]
    slots = dict(struct.iter_unpack(">II", content[start + 12 :][: 8 * count]))
    directory = content[start + slots[0] :]
    hashes, _, _, pages, limit, size, _, _, page_bits = struct.unpack_from(">5I4B", directory, 16)
    page = 1 << page_bits
    expected = (hashlib.sha256(content[at : min(at + page, limit)]) for at in range(0, limit, page))
    found = directory[hashes:][: pages * size]
    return limit == start and found == b"".join(each.digest()[:size] for each in expected)


def faults_of(name, content, processor):
    [binary] = lief.MachO.parse(list(content))
    if binary.header.cpu_type != PROCESSORS[processor]:
        yield f"it is for {binary.header.cpu_type}"
    if list(binary.build_version.minos) != [12, 0, 0]:
        yield f"it needs macOS {binary.build_version.minos}"
    loaded = {each.name for each in binary.libraries if each.command != each.TYPE.ID_DYLIB}
    if loaded != LIBRARIES:
        yield f"it loads {loaded}"
    # Apple's processors run only signed code.
    if processor == "arm64" and not has_valid_signature(content, binary):
        yield "its signature does not fit"
    module = Path(name).name.partition(".")[0]
    is_module = name.endswith(".so")
    if is_module and f"_PyInit_{module}" not in {each.name for each in binary.exported_symbols}:
        yield "Python cannot start it"
    imports = {each.symbol.name: each for each in binary.bindings if each.has_symbol}
    if "_malloc" not in imports:
        yield "its imports could not be read"
    for symbol, binding in imports.items():
        # The compiler makes an import weak if the headers say that macOS 12 lacks it.
        if binding.weak_import:
            yield f"{symbol} is newer than macOS 12"
        is_pythons = is_module and symbol.startswith(("_Py", "__Py"))
        if binding.library_ordinal == FLAT_LOOKUP and not is_pythons:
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
