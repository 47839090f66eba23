"""The --precision flag."""

from harness import NET, ModelTest

PRECISIONS = ["fp32", "tf32", "fp16", "bf16"]

FEATURES = """
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 8 kernel_size: 3 pad: 1 weight_filler { type: "xavier" } }
}
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer {
  name: "pool" type: "Pooling" bottom: "conv" top: "pool"
  pooling_param { pool: MAX kernel_size: 2 stride: 2 }
}
layer { name: "drop" type: "Dropout" bottom: "pool" top: "pool" }
layer {
  name: "scores" type: "InnerProduct" bottom: "pool"
"""


class Precisions(ModelTest):
    def setUp(self):
        super().setUp()
        scores = 'layer {\n  name: "scores" type: "InnerProduct" bottom: "data"'
        self.write("net.prototxt", NET.replace(scores, FEATURES))
        self.write_solver(base_lr=0.02)

    def trained_weights(self, precision):
        log = self.train("--precision", precision).stderr
        self.assertIn(f"] Precision: {precision}\n", log)
        self.assertIn("Test net output #0: accuracy = 1\n", log)
        self.assertEqual("] Loss scale: " in log, precision == "fp16")
        return (self.folder / "out_iter_40.caffemodel").read_bytes()

    def test_each_learns_and_one_seed_gives_the_same_bits(self):
        weights = {precision: self.trained_weights(precision) for precision in PRECISIONS}
        for precision in PRECISIONS:
            self.assertEqual(self.trained_weights(precision), weights[precision], precision)
        self.assertEqual(len({weights["fp32"], weights["fp16"], weights["bf16"]}), 3)
        self.assertEqual(len({len(file) for file in weights.values()}), 1)

    def test_scoring_and_timing_use_it(self):
        self.train()
        score = ["test", "-model", "net.prototxt", "-weights", "out_iter_40.caffemodel"]
        exact = self.run_json(*score)["outputs"]["loss"]
        rounded = self.run_json(*score, "--precision", "bf16")["outputs"]["loss"]
        self.assertNotEqual(rounded, exact)
        self.assertAlmostEqual(rounded / exact, 1, delta=0.05)
        time = ["time", "-model", "net.prototxt", "-iterations", 1, "--precision", "fp16"]
        self.assertEqual(self.run_json(*time)["precision"], "fp16")
