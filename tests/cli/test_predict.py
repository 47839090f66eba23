"""The predict and classification commands."""

import csv
import random

from harness import SHARED, ModelTest, ProgramTest, needs_shared_data, striped_image

from arrays import netpbm, npy, read_npy


def input_layer(name, *shape):
    extents = " ".join(f"dim: {extent}" for extent in shape)
    return f'layer {{ type: "Input" top: "{name}" input_param {{ shape {{ {extents} }} }} }}\n'


DOUBLE = 'layer { type: "Power" bottom: "x" top: "y" power_param { scale: 2 } }\n'
DEPLOY = (
    input_layer("data", 4, 1, 8, 8)
    + """layer {
  name: "scores" type: "InnerProduct" bottom: "data" top: "scores"
  inner_product_param { num_output: 10 }
}
layer { name: "prob" type: "Softmax" bottom: "scores" top: "prob" }
"""
)


class PredictionTest(ProgramTest):
    def predict(self, net, *words):
        self.write("model", net)
        self.run_program("predict", "-model", "model", "--output", "out", *words)

    def output(self, blob="y"):
        return read_npy(self.folder / f"out/{blob}.npy")


class Arrays(PredictionTest):
    def test_any_number_of_examples_goes_through(self):
        for count in [1, 3, 4, 9]:
            self.write("x.npy", npy([count, 2], range(2 * count)))
            self.predict(input_layer("x", 4, 2) + DOUBLE, "--input", "x.npy")
            self.assertEqual(self.output(), ([count, 2], list(range(0, 4 * count, 2))))

    def test_files_follow_each_other_and_may_lack_axes(self):
        self.write("a.npy", npy([2], [1, 2], "|u1"))
        self.write("b.npy", npy([2, 2], [3, 4, 5, 6]))
        flags = ("--input", "a.npy", "b.npy", "--mean", "1", "--input", "x=a.npy")
        self.predict(input_layer("x", 3, 1, 2) + DOUBLE, *flags)
        self.assertEqual(self.output(), ([4, 1, 2], [0, 2, 4, 6, 8, 10, 0, 2]))

    def test_an_array_reshapes_the_net(self):
        self.write("x.npy", npy([1, 3], [1, 2, 3]))
        self.predict(input_layer("x", 4, 2) + DOUBLE, "--input", "x.npy")
        self.assertEqual(self.output(), ([1, 3], [2, 4, 6]))

    def test_runs_that_reshape_the_net_share_their_kernels(self):
        self.environment["ANYGPU_DUMP_DIR"] = str(self.folder / "kernels")
        tile = 'layer { type: "Tile" bottom: "x" top: "y" tile_param { axis: 2 tiles: 2 } }'
        net = input_layer("x", 1, 2, 2) + tile
        kernels = []
        for rows, length in (3, 5), (7, 9):
            self.write("x.npy", npy([1, rows, length], range(rows * length)))
            self.predict(net, "--input", "x.npy", "--device=opencl0:0")
            self.assertEqual(self.output()[1][: 2 * length], 2 * list(range(length)))
            kernels.append({path.name for path in (self.folder / "kernels").iterdir()})
        self.assertEqual(kernels[0], kernels[1])

    def test_a_blob_without_rows_sees_all_examples_at_once(self):
        self.write("x.npy", npy([5, 1], range(5)))
        total = 'layer { type: "Reduction" bottom: "x" top: "y" }'
        self.predict(input_layer("x", 2, 1) + total, "--input", "x.npy")
        self.assertEqual(self.output(), ([], [10]))
        printed = self.run_program("predict", "-model", "model", "--input", "x.npy").stdout
        self.assertEqual(printed, "y = 10\n")

    def test_a_net_for_one_batch_size_is_filled_up(self):
        self.write("x.npy", npy([3, 1], [1, 2, 3]))
        rigid = 'layer { type: "Reshape" bottom: "x" top: "y" reshape_param { shape { dim: 4 } } }'
        self.predict(input_layer("x", 4, 1) + rigid, "--input", "x.npy")
        self.assertEqual(self.output(), ([3], [1, 2, 3]))

    def test_the_batch_can_be_chosen(self):
        self.write("x.npy", npy([4], [0, 0, 0, 0]))
        net = 'layer { type: "Softmax" bottom: "x" top: "y" softmax_param { axis: 0 } }'
        self.predict(input_layer("x", 4) + net, "--input", "x.npy", "--batch", 2)
        self.assertEqual(self.output(), ([4], [0.5] * 4))

    def test_several_inputs_go_by_name_or_in_order(self):
        self.write("a.npy", npy([1, 1], [1]))
        self.write("b.npy", npy([1, 1], [2]))
        net = input_layer("p", 1, 1) + input_layer("q", 1, 1)
        net += 'layer { type: "Concat" bottom: "p" bottom: "q" top: "y" }'
        self.predict(net, "--input", "a.npy", "b.npy")
        self.assertEqual(self.output()[1], [1, 2])
        self.predict(net, "--input", "q=a.npy", "p=b.npy")
        self.assertEqual(self.output()[1], [2, 1])
        command = ("predict", "-model", "model", "--input")
        self.assert_fails(2, "add --input q=FILE", *command, "a.npy")
        self.assert_fails(2, "none of the net's inputs: p, q", *command, "r=a.npy")

    def test_any_blob_can_be_read_and_stays_in_the_folder(self):
        self.write("x.npy", npy([1], [3]))
        net = input_layer("x", 1) + DOUBLE.replace('"y"', '"../a/y"')
        self.predict(net, "--input", "x.npy", "--blobs", "x,../a/y")
        self.assertEqual((self.output("x")[1], self.output("__/a/y")[1]), ([3], [6]))


class Images(PredictionTest):
    def pixels(self, shape, *words):
        self.predict(input_layer("y", 1, *shape), "--input", "image", *words)
        return self.output()[1]

    def test_colours_mean_and_scale(self):
        self.write("image", netpbm(3, 1, 2, [10, 20, 30, 40, 50, 60]))
        self.assertEqual(self.pixels([3, 1, 2]), [30, 60, 20, 50, 10, 40])
        self.assertEqual(self.pixels([3, 1, 2], "--rgb"), [10, 40, 20, 50, 30, 60])
        flags = ("--mean", "30,20,-10", "--scale", "0.5")
        self.assertEqual(self.pixels([3, 1, 2], *flags), [0, 15, 0, 15, 10, 25])

    def test_images_are_resized_and_then_cropped(self):
        self.write("image", netpbm(1, 1, 4, [0, 20, 60, 200]))
        self.assertEqual(self.pixels([1, 1, 2]), [10, 130])
        self.assertEqual(self.pixels([1, 1, 2], "--resize", "1x4"), [20, 60])
        self.assertEqual(self.pixels([1, 1, 2], "--shape", "y=1,1,1,4"), [0, 20, 60, 200])
        self.assertEqual(self.pixels([3, 1, 2]), [10, 130] * 3)

    def test_a_mean_image_fits_is_cropped_or_is_averaged(self):
        self.write("image", netpbm(1, 1, 4, [0, 20, 60, 200]))
        self.write("mean", npy([1, 1, 4], [0, 1, 2, 9]))
        self.assertEqual(self.pixels([1, 1, 4], "--mean", "mean"), [0, 19, 58, 191])
        self.assertEqual(self.pixels([1, 1, 2], "--mean", "mean", "--resize", "1x4"), [19, 58])
        self.assertEqual(self.pixels([1, 1, 2], "--mean", "mean"), [7, 127])


class Classes(ModelTest):
    COMMAND = ("predict", "-model", "deploy", "-weights", "out_iter_40.caffemodel")

    def setUp(self):
        super().setUp()
        self.train()
        self.write("deploy", DEPLOY)
        self.write("labels", "".join(f"stripe {number}\r\n" for number in range(10)) + "\n")
        for label in [2, 7]:
            self.write(f"{label}.pgm", netpbm(1, 8, 8, striped_image(label, 64, random.Random(0))))

    def test_the_likeliest_classes_are_printed(self):
        flags = ("--input", "7.pgm", "2.pgm", "--scale", 0.004, "--labels", "labels", "--top", 2)
        self.assertRegex(
            self.run_program(*self.COMMAND, *flags).stdout,
            r"\A7.pgm\n +0\.9\d{3}  7  stripe 7\n.*\n2.pgm\n +0\.9\d{3}  2  stripe 2\n.*\n\Z",
        )
        first = self.run_json(*self.COMMAND, *flags)["predictions"][0]
        self.assertEqual((first["input"], first["blob"]), ("7.pgm", "prob"))
        self.assertEqual((first["top"][0]["class"], first["top"][0]["label"]), (7, "stripe 7"))

    def test_caffes_classification_example(self):
        self.run_program("compute_image_mean", "db", "mean")
        words = ("deploy", "out_iter_40.caffemodel", "mean", "labels", "2.pgm")
        lines = self.run_program("classification", *words).stdout.splitlines()
        self.assertEqual(
            lines[:2], [f"{'-' * 10} Prediction for 2.pgm {'-' * 10}", '1.0000 - "stripe 2"']
        )
        self.assertEqual(len(lines), 6)

    def test_mistakes_are_explained(self):
        self.write("few", "a\nb\n")
        self.write("wide.npy", npy([1, 1, 8, 9], range(72)))
        self.write("flat.npy", npy([7], range(7)))
        self.write("empty.npy", npy([0, 1, 8, 8], []))
        for status, message, flags in [
            (1, "labels: this is neither a .npy array nor", "--input labels"),
            (1, 'cannot read "absent"', "--input absent"),
            (1, "which the net declares as [4, 1, 8, 8]", "--input wide.npy"),
            (1, "cannot follow", "--input 2.pgm wide.npy"),
            (1, "does not suit", "--input flat.npy"),
            (1, "is empty", "--input empty.npy"),
            (1, "there are 2 labels", "--input 2.pgm --labels few"),
            (1, "the mean has 3 channels", "--input 2.pgm --mean 1,2,3"),
            (1, "smaller than the net's input", "--input 2.pgm --resize 4"),
            (1, 'The nearest is "scores"', "--input 2.pgm --blobs score"),
            (1, "cannot create the folder", "--input 2.pgm --output labels/out"),
            (1, "has no Input layer", "--input 2.pgm -model net.prototxt"),
            (2, "-weights must name", "--input 2.pgm -weights="),
            (2, "--scale takes a number", "--input 2.pgm --scale 1/255"),
            (2, "needs a file", ""),
        ]:
            with self.subTest(flags):
                self.assert_fails(status, message, *self.COMMAND, *flags.split())


@needs_shared_data
class OtherPeoplesModels(PredictionTest):
    def test_outputs_are_caffes(self):
        folder = SHARED / "caffe/trained"
        lines = (folder / "CASES.tsv").read_text().splitlines()[1:]
        self.assertTrue(lines)
        for net, weights, array, blobs in csv.reader(lines, delimiter="\t"):
            with self.subTest(weights):
                flags = ("-weights", folder / weights, "--input", folder / array)
                self.predict((folder / net).read_bytes(), *flags)
                for blob in blobs.split():
                    shape, values = read_npy(folder / array.replace(".input.", f".out.{blob}."))
                    self.assertEqual(self.output(blob)[0], shape)
                    for ours, theirs in zip(self.output(blob)[1], values, strict=True):
                        self.assertAlmostEqual(ours, theirs, delta=1e-5)
