"""tf.gfile, for local files."""

import contextlib
import glob as patterns
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from anygpu.tf1._graph import errors


@contextlib.contextmanager
def _local(name: Any) -> Iterator[Path]:
    path = os.fsdecode(name)
    if "://" in path:
        raise errors.UnimplementedError(message=f"{path} is not a local file; download it first")
    try:
        yield Path(path)
    except FileNotFoundError as error:
        raise errors.NotFoundError(message=str(error)) from None


class GFile:
    def __init__(self, name: Any, mode: str = "r") -> None:
        with _local(name) as path:
            self._file = path.open(mode) if "b" in mode else path.open(mode, encoding="utf-8")

    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def write(self, content: Any) -> None:
        """Either kind of string, in either mode."""
        text = (
            content.decode()
            if isinstance(content, bytes) and "b" not in self._file.mode
            else content
        )
        self._file.write(
            text.encode() if isinstance(text, str) and "b" in self._file.mode else text
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_file"), name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()


Open = FastGFile = GFile


def exists(path: Any) -> bool:
    with _local(path) as local:
        return local.exists()


def isdir(path: Any) -> bool:
    with _local(path) as local:
        return local.is_dir()


def makedirs(path: Any) -> None:
    with _local(path) as local:
        local.mkdir(parents=True, exist_ok=True)


def listdir(path: Any) -> list[str]:
    with _local(path) as local:
        return sorted(each.name for each in local.iterdir())


def glob(pattern: Any) -> list[str]:
    given = pattern if isinstance(pattern, list | tuple) else [pattern]
    return [name for each in given for name in sorted(patterns.glob(os.fsdecode(each)))]  # noqa: PTH207


def remove(path: Any) -> None:
    with _local(path) as local:
        local.unlink()


def rmtree(path: Any) -> None:
    with _local(path) as local:
        shutil.rmtree(local)


def _target(path: Any, overwrite: bool) -> str:
    if exists(path) and not overwrite:
        raise errors.AlreadyExistsError(message=f"{path} exists; pass overwrite=True to replace it")
    return os.fsdecode(path)


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    with _local(src) as local:
        shutil.copyfile(local, _target(dst, overwrite))


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    with _local(src) as local:
        local.replace(_target(dst, overwrite))


def walk(top: Any, topdown: bool = True) -> Iterator[Any]:
    return os.walk(top, topdown)


Exists, IsDirectory, ListDirectory, Glob, Walk = exists, isdir, listdir, glob, walk
MakeDirs = MkDir = mkdir = makedirs
Remove, DeleteRecursively, Copy, Rename = remove, rmtree, copy, rename
