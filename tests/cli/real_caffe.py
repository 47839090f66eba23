"""Runs BVLC Caffe beside our program. ANYGPU_TEST_CAFFE names its program."""

import array
import math
import os
import re
import subprocess
import sys
import unittest

from harness import ROOT, TIMEOUT, ProgramTest

sys.path.append(str(ROOT / "bench"))
from caffemodel import read_weights

CAFFE = os.environ.get("ANYGPU_TEST_CAFFE")
FIGURE = re.compile(
    r"(net output #\d+: \w+ =|Iteration \d+(?= \(|, loss)|Testing net \(#|Test loss:|lr =)"
    r"(?:.*, loss =)? ?([-+.\w]+)"
)


def weights_in(path):
    return {
        f"{layer}[{index}]": array.array("f", blob)
        for layer, blobs in read_weights(path).items()
        for index, blob in enumerate(blobs)
    }


@unittest.skipUnless(CAFFE, "set ANYGPU_TEST_CAFFE to the program caffe of BVLC Caffe 1.0")
class BesideCaffe(ProgramTest):
    def run_caffe(self, *words):
        result = subprocess.run(
            [str(CAFFE), *words],
            cwd=self.folder, capture_output=True, text=True, timeout=TIMEOUT, check=False,
        )  # fmt: skip
        self.assertEqual(result.returncode, 0, re.findall(r"\nF\d{4} .*", result.stderr))
        return result

    def compare_weights(self, *files):
        """Takes the first weights, ours and Caffe's. Each blob is judged by how far it moved."""
        first, ours, theirs = (weights_in(self.folder / name) for name in files)
        self.assertEqual(list(ours), list(theirs))
        for name, wanted in theirs.items():
            moved = math.dist(wanted, first[name])
            allowed = 2e-3 * moved + 1e-6 * (5 + math.hypot(*wanted))
            self.assertLessEqual(math.dist(ours[name], wanted), allowed, f"{name} moved {moved}")

    def compare_logs(self, *runs):
        ours, theirs = (FIGURE.findall(run.stderr) for run in runs)
        self.assertTrue(theirs)
        self.assertEqual([what for what, _ in ours], [what for what, _ in theirs])
        for (what, value), (_, wanted) in zip(ours, theirs, strict=True):
            if "nan" not in wanted:
                delta = 1e-3 * abs(float(wanted)) + 1e-5
                self.assertAlmostEqual(float(value), float(wanted), delta=delta, msg=what)
