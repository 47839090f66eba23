"""Arrays and images in files, without NumPy."""

import ast
import math
import struct

CODES = {"<f4": "f", "|u1": "B"}


def npy(shape, values, kind="<f4"):
    header = repr({"descr": kind, "fortran_order": False, "shape": tuple(shape)}).encode() + b"\n"
    elements = struct.pack(f"<{math.prod(shape)}{CODES[kind]}", *values)
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + elements


def read_npy(path):
    """The shape and the values."""
    content = path.read_bytes()
    end = 10 + struct.unpack_from("<H", content, 8)[0]
    header = ast.literal_eval(content[10:end].decode())
    assert not header["fortran_order"]
    code = f"<{math.prod(header['shape'])}{CODES[header['descr']]}"
    return list(header["shape"]), list(struct.unpack(code, content[end:]))


def netpbm(channels, height, width, samples):
    """A grey image, or one of RGB pixels."""
    return f"P{5 if channels == 1 else 6} {width} {height} 255\n".encode() + bytes(samples)
