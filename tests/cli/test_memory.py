"""Runs that do not fit, and --memory-limit."""

from harness import NET, ModelTest

TRAIN = ["train", "-solver", "solver.prototxt"]
SCORE = ["test", "-model", "net.prototxt", "-weights", "out_iter_2.caffemodel", "-iterations", 1]
TIME = ["time", "-model", "net.prototxt", "-iterations", 1]
LIMIT = ["--memory-limit", "200KiB"]
OVER_THE_LIMIT = "of memory, but the limit is 200 KiB"

INPUT_NET = """
layer { type: "Input" top: "data" top: "label"
        input_param { shape { dim: [BATCH, 64] } shape { dim: BATCH } } }
layer { name: "scores" type: "InnerProduct" bottom: "data" top: "scores"
        inner_product_param { num_output: 10 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
"""


class Budget(ModelTest):
    def setUp(self):
        super().setUp()
        self.write_solver(max_iter=2, display=1, test_interval=1, test_iter=1)

    def assert_advice_is_exact(self, write_net, *words):
        write_net(5000)
        largest = self.refused_with_batch(OVER_THE_LIMIT, *words, *LIMIT)
        write_net(largest + 1)
        self.assertEqual(self.refused_with_batch(OVER_THE_LIMIT, *words, *LIMIT), largest)
        write_net(largest)
        self.run_program(*words, *LIMIT)
        return largest

    def test_the_largest_batch_runs_and_the_next_does_not(self):
        training = self.assert_advice_is_exact(self.write_net, *TRAIN)
        timing = self.assert_advice_is_exact(self.write_net, *TIME)
        self.assertLess(training, timing, "training has a test net too")
        self.assertAlmostEqual(self.run_json(*TIME)["peak_bytes"], 200 << 10, delta=1 << 10)
        self.assert_advice_is_exact(self.write_net, *SCORE)

    def test_input_layers_and_16_bits(self):
        def write_net(batch):
            self.write("net.prototxt", INPUT_NET.replace("BATCH", str(batch)))

        largest = self.assert_advice_is_exact(write_net, *TIME, "--precision", "fp16")
        write_net(10**9)
        words = [*TIME, "--precision", "fp16", *LIMIT]
        self.assertEqual(self.refused_with_batch("is too large", *words), largest)

    def test_a_test_net_is_refused_before_training_starts(self):
        self.write("test.prototxt", NET.replace("batch_size: 10", "batch_size: 5000"))
        self.write_solver(test_net='"test.prototxt"', test_iter="[1, 1]")
        log = self.assert_fails(1, OVER_THE_LIMIT, *TRAIN, *LIMIT).stderr
        self.assertNotIn("Solving", log)

    def test_weights_that_do_not_fit_get_no_batch(self):
        self.write("net.prototxt", NET.replace("num_output: 10", "num_output: 1000"))
        self.assert_fails(1, "No batch fits. With a batch of 1, the run needs", *TIME, *LIMIT)

    def test_a_net_that_suits_no_other_batch_gets_no_number(self):
        self.write(
            "net.prototxt",
            """layer { type: "Input" top: "x" top: "factors"
                       input_param { shape { dim: [5000, 64] } shape { dim: 64 } } }
               layer { type: "Scale" bottom: "x" bottom: "factors" top: "y" }""",
        )
        self.assert_fails(1, f"{OVER_THE_LIMIT}.\nTry a smaller batch.", *TIME, *LIMIT)

    def test_a_fault_in_the_net_is_no_matter_of_memory(self):
        self.write("net.prototxt", INPUT_NET.replace("[BATCH", "[4").replace("BATCH", "1"))
        self.assertNotIn("fits", self.assert_fails(1, 'layer "loss"', *TIME, *LIMIT).stderr)

    def test_spellings_of_a_size(self):
        self.write_net(50000)
        for size in ["1572864", "1536k", "1.5M", "1.5 MiB", "1.5mb"]:
            self.assert_fails(1, "the limit is 1.5 MiB", *TIME, "--memory-limit", size)
