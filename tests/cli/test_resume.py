"""No run is lost: to a kill, a full disk, a damaged file or a loss that runs away."""

import random
import re
import resource
import signal
import time

from harness import NET, TIMEOUT, ModelTest

# All that a state must remember: shuffling, crops, mirrors, dropout, statistics and a memory.
RESTLESS_NET = """
layer { name: "pictures" type: "ImageData" top: "a" top: "other_label"
        transform_param { scale: 0.004 crop_size: 6 mirror: true }
        image_data_param { source: "list" batch_size: 7 shuffle: true rand_skip: 9
                           is_color: false } }
layer { name: "data" type: "Data" top: "b" top: "label" data_param { source: "db" batch_size: 7 }
        transform_param { scale: 0.004 crop_size: 6 } }
layer { name: "sum" type: "Eltwise" bottom: "a" bottom: "b" top: "x" }
layer { name: "norm" type: "BatchNorm" bottom: "x" top: "x" }
layer { name: "drop" type: "Dropout" bottom: "x" top: "x" }
layer { name: "goes_on" type: "DummyData" top: "goes_on"
        dummy_data_param { shape { dim: [7, 1] } data_filler { value: 1 } } }
layer { name: "rnn" type: "RNN" bottom: "x" bottom: "goes_on" top: "h"
        recurrent_param { num_output: 8 weight_filler { type: "xavier" } } }
layer { name: "scores" type: "InnerProduct" bottom: "h" top: "scores"
        inner_product_param { num_output: 10 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
"""
TRAIN = ("train", "-solver", "solver.prototxt")


def figures(log):
    """The losses that a log reports, by iteration."""
    trained = re.findall(r"Iteration (\d+) \(.*loss = (.*)", log)
    tested = re.findall(r"Iteration (\d+), (Testing).*\n.*#0: (.*)", log)
    return set(trained) | set(tested)


class Resuming(ModelTest):
    def write_restless_run(self, **settings):
        generator = random.Random(0)
        for number in range(13):
            self.write(f"{number}.pgm", b"P5 8 8 255 " + generator.randbytes(64))
        self.write("list", "".join(f"{number}.pgm 0\n" for number in range(13)))
        self.write("net.prototxt", RESTLESS_NET)
        usual = {"base_lr": 0.01, "display": 1, "average_loss": 3, "iter_size": 2, "test_iter": 3}
        self.write_solver(**(usual | {"test_interval": 4, "snapshot": 3} | settings))

    def take(self, name):
        content = (self.folder / name).read_bytes()
        for path in self.folder.glob("out_iter_*"):
            path.unlink()
        return content

    def kill_at_a_random_moment(self, generator, *flags):
        """Mostly within a step or a snapshot, and sometimes while it starts."""
        process = self.start(*TRAIN, "--resume", *flags)
        log = ""
        if generator.random() < 0.8:
            for line in process.stderr:
                log += line
                if "Snapshotting" in line and generator.random() < 0.2:
                    break
        time.sleep(generator.uniform(0, 0.002 if log else 0.05))
        process.kill()
        self.assertEqual(process.wait(TIMEOUT), -signal.SIGKILL, log)
        return log + process.stderr.read().rpartition("\n")[0]

    def check_fifty_kills(self, *flags):
        self.write_restless_run(max_iter=1500)
        straight = self.train(*flags).stderr
        weights = self.take("out_iter_1500.caffemodel")

        generator = random.Random(1)
        logs = [self.kill_at_a_random_moment(generator, *flags) for _ in range(50)]
        logs.append(self.train("--resume", *flags).stderr)
        self.assertGreater(len(set(re.findall(r"Resuming from \S+", "".join(logs)))), 10)
        self.assertNotIn("Passing over", "".join(logs))
        self.assertEqual(set().union(*map(figures, logs)), figures(straight))
        self.assertEqual(self.files("*.partial"), [])
        self.assertEqual(self.take("out_iter_1500.caffemodel"), weights)

    def test_fifty_kills_change_no_bit_on_the_cpu(self):
        self.check_fifty_kills("--device", "cpu")

    def test_fifty_kills_change_no_bit_on_opencl(self):
        self.check_fifty_kills("--device", "opencl0:0")

    def test_a_run_without_a_seed_keeps_the_one_it_drew(self):
        self.write_restless_run(max_iter=9, random_seed=-1)
        straight = figures(self.train().stderr)
        weights = (self.folder / "out_iter_9.caffemodel").read_bytes()
        self.assertLess(figures(self.train("-snapshot", "out_iter_3.solverstate").stderr), straight)
        self.assertEqual(self.take("out_iter_9.caffemodel"), weights)

    def test_damaged_snapshots_are_passed_over(self):
        self.write_solver(snapshot=8)
        self.assertIn("Starting afresh", self.train("--resume").stderr)
        weights = (self.folder / "out_iter_40.caffemodel").read_bytes()
        self.write("out_iter_40.solverstate", b"")
        for name in "out_iter_32.caffemodel", "out_iter_24.solverstate":
            content = bytearray((self.folder / name).read_bytes())
            content[len(content) // 2] ^= 1
            self.write(name, content)
        (self.folder / "out_iter_16.caffemodel").unlink()
        log = self.train("--resume", "-weights", "unused.caffemodel").stderr
        self.assertEqual(re.findall(r"Passing over out_iter_(\d+)", log), ["40", "32", "24", "16"])
        self.assertIn("Resuming from out_iter_8.solverstate", log)
        self.assertEqual(self.take("out_iter_40.caffemodel"), weights)

    def test_a_full_disk_leaves_the_snapshots_whole(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.train()
        self.write_solver(max_iter=50)
        words = (*TRAIN, "--resume", "--device", "cpu")
        self.assert_fails(1, 'cannot write "out_iter_50', *words, preexec_fn=limit_files)
        self.assertEqual(self.files("out*"), ["out_iter_40.caffemodel", "out_iter_40.solverstate"])
        self.assertIn("Resuming from out_iter_40", self.train("--resume").stderr)

    def test_a_runaway_loss_stops_the_run_and_overwrites_nothing(self):
        self.write_solver(snapshot=10)
        self.train()
        good = {name: (self.folder / name).read_bytes() for name in self.files("out*")}
        # The rates are 0.1, 1e19 and 1e39, which float32 cannot hold.
        runaway = {"lr_policy": '"exp"', "gamma": 1e20, "display": 0, "test_interval": 10**9}
        for end in 40, 2**31 - 1:
            self.write_solver(snapshot=10 if end == 40 else 0, max_iter=end, **runaway)
            self.assert_fails(1, "loss became NaN or infinite in iteration 3,", *TRAIN)
        self.write_solver(snapshot=3, **runaway)
        self.assert_fails(1, '"scores" had NaN or infinite weights in iteration 2,', *TRAIN)
        self.assertEqual({n: (self.folder / n).read_bytes() for n in self.files("out*")}, good)

    def test_a_snapshot_of_another_net_is_an_error(self):
        self.train()
        self.write("net.prototxt", NET.replace("num_output: 10", "num_output: 11"))
        self.assert_fails(1, "cannot resume from", *TRAIN, "--resume")
        self.assert_fails(2, "not both", *TRAIN, "--resume", "-snapshot", "out_iter_40.solverstate")
