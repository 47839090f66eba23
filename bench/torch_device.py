"""Puts PyTorch on anygpu's device, at anygpu's precision."""

from collections.abc import Callable

import torch
from cases import BenchmarkError

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}

# Between the relative errors of float32 (under 1e-5) and of TF32 (3e-4).
LARGEST_FLOAT32_ERROR = 5e-5

# Keeps small gradients from vanishing in float16.
LOSS_SCALE = 1024.0


def open_device(gpu_name: str | None) -> torch.device:
    """PyTorch's device for the card that OpenCL calls `gpu_name`, or else the CPU."""
    if gpu_name is None:
        return torch.device("cpu")
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    matches = [index for index, name in enumerate(names) if name in gpu_name or gpu_name in name]
    if not matches:
        raise BenchmarkError(f'PyTorch does not see "{gpu_name}"; it sees {names or "no GPU"}')
    if len(matches) > 1:
        raise BenchmarkError(
            f'{len(matches)} cards are called "{gpu_name}", so the two sides might use different '
            "ones; set CUDA_VISIBLE_DEVICES to one of them"
        )
    torch.cuda.set_device(matches[0])
    return torch.device("cuda", matches[0])


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.__version__} on {device} {torch.cuda.get_device_name(device)}"
    return f"{torch.__version__} on the CPU, {torch.get_num_threads()} threads"


def set_precision(device: torch.device, precision: str) -> None:
    """The 16-bit precisions need autocast() too."""
    torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
    torch.backends.cudnn.allow_tf32 = precision != "fp32"
    if precision == "fp32":
        check_float32(device)


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, HALF_TYPES.get(precision), enabled=precision in HALF_TYPES)


def uniform(device: torch.device, *shape: int) -> torch.Tensor:
    return torch.empty(shape, device=device).uniform_(-1, 1)


def check_float32(device: torch.device) -> None:
    """Checks real results, because environment variables can turn TF32 on despite the settings."""
    cases: list[tuple[Callable[..., torch.Tensor], torch.Tensor, torch.Tensor]] = [
        (torch.matmul, uniform(device, 256, 256), uniform(device, 256, 256)),
        # 1x1, because Winograd's transforms lose digits even in float32.
        (torch.conv2d, uniform(device, 8, 256, 16, 16), uniform(device, 128, 256, 1, 1)),
    ]
    for operation, left, right in cases:
        exact = operation(left.cpu().double(), right.cpu().double())
        error = (operation(left, right).cpu().double() - exact).norm() / exact.norm()
        if error > LARGEST_FLOAT32_ERROR:
            raise BenchmarkError(
                f"{operation.__name__} is off by {error:.1e}, so it is not float32"
            )
