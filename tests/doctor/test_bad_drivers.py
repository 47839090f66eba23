"""Finding and choosing devices when drivers are missing, hidden, doubled or broken."""

import os

from machines import CLOVER, FAKE_DRIVER, HD_530, NVIDIA, RUSTICL, RX_580, MachineTest


class MissingDrivers(MachineTest):
    def assert_runs_on_cpu_because(self, reason):
        first_line = self.run_net()[0]
        self.assertIn("Using cpu ", first_line)
        self.assertIn(reason, first_line)

    def test_no_loader(self):
        self.assert_runs_on_cpu_because("no OpenCL loader or driver is installed")

    def test_a_loader_without_a_driver(self):
        self.add_driver("libOpenCL.so.1", "no_platform", registered=False)
        self.environment["LD_LIBRARY_PATH"] = str(self.root / "usr/lib")
        self.assert_runs_on_cpu_because("loader is installed, but no driver is registered")

    def test_a_vendor_file_without_its_library(self):
        self.write("root/etc/OpenCL/vendors/gone.icd", "libgone.so\n")
        self.assert_runs_on_cpu_because("libgone.so cannot be used")

    def test_a_driver_without_a_gpu(self):
        self.add_driver("liba.so", "apple_cpu")
        self.assert_runs_on_cpu_because("no OpenCL driver lists a GPU")

    def test_an_unregistered_driver_is_found_and_numbered_last(self):
        self.add_driver("libz.so", "apple_cpu")
        self.add_driver(NVIDIA, "vendor=NVIDIA", registered=False)
        self.assertIn("Using opencl1:0 Fake GPU", self.run_net("--device", "cuda0")[0])

    def test_a_vendors_library_may_stand_in_for_the_loader(self):
        self.add_driver("libOpenCL.so", "mali", registered=False)
        self.environment["LD_LIBRARY_PATH"] = str(self.root / "usr/lib")
        self.write("root/usr/lib/libOpenCL.so.1", "no library")
        self.assertIn("Mali-G76", self.run_net()[0])

    def test_a_pixel_phones_library_hands_out_its_functions(self):
        library = FAKE_DRIVER.with_name("libfake_pixel.so").read_bytes()
        self.write("root/usr/lib/libOpenCL-pixel.so", library)
        # This machine's own loader must not answer first.
        loader = self.write("root/usr/lib/libOpenCL.so.1", "no library")
        self.write("root/usr/lib/libOpenCL.so", "no library")
        self.environment.update(LD_LIBRARY_PATH=str(loader.parent), FAKE_OPENCL="mali")
        self.assertIn("Mali-G76", self.run_net()[0])

    def test_a_named_device_is_never_replaced(self):
        self.add_driver("liba.so")
        error = self.assert_fails(1, 'no device "opencl0:3"', "device_query", "-device=opencl0:3")
        self.assertRegex(error.stderr, r"\n  opencl0:0  Fake GPU .*<- default\n  cpu  ")


class LoaderVariables(MachineTest):
    def setUp(self):
        super().setUp()
        self.first = self.add_driver("liba.so", "name=A,apple_cpu")
        self.second = self.add_driver("libb.so", "name=B,apple_cpu")

    def names(self):
        return [each["name"] for name, each in self.devices().items() if name != "cpu"]

    def test_filenames_come_first_and_no_library_comes_twice(self):
        self.assertEqual(self.names(), ["A", "B"])
        (self.folder / "libb.so.2").symlink_to(self.second)
        self.environment["OCL_ICD_FILENAMES"] = str(self.folder / "libb.so.2")
        self.assertEqual(self.names(), ["B", "A"])

    def test_vendors_names_a_folder_a_file_or_a_library_and_hides_the_rest(self):
        self.add_driver(NVIDIA, registered=False)
        file = self.write("vendors/only.icd", str(self.second))
        for place in (file.parent, file, "libb.so.icd", self.second):
            with self.subTest(place):
                self.environment["OCL_ICD_VENDORS"] = str(place)
                self.assertEqual(self.names(), ["B"])


class BrokenDrivers(MachineTest):
    def test_the_next_driver_works_and_a_crash_does_not_rename_it(self):
        self.add_driver("liba.so")
        self.add_driver("libb.so")
        self.environment["ANYGPU_PROBE_SECONDS"] = "3"
        for fault, warning in [
            ("no_platform", None),
            ("no_devices", None),
            ("listing_fails", None),
            ("crash_when_loaded", "liba.so crashed (Segmentation fault)"),
            ("crash_when_listed", "liba.so crashed (Segmentation fault)"),
            ("hang_when_listed", "liba.so did not answer within 3 s"),
        ]:
            with self.subTest(fault):
                self.set_driver("liba.so", fault)
                os.utime(self.root / "usr/lib/liba.so")
                log = self.run_net()
                self.assertIn(f"Using opencl{1 if warning else 0}:0 ", log[0])
                if warning:
                    self.assertIn(warning, log[1])

    def test_a_crash_is_the_reason_for_running_on_cpu(self):
        self.add_driver("liba.so", "crash_when_listed")
        self.assertRegex(self.run_net()[0], "Using cpu .*liba.so crashed")

    def test_a_failure_names_the_call(self):
        self.add_driver("liba.so", "listing_fails")
        self.assertRegex(self.run_net()[0], r"Using cpu .*clGetDeviceIDs failed: .*\(CL_\w+\)")

    def test_long_and_padded_names(self):
        self.add_driver("liba.so", "long_strings")
        self.assertIn("Using opencl0:0 Fake GPU (GPU", self.run_net()[0])

    def test_an_unknown_vendor_with_a_senseless_clock(self):
        self.add_driver("liba.so", "vendor=Nobody,vendor_id=0x1021c00,clock=0")
        self.assertIn("Using opencl0:0 ", self.run_net()[0])

    def test_a_crash_during_exit_does_not_fail_the_run(self):
        self.add_driver("liba.so", "crash_at_exit,crash_in_exit_handler")
        self.assertIn("Using opencl0:0 ", self.run_net()[0])

    def test_a_wrong_time_limit_is_refused(self):
        self.add_driver("liba.so")
        self.environment["ANYGPU_PROBE_SECONDS"] = "soon"
        self.assert_fails(1, "ANYGPU_PROBE_SECONDS takes a whole number", "device_query")


class BrokenDriversWithoutFork(BrokenDrivers):
    """As on Windows and macOS, the program starts itself anew to try a driver."""

    def setUp(self):
        super().setUp()
        self.environment["ANYGPU_NO_FORK"] = "1"

    def test_wrong_answers_are_found(self):
        self.add_driver("liba.so", "miscompute")
        self.assertRegex(self.run_net()[0], "Using cpu .*failed the known-answer test: a matrix")


class WrongAnswers(MachineTest):
    def test_auto_says_why_it_takes_cpu_and_a_name_is_refused(self):
        self.add_driver("liba.so", "miscompute")
        self.assertRegex(self.run_net()[0], "Using cpu .*opencl0:0 .*failed the known-answer test")
        log = self.run_net("--device", "opencl0:0", status=1)
        self.assertRegex("\n".join(log), "error: opencl0:0 .*failed the known-answer test")

    def test_auto_takes_the_same_card_under_another_driver(self):
        self.add_driver("liba.so", "miscompute")
        self.add_driver("libb.so", "platform=rusticl")
        log = self.run_net()
        self.assertIn("Using opencl1:0 ", log[0])
        self.assertRegex(log[1], "warning: opencl0:0 .*failed the known-answer test")

    def test_a_users_mistake_is_not_blamed_on_the_device(self):
        self.add_driver("liba.so")
        self.environment["ANYGPU_DEBUG"] = "everything"
        result = self.assert_fails(2, "ANYGPU_DEBUG", "device_query")
        self.assertNotIn("known-answer", result.stderr)

    def test_a_new_library_is_tested_again(self):
        library = self.add_driver("liba.so", "driver=1")
        self.assertEqual(self.default(), "opencl0:0")
        self.set_driver("liba.so", "driver=1,miscompute")
        os.utime(library)
        self.assertEqual(self.default(), "cpu")

    def test_so_is_a_new_version_behind_the_same_library(self):
        self.add_driver("liba.so", "driver=1")
        self.assertEqual(self.default(), "opencl0:0")
        self.set_driver("liba.so", "driver=2,miscompute")
        self.write("root/proc/sys/kernel/random/boot_id", "new")
        self.assertEqual(self.default(), "cpu")


class SeveralDevices(MachineTest):
    def test_a_gpu_beats_device_0_and_twins_stay_apart(self):
        self.add_driver("liba.so", "d500")
        self.assertEqual(list(self.devices()), ["opencl0:0", "opencl0:1", "opencl0:2", "cpu"])
        self.assertEqual(self.default(), "opencl0:1")

    def test_a_cards_own_driver_beats_the_translation_to_direct3d(self):
        self.add_driver("liba.so", "platform=OpenCLOn12,memory=16384,pci_query=none")
        self.add_driver("libb.so")
        self.assertEqual(self.default(), "opencl1:0")

    def test_one_card_under_two_drivers_is_listed_once(self):
        self.add_driver("liba.so", "platform=rusticl,name=One name,pci_bus=3")
        self.add_driver("libb.so", "name=Another,pci_bus=3,pci_query=amd,twins")
        self.assertEqual(list(self.devices()), ["opencl1:0", "opencl1:1", "cpu"])
        self.assertIn("Using opencl0:0 One name", self.run_net("--device", "opencl0:0")[0])


class Rusticl(MachineTest):
    def setUp(self):
        super().setUp()
        self.add_card(RX_580)
        self.add_driver(RUSTICL, "platform=rusticl,vendor=AMD,needs=RUSTICL_ENABLE")

    def test_is_enabled_for_a_card_without_another_driver(self):
        for _ in ("cold", "warm"):
            self.assertIn("Using opencl0:0 ", self.run_net()[0])

    def test_is_enabled_only_for_that_card(self):
        self.add_card(HD_530)
        self.add_driver("libz.so", "rx580,platform=ROCm,miscompute")
        self.set_driver(RUSTICL, "no_devices")
        report = self.run_program("doctor", status=1).stdout
        self.assertIn("RUSTICL_ENABLE=iris (set by anygpu)", report)

    def platforms(self):
        return [each["platform"] for each in self.devices().values()]

    def test_stays_off_beside_the_makers_driver(self):
        self.add_driver("libz.so", "rx580,platform=ROCm")
        self.assertEqual(self.platforms(), ["ROCm", "anygpu"])

    def test_is_enabled_and_preferred_beside_clover_and_each_card_is_listed_once(self):
        self.add_driver(CLOVER, "rx580")
        self.assertEqual(self.platforms(), ["rusticl", "anygpu"])
        self.add_card(RX_580)
        self.set_driver(CLOVER, "rx580,twins")
        self.set_driver(RUSTICL, "platform=rusticl,vendor=AMD,needs=RUSTICL_ENABLE,twins")
        self.assertEqual(self.platforms(), ["rusticl", "rusticl", "anygpu"])

    def test_a_failing_clover_does_not_matter(self):
        self.add_driver(CLOVER, "rx580,miscompute")
        self.assertIn("Using opencl1:0 Fake GPU", self.run_net()[0])
        self.assertNotIn("Update the driver", self.run_program("doctor").stdout)

    def test_clover_serves_where_rusticl_fails_or_is_too_old(self):
        self.add_driver(CLOVER, "rx580")
        for words in ("platform=rusticl,vendor=AMD,needs=RUSTICL_ENABLE,miscompute", "no_devices"):
            os.utime(self.add_driver(RUSTICL, words))
            self.assertIn("Using opencl0:0 AMD Radeon RX 580", self.run_net()[0])


class Remembering(MachineTest):
    def setUp(self):
        super().setUp()
        self.journal = self.folder / "journal"
        self.library = self.add_driver("liba.so", f"journal={self.journal}")

    def driver_was_used(self):
        used = self.journal.exists()
        self.journal.unlink(missing_ok=True)
        return used

    def test_cpu_loads_no_driver(self):
        self.run_net("--device", "cpu")
        self.assertFalse(self.driver_was_used())

    def test_a_warm_start_loads_only_the_chosen_driver(self):
        self.add_driver("libb.so", "memory=8192,pci_bus=2")
        self.devices()
        self.assertTrue(self.driver_was_used())
        self.assertIn("Using opencl1:0 ", self.run_net()[0])
        self.assertFalse(self.driver_was_used())

    def test_a_change_is_noticed(self):
        self.devices()
        for name, change in {
            "driver": lambda: os.utime(self.library),
            "card": lambda: self.add_card(RX_580),
            "libraries": lambda: self.write("root/etc/ld.so.cache", "new"),
            "restart": lambda: self.write("root/proc/sys/kernel/random/boot_id", "new"),
            "variable": lambda: self.environment.update(CUDA_VISIBLE_DEVICES=""),
            "damage": lambda: [
                each.write_text("x") for each in self.folder.glob("cache/drivers/*")
            ],
        }.items():
            with self.subTest(name):
                self.driver_was_used()
                self.devices()
                self.assertFalse(self.driver_was_used())
                change()
                self.devices()
                self.assertTrue(self.driver_was_used())

    def test_a_stale_list_never_opens_another_card(self):
        self.devices()
        self.set_driver("liba.so", "name=Newcomer")
        self.assertIn("have changed since they were listed", self.run_net(status=1)[-1])
        self.assertIn("Newcomer", self.run_net()[0])
