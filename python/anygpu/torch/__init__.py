"""Importing this module gives PyTorch the device "anygpu", and the module torch.anygpu."""

import importlib

from anygpu._front_ends import needing

with needing("torch"):
    importlib.import_module("torch")
importlib.import_module("anygpu.torch._registration")
