"""Made-up machines: a tree in place of /sys, /dev and /etc, and copies of the fake driver."""

import os
import re
from pathlib import Path

from harness import PROGRAM, ProgramTest

FAKE_DRIVER = Path(
    os.environ.get("ANYGPU_FAKE_DRIVER", PROGRAM.parent / "tests/drivers/fake/libfake_opencl.so")
)

# PCI vendor, model and kernel driver.
RX_580 = (0x1002, 0x67DF, "amdgpu")
HD_530 = (0x8086, 0x1912, "i915")
ARC_A770 = (0x8086, 0x56A0, "i915")
GTX_1080 = (0x10DE, 0x1B80, "nvidia")

CLOVER = "libMesaOpenCL.so.1"
RUSTICL = "libRusticlOpenCL.so.1"
NVIDIA = "libnvidia-opencl.so.1"

INHERITED_CHOICES = ("OCL_", "OPENCL_", "RUSTICL_", "CUDA_", "NVIDIA_", "ANYGPU_DEVICE")


class MachineTest(ProgramTest):
    """Starts with a machine that has no card, no driver and no loader."""

    def setUp(self):
        super().setUp()
        self.root = self.folder / "root"
        self.cards = 0
        self.environment = {
            name: value
            for name, value in self.environment.items()
            if not name.startswith(INHERITED_CHOICES) and name != "LD_LIBRARY_PATH"
        }
        self.environment["ANYGPU_SYSTEM_ROOT"] = str(self.root)
        self.environment["ANYGPU_CACHE_DIR"] = str(self.folder / "cache")

    def add_card(self, card, pci_class=0x030000):
        """The Nth card is on bus N, from 1. Returns its render node."""
        vendor, model, kernel_driver = card
        self.cards += 1
        folder = f"root/sys/bus/pci/devices/0000:{self.cards:02x}:00.0"
        for name, number in {"class": pci_class, "vendor": vendor, "device": model}.items():
            self.write(f"{folder}/{name}", f"{number:#06x}\n")
        if kernel_driver:
            (self.folder / folder / "driver").symlink_to(f"../../drivers/{kernel_driver}")
        node = f"renderD{127 + self.cards}"
        self.write(f"{folder}/drm/{node}", "")
        return self.write(f"root/dev/dri/{node}", "")

    def set_driver(self, name, words):
        stem = re.sub(r"\W", "_", name.removeprefix("lib").partition(".")[0])
        self.environment[f"FAKE_OPENCL_{stem.upper()}"] = words

    def add_driver(self, name, words="", registered=True):
        library = self.write(f"root/usr/lib/{name}", FAKE_DRIVER.read_bytes())
        if registered:
            self.write(f"root/etc/OpenCL/vendors/{name}.icd", f"{library}\n")
        self.set_driver(name, words)
        return library

    def devices(self):
        return {each["id"]: each for each in self.run_json("device_query")["devices"]}

    def default(self):
        return next(name for name, each in self.devices().items() if each["default"])

    def run_net(self, *words, status=0):
        """Runs a small net. Returns the lines of its log."""
        self.write(
            "net.prototxt",
            'input: "x" input_shape { dim: 2 dim: 3 }\n'
            'layer { name: "y" type: "ReLU" bottom: "x" top: "y" }\n',
        )
        command = ("time", "-model", "net.prototxt", "-iterations", "1", *words)
        return self.run_program(*command, status=status).stderr.splitlines()
