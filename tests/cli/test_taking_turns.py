"""BVLC Caffe resumes our snapshots, and we resume its."""

import itertools

from real_caffe import BesideCaffe

NET = """
layer { name: "data" type: "Data" top: "data" top: "label" transform_param { scale: 0.004 }
        data_param { source: "db" batch_size: 10 backend: LMDB } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 bias_term: false
                            weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "scale" type: "Scale" bottom: "conv" top: "conv" scale_param { bias_term: true } }
layer { name: "tanh" type: "TanH" bottom: "conv" top: "conv" }
layer { name: "scores" type: "InnerProduct" bottom: "conv" top: "scores"
        inner_product_param { num_output: 10 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
"""

# The first five iterations are one epoch, and the rate falls both before and after them.
SOLVER = """
net: "net.prototxt" type: "{kind}" momentum: {momentum} base_lr: 0.01 weight_decay: 0.01 delta: 0.1
lr_policy: "multistep" gamma: 0.7 stepvalue: 3 stepvalue: 9 display: 1 max_iter: {end}
snapshot_prefix: "{prefix}" snapshot_format: {format} solver_mode: CPU random_seed: 1
"""
MOMENTA = {"SGD": 0.9, "Nesterov": 0.9, "AdaGrad": 0, "RMSProp": 0, "AdaDelta": 0.9, "Adam": 0.9}
SUFFIXES = {"BINARYPROTO": "", "HDF5": ".h5"}


class TakingTurns(BesideCaffe):
    def test_the_next_ten_iterations_agree(self):
        self.run_program("convert_mnist_data", *self.write_idx("train", 50, 8), "db")
        self.write("net.prototxt", NET)
        starters = (self.run_program, self.run_caffe)
        for start, kind, stored_as in itertools.product(starters, MOMENTA, SUFFIXES):
            with self.subTest(start=start.__name__, kind=kind, stored_as=stored_as):
                self.compare(start, kind, stored_as)

    def compare(self, start, kind, stored_as):
        def train(prefix, end, format="BINARYPROTO"):
            settings = {"prefix": prefix, "end": end, "format": format, "kind": kind}
            solver = SOLVER.format(momentum=MOMENTA[kind], **settings)
            return ["train", "-solver", self.write("solver.prototxt", solver)]

        start(*train("first", 5))
        start(*train("first", 5, stored_as))
        resume = ("-snapshot", f"first_iter_5.solverstate{SUFFIXES[stored_as]}")
        theirs = self.run_caffe(*train("theirs", 15), *resume)
        ours = self.run_program(*train("ours", 15), *resume)
        files = ("first_iter_5", "ours_iter_15", "theirs_iter_15")
        self.compare_weights(*(f"{name}.caffemodel" for name in files))
        self.compare_logs(ours, theirs)
