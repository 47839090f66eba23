"""Lowers PyTensor's nodes to steps.

Rules match class names, since modules move between versions.
"""

from anygpu.theano._lowering import indexing, loops, scalars, tensors  # noqa: F401
from anygpu.theano._lowering.graphs import partitioned as partitioned
from anygpu.theano._lowering.rules import as_host_value as as_host_value
from anygpu.theano._lowering.rules import is_missing as is_missing
