"""What scripts for Caffe, Theano, TensorFlow 1 and Keras 2 use, and other libraries have lost."""

import functools


@functools.cache
def restore() -> None:
    from anygpu._old_libraries import aliases, behaviour, modules  # two of them load NumPy

    aliases.restore()
    modules.restore()
    behaviour.restore()
