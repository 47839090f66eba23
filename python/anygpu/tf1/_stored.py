"""Stores tensor values in NumPy's .npy format, for checkpoints and cached datasets."""

from typing import IO, Any

import numpy as np


def write_array(file: IO[bytes], array: Any) -> None:
    # A final "$" protects a string's trailing zero bytes, which NumPy would strip as padding.
    stored = np.asarray(array + b"$", bytes) if array.dtype == object else array
    np.lib.format.write_array(file, stored, allow_pickle=False)


def read_array(file: IO[bytes]) -> Any:
    array = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype.kind != "S":
        return array
    return np.array([each[:-1] for each in array.ravel().tolist()], object).reshape(array.shape)
