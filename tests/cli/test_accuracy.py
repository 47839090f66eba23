"""Whole training runs on real data. They take minutes on a CPU."""

import re

from harness import FASHION_MNIST, SHARED, ProgramTest, needs_fashion_mnist, needs_shared_data


class Accuracy(ProgramTest):
    @needs_fashion_mnist
    def test_the_demo_learns_fashion_mnist(self):
        result = self.run_program("demo", "--data", FASHION_MNIST)
        self.assertGreater(float(re.findall(r"accuracy: (\S+)%", result.stdout)[0]), 87)

    @needs_shared_data
    def test_bvlcs_lenet_learns_mnist(self):
        for name in ["lenet_solver.prototxt", "lenet_train_test.prototxt"]:
            path = f"examples/mnist/{name}"
            self.write(path, (SHARED / "caffe/bvlc" / path).read_bytes())
        for files, part in [("train", "train"), ("t10k", "test")]:
            self.run_program(
                "convert_mnist_data",
                SHARED / f"data/mnist/{files}-images-idx3-ubyte.gz",
                SHARED / f"data/mnist/{files}-labels-idx1-ubyte.gz",
                f"examples/mnist/mnist_{part}_lmdb",
            )
        log = self.run_program("train", "-solver", "examples/mnist/lenet_solver.prototxt").stderr
        self.assertGreaterEqual(float(re.findall(r"accuracy = (\S+)", log)[-1]), 0.989)
