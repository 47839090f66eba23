import copy

import pytest
import torch
from comparing import DEVICE, assert_same, on
from torch import nn
from torch.nn import functional


@pytest.fixture(autouse=True)
def without_earlier_graphs():
    torch.compiler.reset()


def check_compiled(function, *calls, **options):
    compiled = torch.compile(function, **options)
    for arguments in calls:
        ours, theirs = on(DEVICE, arguments), on("cpu", arguments)
        assert_same((compiled(*ours), ours), (function(*theirs), theirs))


def test_the_back_end_has_a_name():
    check_compiled(lambda x: x.sin() @ x, [torch.randn(3, 3)], backend="anygpu", fullgraph=True)


def test_a_graph_is_traced_once_and_runs_as_one_plan(monkeypatch):
    from anygpu.torch import _compile

    compiled, data = torch.compile(lambda x: (x * 2).relu().sum(1)), torch.randn(40, 3)
    there, made = data.to(DEVICE), []
    original = _compile.Trace
    monkeypatch.setattr(_compile, "Trace", lambda *given: made.append(1) or original(*given))
    results = [compiled(there[start : start + 4]) for start in range(4, 40, 4)]
    assert len(made) == 1
    assert_same(torch.cat(results), (data[4:] * 2).relu().sum(1))


def test_a_step_in_parts_has_the_same_gradients_and_needs_less_memory(monkeypatch):
    from anygpu.torch import _splitting

    blocks = [x for _ in range(12) for x in (nn.Conv2d(16, 16, 3, padding=1), nn.Tanh())]
    model = nn.Sequential(nn.Conv2d(3, 16, 1), nn.MaxPool2d(2), *blocks)
    ours, peaks = copy.deepcopy(model).to(DEVICE), []
    for least_bytes, batches in (1 << 60, [4]), (0, [4]), (0, [4, 5, 6]):
        monkeypatch.setattr(_splitting, "LEAST_SAVED_BYTES", least_bytes)
        torch.compiler.reset()
        loss_of = torch.compile(lambda x: ours(x).square().mean())
        for batch in batches:
            x = torch.randn(batch, 3, 32, 32)
            for each in model, ours:
                each.zero_grad()
            model(x).square().mean().backward()
            torch.anygpu.synchronize()
            torch.anygpu.reset_peak_memory_stats()
            loss_of(x.to(DEVICE)).backward()
            assert_same([p.grad for p in ours.parameters()], [p.grad for p in model.parameters()])
        peaks.append(torch.anygpu.max_memory_allocated())
    assert peaks[1] < peaks[0]


def test_shapes_and_numbers_may_change():
    calls = [(torch.randn(n, 4), n / 3, n) for n in (2, 5, 7, 9)]
    check_compiled(lambda x, factor, n: (x * factor).view(n, 2, 2).mT.flatten(), *calls)


def test_writes_to_arguments_and_views_of_them_work():
    def function(x, y):
        x.mul_(2)
        y[1:, ::2] += x[0, :2]
        return x[1], y.t()

    check_compiled(function, *[[torch.randn(3, 3), torch.randn(4, 3).t()]] * 2)
    whole = torch.ones(6, 3, device=DEVICE)
    row, _ = torch.compile(function)(whole[3:], torch.zeros(3, 4, device=DEVICE))
    row += 1
    assert whole[:, 0].tolist() == [1, 1, 1, 2, 3, 2]


def test_work_that_needs_the_host_runs_all_the_same():
    def function(x):
        return torch.linalg.inv(x).cpu() + 1, x[x > 0].sum()

    check_compiled(function, *([torch.randn(3, 3) + 3 * torch.eye(3)] for _ in range(2)))


def test_each_call_draws_anew_and_the_backward_pass_remembers():
    compiled = torch.compile(lambda x: functional.dropout(x, 0.5))
    x = torch.ones(100, device=DEVICE, requires_grad=True)
    first, second = compiled(x), compiled(x)
    first.sum().backward()
    assert torch.equal(x.grad, first)
    assert not torch.equal(first, second)
    torch.manual_seed(0)
    assert torch.equal(compiled(x), first)


def test_autocast_applies_within_a_graph():
    layer, x = nn.Linear(4, 4).to(DEVICE), torch.randn(2, 4, device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        torch.testing.assert_close(torch.compile(layer)(x), layer(x))


def test_a_compiled_optimizer_follows_the_cpu():
    def trained(model, x, compiles):
        optimizer = torch.optim.AdamW(model.parameters(), 0.1)
        step = torch.compile(lambda: optimizer.step()) if compiles else optimizer.step
        for _ in range(4):
            optimizer.zero_grad()
            model(x).square().sum().backward()
            step()
        return model.state_dict()

    model, x = nn.Linear(3, 2), torch.randn(5, 3)
    ours = trained(copy.deepcopy(model).to(DEVICE), x.to(DEVICE), True)
    assert_same(ours, trained(model, x, False))
