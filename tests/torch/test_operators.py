"""What scripts/torch_tests.py leaves out: other types than float32, errors, and edge cases."""

import itertools
import math
import operator

import pytest
import torch
from comparing import DEVICE, assert_same, check
from torch.nn import functional

DTYPES = torch.bool, torch.uint8, torch.int32, torch.int64, torch.bfloat16, torch.float32


@pytest.mark.parametrize("function", [operator.add, operator.mul, operator.truediv, operator.lt])
def test_types_are_promoted_as_on_the_cpu(function):
    for first, second in itertools.product(DTYPES, repeat=2):
        a, b = torch.tensor([0, 1, 3]).to(first), torch.tensor([2, 1, 5]).to(second)
        check(lambda a, b: (function(a, b), function(a, b[2]), function(a[2], b[0])), a, b)
        check(lambda a, b=b: function(a, b[0]), a)  # a number on the CPU
    for dtype, number in itertools.product(DTYPES, (True, 3, -1, 2.5)):
        check(lambda a, number=number: function(a, number), torch.tensor([0, 1, 3]).to(dtype))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64, torch.float16, torch.float64])
def test_other_types_give_the_results_of_the_cpu(dtype):
    def program(x, y):
        return (
            [torch.div(x, y, rounding_mode=mode) for mode in (None, "floor", "trunc")],
            (x % y, x.fmod(y), x**2, -x, x.abs(), x.clamp(-2, 3), x.sign(), x.round(), x.exp()),
            (
                x.sum(),
                x.cumsum(0),
                x.prod(0),
                x.max(0),
                x.sort(descending=True),
                x.any(),
                x.argmin(),
            ),
            (torch.where(x > 0, x, 0), x.masked_fill(y > 0, 9), x[y.long()], x.bool(), x.float()),
        )

    x, y = torch.tensor([-7, 5, 0, 3]).to(dtype), torch.tensor([2, -3, 1, -1]).to(dtype)
    check(program, x, y, tolerance=1e-3)


def test_a_large_factor_does_not_overflow_16_bits():
    check(lambda x: (x * 65536.0, x / 1e5, x == 0.1), torch.tensor([1e-3, 0.1]).half(), tolerance=0)


def test_ranges_have_the_elements_of_the_cpu():
    def program(x):
        ranges = [(5,), (2, 2), (0, 1, 0.1), (9, -3, -4), (1 << 40, (1 << 40) + 3), (0.5, 4)]
        return [torch.arange(*each, device=x.device) for each in ranges]

    check(program, torch.zeros(1), tolerance=1e-6)


def test_masks_and_indices_read_and_write():
    def program(x):
        y = x.clone()
        y[y > 1] = 0
        y[[0, 2], 1:] = x[:2, :3]
        y[:, torch.tensor([True, False, True, False])] += 1
        y.index_put_((torch.tensor([1, 1], device=x.device),), x[:2], accumulate=True)
        return y, x[x < 0], x[torch.tensor([[2], [0]]), torch.tensor([1, -1])]

    check(program, torch.randn(3, 4))


def test_special_functions_are_accurate_over_their_range():
    x = torch.tensor([-30.5, -2.3, -1e-3, 0, 1e-6, 0.3, 1, 4.5, 60, 250, math.inf])
    for name in ("gammaln", "digamma", "erfcx", "i0e", "i1e"):
        check(getattr(torch.special, name), x, tolerance=2e-5)
    check(torch.special.ndtri, torch.tensor([0, 1e-30, 1e-4, 0.3, 0.5, 0.99, 1]), tolerance=1e-5)


@pytest.mark.opencl
@pytest.mark.parametrize(
    "options",
    [{"is_causal": True}, {"enable_gqa": True}, {"attn_mask": torch.arange(7) > 1}, {"scale": 0.3}],
)
def test_attention_has_the_values_and_gradients_of_the_cpu(options):
    def program(q, k, v, options):
        y = functional.scaled_dot_product_attention(q, k, v, **options)
        return y, torch.autograd.grad(y.square().sum(), (q, k, v))

    heads = 2 if "enable_gqa" in options else 4
    shapes = (2, 4, 5, 8), (2, heads, 7, 8), (2, heads, 7, 8)
    options = {name: x.expand(5, 7) if name == "attn_mask" else x for name, x in options.items()}
    check(program, *(torch.randn(shape, requires_grad=True) for shape in shapes), options)


def test_the_backward_pass_of_attention_drops_the_same_weights():
    q, k = torch.randn(2, 1, 1, 6, 6, device=DEVICE)
    v = torch.eye(6, device=DEVICE).expand(1, 1, 6, 6).clone().requires_grad_()
    weights = functional.scaled_dot_product_attention(q, k, v, dropout_p=0.5)
    weights.sum().backward()
    assert 0 < (weights == 0).sum() < 36
    torch.testing.assert_close(v.grad[..., 0], weights.sum(-2))


def test_a_gradient_penalty_passes_through_convolutions_and_attention():
    def program(x, weight):
        y = functional.leaky_relu(functional.conv2d(x, weight, stride=2))
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            y = functional.scaled_dot_product_attention(y, y, y)
        [slope] = torch.autograd.grad(y.sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), weight)

    x, weight = torch.randn(2, 3, 7, 7), torch.randn(4, 3, 3, 3) / 4
    check(program, x.requires_grad_(), weight.requires_grad_(), tolerance=1e-3)


def test_the_transforms_of_torch_func_pass_through_fused_operators():
    def program(x, labels):
        def loss(x, label):
            y = functional.scaled_dot_product_attention(x, x, x)
            return functional.cross_entropy(y[:1], label[None])

        per_sample = torch.func.vmap(torch.func.grad(loss))(x, labels)
        return per_sample, torch.func.jvp(lambda x: loss(x, labels[0]), (x[0],), (x[1],))

    check(program, torch.randn(2, 3, 4), torch.tensor([1, 3]))


def test_an_encoder_with_padding_infers_without_nested_tensors():
    encoder = torch.nn.TransformerEncoder(
        torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1
    )

    @torch.no_grad()
    def program(x, padding):
        return encoder.to(x.device).eval()(x, src_key_padding_mask=padding)[:, :2]

    check(program, torch.randn(2, 3, 4), torch.tensor([[0, 0, 0], [0, 0, 1]]).bool())


@pytest.mark.parametrize(
    ("program", "error", "words"),
    [
        (lambda x: x + torch.ones(3), RuntimeError, "two devices"),
        (lambda x: x + x[:2], RuntimeError, "add"),
        (lambda x: x[None] @ x[None], RuntimeError, "1x3 and 1x3"),
        (lambda x: x[None] @ x.double()[:, None], RuntimeError, "same dtype"),
        (lambda x: x.long().add_(0.5), RuntimeError, "can't be cast"),
        (lambda x: x.long().add(1, alpha=0.5), RuntimeError, "integral"),
        (lambda x: x.half().masked_fill(x > 0, -1e9), RuntimeError, "overflow"),
        (lambda x: (x.long() % 0).cpu(), RuntimeError, "ZeroDivisionError"),
        (lambda x: x & x, NotImplementedError, "bitwise_and"),
        (lambda x: x.sum(3), IndexError, "out of range"),
        (lambda x: x[x.long() + 5].cpu(), IndexError, "index 6"),
        (lambda x: functional.embedding(-x.long(), x[:, None]).cpu(), IndexError, "embedding"),
        (lambda x: functional.cross_entropy(x, x[0].long() + 2).item(), IndexError, "target 3"),
        (lambda x: torch.special.airy_ai(x), NotImplementedError, "aten::special_airy_ai"),
        (lambda x: x.to(torch.float8_e5m2), NotImplementedError, "float8_e5m2"),
        (lambda x: x.to("anygpu:1"), RuntimeError, "one device"),
        (lambda x: x.untyped_storage().resize_(0), NotImplementedError, "resize_"),
    ],
)
def test_an_error_names_its_cause(program, error, words):
    with pytest.raises(error, match=words):
        program(torch.ones(3, device=DEVICE))
    assert torch.ones(3, device=DEVICE).sum().item() == 3


def rotary(device):
    x = torch.randn(2, 5, 8).to(device).requires_grad_()
    angles = torch.outer(torch.arange(5.0, device=device), torch.rand(4).to(device))
    turned = torch.view_as_complex(x.reshape(2, 5, 4, 2)) * torch.polar(
        torch.ones_like(angles), angles
    )
    y = torch.view_as_real(turned).flatten(2)
    return y, torch.autograd.grad(y.sin().sum(), x)


def spectrogram(device):
    x, window = torch.randn(2, 100).to(device).requires_grad_(), torch.hann_window(16).to(device)
    spectrum = torch.stft(x, 16, window=window, return_complex=True)
    back = torch.istft(spectrum * (1 + 0.5j), 16, window=window)
    return spectrum, back, torch.autograd.grad(spectrum.abs().sum() + back.square().sum(), x)


def complex_views(device):
    z = torch.randn(3, 4, dtype=torch.complex64).to(device)
    conjugate = z.conj()
    z.real[0] += 1
    conjugate.imag[1].mul_(2)
    conjugate[2] = 1 + 2j
    return z, conjugate, conjugate.imag, conjugate @ z.T, torch.vdot(z[0], conjugate[1])


@pytest.mark.parametrize("program", [rotary, spectrogram, complex_views])
def test_complex_numbers_are_the_cpus(program):
    def seeded(device):
        torch.manual_seed(0)
        return program(device)

    assert_same(seeded(DEVICE), seeded("cpu"))
