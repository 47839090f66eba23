"""What people's Caffe scripts rely on: the names of its programs, and glog's flags."""

from harness import PROGRAM, ModelTest


class Links(ModelTest):
    def use_link(self, name):
        self.program = self.folder / name
        self.program.symlink_to(PROGRAM)

    def test_caffe_takes_commands(self):
        for name in ["caffe", "caffe.bin"]:
            self.use_link(name)
            self.assertIn("Optimization Done.", self.train().stderr)

    def test_a_tools_name_is_its_command(self):
        for name in ["compute_image_mean", "compute_image_mean.bin"]:
            self.use_link(name)
            self.run_program("-backend=lmdb", "db", f"{name}.out")
            self.assert_fails(2, "database is required")
        self.assertEqual(len(self.files("*.out")), 2)

    def test_the_log_file_has_the_programs_name(self):
        self.use_link("caffe")
        self.train("-log_dir", ".")
        self.assertEqual(len(self.files("caffe.*.log.INFO.*")), 1)
        self.assertIn("Optimization Done.", (self.folder / "caffe.INFO").read_text())


class Glog(ModelTest):
    def test_its_flags_go_with_any_command(self):
        flags = "--logtostderr -alsologtostderr=1 --nocolorlogtostderr -v 2 --stderrthreshold=0"
        self.assertIn("Optimization Done.", self.train(*flags.split()).stderr)
        self.run_program(*flags.split(), "compute_image_mean", "--logtostderr", "db", "mean")
        self.assertEqual(self.files("mean"), ["mean"])

    def test_the_level_hides_the_log_then_warnings_but_no_error(self):
        self.environment["GLOG_minloglevel"] = "1"
        self.assertRegex(self.train("-iterations=1").stderr, r"\Awarning: --iterations .*\n\Z")
        self.assertEqual(self.train("-iterations=1", "-minloglevel=2").stderr, "")
        self.assertIn("Solving", self.train("-minloglevel", "0").stderr)
        self.assert_fails(1, "absent", "train", "-solver", "absent", "-minloglevel=3")

    def test_the_prefix_can_be_left_out(self):
        self.assertIn("\nSolving tiny\n", self.train("-nolog_prefix").stderr)

    def test_a_log_file_is_whole_even_beside_a_progress_bar(self):
        self.environment["GLOG_log_dir"] = "logs"
        self.train("--logtostderr")
        self.assertEqual(self.files("logs"), [])
        lines = self.train().stderr.count("\n")
        self.run_on_terminal("train", "-solver", "solver.prototxt")
        log = (self.folder / "logs/anygpu.INFO").read_text()
        self.assertRegex(log, r"\nI\d{4} .*\] Iteration 20, lr = 0.1\n")
        self.assertEqual(log.count("\n"), lines)
        self.assertEqual(len(self.files("logs/*.log.INFO.*")), 2)

    def test_training_goes_on_without_its_log_file(self):
        log = self.train("-log_dir", "net.prototxt/logs").stderr
        self.assertIn("warning: there will be no log file", log)
        self.assertIn("Optimization Done.", log)

    def test_flags_may_come_from_a_file(self):
        self.write("flags", "# mine\n--solver=solver.prototxt\n\n-nolog_prefix\r\n")
        self.assertIn("\nSolving tiny\n", self.run_program("train", "-flagfile", "flags").stderr)
        self.write("flags", "--flagfile=flags")
        self.assert_fails(2, "includes itself", "train", "--flagfile=flags")
