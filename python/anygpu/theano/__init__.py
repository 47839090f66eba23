"""Theano: PyTensor with a linker for anygpu, and the parts that it has dropped."""

from anygpu import _front_ends
from anygpu.theano import _flags

with _front_ends.needing("theano"), _flags.passed_to_pytensor():
    from anygpu.theano import _linker, _names

__version__ = "1.0.5"  # the one whose behaviour it has
mode = _linker.install()
_front_ends.add_modules(__name__, _names.TABLE, _names.look_up)
