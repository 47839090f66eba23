"""The host's memory depends on neither the data's size nor the run's length."""

import os
import subprocess

from harness import ModelTest, idx

SLACK_MIB = 8


class HostMemory(ModelTest):
    def peak_mib(self, device, iterations):
        self.write_solver(max_iter=iterations, display=100, test_interval=1000, base_lr=0.001)
        words = ("train", "-solver", "solver.prototxt", "--device", device)
        process = self.start(*words, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        return usage.ru_maxrss / 1024

    def use_database(self, count):
        # The files are sparse, because a child's peak starts from its parent's.
        os.truncate(self.write("images", idx([count, 32, 32], [])), 16 + count * 1024)
        os.truncate(self.write("labels", idx([count], [])), 8 + count)
        (self.folder / "db").rename(self.folder / f"db_before_{count}")
        self.run_program("convert_mnist_data", "images", "labels", "db")

    def test_a_large_database(self):
        self.use_database(100)
        small = self.peak_mib("cpu", 10_000)
        self.use_database(100_000)
        self.assertLess(self.peak_mib("cpu", 10_000), small + SLACK_MIB)

    def test_a_long_run(self):
        self.peak_mib("opencl0:0", 100)  # builds the kernels
        for device, iterations in ("cpu", 200_000), ("opencl0:0", 20_000):
            self.assertLess(
                self.peak_mib(device, iterations), self.peak_mib(device, 100) + SLACK_MIB
            )
