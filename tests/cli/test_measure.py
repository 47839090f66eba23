"""The test and time commands."""

from harness import NET, ModelTest

SCORE = ["test", "-model", "net.prototxt", "-weights", "out_iter_40.caffemodel", "-iterations", 5]
TIME = ["time", "-model", "net.prototxt", "-iterations", 2]


class Scoring(ModelTest):
    def test_the_log_and_the_json_agree_with_training(self):
        final_loss = self.train().stderr.rpartition("Test net output #1: ")[2].splitlines()[0]
        result = self.run_program(*SCORE)
        self.assertEqual(result.stdout, "")
        self.assertIn("] Batch 4, accuracy = 1\n", result.stderr)
        self.assertIn("] accuracy = 1\n", result.stderr)
        self.assertIn(f"] {final_loss}\n", result.stderr)

        outputs = self.run_json(*SCORE)["outputs"]
        self.assertEqual(outputs["accuracy"], 1)
        self.assertAlmostEqual(outputs["loss"] / float(final_loss.split()[2]), 1, places=4)

    def test_an_output_of_several_values_is_a_list(self):
        self.train()
        self.write("net.prototxt", NET.partition('layer { name: "loss"')[0])
        outputs = self.run_json(*SCORE)["outputs"]
        self.assertEqual(outputs["label"], list(range(10)))
        self.assertEqual(len(outputs["scores"]), 100)

    def test_missing_weights_are_an_error(self):
        self.assert_fails(1, "out_iter_40.caffemodel", *SCORE, "--json")


class Timing(ModelTest):
    def test_json(self):
        step = self.run_json(*TIME)
        self.assertEqual(set(step), {"device", "precision", "step_ms", "launches", "peak_bytes"})
        self.assertGreater(step["step_ms"], 0)
        self.assertGreater(step["peak_bytes"], 64 * 10 * 4)
        self.assertIn(f"Using {step['device']}", self.run_program(*TIME).stderr.splitlines()[0])

    def test_the_test_phase_has_no_backward_pass(self):
        self.assertRegex(self.run_program(*TIME).stderr, r"Average Forward-Backward: \S+ ms\.")
        log = self.run_program(*TIME, "-phase", "TEST").stderr
        self.assertRegex(log, r"Average Forward pass: \S+ ms\.")

    def test_kernels_lists_every_launch(self):
        step = self.run_json(*TIME, "--kernels")
        self.assertEqual(len(step["kernels"]), step["launches"])
        self.assertTrue(any("scores" in kernel["layers"] for kernel in step["kernels"]))
        rows = self.run_program(*TIME, "--kernels").stdout.splitlines()[1:-1]
        self.assertEqual([row.split()[2] for row in rows], [k["name"] for k in step["kernels"]])
