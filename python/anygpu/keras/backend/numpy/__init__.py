"""keras.ops.numpy."""

from anygpu.keras.backend.numpy.creation import *
from anygpu.keras.backend.numpy.elementwise import *
from anygpu.keras.backend.numpy.ordering import *
from anygpu.keras.backend.numpy.products import *
from anygpu.keras.backend.numpy.reductions import *
from anygpu.keras.backend.numpy.shapes import *
