"""Runs the same code on PyTorch's CPU and on anygpu."""

import copy
import os
import subprocess
import sys

import torch
from torch.utils import _pytree as pytree

DEVICE = "anygpu"


def on(device, values):
    def moved(x):
        return x.detach().to(device, copy=True).requires_grad_(x.requires_grad)

    return pytree.tree_map_only(torch.Tensor, moved, values)


def assert_same(ours, theirs, tolerance=1e-4):
    on_cpu = pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, ours)
    torch.testing.assert_close(on_cpu, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)


def check(function, *arguments, tolerance=1e-4):
    ours = function(*on(DEVICE, arguments))
    assert_same(ours, function(*on("cpu", arguments)), tolerance)
    return ours


def trained(model, loss_of, batch, device, compiles=False, steps=5, rate=0.02):
    """Returns the losses of some steps of SGD, and the state that they leave."""
    model, batch = copy.deepcopy(model).to(device), on(device, batch)
    optimizer = torch.optim.SGD(model.parameters(), rate, momentum=0.9)
    forward, losses = torch.compile(model) if compiles else model, []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(forward, *batch)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses), model.state_dict()


def check_training(model, loss_of, batch, compiles, tolerance=1e-3, **options):
    torch.compiler.reset()
    theirs = trained(model, loss_of, batch, "cpu", **options)
    assert theirs[0][-1] < theirs[0][0]
    assert_same(trained(model, loss_of, batch, DEVICE, compiles, **options), theirs, tolerance)


def python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | variables,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done
