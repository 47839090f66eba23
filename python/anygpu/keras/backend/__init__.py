"""The backend interface of Keras. Version 3.15 finds the functions here, and 3.16 in `ops`."""

from anygpu.keras.backend import distribution_lib as distribution_lib
from anygpu.keras.backend import ops as ops
from anygpu.keras.backend import random as random
from anygpu.keras.backend import rnn as rnn
from anygpu.keras.backend.core import Variable as Variable
from anygpu.keras.backend.core import compute_output_spec as compute_output_spec
from anygpu.keras.backend.core import device_scope as device_scope
from anygpu.keras.backend.indices import name_scope as name_scope
from anygpu.keras.backend.ops import *
from anygpu.keras.backend.random import seed_dtype as _seed_dtype

IS_THREAD_SAFE = True
SUPPORTS_COMPLEX_DTYPES = True
SUPPORTS_GRADIENT = True
SUPPORTS_RAGGED_TENSORS = False
SUPPORTS_SPARSE_TENSORS = False

random_seed_dtype = _seed_dtype
