"""Gives Keras's TensorBoard callback a stand-in for tf.summary, which writes the same files."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

import anygpu as ag
from anygpu import _events


class Writer(_events.EventFile):
    def __init__(self, summary: "Summary", folder: str) -> None:
        super().__init__(folder)
        self._summary = summary

    def as_default(self, step: int | None = None) -> contextlib.AbstractContextManager[None]:
        return _pushed(self._summary.writers, self)

    def flush(self) -> None:
        return None

    close = flush


@contextlib.contextmanager
def _pushed(stack: list[Any], item: object) -> Iterator[None]:
    stack.append(item)
    try:
        yield
    finally:
        stack.pop()


class Summary:
    def __init__(self) -> None:
        self.writers: list[Writer] = []
        self._conditions: list[tuple[int, Callable[[], bool]]] = [(0, bool)]

    def create_file_writer(self, folder: str) -> Writer:
        return Writer(self, folder)

    def record_if(self, condition: Callable[[], bool]) -> contextlib.AbstractContextManager[None]:
        return _pushed(self._conditions, (len(self.writers), condition))

    def _write(self, tag: str, step: Any, value: bytes) -> None:
        # A condition holds for the writer that was the default then, so no epoch is left out.
        depth, condition = self._conditions[-1]
        if self.writers and (depth != len(self.writers) or condition()):
            self.writers[-1].write_summary(_events.summary(tag, value), step)

    def scalar(self, name: str, data: Any, step: Any) -> None:
        self._write(name, step, _events.scalar(data))

    def histogram(self, name: str, data: Any, step: Any) -> None:
        values = ag.asarray(np.asarray(data), "float32", device="cpu")
        self._write(name, step, _events.histogram(*_events.tally(values)))

    def image(self, name: str, data: Any, step: Any) -> None:
        for number, picture in enumerate(np.asarray(data, float)[:3]):
            pixels = (np.clip(picture, 0, 1) * 255).astype(np.uint8)
            self._write(f"{name}/{number}", step, _events.image(pixels))

    def model(self, model: Any) -> None:
        """Its layers, for the Graphs page."""
        self._write("keras", 0, _events.text("graph_keras_model", model.to_json(), b"1"))


def _summary_of(callback: Any) -> Summary:
    if callback._summary_module is None:
        callback._summary_module = Summary()
    summary: Summary = callback._summary_module
    return summary


def _write_model(callback: Any) -> None:
    if type(callback.model).__name__ in ("Functional", "Sequential"):
        with (
            callback._train_writer.as_default(),
            contextlib.suppress(NotImplementedError, TypeError),
        ):
            callback.summary.model(callback.model)  # a layer without a config has no picture


def install() -> None:
    module = vars(sys.modules["keras.src.callbacks.tensorboard"])
    module["tensorflow"] = SimpleNamespace(available=True)  # or Keras 3.16 would want tensorboardX
    callback = module["TensorBoard"]
    callback.summary = property(_summary_of)
    callback._write_keras_model_summary = _write_model
