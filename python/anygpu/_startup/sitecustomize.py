"""`anygpu run` puts this folder on PYTHONPATH, so that child processes get anygpu.compat too."""

import contextlib
import importlib.util
import sys
from pathlib import Path

sys.path[:] = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
with contextlib.suppress(ImportError):  # another installation of Python may lack it
    importlib.import_module("anygpu.compat")

# The system's own module of this name still runs.
_this = sys.modules.pop(__name__)
if importlib.util.find_spec(__name__):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _this)
