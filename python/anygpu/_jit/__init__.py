"""Compiled functions that give what the plain ones would."""

from anygpu._jit.compiling import eval as eval
from anygpu._jit.compiling import jit as jit

__all__ = ["eval", "jit"]
