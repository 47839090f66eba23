import copy

import pytest
import torch
from comparing import DEVICE, assert_same, check_training, on, python
from torch import nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True))
        self.inner = nn.Sequential(
            nn.MaxPool2d(2),
            nn.Conv2d(8, 8, 3, padding=1, groups=8),
            nn.GroupNorm(2, 8),
            nn.SiLU(),
            nn.ConvTranspose2d(8, 4, 2, stride=2),
        )
        self.last = nn.Sequential(nn.Conv2d(12, 5, 1), nn.Upsample(scale_factor=2, mode="bilinear"))

    def forward(self, x):
        x = self.first(x)
        return self.last(torch.cat([x, self.inner(x)], 1))


class Transformer(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.tokens = nn.Embedding(20, 16)
        self.block = nn.TransformerEncoderLayer(16, 2, 32, dropout, "gelu", batch_first=True)

    def forward(self, ids):
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1], ids.device)
        return functional.linear(
            self.block(self.tokens(ids), mask, is_causal=True), self.tokens.weight
        ).mT


class PackedLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 6, 2, batch_first=True, bidirectional=True)

    def forward(self, x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [3, 7, 1], True, enforce_sorted=False)
        outputs, (_, memory) = self.lstm(packed)
        return nn.utils.rnn.pad_packed_sequence(outputs, True)[0].sum(1) + memory[-1].repeat(1, 2)


MODELS = {
    "unet": lambda: (UNet(), torch.randn(2, 3, 8, 8), torch.randint(5, (2, 16, 16))),
    "transformer": lambda: (Transformer(), *torch.randint(20, (2, 3, 9))),
    "lstm": lambda: (PackedLstm(), torch.randn(3, 7, 4), torch.randint(12, (3,))),
}


def loss_of(model, x, labels):
    return functional.cross_entropy(model(x), labels)


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_five_steps_agree_with_the_cpu(name, compiles):
    model, *batch = MODELS[name]()
    check_training(model, loss_of, batch, compiles)


@pytest.mark.opencl
def test_a_small_net_learns_as_on_the_cpu():
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3))
    check_training(model, loss_of, (torch.randn(5, 1, 4, 4), torch.randint(3, (5,))), False)


def test_inference_without_autograd_agrees_with_the_cpu():
    for name in MODELS:
        model, x, _ = MODELS[name]()
        with torch.inference_mode():
            assert_same(copy.deepcopy(model).to(DEVICE).eval()(x.to(DEVICE)), model.eval()(x))


def test_a_checkpoint_drops_the_same_elements_again():
    model, ids = Transformer(0.3).to(DEVICE), torch.randint(20, (3, 9), device=DEVICE)

    def gradients(forward):
        torch.manual_seed(1)
        return torch.autograd.grad(forward(ids).square().sum(), list(model.parameters()))

    recomputed = gradients(lambda x: checkpoint(model, x, use_reentrant=False))
    torch.testing.assert_close(recomputed, gradients(model), rtol=1e-4, atol=1e-4)


def test_moving_a_model_keeps_its_parameters_and_their_ties():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
    weight = model[1].weight = model[0].weight
    for device in (DEVICE, "cpu"):
        model.to(device)
        assert model[0].weight is model[1].weight is weight
        assert weight.device.type == device


def test_hooks_see_and_change_gradients():
    layer, seen = nn.Linear(2, 1).to(DEVICE), []
    layer.weight.register_hook(lambda grad: grad * 10)
    layer.register_full_backward_hook(lambda _, inputs, outputs: seen.append(outputs[0].item()))
    (3 * layer(torch.ones(1, 2, device=DEVICE, requires_grad=True))).sum().backward()
    assert (layer.weight.grad.tolist(), seen) == ([[30, 30]], [3])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_multiplies_in_16_bits_and_reduces_in_32(dtype):
    model, *batch = MODELS["transformer"]()
    expected = loss_of(model, *batch)
    model, (x, labels) = model.to(DEVICE), on(DEVICE, batch)
    with torch.autocast(DEVICE, dtype):
        logits, loss = model(x), loss_of(model, x, labels)
        assert (logits.dtype, logits.softmax(1).dtype, loss.dtype) == (dtype, *[torch.float32] * 2)
    loss.backward()
    assert_same(loss, expected, 0.03)
    assert model.tokens.weight.grad.dtype == torch.float32


@pytest.mark.parametrize("fused", [False, True])
def test_a_scaler_skips_a_step_that_overflows(fused):
    def program(device):
        x = torch.ones(2, device=device, requires_grad=True)
        optimizer = torch.optim.AdamW([x], 0.1, fused=fused)
        scaler, history = torch.amp.GradScaler(device, 4.0, growth_interval=2), []
        for factor in (1, torch.inf, 1, 2, 1):
            optimizer.zero_grad()
            scaler.scale((x * factor).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            history.append((x.detach().clone(), scaler.get_scale()))
        return history

    assert_same(program(DEVICE), program("cpu"))


def test_a_scaler_needs_no_float64():
    class Refusing(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **kwargs)
            assert getattr(result, "dtype", None) is not torch.float64, op
            return result

    x, scaler = torch.ones(2, device=DEVICE, requires_grad=True), torch.amp.GradScaler(DEVICE, 3.0)
    scaler.scale(x.sum()).backward()
    with Refusing():
        scaler.unscale_(torch.optim.SGD([x]))
    assert x.grad.tolist() == [1, 1]


def test_a_loader_with_workers_and_pinning_feeds_the_device():
    assert torch.ones(1, device=DEVICE).item() == 1  # the device is open before the fork
    loader = DataLoader(TensorDataset(torch.arange(10.0)), 4, num_workers=2, pin_memory=True)
    assert sum(x.to(DEVICE, non_blocking=True).sum() for (x,) in loader).item() == 45


def test_a_long_loop_without_reads_keeps_its_graph_short():
    x = torch.zeros(3, device=DEVICE)
    for _ in range(10000):
        x += 1
    assert x.tolist() == [10000] * 3


STEPS = """
import sys, torch, anygpu.torch
from test_training import MODELS, loss_of, on
model, *batch = MODELS["unet"]()
model, batch = model.to("anygpu"), on("anygpu", batch)
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
for step in range(12):
    size = torch.anygpu.memory_allocated() if step in (6, 11) else ""
    print("step", size, file=sys.stderr, flush=True)
    optimizer.zero_grad()
    loss = loss_of(model, *batch)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    schedule.step()
    assert loss.isfinite()  # reading also frees the reports of range checks
"""


def test_a_step_that_repeats_needs_no_new_plan_or_memory():
    steps = python("-c", STEPS, ANYGPU_DEBUG="plan").stderr.split("step ")[1:]
    assert steps[0].count("\n") > 10
    assert [each.count("\n") for each in steps[3:]] == [1] * 9
    assert int(steps[6]) == int(steps[11])


OUT_OF_MEMORY = """
import torch, anygpu.torch
def trains(size):
    x = torch.rand(size, 1024, device="anygpu", requires_grad=True)
    try:
        (x @ x.T).sum().backward()
        return x.grad.sum().item() > 0
    except torch.OutOfMemoryError as error:
        assert "smaller batch" in str(error), error
        return False
print(trains(20000), trains(100))
"""


def test_running_out_of_memory_can_be_caught_and_survived():
    assert python("-c", OUT_OF_MEMORY, ANYGPU_MEMORY_LIMIT="64MiB").stdout == "False True\n"
