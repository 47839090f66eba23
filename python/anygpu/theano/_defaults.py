"""Inputs with default values, which PyTensor 3 has dropped."""

import functools
from typing import Any

import pytensor
from pytensor.compile import Function
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.link.basic import Container


def _is_plain(value: Any) -> bool:
    return value is not None and not isinstance(value, Container | SharedVariable)


def _defaults_of(function: Any) -> list[tuple[Any, Any]]:
    """Pairs each container with its default. An input with an update keeps its last value."""
    pairs = zip(function.input_storage, function.maker.inputs, strict=True)
    return [(cell, x.value) for cell, x in pairs if x.update is None and _is_plain(x.value)]


def install() -> None:
    if hasattr(Function, "_restore_defaults"):
        return
    construct, call = pytensor.In.__init__, Function.__call__

    @functools.wraps(construct)
    def with_default(
        self: Any, variable: Any, name: Any = None, value: Any = None, *rest: Any, **options: Any
    ) -> None:
        if not _is_plain(value):
            construct(self, variable, name, value, *rest, **options)
            return
        implicit = options.pop("implicit", None)
        construct(self, variable, name, None, *rest, **options)
        self.value = variable.type.filter(value, self.strict, self.allow_downcast)
        self.implicit = bool(implicit)

    def restoring_defaults(self: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return call(self, *arguments, **options)
        finally:
            for container, value in _defaults_of(self):
                container.value = value

    pytensor.In.__init__, Function.__call__ = with_default, restoring_defaults
    Function.__getitem__ = lambda self, key: self._finder[key].value
    Function.__setitem__ = lambda self, key, value: setattr(self._finder[key], "value", value)
