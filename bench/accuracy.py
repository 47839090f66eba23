#!/usr/bin/env python3
"""Trains cifar_quick with several seeds in each precision, and compares the test accuracies.

Fails if a precision's mean is more than a point from fp32's, or if a repeated run gives
different weights. Run scripts/build first.
"""

import argparse
import gzip
import lzma
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cases import PRECISIONS, BenchmarkError
from jobs import output_lines
from prototxt import layer_text

BENCH = Path(__file__).resolve().parent
BATCH = 100
RECORD_BYTES = 1 + 3 * 32 * 32
TRAINING_FILES = [f"data_batch_{number}.bin" for number in range(1, 6)]
UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    "": bytes,
    ".gz": gzip.decompress,
    ".xz": lzma.decompress,
}
ALLOWED_POINTS = 1.0

# The learning rate decays to zero, so that the last steps add little noise.
SOLVER = """net: "{net}" random_seed: {seed} snapshot_prefix: "{prefix}"
base_lr: 0.01 lr_policy: "poly" power: 1 momentum: 0.9 weight_decay: 0.004
max_iter: {iterations} test_interval: {iterations} test_iter: {test_batches}
test_initialization: false
"""


@dataclass(frozen=True)
class Run:
    precision: str
    seed: int


@dataclass(frozen=True)
class Outcome:
    percent: float
    weights: bytes


def unpacked(folder: Path, name: str) -> bytes:
    """Returns the file's decompressed content, or no bytes if it is missing."""
    for suffix, unpack in UNPACKERS.items():
        if (path := folder / f"{name}{suffix}").is_file():
            return unpack(path.read_bytes())
    return b""


class Experiment:
    """Keeps the databases, the net and each run's files in `folder`."""

    def __init__(self, program: Path, device: str, folder: Path, iterations: int) -> None:
        self.program = program
        self.device = device
        self.folder = folder
        self.iterations = iterations
        self.test_batches = 0

    def prepare(self, data: Path) -> None:
        training = b"".join(unpacked(data, name) for name in TRAINING_FILES)
        test = unpacked(data, "test_batch.bin")
        count, test_count = len(training) // RECORD_BYTES, len(test) // RECORD_BYTES
        if min(count, test_count) < BATCH:
            raise BenchmarkError(
                f"{data} must hold CIFAR-10's data_batch_1.bin and test_batch.bin, plain or as "
                f".gz or .xz, with at least {BATCH} images each"
            )
        # The converter needs all five files, however few images there are.
        for part, name in enumerate(TRAINING_FILES):
            first, end = (count * at // len(TRAINING_FILES) for at in (part, part + 1))
            (self.folder / name).write_bytes(training[first * RECORD_BYTES : end * RECORD_BYTES])
        (self.folder / "test_batch.bin").write_bytes(test)
        self._log_of("convert_cifar_data", self.folder, self.folder)
        self._log_of("compute_image_mean", self._database("train"), self.folder / "mean")
        (self.folder / "net.prototxt").write_text(self._net())
        self.test_batches = test_count // BATCH
        print(f"{count} training images, {self.test_batches * BATCH} test images", flush=True)

    def train(self, run: Run) -> Outcome:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        solver = folder / "solver.prototxt"
        solver.write_text(
            SOLVER.format(
                net=(self.folder / "net.prototxt").as_posix(),
                seed=run.seed,
                prefix=(folder / "net").as_posix(),
                iterations=self.iterations,
                test_batches=self.test_batches,
            )
        )
        flags = ["--precision", run.precision, "--device", self.device]
        log = self._log_of("train", "-solver", solver, *flags)
        percent = 100 * float(re.findall(r"accuracy = (\S+)", log)[-1])
        device = re.findall(r"\] Using (.*)", log)[0]
        sys.stdout.write(f"{run.precision}, seed {run.seed}: {percent:.2f}% on {device}\n")
        sys.stdout.flush()
        return Outcome(percent, (folder / f"net_iter_{self.iterations}.caffemodel").read_bytes())

    def _net(self) -> str:
        """Returns the benchmark's cifar_quick, with data layers in place of its input layer."""
        timed = (BENCH / "nets/cifar_quick.prototxt").read_text()
        _name, _input, *layers = re.split(r"^(?=layer )", timed, flags=re.MULTILINE)
        accuracy = layer_text(
            "accuracy", "Accuracy", ["scores", "label"], ["accuracy"], "include { phase: TEST }"
        )
        return "".join([self._data_layer("train"), self._data_layer("test"), *layers, accuracy])

    def _data_layer(self, part: str) -> str:
        options = (
            f"include {{ phase: {part.upper()} }} "
            f'data_param {{ source: "{self._database(part)}" backend: LMDB batch_size: {BATCH} }} '
            f'transform_param {{ mean_file: "{(self.folder / "mean").as_posix()}" scale: 0.015625 '
            f"mirror: {str(part == 'train').lower()} }}"
        )
        return layer_text("data", "Data", [], ["data", "label"], options)

    def _database(self, part: str) -> str:
        return (self.folder / f"cifar10_{part}_lmdb").as_posix()

    def _log_of(self, *arguments: object) -> str:
        return "".join(output_lines([self.program, *arguments], log=True))


def report(runs: Sequence[Run], outcomes: Sequence[Outcome]) -> list[str]:
    """Prints a row for each precision, and returns the failures."""
    first_outcomes: dict[Run, Outcome] = {}
    faults = []
    for run, outcome in zip(runs, outcomes, strict=True):
        if first_outcomes.setdefault(run, outcome) != outcome:
            faults.append(f"two runs in {run.precision} with seed {run.seed} gave other weights")
    percents: dict[str, list[float]] = {}
    for run, outcome in first_outcomes.items():
        percents.setdefault(run.precision, []).append(outcome.percent)

    print(f"\n{'precision':<10}{'mean':>7}{'to fp32':>9}  each seed")
    for precision, each in percents.items():
        mean = statistics.fmean(each)
        gap = mean - statistics.fmean(percents["fp32"])
        print(f"{precision:<10}{mean:7.2f}{gap:+9.2f}  {' '.join(f'{x:.2f}' for x in each)}")
        if abs(gap) > ALLOWED_POINTS:
            faults.append(f"{precision} is {gap:+.2f} points from fp32")
    return faults


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with CIFAR-10's binary batches")
    parser.add_argument("--device", default="auto", help="as for anygpu (default: auto)")
    parser.add_argument("--jobs", type=positive, default=1, help="runs at a time (default: 1)")
    parser.add_argument("--seeds", type=positive, default=3, help="default: 3")
    parser.add_argument("--iterations", type=positive, default=4000, help="default: 4000")
    parser.add_argument(
        "--build",
        type=Path,
        default=BENCH.parent / "build/release",
        help="the folder with anygpu (default: build/release)",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    program = arguments.build.resolve() / "anygpu"
    if not program.is_file():
        sys.exit(f"error: there is no {program}; run scripts/build, or pass --build")
    # Each precision's first run builds the kernels for its others. Seed 1 is run twice.
    seeds = [*range(1, arguments.seeds + 1), 1]
    runs = [Run(precision, seed) for seed in seeds for precision in PRECISIONS]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        experiment = Experiment(program, arguments.device, Path(folder), arguments.iterations)
        try:
            experiment.prepare(arguments.data)
            outcomes = list(pool.map(experiment.train, runs))
        except BenchmarkError as error:
            sys.exit(f"error: {error}")
    if faults := report(runs, outcomes):
        sys.exit("\n".join(f"error: {fault}" for fault in faults))
    print("Each precision repeated its weights bit for bit.")


if __name__ == "__main__":
    main()
