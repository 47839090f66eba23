"""The event files of train --logdir."""

import signal
import struct
from collections import defaultdict
from typing import Any

from harness import NET, TIMEOUT, ModelTest
from wire import fields_of


def masked_crc(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def events_in(path):
    content = path.read_bytes()
    while content:
        end = 12 + struct.unpack_from("<Q", content)[0]
        assert content[8:12] == masked_crc(content[:8])
        assert content[end : end + 4] == masked_crc(content[12:end])
        yield fields_of(content[12:end])
        content = content[end + 4 :]


def histogram_of(message):
    fields = fields_of(message)
    names = ["min", "max", "count", "sum", "squares", "edges", "counts"]
    return {
        name: [number for (number,) in struct.iter_unpack("<d", fields[field][0])]
        for field, name in enumerate(names, 1)
    }


class Events(ModelTest):
    def event_files(self):
        return sorted(self.folder.glob("runs/a/events.out.tfevents.*"))

    def curves(self):
        """Of the newest file: by tag and step, a number or a histogram."""
        curves: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        for event in events_in(self.event_files()[-1]):
            for summary in event[5]:
                value = fields_of(fields_of(summary)[1][0])
                curves[value[1][0].decode()][event[2][0]] = (
                    struct.unpack("<f", value[2][0])[0] if value[2] else histogram_of(value[5][0])
                )
        return curves

    def test_the_curves_are_those_of_the_log(self):
        self.write_solver(lr_policy='"step"', stepsize=20, gamma=0.5, base_lr=0.25)
        log = self.train("--logdir", "runs/a").stderr
        self.assertEqual(next(events_in(self.event_files()[0]))[3], [b"brain.Event:2"])
        curves = self.curves()
        self.assertEqual(list(curves["train/loss"]), [0, 20, 40])
        for step, loss in curves["train/loss"].items():
            self.assertRegex(log, rf"Iteration {step}\b.*, loss = {loss:g}\n")
        self.assertEqual(curves["train/learning_rate"], {0: 0.25, 20: 0.125})
        self.assertEqual(curves["train_outputs/loss"][20], curves["train/loss"][20])
        self.assertGreater(curves["train/images_per_second"][20], 0)
        self.assertLess(curves["test/accuracy"][0], 0.5)
        self.assertEqual(curves["test/accuracy"][40], 1)

    def test_histograms_count_every_weight(self):
        self.train("--logdir", "runs/a")
        curves = self.curves()
        self.assertEqual(list(curves["weights/scores/0"]), [0, 20, 40])
        self.assertEqual(curves["weights/scores/1"][0]["counts"], [10])
        first = curves["weights/scores/0"][0]
        self.assertEqual((first["count"], sum(first["counts"])), ([640], 640))
        self.assertEqual(first["edges"][-1:], first["max"])
        # Xavier's filler is uniform, with a variance of one over the 64 inputs.
        self.assertAlmostEqual(first["squares"][0] / 640, 1 / 64, delta=0.003)
        self.assertAlmostEqual(sum(first["counts"][:32]), 320, delta=50)
        self.assertGreater(curves["weights/scores/0"][40]["max"], first["max"])

    def test_it_changes_neither_the_weights_nor_the_log(self):
        self.write_solver(display=0)
        weights = self.folder / "out_iter_40.caffemodel"
        plain = (self.train().stderr.count("\n"), weights.read_bytes())
        for path in self.folder.glob("out_iter_*"):
            path.unlink()
        log = self.train("--logdir", "runs/a").stderr
        self.assertEqual((log.count("\n"), weights.read_bytes()), plain)
        self.assertGreater(len(self.curves()["train/loss"]), 30)

    def test_several_test_nets_and_outputs_of_several_values(self):
        self.write("net.prototxt", NET.replace('top: "accuracy"', 'top: "accuracy" top: "each"'))
        self.write_solver(test_iter="[1, 2]")
        self.train("--logdir", "runs/a")
        self.assertEqual(self.curves()["test_1/each/9"][40], 1)

    def test_a_resumed_run_says_where_it_starts(self):
        self.write_solver(snapshot=20)
        self.train("--logdir", "runs/a")
        self.train("--logdir", "runs/a", "-snapshot", "out_iter_20.solverstate")
        starts = [[e[2] for e in events_in(path) if e[7]] for path in self.event_files()]
        self.assertEqual(starts, [[[0]], [[20]]])

    def test_the_file_can_be_read_during_training(self):
        self.write_solver(max_iter=2**31 - 1, display=10**9, test_interval=10**9)
        process = self.start("train", "-solver", "solver.prototxt", "--logdir", "runs/a")
        next(line for line in process.stderr if ", lr = " in line)
        self.assertEqual(list(self.curves()["train/loss"]), [0])
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(TIMEOUT), 0)

    def test_weights_that_are_not_finite_do_no_harm(self):
        self.write_solver(base_lr=1e38, weight_decay=1e38)
        self.run_program("train", "-solver", "solver.prototxt", "--logdir", "runs/a", status=1)
        self.assertEqual(list(self.curves()["weights/scores/0"]), [0])

    def test_a_folder_that_cannot_be_made_stops_the_run_at_once(self):
        command = ("train", "-solver", "solver.prototxt", "--logdir", "net.prototxt/runs")
        self.assert_fails(1, "cannot create the folder", *command)
        self.assertEqual(self.files("out*"), [])
