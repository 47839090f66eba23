"""torch.special: gamma, error and Bessel functions, and orthogonal polynomials."""

import functools
from collections.abc import Callable
from typing import Any

import anygpu as ag
from anygpu import _special
from anygpu.torch._conversion import Format
from anygpu.torch._dispatch import Function, Result, elementwise, rule
from anygpu.torch._dtypes import cast, widened


def _function(bases: str, function: Function) -> None:
    def on_arrays(*operands: Any) -> ag.Array:
        dtype = ag.result_type(*operands)
        return ag.asarray(function(*ag.broadcast_arrays(*(ag.asarray(x, dtype) for x in operands))))

    elementwise(bases, on_arrays, Result.FLOAT)


_function("erfinv", _special.erfinv)
_function("special_erfcx", _special.erfcx)
_function("special_ndtri", _special.ndtri)
_function("lgamma", _special.log_gamma)
_function("digamma", _special.digamma)
_function("special_zeta", _special.hurwitz_zeta)
_function("igamma", _special.gammainc)
_function("igammac", _special.gammaincc)
_function("i0 special_modified_bessel_i0", functools.partial(_special.bessel_i, 0))
_function("special_i1 special_modified_bessel_i1", functools.partial(_special.bessel_i, 1))
_function("special_i0e", functools.partial(_special.scaled_bessel_i, 0))
_function("special_i1e", functools.partial(_special.scaled_bessel_i, 1))


def _times_logarithm(logarithm: Any) -> Any:
    return lambda x, y: ag.where(ag.isnan(y), y, ag.where(x == 0, 0, x * logarithm(y)))


elementwise("xlogy", _times_logarithm(ag.log), Result.FLOAT)
elementwise("special_xlog1py", _times_logarithm(ag.log1p), Result.FLOAT)


@rule("polygamma", Format.PRESERVED)
def polygamma(order: int, x: ag.Array) -> ag.Array:
    if order < 0:
        raise RuntimeError("polygamma(n, x) does not support negative n.")
    x = x if x.dtype.kind == "f" else cast(x, ag.float32)
    return cast(_special.polygamma(order, widened(x)), x.dtype)


# Given k, x and the polynomials of degree k and k - 1, it returns that of degree k + 1.
Recurrence = Callable[[ag.Array, ag.Array, ag.Array, ag.Array], ag.Array]


def _polynomial(name: str, linear: Function, following: Recurrence) -> None:
    def evaluate(x: ag.Array, degree: ag.Array) -> ag.Array:
        def step(state: Any) -> Any:
            k, last, earlier = state
            return k + 1, ag.where(k < degree, following(k, x, last, earlier), last), last

        degree = ag.trunc(ag.where(ag.isfinite(degree), degree, -1))
        start = ag.ones((), x.dtype), linear(x), ag.ones_like(x)
        value = ag.while_loop(lambda state: ag.any(state[0] < degree), step, start)[1]
        return ag.where(degree < 0, 0, ag.where(degree == 0, 1, value))

    _function(f"special_{name}", evaluate)


for _kind, (_slope, _offset) in {"t": (1, 0), "u": (2, 0), "v": (2, -1), "w": (2, 1)}.items():
    _polynomial(
        f"chebyshev_polynomial_{_kind}",
        lambda x, slope=_slope, offset=_offset: slope * x + offset,
        lambda k, x, p, q: 2 * x * p - q,
    )
    _polynomial(
        f"shifted_chebyshev_polynomial_{_kind}",
        lambda x, slope=_slope, offset=_offset: slope * (2 * x - 1) + offset,
        lambda k, x, p, q: 2 * (2 * x - 1) * p - q,
    )
_polynomial("hermite_polynomial_h", lambda x: 2 * x, lambda k, x, p, q: 2 * (x * p - k * q))
_polynomial("hermite_polynomial_he", lambda x: x, lambda k, x, p, q: x * p - k * q)
_polynomial(
    "laguerre_polynomial_l",
    lambda x: 1 - x,
    lambda k, x, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1),
)
_polynomial(
    "legendre_polynomial_p", lambda x: x, lambda k, x, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1)
)
