"""Five training steps of well-known models agree with PyTorch's CPU. The large ones are shrunk."""

import pytest
import torch
import transformers
from comparing import DEVICE, check_training
from torch import nn
from torch.nn import functional
from torchvision import models
from torchvision.models.convnext import CNBlockConfig

SIZES = {"num_hidden_layers": 2, "hidden_size": 32, "num_attention_heads": 4, "vocab_size": 99}


def classifier(model, size=64):
    batch = torch.randn(8, 3, size, size), torch.randint(10, (8,))
    return model, lambda model, x, labels: functional.cross_entropy(model(x), labels), batch


def convnext():
    return models.ConvNeXt([CNBlockConfig(16, 32, 2), CNBlockConfig(32, None, 2)], num_classes=10)


class Dcgan(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator = nn.Sequential(
            *(nn.ConvTranspose2d(8, 16, 4, bias=False), nn.BatchNorm2d(16), nn.ReLU(True)),
            *(nn.ConvTranspose2d(16, 8, 4, 2, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU(True)),
            *(nn.ConvTranspose2d(8, 3, 4, 2, 1), nn.Tanh()),
        )
        self.critic = nn.Sequential(
            *(nn.Conv2d(3, 8, 4, 2, 1), nn.LeakyReLU(0.2, True)),
            *(nn.Conv2d(8, 16, 4, 2, 1, bias=False), nn.BatchNorm2d(16), nn.LeakyReLU(0.2, True)),
            *(nn.Conv2d(16, 1, 4), nn.Sigmoid()),
        )

    def forward(self, noise, images):
        fake, real = self.critic(self.generator(noise)), self.critic(images)
        scores, truth = (
            torch.cat([fake, real]),
            torch.cat([fake.detach() * 0, real.detach() * 0 + 1]),
        )
        return functional.binary_cross_entropy(scores, truth)


def language_model(kind, config):
    ids, mask = torch.randint(3, 99, (3, 12)), torch.ones(3, 12, dtype=torch.long)
    mask[1, 7:] = 0

    def loss_of(model, ids, mask):
        return model(ids, attention_mask=mask, labels=ids.masked_fill(mask == 0, -100)).loss

    return kind(config), loss_of, (ids, mask)


def whisper():
    halves = {"layers": 2, "attention_heads": 4, "ffn_dim": 64}
    config = transformers.WhisperConfig(
        **{f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in halves.items()},
        **{f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")},
        vocab_size=99,
        d_model=32,
        num_mel_bins=16,
        max_source_positions=20,
    )
    model = transformers.WhisperForConditionalGeneration(config)
    batch = torch.randn(2, 16, 40), torch.randint(3, 99, (2, 9))
    return model, lambda model, x, labels: model(x, labels=labels).loss, batch


MODELS = {
    "resnet18": lambda: classifier(models.resnet18(num_classes=10)),
    "mobilenet_v3": lambda: classifier(models.mobilenet_v3_small(num_classes=10, dropout=0)),
    "vit": lambda: classifier(models.VisionTransformer(32, 8, 2, 4, 32, 64, num_classes=10), 32),
    "convnext": lambda: classifier(convnext(), 32),
    "dcgan": lambda: (
        Dcgan(),
        lambda model, *batch: model(*batch),
        (torch.randn(8, 8, 1, 1), torch.randn(8, 3, 16, 16)),
    ),
    "gpt2": lambda: language_model(
        transformers.GPT2LMHeadModel,
        transformers.GPT2Config(**SIZES, resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0),
    ),
    "bert": lambda: language_model(
        transformers.BertForMaskedLM,
        transformers.BertConfig(
            **SIZES, intermediate_size=64, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        ),
    ),
    "llama": lambda: language_model(
        transformers.LlamaForCausalLM,
        transformers.LlamaConfig(**SIZES, intermediate_size=64, num_key_value_heads=2),
    ),
    "whisper": whisper,
}


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_five_steps_agree_with_the_cpu(name, compiles):
    rate = 1e-3 if name in ("resnet18", "mobilenet_v3") else 0.02
    check_training(*MODELS[name](), compiles, rate=rate)


def test_a_pretrained_model_generates_the_tokens_of_the_cpu():
    name = "distilbert/distilgpt2"
    prompt = transformers.AutoTokenizer.from_pretrained(name)(
        "An old graphics card", return_tensors="pt"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    expected = model.generate(**prompt, max_new_tokens=24, do_sample=False)
    ours = model.to(DEVICE).generate(**prompt.to(DEVICE), max_new_tokens=24, do_sample=False)
    assert ours.device.type == DEVICE
    assert ours.tolist() == expected.tolist()
