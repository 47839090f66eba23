import anygpu as ag
import numpy as np
import pytest
from anygpu import _formulas
from drawing import EVERY_TYPE, FLOATS, INTEGERS, NUMBERS, check, draw, draw_shape

LOGICAL = [*INTEGERS, "bool"]


def table(*rows):
    return [pytest.param(name, dtypes, id=name) for names, dtypes in rows for name in names.split()]


UNARY = table(
    ("acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2", FLOATS),
    ("reciprocal sin sinh sqrt tan tanh signbit", FLOATS),
    ("ceil floor trunc round negative positive sign square", NUMBERS),
    ("abs isfinite isinf isnan logical_not", EVERY_TYPE),
    ("bitwise_invert", LOGICAL),
)
BINARY = table(
    ("atan2 copysign divide hypot logaddexp pow", FLOATS),
    ("subtract remainder fmod", NUMBERS),
    ("add multiply maximum minimum logical_and logical_or logical_xor", EVERY_TYPE),
    ("equal not_equal less less_equal greater greater_equal", EVERY_TYPE),
    ("bitwise_and bitwise_or bitwise_xor", LOGICAL[:7]),
    ("bitwise_left_shift bitwise_right_shift", INTEGERS[:7]),
)


@pytest.mark.parametrize(("name", "dtypes"), UNARY)
def test_unary(cases, name, dtypes):
    for rng in cases:
        host, x = draw(rng, dtypes=dtypes)
        check(getattr(ag, name)(x), getattr(np, name)(host))


@pytest.mark.parametrize(("name", "dtypes"), BINARY)
def test_binary_with_broadcasting_and_promotion(cases, name, dtypes):
    for rng in cases:
        shape = draw_shape(rng)
        other = tuple(int(rng.choice([1, extent])) for extent in shape[rng.integers(2) :])
        (a, x), (b, y) = draw(rng, shape, dtypes), draw(rng, other, dtypes)
        check(getattr(ag, name)(x, y), getattr(np, name)(a, b))


def test_floor_divide_differs_from_numpys_only_beside_infinities(cases):
    for rng in cases:
        (a, x), (b, y) = draw(rng, (5, 9), NUMBERS), draw(rng, (9,), NUMBERS)
        check(_formulas.floor_divide(x, y), a // b)
        expected = a // b
        if expected.dtype.kind == "f":
            expected = np.where(np.isinf(a) | np.isinf(b), a / b, expected)
        check(x // y, expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nextafter_is_exact(cases, dtype):
    for rng in cases:
        (a, x), (b, y) = draw(rng, (99,), [dtype]), draw(rng, (99,), [dtype])
        np.testing.assert_array_equal(ag.nextafter(x, y), np.nextafter(a, b))


@pytest.mark.sampled
def test_casts_and_selection(cases):
    for rng in cases:
        (a, x), (b, y) = draw(rng, (4, 9), special=False), draw(rng, (9,))
        dtype = str(rng.choice(EVERY_TYPE))
        check(ag.abs(x).astype(dtype), np.abs(a).astype(dtype))
        check(ag.where(x, x, y), np.where(a, a, b))
        check(ag.clip(x + 0, 1, 3), np.clip(a + 0, 1, 3), np.result_type(a, 1))


def test_promotion_is_numpys():
    for first in EVERY_TYPE:
        for second in EVERY_TYPE:
            assert ag.result_type(first, second) == np.result_type(first, second)


def test_plain_numbers_take_the_type_beside_them():
    assert (ag.ones(2, ag.bfloat16) * 0.5).dtype is ag.bfloat16
    assert (ag.ones(2, ag.uint8) + 1).dtype is ag.uint8
    assert (ag.arange(2) / 2).dtype is (ag.arange(2) * 0.5).dtype is ag.float32
    assert (ag.ones((), ag.float64) * 0.1).item() == 0.1
    assert (ag.zeros((), ag.uint64) + (2**64 - 1)).item() == 2**64 - 1
    assert (ag.arange(2, dtype=ag.uint8) < 300).tolist() == [True, True]
    with pytest.raises(OverflowError, match="300 does not fit into uint8"):
        ag.ones(2, ag.uint8) + 300


def test_integer_powers_and_rounding():
    assert (ag.asarray([-2, -1, 1, 3]) ** ag.asarray([3, -3, -1, -1])).tolist() == [-8, -1, 1, 0]
    assert ag.round(ag.asarray([15, 25, -26]), -1).tolist() == [20, 20, -30]
    check(ag.round(ag.asarray([0.126, 2.5]), 2), [0.13, 2.5], "float32")


def test_operators_take_lists_and_numpys_arrays():
    x = ag.arange(3)
    for result in (np.arange(3) + x, x + np.arange(3), [0, 1, 2] + x, np.int64(2) * x):  # noqa: RUF005
        check(result, [0, 2, 4])
    assert (x == "text") is False


def test_updates_in_place_keep_type_and_shape():
    x = view = ag.arange(3)
    x += 1
    assert view.tolist() == [1, 2, 3]
    with pytest.raises(TypeError, match="float32 in an array of int64"):
        x += 0.5
    with pytest.raises(ValueError, match=r"\[2, 3\]"):
        x += ag.ones((2, 3), int)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ag.ones(2) + ag.ones(3), ValueError, r"\[2\] and \[3\] do not broadcast"),
        (lambda: ag.ones(2) & 1, TypeError, "float32"),
        (lambda: ag.zeros(1, "datetime64"), TypeError, "no type"),
        (lambda: ag.exp("text"), TypeError, "this str"),
        (lambda: ag.zeros(-1), ValueError, "negative"),
        (lambda: ag.zeros((1 << 20, 1 << 20)), MemoryError, "elements"),
        (lambda: ag.zeros(1, device="opencl9:9"), ValueError, "This machine has"),
        (lambda: bool(ag.ones(2)), ValueError, "any"),
        (lambda: ag.ones(2).sum(1), IndexError, "axis 1"),
        (lambda: ag.ones(6).reshape(4, -1), ValueError, r"\[6\]"),
    ],
)
def test_mistakes_are_named(call, error, text):
    with pytest.raises(error, match=text):
        call()
