"""From PyTensor's nodes to steps. Rules go by the names of classes, which outlast their modules."""

from anygpu.theano._lowering import indexing, loops, scalars, tensors  # noqa: F401
from anygpu.theano._lowering.rules import narrowed as narrowed
from anygpu.theano._lowering.rules import program_of as program_of
from anygpu.theano._lowering.rules import widened as widened
