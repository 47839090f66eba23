#!/usr/bin/env python3
"""Times pycaffe's solver.step on LeNet against `anygpu train`, with the same files and device.

It needs the package anygpu on PYTHONPATH. ANYGPU_DEVICE chooses the device. The two take turns,
and each figure is the median over blocks of steps, each of which ends by waiting for the device.
"""

import argparse
import os
import re
import statistics
import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from anygpu import caffe
from jobs import output_lines
from nets import make_net
from prototxt import prototxt

ANYGPU = [sys.executable, "-m", "anygpu"]
IMAGES, BATCH = 8192, 64
ROUNDS, BLOCKS = 2, 5
BLOCK_TIME = re.compile(r"Iteration \d+ \(\S+ iter/s, (\S+)s/(\d+) iters\)")


def write_net(folder: Path) -> None:
    """Writes LeNet, and an LMDB of random images for it."""
    random = np.random.default_rng(0)
    images = random.integers(256, size=(IMAGES, 28, 28), dtype=np.uint8)
    labels = random.integers(10, size=IMAGES, dtype=np.uint8)
    (folder / "images").write_bytes(struct.pack(">4i", 2051, *images.shape) + images.tobytes())
    (folder / "labels").write_bytes(struct.pack(">2i", 2049, IMAGES) + labels.tobytes())
    paths = [folder / name for name in ("images", "labels", "lmdb")]
    list(output_lines([*ANYGPU, "convert_mnist_data", *paths]))
    net = make_net("lenet")
    data = (
        f'layer {{ name: "data" type: "Data" top: "{net.images.name}" top: "label" '
        f'data_param {{ source: "lmdb" batch_size: {BATCH} }} '
        "transform_param { scale: 0.004 } }\n"
    )
    (folder / "lenet.prototxt").write_text(prototxt(net, data))


def write_solver(folder: Path, block: int) -> Path:
    path = folder / "solver.prototxt"
    path.write_text(
        'net: "lenet.prototxt" base_lr: 0.01 momentum: 0.9 weight_decay: 0.0005 lr_policy: "inv" '
        f"gamma: 0.0001 power: 0.75 display: {block} max_iter: {(BLOCKS + 1) * block + 1} "
        "snapshot_after_train: false random_seed: 1"
    )
    return path


def time_program(solver_file: Path) -> list[float]:
    """Returns the seconds for a step in each block, but for those that hold the start."""
    environment = os.environ | {"GLOG_minloglevel": "0"}
    lines = output_lines([*ANYGPU, "train", "-solver", solver_file], environment, log=True)
    blocks = [found for line in lines if (found := BLOCK_TIME.search(line))]
    return [float(found[1]) / int(found[2]) for found in blocks[2:]]


def time_block(solver: caffe.Solver, block: int, run: Callable[[caffe.Solver, int], None]) -> float:
    timer = caffe.Timer()
    timer.start()
    run(solver, block)
    return timer.ms / 1000 / block


def at_once(solver: caffe.Solver, steps: int) -> None:
    solver.step(steps)


def one_by_one(solver: caffe.Solver, steps: int) -> None:
    for _ in range(steps):
        solver.step(1)


def reading_losses(solver: caffe.Solver, steps: int) -> None:
    for _ in range(steps):
        solver.step(1)
        float(solver.net.blobs[solver.net.outputs[0]].data)


WAYS = {
    "solver.step(n)": at_once,
    "solver.step(1) in a loop": one_by_one,
    "the same, reading each loss": reading_losses,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--block-seconds", type=float, default=0.3)
    block_seconds = parser.parse_args().block_seconds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_net(folder)
        solver = caffe.get_solver(write_solver(folder, 1000))
        caffe.init_log(1)
        solver.step(5)
        block = max(round(block_seconds / time_block(solver, 20, at_once)), 5)
        solver_file = write_solver(folder, block)
        solver = caffe.get_solver(solver_file)
        solver.step(block)

        times: dict[str, list[float]] = {way: [] for way in ("anygpu train", *WAYS)}
        for _ in range(ROUNDS):
            times["anygpu train"] += time_program(solver_file)
            for _ in range(BLOCKS):
                for way, run in WAYS.items():
                    times[way].append(time_block(solver, block, run))
        del solver  # Windows cannot remove an open database

    print(f"LeNet, batch {BATCH}: {ROUNDS * BLOCKS} blocks of {block} steps each")
    baseline = statistics.median(times["anygpu train"])
    for way, seconds in times.items():
        median = statistics.median(seconds)
        print(f"{way:30}{median * 1000:8.3f} ms a step   ratio {median / baseline:.2f}")


if __name__ == "__main__":
    main()
