"""Training on several devices of one machine."""

import json
import math
import re
import signal

from harness import PROGRAM, TIMEOUT
from replicas import RESTLESS_LAYERS, TRAIN, ReplicaTest


def losses(log):
    return [float(loss) for loss in re.findall(r"iters\), loss = (.*)", log)]


class SeveralDevices(ReplicaTest):
    def check_like_one_device(self, devices, **settings):
        count = len(devices.split(","))
        self.write_run(3 * count, **settings)
        alone = self.train("--device", "cpu").stderr
        expected = self.take_weights()
        self.write_run(3, **settings)
        log = self.train("--device", devices).stderr
        self.assert_together(log, count)
        self.assertEqual(log.count("] Using "), count)
        self.assert_close(self.take_weights(), expected)
        self.assert_close(losses(log), losses(alone))
        return expected

    def test_copies_of_the_cpu_device_train_like_one_with_their_joint_batch(self):
        joint = self.check_like_one_device("cpu,cpu,cpu")
        self.assertGreater(math.dist(self.weights_of_one(3), joint), 0.01)

    def test_two_opencl_devices_do(self):
        self.check_like_one_device("opencl0:0,opencl0:1")

    def test_devices_of_different_kinds_do(self):
        self.check_like_one_device("opencl0:0,cpu", type='"Adam"', base_lr=0.002, delta=1e-3)

    def test_they_do_with_summed_and_clipped_gradients(self):
        self.check_like_one_device("cpu,cpu", iter_size=2, clip_gradients=0.5)

    def test_statistics_stay_together_and_a_resumed_run_changes_no_bit(self):
        for precision, iter_size in [("fp32", 1), ("fp16", 2)]:
            with self.subTest(precision):
                flags = "--device", "cpu,cpu", "--precision", precision
                self.write_run(3, RESTLESS_LAYERS, iter_size=iter_size)
                self.assert_together(self.train(*flags).stderr, 2)
                straight = self.take_weights()
                self.write_run(3, RESTLESS_LAYERS, iter_size=iter_size, max_iter=5)
                self.train(*flags)
                self.write_run(3, RESTLESS_LAYERS, iter_size=iter_size)
                self.assertIn("Resuming from", self.train("--resume", *flags).stderr)
                self.assertEqual(self.take_weights(), straight)

    def test_statistics_that_only_a_test_changes_stay_together(self):
        norms = [
            f"""layer {{ name: "norm" type: "BatchNorm" bottom: "y" top: "y"
                include {{ phase: {phase} }}
                batch_norm_param {{ use_global_stats: {is_frozen} }} }}"""
            for phase, is_frozen in [("TRAIN", "true"), ("TEST", "false")]
        ]
        self.write_run(3, "".join(norms))
        self.assert_together(self.train("--device", "cpu,cpu").stderr, 2)

    def test_ctrl_c_stops_all_and_leaves_a_snapshot(self):
        self.write_run(3, max_iter=10**9)
        process = self.start(*TRAIN, "--device", "cpu,cpu")
        next(line for line in process.stderr if "Iteration 8 " in line)
        process.send_signal(signal.SIGINT)
        self.assert_together(process.stderr.read(), 2)
        self.assertEqual(process.wait(TIMEOUT), 0)
        self.assertEqual(len(self.files("out_iter_*")), 2)

    def use_fake_card(self, faults):
        self.environment |= {
            "OCL_ICD_VENDORS": str(PROGRAM.parent / "tests/drivers/vendors"),
            "FAKE_OPENCL": faults,
            "ANYGPU_CACHE_DIR": str(self.folder / "cache"),
        }
        del self.environment["POCL_DEVICES"]

    def test_a_lost_device_is_named_and_the_last_snapshot_serves(self):
        expected = self.weights_of_one(6, max_iter=30)
        self.write_run(3, max_iter=30, snapshot=2)
        self.use_fake_card("good_launches=100")
        log = self.assert_fails(1, "stopped working", *TRAIN, "--device", "cpu,gpu:0").stderr
        self.assertRegex(log, r"error: replica 1 on opencl\S+ Fake GPU")
        self.assertIn("Resuming from", self.train("--resume", "--device", "cpu,cpu").stderr)
        self.assert_close(self.take_weights(30), expected)

    def test_a_device_whose_weights_differ_is_named(self):
        self.use_fake_card("")
        self.train("-gpu", "all")  # it passes the known-answer test, which is then remembered
        self.take_weights()
        self.environment["FAKE_OPENCL"] = "miscompute"
        self.write_run(3, max_iter=1, base_lr=0, display=0)
        self.assert_fails(1, "Fake GPU have come apart", *TRAIN, "--device", "cpu,gpu:0")
        self.assertEqual(self.files("out_iter_*"), [])

    def test_the_trace_has_a_device_and_an_exchange_for_each(self):
        self.train("--device", "cpu,cpu", "--trace", "trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        spans = [(each["pid"], each["name"]) for each in events if each["ph"] == "X"]
        for name in ("compute up to bucket 0", "download bucket 0", "sum bucket 0", "wait"):
            self.assertEqual([spans.count((replica, name)) for replica in (1, 2)], [12, 12])
        self.assert_fails(2, "anygpu time --trace", *TRAIN, "--device=cpu", "--trace", "one.json")

    def test_a_missing_device_is_not_replaced(self):
        self.assert_fails(1, 'no device "gpu:99"', *TRAIN, "--device", "cpu,gpu:99")
