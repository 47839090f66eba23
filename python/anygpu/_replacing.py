"""Atomic file replacement: a failure or a crash leaves the old file intact."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


def drafts_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    """A private folder on the target's file system, which is removed after use."""
    try:
        return tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path with the same file name. That file then replaces `path` atomically.

    It follows symbolic links, and keeps the old file's permissions.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        yield Path(path)  # a pipe or a device holds nothing that could be lost
        return
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    with drafts_beside(target) as folder:
        draft = Path(folder, Path(path).name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if (status.st_uid, status.st_gid) != (new.stat().st_uid, new.stat().st_gid):
        # Anyone may choose among their own groups, but only root may change the owner.
        with contextlib.suppress(PermissionError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    shutil.copymode(old, new)
