"""What the program does on made-up machines with Vulkan. fake/loader.cpp lists the words."""

import json
import os

from harness import ModelTest
from machines import RUSTICL, RX_580, MachineTest

FAKE_LOADER = os.environ["ANYGPU_FAKE_VULKAN"]
LAVAPIPE = os.environ["VK_DRIVER_FILES"]
THE_CARD = "platform=rusticl,vendor=AMD,name=Radeon,units=1"


class VulkanMachine(MachineTest):
    def use_vulkan(self, words):
        self.environment |= {"LD_PRELOAD": FAKE_LOADER, "FAKE_VULKAN": words}

    def add_card_with_both(self, opencl="", vulkan=""):
        self.add_card(RX_580)
        self.add_driver(RUSTICL, f"{THE_CARD},{opencl}")
        self.use_vulkan(f"gpu,{vulkan}")

    def report(self, status=0):
        return json.loads(self.run_program("doctor", "--json", status=status).stdout)


class QuickChoices(VulkanMachine):
    def test_a_software_driver_is_used_only_by_name(self):
        self.assertEqual(list(self.devices()), ["vulkan0", "cpu"])
        self.assertEqual(self.default(), "cpu")
        self.assertIn("Using vulkan0 llvmpipe", self.run_net("--device", "vulkan0")[0])

    def test_a_card_with_vulkan_alone_is_the_default_and_needs_no_package(self):
        self.write("root/etc/os-release", "ID=debian")
        self.add_card(RX_580)
        self.use_vulkan("gpu")
        self.assertIn("Using vulkan0 Fake Vulkan GPU", self.run_net()[0])
        (card,) = self.report()["cards"]
        self.assertEqual(card["devices"], ["vulkan0"])
        self.assertEqual((card["state"], card["command"]), ("working", None))

    def test_the_doctor_offers_vulkan_to_a_card_without_a_driver(self):
        self.write("root/etc/os-release", "ID=arch")
        self.add_card(RX_580)
        self.assertIn("sudo pacman -S vulkan-radeon", self.report(1)["cards"][0]["note"])

    def test_a_card_with_both_is_listed_once_and_answers_to_both_ids(self):
        self.add_card_with_both()
        self.assertEqual(list(self.devices()), ["opencl0:0", "cpu"])
        self.assertIn("Using vulkan0", self.run_net("--device", "vulkan0")[0])
        self.assert_fails(1, "no device", "device_query", "--device", "gpu:1")

    def test_vulkan_takes_over_from_an_opencl_that_miscomputes(self):
        self.add_card_with_both(opencl="miscompute")
        for name in ("auto", "gpu:0"):
            self.assertRegex("\n".join(self.run_net("--device", name)), "Using vulkan0")

    def test_a_card_that_a_variable_may_hide_is_used_only_by_name(self):
        self.use_vulkan("gpu")
        self.environment["ROCR_VISIBLE_DEVICES"] = ""
        self.assertRegex(self.run_net()[0], "Using cpu.*because ROCR_VISIBLE_DEVICES is set")
        self.assertIn("Using vulkan0", self.run_net("--device", "vulkan0")[0])

    def test_a_device_that_lacks_a_feature_is_left_out_with_the_reason(self):
        self.use_vulkan("gpu,no_addresses")
        self.assertRegex(self.run_net()[0], "Using cpu.*offers no buffer device addresses")

    def test_a_driver_that_crashes_hides_no_other(self):
        manifest = {"library_path": FAKE_LOADER, "api_version": "1.3.0"}
        bad = self.write("bad.json", json.dumps({"file_format_version": "1.0.0", "ICD": manifest}))
        self.environment["VK_DRIVER_FILES"] = f"{bad}:{LAVAPIPE}"
        for _ in ("probed", "remembered"):
            log = "\n".join(self.run_net("--device", "vulkan0"))
            self.assertRegex(log, r"bad\.json crashed")
            self.assertIn("Using vulkan0 llvmpipe", log)


class QuickTraining(ModelTest):
    def use_vulkan(self, words):
        self.environment |= {
            "LD_PRELOAD": FAKE_LOADER,
            "FAKE_VULKAN": words,
            "ANYGPU_CACHE_DIR": str(self.folder / "cache"),
        }

    def test_a_lost_device_ends_training_with_advice(self):
        self.use_vulkan("good_submissions=30")
        self.assert_fails(1, "stopped working", "train", "-solver", "solver.prototxt")

    def test_a_refused_kernel_is_simplified(self):
        self.use_vulkan("gpu,refuse")
        log = self.train().stderr
        self.assertRegex(log, r"using simpler and slower kernels.*its source is in \S+\.comp")
        self.assertIn("Test net output #0: accuracy = 1", log)

    def test_two_cards_train_together(self):
        self.use_vulkan("gpu,twins")
        del self.environment["ANYGPU_DEVICE"]
        log = self.train("-gpu", "all").stderr
        self.assertRegex(log, "(?s)vulkan0.*vulkan1")
        self.assertIn("Test net output #0: accuracy = 1", log)

    def test_a_warm_start_finds_its_shaders_on_disk(self):
        self.use_vulkan("")
        self.train()
        stored = self.files("cache/kernels/*")
        self.assertTrue(stored)
        self.train()
        self.assertEqual(self.files("cache/kernels/*"), stored)


class TimedChoices(VulkanMachine):
    def setUp(self):
        super().setUp()
        self.environment["ANYGPU_TUNING"] = "on"

    def assert_keeps(self, winner):
        first, second = ("\n".join(self.run_net("--device", name)) for name in ("auto", "gpu:0"))
        self.assertIn("Timing OpenCL and Vulkan", first)
        self.assertNotIn("Timing OpenCL and Vulkan", second)
        for log in (first, second):
            self.assertIn(f"Using {winner}", log)
        self.assertEqual(list(self.devices()), [winner, "cpu"])

    def test_vulkan_wins(self):
        self.add_card_with_both(opencl="slow=matmul")
        self.assert_keeps("vulkan0")

    def test_opencl_wins(self):
        self.add_card_with_both(vulkan="slow")
        self.assert_keeps("opencl0:0")
