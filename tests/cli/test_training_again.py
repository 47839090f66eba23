"""Several runs under one prefix: none destroys another's snapshots, or is taken for another."""

import os
import shutil
import signal

from harness import NET, TIMEOUT, ModelTest

TRAIN = ("train", "-solver", "solver.prototxt")
ENDLESS = {"max_iter": 10**9, "display": 1000, "test_interval": 10**9}


class TrainingAgain(ModelTest):
    def setUp(self):
        super().setUp()
        self.environment["ANYGPU_DEVICE"] = "cpu"
        self.write_solver(snapshot=10)
        self.train()
        self.first = self.snapshots()

    def snapshots(self, folder="."):
        return {path.name: path.read_bytes() for path in (self.folder / folder).glob("out_iter_*")}

    def assert_resumes_from(self, name):
        self.write_solver(snapshot=10, max_iter=50)
        self.assertIn(f"Resuming from {name}", self.train("--resume").stderr)

    def start_endless(self, *words, **settings):
        self.write_solver(**ENDLESS, **settings)
        process = self.start(*TRAIN, *words)
        self.assertTrue(any(", lr = " in line for line in process.stderr))
        return process

    def kill(self, process):
        process.kill()
        self.assertEqual(process.wait(TIMEOUT), -signal.SIGKILL)

    def test_only_the_files_whose_names_are_needed_move(self):
        (self.folder / "out_iter_20.caffemodel").chmod(0o600)
        self.write_solver(snapshot=10, max_iter=20, base_lr=0.2)
        self.assertRegex(self.train().stderr, "warning: .*moves to .replaced_snapshots/1")
        moved, now = self.snapshots("replaced_snapshots/1"), self.snapshots()
        self.assertEqual(len(moved), 4)
        self.assertEqual(now | moved, self.first)
        self.assertNotEqual(now["out_iter_20.caffemodel"], moved["out_iter_20.caffemodel"])
        self.assertEqual((self.folder / "out_iter_20.caffemodel").stat().st_mode & 0o777, 0o600)

        self.assert_resumes_from("out_iter_20.solverstate")
        self.assertEqual(moved | self.snapshots("replaced_snapshots/2"), self.first)
        self.assertEqual(self.files(".*"), [])

    def test_a_repeated_run_owns_its_snapshots_though_their_bytes_are_the_same(self):
        self.write_solver(snapshot=10, max_iter=20)
        self.train()
        self.assert_resumes_from("out_iter_20.solverstate")

    def test_a_moved_state_finds_its_own_weights(self):
        self.write_solver(snapshot=10, base_lr=0.2)
        self.train()
        shutil.copytree(self.folder / "replaced_snapshots/1", self.folder / "kept")
        self.write_solver()
        for folder in "replaced_snapshots/1", "kept":
            self.train("-snapshot", f"{folder}/out_iter_20.solverstate")
            name = "out_iter_40.caffemodel"
            self.assertEqual(self.snapshots()[name], self.first[name])

    def test_a_run_that_is_killed_before_its_first_snapshot_counts(self):
        self.kill(self.start_endless())
        self.assertEqual(self.snapshots(), self.first)
        self.write_solver(max_iter=5)
        self.assertIn("Starting afresh", self.train("--resume").stderr)
        self.assert_resumes_from("out_iter_5.solverstate")

    def test_so_does_one_that_is_killed_while_it_starts(self):
        os.mkfifo(self.folder / "slow.caffemodel")
        process = self.start(*TRAIN, "-weights", "slow.caffemodel")
        with (self.folder / "slow.caffemodel").open("wb"):
            self.kill(process)
        self.assertIn("Starting afresh", self.train("--resume").stderr)

    def test_a_run_that_fails_to_start_does_not_count(self):
        self.assert_fails(1, "absent", *TRAIN, "-weights", "absent")
        self.assert_fails(1, "absent", *TRAIN, "-snapshot", "absent")
        self.write("net.prototxt", NET.replace('bottom: "data"', 'bottom: "absent"'))
        self.assert_fails(1, "absent", *TRAIN)
        self.write("net.prototxt", NET)
        self.assertEqual(self.files(".*"), [])
        self.assert_resumes_from("out_iter_40.solverstate")

    def test_going_back_to_a_snapshot_leaves_the_later_ones_behind(self):
        self.kill(self.start_endless("-snapshot", "out_iter_20.solverstate"))
        self.write("out_iter_20.solverstate", "damaged")
        self.assert_resumes_from("out_iter_10.solverstate")

    def test_a_run_from_a_state_elsewhere_resumes_from_that(self):
        (self.folder / "out_iter_20.solverstate").rename(self.folder / "chosen")
        self.kill(self.start_endless("-snapshot", "chosen"))
        self.assert_resumes_from(self.folder.resolve() / "chosen")

    def test_the_weights_to_start_from_are_kept(self):
        self.write_solver()
        self.train("-weights", "out_iter_40.caffemodel")
        self.assertEqual(self.snapshots() | self.snapshots("replaced_snapshots/1"), self.first)

    def test_a_link_is_moved_and_its_target_is_left_alone(self):
        name = "out_iter_40.caffemodel"
        (self.folder / name).rename(self.folder / "best")
        (self.folder / name).symlink_to("best")
        self.write_solver(base_lr=0.2)
        self.train()
        self.assertEqual((self.folder / "best").read_bytes(), self.first[name])
        self.assertEqual(self.snapshots("replaced_snapshots/1")[name], self.first[name])

    def test_resuming_a_finished_run_changes_nothing(self):
        self.assertNotIn("warning", self.train("--resume").stderr)
        self.assertEqual(self.snapshots(), self.first)
        self.assertEqual(self.files("replaced*"), [])

    def test_two_runs_at_once_need_two_prefixes(self):
        process = self.start_endless()
        self.write_solver()
        self.assert_fails(1, "another run is writing", *TRAIN)
        self.write_solver(snapshot_prefix='"out_iter_10"')
        self.assertNotIn("warning", self.train().stderr)
        self.kill(process)

    def test_only_the_prefixs_own_drafts_are_removed(self):
        self.write("out_iter_50.77-0.partial/out_iter_50.caffemodel", "half")
        self.write("out_iter_5_iter_1.78-0.partial/out_iter_5_iter_1.caffemodel", "half")
        self.train("--resume")
        self.assertEqual(self.files("*.partial"), ["out_iter_5_iter_1.78-0.partial"])
