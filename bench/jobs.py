"""Runs programs in parallel, and ends them when the benchmark stops."""

import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from cases import BenchmarkError

Job = Callable[[], None]

ERROR_LINES = 20

_running: set[subprocess.Popen[str]] = set()
_start_lock = threading.Lock()


def output_lines(
    words: Sequence[object], environment: Mapping[str, str] | None = None, *, log: bool = False
) -> Iterator[str]:
    """Yields a program's standard output line by line, and with `log` its standard error too."""
    command = [str(word) for word in words]
    last_lines: deque[str] = deque(maxlen=ERROR_LINES)
    with tempfile.TemporaryFile("w+") as errors:
        with _start_lock:
            process = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if log else errors,
                env=environment,
                text=True,
            )
            _running.add(process)
        with process:
            for line in process.stdout or ():
                last_lines.append(line)
                yield line
        _running.discard(process)
        if process.returncode != 0:
            errors.seek(0)
            last_lines.extend(errors)
            raise BenchmarkError(
                f"{' '.join(command)} ended with status {process.returncode}:\n"
                + "".join(last_lines).rstrip()
            )


def stop_programs() -> None:
    """Kills the programs that output_lines() has started, and keeps it from starting more."""
    _start_lock.acquire()
    for process in _running.copy():
        process.kill()


class JobPool:
    """Runs jobs in order on `width` threads."""

    def __init__(self, jobs: Iterable[Job], width: int) -> None:
        self._waiting = list(jobs)
        self._width = width
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        while len(self._threads) < self._width:
            # Daemons, so that an interrupted benchmark does not wait for them.
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()

    def finish(self) -> None:
        self.start()
        for thread in self._threads:
            thread.join()

    def _take(self) -> Job | None:
        with self._lock:
            return self._waiting.pop(0) if self._waiting else None

    def _work(self) -> None:
        for job in iter(self._take, None):
            job()
