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
        for database in ["db", *(CAFFE / "databases").glob("mnist_test1000_l*db")]:
            self.run_program("compute_image_mean", database, "mean")
            self.assertEqual((self.folder / "mean").read_bytes(), expected)

    def tops(self, layer):
        """The values of the first batch, by top."""
        self.write("net", f'layer {{ name: "data" top: "data" top: "label" {layer} }}')
        weights = CAFFE / "trained/mtcnn/det1.caffemodel"
        return self.run_json("test", "-model=net", "-weights", weights, "-iterations=1")["outputs"]

    def records(self, database, transform=""):
        options = f'data_param {{ source: "{database}" batch_size: 3 }}'
        return self.tops(f'type: "Data" {options} transform_param {{ {transform} }}')

    def test_pictures_become_caffes_records(self):
        databases = CAFFE / "databases"
        root, names = f"{CAFFE}/bvlc/examples/images/", databases / "images_list.txt"
        size = ("-resize_height=64", "-resize_width=48")
        self.run_program("convert_imageset", *size, root, names, "raw")
        self.run_program("convert_imageset", "-encoded", root, names, "jpg")
        ours, theirs = self.records("raw"), self.records(databases / "images_raw_lmdb")
        self.assertEqual(self.records(databases / "images_png_lmdb"), theirs)
        self.assertEqual(ours["label"], theirs["label"])
        errors = [abs(a - b) for a, b in zip(ours["data"], theirs["data"], strict=True)]
        # Caffe's libjpeg may spread colours differently, so only the grey picture is exact.
        self.assertEqual(max(errors[-3 * 48 * 64 :]), 0)
        self.assertLess(sum(errors) / len(errors), 0.5)

        options = f'source: "{names}" root_folder: "{root}" new_height: 64 new_width: 48'
        listed = self.tops(f'type: "ImageData" image_data_param {{ {options} batch_size: 3 }}')
        self.assertEqual(listed, ours)
        crop = "force_color: true crop_size: 20"
        self.assertEqual(
            self.records("jpg", crop), self.records(databases / "images_jpg_lmdb", crop)
        )

    def test_hdf5_files_from_caffes_own_tests(self):
        (self.folder / "src").symlink_to(CAFFE / "bvlc/src")
        options = 'source: "src/caffe/test/test_data/sample_data_list.txt" batch_size: 20'
        tops = self.tops(f'type: "HDF5Data" hdf5_data_param {{ {options} }}')
        self.assertEqual(tops["data"], list(range(20 * 8 * 6 * 5)))
        self.assertEqual(tops["label"], 2 * list(range(1, 11)))
