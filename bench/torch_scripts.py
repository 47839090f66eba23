"""Times the same PyTorch code on anygpu and on one of PyTorch's own devices.

Each measurement is a process of its own. They prepare side by side, and take turns to be timed.
It needs torchvision and transformers.
"""

import argparse
import contextlib
import importlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from device_lock import DeviceLock

WORK = "resnet50", "gpt2", "generate"
PRECISIONS = {"fp32": None, "bf16": torch.bfloat16}
WARM_UP = 4
# Dropout is off and the weights are equal, so the losses should agree. Later ones drift apart,
# because an untrained ResNet's float32 gradients are 2% from its float64 ones, in PyTorch too.
TOLERANCES = {
    "fp32": {"first loss": 1e-4, "later loss": 0.1},
    "bf16": {"first loss": 0.02, "later loss": 0.2},
}

Step = Callable[[], torch.Tensor]


def gpt2() -> torch.nn.Module:
    import transformers

    config = transformers.GPT2Config(resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0)
    return transformers.GPT2LMHeadModel(config)


def training(options: argparse.Namespace, work: str, precision: str, compiles: bool) -> Step:
    device, scale = options.worker, options.shrink
    if work == "resnet50":
        import torchvision

        model = torchvision.models.resnet50().to(device)
        images = torch.randn(64 // scale, 3, 224, 224).to(device)
        labels = torch.randint(1000, (len(images),)).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

        def loss_of() -> torch.Tensor:
            return torch.nn.functional.cross_entropy(model(images), labels)
    else:
        model = gpt2().to(device)
        ids = torch.randint(50257, (max(8 // scale, 1), 1024 // scale)).to(device)
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4)

        def loss_of() -> torch.Tensor:
            return model(ids, labels=ids, use_cache=False).loss

    forward, dtype = torch.compile(loss_of) if compiles else loss_of, PRECISIONS[precision]

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast(device, dtype) if dtype else contextlib.nullcontext():
            loss = forward()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def generation(options: argparse.Namespace) -> Step:
    model, count = gpt2().to(options.worker).eval(), 128 // options.shrink
    prompt = torch.randint(50257, (1, 8)).to(options.worker)
    lengths = {"min_new_tokens": count, "max_new_tokens": count}
    return lambda: model.generate(prompt, do_sample=False, pad_token_id=0, **lengths).float().mean()


def measure(options: argparse.Namespace) -> dict[str, float]:
    if options.worker == "anygpu":
        importlib.import_module("anygpu.torch")
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    torch.manual_seed(0)
    [work], [precision], [mode] = options.work, options.precisions, options.modes
    is_training = work != "generate"
    module, lock = getattr(torch, options.worker), DeviceLock(options.folder)

    def seconds_for(count: int) -> tuple[float, float]:
        start = time.perf_counter()
        results = [step() for _ in range(count)]
        module.synchronize()
        return (time.perf_counter() - start) / count, results[-1].item()

    with lock.shared():
        compiles = mode == "compiled"
        step = training(options, work, precision, compiles) if is_training else generation(options)
        first, first_loss = seconds_for(1)
        _, later_loss = seconds_for(WARM_UP - 1)
    with lock.exclusive():
        rounds = [seconds_for(options.steps if is_training else 1)[0] for _ in range(3)]
    peak = module.max_memory_allocated() if options.worker != "cpu" else float("nan")
    losses = {"first loss": first_loss, "later loss": later_loss}
    return {"first": first, "seconds": statistics.median(rounds), "peak": peak, **losses}


def in_a_process(
    options: argparse.Namespace, device: str, case: tuple[str, ...]
) -> dict[str, float]:
    flags = zip(("--work", "--precisions", "--modes"), case, strict=True)
    command = [sys.executable, __file__, "--worker", device, *itertools.chain(*flags)]
    command += [f"--steps={options.steps}", f"--shrink={options.shrink}"]
    command += [f"--folder={options.folder}"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return dict(json.loads(done.stdout.splitlines()[-1]))


def report(case: tuple[str, ...], ours: dict[str, float], peer: dict[str, float]) -> bool:
    """Prints one case, and returns whether its losses agree."""
    for name, tolerance in TOLERANCES[case[1]].items():
        if not abs(ours[name] / peer[name] - 1) <= tolerance:
            print(f"{' '.join(case)} disagrees: the {name} is {ours[name]}, not {peer[name]}")
            return False
    print(
        f"{' '.join(case)}: {ours['seconds'] * 1e3:.1f} ms against {peer['seconds'] * 1e3:.1f},"
        f" ratio {ours['seconds'] / peer['seconds']:.2f}; memory ratio"
        f" {ours['peak'] / peer['peak']:.2f}; first step {ours['first']:.1f} s",
        flush=True,
    )
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default="cuda", help="PyTorch's own device")
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument(
        "--modes", nargs="+", choices=["eager", "compiled"], default=["eager", "compiled"]
    )
    parser.add_argument("--steps", type=int, default=10, help="in each of three timed rounds")
    parser.add_argument("--shrink", type=int, default=1, help="divides batches and lengths")
    parser.add_argument(
        "--processes", type=int, default=1, help="at a time, which slows first steps"
    )
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        print(json.dumps(measure(options)))
        return
    cases = [
        case
        for case in itertools.product(options.work, options.precisions, options.modes)
        if case[0] != "generate" or case[1:] == ("fp32", "eager")
    ]
    devices = "anygpu", options.peer
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.processes) as pool:
        options.folder = folder
        jobs = [[pool.submit(in_a_process, options, x, case) for x in devices] for case in cases]
        agreements = [
            report(case, ours.result(), peer.result())
            for case, (ours, peer) in zip(cases, jobs, strict=True)
        ]
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
