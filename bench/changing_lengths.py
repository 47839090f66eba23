#!/usr/bin/env python3
"""Trains one block of GPT-2 at random lengths, and measures what a new length costs.

It needs the anygpu package. It counts kernels by the sources that ANYGPU_DUMP_DIR receives.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import anygpu as ag
import numpy as np
from modern_anygpu import block_step, open_device, wait


def measure(arguments: argparse.Namespace, dumps: Path) -> None:
    name, step = open_device(arguments.device), block_step(arguments.precision)
    random = np.random.default_rng(arguments.seed)
    lengths = random.choice(np.arange(64, 513), 10 + arguments.lengths, replace=False)
    first_calls: list[float] = []
    second_calls: list[float] = []
    built = []
    for length in lengths:
        x = ag.asarray(random.standard_normal((arguments.batch, length, 768), np.float32))
        for times in first_calls, second_calls:
            wait()
            start = time.perf_counter()
            step(x).item()
            times.append((time.perf_counter() - start) * 1e3)
        built.append(len(list(dumps.iterdir())))
    extra = np.subtract(first_calls, second_calls)[10:]
    print(f"{name}, {arguments.precision}: kernels after each of the first lengths: {built[:10]}")
    print(
        f"{len(extra)} further lengths built {built[-1] - built[9]} kernels. A new length costs "
        f"{np.median(extra):.1f} ms more than a known one (median), and at most {extra.max():.1f}. "
        f"A step takes {statistics.mean(second_calls[10:]):.2f} ms on average."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--precision", default="fp32")
    add("--batch", type=int, default=8)
    add("--lengths", type=int, default=50, help="after the first 10 (default: 50)")
    add("--seed", type=int, default=0)
    add("--device", default="gpu", help="as for anygpu (default: gpu)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(arguments, Path(os.environ.setdefault("ANYGPU_DUMP_DIR", folder)))


if __name__ == "__main__":
    main()
