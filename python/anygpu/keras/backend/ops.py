"""The functions behind keras.ops."""

from anygpu.keras.backend import core as core
from anygpu.keras.backend import image as image
from anygpu.keras.backend import linalg as linalg
from anygpu.keras.backend import math as math
from anygpu.keras.backend import nn as nn
from anygpu.keras.backend import numpy as numpy
from anygpu.keras.backend.core import *
