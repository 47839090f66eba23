"""tf.contrib.training.HParams."""

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

_ASSIGNMENT = re.compile(
    r"(?P<name>[a-zA-Z][\w.]*)(\[(?P<index>\d+)\])?\s*=\s*(\[(?P<list>[^\]]*)\]|(?P<value>[^,\[]*))($|,\s*)"
)


def _parsed(name: str, text: str, kind: type) -> Any:
    try:
        if kind is bool:
            return (
                text.lower() == "true"
                if text in ("true", "True", "false", "False")
                else bool(int(text))
            )
        return kind(text)
    except (ValueError, TypeError):
        raise ValueError(
            f"Could not parse hparam '{name}' of type '{kind.__name__}' with value '{text}'"
        ) from None


def _converted(name: str, value: Any, kind: type) -> Any:
    """Refuses a conversion that would change the meaning, such as from a float to an int."""
    if kind is type(None):
        return value
    is_refused = (
        (issubclass(kind, str | bytes) and not isinstance(value, str | bytes))
        or (kind is bool) != isinstance(value, bool)
        or (issubclass(kind, numbers.Integral) and not isinstance(value, numbers.Integral))
        or (issubclass(kind, numbers.Number) and not isinstance(value, numbers.Number))
    )
    if is_refused:
        raise ValueError(
            f"Could not cast hparam '{name}' of type '{kind.__name__}' from value {value!r}"
        )
    return kind(value)


class HParams:
    def __init__(self, hparam_def: None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("HParams takes no hparam_def; pass the values by name")
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        if (is_list := isinstance(value, list | tuple)) and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            raise ValueError(
                f"the hyperparameter {name} takes {'a list' if is_list else 'one value'}"
            )
        setattr(
            self,
            name,
            [_converted(name, x, kind) for x in value]
            if is_list
            else _converted(name, value, kind),
        )

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def parse(self, values: str) -> Self:
        found: dict[str, Any] = {}
        start = 0
        while start < len(values):
            if not (match := _ASSIGNMENT.match(values, start)):
                raise ValueError(f"Malformed hyperparameter value: {values[start:]}")
            start, name = match.end(), match["name"]
            if name not in self._hparam_types:
                raise ValueError(f"Unknown hyperparameter type for {name}")
            if name in found and match["index"] is None:
                raise ValueError(f"Multiple assignments to variable '{name}' in {values}")
            kind = self._hparam_types[name][0]
            if match["list"] is not None:
                found[name] = [
                    _parsed(name, each, kind) for each in re.split("[ ,]+", match["list"]) if each
                ]
            elif match["index"] is None:
                found[name] = _parsed(name, match["value"], kind)
            else:
                found.setdefault(name, list(getattr(self, name)))[int(match["index"])] = _parsed(
                    name, match["value"], kind
                )
        return self.override_from_dict(found)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def parse_json(self, values_json: str) -> Self:
        return self.override_from_dict(json.loads(values_json))

    def to_json(
        self, indent: int | None = None, separators: Any = None, sort_keys: bool = False
    ) -> str:
        values = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(values, indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
