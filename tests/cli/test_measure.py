"""The test and time commands."""

import json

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

    def test_kernels_are_rated_against_the_nearer_ceiling(self):
        step = self.run_json(*TIME, "--kernels")
        forward = next(kernel for kernel in step["kernels"] if kernel["products"])
        self.assertEqual((forward["products"], forward["flops"]), (["1x10x10x64"], 12800))
        for kernel in step["kernels"]:
            self.assertAlmostEqual(kernel["tflops"] * kernel["ms"] * 1e9, kernel["flops"], 3)
            self.assertAlmostEqual(kernel["gb_per_s"] * kernel["ms"] * 1e6, kernel["bytes"], 3)
            shares = {
                "multiply": kernel["tflops"] / step["ceilings"]["tflops"],
                "memory": kernel["gb_per_s"] / step["ceilings"]["gb_per_s"],
            }
            self.assertAlmostEqual(kernel["share_of_ceiling"], max(shares.values()))
            self.assertAlmostEqual(kernel["share_of_ceiling"], shares[kernel["ceiling"]])

    def test_a_trace_has_the_launches_end_to_end(self):
        kernels = self.run_json(*TIME, "--kernels", "--trace", "step.json")["kernels"]
        events = json.loads((self.folder / "step.json").read_text())["traceEvents"]
        slices = [event for event in events if event["ph"] == "X"]
        self.assertEqual([event["args"] for event in slices], kernels)
        end = 0
        for event in slices:
            self.assertTrue(end <= event["ts"] < end + 0.01)
            self.assertAlmostEqual(event["dur"], event["args"]["ms"] * 1e3, places=2)
            end = event["ts"] + event["dur"]

    def test_a_trace_that_cannot_be_written_is_an_error(self):
        self.assert_fails(1, "absent", *TIME, "--trace", "absent/step.json")
