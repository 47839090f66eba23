"""Names that NumPy and Python have removed."""

import functools
import time
import warnings

import numpy as np


@functools.cache
def restore() -> None:
    old: dict[str, object] = {"float": float, "int": int, "bool": bool, "object": object}
    old |= {"str": str, "string_": np.bytes_, "unicode_": np.str_}
    old |= {"NaN": np.nan, "NAN": np.nan, "Inf": np.inf, "infty": np.inf, "NINF": -np.inf}
    old.update(float_=np.float64, product=np.prod, asscalar=lambda x: x.item())
    old.update(alltrue=np.all, sometrue=np.any, round_=np.round, mat=np.asmatrix)
    old["cast"] = {name: np.dtype(name).type for name in ("float32", "float64", "int32", "int64")}
    with warnings.catch_warnings(action="ignore"):
        vars(np).update({name: each for name, each in old.items() if not hasattr(np, name)})
    vars(time).setdefault("clock", time.process_time)
