"""An operator is traced once for each signature. No call may get the trace of a different one."""

import pytest
import torch
from comparing import DEVICE, assert_same


def numbers(device):
    x = torch.arange(4, device=device)
    return [x * n for n in (1, 1.0, True, 0.0, 1j)], [(x * n).signbit() for n in (0.0, -0.0)]


def default_types(device):
    x, results = torch.arange(3, device=device), []
    for dtype in torch.float32, torch.float16, torch.float32:
        torch.set_default_dtype(dtype)
        results.append(x / 2)
    return results


def aliases(device):
    x, y = (torch.arange(6.0, device=device) + n for n in (0, 10))
    return x.mul_(y).clone(), x.mul_(x).clone(), x[:3].add_(y[3:]).clone(), x[3:].add_(x[:3]), x


def layouts(device):
    x = torch.arange(27.0, device=device).view(3, 3, 3)
    return [each.cumsum(0) for each in (x[0], x[1], x[0].T, x[:, 0], x[0].T.contiguous())]


def unwritten(device):
    fresh, used = torch.empty(4, device=device), torch.ones(4, device=device)
    for x in fresh, used:
        x[:2].fill_(3)
    return fresh[:2], used


def lists(device):
    xs = [torch.ones(2, 3, device=device), torch.ones(3, 2, device=device).T.half()]
    for factor in 0.5, 3, 0.25:
        torch._foreach_addcmul_(xs, xs, torch._foreach_sqrt(xs), value=factor)
        torch._foreach_add_(xs, [x[:1] for x in torch._foreach_mul(xs, 2)], alpha=factor)
        torch._foreach_div_(xs, [factor, 2.0])
    return xs


@pytest.mark.parametrize("program", [numbers, default_types, aliases, layouts, unwritten, lists])
def test_similar_calls_are_told_apart(program):
    for _ in range(2):
        assert_same(program(DEVICE), program("cpu"))


def test_each_call_draws_new_random_numbers():
    x = torch.ones(64, device=DEVICE)
    assert len({tuple(torch.nn.functional.dropout(x).tolist()) for _ in range(3)}) == 3


def test_an_update_of_a_list_is_noticed_by_autograd():
    x, w = torch.ones(2, device=DEVICE), torch.ones(2, device=DEVICE, requires_grad=True)
    y = (x * w).sum()
    torch._foreach_mul_([x], 0.5)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()
