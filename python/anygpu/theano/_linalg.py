"""theano.tensor.nlinalg and slinalg, where PyTensor's arguments or defaults differ."""

from typing import Any

import numpy as np
import pytensor.tensor as pt


def eigh(a: Any, UPLO: str = "L") -> Any:
    if UPLO not in ("L", "U"):
        raise ValueError(f'eigh: UPLO is "L" or "U", not {UPLO!r}')
    return pt.linalg.eigh(a if UPLO == "L" else pt.as_tensor_variable(a).T)


def norm(x: Any, ord: Any = None) -> Any:
    return pt.linalg.norm(x, {"inf": np.inf, "-inf": -np.inf}.get(ord, ord))


def _floats(operation: str, x: Any) -> Any:
    tensor = pt.as_tensor_variable(x)
    if not tensor.dtype.startswith(("float", "complex")):
        raise TypeError(
            f"{operation}: Theano would cut the result off to {tensor.dtype}; "
            "cast the matrix to floats first"
        )
    return tensor


def matrix_inverse(x: Any) -> Any:
    return pt.linalg.inv(_floats("matrix_inverse", x))


def pinv(x: Any) -> Any:
    return pt.linalg.pinv(_floats("pinv", x))


def det(x: Any) -> Any:
    return pt.linalg.det(_floats("det", x))


def cholesky(x: Any, lower: bool = True) -> Any:
    return pt.linalg.cholesky(_floats("cholesky", x), lower=lower)
