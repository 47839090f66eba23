"""The worked examples, shortened, on images that any net can learn."""

import json
import re

from harness import PROGRAM, ROOT, ProgramTest


class Examples(ProgramTest):
    def check_example(self, name):
        self.program = ROOT / "examples" / name / "run.sh"
        self.environment.update(
            ANYGPU_PROGRAM=str(PROGRAM), ANYGPU_DEVICE="cpu", ITERATIONS="40", TEST_BATCHES="1"
        )
        printed = self.run_program("data", "work").stdout
        score, end = json.JSONDecoder().raw_decode(printed)
        self.assertEqual(score["outputs"]["accuracy"], 1)
        labels = (self.folder / "work/labels.txt").read_text().split()
        best = re.findall(r"images/(\d)\.p.m\n +\S+ +\d +(\w+)\n", printed[end:])
        self.assertEqual(best, [(str(index), labels[index]) for index in range(5)])
        self.assertEqual(len(self.files("work/runs/first/*tfevents*")), 1)

    def test_mnist(self):
        for part in ["train", "t10k"]:
            self.write_idx(f"data/{part}", 50, 28)
        self.check_example("mnist")

    def test_cifar10(self):
        self.write_cifar("data", 20)
        self.check_example("cifar10")
