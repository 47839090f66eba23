import anygpu as ag
import numpy as np
import pytest

COUNT = 40_000


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda g: g.uniform(1, 3, COUNT), 2, 3**-0.5),
        (lambda g: g.random(COUNT, ag.float64), 0.5, 12**-0.5),
        (lambda g: g.normal(5, 2, COUNT), 5, 2),
        (lambda g: g.truncated_normal(COUNT), 0, 0.8796),
        (lambda g: g.exponential(2, COUNT), 2, 2),
        (lambda g: g.integers(-1, 2, COUNT, ag.int8), 0, (2 / 3) ** 0.5),
        (lambda g: g.integers(2**60, size=COUNT), 2**59, 2**60 * 12**-0.5),
        (lambda g: g.bernoulli(0.2, COUNT), 0.2, 0.4),
        (lambda g: g.categorical(ag.log(ag.broadcast_to([0.8, 0.2], (COUNT, 2)))), 0.2, 0.4),
        (lambda g: g.choice([0, 9, 1], COUNT, p=[0.8, 0, 0.2]), 0.2, 0.4),
        (lambda g: ag.nn.dropout(ag.ones(COUNT), 0.2, g), 1, 0.5),
    ],
)
def test_moments(draw, mean, deviation):
    numbers = draw(ag.random.default_rng(3)).numpy().astype(float)
    assert numbers.mean() == pytest.approx(mean, abs=4 * deviation / COUNT**0.5)
    assert numbers.std() == pytest.approx(deviation, rel=0.03)


def test_a_seed_repeats_and_draws_differ():
    ag.random.seed(7)
    first, second = ag.random.rand(999), ag.random.rand(999)
    ag.random.seed(7)
    assert ag.array_equal(ag.random.rand(999), first)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.12
    assert ag.random.random(COUNT, ag.bfloat16).max() < 1


def test_orders():
    generator, x = ag.random.default_rng(0), ag.arange(50)
    generator.shuffle(x)
    assert x.tolist() != sorted(x.tolist()) == list(range(50))
    assert len(set(generator.choice(50, 40, replace=False).tolist())) == 40


@pytest.mark.opencl
def test_devices_draw_the_same_bits():
    ours, theirs = (
        ag.random.default_rng(2**40 + 5, device=each).random(99) for each in ("cpu", None)
    )
    assert ours.device != theirs.device
    assert ours.tolist() == theirs.tolist()
    with pytest.raises(ValueError, match="to_device"):
        ours + theirs
    assert (ours.to_device(theirs.device) == theirs).all()
