"""`jit`, which compiles a function and keeps the results and effects of calling it directly."""

from anygpu._jit.compiling import eval as eval
from anygpu._jit.compiling import jit as jit

__all__ = ["eval", "jit"]
