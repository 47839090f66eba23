import random

import pytest
import torch
from comparing import DEVICE, assert_same, check


def random_view(x, draw):
    """One of PyTorch's ways to make a view. It depends only on `draw` and the layout."""
    if x.ndim == 0 or x.numel() == 0:
        return x[None]
    axis, other = draw.randrange(x.ndim), draw.randrange(x.ndim)
    size = x.shape[axis]
    start = draw.randrange(size)
    choices = [
        lambda: x.transpose(axis, other),
        lambda: x.select(axis, start),
        lambda: x[(slice(None),) * axis + (slice(start // 2, None, draw.randint(1, 3)),)],
        lambda: x.narrow(axis, start, size - start),
        lambda: x.unsqueeze(axis),
        lambda: x.diagonal(0, axis, other) if axis != other else x,
        lambda: x.unflatten(axis, (2, -1)) if size % 2 == 0 else x,
        lambda: x.flatten(axis) if x.is_contiguous() else x,
        lambda: x.unfold(axis, min(2, size), 2),
    ]
    return draw.choice(choices)()


@pytest.mark.parametrize("seed", range(60))
def test_writes_through_random_views_reach_all_aliases(seed):
    def program(base):
        draw = random.Random(seed)
        views = [base.permute(draw.sample(range(4), 4)) * 1]
        for _ in range(6):
            views.append(random_view(draw.choice(views[-2:]), draw))
        before = [view.clone() for view in views]
        for view in draw.sample(views, 3):
            view.mul_(2).add_(torch.arange(view.numel(), device=view.device).view(view.shape))
        return before, views, [(view + 1).is_contiguous() for view in views]

    check(program, torch.randn(4, 3, 6, 5))


@pytest.mark.opencl
def test_overlapping_and_broadcast_views_are_read():
    check(lambda x: (x.unfold(0, 4, 1) + 0, x.as_strided((3, 3), (2, 3), 1) * 2), torch.randn(12))
    check(lambda x: x[:, None].expand(3, 4, 2).sum(0), torch.randn(3, 2))


def test_a_write_to_a_broadcast_view_is_refused():
    with pytest.raises(RuntimeError, match="more than one element"):
        torch.zeros(1, device=DEVICE).expand(3).add_(1)


@pytest.mark.opencl
def test_a_view_of_another_type_shares_the_bytes():
    def program(x):
        bits = x.view(torch.int32)
        bits[1] &= 0x7FFFFFFF
        return (
            x.clone(),
            bits.clone(),
            x.view(torch.uint8)[3:9].clone(),
            x.view(torch.bfloat16)[1::2],
        )

    check(program, -torch.rand(6))


def test_the_gradient_flows_through_a_write_to_a_view():
    def program(x):
        y = x * 2
        y.t()[1].mul_(x[0])
        y.square().sum().backward()
        return x.grad

    check(program, torch.randn(3, 3, requires_grad=True))


def test_a_saved_tensor_that_is_overwritten_is_noticed():
    y = torch.ones(2, device=DEVICE, requires_grad=True).exp()
    y.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_copy_does_not_see_later_writes():
    x = torch.zeros(300, 300, device=DEVICE)
    torch.anygpu.synchronize()
    copy, lazy = x.clone(), x + 1
    x[5] = 7
    x.data.add_(1)
    assert (copy.sum().item(), lazy.sum().item(), x.sum().item()) == (0, 90000, 92100)


def test_resizing_keeps_the_content_and_the_aliases():
    def program(x):
        view = x[:2]
        x.resize_(3, 4)[1:] = 5
        view += 1
        return x, torch.add(x, 1, out=x.new_empty(0))

    check(program, torch.randn(4))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_results_have_the_strides_that_they_have_on_the_cpu(layout):
    def program(x, weight):
        x = x.contiguous(memory_format=layout)
        y = torch.conv2d(x, weight, padding=1)
        pooled = torch.max_pool2d(y, 2)
        results = (
            y,
            y.relu() + x[:, :1],
            pooled,
            torch.cat([y, y], 1),
            y.clone(),
            y.mT.exp(),
            y.half(),
        )
        return results, [each.stride() for each in results], y.view(2, 4, 6, 3, 2)[..., 1]

    check(program, torch.randn(2, 3, 6, 6), torch.randn(4, 3, 3, 3) / 4, tolerance=2e-3)


def test_transfers_keep_strides_and_convert_types():
    x = torch.randn(2, 3, 4, dtype=torch.float64).permute(2, 0, 1)
    there = x.to(DEVICE, torch.float32, non_blocking=True)
    assert there.stride() == there.to("cpu", non_blocking=True).stride() == x.stride()
    assert_same(there, x.float(), 0)
    target = torch.zeros(4, 2, 6, dtype=torch.int64)
    target[..., ::2].copy_(there)
    assert torch.equal(target[..., ::2], x.float().long())
