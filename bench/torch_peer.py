"""The benchmark's workloads in PyTorch, in strict float32."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn

CLASSES = 10
TIMED_BLOCKS = 7
WARM_UP_STEPS = 5
LAYOUTS = {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}

# Between the relative errors of float32 (under 1e-5) and of TF32 (3e-4).
LARGEST_FLOAT32_ERROR = 5e-5

Step = Callable[[], object]


class PeerError(Exception):
    """PyTorch cannot give a figure that is fair to compare."""


def lenet() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 20, 5),
        nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(50 * 4 * 4, 500),
        nn.ReLU(inplace=True),
        nn.Linear(500, CLASSES),
    )


def cifar_quick() -> nn.Module:
    # Caffe rounds a pooled size up.
    return nn.Sequential(
        nn.Conv2d(3, 32, 5, padding=2),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.ReLU(inplace=True),
        nn.Conv2d(32, 32, 5, padding=2),
        nn.ReLU(inplace=True),
        nn.AvgPool2d(3, 2, ceil_mode=True),
        nn.Conv2d(32, 64, 5, padding=2),
        nn.ReLU(inplace=True),
        nn.AvgPool2d(3, 2, ceil_mode=True),
        nn.Flatten(),
        nn.Linear(64 * 4 * 4, 64),
        nn.Linear(64, CLASSES),
    )


@dataclass(frozen=True)
class Workload:
    make_net: Callable[[], nn.Module]
    input_shape: tuple[int, ...]


WORKLOADS = {
    "lenet": Workload(lenet, (64, 1, 28, 28)),
    "cifar_quick": Workload(cifar_quick, (100, 3, 32, 32)),
}


def matching_gpu(name: str) -> torch.device:
    """PyTorch's device for the card that OpenCL calls `name`."""
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    matches = [index for index, other in enumerate(names) if other in name or name in other]
    if not matches:
        raise PeerError(f'PyTorch does not see "{name}"; it sees {names or "no GPU"}')
    if len(matches) > 1:
        raise PeerError(
            f'{len(matches)} cards are called "{name}", so the two sides might use different '
            "ones; set CUDA_VISIBLE_DEVICES to one of them"
        )
    return torch.device("cuda", matches[0])


class Peer:
    """PyTorch on the GPU of that name, or on the CPU if there is no name."""

    def __init__(self, gpu_name: str | None) -> None:
        self.on_gpu = gpu_name is not None
        self.device = torch.device("cpu") if gpu_name is None else matching_gpu(gpu_name)
        if self.on_gpu:
            torch.cuda.set_device(self.device)
            torch.backends.cuda.matmul.allow_tf32 = False
            torch.backends.cudnn.allow_tf32 = False
            torch.backends.cudnn.benchmark = True
        torch.manual_seed(1)
        self._check_precision()

    def describe(self) -> str:
        if self.on_gpu:
            name = torch.cuda.get_device_name(self.device)
            return f"{torch.__version__} on {self.device} {name}, CUDA-graph replay"
        return f"{torch.__version__} on the CPU, {torch.get_num_threads()} threads, eager"

    def step_ms(self, workload: str, steps_per_block: int) -> dict[str, float]:
        """The time of a training step in each layout."""
        times = {}
        for name, layout in LAYOUTS.items():
            # `step` owns the tensors that the graph uses, so it has to outlive the replays.
            step = self._training_step(WORKLOADS[workload], layout)
            timed = captured(step) if self.on_gpu else step
            times[name] = 1e3 * self._median_seconds(timed, steps_per_block)
        return times

    def matmul_tflops(self, size: int) -> float:
        left, right, out = (self._random(size, size) for _ in range(3))
        seconds = self._median_seconds(lambda: torch.matmul(left, right, out=out), 10)
        return 2 * size**3 / seconds / 1e12

    def _random(self, *shape: int) -> torch.Tensor:
        return torch.empty(shape, device=self.device).uniform_(-1, 1)

    def _check_precision(self) -> None:
        """The environment can turn TF32 on behind the settings, so look at real results."""
        cases: list[tuple[Callable[..., torch.Tensor], torch.Tensor, torch.Tensor]] = [
            (torch.matmul, self._random(512, 512), self._random(512, 512)),
            (torch.conv2d, self._random(32, 32, 16, 16), self._random(32, 32, 5, 5)),
        ]
        for operation, left, right in cases:
            exact = operation(left.cpu().double(), right.cpu().double())
            error = (operation(left, right).cpu().double() - exact).norm() / exact.norm()
            if error > LARGEST_FLOAT32_ERROR:
                raise PeerError(f"{operation.__name__} is off by {error:.1e}, so it is not float32")

    def _training_step(self, workload: Workload, layout: torch.memory_format) -> Step:
        net = workload.make_net().to(device=self.device, memory_format=layout)
        images = self._random(*workload.input_shape).contiguous(memory_format=layout)
        labels = torch.randint(CLASSES, workload.input_shape[:1], device=self.device)
        optimizer = torch.optim.SGD(
            net.parameters(), lr=1e-3, momentum=0.9, weight_decay=5e-4, fused=True
        )

        def step() -> None:
            optimizer.zero_grad(set_to_none=True)
            nn.functional.cross_entropy(net(images), labels).backward()
            optimizer.step()

        return step

    def _median_seconds(self, step: Step, steps_per_block: int) -> float:
        def block() -> float:
            start = time.perf_counter()
            for _ in range(steps_per_block):
                step()
            if self.on_gpu:
                torch.cuda.synchronize()
            return (time.perf_counter() - start) / steps_per_block

        block()  # Warms up, and leaves the device idle for the first timed block.
        return statistics.median(block() for _ in range(TIMED_BLOCKS))


def captured(step: Step) -> Step:
    """A replay of `step` as a CUDA graph."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        # cuDNN picks its kernels and the optimizer makes its state; neither can be captured.
        for _ in range(WARM_UP_STEPS):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    replay: Step = graph.replay
    return replay
