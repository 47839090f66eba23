"""Times the benchmark's workloads in PyTorch."""

import gc
import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from cases import BLOCK_SECONDS, MOMENTUM, WEIGHT_DECAY, Case
from device_lock import DeviceLock
from nets import make_net
from torch import nn
from torch_device import LOSS_SCALE, autocast, uniform
from torch_nets import make_module

MEMORY_FORMATS = {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}
TIMED_BLOCKS = 5
LEARNING_RATE = 1e-6  # that of `anygpu time`
MATMULS_PER_GRAPH = 10

# In the first steps cuDNN picks its kernels, the optimizer makes its state, and torch.compile
# records its graphs.
WARM_UP_STEPS = 3
COMPILED_WARM_UP_STEPS = 5

Step = Callable[[], object]


def training_step(device: torch.device, case: Case, layout: str, *, compiled: bool = False) -> Step:
    net = make_net(case.net)
    with device:
        module = make_module(net).to(memory_format=MEMORY_FORMATS[layout])
    images = uniform(device, case.batch, net.images.channels, net.images.side, net.images.side)
    images = images.contiguous(memory_format=MEMORY_FORMATS[layout])
    labels = torch.randint(net.scores.channels, (case.batch,), device=device)
    optimizer = torch.optim.SGD(
        module.parameters(), LEARNING_RATE, MOMENTUM, weight_decay=WEIGHT_DECAY, fused=True
    )
    scaler = torch.amp.GradScaler(device.type, LOSS_SCALE, enabled=case.precision == "fp16")

    def loss_of(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(module(images), labels)

    forward = (
        torch.compile(loss_of, mode="reduce-overhead", fullgraph=True) if compiled else loss_of
    )

    def step() -> None:
        optimizer.zero_grad(set_to_none=True)
        if compiled:
            torch.compiler.cudagraph_mark_step_begin()
        with autocast(device, case.precision):
            loss = forward(images, labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return step


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def seconds_per_run(device: torch.device, step: Step, runs: int) -> float:
    wait_for(device)
    start = time.perf_counter()
    for _ in range(runs):
        step()
    wait_for(device)
    return (time.perf_counter() - start) / runs


def median_ms(device: torch.device, step: Step, block_seconds: float = BLOCK_SECONDS) -> float:
    runs = math.ceil(block_seconds / min(seconds_per_run(device, step, 1) for _ in range(2)))
    return 1e3 * statistics.median(seconds_per_run(device, step, runs) for _ in range(TIMED_BLOCKS))


def captured(step: Step) -> Step:
    """A replay of `step` as a CUDA graph. `step` owns its tensors, so it has to outlive this."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    replay: Step = graph.replay
    return replay


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def time_eager(device: torch.device, case: Case, layout: str) -> dict[str, Any]:
    step = training_step(device, case, layout)
    seconds_per_run(device, step, WARM_UP_STEPS)
    if device.type != "cuda":
        return {"ms": median_ms(device, step)}
    torch.cuda.reset_peak_memory_stats()  # forgets the workspaces that cuDNN only tried
    return {"ms": median_ms(device, step), "peak_bytes": torch.cuda.max_memory_allocated()}


def time_graph(device: torch.device, case: Case, layout: str) -> dict[str, Any]:
    step = training_step(device, case, layout)
    return {"ms": median_ms(device, captured(step))}


@contextmanager
def released_while_compiling(lock: DeviceLock) -> Iterator[None]:
    """Compiling takes minutes and needs only the host, so other work may be timed meanwhile."""
    from torch._dynamo.callback import CallbackArgs, CallbackTrigger, callback_handler

    release = ExitStack()

    def on_start(event: CallbackArgs) -> None:
        if event.callback_trigger in (CallbackTrigger.DYNAMO, CallbackTrigger.LAZY_BACKWARD):
            release.enter_context(lock.released())

    callback_handler.register_start_callback(on_start)
    callback_handler.register_end_callback(lambda _: release.close())
    yield
    callback_handler.clear()


def time_compiled(
    device: torch.device, case: Case, layout: str, lock: DeviceLock
) -> dict[str, Any]:
    step = training_step(device, case, layout, compiled=True)
    with lock.shared(), released_while_compiling(lock):
        seconds_per_run(device, step, COMPILED_WARM_UP_STEPS)
    with lock.exclusive():
        return {"ms": median_ms(device, step)}


def time_matmul(device: torch.device, shape: str) -> float:
    batch, rows, columns, depth = map(int, shape.split("x"))
    left, right, out = (
        uniform(device, batch, *sizes).squeeze(0)
        for sizes in ((rows, depth), (depth, columns), (rows, columns))
    )
    runs = MATMULS_PER_GRAPH if device.type == "cuda" else 1

    def step() -> None:
        for _ in range(runs):
            torch.matmul(left, right, out=out)

    timed = captured(step) if device.type == "cuda" else step
    return median_ms(device, timed, BLOCK_SECONDS / 4) / runs
