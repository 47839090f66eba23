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
