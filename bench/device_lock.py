"""Lets processes take turns on the device."""

import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path


class DeviceLock:
    """A reader-writer lock on a file, for one thread. A process that dies releases it."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / "device.lock").open("w")

    def exclusive(self) -> AbstractContextManager[None]:
        """For work that is timed."""
        return self._locked(fcntl.LOCK_EX, afterwards=fcntl.LOCK_UN)

    def shared(self) -> AbstractContextManager[None]:
        """For work that is not timed, but would disturb work that is."""
        return self._locked(fcntl.LOCK_SH, afterwards=fcntl.LOCK_UN)

    def released(self) -> AbstractContextManager[None]:
        """Releases a shared lock during work that needs only the host."""
        return self._locked(fcntl.LOCK_UN, afterwards=fcntl.LOCK_SH)

    @contextmanager
    def _locked(self, state: int, afterwards: int) -> Iterator[None]:
        fcntl.flock(self._file, state)
        try:
            yield
        finally:
            fcntl.flock(self._file, afterwards)
