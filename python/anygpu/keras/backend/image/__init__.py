"""keras.ops.image."""

from anygpu.keras.backend.image.colours import *
from anygpu.keras.backend.image.filters import *
from anygpu.keras.backend.image.resizing import *
from anygpu.keras.backend.image.warps import *
