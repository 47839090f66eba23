"""The parts of pygpu that scripts use, on anygpu's arrays."""

from anygpu.pygpu import blas as blas
from anygpu.pygpu import elemwise as elemwise
from anygpu.pygpu import gpuarray as gpuarray
from anygpu.pygpu import reduction as reduction
from anygpu.pygpu._array import *
from anygpu.pygpu._context import get_default_context as get_default_context
from anygpu.pygpu._context import init as init
from anygpu.pygpu._context import set_default_context as set_default_context

__version__ = "0.7.6"  # the version of pygpu that this follows
