"""Compiles KerasHub's generation, which it does itself only for the backends that it knows."""

import functools
from typing import Any

from keras import config
from keras_hub import models

from anygpu._lru import LruCache
from anygpu.keras._switch import NAME
from anygpu.keras.backend.tensor import Function


def _generating_texts(model: Any) -> Function:
    """The stop tokens are constants of the plan."""
    steps = LruCache[list[Function]](list)

    def generate(inputs: Any, stop_token_ids: Any = None) -> Any:
        ids = None if stop_token_ids is None else tuple(stop_token_ids)
        if not (found := steps[ids]):
            step = functools.partial(model.generate_step, stop_token_ids=ids)
            found.append(model._compiled(step, lambda: model.variables + model.sampler.variables))
        return found[0](inputs)

    return generate


def _generating_images(model: Any) -> Function:
    step = model._compiled(lambda x: model.generate_step(*x[0], **x[1]), lambda: model.variables)
    return lambda *arguments, **options: step((arguments, options))


def _compile_with(task: Any, compiled: Function) -> None:
    make_eager = task.make_generate_function

    def make_generate_function(self: Any) -> Any:
        if self.generate_function is None and config.backend() == NAME:
            self.generate_function = compiled(self)
        return make_eager(self)

    task.make_generate_function = make_generate_function


def install() -> None:
    _compile_with(models.CausalLM, _generating_texts)
    for task in models.TextToImage, models.ImageToImage, models.Inpaint:
        _compile_with(task, _generating_images)
