"""Special functions for the front ends, as compositions of array functions.

They take arrays of float32 or float64, and return the same type.
"""

import math
from typing import Any

import anygpu as ag

BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6  # B2, B4 and so on
SHIFT = 10  # from here on, the asymptotic series with those numbers have float64's precision


def erfinv(x: ag.Array) -> ag.Array:
    """Refines Winitzki's estimate by Newton's method, using erfc to keep precision near 1."""
    size = ag.where(abs(x) == 1, 0.5, x * ag.copysign(1, x))
    fixed = ag.stop_gradient(size)
    log = ag.log1p(-fixed) + ag.log1p(fixed)
    half = 2 / (math.pi * 0.147) + log / 2
    y = ag.sqrt(ag.sqrt(half * half - log / 0.147) - half)
    for _ in range(3):
        error = ag.where(size < 0.5, ag.erf(y) - size, (1 - size) - ag.erfc(y))
        y = y - error * ag.exp(y * y) * (math.sqrt(math.pi) / 2)
    return ag.where(abs(x) == 1, math.inf, y) * ag.copysign(1, x)


def erfcx(x: ag.Array) -> ag.Array:
    """exp(x * x) * erfc(x). Large arguments use Laplace's continued fraction."""
    fraction = x
    for k in range(24, 0, -1):
        fraction = x + (k / 2) / fraction
    return ag.where(x < 4, ag.exp(x * x) * ag.erfc(x), 1 / (math.sqrt(math.pi) * fraction))


def ndtri(p: ag.Array) -> ag.Array:
    """The normal distribution's quantile. Newton's method on log(erfc) is exact in the tails."""
    tail = ag.minimum(p, 1 - p)
    target = ag.log(2 * tail)
    y = ag.sqrt(-target)
    for _ in range(6):
        scaled = erfcx(y)
        y = y + (ag.log(scaled) - y * y - target) * scaled * (math.sqrt(math.pi) / 2)
    outer = ag.copysign(ag.where(tail == 0, math.inf, y), p - 0.5)
    return math.sqrt(2) * ag.where(tail < 0.25, outer, erfinv(2 * p - 1))


def log_gamma(x: ag.Array) -> ag.Array:
    """Stirling's series at x + 8, with Euler's reflection formula for x < 0.5."""
    z = ag.where(x < 0.5, 1 - x, x)
    w, series = z + 8, ag.zeros_like(z)
    for coefficient in (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        series = series / (w * w) + coefficient
    steps = sum(ag.log((z + k) / w) for k in range(8))
    value = (z - 0.5) * ag.log(w) - w + 0.5 * math.log(2 * math.pi) + series / w - steps
    sine = ag.sin(math.pi * ag.where(x < 0.5, abs(x - ag.round(x)), 0.5))
    return ag.where(ag.isinf(x), math.inf, ag.where(x < 0.5, ag.log(math.pi / sine) - value, value))


def digamma(x: ag.Array) -> ag.Array:
    """The derivative of log_gamma: the asymptotic series, reflected for negative arguments."""
    z = ag.where(x < 0, 1 - x, x)
    w, series = z + SHIFT, ag.zeros_like(z)
    for k, number in reversed(list(enumerate(BERNOULLI, 1))):
        series = (series + number / (2 * k)) / (w * w)
    value = ag.log(w) - 0.5 / w - series - sum(1 / (z + k) for k in range(SHIFT))
    turn = x - ag.round(x)
    reflected = ag.where(turn == 0, math.nan, value - math.pi / ag.tan(math.pi * turn))
    return ag.where(x < 0, reflected, ag.where(x == 0, -1 / x, value))


def zeta(s: ag.Array, q: ag.Array) -> ag.Array:
    """Hurwitz's zeta function for q > -2, by the Euler-Maclaurin formula."""
    w = q + (SHIFT + 2)
    power = w**-s
    total = power * (w / (s - 1) + 0.5)
    term = power * s / (2 * w)
    for k, number in enumerate(BERNOULLI, 1):
        total = total + ag.where(power == 0, 0, term * number)
        term = term * ((s + 2 * k - 1) / w) * ((s + 2 * k) / w) / ((2 * k + 1) * (2 * k + 2))
    for k in reversed(range(SHIFT + 2)):
        total = total + (q + k) ** -s
    return total


def hurwitz_zeta(s: ag.Array, q: ag.Array) -> ag.Array:
    """zeta() for any q. The terms of a negative q mirror those of 1 - its fractional part."""
    fraction = q - ag.floor(q)
    mirrored = zeta(s, 1 - fraction) - zeta(s, 1 - q)
    negative = zeta(s, fraction) + ag.where(s % 2 == 0, mirrored, -mirrored)
    negative = ag.where(fraction == 0, math.inf, ag.where(s == ag.floor(s), negative, math.nan))
    value = ag.where(q > 0, zeta(s, q), negative)
    return ag.where(s == 1, math.inf, ag.where(s < 1, math.nan, value))


def polygamma(order: int, x: ag.Array) -> ag.Array:
    if order == 0:
        return digamma(x)
    factor = float((-1) ** (order + 1) * math.factorial(order))
    return factor * hurwitz_zeta(ag.full((), order + 1, x.dtype, x.device), x)


def gammainc(a: ag.Array, x: ag.Array) -> ag.Array:
    """The regularized lower incomplete gamma function. Sums its series until terms vanish."""
    a, x = ag.broadcast_arrays(a, x)
    is_undefined = ~((a >= 0) & (x >= 0)) | ((a == x) & ((a == 0) | ag.isinf(a)))
    is_one, is_zero = (a == 0) | (x > a + 40 + 9 * ag.sqrt(a)), ag.isinf(a)
    x = ag.where(is_one | is_zero | is_undefined, 0, x)

    def step(state: Any) -> Any:
        order, term, total = state
        return order + 1, term * x / (order + 1), total + term

    first = ag.exp(a * ag.log(x) - x - log_gamma(a + 1))
    total = ag.while_loop(
        lambda state: ag.any(state[1] > state[2] * ag.finfo(a).eps), step, (a, first, first * 0)
    )[2]
    return ag.where(is_undefined, math.nan, ag.where(is_zero, 0, ag.where(is_one, 1, total)))


def gammaincc(a: ag.Array, x: ag.Array) -> ag.Array:
    """1 - gammainc(). Where that would cancel, it evaluates Legendre's continued fraction."""
    is_tail = (x > a + 1 + 2 * ag.sqrt(a)) & ag.isfinite(x) & (a > 0)
    fraction = x
    for k in range(48, 0, -1):
        fraction = x - a + (2 * k - 1) + k * (a - k) / fraction
    tail = ag.exp(a * ag.log(x) - x - log_gamma(a)) / fraction
    return ag.where(is_tail, tail, 1 - gammainc(a, x))


def _angles(like: ag.Array) -> ag.Array:
    """Midpoints over half a period, where the midpoint rule converges exponentially."""
    return (ag.arange(64, dtype=like.dtype, device=like.device) + 0.5) * (math.pi / 64)


def scaled_bessel_i(order: int, x: ag.Array) -> ag.Array:
    """exp(-|x|) times the modified Bessel function of order 0 or 1.

    It uses Poisson's integral, and Hankel's asymptotic series for large arguments.
    """
    size, angles = x * ag.copysign(1, x), _angles(x)
    integrand = ag.exp(size[..., None] * (-2 * ag.sin(angles / 2) ** 2))
    near = ag.mean(integrand * ag.sin(angles) ** 2, -1) * x if order else ag.mean(integrand, -1)
    large, series = ag.maximum(size, 100), ag.ones_like(x)
    for k in range(8, 0, -1):
        series = 1 + series * (((2 * k - 1) ** 2 - 4 * order) / (8 * k)) / large
    far = series * ag.rsqrt(2 * math.pi * large)
    return ag.where(size < 100, near, far * ag.sign(x) if order else far)


def bessel_i(order: int, x: ag.Array) -> ag.Array:
    half = ag.exp(x * ag.copysign(0.5, x))  # the whole power would overflow before the result
    return scaled_bessel_i(order, x) * half * half
