import copy

import pytest
import torch
from comparing import DEVICE
from torch import distributions
from torch.nn import functional

COUNT = 20000

DRAWS = {
    "uniform": lambda x: x.uniform_(-1, 3),
    "normal": lambda x: x.normal_(2, 3),
    "normal_around": lambda x: torch.normal(x + 1, x + 2),
    "log_normal": lambda x: x.log_normal_(0, 0.5),
    "exponential": lambda x: x.exponential_(2),
    "cauchy": lambda x: x.cauchy_(1, 2),
    "geometric": lambda x: x.geometric_(0.3),
    "bernoulli": lambda x: torch.bernoulli(x + 0.2),
    "randint": lambda x: torch.randint_like(x, -3, 9),
    "dropout": lambda x: functional.dropout(x + 1, 0.75),
    "rrelu": lambda x: functional.rrelu(x - 1, training=True),
    "truncated": lambda x: torch.nn.init.trunc_normal_(x),
    "gamma": lambda x: distributions.Gamma(x + 0.6, 2).sample(),
    "beta": lambda x: distributions.Beta(x + 2, 5).sample(),
    "binomial": lambda x: torch.binomial(x + 30, x + 0.2),
    "poisson": lambda x: torch.poisson(x + 6.5),
    "with_replacement": lambda x: torch.multinomial(x.new_tensor([1, 0, 3, 2]), len(x), True),
    "categorical": lambda x: torch.multinomial(x[:, None] + x.new_tensor([1, 0, 3, 2]), 1)[:, 0],
    "second_pick": lambda x: torch.multinomial(x[:, None] + x.new_tensor([1, 0, 3, 2]), 2)[:, 1],
}


@pytest.mark.parametrize("name", DRAWS)
def test_the_distribution_is_that_of_the_cpu(name):
    ours, theirs = (
        DRAWS[name](torch.zeros(COUNT, device=device)).cpu().sort().values
        for device in (DEVICE, "cpu")
    )
    assert ours.dtype == theirs.dtype
    points = torch.cat([ours, theirs])
    below = [torch.searchsorted(each, points, right=True) / COUNT for each in (ours, theirs)]
    assert (below[0] - below[1]).abs().max() < 0.02  # Kolmogorov and Smirnov's test, at 0.1%


@pytest.mark.opencl
def test_a_seed_or_a_state_repeats_the_numbers():
    torch.manual_seed(3)
    first, state = torch.rand(5, device=DEVICE), torch.anygpu.get_rng_state()
    second = torch.randperm(50, device=DEVICE)
    assert sorted(second.tolist()) == list(range(50)) != second.tolist()
    torch.anygpu.set_rng_state(state)
    assert torch.equal(torch.randperm(50, device=DEVICE), second)
    assert not torch.equal(torch.rand(5, device=DEVICE), first)
    torch.manual_seed(3)
    assert torch.equal(torch.rand(5, device=DEVICE), first)


def test_drawing_leaves_the_generator_of_the_cpu_alone():
    state = torch.get_rng_state()
    torch.randn(3, device=DEVICE)
    assert torch.equal(state, torch.get_rng_state())


def test_a_generator_has_a_stream_of_its_own():
    generator, state = torch.Generator(DEVICE).manual_seed(1), torch.anygpu.get_rng_state()
    twin = copy.deepcopy(generator)
    assert twin.device.type == DEVICE
    assert all(isinstance(each, torch.Generator) for each in (twin, torch.default_generator))
    draws = [torch.randn(4, device=DEVICE, generator=each) for each in (generator, twin, twin)]
    assert torch.equal(draws[0], draws[1])
    assert not torch.equal(draws[1], draws[2])
    assert torch.equal(state, torch.anygpu.get_rng_state())
