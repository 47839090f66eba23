"""BVLC Caffe's examples, and models that other people trained, on the real data sets."""

import lzma
import math
import re

from harness import SHARED, ProgramTest, needs_shared_data

CAFFE = SHARED / "caffe"
TRAINED = CAFFE / "trained"
# The first needs a notebook's nets, and the second a WindowData layer.
UNUSABLE_SOLVERS = ("lenet_auto_solver.prototxt", "pascal_finetune_solver.prototxt")


@needs_shared_data
class Published(ProgramTest):
    """Starts with a copy of Caffe's folder "examples", and its mean file."""

    def setUp(self):
        super().setUp()
        for path in (CAFFE / "bvlc/examples").glob("*/*.prototxt"):
            self.write(path.relative_to(CAFFE / "bvlc"), path.read_bytes())
        mean = CAFFE / "databases/cifar10_mean.binaryproto"
        self.write("examples/cifar10/mean.binaryproto", mean.read_bytes())

    def convert_mnist(self, command, pattern):
        """Only the test images, which keeps it quick."""
        files = [
            SHARED / "data/mnist" / f"t10k-{kind}-ubyte.gz"
            for kind in ("images-idx3", "labels-idx1")
        ]
        for part in ("train", "test"):
            self.run_program(command, *files, pattern.format(part))

    def convert_cifar(self, backend):
        """The training images are a part of the first batch."""
        for name in ("data_batch_1.bin", "test_batch.bin"):
            self.write(name, lzma.decompress((SHARED / f"data/cifar10/{name}.xz").read_bytes()))
        for number in range(2, 6):
            self.write(f"data_batch_{number}.bin", bytes(3073))
        self.run_program("convert_cifar_data", ".", "examples/cifar10", backend)

    def train(self, solver, iterations, *flags):
        text = re.sub(r"(?m)^max_iter: \d+", f"max_iter: {iterations}", solver.read_text())
        text = re.sub(r"(?m)^test_iter: \d+", "test_iter: 1", text)
        self.write("solver", re.sub(r"(?m)^display: \d+", "display: 1", text))
        log = self.run_program("train", "-solver=solver", *flags).stderr
        return [float(loss) for loss in re.findall(r"Iteration \d+.*, loss = (\S+)", log)]

    def test_accuracies_are_caffes(self):
        self.convert_mnist("convert_mnist_data", "examples/mnist/mnist_{}_lmdb")
        self.convert_cifar("leveldb")
        for name, accuracy, loss in [
            ("lenet_2014_v1/lenet_iter_10000.caffemodel", 0.9905, 0.0291821),
            ("cifar10_2014_v1/cifar10_quick_iter_5000.caffemodel", 0.7491, 0.74817),
            ("cifar10_2014_v1/cifar10_full_iter_70000.caffemodel", 0.8211, 0.518353),
            ("cifar10_2021/cifar10_quick_iter_5000.caffemodel.h5", 0.7596, 0.735537),
        ]:
            with self.subTest(name):
                net = (TRAINED / f"{name.partition('_iter')[0]}_train_test.prototxt").read_text()
                self.write("net", re.sub(r"/mnt/data(/.*?)(_lmdb)?\"", moved_to_examples, net))
                flags = ("-model=net", "-weights", TRAINED / name, "-iterations=100")
                outputs = self.run_json("test", *flags)["outputs"]
                self.assertAlmostEqual(outputs["accuracy"], accuracy, delta=0.0003)
                self.assertAlmostEqual(outputs["loss"], loss, delta=0.0001)

    def test_every_example_trains(self):
        self.convert_mnist("convert_mnist_data", "examples/mnist/mnist_{}_lmdb")
        self.convert_mnist(
            "convert_mnist_siamese_data", "examples/siamese/mnist_siamese_{}_leveldb"
        )
        self.convert_cifar("lmdb")
        solvers = sorted(self.folder.glob("examples/*/*solver*.prototxt"))
        self.assertGreater(len(solvers), 15)
        for solver in (each for each in solvers if each.name not in UNUSABLE_SOLVERS):
            with self.subTest(solver.name):
                losses = self.train(solver, 2)
                self.assertEqual([math.isfinite(loss) for loss in losses], [True] * 3)

    def test_other_peoples_states_resume(self):
        self.convert_cifar("lmdb")
        solver = self.folder / "examples/cifar10/cifar10_quick_solver_lr1.prototxt"
        states = sorted(TRAINED.glob("*/*.solverstate*"))
        self.assertEqual(len(states), 3)
        for state in states:
            with self.subTest(str(state)):
                end = int(re.findall(r"iter_(\d+)", state.name)[0]) + 3
                losses = self.train(solver, end, "-snapshot", state)
                self.assertEqual(len(losses), 4)
                self.assertLess(max(losses), 1)


def moved_to_examples(path):
    return f'examples{path[1]}{"_leveldb" if path[2] else ""}"'
