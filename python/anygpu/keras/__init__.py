"""Import this before Keras, and Keras computes with anygpu."""

from collections.abc import Callable, Sequence
from typing import Any

from anygpu.keras import _switch

__all__ = ["value_and_grad"]

_switch.install()


def value_and_grad(
    function: Callable[[], Any], variables: Sequence[Any], has_aux: bool = False
) -> tuple[Any, list[Any]]:
    """Calls `function`, and gives its loss and the loss's gradient for each of Keras's variables.

    With `has_aux` the function gives (loss, anything), and that pair stands for the loss.
    """
    from anygpu.keras.backend import variables as tracing

    return tracing.value_and_grad(function, variables, has_aux)
