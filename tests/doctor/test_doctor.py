"""What `anygpu doctor` says about made-up machines."""

import json
import os
import pwd
import unittest
from pathlib import Path

from machines import ARC_A770, GTX_1080, HD_530, NVIDIA, RUSTICL, RX_580, MachineTest

DEBIAN_12 = "ID=debian\nVERSION_CODENAME=bookworm"
DEBIAN_13 = "ID=debian\nVERSION_CODENAME=trixie"
MINT = 'ID=linuxmint\nID_LIKE="ubuntu debian"\nVERSION_CODENAME=wilma\nUBUNTU_CODENAME=noble'
FEDORA = "ID=fedora"
MANJARO = "ID=manjaro\nID_LIKE=arch"

RUSTICL_FILE = Path("/etc/OpenCL/vendors/rusticl.icd")


class DoctorTest(MachineTest):
    def setUp(self):
        super().setUp()
        self.write("root/etc/os-release", DEBIAN_12)

    def report(self, status, **options):
        result = self.run_program("doctor", "--json", status=status, **options)
        report = json.loads(result.stdout)
        self.assertEqual(report["ok"], status == 0)
        return report

    def failing_card(self, **options):
        card = self.report(1, **options)["cards"][0]
        self.assertEqual(card["state"], "failing")
        return card


class Remedies(DoctorTest):
    def test_each_card_gets_its_distributions_command(self):
        for card in (RX_580, HD_530, ARC_A770, GTX_1080):
            self.add_card(card)
        apt, dnf, pacman = "sudo apt install ", "sudo dnf install ", "sudo pacman -S "
        mesa, intel, nvidia = (apt + maker + "-opencl-icd" for maker in ("mesa", "intel", "nvidia"))
        runtime = "intel-compute-runtime"
        for release, commands in {
            DEBIAN_12: [mesa, intel, intel, nvidia],
            DEBIAN_13: [mesa, mesa, mesa, nvidia],
            MINT: [mesa, intel, intel, "sudo ubuntu-drivers install"],
            FEDORA: [dnf + "mesa-libOpenCL"] * 2
            + [dnf + runtime, dnf + "xorg-x11-drv-nvidia-cuda"],
            MANJARO: [pacman + "opencl-mesa"] * 2 + [pacman + runtime, pacman + "opencl-nvidia"],
            "ID=unheard-of": [None] * 4,
        }.items():
            with self.subTest(release):
                self.write("root/etc/os-release", release)
                self.assertEqual([card["command"] for card in self.report(1)["cards"]], commands)

    def test_the_text_names_the_card_and_the_command(self):
        self.add_card(RX_580)
        text = self.run_program("doctor", status=1).stdout
        self.assertIn("AMD Radeon RX 470 to 590 [1002:67df], kernel driver amdgpu", text)
        self.assertIn("sudo apt install mesa-opencl-icd", text)

    def test_a_driver_that_lists_nothing_or_crashes_is_named(self):
        self.add_card(RX_580)
        for fault, problem in [("no_devices", "lists no device"), ("crash_when_listed", "crashed")]:
            self.add_driver("libamdocl64.so", fault)
            self.write("root/dev/kfd", "")
            card = self.failing_card()
            self.assertRegex(card["problem"], f"libamdocl64.so.* {problem}")
            self.assertEqual(card["command"], "sudo apt install mesa-opencl-icd")

    def test_a_users_rusticl_variable_is_kept_and_blamed(self):
        self.add_card(RX_580)
        self.add_driver(RUSTICL, "no_devices")
        self.environment["RUSTICL_ENABLE"] = "llvmpipe"
        self.assertEqual(self.failing_card()["problem"], "RUSTICL_ENABLE does not name radeonsi")

    def test_a_container_without_the_render_node(self):
        self.add_card(RX_580).unlink()
        self.add_driver(RUSTICL, "no_devices")
        self.assertIn("--device /dev/dri/renderD128", self.failing_card()["note"])

    def test_a_render_node_without_permission(self):
        node = self.add_card(RX_580)
        node.chmod(0)
        self.add_driver(RUSTICL, "no_devices")
        options = {}
        if os.getuid() == 0:  # Root may open anything.
            nobody = pwd.getpwnam("nobody")
            self.folder.chmod(0o755)
            os.chown(node, 0, nobody.pw_gid)
            options = {"user": nobody.pw_uid}
        try:
            card = self.failing_card(**options)
        except PermissionError:
            self.skipTest("only root can run the program from this folder")
        self.assertEqual(card["problem"], "you have no permission to use /dev/dri/renderD128")
        self.assertEqual(card["command"], f"sudo usermod -aG {node.group()} $USER")


class Verdicts(DoctorTest):
    def test_a_machine_without_a_gpu_is_healthy(self):
        self.add_card((0x1A03, 0x2000, "ast"))
        self.add_card((0x8086, 0x1533, "igb"), pci_class=0x020000)
        report = self.report(0)
        self.assertEqual([card["state"] for card in report["cards"]], ["display_only"])
        (cpu,) = report["devices"]
        self.assertEqual((cpu["id"], cpu["default"], cpu["problem"]), ("cpu", True, None))
        self.assertGreater(cpu["gflops"], 0)

    def test_a_working_card_and_nothing_changes(self):
        self.add_card(RX_580)
        self.add_driver("libMesaOpenCL.so.1", "rx580")
        for name in ("HOME", "TMPDIR", "POCL_CACHE_DIR"):
            self.environment[name] = str(self.folder)
        before = sorted(self.folder.rglob("*"))
        report = self.report(0)
        self.assertEqual(sorted(self.folder.rglob("*")), before)
        self.assertEqual(report["cards"][0]["devices"], ["opencl0:0"])
        self.assertTrue(report["devices"][0]["default"])
        self.assertGreater(report["devices"][0]["gflops"], 0)

    def test_wrong_answers_fail_one_card_and_its_twin_has_no_driver(self):
        self.add_card(RX_580)
        self.add_card(RX_580)
        self.add_driver("libMesaOpenCL.so.1", "rx580,miscompute,pci_query=khr,pci_bus=2")
        report = self.report(1)
        self.assertEqual([card["devices"] for card in report["cards"]], [[], ["opencl0:0"]])
        self.assertEqual([card["state"] for card in report["cards"]], ["failing"] * 2)
        self.assertIn("is right", report["devices"][0]["problem"])
        self.assertTrue(report["devices"][1]["default"])

    def test_a_card_that_cuda_visible_devices_hides_is_no_fault(self):
        self.add_card(GTX_1080)
        self.add_driver(NVIDIA, "no_platform", registered=False)
        self.failing_card()
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        report = self.report(0)
        self.assertEqual(report["cards"][0]["state"], "hidden")
        self.assertEqual(report["drivers"][0]["source"], "not registered")

    def test_the_report_holds_no_secrets(self):
        self.environment.update(NVIDIA_API_KEY="secret", GPU_MAX_ALLOC_PERCENT="100")
        variables = self.report(0)["variables"]
        self.assertEqual(variables["GPU_MAX_ALLOC_PERCENT"], "100")
        self.assertNotIn("NVIDIA_API_KEY", variables)

    @unittest.skipUnless(RUSTICL_FILE.exists(), "the package mesa-opencl-icd is not installed")
    def test_the_speed_test_waits_for_rusticl(self):
        self.environment.update(OCL_ICD_VENDORS=str(RUSTICL_FILE), RUSTICL_ENABLE="llvmpipe")
        llvmpipe, cpu = self.report(0)["devices"]
        self.assertLess(llvmpipe["gflops"], 10 * cpu["gflops"])
