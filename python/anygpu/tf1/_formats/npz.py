"""Reads checkpoints that are one .npz file: an array for each variable, and a format version."""

import zipfile
import zlib
from pathlib import Path

from anygpu._printable import printable
from anygpu.tf1 import _stored
from anygpu.tf1._formats import stored
from anygpu.tf1._graph import dtypes, errors

_FORMAT_KEY, _FORMAT = "__anygpu_format__", 1


def read(path: Path) -> dict[str, stored.StoredTensor]:
    arrays = {}
    with stored.parsing(path, zipfile.BadZipFile, zlib.error, TypeError, EOFError):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as entry:
                    arrays[name.removesuffix(".npy")] = _stored.read_array(entry)
        version = arrays.pop(_FORMAT_KEY, None)
        if version != _FORMAT:
            reason = (
                "is no checkpoint" if version is None else f"has format {version}; upgrade anygpu"
            )
            raise errors.DataLossError(message=printable(f"{path} {reason}"))
        return {
            name: stored.StoredTensor(
                dtypes.as_dtype(x.dtype).as_datatype_enum, list(x.shape), x.copy
            )
            for name, x in arrays.items()
        }
