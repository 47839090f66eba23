"""Arrays and gradients on any GPU, following the Python array API standard and NumPy.

Arrays are lazy: work starts when a result is read, or when `eval` asks for it. Element-wise
functions broadcast and promote their operands as NumPy does, except that Python's floats, and
functions of integers that need floats, are float32.

An `axis` of None stands for all axes, or for the flattened array. With `keepdims` a reduction keeps
its axes, with size 1. A `device` of None is the default device. Diagonal 0 is the main one, and
positive diagonals lie above it.
"""

from importlib import import_module as _import_module
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from anygpu import _methods, _program, _signatures
from anygpu import fft as fft
from anygpu import fourier as fourier
from anygpu import linalg as linalg
from anygpu import nn as nn
from anygpu import random as random
from anygpu import tree as tree
from anygpu._core import VERSION as _VERSION
from anygpu._core import Array as Array
from anygpu._core import Device as Device
from anygpu._core import Error as Error
from anygpu._core import default_device as default_device
from anygpu._core import devices as devices
from anygpu._core import private as _private
from anygpu._core import set_default_device as set_default_device
from anygpu._core.functions import *
from anygpu._creation import *
from anygpu._dtypes import *
from anygpu._exchange import *
from anygpu._functions import *
from anygpu._gradients import *
from anygpu._import_hooks import after_import as _after_import
from anygpu._info import API_VERSION as _API_VERSION
from anygpu._info import Info as _Info
from anygpu._jit import *
from anygpu._kernels import *
from anygpu._loops import *
from anygpu._numpy_names import *
from anygpu._precision import *

newaxis = None
__version__ = _VERSION
__array_api_version__ = _API_VERSION
__array_namespace_info__ = _Info

Error.__doc__ = """The ValueError that anygpu raises for a wrong argument or a failed device."""
_signatures.add_signatures(globals())
_methods.add_methods(globals())
# help() lists the functions of private modules only if they are in __all__. Type checkers must not
# see this assignment, because they would take the list to be empty.
globals()["__all__"] = [name for name in globals() if not name.startswith("_")]

_private.set_helper_program(str(_program.PATH))
_after_import("einops._backends", lambda _: _import_module("anygpu._einops"))
