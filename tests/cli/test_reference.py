"""The program against results from BVLC Caffe, which are not part of this repository."""

import gzip
import shlex
import subprocess
import sys

from harness import PROGRAM, SHARED, ProgramTest, idx, needs_shared_data

CAFFE = SHARED / "caffe"


@needs_shared_data
class Reference(ProgramTest):
    def test_every_training_case_ends_with_caffes_weights(self):
        train = shlex.join([str(PROGRAM), "train"])
        cases = sorted(str(case) for case in (CAFFE / "training").iterdir())
        command = [sys.executable, str(CAFFE / "check_training.py"), train, *cases]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.stdout, f"{len(cases)} passed, 0 failed\n", result.stderr)

    def test_the_mean_file_is_caffes(self):
        mnist = SHARED / "data/mnist"
        images = gzip.decompress((mnist / "t10k-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((mnist / "t10k-labels-idx1-ubyte.gz").read_bytes())
        self.write("images", idx([1000, 28, 28], images[16:][: 1000 * 28 * 28]))
        self.write("labels", idx([1000], labels[8:][:1000]))
        self.run_program("convert_mnist_data", "images", "labels", "db")
        expected = (CAFFE / "databases/mnist_test1000_mean.binaryproto").read_bytes()
        for database in ["db", CAFFE / "databases/mnist_test1000_lmdb"]:
            self.run_program("compute_image_mean", database, "mean")
            self.assertEqual((self.folder / "mean").read_bytes(), expected)
