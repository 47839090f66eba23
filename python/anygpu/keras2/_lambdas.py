"""Keras saves a Lambda layer's bytecode, and that of another Python can crash this one."""

import marshal
from importlib.util import MAGIC_NUMBER
from types import CodeType, SimpleNamespace
from typing import Any

# It follows the code, where marshal does not read.
_STAMP = MAGIC_NUMBER.hex().encode()


def _dumps(code: CodeType) -> bytes:
    return marshal.dumps(code) + _STAMP


def _loads(data: bytes) -> Any:
    if not data.endswith(_STAMP):
        raise NotImplementedError(
            "this model has a Lambda layer that was saved as the bytecode of another Python. "
            "Build the model with its script, and call load_weights on the same file"
        )
    return marshal.loads(data)


def install(keras: Any) -> None:
    keras.utils.generic_utils.marshal = SimpleNamespace(dumps=_dumps, loads=_loads)
