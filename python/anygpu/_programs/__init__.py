"""Runs the symbolic graphs of Theano and TensorFlow 1.

A front end describes a graph as steps. Most are functions of arrays, which are compiled together
once for each set of shapes. Arithmetic on shapes is folded while they are traced, and what only
the host can do runs between the plans.
"""

from anygpu._programs.program import Program as Program
from anygpu._programs.steps import Key as Key
from anygpu._programs.steps import Need as Need
from anygpu._programs.steps import Step as Step
from anygpu._programs.steps import current_device as current_device
from anygpu._programs.steps import on_device as on_device
from anygpu._programs.steps import on_host as on_host
