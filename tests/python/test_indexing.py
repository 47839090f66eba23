import anygpu as ag
import numpy as np
import pytest
from drawing import NUMBERS, check, draw, draw_shape

pytestmark = pytest.mark.sampled


def draw_key(rng, shape, advanced):
    key = []
    count = int(rng.integers(1, 4))
    for extent in shape[: rng.integers(len(shape) + 1)]:
        kind = int(rng.integers(7 if advanced else 4)) if extent else 0
        if kind < 2:
            start, stop = (rng.choice([None, int(rng.integers(-9, 10))]) for _ in range(2))
            key.append(slice(start, stop, int(rng.choice([1, 1, 2, 3, -1, -2]))))
        elif kind < 4:
            key += [None] * (kind == 3) + [int(rng.integers(-extent, extent))]
        elif kind < 6 or extent < count:
            key.append(rng.integers(-extent, extent, (count,) if kind == 4 else (2, 1)))
        else:
            key.append(rng.permutation(extent) < count)
    return tuple(key)


@pytest.mark.parametrize("advanced", [False, True])
def test_reading(cases, advanced):
    for rng in cases:
        host, x = draw(rng)
        for _ in range(3):
            key = draw_key(rng, host.shape, advanced)
            host, x = np.asarray(host[key]), x[key]
            check(x, host)


@pytest.mark.parametrize("advanced", [False, True])
def test_assignment_through_a_view(cases, advanced):
    for rng in cases:
        host, x = draw(rng, draw_shape(rng, 2))
        outer = (*draw_key(rng, host.shape, False), ...)
        key = draw_key(rng, host[outer].shape, advanced)
        values, y = draw(rng, np.shape(host[outer][key])[rng.integers(2) :], [x.dtype.name])
        host[outer][key] = values
        x[outer][key] = y
        check(x, host)


def test_masks(cases):
    for rng in cases:
        host, x = draw(rng, draw_shape(rng, 1))
        mask, m = draw(rng, host.shape[: rng.integers(host.ndim + 1)], ["bool"])
        check(x[m], host[mask])
        host[mask], x[m] = host[mask][::-1].copy(), x[m][::-1]
        check(x, host)
        host[~mask], x[~m] = 1, 1
        check(x, host)


def test_repeated_positions_add_up(cases):
    for rng in cases:
        rows, count = rng.choice([5, 3000], 2)
        host, x = draw(rng, (rows, 2), NUMBERS[1:4] + NUMBERS[8:], special=False)
        values, y = draw(rng, (count, 2), [x.dtype.name], special=False)
        positions = rng.integers(rows, size=count)
        np.add.at(host, positions, values)
        x.add_at(positions, y)
        check(x, host, tolerance=1e-3)


def test_views_share_and_copies_do_not():
    x = ag.arange(6)
    matrix, copy, element, later = x.reshape(2, 3), x.copy(), x[0], x + 0
    matrix.T[0] = -1
    x[1], x[2] = x[2], x[1]
    assert x.tolist() == [-1, 2, 1, -1, 4, 5]
    assert copy.tolist() == later.tolist() == [0, 1, 2, 3, 4, 5]
    assert element == 0


@pytest.mark.parametrize("key", [3, [0, 3], np.array([-4]), (0, 0), 0.5, [True], (..., ...)])
def test_wrong_indices_are_refused(key):
    x = ag.zeros(3)
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 1


def test_a_reshape_is_a_view_where_it_is_in_numpy():
    for reshaped in (
        lambda x: x[:, ::2].reshape(-1),
        lambda x: x.T.reshape(2, 2, 3)[1].reshape(2, 3, 1),
        lambda x: x[::-1, ::-1].reshape(2, 6)[:, 1::3].reshape(-1),
        lambda x: x[:, :3].reshape(-1),
        lambda x: x[:, ::2].ravel(),
    ):
        host, x = np.arange(12).reshape(3, 4), ag.arange(12).reshape(3, 4)
        reshaped(host)[1:], reshaped(x)[1:] = -1, -1
        check(x, host)


def test_diagonals_and_broadcasts_follow_their_array_until_they_are_assigned_to():
    x = ag.zeros((2, 2))
    diagonal, spread = ag.diagonal(x), ag.broadcast_to(x[0], (2, 2))
    x += 1
    diagonal[0] = 7
    x += 1
    assert (diagonal.tolist(), spread.tolist()) == ([7, 1], [[2, 2], [2, 2]])
