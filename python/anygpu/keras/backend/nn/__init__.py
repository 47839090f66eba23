"""keras.ops.nn."""

from anygpu.keras.backend.nn.activations import *
from anygpu.keras.backend.nn.ctc import *
from anygpu.keras.backend.nn.scores import *
from anygpu.keras.backend.nn.windows import *
