"""What the tests of several devices and of several ranks share."""

import math
import random
from array import array

from harness import ModelTest
from wire import fields_of

# Its two sources are dealt out alike, shuffling and cropping on the host included.
NET = """
layer { name: "pictures" type: "ImageData" top: "a" top: "other_label"
        transform_param { scale: 0.001 crop_size: 8 }
        image_data_param { source: "list" batch_size: BATCH shuffle: true is_color: false } }
layer { name: "data" type: "Data" top: "b" top: "label" transform_param { scale: 0.004 }
        data_param { source: "db" batch_size: BATCH } }
layer { name: "sum" type: "Eltwise" bottom: "a" bottom: "b" top: "x" }
layer { name: "conv" type: "Convolution" bottom: "x" top: "y"
        convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "tanh" type: "TanH" bottom: "y" top: "y" }
MORE
layer { name: "scores" type: "InnerProduct" bottom: "y" top: "scores"
        inner_product_param { num_output: 10 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
"""
RESTLESS_LAYERS = """
layer { name: "norm" type: "BatchNorm" bottom: "y" top: "y" }
layer { name: "drop" type: "Dropout" bottom: "y" top: "y" }
layer { name: "goes_on" type: "DummyData" top: "goes_on"
        dummy_data_param { shape { dim: [3, 4] } data_filler { value: 1 } } }
layer { name: "rnn" type: "RNN" bottom: "y" bottom: "goes_on" top: "h" loss_weight: 0.1
        recurrent_param { num_output: 2 weight_filler { type: "xavier" } } }
"""
TRAIN = ("train", "-solver", "solver.prototxt")


class ReplicaTest(ModelTest):
    def setUp(self):
        super().setUp()
        self.environment["POCL_DEVICES"] = "pthread pthread"
        generator = random.Random(0)
        for number in range(13):
            self.write(f"{number}.pgm", b"P5 10 10 255 " + generator.randbytes(100))
        self.write("list", "".join(f"{number}.pgm 0\n" for number in range(13)))
        self.write_run(batch=3)

    def write_run(self, batch, more="", **settings):
        self.write("net.prototxt", NET.replace("BATCH", str(batch)).replace("MORE", more))
        usual = {"base_lr": 0.02, "max_iter": 12, "display": 4, "test_iter": 2, "test_interval": 6}
        self.write_solver(**(usual | {"weight_decay": 0.01} | settings))

    def take_weights(self, iteration=12):
        layers = fields_of((self.folder / f"out_iter_{iteration}.caffemodel").read_bytes())[100]
        blobs = [blob for layer in layers for blob in fields_of(layer)[7]]
        for path in self.folder.glob("out_iter_*"):
            path.unlink()
        return array("f", b"".join(part for blob in blobs for part in fields_of(blob)[5]))

    def weights_of_one(self, batch, **settings):
        self.write_run(batch, **settings)
        self.train("--device", "cpu")
        return self.take_weights(settings.get("max_iter", 12))

    def assert_close(self, first, second):
        self.assertLess(math.dist(first, second), 1e-5 * math.hypot(*first))

    def assert_together(self, log, replicas):
        self.assertEqual(log.count(f"All {replicas} replicas hold the same weights"), 1, log)
        self.assertEqual(log.count("Optimization "), 1, log)
