"""The names that pygpu keeps in this module."""

import numpy

from anygpu import Error
from anygpu.pygpu._array import *
from anygpu.pygpu._context import *
from anygpu.pygpu._kernel import GpuKernel as GpuKernel

GpuArrayException = Error
SIZE = numpy.dtype(numpy.uint64)
SSIZE = numpy.dtype(numpy.int64)
