"""A signal ends a command wherever it is. Each command here would otherwise wait for ever."""

import os
import signal
import sys
import time
import unittest
from pathlib import Path

from harness import NET, PROGRAM, TIMEOUT, ModelTest

TRAIN = ("train", "-solver", "solver.prototxt")


def wait_until(find):
    deadline = time.monotonic() + TIMEOUT
    while not (found := find()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return found


class Stopping(ModelTest):
    def setUp(self):
        super().setUp()
        self.environment["ANYGPU_DEVICE"] = "cpu"
        os.mkfifo(self.folder / "pipe")

    def assert_ends(self, process, number):
        process.send_signal(number)
        self.assertEqual(process.wait(TIMEOUT), -number)
        self.assertRegex(process.stderr.read(), "error: interrupted by .*nothing was saved")
        self.assertEqual(self.files("**/*.partial") + self.files(".*"), [])

    def test_while_a_file_is_read(self):
        for words in [
            (*TRAIN, "-weights", "pipe"),
            ("test", "-model", "net.prototxt", "-weights", "pipe"),
            ("upgrade_net_proto_text", "pipe", "new"),
        ]:
            for number in signal.SIGINT, signal.SIGTERM:
                process = self.start(*words)
                with (self.folder / "pipe").open("wb"):
                    self.assert_ends(process, number)

    def test_half_a_database_is_removed(self):
        self.train()
        model = "out_iter_40.caffemodel", "net.prototxt"
        process = self.start("extract_features", *model, "scores", "features", 2**31 - 1, "lmdb")
        self.assertTrue(any("Extracted features" in line for line in process.stderr))
        self.assert_ends(process, signal.SIGTERM)
        self.assertEqual(self.files("features*"), [])

    @unittest.skipUnless(sys.platform == "linux", "it looks for children in /proc")
    def test_a_driver_that_hangs_is_ended_too_and_not_blamed(self):
        self.environment |= {
            "OCL_ICD_VENDORS": str(PROGRAM.parent / "tests/drivers/vendors"),
            "FAKE_OPENCL": "hang_when_listed",
            "ANYGPU_PROBE_SECONDS": "3600",
            "ANYGPU_CACHE_DIR": str(self.folder / "cache"),
        }
        process = self.start(*TRAIN, "--device", "gpu")

        def children():
            found = []
            for status in Path("/proc").glob("[0-9]*/status"):
                try:
                    if f"\nPPid:\t{process.pid}\n" in status.read_text():
                        found.append(status)
                except OSError:  # it has ended meanwhile
                    continue
            return found

        (child,) = wait_until(children)
        self.assert_ends(process, signal.SIGINT)
        self.assertTrue(wait_until(lambda: not child.exists()))
        self.assertEqual(self.files("cache/drivers/*"), [])

    def test_an_ignored_signal_stays_ignored_while_training_starts(self):
        self.train()
        process = self.start(*TRAIN, "-weights", "pipe", "-sigint_effect", "none")
        with (self.folder / "pipe").open("wb") as pipe:
            process.send_signal(signal.SIGINT)
            pipe.write((self.folder / "out_iter_40.caffemodel").read_bytes())
        self.assertIn("Optimization Done.", process.stderr.read())

    def test_a_solver_without_snapshots_is_told_that_nothing_was_saved(self):
        self.write_solver(max_iter=10**9, display=1000, snapshot_after_train="false")
        process = self.start(*TRAIN)
        self.assertTrue(any(", lr = " in line for line in process.stderr))
        process.send_signal(signal.SIGTERM)
        self.assertIn("nothing was saved", process.stderr.read())

    def test_a_stop_within_a_test_saves_the_statistics_from_before_it(self):
        norm = """layer { name: "norm" type: "BatchNorm" bottom: "data" top: "normal"
                          batch_norm_param { use_global_stats: false } }"""
        self.write("net.prototxt", NET + norm + 'layer { type: "Silence" bottom: "normal" }')
        self.write_solver(max_iter=3, snapshot_prefix='"straight"', test_initialization="false")
        self.train()
        self.write_solver(test_interval=3, test_iter=2**31 - 1, test_initialization="false")
        process = self.start(*TRAIN)
        self.assertTrue(any("Testing net" in line for line in process.stderr))
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(TIMEOUT), 0)
        self.assertEqual(
            (self.folder / "out_iter_3.caffemodel").read_bytes(),
            (self.folder / "straight_iter_3.caffemodel").read_bytes(),
        )
