"""Trains a small convolutional net on Fashion-MNIST, which torchvision downloads.

Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research.
"""

import argparse

import anygpu.torch  # noqa: F401
import torch
from torch import nn
from torch.nn import functional
from torchvision.datasets import FashionMNIST

DEVICE = "anygpu"


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


def load(folder: str, train: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The whole set fits on the device."""
    data = FashionMNIST(folder, train, download=True)
    return data.data.to(DEVICE)[:, None] / 255, data.targets.to(DEVICE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="data", help="the folder for the downloaded files")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    options = parser.parse_args()

    torch.manual_seed(0)
    images, labels = load(options.data, train=True)
    model = nn.Sequential(block(1, 32), block(32, 64), nn.Flatten(), nn.Linear(64 * 7 * 7, 10))
    model.to(DEVICE)
    if options.compile:
        model.compile()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, options.steps)
    for step in range(1, options.steps + 1):
        batch = torch.randint(len(images), (128,), device=DEVICE)
        loss = functional.cross_entropy(model(images[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}")

    images, labels = load(options.data, train=False)
    model.eval()
    with torch.no_grad():
        predictions = torch.cat([model(batch).argmax(1) for batch in images.split(500)])
    print(f"test accuracy: {(predictions == labels).float().mean().item():.3f}")


if __name__ == "__main__":
    main()
