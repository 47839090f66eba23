"""Trains random nets here and in BVLC Caffe, from the same weights.

ANYGPU_TEST_SEEDS is COUNT or FIRST,END.
"""

import os
import random

import random_nets
from harness import idx
from real_caffe import BesideCaffe

SEEDS = range(*map(int, os.environ.get("ANYGPU_TEST_SEEDS", "20").split(",")))


class RandomNets(BesideCaffe):
    def test_they_train_as_in_caffe(self):
        noise, count, side = random.Random(0), 11, random_nets.SIDE
        images = self.write("images", idx([count, side, side], noise.randbytes(count * side**2)))
        labels = self.write("labels", idx([count], [i % random_nets.CLASSES for i in range(count)]))
        self.run_program("convert_mnist_data", images, labels, "db")
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.compare(random_nets.Chooser(seed))

    def compare(self, choose):
        net = random_nets.make_net(choose)
        self.write("net.prototxt", net.text())
        solver, flags = random_nets.solver(choose, net), random_nets.flags(choose)

        def train(prefix, *words, **changes):
            settings = random_nets.text({**solver, "snapshot_prefix": prefix, **changes})
            return ["train", "-solver", self.write(f"{prefix}.prototxt", settings), *flags, *words]

        untested: dict[str, list[int]] = {"test_net": [], "test_iter": [], "test_state": []}
        self.run_program(*train("first", "--device", "cpu", max_iter=0, display=0, **untested))
        start = ("-weights", "first_iter_0.caffemodel")
        theirs = self.run_caffe(*train("theirs", *start))
        ours = self.run_program(*train("ours", *start))

        last = f"iter_{solver['max_iter']}.caffemodel"
        self.compare_weights(start[1], f"ours_{last}", f"theirs_{last}")
        self.compare_logs(ours, theirs)
