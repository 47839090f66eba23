"""LeNet learns the same on every kind of device as on `cpu`."""

import array
import re
from pathlib import Path

from harness import ROOT, ModelTest
from test_commands import VENDORS

RUSTICL = Path("/etc/OpenCL/vendors/rusticl.icd")
DATA_LAYER = """layer {
  name: "data" type: "Data" top: "data" top: "label"
  data_param { source: "digits" batch_size: 6 backend: LMDB }
  transform_param { scale: 0.004 }
}
"""

# A net holds layers, a layer holds blobs, and a blob holds numbers.
FIELDS_TO_NUMBERS = (100, 7, 5)


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def blobs_in(message, path=FIELDS_TO_NUMBERS):
    """The arrays of floats that the field numbers in `path` lead to."""
    if not path:
        yield array.array("f", message)
        return
    at = 0
    while at < len(message):
        tag, at = varint(message, at)
        size = {1: 8, 5: 4}.get(tag & 7)
        if size is None:
            value, at = varint(message, at)
            size = value if tag & 7 == 2 else 0
        if tag >> 3 == path[0]:
            yield from blobs_in(message[at : at + size], path[1:])
        at += size


def distance(first, second):
    return max(abs(a - b) for a, b in zip(first, second, strict=True))


class LeNet(ModelTest):
    def setUp(self):
        super().setUp()
        self.run_program("convert_mnist_data", *self.write_idx("digits", 30, 28), "digits")
        net = (ROOT / "bench/nets/lenet.prototxt").read_text()
        self.write("net.prototxt", re.sub(r"(?s)layer \{.*?\n\}\n", DATA_LAYER, net, count=1))
        self.environment["ANYGPU_CACHE_DIR"] = str(self.folder / "cache")

    def trained(self, device, steps=4, rate=0.01):
        self.write_solver(max_iter=steps, base_lr=rate, test_initialization="false")
        log = self.train("--device", device).stderr
        self.assertNotIn("simpler", log)
        return list(blobs_in((self.folder / f"out_iter_{steps}.caffemodel").read_bytes()))

    def check(self, device, **variables):
        start, expected = self.trained("cpu", rate=0), self.trained("cpu")
        self.environment |= variables
        actual = self.trained(device)
        self.assertEqual(len(actual), 8)
        for first, right, ours in zip(start, expected, actual, strict=True):
            self.assertLess(distance(ours, right), 1e-3 * distance(first, right))

    def check_profile(self, profile, device):
        self.check(device, OCL_ICD_VENDORS=str(VENDORS), FAKE_OPENCL=profile)

    def test_rx580(self):
        self.check_profile("rx580", "RX 580")

    def test_d500(self):
        self.check_profile("d500", "FirePro")

    def test_apple_cpu(self):
        self.check_profile("apple_cpu", "E5-1650")

    def test_m1(self):
        self.check_profile("m1", "Apple M1")

    def test_hd530(self):
        self.check_profile("hd530", "Graphics 530")

    def test_mali(self):
        self.check_profile("mali", "Mali")

    def test_groups_of_one(self):
        self.check("pthread", POCL_MAX_WORK_GROUP_SIZE="1")

    def test_rusticl(self):
        if not RUSTICL.exists():
            self.skipTest("the package mesa-opencl-icd is not installed")
        self.check("llvmpipe", RUSTICL_ENABLE="llvmpipe")
