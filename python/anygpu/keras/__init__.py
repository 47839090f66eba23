"""The Keras backend. Import this module before Keras, and Keras computes with anygpu."""

from collections.abc import Callable, Sequence
from typing import Any

from anygpu.keras import _switch

__all__ = ["value_and_grad"]

_switch.install()


def value_and_grad(
    function: Callable[[], Any], variables: Sequence[Any], has_aux: bool = False
) -> tuple[Any, list[Any]]:
    """Calls `function`, and returns its loss and the gradient of that for each of `variables`.

    Those may also be tensors, such as a batch of images. `function` takes no arguments, and reads
    them as usual. With `has_aux` it returns a pair (loss, anything), and the first result is that
    whole pair.
    """
    from anygpu.keras.backend import variables as tracing

    return tracing.value_and_grad(function, variables, has_aux)
