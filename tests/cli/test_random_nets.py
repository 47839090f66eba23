"""Trains random nets here and in BVLC Caffe, from the same weights.

ANYGPU_TEST_CAFFE names Caffe's program, and ANYGPU_TEST_SEEDS is COUNT or FIRST,END.
"""

import array
import math
import os
import random
import re
import subprocess
import sys
import unittest

import random_nets
from harness import ROOT, TIMEOUT, ProgramTest, idx

sys.path.append(str(ROOT / "bench"))
from caffemodel import read_weights

CAFFE = os.environ.get("ANYGPU_TEST_CAFFE")
SEEDS = range(*map(int, os.environ.get("ANYGPU_TEST_SEEDS", "20").split(",")))
FIGURE = re.compile(
    r"(net output #\d+: \w+ =|Iteration \d+(?= \(|, loss)|Testing net \(#|Test loss:|lr =)"
    r"(?:.*, loss =)? ?([-+.\w]+)"
)


def weights_in(path):
    return {
        f"{layer}[{index}]": array.array("f", blob)
        for layer, blobs in read_weights(path).items()
        for index, blob in enumerate(blobs)
    }


@unittest.skipUnless(CAFFE, "set ANYGPU_TEST_CAFFE to the program caffe of BVLC Caffe 1.0")
class RandomNets(ProgramTest):
    def test_they_train_as_in_caffe(self):
        noise, count, side = random.Random(0), 11, random_nets.SIDE
        images = self.write("images", idx([count, side, side], noise.randbytes(count * side**2)))
        labels = self.write("labels", idx([count], [i % random_nets.CLASSES for i in range(count)]))
        self.run_program("convert_mnist_data", images, labels, "db")
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.compare(random_nets.Chooser(seed))

    def compare(self, choose):
        net = random_nets.Net(choose)
        self.write("net.prototxt", net.text())
        solver, flags = random_nets.solver(choose, net), random_nets.flags(choose)

        def train(prefix, *words, **changes):
            settings = random_nets.text({**solver, "snapshot_prefix": prefix, **changes})
            return ["train", "-solver", self.write(f"{prefix}.prototxt", settings), *flags, *words]

        untested = {"test_net": [], "test_iter": [], "test_state": []}
        self.run_program(*train("first", "--device", "cpu", max_iter=0, display=0, **untested))
        start = ("-weights", "first_iter_0.caffemodel")
        theirs = subprocess.run(
            [CAFFE, *train("theirs", *start)],
            cwd=self.folder, capture_output=True, text=True, timeout=TIMEOUT, check=False,
        )  # fmt: skip
        self.assertEqual(theirs.returncode, 0, re.findall(r"\nF\d{4} .*", theirs.stderr))
        ours = self.run_program(*train("ours", *start))

        last = f"iter_{solver['max_iter']}.caffemodel"
        names = (start[1], f"ours_{last}", f"theirs_{last}")
        self.compare_weights(*(weights_in(self.folder / name) for name in names))
        self.compare_logs(FIGURE.findall(ours.stderr), FIGURE.findall(theirs.stderr))

    def compare_weights(self, first, ours, theirs):
        """Each blob is judged by how far training has moved it."""
        self.assertEqual(list(ours), list(theirs))
        for name, wanted in theirs.items():
            moved = math.dist(wanted, first[name])
            allowed = 2e-3 * moved + 1e-6 * (5 + math.hypot(*wanted))
            self.assertLessEqual(math.dist(ours[name], wanted), allowed, f"{name} moved {moved}")

    def compare_logs(self, ours, theirs):
        self.assertTrue(theirs)
        self.assertEqual([what for what, _ in ours], [what for what, _ in theirs])
        for (what, value), (_, wanted) in zip(ours, theirs, strict=True):
            if "nan" not in wanted:
                delta = 1e-3 * abs(float(wanted)) + 1e-5
                self.assertAlmostEqual(float(value), float(wanted), delta=delta, msg=what)
