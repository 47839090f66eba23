"""Calls that would destroy an input, or give results that only look right."""

import os

from harness import NET, ModelTest

WEIGHTS = ("-weights", "out_iter_40.caffemodel")
INPUT = """layer { name: "in" type: "Input" top: "x"
                   input_param { shape { dim: [1, 1, 2, 2] } } }
           layer { name: "twice" type: "Power" bottom: "x" top: "y" power_param { scale: 2 } }"""
IMAGE = b"P5 2 2 255 abcd"


class Refusals(ModelTest):
    def setUp(self):
        super().setUp()
        self.environment["ANYGPU_DEVICE"] = "cpu"


class OwnInputs(Refusals):
    def assert_kept(self, name, *words):
        before = (self.folder / name).read_bytes()
        process = self.start(*words)
        self.assertIn("would overwrite the input", process.stderr.read())
        self.assertNotEqual(process.wait(), 0)
        self.assertEqual((self.folder / name).read_bytes(), before)

    def test_by_any_name(self):
        (self.folder / "link").symlink_to("net.prototxt")
        os.link(self.folder / "net.prototxt", self.folder / "twin")
        for output in "net.prototxt", "db/../net.prototxt", "link", "twin":
            self.assert_kept("net.prototxt", "upgrade_net_proto_text", "net.prototxt", output)

    def test_a_trace_over_any_file_that_is_read(self):
        self.train()
        self.write("flags", "-iterations=1")
        for name in "net.prototxt", WEIGHTS[1], "flags", "db/data.mdb":
            words = "time", "-model", "net.prototxt", *WEIGHTS, "-flagfile", "flags"
            self.assert_kept(name, *words, "--trace", name)
        training = "train", "-solver", "solver.prototxt", "--device", "cpu,cpu"
        self.assert_kept("net.prototxt", *training, "--trace", "net.prototxt")

    def test_a_mean_may_lie_in_its_database_but_not_replace_it(self):
        self.assert_kept("db/data.mdb", "compute_image_mean", "db", "db/data.mdb")
        for _ in range(2):
            self.run_program("compute_image_mean", "db", "db/mean.binaryproto")

    def test_a_prediction_over_its_input(self):
        self.write("deploy", INPUT)
        self.write("image", IMAGE)
        words = "predict", "-model", "deploy", "--output", "."
        self.run_program(*words, "--input", "image")
        self.assert_kept("y.npy", *words, "--input", "y.npy")


class UntrainedLayers(Refusals):
    def setUp(self):
        super().setUp()
        self.train()

    def add(self, kind, options, bottom="scores"):
        layer = f'layer {{ name: "new" type: "{kind}" bottom: "{bottom}" top: "new" {options} }}'
        shared = NET.replace('top: "scores"', 'top: "scores" param { name: "w" }')
        self.write("more", shared + layer)

    def test_every_command_for_results_names_them(self):
        self.add("InnerProduct", "inner_product_param { num_output: 2 }")
        for words in [
            ("test", "-model", "more", *WEIGHTS),
            ("predict", "-model", "more", *WEIGHTS),
            ("extract_features", WEIGHTS[1], "more", "new", "features", 1, "lmdb"),
        ]:
            self.assert_fails(1, 'no weights for the layer "new"', *words)
        self.run_program("predict", "-model", "more", *WEIGHTS, "--blobs", "scores")
        self.write_solver(net='"more"', max_iter=1, snapshot_prefix='"tuned"')
        self.train(*WEIGHTS)
        both = "tuned_iter_1.caffemodel," + WEIGHTS[1]
        self.run_program("test", "-model", "more", "-weights", both)

    def test_freezing_a_layer_does_not_give_it_weights(self):
        frozen = "param { lr_mult: 0 } "
        for kind, options in [
            ("BatchNorm", ""),
            ("Scale", frozen),
            ("Scale", frozen + 'scale_param { filler { type: "gaussian" } }'),
            ("Scale", "scale_param { filler { value: 2 } }"),
        ]:
            self.add(kind, options)
            self.assert_fails(1, '"new"', "test", "-model", "more", *WEIGHTS)

    def test_layers_that_need_none(self):
        for kind, options in [
            ("InnerProduct", 'param { name: "w" } inner_product_param { num_output: 10 '
                             "bias_term: false }"),
            ("Deconvolution", "param { lr_mult: 0 } convolution_param { num_output: 1 kernel_size: "
                              '2 bias_term: false weight_filler { type: "bilinear" } }'),
            ("BatchNorm", "batch_norm_param { use_global_stats: false }"),
            ("Scale", "blobs { shape { dim: 1 } data: 3 }"),
        ]:  # fmt: skip
            self.add(kind, options, bottom="data")
            self.run_program("test", "-model", "more", *WEIGHTS, "-iterations", 1)


class IdleFlags(Refusals):
    def test_predict_refuses_flags_with_nothing_to_apply_to(self):
        self.train()
        for flag, value in [("--mean", 1), ("--scale", 2), ("--batch", 3), ("--resize", 9)]:
            self.assert_fails(2, flag, "predict", "-model", "net.prototxt", *WEIGHTS, flag, value)
        words = "predict", "-model", "net.prototxt", *WEIGHTS, "--shape", "data=1,1,8,8"
        self.assert_fails(2, "--shape", *words)
        self.write("deploy", INPUT)
        self.write("image", IMAGE)
        self.run_program("predict", "-model", "deploy", "--input", "image", "--output", ".")
        self.assert_fails(2, "--rgb", "predict", "-model", "deploy", "--input", "y.npy", "--rgb")
