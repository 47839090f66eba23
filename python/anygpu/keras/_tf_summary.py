"""The part of TensorFlow 2's tf.summary that Keras's TensorBoard callback uses."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from anygpu import _events

_BUCKETS, _MOST_IMAGES = 30, 3  # TensorFlow's defaults


@contextlib.contextmanager
def _pushed(stack: list[Any], item: object) -> Iterator[None]:
    stack.append(item)
    try:
        yield
    finally:
        stack.pop()


class Writer(_events.EventFile):
    def __init__(self, defaults: list["Writer"], folder: str) -> None:
        super().__init__(folder)
        self._defaults = defaults

    def as_default(self, step: int | None = None) -> contextlib.AbstractContextManager[None]:
        return _pushed(self._defaults, self)


class SummaryModule:
    def __init__(self) -> None:
        self._writers: list[Writer] = []
        self._conditions: list[tuple[int, Callable[[], bool]]] = [(0, bool)]

    def create_file_writer(self, folder: str) -> Writer:
        return Writer(self._writers, folder)

    @contextlib.contextmanager
    def record_if(self, condition: Callable[[], bool]) -> Iterator[None]:
        """Counts the writers on entry, as Keras makes this context before it enters a writer's."""
        with _pushed(self._conditions, (len(self._writers), condition)):
            yield

    def _write(self, tag: str, step: Any, fields: dict[str, Any]) -> None:
        # A condition applies only to the writer that was the default when it was set. Otherwise
        # the one for batches would also suppress the summaries of epochs.
        depth, condition = self._conditions[-1]
        if self._writers and (depth != len(self._writers) or condition()):
            self._writers[-1].write_summary(_events.summary(tag, fields), step)

    def scalar(self, name: str, data: Any, step: Any) -> None:
        self._write(name, step, _events.scalar(data))

    def histogram(self, name: str, data: Any, step: Any) -> None:
        self._write(name, step, _events.histogram(np.asarray(data), _BUCKETS))

    def image(self, name: str, data: Any, step: Any) -> None:
        for number, image in enumerate(np.asarray(data, float)[:_MOST_IMAGES]):
            pixels = (np.clip(image, 0, 1) * 255).astype(np.uint8)
            self._write(f"{name}/{number}", step, _events.image(pixels))

    def model(self, model: Any) -> None:
        """Writes the model's layers, for TensorBoard's Graphs page."""
        self._write("keras", 0, _events.text("graph_keras_model", model.to_json(), b"1"))
