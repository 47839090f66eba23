"""tf.gfile, for local files."""

import contextlib
import glob as patterns
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from anygpu._printable import printable
from anygpu._replacing import replacing
from anygpu.tf1._graph import errors

_ERRORS: dict[type[OSError], type[errors.OpError]] = {
    FileNotFoundError: errors.NotFoundError,
    FileExistsError: errors.AlreadyExistsError,
    IsADirectoryError: errors.FailedPreconditionError,
    NotADirectoryError: errors.FailedPreconditionError,
    PermissionError: errors.PermissionDeniedError,
}


@contextlib.contextmanager
def _local(name: Any) -> Iterator[Path]:
    """Requires a local path, and turns the block's OSErrors into TensorFlow's errors."""
    path = os.fsdecode(name)
    if "://" in path:
        raise errors.UnimplementedError(
            message=f"{printable(path)} is not a local file, and anygpu reaches no others"
        )
    if not path:  # Path would take it for the current folder
        raise errors.NotFoundError(message="the name of the file is empty")
    try:
        yield Path(path)
    except tuple(_ERRORS) as error:
        raise _ERRORS[type(error)](message=str(error)) from None


class GFile(contextlib.AbstractContextManager["GFile"], Iterator[Any]):
    """As in TensorFlow, it opens the file on first use, and lines lose their carriage returns."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        self.name, self.mode = name, mode
        self._access = mode.replace("b", "")
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(message=f"a GFile has no mode {mode!r}")
        self._reader: IO[bytes] | None = None
        self._writer: IO[bytes] | None = None

    def read(self, n: int = -1) -> Any:
        return self._decoded(self._input.read(n))

    def readline(self) -> Any:
        return self._decoded(self._input.readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: Any) -> None:
        """Accepts str and bytes, in both text and binary mode."""
        if self._access in ("r", "r+"):  # with "r+" TensorFlow would empty the file
            raise errors.PermissionDeniedError(
                message=f'to write to {printable(self.name)}, open it with the mode "w" or "a"'
            )
        if self._writer is None:
            with _local(self.name) as path:
                self._writer = path.open("ab" if "a" in self._access else "wb")
        self._writer.write(file_content.encode() if isinstance(file_content, str) else file_content)

    def seek(self, offset: int = 0, whence: int = os.SEEK_SET) -> None:
        self._input.seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        if self._access in ("w", "a"):
            self.write(b"")
            return self.size()
        return self._input.tell()

    def size(self) -> int:
        self.flush()
        with _local(self.name) as path:
            return path.stat().st_size

    def flush(self) -> None:
        if self._writer is not None:
            self._writer.flush()

    def close(self) -> None:
        files, self._reader, self._writer = (self._reader, self._writer), None, None
        if files[1] is not None:  # a further write must not empty the file again
            self._access = self._access.replace("w", "a")
        for file in filter(None, files):
            file.close()

    def __next__(self) -> Any:
        if not (line := self.readline()):
            raise StopIteration
        return line

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _input(self) -> IO[bytes]:
        if self._access in ("w", "a"):
            raise errors.PermissionDeniedError(
                message=f'to read {printable(self.name)}, open it with the mode "r"'
            )
        self.flush()
        if self._reader is None:
            with _local(self.name) as path:
                self._reader = path.open("rb")
        return self._reader

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()


def exists(path: Any) -> bool:
    with contextlib.suppress(errors.NotFoundError), _local(path) as local:
        return local.exists()
    return False


def isdir(path: Any) -> bool:
    return exists(path) and Path(os.fsdecode(path)).is_dir()


def makedirs(path: Any) -> None:
    with _local(path or ".") as local:
        local.mkdir(parents=True, exist_ok=True)


def mkdir(path: Any) -> None:
    with _local(path or ".") as local:
        local.mkdir(exist_ok=True)


def listdir(path: Any) -> list[str]:
    if not isdir(path):
        raise errors.NotFoundError(message=f"there is no folder {printable(path)}")
    with _local(path) as local:
        return sorted(each.name for each in local.iterdir())


def glob(pattern: Any) -> list[str]:
    names: list[str] = []
    for each in filter(None, pattern if isinstance(pattern, list | tuple) else [pattern]):
        with _local(each):
            names += sorted(patterns.glob(os.fsdecode(each), include_hidden=True))  # noqa: PTH207
    return names


def remove(path: Any) -> None:
    with _local(path) as local:
        local.unlink()


def rmtree(path: Any) -> None:
    with _local(path) as local:
        if local.is_file():
            local.unlink()
        else:
            shutil.rmtree(local)


def _check_target(path: Any, overwrite: bool) -> None:
    if exists(path) and not overwrite:
        raise errors.AlreadyExistsError(
            message=f"{printable(path)} exists; pass overwrite=True to replace it"
        )


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    _check_target(dst, overwrite)
    with _local(src) as source, _local(dst) as target, replacing(target) as draft:
        shutil.copyfile(source, draft)


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    _check_target(dst, overwrite)
    with _local(src) as source, _local(dst) as target:
        source.replace(target)


def walk(top: Any, topdown: bool = True, onerror: Any = None) -> Iterator[Any]:
    def report(error: OSError) -> None:
        onerror(errors.NotFoundError(message=str(error)))

    with _local(top):
        return os.walk(os.fsdecode(top), topdown, onerror and report, followlinks=True)


Open = FastGFile = GFile
# The older names have different parameter names.
OLD_NAMES = {
    "Exists": lambda filename: exists(filename),
    "IsDirectory": lambda dirname: isdir(dirname),
    "ListDirectory": lambda dirname: listdir(dirname),
    "Stat": lambda filename: stat(filename),
    "Glob": lambda filename: glob(filename),
    "Walk": lambda top, in_order=True: walk(top, in_order),
    "MakeDirs": lambda dirname: makedirs(dirname),
    "MkDir": lambda dirname: mkdir(dirname),
    "Remove": lambda filename: remove(filename),
    "DeleteRecursively": lambda dirname: rmtree(dirname),
    "Copy": lambda oldpath, newpath, overwrite=False: copy(oldpath, newpath, overwrite),
    "Rename": lambda oldname, newname, overwrite=False: rename(oldname, newname, overwrite),
}


def read_file_to_string(filename: Any, binary_mode: bool = False) -> Any:
    with GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: Any, file_content: Any) -> None:
    with _local(filename) as path, replacing(path) as draft, GFile(draft, "w") as file:
        file.write(file_content)


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def stat(path: Any) -> FileStatistics:
    with _local(path) as local:
        return FileStatistics(local.stat().st_size, local.stat().st_mtime_ns, local.is_dir())
