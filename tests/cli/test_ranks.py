"""Training with Open MPI's ranks, which talk over loopback."""

import os
import re
import shutil
import signal
import unittest
from pathlib import Path

from harness import PROGRAM, TIMEOUT
from replicas import RESTLESS_LAYERS, TRAIN, ReplicaTest

ON_LOOPBACK = (
    *("--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--mca", "plm", "isolated"),
    *("--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"),
)


def process_of(rank, launcher):
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            is_child = int(path.read_text().rpartition(")")[2].split()[1]) == launcher.pid
            if (
                is_child
                and f"OMPI_COMM_WORLD_RANK={rank}\0" in path.with_name("environ").read_text()
            ):
                return int(path.parent.name)
        except OSError:
            continue
    raise LookupError(rank)


@unittest.skipUnless(shutil.which("mpirun"), "Open MPI is not installed")
class Ranks(ReplicaTest):
    def setUp(self):
        super().setUp()
        self.environment |= {"ANYGPU_DEVICE": "cpu", "ANYGPU_CPU_THREADS": "1"}

    def launch(self, *words):
        self.program = Path("mpirun")
        process = self.start(*ON_LOOPBACK, *words)
        self.program = PROGRAM
        return process

    def log_of(self, process, succeeds=True):
        output, log = process.communicate(timeout=TIMEOUT)
        self.assertEqual(process.returncode == 0, succeeds, log)
        return log + output

    def train_on(self, ranks, *flags):
        log = self.log_of(self.launch("-n", ranks, PROGRAM, *TRAIN, *flags))
        self.assert_together(log, ranks)
        return log

    def test_ranks_train_like_one_device_with_their_joint_batch(self):
        expected = self.weights_of_one(12)
        for ranks, devices in [(2, "cpu"), (4, "cpu"), (2, "opencl0:0,cpu")]:
            with self.subTest(ranks=ranks, devices=devices):
                self.write_run(12 // ranks)
                log = self.train_on(ranks, "--device", devices)
                self.assertRegex(log, rf"Using cpu .*, as rank {ranks - 1} on ")
                self.assert_close(self.take_weights(), expected)

    def test_a_run_resumes_with_another_number_of_ranks(self):
        """The same records in the same batches come from one device with iter_size."""
        self.write_run(3, max_iter=4, iter_size=4)
        self.train()
        self.write_run(3, max_iter=8, iter_size=2)
        self.train("--resume")
        self.write_run(3)
        self.train("--resume")
        expected = self.take_weights()

        self.write_run(3, max_iter=4)
        self.train_on(4)
        self.write_run(3, max_iter=8)
        self.train_on(2, "--resume")
        self.write_run(3)
        self.train("--resume")
        self.assert_close(self.take_weights(), expected)

    def test_only_the_leader_needs_the_snapshot_and_other_files_may_lie_elsewhere(self):
        expected = self.weights_of_one(6)
        shutil.copytree(self.folder, self.folder / "far", ignore=shutil.ignore_patterns("far"))
        self.write_run(3, max_iter=5)
        self.train_on(2)
        self.write_run(3)
        (self.folder / "far/db").rename(self.folder / "far/moved")
        for name in ("net.prototxt", "solver.prototxt"):
            self.write(f"far/{name}", (self.folder / name).read_text().replace('"db"', '"moved"'))
        rank = "-n", 1, PROGRAM, *TRAIN, "--resume"
        self.log_of(self.launch(*rank, ":", "--wdir", self.folder / "far", *rank))
        self.assertEqual(self.files("far/out_iter_*"), [])
        self.assert_close(self.take_weights(), expected)

    def end_a_rank(self, how):
        """Gives the log, after checking that a resumed run ends like an undisturbed one."""
        settings = {"max_iter": 3000, "snapshot": 100, "display": 100, "test_interval": 1000}
        self.write_run(3, RESTLESS_LAYERS, **settings)
        self.train_on(2)
        straight = self.take_weights(3000)
        process = self.launch("-n", 2, PROGRAM, *TRAIN)
        next(line for line in process.stderr if "Iteration 100 " in line)
        os.kill(process_of(1, process), how)
        log = self.log_of(process, succeeds=False)
        self.assertRegex(self.train_on(2, "--resume"), r"Resuming from out_iter_\d+00\.")
        self.assertEqual(self.take_weights(3000), straight)
        return log

    def test_a_killed_rank_is_named_and_the_run_resumes(self):
        self.assertRegex(self.end_a_rank(signal.SIGKILL), r"rank 1 .* signal 9")

    def test_a_frozen_rank_is_named_and_the_run_resumes(self):
        self.environment["ANYGPU_RANK_SECONDS"] = "3"
        log = self.end_a_rank(signal.SIGSTOP)
        self.assertRegex(log, r"error: rank 1 on \S+ has not answered for 3 seconds")

    def test_ranks_with_different_models_refuse_to_start(self):
        net, solver = ((self.folder / f"{name}.prototxt").read_text() for name in ("net", "solver"))
        self.write("wide.prototxt", net.replace("num_output: 4", "num_output: 5"))
        self.write("other_net", solver.replace("net.prototxt", "wide.prototxt"))
        self.write("other_rate", solver.replace("base_lr: 0.02", "base_lr: 0.03"))
        for what, flags in [
            ("nets", ["-solver", "other_net"]),
            ("solvers", ["-solver", "other_rate"]),
            ("precisions, levels or stages", [*TRAIN[1:], "--precision", "bf16"]),
        ]:
            process = self.launch("-n", 2, PROGRAM, *TRAIN, ":", "-n", 1, PROGRAM, "train", *flags)
            log = self.log_of(process, succeeds=False)
            self.assertRegex(log, rf"the {re.escape(what)} of rank 0 on \S+ and of rank 2 on")
            self.assertNotIn("Starting Optimization", log)

    def test_a_launcher_of_another_mpi_is_refused(self):
        self.environment |= {
            "PMI_RANK": "0",
            "PMI_SIZE": "2",
            "OMPI_MCA_ess_singleton_isolated": "1",
        }
        self.environment |= {"OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1"}
        self.assert_fails(1, "2 ranks were started, but MPI sees 1", *TRAIN)
