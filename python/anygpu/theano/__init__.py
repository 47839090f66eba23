"""Theano: PyTensor with a linker for anygpu, and the parts that it has dropped."""

import logging

from anygpu import _front_ends

# This logger warns of a missing C++ compiler, and none is needed here.
logging.getLogger("pytensor.configdefaults").setLevel(logging.ERROR)

with _front_ends.needing("theano"):
    from anygpu.theano import (
        _config,
        _defaults,
        _gradient,
        _graph,
        _linker,
        _names,
        _shared,
        _stability,
        _tensor,
        _test_values,
    )

__version__ = "1.0.5"  # the version of Theano that this follows
for _part in (
    _linker,
    _shared,
    _stability,
    _gradient,
    _graph,
    _tensor,
    _defaults,
    _test_values,
    _config,
):
    _part.install()
_front_ends.add_modules(__name__, _names.TABLE, _names.look_up)
