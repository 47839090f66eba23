"""The command line's syntax, its exit codes, and the choice of a device."""

import os

from harness import ModelTest, ProgramTest

COMMANDS = [
    "train",
    "test",
    "time",
    "predict",
    "inspect",
    "tune",
    "device_query",
    "doctor",
    "demo",
    "convert_mnist_data",
    "convert_cifar_data",
    "compute_image_mean",
    "upgrade_net_proto_text",
    "upgrade_net_proto_binary",
    "upgrade_solver_proto_text",
    "extract_features",
    "classification",
]


class Syntax(ProgramTest):
    def test_help_names_every_command(self):
        for flag in ["-h", "-help", "--help"]:
            listing = self.run_program(flag).stdout
            for command in COMMANDS:
                self.assertRegex(listing, rf"\n  {command} +\w")

    def test_each_command_has_help(self):
        for command in COMMANDS:
            self.assertIn(f"anygpu {command}", self.run_program(command, "-help").stdout)

    def test_version(self):
        self.assertRegex(self.run_program("-version").stdout, r"^anygpu \d+\.\d+\.\d+\n$")

    def test_every_spelling_of_a_flag_reaches_the_command(self):
        for words in [
            ["train", "-solver", "a=b.txt"],
            ["train", "--solver", "a=b.txt"],
            ["train", "-solver=a=b.txt"],
            ["train", "--solver=a=b.txt"],
            ["-solver", "a=b.txt", "train"],
            ["--solver=a=b.txt", "train", "-weights=", "-snapshot", "", "-level", "-1"],
            ["train", "-solver", "overridden", "-solver", "a=b.txt"],
        ]:
            with self.subTest(words):
                self.assert_fails(1, '"a=b.txt"', *words)

    def test_a_value_may_look_like_a_command_or_a_flag(self):
        self.assert_fails(1, '"test"', "-solver", "test", "train")
        self.assert_fails(1, '"--gpu"', "train", "-solver", "--gpu")
        self.assert_fails(1, '"time"', "compute_image_mean", "time")
        self.assert_fails(1, '-db"', "compute_image_mean", "--", "-db")

    def test_wrong_calls_exit_with_2(self):
        for message, line in [
            ("name a command", ""),
            ("name a command to go with -solver", "-solver s"),
            ('no command "trian". There are: ', "trian"),
            ("--solver is required", "train"),
            ("-solver needs a value", "train -solver"),
            ("train has no flag -solvr", "train -solvr s"),
            ("train has no flag --json", "train -solver s --json"),
            ("extra", "train -solver s extra"),
            ("test", "device_query test"),
            ("not both", "train -solver s -weights w -snapshot t"),
            ("--sigint_effect: pause", "train -solver s -sigint_effect pause"),
            ("--weights is required", "test -model m"),
            ("-weights must name", "test -model m -weights="),
            ("--phase: train", "time -model m -phase train"),
            ("--iterations takes a whole number from 1", "time -model m -iterations 0"),
            ('not "0x10"', "time -model m -iterations 0x10"),
            ('not "1e3"', "time -model m -iterations 1e3"),
            ('not "99999999999"', "time -model m -iterations 99999999999"),
            ("fp32, tf32, fp16, bf16", "time -model m --precision half"),
            *[
                (f'such as 3G or 768MiB, not "{size}"', f"time -model m --memory-limit={size}")
                for size in ["0", "-1G", "G", "3X", "1.2.3G", "99999999T"]
            ],
            ('not "first"', "time -model m -gpu first"),
            ("only train works on several", "time -model m -gpu 0,1"),
            ("give one of them", "time -model m -gpu 0 --device cpu"),
            ("labels is required", "convert_mnist_data images"),
            ("imagenet", "demo imagenet"),
        ]:
            with self.subTest(line):
                self.assert_fails(2, message, *line.split())

    def test_a_closed_pipe_is_a_failure_and_no_signal(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assert_fails(1, "cannot write to standard output", "--help", stdout=writer)


class DeviceQuery(ProgramTest):
    def test_lists_every_device_and_one_default(self):
        devices = self.run_json("device_query")["devices"]
        self.assertEqual([device["default"] for device in devices].count(True), 1)
        text = self.run_program("device_query").stdout
        self.assertEqual(text.count("<- default"), 1)
        for device in devices:
            self.assertIn(f"{device['id']} {device['name']}", text)
            self.assertGreater(device["memory_bytes"], 0)

    def test_a_flag_picks_one(self):
        for device in self.run_json("device_query")["devices"]:
            picked = self.run_json("device_query", "--device", device["id"])["devices"]
            self.assertEqual([each["id"] for each in picked], [device["id"]])

    def test_a_missing_device_lists_the_real_ones(self):
        first = self.run_json("device_query")["devices"][0]
        result = self.assert_fails(1, 'no device "gpu:99"', "device_query", "-gpu", "99", "-json")
        self.assertIn(first["id"], result.stderr)


class DeviceChoice(ModelTest):
    def first_line(self, *words):
        return self.train(*words).stderr.splitlines()[0]

    def test_a_flag_outranks_the_variable(self):
        self.environment["ANYGPU_DEVICE"] = "no such card"
        self.assertIn("(CPU", self.first_line("--device", "cpu"))
        self.assert_fails(1, 'no device "gpu:99"', "train", "-solver=solver.prototxt", "-gpu=99")

    def test_the_variable_outranks_the_solver(self):
        self.write_solver(solver_mode="CPU")
        self.environment["ANYGPU_DEVICE"] = "no such card"
        message = 'ANYGPU_DEVICE: no device "no such card"'
        self.assert_fails(1, message, "train", "-solver", "solver.prototxt")

    def test_the_solver_may_ask_for_the_cpu(self):
        self.write_solver(solver_mode="CPU")
        self.environment.pop("ANYGPU_DEVICE", None)
        self.assertRegex(self.first_line(), r"\(CPU.*because the solver says solver_mode: CPU")

    def test_solver_mode_gpu_means_auto(self):
        self.environment.pop("ANYGPU_DEVICE", None)
        default = self.run_json("device_query", "--device", "auto")["devices"][0]
        self.write_solver(solver_mode="GPU", device_id=99)
        self.assertRegex(self.first_line(), f"Using {default['id']} .*, because .*no GPU")

    def test_a_leading_zero_does_not_mean_octal(self):
        self.assert_fails(1, "no device", "time", "-model=m", "-iterations=09", "--device=none")

    def test_a_caffe_flag_for_another_command_only_warns(self):
        lines = self.train("-iterations", "5").stderr.splitlines()
        self.assertIn("Using ", lines[0])
        self.assertEqual(lines[1], "warning: --iterations has no effect on train")
