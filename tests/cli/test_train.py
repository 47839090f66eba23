"""The train command: its log, its snapshots and its answers to signals."""

import os
import re
import signal

from harness import NET, TIMEOUT, ModelTest

GLOG_PREFIX = re.compile(r"I\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \w+\.cpp:\d+\] ")
NUMBER = r"[-+.e\d]+"


class Training(ModelTest):
    def test_a_pipe_gets_caffes_log(self):
        result = self.train()
        self.assertEqual(result.stdout, "")
        for line in result.stderr.splitlines():
            self.assertTrue(GLOG_PREFIX.match(line), line)
        log = GLOG_PREFIX.sub("", result.stderr)
        for lines in [
            r"\AUsing \S+ ",
            r"^Solving tiny\nLearning Rate Policy: fixed$",
            r"^Iteration 0, Testing net \(#0\)$",
            rf"^Iteration 20 \({NUMBER} iter/s, {NUMBER}s/20 iters\), loss = {NUMBER}\n"
            rf"    Train net output #0: loss = ({NUMBER}) \(\* 1 = \1 loss\)\n"
            r"Iteration 20, lr = 0.1$",
            r"^Snapshotting to binary proto file out_iter_40.caffemodel$",
            r"^Snapshotting solver state to binary proto file out_iter_40.solverstate$",
            rf"^Iteration 40, loss = {NUMBER}\nIteration 40, Testing net \(#0\)\n"
            r"    Test net output #0: accuracy = 1$",
            r"^Optimization Done.\n\Z",
        ]:
            self.assertRegex(log, re.compile(lines, re.MULTILINE))

    def test_a_terminal_gets_a_bar_that_fits(self):
        shown = self.run_on_terminal("train", "-solver", "solver.prototxt")
        self.assertRegex(shown, r"\[#+ *\] 21/40  loss \d\.\d+  \d+ images/s  0:\d\d left")
        self.assertIn("Test net output #0: accuracy = 1", shown)
        self.assertNotRegex(shown, GLOG_PREFIX)
        self.assertNotIn("Train net output", shown)
        for line in re.split("[\r\n]", shown):
            if " loss " in line:
                self.assertLess(len(line.replace("\033[K", "")), 80)

    def test_resuming_ends_with_the_same_weights(self):
        self.write_solver(snapshot=20)
        self.train()
        final = self.folder / "out_iter_40.caffemodel"
        straight = final.read_bytes()
        final.unlink()
        log = self.train("-snapshot", "out_iter_20.solverstate").stderr
        self.assertNotIn("Iteration 0", log)
        self.assertEqual(final.read_bytes(), straight)

    def test_weights_start_from_a_trained_model(self):
        first_test = r"Iteration 0, Testing net.*\n.*accuracy = 1\n"
        self.assertNotRegex(self.train().stderr, first_test)
        self.assertRegex(self.train("-weights", "out_iter_40.caffemodel").stderr, first_test)

    def test_stage_and_level_select_layers(self):
        rule = 'phase: TRAIN stage: "a" stage: "b" min_level: 2'
        self.write("net.prototxt", NET.replace("phase: TEST", rule))
        accuracy = "Train net output #0: accuracy"
        self.assertIn(accuracy, self.train("-stage", "a,b", "-level", "2").stderr)
        self.assertNotIn(accuracy, self.train("-stage", "a", "-level", "2").stderr)
        self.write_solver(train_state="{ level: 2 }")
        log = self.train("-stage", "a,b").stderr
        self.assertNotIn(accuracy, log)
        self.assertIn("Give -level 2", log)
        self.assertNotIn(accuracy, self.train("-stage", "a,b").stderr)

    def test_a_mistake_names_file_line_and_layer(self):
        self.write("net.prototxt", NET.replace('bottom: "data"', 'bottom: "dat"'))
        result = self.assert_fails(1, 'layer "scores"', "train", "-solver", "solver.prototxt")
        self.assertRegex(result.stderr, r"error: net\.prototxt:[78]: ")

    def test_training_outlives_the_reader_of_its_log(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.run_program("train", "-solver", "solver.prototxt", stderr=writer)
        self.assertEqual(self.files("out*"), ["out_iter_40.caffemodel", "out_iter_40.solverstate"])


class Signals(ModelTest):
    def start_endless_training(self, *flags):
        self.write_solver(max_iter=2**31 - 1, display=50, test_interval=10**9)
        self.process = self.start("train", "-solver", "solver.prototxt", *flags)
        self.read_until(", lr = ")

    def read_until(self, text):
        log = ""
        for line in self.process.stderr:
            log += line
            if text in line:
                break
        self.assertIn(text, log)
        return log

    def stop_with(self, number):
        self.process.send_signal(number)
        log = self.read_until("Optimization stopped early.")
        self.assertEqual(self.process.wait(TIMEOUT), 0)
        return log

    def snapshot_with(self, number):
        self.process.send_signal(number)
        self.read_until("Snapshotting solver state")
        self.read_until(", lr = ")

    def test_by_default_hangup_saves_and_interrupt_saves_and_stops(self):
        self.start_endless_training()
        self.snapshot_with(signal.SIGHUP)
        self.assertEqual(len(self.files("out*.solverstate")), 1)
        self.stop_with(signal.SIGINT)
        self.assertEqual(len(self.files("out*.solverstate")), 2)
        self.assertEqual(len(self.files("out*")), 4)

    def test_terminating_saves_and_stops(self):
        self.start_endless_training()
        self.stop_with(signal.SIGTERM)
        self.assertEqual(len(self.files("out*.solverstate")), 1)

    def test_signals_reach_a_long_test(self):
        self.write_solver(test_iter=2**31 - 1)
        self.process = self.start("train", "-solver", "solver.prototxt")
        self.read_until("Testing net")
        self.process.send_signal(signal.SIGHUP)
        self.read_until("out_iter_0.solverstate")
        self.assertIn("Test interrupted.", self.stop_with(signal.SIGINT))

    def test_the_effects_can_be_swapped(self):
        self.start_endless_training("-sigint_effect", "snapshot", "-sighup_effect", "stop")
        self.snapshot_with(signal.SIGINT)
        self.stop_with(signal.SIGHUP)
        self.assertEqual(len(self.files("out*.solverstate")), 2)

    def test_a_signal_can_be_ignored(self):
        self.start_endless_training("-sigint_effect=none", "-sighup_effect=stop")
        self.process.send_signal(signal.SIGINT)
        for _ in range(20):
            self.assertNotIn("Snapshotting", self.read_until(", lr = "))
        self.assertEqual(self.stop_with(signal.SIGHUP).count("Snapshotting solver state"), 1)
