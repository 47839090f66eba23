"""Runs the program as a user would, in a folder of its own."""

import contextlib
import json
import os
import pty
import random
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("ANYGPU_PROGRAM", ROOT / "build/release/anygpu")).resolve()
SHARED = Path(os.environ.get("ANYGPU_TEST_DATA", ROOT.parent / "shared")).resolve()
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
TIMEOUT = 900

needs_shared_data = unittest.skipUnless(
    (SHARED / "caffe").is_dir(), f"no reference data in {SHARED}; set ANYGPU_TEST_DATA"
)
needs_fashion_mnist = unittest.skipUnless(
    FASHION_MNIST.is_dir(), "the package dataset-fashion-mnist is not installed"
)

NET = """name: "tiny"
layer {
  name: "data" type: "Data" top: "data" top: "label"
  data_param { source: "db" batch_size: 10 backend: LMDB }
  transform_param { scale: 0.004 }
}
layer {
  name: "scores" type: "InnerProduct" bottom: "data" top: "scores"
  inner_product_param { num_output: 10 weight_filler { type: "xavier" } }
}
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
layer {
  name: "accuracy" type: "Accuracy" bottom: "scores" bottom: "label" top: "accuracy"
  include { phase: TEST }
}
"""


def striped_image(label, size, generator):
    """Noise, with the label's tenth of the pixels bright. Any net can learn these."""
    return bytes(generator.randrange(50) + 200 * (at * 10 // size == label) for at in range(size))


def idx(shape, elements):
    return struct.pack(f">{1 + len(shape)}I", 0x800 + len(shape), *shape) + bytes(elements)


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.program = PROGRAM
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("GLOG_")},
            # Whatever goes wrong, no test may reach a data set's publisher.
            "ANYGPU_DATA_MIRROR": (self.folder / "no-mirror").as_uri(),
            "ANYGPU_TUNING": "off",
            "no_proxy": "127.0.0.1",
        }

    def start(self, *words, **options):
        command = [str(word) for word in (self.program, *words)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, text=True, **streams
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def run_program(self, *words, status=0, **options):
        process = self.start(*words, **options)
        stdout, stderr = process.communicate(timeout=TIMEOUT)
        self.assertEqual(process.returncode, status, stderr)
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def run_json(self, *words):
        return json.loads(self.run_program(*words, "--json").stdout)

    def run_on_terminal(self, *words):
        """What the program writes to standard error when that is a terminal."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start(*words, stderr=theirs)
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Linux reports the end as an error.
            while block := os.read(ours, 4096):
                shown += block
        self.assertEqual(process.wait(TIMEOUT), 0, shown)
        return shown.decode()

    def assert_fails(self, status, message, *words, **options):
        result = self.run_program(*words, status=status, **options)
        self.assertIn(message, result.stderr.partition("error: ")[2], result.stderr)
        self.assertFalse(result.stdout)
        return result

    def refused_with_batch(self, problem, *words):
        """The batch that a run which does not fit is told to use."""
        log = self.assert_fails(1, problem, *words).stderr
        self.assertRegex(log, "The largest batch that fits is")
        return int(re.findall(r"fits is (\d+)\.", log)[0])

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def files(self, pattern="*"):
        return sorted(path.name for path in self.folder.glob(pattern))

    def write_idx(self, prefix, count, side):
        generator = random.Random(count)
        labels = [index % 10 for index in range(count)]
        pixels = b"".join(striped_image(label, side * side, generator) for label in labels)
        return (
            self.write(f"{prefix}-images-idx3-ubyte", idx([count, side, side], pixels)),
            self.write(f"{prefix}-labels-idx1-ubyte", idx([count], labels)),
        )

    def write_cifar(self, folder, count):
        generator = random.Random(count)
        records = [bytes([label]) + striped_image(label, 3072, generator) for label in range(10)]
        batch = b"".join(records[index % 10] for index in range(count))
        for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
            self.write(f"{folder}/{name}.bin", batch)


class ModelTest(ProgramTest):
    """Starts with the database "db", "net.prototxt" and "solver.prototxt"."""

    def setUp(self):
        super().setUp()
        self.run_program("convert_mnist_data", *self.write_idx("train", 50, 8), "db")
        self.write("net.prototxt", NET)
        self.write_solver()

    def write_net(self, batch):
        self.write("net.prototxt", NET.replace("batch_size: 10", f"batch_size: {batch}"))

    def write_solver(self, **changes):
        settings = {
            "net": '"net.prototxt"',
            "base_lr": 0.1,
            "lr_policy": '"fixed"',
            "momentum": 0.9,
            "max_iter": 40,
            "display": 20,
            "test_iter": 5,
            "test_interval": 40,
            "snapshot_prefix": '"out"',
            "random_seed": 1,
            **changes,
        }
        self.write("solver.prototxt", "".join(f"{k}: {v}\n" for k, v in settings.items()))

    def train(self, *words):
        return self.run_program("train", "-solver", "solver.prototxt", *words)
