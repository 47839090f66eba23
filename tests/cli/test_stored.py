"""Snapshots that commit 00fb205 wrote go on as the run that wrote them would have."""

import hashlib
import re
import shutil
from pathlib import Path

from harness import NET, ModelTest

# Iteration 12 of `write_run`, in both formats. The database is then part of the way through.
STORED = Path(__file__).parent / "stored"
DROPOUT = 'layer { name: "drop" type: "Dropout" bottom: "data" top: "data" }\n'


class Stored(ModelTest):
    def write_run(self, snapshot_format, max_iter):
        self.environment["ANYGPU_DEVICE"] = "cpu"
        scores = 'layer {\n  name: "scores"'
        self.write("net.prototxt", NET.replace(scores, DROPOUT + scores))
        self.write_solver(snapshot_format=snapshot_format, max_iter=max_iter, display=1)

    def losses(self, *words):
        lines = re.findall(r"Iteration (\d+).*, loss = (\S+)", self.train(*words).stderr)
        return {int(iteration): float(loss) for iteration, loss in lines}

    def check_resuming(self, snapshot_format, suffix):
        self.write_run(snapshot_format, 20)
        for kind in "caffemodel", "solverstate":
            shutil.copy(STORED / f"out_iter_12.{kind}{suffix}", self.folder)
        resumed, whole = self.losses("--resume"), self.losses()
        self.assertEqual(sorted(resumed), list(range(12, 21)))
        for iteration, loss in resumed.items():
            self.assertAlmostEqual(loss, whole[iteration], delta=1e-4)

    def test_a_run_record_keeps_its_name(self):
        self.write_run("BINARYPROTO", 20)
        self.write(f".anygpu-{hashlib.sha1(b'out').hexdigest()[:12]}.run", "damaged on purpose!\n")
        self.assert_fails(1, "is damaged", "train", "-solver", "solver.prototxt", "--resume")

    def test_protobuf(self):
        self.check_resuming("BINARYPROTO", "")

    def test_hdf5(self):
        self.check_resuming("HDF5", ".h5")
