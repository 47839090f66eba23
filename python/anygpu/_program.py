"""The `anygpu` program, which the package brings along."""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

PATH = Path(__file__).with_name("bin") / ("anygpu.exe" if sys.platform == "win32" else "anygpu")

if sys.platform == "win32":

    def _end_children_with_this_process() -> None:
        """Joins a job, which children inherit. Windows kills them once its handle is closed."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose fifth word holds the flags.
        extended_limits, kill_on_close = 9, 0x2000
        limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, kill_on_close)
        kernel.SetInformationJobObject(job, extended_limits, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))

    def become(words: list[str]) -> NoReturn:
        """Windows cannot replace a process, so this one waits for the program."""
        _end_children_with_this_process()
        for key in (
            signal.SIGINT,
            signal.SIGBREAK,
        ):  # the program gets them too, and saves its work
            signal.signal(key, signal.SIG_IGN)
        sys.exit(ctypes.c_int32(subprocess.call(words, executable=PATH)).value)

else:

    def become(words: list[str]) -> NoReturn:
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python; the program would inherit it
            signal.signal(ignored, signal.SIG_DFL)
        os.execv(PATH, words)
