"""What scripts for Caffe, Theano, TensorFlow 1 and Keras 2 use, and other libraries have lost."""

import functools

from anygpu._old_libraries import behaviour, names


@functools.cache
def restore() -> None:
    names.restore_aliases()
    names.restore_modules()
    behaviour.restore()
