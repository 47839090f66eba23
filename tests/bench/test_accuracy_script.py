"""bench/accuracy.py: its verdict, and a run on a few random images."""

import contextlib
import io
import lzma
import os
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import accuracy
from accuracy import Outcome, Run

PROGRAM = Path(os.environ.get("ANYGPU_PROGRAM", accuracy.BENCH.parent / "build/release/anygpu"))


def faults_of(*rows):
    runs = [Run(precision, seed) for precision, seed, _, _ in rows]
    with contextlib.redirect_stdout(io.StringIO()):
        return accuracy.report(runs, [Outcome(percent, weights) for *_, percent, weights in rows])


class Accuracy(unittest.TestCase):
    def test_means_may_differ_by_a_point(self):
        exact = [("fp32", 1, 60, b""), ("fp32", 2, 62, b"")]
        self.assertEqual(faults_of(*exact, ("bf16", 1, 58, b""), ("bf16", 2, 62.5, b"")), [])
        self.assertEqual(
            faults_of(*exact, ("bf16", 1, 58, b""), ("bf16", 2, 61.5, b"")),
            ["bf16 is -1.25 points from fp32"],
        )

    def test_a_repeated_run_must_give_the_same_weights(self):
        self.assertEqual(faults_of(("fp32", 1, 60, b"a"), ("fp32", 1, 60, b"a")), [])
        self.assertIn("other weights", faults_of(("fp32", 1, 60, b"a"), ("fp32", 1, 60, b"b"))[0])

    def test_a_short_run(self):
        # Equal images, ten of each class: any net gets a tenth of them right.
        image = random.Random(1).randbytes(accuracy.RECORD_BYTES - 1)
        batch = b"".join(bytes([index % 10]) + image for index in range(100))
        noise = b"".join(b"\0" + random.Random(seed).randbytes(len(image)) for seed in range(100))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "data_batch_1.bin.xz").write_bytes(lzma.compress(noise))
            Path(folder, "test_batch.bin").write_bytes(batch)
            flags = ["--device=cpu", "--iterations=2", "--seeds=1", f"--build={PROGRAM.parent}"]
            command = [sys.executable, "-B", accuracy.__file__, folder, *flags]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"\nfp16 +10\.00 +\+0\.00 ")
